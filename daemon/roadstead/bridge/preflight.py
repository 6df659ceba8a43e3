"""Says what would break if built-in quota took over from Kueue now. It only reads the cluster.

An engine of its own is told everything and decides once, so the findings come from the code that will admit.
"""

import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Literal

import anyio
from msgspec import Struct
from msgspec.structs import replace

from roadstead.bridge.api import Api, open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.pod_status import Document
from roadstead.bridge.status.other_schedulers import other_scheduler_note
from roadstead.engine import Engine
from roadstead.model.pod import FINISHED_PHASES, controller_of
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.settings import Settings
from roadstead.settings.jobs import kind_name
from roadstead.wire import Input, InvalidFieldError, Unreadable
from roadstead.wire.kinds import group_of
from roadstead.wire.paths import at
from roadstead.workloads.amounts import Usage, parse_quota, spelled, total
from roadstead.workloads.kinds.declared import QUEUE_NAME, is_finished
from roadstead.workloads.model import POD
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.decisions import Evict
from roadstead_schemas.events import Added, Deleted, Modified, Synced
from roadstead_schemas.kueue import KUEUE, Workload
from roadstead_schemas.meta import Object
from roadstead_schemas.pods import Pod

_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.1
_MAX_CYCLES = 1000
_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_KUEUES_RESOURCES = (
    "admissionchecks",
    "clusterqueues",
    "cohorts",
    "localqueues",
    "resourceflavors",
    "topologies",
    "workloadpriorityclasses",
    "workloads",
)
_WEBHOOKS = {
    kind: f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}s"
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
}

Level = Literal["breaks", "changes", "to-do"]


class Finding(Struct, frozen=True, order=True):
    """A `to-do` is a step of the hand-over that is yet to be taken."""

    level: Level
    subject: str
    message: str


class UnreadableClusterError(Exception):
    pass


async def preflight(credentials: Credentials, settings: Settings) -> list[Finding]:
    """Raises CredentialsError and UnreadableClusterError."""
    async with open_api(credentials, read_only=True) as api:
        trial = _Trial(settings)
        mirror = Mirror(api, trial.take, job_kinds=settings.job_kinds)
        await list_once(api, mirror)
        if (queues := mirror.resource_of("ClusterQueue", KUEUE)) is None:
            raise UnreadableClusterError("this cluster does not have Kueue's definitions")
        findings = [*await _steps(api), *trial.objects(mirror)]
        if queues.name not in trial.unlisted:
            documents = await _items(api, queues.path)
            checks = await _items(api, f"/apis/{queues.api_version}/admissionchecks")
            findings += [*trial.queues(documents), *_checks_of_kueues(checks, documents)]
        return sorted({*findings, *trial.first_decisions()})


async def list_once(api: Api, mirror: Mirror) -> None:
    """Raises UnreadableClusterError."""
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(mirror.run)
        untroubled_at = anyio.current_time()
        while not mirror.is_listed and anyio.current_time() < untroubled_at + _PATIENCE_SECONDS:
            await anyio.sleep(_POLL_SECONDS)
            untroubled_at = untroubled_at if api.troubles else anyio.current_time()
        trouble = None if mirror.is_listed else mirror.unready_reason()
        tasks.cancel_scope.cancel()
    if trouble:
        raise UnreadableClusterError(trouble)


class _Trial:
    def __init__(self, settings: Settings) -> None:
        self._names = [profile.scheduler_name for profile in settings.profiles]
        self._engine = Engine(replace(settings, quota=replace(settings.quota, mode="builtin"), extenders=()))
        self._engine.start("preflight", resync=False)
        self._engine.advance(0, int(time.time() * 1000))
        self._queued: dict[str, Object] = {}
        self._rejections: dict[str, str] = {}
        self.unlisted: tuple[str, ...] = ()

    async def take(self, events: list[Input]) -> None:
        for event in events:
            fault = f"{event.path}: {event.cause}" if isinstance(event, Unreadable) else ""
            try:
                self._engine.apply(event)
            except InvalidFieldError as error:
                fault = str(error)
            if isinstance(event, Synced):
                self.unlisted = event.unlisted
            elif isinstance(read := getattr(event, "remains", event), Added | Modified | Deleted):
                self._note(read.object, fault.removeprefix("object."), is_gone=isinstance(read, Deleted))

    def _note(self, manifest: Object, fault: str, *, is_gone: bool) -> None:
        self._queued.pop(subject := _subject(manifest), None)
        self._rejections.pop(subject, None)
        is_queued = QUEUE_NAME in manifest.metadata.labels or group_of(manifest.api_version) == KUEUE
        if is_queued and not is_gone:
            self._queued[subject] = manifest
            self._rejections |= {subject: fault} if fault else {}

    def objects(self, mirror: Mirror) -> Iterator[Finding]:
        for kind in self.unlisted:
            yield Finding("breaks", kind, "It cannot be listed, so whatever depends on it would wait")
        for subject, fault in self._rejections.items():
            yield Finding("breaks", subject, f"It would be rejected: {fault}")
        for subject, manifest in self._queued.items():
            owner, namespace = controller_of(manifest.metadata), manifest.metadata.namespace
            if isinstance(manifest, Workload) and owner and not is_finished(manifest):
                kind = kind_name(owner.kind, group_of(owner.api_version))
                if kind != POD and kind not in mirror.jobs.by_name:
                    message = "Nobody would suspend or resume it. Add its kind to jobKinds"
                    yield Finding("breaks", f"{kind} {namespace}/{owner.name}", message)
            elif isinstance(manifest, Pod) and owner and manifest.status.phase not in FINISHED_PHASES:
                # Its replacement would wait for a node, even if it has one itself.
                unbound = replace(manifest, spec=replace(manifest.spec, node_name="", scheduling_gates=()))
                if note := other_scheduler_note(unbound, self._names):
                    yield Finding("breaks", f"{owner.kind} {namespace}/{owner.name}", note)
            elif note := other_scheduler_note(manifest, self._names):
                yield Finding("breaks", subject, note)

    def queues(self, documents: list[Document]) -> Iterator[Finding]:
        quota = self._engine.quota
        quota.act()
        leaves = {leaf.name: leaf for leaf in quota.cache.leaves.values() if isinstance(leaf, ClusterQueue)}
        for document in (each for each in documents if each["metadata"]["name"] in leaves):
            leaf, status = leaves[document["metadata"]["name"]], document.get("status") or {}
            subject, states = f"ClusterQueue {leaf.name}", status.get("conditions", ())
            if leaf.flaw and not any((one["type"], one["status"]) == ("Active", "False") for one in states):
                yield Finding("breaks", subject, f"It would admit nothing: {leaf.flaw.message}")
            ours = total(one.usage for one in quota.workloads.by_key.values() if one.leaf is leaf)
            for (flavor, resource), theirs in _reserved(status).items():
                if (amount := ours.get((flavor, resource), 0)) != theirs:
                    amounts = f"{spelled(resource, amount)}, where Kueue counts {spelled(resource, theirs)}"
                    yield Finding("changes", subject, f"Its use of {resource} in {flavor} would be {amounts}")

    def first_decisions(self) -> Iterator[Finding]:
        engine = self._engine
        for _ in range(_MAX_CYCLES):
            if (cycle := engine.begin()) is None:
                break
            for evict in (each for each in engine.decide(cycle).decisions if isinstance(each, Evict)):
                subject = f"{evict.job_kind} {evict.job}" if evict.job else f"Pod {evict.pod}"
                cause = evict.reason + (f", for {evict.beneficiary}" if evict.beneficiary else "")
                yield Finding("changes", subject, f"It would be evicted at once ({cause})")
            engine.finish(cycle)
        yield from (Finding("changes", "", warning) for warning in engine.take_warnings())


def _subject(manifest: Object) -> str:
    kind = manifest.job_kind if isinstance(manifest, CustomJob) else type(manifest).__name__
    return f"{kind} " + f"{manifest.metadata.namespace}/{manifest.metadata.name}".lstrip("/")


def _reserved(status: Document) -> Usage:
    return {
        (flavor["name"], each["name"]): parse_quota(each["name"], each.get("total", 0))
        for flavor in status.get("flavorsReservation", ())
        for each in flavor["resources"]
    }


def _checks_of_kueues(checks: list[Document], queues: list[Document]) -> Iterator[Finding]:
    """Provisioning requests and MultiKueue are parts of Kueue's own controller."""
    used = {name for queue in queues for name in at(queue, "spec.admissionChecks") or ()}
    rules = (at(queue, "spec.admissionChecksStrategy.admissionChecks") or () for queue in queues)
    used |= {rule["name"] for listed in rules for rule in listed}
    for check in checks:
        name, controller = check["metadata"]["name"], at(check, "spec.controllerName") or ""
        if name in used and controller.startswith(f"{KUEUE}/"):
            message = f"Its controller, {controller}, stops with Kueue's, so nothing would pass it"
            yield Finding("breaks", f"AdmissionCheck {name}", message)


async def _steps(api: Api) -> list[Finding]:
    """All that Kueue's controller serves, and that would fail once it has stopped."""
    steps = []
    for kind, path in _WEBHOOKS.items():
        for each in await _items(api, path):
            matched = (
                at(rule, "apiGroups") for hook in each.get("webhooks", ()) for rule in hook.get("rules", ())
            )
            if "kueue" in each["metadata"]["name"] and any(KUEUE in (groups or ()) for groups in matched):
                message = "Save and delete it, or no job or pod could be created"
                steps.append(Finding("to-do", f"{kind} {each['metadata']['name']}", message))
    for each in await _items(api, "/apis/apiregistration.k8s.io/v1/apiservices"):
        if each["spec"].get("group", "").endswith(f".{KUEUE}") and each["spec"].get("service"):
            message = "Save and delete it, or no namespace could be deleted"
            steps.append(Finding("to-do", f"APIService {each['metadata']['name']}", message))
    for name in (f"{resource}.{KUEUE}" for resource in _KUEUES_RESOURCES):
        definition = await _read(api, f"{_DEFINITIONS}/{name}")
        if at(definition, "spec.conversion.strategy") == "Webhook":
            is_mixed = len(at(definition, "status.storedVersions") or ()) > 1
            message = "Store every object in its newest version, then set" if is_mixed else "Set"
            steps.append(
                Finding("to-do", f"CustomResourceDefinition {name}", f"{message} its conversion to None")
            )
    return steps


async def _items(api: Api, path: str) -> list[Document]:
    return (await _read(api, path)).get("items") or []


async def _read(api: Api, path: str) -> Document:
    """Empty if there is no such thing."""
    reply = await api.request("GET", path)
    if not reply.ok and reply.status != HTTPStatus.NOT_FOUND:
        raise UnreadableClusterError(f"cannot read {path}: {reply.message}")
    return reply.json() if reply.ok else {}
