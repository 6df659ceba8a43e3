"""The terms that a Job or a Workload object sets, before any of its pods exist."""

from msgspec.structs import replace

from roadstead.model.objects import Objects
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_range
from roadstead.model.shape import HIGHEST_PRIORITY, LOWEST_PRIORITY
from roadstead.quota.gangs import MOST_MEMBERS, gang_ticket
from roadstead.quota.kueue.owners import QUEUE_NAME, is_finished
from roadstead.quota.kueue.shared_groups import Part
from roadstead.quota.padding import padded
from roadstead.quota.workload import JOB, ONLY_SET, History, Obstacle, PodSet, Terms
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.wire.times import unix_ms
from roadstead_schemas import kueue, pods
from roadstead_schemas.batch import Job
from roadstead_schemas.meta import Object, ObjectMeta

_MOST_SETS = 18


class Declared:
    """Each method raises InvalidFieldError for a template that is not a valid pod."""

    def __init__(self, objects: Objects) -> None:
        self.parser = PodParser(objects)

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, Job) and manifest.metadata.labels.get(QUEUE_NAME):
            check_range(manifest.spec.completions or 0, 0, 2**31, "spec.completions")
            check_range(manifest.spec.parallelism, 0, 2**31, "spec.parallelism")
            check_range(_wanted_by(manifest, 0), 0, MOST_MEMBERS, "spec.parallelism")
            self.template(manifest, manifest.spec.template, "spec.template")
        elif isinstance(manifest, kueue.Workload):
            sets = manifest.spec.pod_sets
            if not 1 <= len(sets) <= _MOST_SETS:
                raise InvalidFieldError("spec.podSets", f"has {len(sets)}; it needs from 1 to {_MOST_SETS}")
            check_range(manifest.spec.priority or 0, LOWEST_PRIORITY, HIGHEST_PRIORITY, "spec.priority")
            for index, each in enumerate(sets):
                check_range(each.count, 0, MOST_MEMBERS, f"spec.podSets[{index}].count")
                if any(each.name == earlier.name for earlier in sets[:index]):
                    raise InvalidFieldError(
                        f"spec.podSets[{index}].name", f"{quoted(each.name)} is used twice"
                    )
                self.template(manifest, each.template, f"spec.podSets[{index}].template")

    def terms(self, source: Job | kueue.Workload, past: History) -> Terms:
        return (
            self._job_terms(source, past) if isinstance(source, Job) else self._workload_terms(source, past)
        )

    def part_played_by(self, job: Job) -> Part | None:
        ticket = gang_ticket(self.template(job, job.spec.template, "spec.template"))
        return None if ticket is None else Part(ticket, _wanted_by(job, 0))

    def _job_terms(self, job: Job, past: History) -> Terms:
        template = self.template(job, job.spec.template, "spec.template")
        if past.padding and job.metadata.uid in (None, past.uid):
            template = replace(template, shape=padded(template.shape, past.padding))
        size = _wanted_by(job, max(job.status.succeeded, sum(past.succeeded.values())))
        terms = _terms(job, JOB, (PodSet(ONLY_SET, template, size),), most=size)
        terms.suspended = job.spec.suspend
        if job.spec.completions is None:
            # Once one pod of a work queue has succeeded no more are made, but those that exist go on.
            terms.most = job.spec.parallelism
        return terms

    def _workload_terms(self, manifest: kueue.Workload, past: History) -> Terms:
        reclaimable = {each.name: max(each.count, 0) for each in manifest.status.reclaimable_pods}
        sets, most = [], 0
        for index, each in enumerate(manifest.spec.pod_sets):
            template = self.template(manifest, each.template, f"spec.podSets[{index}].template")
            done = max(reclaimable.get(each.name, 0), past.succeeded.get(each.name, 0))
            sets.append(PodSet(each.name, template, max(each.count - done, 0)))
            most += max(each.count - reclaimable.get(each.name, 0), 0)
        return _terms(manifest, "Workload", tuple(sets), most)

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


def apply_workload(terms: Terms, manifest: kueue.Workload) -> None:
    """What a Workload object says holds, whoever states the pods."""
    spec, status = manifest.spec, manifest.status
    if spec.priority is not None:
        terms.priority = spec.priority
    if status.requeue_state.requeue_at is not None:
        terms.requeue_at_ms = unix_ms(status.requeue_state.requeue_at)
    evicted = any(each.type == "Evicted" and each.status == "True" for each in status.conditions)
    if status.admission is not None and spec.active and not evicted and not is_finished(manifest):
        terms.queue = status.admission.cluster_queue
        terms.granted = {each.name: each.flavors for each in status.admission.pod_set_assignments}
    if not spec.active:
        terms.drain = "Deactivated"
        terms.obstacle = Obstacle("queue", "it is deactivated (spec.active is false)")


def _wanted_by(job: Job, succeeded: int) -> int:
    if job.spec.completions is None:
        return 0 if succeeded else job.spec.parallelism
    return max(0, min(job.spec.parallelism, job.spec.completions - succeeded))


def _terms(manifest: Job | kueue.Workload, kind: str, sets: tuple[PodSet, ...], most: int) -> Terms:
    metadata = manifest.metadata
    over = is_finished(manifest) or metadata.deletion_timestamp is not None
    return Terms(
        kind=kind,
        name=f"{metadata.namespace or 'default'}/{metadata.name}",
        uid=metadata.uid,
        priority=max(each.template.priority for each in sets),
        created_ms=unix_ms(metadata.creation_timestamp) if metadata.creation_timestamp else None,
        size=0 if over else sum(each.size for each in sets),
        most=0 if over else most,
        sets=sets,
        declared=not over,
    )
