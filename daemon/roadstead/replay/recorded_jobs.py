"""What a recording says of a queued job: how it was submitted, and how long each of its pods ran.

When it was resumed or suspended, and so when its pods were made and when it finished, were effects of the
quota. They are left out, and `jobs` makes them afresh.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from msgspec.structs import replace

from roadstead.manifests.jobs import pods_of
from roadstead.model.pod import Pod
from roadstead.replay.cluster import RUN_PHASE, RUN_SECONDS, annotated, unversioned
from roadstead.replay.jobs import (
    DELAY_SECONDS,
    POD_SET,
    SIMULATED_JOB,
    AnyJob,
    Ending,
    as_submitted,
    identity_of,
    owner_of,
    sizes_of,
    without_update,
)
from roadstead.settings.jobs import JobKind
from roadstead.wire.invalid_owners import problem_of, with_problem
from roadstead.wire.jobs import as_custom
from roadstead.wire.times import unix_ms
from roadstead_schemas import pods
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.meta import OwnerReference

# The bridge notes it on a Job that it starts with fewer pods.
_FULL_PARALLELISM = "roadstead/parallelism"
_COMPLETIONS_FOLLOW = "kueue.x-k8s.io/job-completions-equal-parallelism"


class _Standing(Enum):
    """Of the job, as last seen."""

    SUSPENDED = auto()
    # Suspended by hand, which ends its work as far as the recording goes.
    HELD = auto()
    RESUMED = auto()


class _End(Enum):
    """Of a pod."""

    SUCCEEDED = auto()
    FAILED = auto()
    SUSPENDED = auto()


@dataclass(slots=True)
class JobPod:
    manifest: pods.Pod
    pod_set: str
    delay_ms: int | None
    started_ms: int | None = None
    ended_ms: int | None = None
    end: _End | None = None
    # An Evict has named it, and has not been refused.
    is_victim: bool = False
    # Whether it counts among the active pods of its set, which one that is terminating does not.
    is_active: bool = True


class RecordedJob:
    def __init__(self, kind: JobKind, manifest: AnyJob, now_ms: int) -> None:
        self._kind, self._first, self._arrived_ms = kind, manifest, now_ms
        self._standing = _Standing.SUSPENDED if manifest.spec.suspend else _Standing.RESUMED
        self.submitted = self._as_submitted(manifest)
        self.has_ended = False
        self._sizes = sizes_of(manifest)
        self._pods: list[JobPod] = []
        # Since it was last resumed: its pods by set, and when the first was placed.
        self._made, self._active = Counter[str](), Counter[str]()
        self._started_ms: int | None = None

    @property
    def uid(self) -> str | None:
        return self._first.metadata.uid

    @property
    def finishes(self) -> bool:
        """Whether its end came of its work, and not while it waited."""
        is_over = self.has_ended and self._standing is _Standing.RESUMED
        return self._started_ms is not None and (is_over or self._standing is _Standing.HELD)

    def update(self, manifest: AnyJob, *, is_held: bool) -> bool:
        """Returns whether its user has changed it."""
        if problem := problem_of(manifest):
            # Nothing is known of this version but that it is not admitted.
            old, self.submitted = self.submitted, with_problem(self.submitted, problem)
            return old != self.submitted
        if not manifest.spec.suspend and self._standing is not _Standing.RESUMED:
            # Only Kubernetes's own Job keeps what its pods had done when it was suspended.
            done = (_End.SUCCEEDED, _End.FAILED) if isinstance(manifest, Job) else ()
            self._pods = [pod for pod in self._pods if pod.is_active or pod.end in done]
            self._standing, self._made, self._started_ms = _Standing.RESUMED, Counter(), None
        elif manifest.spec.suspend:
            self._standing = _Standing.HELD if is_held else _Standing.SUSPENDED
        self._sizes = sizes_of(manifest)
        old, self.submitted = self.submitted, self._as_submitted(manifest)
        return old != self.submitted

    def add_pod(self, pod: Pod, pod_set: str, now_ms: int) -> JobPod:
        if len(self._sizes) == 1:
            [pod_set] = self._sizes
        if self._active[pod_set] >= self._sizes.get(pod_set, 0):
            pod_set = ""
        # Any other pod takes the place of one that has ended, and is made when that is.
        is_first_of_its_place = not pod_set or self._made[pod_set] < self._sizes[pod_set]
        started = pod.manifest.status.start_time
        started_ms = min(now_ms, unix_ms(started)) if started else now_ms
        ran_before = (
            bool(pod.node_name)
            and not self._first.spec.suspend
            and (not started or started_ms <= self._arrived_ms)
        )
        is_late = is_first_of_its_place and not ran_before and self._started_ms is not None
        made = JobPod(
            unversioned(pod.manifest if ran_before else as_submitted(pod.manifest)),
            pod_set,
            now_ms - (self._started_ms or 0) if is_late else None,
        )
        self._pods.append(made)
        self._made[pod_set] += 1
        self._active[pod_set] += 1
        self.pod_updated(made, pod, now_ms)
        if pod.node_name:
            made.started_ms = started_ms
        return made

    def pod_updated(self, own: JobPod, pod: Pod, now_ms: int) -> None:
        if pod.node_name and own.started_ms is None:
            own.started_ms = now_ms
            self._started_ms = now_ms if self._started_ms is None else self._started_ms
        if pod.terminating:
            self._deactivate(own)

    def pod_left(self, own: JobPod, pod: Pod, now_ms: int) -> None:
        self._deactivate(own)
        own.ended_ms = now_ms
        if pod.status.phase == "Succeeded" and not pod.terminating:
            own.end = _End.SUCCEEDED
        else:
            own.end = _End.FAILED if self._standing is _Standing.RESUMED else _End.SUSPENDED

    def marked(self, manifest: AnyJob) -> AnyJob:
        """One of its versions, for the simulation."""
        return annotated(
            manifest, {SIMULATED_JOB: Ending.FINISHES.value if self.finishes else Ending.STAYS.value}
        )

    def pods_to_make(self) -> Iterator[pods.Pod]:
        """In the order in which they were made. The recording's last word on the job must have been heard."""
        kept = list(filter(self._counts, self._pods))
        for pod in kept:
            annotations = {POD_SET: pod.pod_set}
            if pod.delay_ms is not None:
                annotations[DELAY_SECONDS] = str(pod.delay_ms / 1000)
            if pod.started_ms is not None and pod.ended_ms is not None:
                annotations[RUN_SECONDS] = str((pod.ended_ms - pod.started_ms) / 1000)
                annotations |= {} if pod.end is _End.SUCCEEDED else {RUN_PHASE: "Failed"}
            yield self._owned(annotated(pod.manifest, annotations))
        if not self.finishes and all(pod.pod_set for pod in kept):
            yield from self._pods_never_made(kept)

    def _counts(self, pod: JobPod) -> bool:
        """A pod that was stopped started its work again in a later one."""
        if pod.started_ms is None:
            return pod.end is None and not self.finishes
        if pod.end is _End.SUSPENDED:
            return self._standing is _Standing.HELD
        return pod.end is _End.SUCCEEDED or not pod.is_victim

    def _pods_never_made(self, kept: list[JobPod]) -> Iterator[pods.Pod]:
        """From its templates. Nothing says how long they would run."""
        job = as_custom(self.submitted)
        unended = Counter(pod.pod_set for pod in kept if pod.end is None)
        succeeded = Counter(pod.pod_set for pod in kept if pod.end is _End.SUCCEEDED)
        sets = tuple(replace(one, ended=one.ended + succeeded[one.name]) for one in job.spec.pod_sets)
        names = {pod.manifest.metadata.name for pod in kept}
        for name, made in pods_of(self._kind, replace(job, spec=replace(job.spec, pod_sets=sets)), names):
            for pod in made[unended[name] :]:
                yield self._owned(annotated(pod, {POD_SET: name}))

    def _deactivate(self, pod: JobPod) -> None:
        self._active[pod.pod_set] -= pod.is_active
        pod.is_active = False

    def _owned(self, pod: pods.Pod) -> pods.Pod:
        """The objects between it and the job, such as a JobSet's Jobs, go when the recording says so."""
        if owner_of(pod.metadata) == identity_of(self._first):
            return pod
        kind, name = self._kind, self._first.metadata.name
        job = OwnerReference(
            api_version=f"{kind.group}/v1", kind=kind.kind, name=name, uid=self.uid, controller=True
        )
        others = (replace(each, controller=False) for each in pod.metadata.owner_references)
        return replace(pod, metadata=replace(pod.metadata, owner_references=(job, *others)))

    def _as_submitted(self, job: AnyJob) -> AnyJob:
        """Its progress and its flag stay as they were first seen."""
        first = self._first
        job = replace(
            job, metadata=replace(job.metadata, resource_version=None, generation=None, finalizers=())
        )
        if isinstance(job, CustomJob):
            assert isinstance(first, CustomJob)
            ended = {each.name: each.ended for each in first.spec.pod_sets}
            sets = tuple(
                replace(each, template=without_update(each.template), ended=ended.get(each.name, 0))
                for each in job.spec.pod_sets
            )
            return replace(job, spec=replace(job.spec, pod_sets=sets, suspend=first.spec.suspend))
        assert isinstance(first, Job)
        spec = replace(job.spec, template=without_update(job.spec.template), suspend=first.spec.suspend)
        job = replace(job, spec=spec, status=first.status)
        return _at_full_size(job) if first.spec.suspend else job


def _at_full_size(job: Job) -> Job:
    annotations = dict(job.metadata.annotations)
    noted = annotations.pop(_FULL_PARALLELISM, "")
    if not (noted.isdecimal() and len(noted) < 10):
        return job
    spec = replace(job.spec, parallelism=int(noted))
    if annotations.get(_COMPLETIONS_FOLLOW, "").lower() in ("true", "t", "1"):
        spec = replace(spec, completions=int(noted))
    return replace(job, metadata=replace(job.metadata, annotations=annotations), spec=spec)
