"""The spec that a job or a Workload object sets, before any of its pods exist."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_range
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY
from roadstead.model.topology_request import with_request
from roadstead.settings.jobs import JobKind
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.invalid_owners import problem_of, without_spec
from roadstead.wire.jobs import MIN_PARALLELISM, SUSPENDED_BY, as_custom
from roadstead.wire.times import unix_ms
from roadstead.wire.updates import update_in
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.pod_group import MAX_MEMBERS, template_ref
from roadstead.workloads.lifecycle import DEACTIVATED
from roadstead.workloads.model import JOB, PodSet, Workload, WorkloadSpec
from roadstead.workloads.padding import padded
from roadstead.workloads.status import WorkloadRef, WorkloadStatus
from roadstead.workloads.updates import without_update
from roadstead_schemas import kueue, pods
from roadstead_schemas.batch import CustomJob, Job, JobPodSet
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.topology import TopologyRequest

QUEUE_NAME = "kueue.x-k8s.io/queue-name"
# On an object whose attempt trips a bug in the engine, until its next update takes it away.
SET_ASIDE = "roadstead/set-aside"

_MAX_EXEC_TIME = "kueue.x-k8s.io/max-exec-time-seconds"
_MAX_SETS = 18
_NO_REQUEST = TopologyRequest()
_POSITIVE = re.compile("0*[1-9][0-9]{0,9}")


class Part(NamedTuple):
    """The group that a job's templates name, and how many pods the job runs at once."""

    ref: WorkloadRef
    size: int


class Declared:
    """Each method raises InvalidFieldError for a template that is not a valid pod."""

    def __init__(self, objects: Objects, kinds: Mapping[str, JobKind]) -> None:
        self._parser = PodParser(objects)
        self._kinds = kinds
        # The last pod set that was read, with its template. A job's spec is read again for each of its pods.
        self._last: tuple[JobPodSet, Pod] | None = None

    def forget_defaults(self) -> None:
        self._parser.forget_defaults()
        self._last = None

    def check(self, manifest: Object) -> None:
        """A CustomJob is taken even if a template is invalid, or else its pods would pass their queue."""
        if isinstance(manifest, CustomJob) and (
            manifest.job_kind == JOB or manifest.job_kind not in self._kinds
        ):
            raise InvalidFieldError("jobKind", f"{quoted(manifest.job_kind)} is not among the `jobKinds`")
        if problem_of(manifest) and manifest == without_spec(manifest, manifest.metadata):
            # It is what intake has kept of an invalid object, and has no spec to check.
            return
        if isinstance(manifest, Job) and manifest.metadata.labels.get(QUEUE_NAME):
            check_range(manifest.spec.completions or 0, 0, 2**31, "spec.completions")
            check_range(manifest.spec.parallelism, 0, 2**31, "spec.parallelism")
            check_range(_size(as_custom(manifest).spec.pod_sets[0], 0), 0, MAX_MEMBERS, "spec.parallelism")
            self.template(manifest, manifest.spec.template, "spec.template")
        elif isinstance(manifest, kueue.Workload):
            sets = manifest.spec.pod_sets
            if not 1 <= len(sets) <= _MAX_SETS:
                raise InvalidFieldError("spec.podSets", f"has {len(sets)}; it needs from 1 to {_MAX_SETS}")
            check_range(manifest.spec.priority or 0, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
            if (seconds := manifest.spec.maximum_execution_time_seconds) is not None:
                check_range(seconds, 1, 2**31, "spec.maximumExecutionTimeSeconds")
            for index, each in enumerate(sets):
                check_range(each.count, 0, MAX_MEMBERS, f"spec.podSets[{index}].count")
                if any(each.name == earlier.name for earlier in sets[:index]):
                    raise InvalidFieldError(
                        f"spec.podSets[{index}].name", f"{quoted(each.name)} is used twice"
                    )
                self.template(manifest, each.template, f"spec.podSets[{index}].template")

    def part_played_by(self, job: CustomJob) -> Part | None:
        sets = job.spec.pod_sets
        refs = [template_ref(self.job_template(job, each)) for each in sets]
        if not refs or refs[0] is None or any(ref is None or ref.key != refs[0].key for ref in refs):
            return None
        return Part(refs[0], sum(_size(each, 0) for each in sets))

    def job_spec(self, job: CustomJob, workload: Workload) -> WorkloadSpec:
        kind, status, stated = self._kinds[job.job_kind], workload.status, job.spec.pod_sets
        if problem := problem_of(job):
            raise InvalidFieldError("", problem)
        spec = _spec(
            job, kind.name, [self._job_set(job, each, status) for each in stated], over=bool(job.outcome)
        )
        check_range(spec.size, 0, MAX_MEMBERS, "spec")
        spec.name = workload.key.partition(":")[2]
        spec.is_job, spec.is_staged, spec.suspended = True, kind.staged, job.spec.suspend
        spec.suspended_by = job.metadata.annotations.get(SUSPENDED_BY, "")
        if spec.declared and (kind.staged or any(each.completions is None for each in stated)):
            # A restart makes finished pods again, and those of a work queue go on after its first success.
            counts = (min(each.count, status.counts.get(each.name, each.count)) for each in stated)
            spec.most = None if kind.elastic else sum(counts)
        if job.spec.suspend is False:
            spec.added_selectors = {
                each.name: update_in(each.template.metadata.annotations).node_selector for each in stated
            }
        if job.spec.groups is not None:
            # A group begins with its first pod, and keeps its place while its pods are made again.
            is_wanted = int(spec.name.rpartition("-")[2]) < job.spec.groups
            spec.declared &= is_wanted and bool(workload.members or workload.admission or status.took_grant)
            if not (is_wanted or workload.members):
                spec.size = spec.most = 0
        if job.spec.managed_by:
            spec.obstacle = Denial(Cause.ManagedElsewhere, (job.spec.managed_by,))
        elif (least := job.metadata.annotations.get(MIN_PARALLELISM)) and not _POSITIVE.fullmatch(least):
            spec.obstacle = _not_a_count(f"annotation {MIN_PARALLELISM}", least)
        return spec

    def workload_spec(self, manifest: kueue.Workload, status: WorkloadStatus) -> WorkloadSpec:
        if problem := problem_of(manifest):
            raise InvalidFieldError("", problem)
        reclaimable = {each.name: max(each.count, 0) for each in manifest.status.reclaimable_pods}
        sets, most = [], 0
        for index, each in enumerate(manifest.spec.pod_sets):
            template = self.template(manifest, each.template, f"spec.podSets[{index}].template")
            asked = each.topology_request or _NO_REQUEST
            annotations = with_request(template.annotations, asked)
            template = replace(template, metadata=replace(template.metadata, annotations=annotations))
            ranks = asked.pod_index_label or "", asked.sub_group_index_label or "", asked.sub_group_count or 0
            count, gone = status.counts.get(each.name, each.count), reclaimable.get(each.name, 0)
            done = max(gone, status.succeeded.get(each.name, 0))
            sets.append(
                PodSet(
                    each.name, template, max(min(count, each.count - done), 0), _least(each.min_count), *ranks
                )
            )
            most += max(min(count, each.count - gone), 0)
        spec = _spec(manifest, "Workload", sets, over=is_finished(manifest))
        spec.most = most if spec.declared else 0
        return spec

    def template(self, owner: Object, template: pods.PodTemplate, path: str) -> Pod:
        metadata = ObjectMeta(
            name=owner.metadata.name,
            namespace=owner.metadata.namespace,
            labels=template.metadata.labels,
            annotations=template.metadata.annotations,
        )
        # The claim of an ephemeral volume is made only with its pod.
        volumes = tuple(volume for volume in template.spec.volumes if volume.ephemeral is None)
        spec = replace(template.spec, node_name="", scheduling_gates=(), volumes=volumes)
        try:
            return self._parser.parse(metadata.name, pods.Pod(metadata=metadata, spec=spec))
        except InvalidFieldError as error:
            raise error.under(path) from None

    def job_template(self, job: CustomJob, stated: JobPodSet) -> Pod:
        if self._last is None or self._last[0] is not stated:
            self._last = stated, self.template(job, stated.template, f"podSets.{stated.name}.template")
        return self._last[1]

    def _job_set(self, job: CustomJob, stated: JobPodSet, status: WorkloadStatus) -> PodSet:
        name, template = stated.name, self.job_template(job, stated)
        if job.spec.suspend is not None:
            template = without_update(template)
        is_known = job.metadata.uid in (None, status.uid) or status.uid is None
        if is_known and name in status.paddings:
            template = replace(template, shape=padded(template.shape, status.paddings[name]))
        size = _size(stated, max(stated.ended, status.succeeded.get(name, 0) if is_known else 0))
        ranks = stated.pod_index_label, stated.sub_group_index_label, stated.sub_group_count
        return PodSet(
            name, template, min(size, status.counts.get(name, size)), _least(stated.min_count), *ranks
        )


def apply_time_limit(spec: WorkloadSpec, labels: Mapping[str, str]) -> None:
    if (seconds := labels.get(_MAX_EXEC_TIME)) is None:
        return
    if _POSITIVE.fullmatch(seconds):
        spec.max_run_ms = 1000 * int(seconds)
    else:
        spec.obstacle = spec.obstacle or _not_a_count(f"label {_MAX_EXEC_TIME}", seconds)


def apply_workload(spec: WorkloadSpec, manifest: kueue.Workload) -> None:
    """What a Workload object says holds, whoever states the pods."""
    stated, status = manifest.spec, manifest.status
    if stated.priority is not None:
        spec.priority = stated.priority
    if stated.maximum_execution_time_seconds is not None:
        spec.max_run_ms = 1000 * stated.maximum_execution_time_seconds
    if status.requeue_state.requeue_at is not None:
        spec.requeue_at_ms = unix_ms(status.requeue_state.requeue_at)
    evicted = any(each.type == "Evicted" and each.status == "True" for each in status.conditions)
    opened = {gate.name for gate in status.preemption_gates if gate.position == "Open"}
    spec.was_evicted = evicted
    spec.closed_gates = tuple(gate.name for gate in stated.preemption_gates if gate.name not in opened)
    if status.admission is not None and stated.active and not evicted and not is_finished(manifest):
        spec.queue = status.admission.cluster_queue
        granted = [each for each in status.admission.pod_set_assignments if each.count != 0]
        spec.granted = {each.name: each.flavors for each in granted}
        spec.granted_counts = {each.name: each.count for each in granted if each.count}
    if problem := problem_of(manifest):
        spec.obstacle = Denial(Cause.InvalidGroup, (f"Workload {quoted(manifest.metadata.name)}: {problem}",))
    if not stated.active:
        spec.drain = DEACTIVATED
        spec.obstacle = Denial(Cause.Deactivated)


def await_pods(spec: WorkloadSpec, workload: Workload) -> None:
    """For a Workload object whose owner is unknown, so that nothing but pods shows that the job goes on."""
    spec.may_be_abandoned = True
    if spec.granted and not (workload.members or workload.status.took_grant):
        # It was admitted before we came and has no pod left, so it has ended.
        spec.declared, spec.granted = False, {}


def is_finished(manifest: kueue.Workload) -> bool:
    return any(each.type == "Finished" and each.status == "True" for each in manifest.status.conditions)


def _size(stated: JobPodSet, ended: int) -> int:
    if stated.completions is None:
        return 0 if ended else stated.count
    return max(0, min(stated.count, stated.completions - ended))


def _least(min_count: int | None) -> int | None:
    return None if min_count is None else max(min_count, 1)


def _not_a_count(place: str, text: str) -> Denial:
    return Denial(Cause.InvalidGroup, (f"its {place} is {quoted(text)}, not a whole number above 0",))


def _spec(manifest: Object, kind: str, sets: list[PodSet], *, over: bool) -> WorkloadSpec:
    metadata = manifest.metadata
    over = over or metadata.deletion_timestamp is not None
    size = 0 if over else sum(each.size for each in sets)
    return WorkloadSpec(
        kind=kind,
        name=f"{metadata.namespace or 'default'}/{metadata.name}",
        uid=metadata.uid,
        priority=max((each.template.priority for each in sets), default=0),
        created_ms=unix_ms(metadata.creation_timestamp) if metadata.creation_timestamp else None,
        size=size,
        most=size,
        sets=tuple(sets),
        declared=not over,
        obstacle=Denial(Cause.SetAside) if SET_ASIDE in metadata.annotations else None,
    )
