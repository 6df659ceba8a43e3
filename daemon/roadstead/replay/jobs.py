"""The controllers of a recording's queued jobs: they make a job's pods when the simulation resumes it.

`recorded_jobs` marks such a job, and follows it at once with all the pods that it will make. They are kept
here, and made in their order, as many at a time as their pod set has. Other events go to the cluster.
"""

import heapq
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import count
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from roadstead.model.pod import FINISHED_PHASES, controller_of
from roadstead.replay.cluster import RUN_SECONDS, SimulatedCluster, as_pending, duration_in
from roadstead.settings.jobs import kind_name
from roadstead.wire import Input, key_of
from roadstead.wire.jobs import as_custom
from roadstead.wire.kinds import group_of
from roadstead.wire.times import time_at
from roadstead.wire.updates import apply_update, update_in
from roadstead_schemas import Decision, Event
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.decisions import Admit, Evict, Inadmissible, PodSetUpdate
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.meta import Condition, ObjectMeta
from roadstead_schemas.pods import Pod, PodStatus, PodTemplate

# On a job, with an `Ending`.
SIMULATED_JOB = "roadstead/simulated-job"
# On each of its pods. The name is empty for a pod that the job makes beyond its pod sets.
POD_SET = "roadstead/pod-set"
# On a pod that is made this long after the first of its job's was placed.
DELAY_SECONDS = "roadstead/delay-seconds"

AnyJob = Job | CustomJob
PodLikeT = TypeVar("PodLikeT", Pod, PodTemplate)


class Ending(StrEnum):
    """What becomes of a job once its last pod has ended."""

    FINISHES = auto()
    STAYS = auto()


class _State(StrEnum):
    # An earlier job still has its name.
    UNBORN = auto()
    SUSPENDED = auto()
    RESUMED = auto()
    FINISHED = auto()


class _Template(NamedTuple):
    """One pod of a job, and how often it has been stopped."""

    manifest: Pod
    restarts: int = 0

    @property
    def pod_set(self) -> str:
        return self.manifest.metadata.annotations[POD_SET]


@dataclass(slots=True, eq=False)
class _Job:
    submitted: AnyJob
    source: str | None
    state: _State = _State.UNBORN
    # By pod set: the pods to come, how many are active or delayed, and the sizes of a partial admission.
    unmade: defaultdict[str, deque[_Template]] = field(default_factory=lambda: defaultdict(deque))
    taken: Counter[str] = field(default_factory=Counter)
    counts: dict[str, int] = field(default_factory=dict)
    succeeded: Counter[str] = field(default_factory=Counter)
    # A heap, by delay.
    delayed: list[tuple[int, int, _Template]] = field(default_factory=list)
    active: dict[str, _Template] = field(default_factory=dict)
    # When its first pod was placed, since it was last resumed.
    started_ms: int | None = None

    @property
    def wakes_ms(self) -> int | None:
        return self.started_ms + self.delayed[0][0] if self.delayed and self.started_ms is not None else None


class SimulatedJobs:
    def __init__(self, cluster: SimulatedCluster) -> None:
        self._cluster = cluster
        # By identity. The first has the name, and the others wait for it to finish.
        self._jobs: dict[str, deque[_Job]] = {}
        self._changed: dict[_Job, None] = {}
        self._wakes: list[tuple[int, int, _Job]] = []
        self._order = count()

    def observe(self, event: Input, now_ms: int) -> list[Input]:
        """What the cluster reports of an event from outside. Raises InvalidFieldError."""
        if isinstance(event, Added | Modified | Deleted):
            manifest = event.object
            if isinstance(manifest, AnyJob) and SIMULATED_JOB in manifest.metadata.annotations:
                return [*self._job_changed(event, manifest, now_ms)]
            if self._jobs and isinstance(event, Added) and isinstance(manifest, Pod):
                jobs = self._jobs_of(manifest)
                if jobs and (not manifest.spec.node_name or jobs[-1].state is _State.UNBORN):
                    self._keep(jobs[-1], manifest)
                    return []
        reported = self._cluster.observe(event, now_ms)
        return [reported, *self._follow(reported, now_ms)] if self._jobs else [reported]

    def carry_out(self, decision: Decision, now_ms: int) -> list[Event]:
        if not self._jobs:
            return self._cluster.carry_out(decision, now_ms)
        events: list[Event] = []
        match decision:
            case Admit(resume=True) | Inadmissible(resume=True):
                events = self._resume(f"{decision.kind}:{decision.workload}", decision.counts)
            case Inadmissible(suspend=True):
                events = self._suspend(f"{decision.kind}:{decision.workload}", now_ms)
            case Evict(job=str()):
                events = self._suspend(f"{decision.job_kind}:{decision.job}", now_ms)
        return events + self._followed(self._cluster.carry_out(decision, now_ms), now_ms)

    def next_due_ms(self) -> int | None:
        while self._wakes and self._wakes[0][2].wakes_ms != self._wakes[0][0]:
            heapq.heappop(self._wakes)
        due_ms = self._cluster.next_due_ms()
        if self._wakes and (due_ms is None or self._wakes[0][0] < due_ms):
            return self._wakes[0][0]
        return due_ms

    def due(self, now_ms: int) -> list[Event]:
        if not self._jobs:
            return self._cluster.due(now_ms)
        while self._wakes and self._wakes[0][0] <= now_ms:
            self._changed[heapq.heappop(self._wakes)[2]] = None
        events = self._followed(self._cluster.due(now_ms), now_ms)
        while self._changed:
            changed, self._changed = self._changed, {}
            for job in changed:
                events += self._reconcile(job, now_ms) if job.state is _State.RESUMED else ()
            events += self._followed(self._cluster.due(now_ms), now_ms)
        return events

    def _job_changed(self, event: Added | Modified | Deleted, manifest: AnyJob, now_ms: int) -> list[Event]:
        identity = identity_of(manifest)
        if isinstance(event, Added):
            self._jobs.setdefault(identity, deque()).append(_Job(manifest, event.source))
            return self._hand_over(identity)
        if not (jobs := self._jobs.get(identity)):
            return []
        job = jobs[-1]
        if isinstance(event, Modified):
            job.submitted, self._changed[job] = manifest, None
            return [_report(job)] if job.state in (_State.SUSPENDED, _State.RESUMED) else []
        if jobs.pop().state is _State.UNBORN:
            return []
        del self._jobs[identity]
        job.state = _State.FINISHED
        return [event, *self._stop_pods(job, now_ms)]

    def _hand_over(self, identity: str) -> list[Event]:
        """The next job of a name is made once the one before it has finished."""
        jobs = self._jobs[identity]
        events: list[Event] = []
        if len(jobs) > 1 and jobs[0].state is _State.FINISHED:
            old = jobs.popleft()
            events.append(Deleted(object=old.submitted, source=old.source))
        if (job := jobs[0]).state is _State.UNBORN:
            job.state = _State.SUSPENDED if job.submitted.spec.suspend else _State.RESUMED
            self._changed[job] = None
            events.append(Added(object=job.submitted, source=job.source))
        return events

    def _keep(self, job: _Job, manifest: Pod) -> None:
        # So that a bad duration is traced to its own line.
        for annotation in (RUN_SECONDS, DELAY_SECONDS):
            duration_in(manifest, annotation)
        template = _Template(as_submitted(manifest) if manifest.spec.node_name else manifest)
        job.unmade[template.pod_set].append(template)
        self._changed[job] = None

    def _resume(self, identity: str, counts: dict[str, int]) -> list[Event]:
        if identity not in self._jobs:
            return []
        job = self._jobs[identity][0]
        job.counts, self._changed[job] = counts, None
        if job.state is not _State.SUSPENDED:
            return []
        job.state = _State.RESUMED
        return [_report(job)]

    def _suspend(self, identity: str, now_ms: int) -> list[Event]:
        if identity not in self._jobs:
            return []
        job = self._jobs[identity][0]
        if job.state is not _State.RESUMED or job.submitted.spec.suspend is None:
            return []
        job.state = _State.SUSPENDED
        return [_report(job), *self._stop_pods(job, now_ms)]

    def _stop_pods(self, job: _Job, now_ms: int) -> list[Event]:
        """They go back to the head of the line, and start their work again."""
        events = [event for key in job.active for event in self._cluster.stop(key, now_ms)]
        stopped = [_Template(as_submitted(each.manifest), each.restarts + 1) for each in job.active.values()]
        for template in reversed([*stopped, *(template for *_, template in sorted(job.delayed))]):
            job.unmade[template.pod_set].appendleft(template)
        job.active, job.delayed, job.taken, job.started_ms = {}, [], Counter(), None
        return events

    def _reconcile(self, job: _Job, now_ms: int) -> list[Event]:
        events = []
        full = sizes_of(_as_it_stands(job))
        sizes = {name: min(size, job.counts.get(name, size)) for name, size in full.items()}
        for name, line in job.unmade.items():
            while line and (name not in sizes or job.taken[name] < max(sizes[name], 1)):
                job.taken[name] += 1
                template = line.popleft()
                if (delay_ms := duration_in(template.manifest, DELAY_SECONDS)) is None:
                    events.append(self._make(job, template, now_ms))
                else:
                    heapq.heappush(job.delayed, (delay_ms, next(self._order), template))
        if job.started_ms is None and job.delayed and not job.active:
            job.started_ms = now_ms
        while (wakes_ms := job.wakes_ms) is not None and wakes_ms <= now_ms:
            events.append(self._make(job, heapq.heappop(job.delayed)[2], now_ms))
        if wakes_ms is not None:
            heapq.heappush(self._wakes, (wakes_ms, next(self._order), job))
        elif not job.active and job.submitted.metadata.annotations[SIMULATED_JOB] == Ending.FINISHES:
            job.state = _State.FINISHED
            events += [_report(job), *self._hand_over(identity_of(job.submitted))]
        return events

    def _make(self, job: _Job, template: _Template, now_ms: int) -> Event:
        old, suffix = template.manifest.metadata, f"-r{template.restarts}" if template.restarts else ""
        metadata = replace(
            old, name=old.name + suffix, uid=old.uid and old.uid + suffix, creation_timestamp=time_at(now_ms)
        )
        manifest = replace(template.manifest, metadata=metadata)
        job.active[key_of(manifest)] = template
        reported = self._cluster.observe(Added(object=manifest, source=job.source), now_ms)
        assert isinstance(reported, Added)
        return reported

    def _followed(self, events: list[Event], now_ms: int) -> list[Event]:
        return [each for event in events for each in (event, *self._follow(event, now_ms))]

    def _follow(self, event: Input, now_ms: int) -> list[Event]:
        """Takes note of what the cluster reports of a pod, and returns what that changes in its job."""
        if not isinstance(pod := getattr(event, "object", None), Pod) or not (jobs := self._jobs_of(pod)):
            return []
        job, key = jobs[0], key_of(pod)
        if isinstance(event, Added) and key not in job.active:
            # It ran from the start, or the cluster has made it to replace a pod that was evicted alone.
            job.active[key] = _Template(pod)
            job.taken[job.active[key].pod_set] += 1
        if key not in job.active:
            return []
        if pod.spec.node_name and job.started_ms is None:
            job.started_ms, self._changed[job] = now_ms, None
        if (
            isinstance(event, Deleted)
            or pod.metadata.deletion_timestamp
            or pod.status.phase in FINISHED_PHASES
        ):
            pod_set, self._changed[job] = job.active.pop(key).pod_set, None
            job.taken[pod_set] -= 1
            if pod.status.phase == "Succeeded":
                job.succeeded[pod_set] += 1
                return [_report(job)]
        return []

    def _jobs_of(self, pod: Pod) -> deque[_Job] | None:
        return self._jobs.get(owner_of(pod.metadata)) if POD_SET in pod.metadata.annotations else None


def identity_of(job: AnyJob) -> str:
    """`Kind:namespace/name`, which is also the key of its workload."""
    return key_of(job) if isinstance(job, CustomJob) else f"Job:{key_of(job)}"


def owner_of(metadata: ObjectMeta) -> str:
    """The identity of its controller, if it has one."""
    if (owner := controller_of(metadata)) is None:
        return ""
    return (
        f"{kind_name(owner.kind, group_of(owner.api_version))}:{metadata.namespace or 'default'}/{owner.name}"
    )


def sizes_of(job: AnyJob) -> dict[str, int]:
    """By pod set, how many pods it runs at once, which is no more than have yet to succeed."""
    return {
        each.name: each.count if each.completions is None else min(each.count, each.completions - each.ended)
        for each in as_custom(job).spec.pod_sets
    }


def as_submitted(pod: Pod) -> Pod:
    """As its job would make it before any admission."""
    return without_update(as_pending(replace(pod, status=PodStatus())))


def without_update(pod: PodLikeT) -> PodLikeT:
    """Without the selectors and tolerations that the flavors of an admission added to its template."""
    if update_in(pod.metadata.annotations) == PodSetUpdate():
        return pod
    document = msgspec.json.decode(msgspec.json.encode(pod))
    apply_update(document)
    return msgspec.convert(document, type(pod))


def _report(job: _Job) -> Event:
    return Modified(object=_as_it_stands(job), source=job.source)


def _as_it_stands(job: _Job) -> AnyJob:
    manifest = job.submitted
    is_suspended, is_finished = job.state is _State.SUSPENDED, job.state is _State.FINISHED
    if isinstance(manifest, Job):
        status = replace(
            manifest.status,
            succeeded=manifest.status.succeeded + job.succeeded.total(),
            conditions=(Condition(type="Complete", status="True"),) if is_finished else (),
        )
        return replace(manifest, spec=replace(manifest.spec, suspend=is_suspended), status=status)
    sets = tuple(replace(one, ended=one.ended + job.succeeded[one.name]) for one in manifest.spec.pod_sets)
    suspend = None if manifest.spec.suspend is None else is_suspended
    spec = replace(manifest.spec, pod_sets=sets, suspend=suspend)
    return replace(manifest, spec=spec, outcome="Succeeded" if is_finished else "")
