"""How long work will run: as its manifests state, or else as the recent runs of like jobs did."""

from collections import OrderedDict
from functools import lru_cache
from math import isqrt
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from roadstead.cluster.context import Context
from roadstead.cluster.controller import Controller
from roadstead.model.pod import FINISHED_PHASES, Pod
from roadstead.model.shape import Shape
from roadstead.placement.likeness import likeness_of
from roadstead.wire.times import unix_ms
from roadstead.workloads.model import JOB, Workload, Workloads
from roadstead.workloads.stated_times import ANNOTATIONS, Work, samples_of, stated_run_ms, unreadable_times
from roadstead_schemas.meta import Object

_RUNS_KEPT, _KINDS_KEPT = 3, 10_000
_MINUTE_MS = 60_000
# The first guesses for a job of which nothing is known: of one that runs, and of one that waits.
_UNKNOWN_RUNNING_MS, _UNKNOWN_WAITING_MS = 5 * _MINUTE_MS, 60 * _MINUTE_MS
_SERVICES = frozenset({"ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node"})


class JobKind(NamedTuple):
    """Jobs are the more alike, the more of these they share, from the first on."""

    # Of its pods: what they ask for and what they run. Empty for a service.
    likeness: str
    namespace: str
    size: int
    stated_ms: int | None

    @property
    def keys(self) -> tuple[str, ...]:
        """Into the recent runs, the closest likeness first."""
        local = f"{self.likeness} {self.namespace}"
        return (f"{local} {self.size} {self.stated_ms}", local, self.likeness) if self.likeness else ()


class End(NamedTuple):
    """Unix times."""

    # Always in the future.
    expected_ms: int
    # When it first was expected. If that is past, the work has overrun.
    planned_ms: int
    # Nothing tells its length, or it has outrun what did.
    is_guess: bool = False


class _Run(Struct, frozen=True, array_like=True, gc=False):
    started_ms: int
    # For a workload, all of whose pods share the run.
    workload: str = ""
    kind: JobKind | None = None


class _Saved(Struct, frozen=True):
    # Each `_Run` by pod. They are converted one by one, since msgspec holds the GIL.
    runs: Any
    recent: dict[str, tuple[int, ...]]


class RunTimes(Controller):
    name = "run_times"

    def __init__(self, context: Context, workloads: Workloads) -> None:
        self._objects, self._clock, self._warn = context.cluster.objects, context.clock, context.outbox.warn
        self._workloads = workloads
        self.orders_by_length = context.settings.backfill.order == "shortest"
        # By bound pod.
        self._runs: dict[str, _Run] = {}
        # The lengths of the latest runs, with the kind that ended least recently first.
        self._recent: OrderedDict[str, tuple[int, ...]] = OrderedDict()

    def kind_of(self, work: Work) -> JobKind:
        pods = samples_of(work)
        likeness = "" if not pods or _is_service(pods[0]) else likeness_of(pods[0]) + _program(pods[0].shape)
        size = 1 if isinstance(work, Pod) else work.spec.size
        return JobKind(likeness, work.namespace, size, stated_run_ms(work, self._objects))

    def length_ms(self, work: Work) -> int | None:
        return stated_run_ms(work, self._objects) or self._learnt_ms(self.kind_of(work))

    def ordering_length_ms(self, work: Work) -> int:
        """What `order: shortest` goes by. Limits are generous and past runs vary, so it takes both."""
        if not self.orders_by_length:
            return 0
        kind = self.kind_of(work)
        stated, learnt = kind.stated_ms, self._learnt_ms(kind)
        if stated and learnt:
            return isqrt(stated * min(stated, learnt))
        return stated or learnt or _UNKNOWN_WAITING_MS

    def work_of(self, pod: Pod) -> Work:
        """What has to end for the pod's room to be free."""
        workload = self._workloads.of_pod.get(pod.key)
        return workload if workload and workload.admission and not pod.terminating else pod

    def end_of(self, work: Work) -> End | None:
        """For a placed pod or an admitted workload. None if it shows no sign of ending."""
        now_ms, started_ms = self._clock.wall_ms, self._started_ms(work)
        if isinstance(work, Pod) and (deleted := work.metadata.deletion_timestamp):
            planned_ms = unix_ms(deleted)
        elif isinstance(work, Workload) and work.is_evicting:
            planned_ms = now_ms + _MINUTE_MS
        elif stated_ms := stated_run_ms(work, self._objects):
            planned_ms = started_ms + stated_ms
        else:
            kind = self.kind_of(work)
            if length_ms := self._learnt_ms(kind):
                return _by_doubling(started_ms, length_ms, now_ms)
            if not (kind.likeness and _is_job(work)):
                return None
            return _by_doubling(started_ms, _UNKNOWN_RUNNING_MS, now_ms)._replace(is_guess=True)
        if planned_ms > now_ms:
            return End(planned_ms, planned_ms)
        return End(now_ms + max(now_ms - planned_ms, _MINUTE_MS), planned_ms, is_guess=True)

    def check(self, manifest: Object) -> None:
        for problem in unreadable_times(manifest.metadata) if manifest.metadata.annotations else ():
            self._warn(f"{type(manifest).__name__} {manifest.metadata.name}: {problem}")

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            if old is not None and (run := self._runs.pop(old.key, None)):
                self._learn(old, run)
            return
        if (
            old is None
            and (annotations := new.metadata.annotations)
            and not ANNOTATIONS.isdisjoint(annotations)
        ):
            for problem in unreadable_times(new.metadata):
                self._warn(f"pod {new.key}: {problem}")
        if new.node_name and new.key not in self._runs:
            self._runs[new.key] = self._begin(new)

    def save(self) -> _Saved:
        return _Saved(dict(self._runs), dict(self._recent))

    def load(self, saved: Any) -> None:
        loaded = msgspec.convert(saved, _Saved)
        self._runs = {
            key: msgspec.convert(loaded.runs.get(key, run), _Run) for key, run in self._runs.items()
        }
        self._recent = OrderedDict(loaded.recent)

    def _begin(self, pod: Pod) -> _Run:
        workload = self._workloads.of_pod.get(pod.key)
        if workload is None or (admission := workload.admission) is None:
            now_ms = self._clock.wall_ms
            return _Run(min(pod.started_ms or now_ms, now_ms))
        peer = self._runs.get(next(iter(workload.assignments), ""))
        if peer is not None and (peer.started_ms, peer.workload) == (admission.at_ms, workload.key):
            return peer
        return _Run(admission.at_ms, workload.key, self.kind_of(workload))

    def _learn(self, pod: Pod, run: _Run) -> None:
        """Only from what came to its own end, and from a workload only when its last pod has."""
        if pod.status.phase not in FINISHED_PHASES or pod.metadata.deletion_timestamp is not None:
            return
        workload = self._workloads.by_key.get(run.workload)
        if workload and (workload.running or (workload.assignments and pod.status.phase != "Failed")):
            return
        length_ms = max(self._clock.wall_ms - run.started_ms, 1000)
        for key in (run.kind or self.kind_of(pod)).keys:
            self._recent[key] = (*self._recent.pop(key, ())[1 - _RUNS_KEPT :], length_ms)
        while len(self._recent) > _KINDS_KEPT:
            self._recent.popitem(last=False)

    def _learnt_ms(self, kind: JobKind) -> int | None:
        runs = next(filter(None, map(self._recent.get, kind.keys)), None)
        return sum(runs) // len(runs) if runs else None

    def _started_ms(self, work: Work) -> int:
        if isinstance(work, Workload):
            return work.admission.at_ms if work.admission else self._clock.wall_ms
        return run.started_ms if (run := self._runs.get(work.key)) else self._clock.wall_ms


def _by_doubling(started_ms: int, length_ms: int, now_ms: int) -> End:
    """A guess that has proved too short is doubled, as often as it takes."""
    doublings = (max(now_ms - started_ms, 0) // length_ms).bit_length()
    expected_ms = started_ms + (length_ms << doublings)
    if not doublings:
        return End(expected_ms, expected_ms)
    return End(max(expected_ms, now_ms + _MINUTE_MS), started_ms + length_ms, is_guess=True)


def _is_service(pod: Pod) -> bool:
    owner = pod.controller
    return pod.spec.restart_policy == "Always" or (owner is not None and owner.kind in _SERVICES)


def _is_job(work: Work) -> bool:
    """Whether it is meant to end."""
    if isinstance(work, Workload) and work.spec.declared:
        return True
    return any(
        pod.spec.restart_policy or (pod.controller and pod.controller.kind == JOB) for pod in samples_of(work)
    )


@lru_cache(maxsize=4096)
def _program(shape: Shape) -> str:
    """Its first image, whatever the version."""
    image = shape.spec.containers[0].image if shape.spec.containers else ""
    return " " + image.rpartition("/")[2].partition("@")[0].partition(":")[0][:128]
