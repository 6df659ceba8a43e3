"""Separates a recording's causes from its effects, so that it can be run under another policy.

Many recorded events only answered a recorded decision: a Bind's confirmation, a refusal, a victim's
deletion and its replacement. Another policy decides otherwise, so they are left out for the simulated
cluster to make afresh, and each pod's end becomes the length of time for which it ran. A queued job's
resumption is such an effect too, and `recorded_jobs` keeps what is left of the job and its pods.

Changes are read from an engine that follows the recording, not from the events themselves. What was
stale, unreadable or swept away by a relist is thereby settled by the rules that settled it at the time.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from roadstead.engine import Engine
from roadstead.manifests.controllers import OR_REPLACEMENT
from roadstead.model.pod import Pod, controller_of
from roadstead.replay.cluster import IF_PRESENT, RUN_SECONDS, annotated, as_pending, unversioned
from roadstead.replay.invalid_objects import closing_pod
from roadstead.replay.jobs import SIMULATED_JOB, AnyJob, identity_of, owner_of
from roadstead.replay.recorded_jobs import JobPod, RecordedJob
from roadstead.replay.resource_claims import without_pods
from roadstead.replay.simulation import Observer
from roadstead.settings.jobs import JobKind
from roadstead.wire import Input, Unreadable, key_of
from roadstead.wire.invalid_owners import problem_of
from roadstead.wire.jobs import as_custom
from roadstead.wire.times import time_at
from roadstead.workloads.kinds.declared import QUEUE_NAME
from roadstead_schemas import Decision, kueue, pods
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.decisions import Evict
from roadstead_schemas.devices import ResourceClaim
from roadstead_schemas.events import Added, Deleted, Modified, Refused, Synced
from roadstead_schemas.gangs import CompositePodGroup, PodGroup
from roadstead_schemas.meta import Object
from roadstead_schemas.nodes import Node

Change = Added | Modified | Deleted

# By the time of a pod's update or deletion, the replay may have ended or replaced it.
_MARKS: dict[type[Change], dict[str, str]] = {
    Added: {},
    Modified: {IF_PRESENT: "true"},
    Deleted: {OR_REPLACEMENT: "true"},
}


@dataclass(slots=True)
class _Life:
    """A pod, together with the replacements that it had only because it was evicted."""

    # The first pod as it was last passed on.
    manifest: pods.Pod
    # Whether it is for the replay to place, rather than running from the start.
    is_placed_afresh: bool
    running_since_ms: int | None = None
    ran_ms: int = 0
    has_ended: bool = False
    is_replaced: bool = False
    # It was announced before its queued job, which has taken it over.
    is_a_jobs: bool = False


@dataclass(slots=True)
class _Victim:
    life: _Life
    is_replaced: bool = False
    is_reprieved: bool = False


@dataclass(slots=True)
class _Cause:
    change: type[Change]
    manifest: Any
    subject: _Life | RecordedJob | None
    at_ms: int = 0


class Causes(Observer):
    """Starts with the engine's present state, and must be told of every step after that."""

    def __init__(self, engine: Engine, start_ms: int, job_kinds: Mapping[str, JobKind] | None = None) -> None:
        """Without `job_kinds`, the replay will not admit jobs, so they start when they really did."""
        self._job_kinds = job_kinds or {}
        self._name_labels = {
            each.name_label: name for name, each in self._job_kinds.items() if each.name_label
        }
        # By identity, and by pod.
        self._jobs: dict[str, RecordedJob] = {}
        self._job_pods: dict[str, tuple[RecordedJob, JobPod]] = {}
        self._engine = engine
        self._now_ms = start_ms
        self._causes: list[_Cause] = []
        self._stamped = 0
        self._objects: dict[tuple[type[Object], str], Object] = {}
        self._lives: dict[str, _Life] = {}
        # The node that each unreadable pod has closed, as it was last passed on.
        self._closed: dict[str, str] = {}
        # Victims by pod until they are gone, by the Evict's epoch and seq, and by controller until replaced.
        self._victims: dict[str, _Victim] = {}
        self._evictions: dict[tuple[str, int], str] = {}
        self._unreplaced: defaultdict[str, deque[_Victim]] = defaultdict(deque)
        for manifest in [*engine.cluster.objects, *(node.manifest for node in engine.cluster.nodes.values())]:
            self._object_changed(type(manifest), key_of(manifest))
        for pod in engine.pods.values():
            self._pod_changed(None, pod)
        engine.view.watch_pods(self._pod_changed)

    def applied(self, event: Input) -> None:
        """A rejected event counts too, since the engine may have kept a part of it."""
        if isinstance(event, Unreadable) and event.remains:
            event = event.remains
        if isinstance(event, Added | Modified | Deleted) and not isinstance(event.object, pods.Pod):
            self._object_changed(type(event.object), key_of(event.object))
        elif isinstance(event, Synced):
            for kind, key in list(self._objects):
                self._object_changed(kind, key)
            for job in list(self._jobs.values()):
                self._object_changed(type(job.submitted), key_of(job.submitted))
        elif isinstance(event, Refused):
            key = self._evictions.pop((event.epoch, event.seq), "")
            if key in self._job_pods:
                self._job_pods[key][1].is_victim = False
            elif (victim := self._victims.get(key)) and not victim.is_replaced:
                victim.is_reprieved = True
                self._lives[key] = self._victims.pop(key).life

    def decided(self, decisions: list[Decision]) -> None:
        for evict in decisions:
            if not isinstance(evict, Evict):
                continue
            self._evictions[evict.epoch, evict.seq] = evict.pod
            if evict.pod in self._job_pods:
                self._job_pods[evict.pod][1].is_victim = True
            elif life := self._lives.pop(evict.pod, None):
                victim = self._victims[evict.pod] = _Victim(life)
                if controller := self._engine.pods[evict.pod].controller_key:
                    self._unreplaced[controller].append(victim)

    def time_passes(self, duration_ms: int) -> None:
        # Nothing was decided during a relist, so all of it happens at its end.
        if not self._engine.view.blocks_decisions:
            self._stamp()
        self._now_ms += duration_ms

    def events(self) -> list[Change]:
        self._stamp()
        return [event for cause in self._causes for event in _events_of(cause)]

    def _follow_closed_nodes(self) -> None:
        if (closed := self._engine.view.unreadable_pods) == self._closed:
            return
        for change, pairs in (
            (Deleted, self._closed.items() - closed.items()),
            (Added, closed.items() - self._closed.items()),
        ):
            self._causes += [_Cause(change, closing_pod(*each), None) for each in sorted(pairs)]
        self._closed = dict(closed)

    def _stamp(self) -> None:
        self._follow_closed_nodes()
        for cause in self._causes[self._stamped :]:
            cause.at_ms = self._now_ms
        self._stamped = len(self._causes)

    def _object_changed(self, kind: type[Object], key: str) -> None:
        cluster, old = self._engine.cluster, self._objects.get((kind, key))
        new = cluster.objects.get(kind, key)
        if kind is Node and key in cluster.nodes:
            new = cluster.nodes[key].manifest
        if kind in (Job, CustomJob) and self._job_changed(key if kind is CustomJob else f"Job:{key}", new):
            self._objects.pop((kind, key), None)
            return
        if isinstance(new, ResourceClaim):
            new = self._as_caused(new)
        elif isinstance(new, kueue.Workload) and old is not None and self._job_kinds:
            new = _before_admission(new)
        if new is None and kind in (PodGroup, CompositePodGroup):
            # A group goes once its pods have run, which in the replay they may have yet to do.
            return
        if new is None and old is not None:
            self._causes.append(_Cause(Deleted, self._objects.pop((kind, key)), None))
        elif new is not None and (new := unversioned(new)) != old:
            self._objects[kind, key] = new
            self._causes.append(_Cause(Modified if old else Added, new, None))

    def _job_changed(self, identity: str, manifest: Any) -> bool:
        """Returns whether the simulation runs this job, or ran it until it was deleted just now."""
        if (job := self._jobs.get(identity)) is not None:
            is_gone = manifest is None or manifest.metadata.uid not in (None, job.uid)
            if not job.has_ended:
                self._job_updated(job, None if is_gone else manifest)
            if is_gone:
                del self._jobs[identity]
            if not is_gone or manifest is None:
                return True
        if manifest is None or not self._is_queued(manifest):
            return False
        kind = self._job_kinds[identity.partition(":")[0]]
        job = self._jobs[identity] = RecordedJob(kind, manifest, self._now_ms)
        self._causes.append(_Cause(Added, job.submitted, job))
        workload = self._engine.quota.workloads.by_key.get(identity)
        for key in workload.members if workload else ():
            if key in self._lives and self._joins_job(self._engine.pods[key]):
                self._lives.pop(key).is_a_jobs = True
        return True

    def _job_updated(self, job: RecordedJob, manifest: AnyJob | None) -> None:
        if manifest is None or _is_over(manifest):
            job.has_ended = True
            self._causes.append(_Cause(Deleted, job.submitted, job))
            return
        workload = self._engine.quota.workloads.by_key.get(identity_of(manifest))
        if job.update(manifest, is_held=workload is not None and workload.status.is_held):
            self._causes.append(_Cause(Modified, job.submitted, job))

    def _is_queued(self, manifest: AnyJob) -> bool:
        """As one workload. A job that another has made is left to that."""
        job, metadata, kinds = as_custom(manifest), manifest.metadata, self._job_kinds
        if job.job_kind not in kinds or owner_of(metadata).partition(":")[0] in kinds or _is_over(job):
            return False
        if (
            problem_of(job)
            or job.spec.managed_by
            or job.spec.groups is not None
            or SIMULATED_JOB in metadata.annotations
        ):
            return False
        workload = self._engine.quota.workloads.by_key.get(identity_of(job))
        is_admitted_here = workload is not None and workload.spec.is_job and workload.spec.declared
        return is_admitted_here or (
            self._engine.parts.settings.quota.is_external and QUEUE_NAME in metadata.labels
        )

    def _joins_job(self, pod: Pod) -> bool:
        if not self._jobs or pod.terminating:
            return False
        workload = self._engine.quota.workloads.of_pod.get(pod.key)
        named = (
            f"{kind}:{pod.namespace}/{pod.labels.get(label)}" for label, kind in self._name_labels.items()
        )
        identities = (workload.key if workload else "", owner_of(pod.metadata), *named)
        if (job := next(filter(None, map(self._jobs.get, identities)), None)) is None:
            return False
        pod_set = workload.pod_set_of(pod.key) if workload else ""
        self._job_pods[pod.key] = job, job.add_pod(pod, pod_set, self._now_ms)
        return True

    def _as_caused(self, claim: ResourceClaim) -> ResourceClaim | None:
        """A pod that is placed afresh is allocated afresh, and its own claims are made again too."""
        owner, namespace = controller_of(claim.metadata), claim.metadata.namespace or "default"
        if owner is not None and owner.kind == "Pod" and self._is_placed_afresh(f"{namespace}/{owner.name}"):
            return None
        return without_pods(claim, self._is_placed_afresh)

    def _is_placed_afresh(self, key: str) -> bool:
        if life := self._lives.get(key) or (self._victims[key].life if key in self._victims else None):
            return life.is_placed_afresh
        if key in self._job_pods:
            return not self._job_pods[key][1].manifest.spec.node_name
        pod = self._engine.pods.get(key)
        return pod is None or (not pod.node_name and self._engine.view.takes(pod))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            if old.key in self._job_pods:
                job, own = self._job_pods.pop(old.key)
                job.pod_left(own, old, self._now_ms)
            elif (victim := self._victims.pop(old.key, None)) and not victim.is_replaced:
                self._stop_clock(victim.life)
            elif life := self._lives.pop(old.key, None):
                self._pod_left(life)
        elif new.key in self._job_pods:
            job, own = self._job_pods[new.key]
            job.pod_updated(own, new, self._now_ms)
        elif life := self._lives.get(new.key):
            self._pod_updated(life, new)
        elif new.key not in self._victims and (new.node_name or self._engine.view.takes(new)):
            self._pod_came(new)

    def _pod_came(self, pod: Pod) -> None:
        if not self._joins_job(pod):
            self._lives[pod.key] = self._life_resumed_by(pod) or self._new_life(pod)

    def _new_life(self, pod: Pod) -> _Life:
        manifest = unversioned(pod.manifest if pod.node_name else _afresh(pod))
        life = _Life(manifest, is_placed_afresh=not pod.node_name)
        self._causes.append(_Cause(Added, manifest, life))
        return life

    def _life_resumed_by(self, pod: Pod) -> _Life | None:
        """A controller's next pod after an eviction is taken to be the victim's replacement."""
        victims = self._unreplaced.get(pod.controller_key or "")
        while victims and not pod.node_name:
            if not (victim := victims.popleft()).is_reprieved:
                life = victim.life
                victim.is_replaced = life.is_replaced = True
                self._stop_clock(life)
                # A Job's pod starts its work again, where a service's only carries on.
                if pod.controller and pod.controller.kind.endswith(("Job", "JobSet")):
                    life.ran_ms = 0
                return life
        return None

    def _pod_updated(self, life: _Life, pod: Pod) -> None:
        if pod.node_name and life.running_since_ms is None:
            life.running_since_ms = self._now_ms
        if life.is_replaced or (life.is_placed_afresh and pod.node_name and pod.terminating):
            return
        manifest = unversioned(_afresh(pod) if life.is_placed_afresh else pod.manifest)
        if manifest != life.manifest:
            life.manifest = manifest
            self._causes.append(_Cause(Modified, manifest, life))

    def _pod_left(self, life: _Life) -> None:
        if life.is_placed_afresh and life.running_since_ms is not None:
            self._stop_clock(life)
            life.has_ended = True
        else:
            self._causes.append(_Cause(Deleted, life.manifest, life))

    def _stop_clock(self, life: _Life) -> None:
        if life.running_since_ms is not None:
            life.ran_ms += self._now_ms - life.running_since_ms
            life.running_since_ms = None


def _is_over(job: AnyJob) -> bool:
    return bool(as_custom(job).outcome or job.metadata.deletion_timestamp)


def _afresh(pod: Pod) -> pods.Pod:
    return as_pending(replace(pod.manifest, status=pods.PodStatus()))


def _before_admission(workload: kueue.Workload) -> kueue.Workload:
    """Others' answers to its checks stay, and so does its end."""
    status = workload.status
    ended = tuple(each for each in status.conditions if each.type == "Finished")
    kept = kueue.WorkloadStatus(
        conditions=ended, preemption_gates=status.preemption_gates, admission_checks=status.admission_checks
    )
    return replace(workload, status=kept)


def _events_of(cause: _Cause) -> Iterator[Change]:
    manifest, subject, at = cause.manifest, cause.subject, time_at(cause.at_ms)
    if isinstance(subject, RecordedJob):
        if cause.change is not Deleted or not subject.finishes:
            yield cause.change(object=subject.marked(manifest), at=at)
        if cause.change is Added:
            yield from (Added(object=pod, at=at) for pod in subject.pods_to_make())
    elif subject is None:
        yield cause.change(object=manifest, at=at)
    elif not subject.is_a_jobs:
        annotations = {RUN_SECONDS: str(subject.ran_ms / 1000)} if subject.has_ended else {}
        annotations |= _MARKS[cause.change]
        yield cause.change(object=annotated(manifest, annotations) if annotations else manifest, at=at)
