"""What manifests say of how long a pod or a workload runs, and of how long it may be kept waiting."""

from collections.abc import Iterator
from functools import lru_cache

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.wire.durations import parse_duration
from roadstead.wire.errors import quoted
from roadstead.workloads.model import JOB, Workload
from roadstead_schemas import kueue
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.gangs import PodGroup
from roadstead_schemas.meta import Object, ObjectMeta

ESTIMATE = "roadstead/estimated-seconds"
_MAX_EXEC_TIME = "kueue.x-k8s.io/max-exec-time-seconds"
_WAITING_TIMES = ("sla-waiting-time", "volcano.sh/sla-waiting-time")
ANNOTATIONS = frozenset({ESTIMATE, *_WAITING_TIMES})

# What is scheduled as one.
Work = Pod | Workload


def samples_of(work: Work) -> list[Pod]:
    """A pod of each declared pod set, or else its first."""
    if isinstance(work, Pod):
        return [work]
    if work.spec.sets:
        return [each.template for each in work.spec.sets]
    return [next(iter(work.members.values())).pod] if work.members else []


def stated_run_ms(work: Work, objects: Objects) -> int | None:
    """The least of its limits and its estimates."""
    times = [_run_ms(pod.metadata, pod.spec.active_deadline_seconds) for pod in samples_of(work)]
    of_pods = max(times) if times and all(times) else 0
    stated = []
    for owner in _owners_of(work, objects):
        job = owner.spec if isinstance(owner, Job) else None
        stated.append(_run_ms(owner.metadata, job.active_deadline_seconds if job else None))
        if job and isinstance(work, Workload) and job.completions and job.parallelism:
            # It keeps its quota from one wave of pods to the next.
            of_pods *= -(-job.completions // job.parallelism)
    if isinstance(work, Workload) and work.spec.max_run_ms is not None:
        stated.append(work.spec.max_run_ms - work.status.ran_ms)
    return min((ms for ms in (of_pods, *stated) if ms > 0), default=None)


def stated_wait_ms(work: Work, objects: Objects) -> int | None:
    """Volcano's `sla-waiting-time`."""
    holders: list[Object | Pod] = [*_owners_of(work, objects), *samples_of(work)]
    for holder in holders:
        for name in _WAITING_TIMES if (annotations := holder.metadata.annotations) else ():
            if name in annotations and (ms := _duration_ms(annotations[name])):
                return ms
    return None


def unreadable_times(metadata: ObjectMeta) -> Iterator[str]:
    for name in sorted(ANNOTATIONS & metadata.annotations.keys()):
        if not _duration_ms(text := metadata.annotations[name]):
            yield f"annotation {name} is ignored: {quoted(text)} is no duration such as 90 or 2h30m"


def _owners_of(work: Work, objects: Objects) -> list[Object]:
    owners: list[Object | None]
    if isinstance(work, Pod):
        owner = work.controller
        owners = [objects.get(Job, f"{work.namespace}/{owner.name}")] if owner and owner.kind == JOB else []
    else:
        spec, (kind, _, source) = work.spec, work.status.ref.source.partition(" ")
        owners = [objects.get(Job, spec.name) if spec.kind == JOB else objects.get(CustomJob, work.key)]
        if spec.declaration:
            owners.append(objects.get(kueue.Workload, f"{work.namespace}/{spec.declaration}"))
        if kind == "PodGroup":
            owners.append(objects.get(PodGroup, source))
    return [owner for owner in owners if owner is not None]


def _run_ms(metadata: ObjectMeta, deadline_seconds: int | None) -> int:
    """Zero if nothing is stated."""
    least = max(1000 * (deadline_seconds or 0), 0)
    for text in (metadata.labels.get(_MAX_EXEC_TIME), metadata.annotations.get(ESTIMATE)):
        if text and (ms := _duration_ms(text)):
            least = min(least or ms, ms)
    return least


@lru_cache(maxsize=1024)
def _duration_ms(text: str) -> int:
    """Zero if it is not a duration."""
    try:
        return round(parse_duration(text).total_seconds() * 1000)
    except ValueError:
        return 0
