"""Notes which of Kueue's objects and which PodGroups may be out of date, and has each written.

Work is keyed by object and reads the latest report when its turn comes, so a burst of changes costs one
write. Nothing is written unless the series of reports is whole and follows the present relist.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import anyio
from msgspec.structs import replace

from roadstead.bridge.api import Api
from roadstead.bridge.caller import Caller, Slots
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.recorder import Notice, Recorder
from roadstead.bridge.redaction import Redactor
from roadstead.bridge.status import finalizers
from roadstead.bridge.status.other_schedulers import other_scheduler_note
from roadstead.bridge.status.owners import Owners
from roadstead.bridge.status.pod_groups import GroupKey, PodGroups
from roadstead.bridge.status.queue_status import cluster_queue_status, local_queue_status
from roadstead.bridge.status.records import record_name
from roadstead.bridge.status.standings import Standings, Totals
from roadstead.bridge.status.workloads import WorkloadObject
from roadstead.bridge.status.writes import Writes, patch_status
from roadstead.model.pod import FINISHED_PHASES
from roadstead.samples import Sample
from roadstead.service.meters import single
from roadstead.wire import Input, key_of
from roadstead.wire.kinds import group_of
from roadstead.wire.reports import (
    QueueReport,
    Report,
    Standing,
    StartReport,
    Subject,
    WorkloadReport,
    recorded_key,
)
from roadstead.workloads.kinds.declared import is_finished
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.events import Added, Deleted, Modified, Relist, Synced
from roadstead_schemas.kueue import KUEUE, ClusterQueue, LocalQueue, ResourceFlavor, Workload
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

# Queues, finalizers and PodGroups have writers of their own, so as not to wait behind thousands of Workloads.
_WRITERS = 4, 2, 2, 2
_CHANGES = (Added, Modified, Deleted)
_TRIES = 3
_RELEASE_SECONDS = 1
# The API server forgets an Event after an hour.
_REMINDER_SECONDS = 1800


class _Observed:
    """What the watches have shown since the last relist."""

    def __init__(self) -> None:
        self.queues: dict[str, ClusterQueue | LocalQueue] = {}
        self.flavors: dict[str, ResourceFlavor] = {}
        # The Workload objects that have not finished, and the record that each pod is an owner of.
        self.workloads: dict[str, ObjectMeta] = {}
        self.records_by_pod: dict[str | None, str] = {}
        # By kind and key.
        self.awaiting_release: dict[tuple[str, str], Object] = {}
        self.notices: dict[tuple[str, str], Notice] = {}
        self.lacks_kinds = False


class StatusWriter:
    """`admission_hold` says why Kueue may be running, if so."""

    def __init__(
        self,
        api: Api,
        mirror: Mirror,
        names: Sequence[str],
        recorder: Recorder,
        redactor: Redactor,
        admission_hold: Callable[[], str | None],
    ) -> None:
        self._mirror, self._names, self._admission_hold = mirror, names, admission_hold
        self._recorder, self._redactor = recorder, redactor
        self._owners = Owners(mirror)
        slots = Slots(api, sum(_WRITERS))
        self._caller = Caller(slots, self._is_in_charge, _TRIES)
        self._caller_beside_kueue = Caller(slots, self._is_current, _TRIES)
        self._writes = [Writes(count) for count in _WRITERS]
        self._workload_writes, self._queue_writes, self._releases, self._group_writes = self._writes
        self._pod_groups = PodGroups(names)
        self._observed, self._standings = _Observed(), Standings()
        self._head: Report | None = None
        # The report that each Workload object last showed, and in which version. It outlives relists.
        self._shown: dict[str, tuple[WorkloadReport, str]] = {}

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for writes in self._writes:
                tasks.start_soon(writes.run)
            tasks.start_soon(self._keep_releasing)
            while True:
                await anyio.sleep(_REMINDER_SECONDS)
                self._post(self._observed.notices.values())

    def samples(self) -> Iterator[Sample]:
        backlog = sum(writes.backlog for writes in self._writes)
        failures = sum(writes.failures for writes in self._writes)
        yield single("bridge_status_backlog", "gauge", "Objects that may be out of date.", backlog)
        yield single("bridge_status_failures_total", "counter", "Failed updates of objects.", failures)

    def _is_current(self) -> bool:
        return self._head is not None and self._head.is_whole and self._head.relist == self._mirror.relist_id

    def _is_in_charge(self) -> bool:
        return self._is_current() and bool(self._head and self._head.admits) and not self._admission_hold()

    # Reports

    def take(self, head: Report, reports: Iterable[Subject]) -> None:
        if head.relist != self._mirror.relist_id:
            return
        last = self._head if self._head and self._head.relist == head.relist and head.number else None
        if last is not None and head.number <= last.number:
            return
        if head.number != (last.number + 1 if last else 0):
            self._mirror.start_over("reports were lost")
            return
        if last is None:
            self._standings = Standings()
        self._head = head
        objects, queues = self._apply(reports)
        if head.is_whole and not (last and last.is_whole):
            objects = {*self._observed.workloads, *self._standings.by_object}
            queues = set(self._observed.queues)
            self._shown = {key: shown for key, shown in self._shown.items() if key in objects}
            self._post(self._observed.notices.values())
            self._touch_groups(self._pod_groups.owners)
        self._touch(objects, queues)

    def _apply(self, reports: Iterable[Subject]) -> tuple[set[str], set[str]]:
        objects: set[str] = set()
        queues: set[str] = set()
        for report in reports:
            if isinstance(report, StartReport):
                self._tell_start(report)
                continue
            if isinstance(report, QueueReport):
                self._standings.queues[report.name] = report
                queues |= self._queues_under(report.name)
                continue
            name = ""
            if report.is_queued:
                name = report.declaration or record_name(report, self._owners.owner_of(report))
            concerned = self._standings.take(report, name and f"{report.namespace}/{name}")
            objects |= concerned[0]
            queues |= concerned[1]
        return objects, queues

    def _tell_start(self, report: StartReport) -> None:
        if resource := self._owners.resource(report.kind):
            name, about = (
                self._owners.name_of(report.kind, report.name),
                (resource.kind, resource.api_version),
            )
            self._recorder.post(
                Notice(name, report.uid, "EstimatedStart", report.message, str(time.time()), *about)
            )

    def _queues_under(self, cluster_queue: str) -> set[str]:
        local = ((key, each) for key, each in self._observed.queues.items() if isinstance(each, LocalQueue))
        return {cluster_queue, *(key for key, each in local if each.spec.cluster_queue == cluster_queue)}

    # Events

    def observe(self, events: Iterable[Input]) -> None:
        for event in events:
            if isinstance(event, _CHANGES):
                if type(event.object) is not Node:
                    self._observe(event.object, is_gone=type(event) is Deleted)
            elif isinstance(event, Relist):
                self._observed, self._pod_groups = _Observed(), PodGroups(self._names)
            elif isinstance(event, Synced):
                self._observed.lacks_kinds = bool(event.unlisted)

    def _observe(self, manifest: Object, *, is_gone: bool) -> None:
        observed, metadata = self._observed, manifest.metadata
        kind = manifest.job_kind if type(manifest) is CustomJob else type(manifest).__name__
        name = kind, f"{metadata.namespace}/{metadata.name}".lstrip("/")
        if groups := self._pod_groups.observe(manifest, is_gone=is_gone):
            self._touch_groups(groups)
        observed.awaiting_release.pop(name, None)
        if not is_gone and finalizers.awaits_release(manifest):
            observed.awaiting_release[name] = manifest
        earlier = observed.notices.pop(name, None)
        note = "" if is_gone else other_scheduler_note(manifest, self._names)
        if note and (resource := self._owners.resource(kind)):
            notice = Notice(
                name[1], metadata.uid, "OtherScheduler", note, "", resource.kind, resource.api_version
            )
            observed.notices[name] = notice
            self._post([notice] if notice != earlier else [])
        match manifest:
            case Pod():
                is_over = is_gone or manifest.status.phase in FINISHED_PHASES
                if is_over and (record := observed.records_by_pod.pop(metadata.uid, None)):
                    self._touch([record], ())
            case Workload() if group_of(manifest.api_version) == KUEUE:
                self._observe_workload(name[1], manifest, is_over=is_gone or is_finished(manifest))
            case ClusterQueue() | LocalQueue():
                is_new = observed.queues.pop(key := key_of(manifest), None) is None
                if not is_gone:
                    observed.queues[key] = manifest
                is_listed = self._is_current()
                self._touch((), self._queues_under(key) if is_listed and (is_new or is_gone) else [key])
            case ResourceFlavor():
                observed.flavors.pop(metadata.name, None)
                if not is_gone:
                    observed.flavors[metadata.name] = manifest

    def _observe_workload(self, key: str, manifest: Workload, *, is_over: bool) -> None:
        observed, metadata = self._observed, manifest.metadata
        for owner in observed.workloads.pop(key, ObjectMeta()).owner_references:
            observed.records_by_pod.pop(owner.uid, None)
        if is_over:
            self._shown.pop(key, None)
        else:
            observed.workloads[key] = metadata
            owners = metadata.owner_references if recorded_key(metadata) else ()
            observed.records_by_pod |= {owner.uid: key for owner in owners if owner.kind == "Pod"}
        self._touch([key], ())

    # Work

    def _touch(self, workloads: Iterable[str], queues: Iterable[str]) -> None:
        if not self._is_current():
            return
        for key in workloads:
            self._workload_writes.add(f"Workload {key}", partial(self._write_workload, key))
        for key in filter(self._observed.queues.__contains__, queues):
            self._queue_writes.add(f"queue {key}", partial(self._write_queue, key))

    def _touch_groups(self, keys: Iterable[GroupKey]) -> None:
        for key in filter(self._pod_groups.is_ours, keys) if self._is_current() else ():
            self._group_writes.add(f"PodGroup.{' '.join(key)}", partial(self._write_group, key))

    def _post(self, notices: Iterable[Notice]) -> None:
        occasion = str(time.time() // _REMINDER_SECONDS)
        for notice in notices if self._is_in_charge() else ():
            self._recorder.post(notice._replace(occasion=occasion))

    async def _write_workload(self, key: str) -> None:
        if (resource := self._mirror.resource_of("Workload", KUEUE)) is None:
            return
        metadata, report = self._observed.workloads.get(key), self._standings.by_object.get(key)
        caller = self._caller if (is_in_charge := self._is_in_charge()) else self._caller_beside_kueue
        workload = WorkloadObject(caller, self._owners, resource, key, self._recorder.post)
        if not is_in_charge:
            # Kueue leaves alone the pods that its webhook never saw, so their records would keep quota.
            if (
                metadata
                and recorded_key(metadata)
                and {one.kind for one in metadata.owner_references} == {"Pod"}
            ):
                await workload.close(has_succeeded=False, may_delete=False)
        elif report is not None and report.standing is not Standing.FINISHED:
            if metadata is None or self._shown.get(key) != (report, metadata.resource_version):
                message, eviction = (
                    self._redactor.redact(text, key) for text in (report.message, report.eviction_message)
                )
                if document := await workload.show(
                    replace(report, message=message, eviction_message=eviction)
                ):
                    self._shown[key] = report, document["metadata"]["resourceVersion"]
        elif metadata is not None:
            # A job whose pods have all succeeded has a report until its controller says so too.
            may_delete = report is None and not self._observed.lacks_kinds
            await workload.close(has_succeeded=report is not None, may_delete=may_delete)

    async def _write_queue(self, key: str) -> None:
        manifest = self._observed.queues.get(key)
        if manifest is None or (resource := self._mirror.resource_of(type(manifest).__name__, KUEUE)) is None:
            return
        if (document := await self._caller.get(path := resource.path_to(key))) is None:
            return
        totals, reports = self._standings.totals.get(key, Totals()), self._standings.queues
        if isinstance(manifest, ClusterQueue):
            status = cluster_queue_status(document, reports.get(key), totals)
        else:
            name = manifest.spec.cluster_queue
            status = local_queue_status(
                document, reports.get(name) if name in self._observed.queues else None, totals
            )
        await patch_status(self._caller, path, document, status)

    async def _write_group(self, key: GroupKey) -> None:
        caller, resource = self._caller_beside_kueue, self._mirror.resource_of("PodGroup", key[0])
        document = resource and await caller.get(path := resource.path_to(key[1]))
        if document and self._pod_groups.is_ours(key):
            await patch_status(caller, path, document, self._pod_groups.status(key, document))

    async def _keep_releasing(self) -> None:
        """What a finalizer waits for is seldom a change to its own object, so all are looked at in turn."""
        while True:
            await anyio.sleep(_RELEASE_SECONDS)
            for name in self._observed.awaiting_release if self._is_in_charge() else ():
                self._releases.add(" ".join(name), partial(self._release, name))

    async def _release(self, name: tuple[str, str]) -> None:
        observed, (kind, key) = self._observed, name
        if (manifest := observed.awaiting_release.get(name)) is None:
            return
        is_in_use = not manifest.namespaced and (
            (kind == "ClusterQueue" and self._standings.totals.get(key, Totals()).reserving)
            or finalizers.is_named(manifest, [*observed.queues.values(), *observed.flavors.values()])
        )
        if not is_in_use and (resource := self._mirror.resource_of(kind, group_of(manifest.api_version))):
            await finalizers.release(self._caller, resource.path_to(key), manifest.metadata)
