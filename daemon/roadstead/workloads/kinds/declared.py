"""The spec that a Job or a Workload object sets, before any of its pods exist."""

from typing import NamedTuple

from msgspec.structs import replace

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_range
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.times import unix_ms
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.pod_group import MAX_MEMBERS, template_ref
from roadstead.workloads.lifecycle import DEACTIVATED
from roadstead.workloads.model import JOB, ONLY_SET, PodSet, Workload, WorkloadSpec
from roadstead.workloads.padding import padded
from roadstead.workloads.status import WorkloadRef, WorkloadStatus
from roadstead_schemas import kueue, pods
from roadstead_schemas.batch import Job
from roadstead_schemas.meta import Object, ObjectMeta

QUEUE_NAME = "kueue.x-k8s.io/queue-name"
# On an object whose attempt trips a bug in the engine, until its next update takes it away.
SET_ASIDE = "roadstead/set-aside"

_MAX_SETS = 18


class Part(NamedTuple):
    """The group that a Job's template names, and how many pods the Job runs at once."""

    ref: WorkloadRef
    size: int


class Declared:
    """Each method raises InvalidFieldError for a template that is not a valid pod."""

    def __init__(self, objects: Objects) -> None:
        self.parser = PodParser(objects)

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, Job) and manifest.metadata.labels.get(QUEUE_NAME):
            check_range(manifest.spec.completions or 0, 0, 2**31, "spec.completions")
            check_range(manifest.spec.parallelism, 0, 2**31, "spec.parallelism")
            check_range(_wanted_by(manifest, 0), 0, MAX_MEMBERS, "spec.parallelism")
            self.template(manifest, manifest.spec.template, "spec.template")
        elif isinstance(manifest, kueue.Workload):
            sets = manifest.spec.pod_sets
            if not 1 <= len(sets) <= _MAX_SETS:
                raise InvalidFieldError("spec.podSets", f"has {len(sets)}; it needs from 1 to {_MAX_SETS}")
            check_range(manifest.spec.priority or 0, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
            for index, each in enumerate(sets):
                check_range(each.count, 0, MAX_MEMBERS, f"spec.podSets[{index}].count")
                if any(each.name == earlier.name for earlier in sets[:index]):
                    raise InvalidFieldError(
                        f"spec.podSets[{index}].name", f"{quoted(each.name)} is used twice"
                    )
                self.template(manifest, each.template, f"spec.podSets[{index}].template")

    def spec(self, source: Job | kueue.Workload, status: WorkloadStatus) -> WorkloadSpec:
        return (
            self._job_spec(source, status) if isinstance(source, Job) else self._workload_spec(source, status)
        )

    def part_played_by(self, job: Job) -> Part | None:
        ref = template_ref(self.template(job, job.spec.template, "spec.template"))
        return None if ref is None else Part(ref, _wanted_by(job, 0))

    def _job_spec(self, job: Job, status: WorkloadStatus) -> WorkloadSpec:
        template = self.template(job, job.spec.template, "spec.template")
        if status.padding and job.metadata.uid in (None, status.uid):
            template = replace(template, shape=padded(template.shape, status.padding))
        size = _wanted_by(job, max(job.status.succeeded, sum(status.succeeded.values())))
        # A Job that names no queue has not been checked.
        check_range(size, 0, MAX_MEMBERS, "spec.parallelism")
        spec = _spec(job, JOB, (PodSet(ONLY_SET, template, size),), most=size)
        spec.suspended = job.spec.suspend
        if job.spec.completions is None:
            # Once one pod of a work queue has succeeded no more are made, but those that exist go on.
            spec.most = job.spec.parallelism
        return spec

    def _workload_spec(self, manifest: kueue.Workload, status: WorkloadStatus) -> WorkloadSpec:
        reclaimable = {each.name: max(each.count, 0) for each in manifest.status.reclaimable_pods}
        sets, most = [], 0
        for index, each in enumerate(manifest.spec.pod_sets):
            template = self.template(manifest, each.template, f"spec.podSets[{index}].template")
            done = max(reclaimable.get(each.name, 0), status.succeeded.get(each.name, 0))
            sets.append(PodSet(each.name, template, max(each.count - done, 0)))
            most += max(each.count - reclaimable.get(each.name, 0), 0)
        return _spec(manifest, "Workload", tuple(sets), most)

    def template(self, owner: Object, template: pods.PodTemplate, path: str) -> Pod:
        labels, name = template.metadata.labels, owner.metadata.name
        if isinstance(owner, Job):
            labels = {"job-name": name, "batch.kubernetes.io/job-name": name} | labels
        metadata = ObjectMeta(
            name=name,
            namespace=owner.metadata.namespace,
            labels=labels,
            annotations=template.metadata.annotations,
        )
        # The claim of an ephemeral volume is made only with its pod.
        volumes = tuple(volume for volume in template.spec.volumes if volume.ephemeral is None)
        spec = replace(template.spec, node_name="", scheduling_gates=(), volumes=volumes)
        try:
            return self.parser.parse(name, pods.Pod(metadata=metadata, spec=spec))
        except InvalidFieldError as error:
            raise error.under(path) from None


def apply_workload(spec: WorkloadSpec, manifest: kueue.Workload) -> None:
    """What a Workload object says holds, whoever states the pods."""
    stated, status = manifest.spec, manifest.status
    if stated.priority is not None:
        spec.priority = stated.priority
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
    if not stated.active:
        spec.drain = DEACTIVATED
        spec.obstacle = Denial(Cause.Deactivated)


def await_pods(spec: WorkloadSpec, workload: Workload) -> None:
    """For a Workload object whose owner is unknown, so that nothing but pods shows that the job goes on."""
    spec.may_be_abandoned = True
    if spec.granted and not (workload.members or workload.status.took_grant):
        # It was admitted before we came and has no pod left, so it has ended.
        spec.declared, spec.granted = False, {}


def is_finished(manifest: kueue.Workload | Job) -> bool:
    endings = ("Finished", "Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
    return any(each.type in endings and each.status == "True" for each in manifest.status.conditions)


def _wanted_by(job: Job, succeeded: int) -> int:
    if job.spec.completions is None:
        return 0 if succeeded else job.spec.parallelism
    return max(0, min(job.spec.parallelism, job.spec.completions - succeeded))


def _spec(manifest: Job | kueue.Workload, kind: str, sets: tuple[PodSet, ...], most: int) -> WorkloadSpec:
    metadata = manifest.metadata
    over = is_finished(manifest) or metadata.deletion_timestamp is not None
    return WorkloadSpec(
        kind=kind,
        name=f"{metadata.namespace or 'default'}/{metadata.name}",
        uid=metadata.uid,
        priority=max(each.template.priority for each in sets),
        created_ms=unix_ms(metadata.creation_timestamp) if metadata.creation_timestamp else None,
        size=0 if over else sum(each.size for each in sets),
        most=0 if over else most,
        sets=sets,
        declared=not over,
        obstacle=Denial(Cause.SetAside) if SET_ASIDE in metadata.annotations else None,
    )
