"""A tally that also remembers how the run went, for the report."""

from collections import Counter
from collections.abc import Iterable

from roadstead.engine import Engine
from roadstead.model.pod import Pod
from roadstead.replay.tally import RunTotals
from roadstead.workloads.denials import Cause, Short
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Reported
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind, Inadmissible, Unschedulable

_MAX_STEPS = 600
_BEHIND = "behind the head of a StrictFIFO queue"
# The other kinds of shortage have many unlike causes, which go by their names.
_WORDINGS: dict[str, str] = {
    Short.QUOTA: "short of quota",
    Short.NODES: "short of nodes",
    Short.VICTIMS: "waiting for other pods to leave",
    Short.CHECKS: "waiting for admission checks",
}


class Peaks:
    """A level's highest value in each step of time. Steps double in length as a run goes on."""

    def __init__(self) -> None:
        self.step_ms = 1
        self.values: list[float] = []
        self.last: float = 0

    def hold(self, value: float, start_ms: int, end_ms: int) -> None:
        self.last = value
        last_ms = max(start_ms, end_ms - 1)
        while last_ms // self.step_ms >= _MAX_STEPS:
            self.step_ms *= 2
            self.values = [max(self.values[at : at + 2]) for at in range(0, len(self.values), 2)]
        steps = range(start_ms // self.step_ms, last_ms // self.step_ms + 1)
        self.values += [0] * (steps.stop - len(self.values))
        for step in steps:
            self.values[step] = max(self.values[step], value)


class RunHistory(RunTotals):
    def __init__(self, engine: Engine) -> None:
        self.depth = Peaks()
        self.shares: dict[str, Peaks] = {}
        # For each reason, the pods that were given it, and how long they waited under it in all.
        self.reason_pods: dict[str, set[str]] = {}
        self.reason_ms = Counter[str]()
        self._spells: dict[str, tuple[int, Iterable[str]]] = {}
        # By waiting workload, how many pods it has yet to make. They go by the names of its placeholders.
        self._unmade: dict[str, int] = {}
        self._unmade_in_all = 0
        super().__init__(engine)
        self._queues.watcher = self._workload_changed

    @property
    def waits_ms(self) -> Iterable[int]:
        return self._waits_ms.values()

    def decided(self, decisions: list[Decision]) -> None:
        super().decided(decisions)
        for decision in decisions:
            match decision:
                case Bind():
                    self._end_spell(decision.pod)
                case Unschedulable():
                    self._start_spell(decision.pod, decision.reasons or [decision.message])
                case Inadmissible():
                    causes = _causes_in(decision) if decision.short else [decision.reason]
                    reason = _not_admitted(decision.queue, causes)
                    for pod in decision.pods:
                        self._start_spell(pod, reason)

    def time_passes(self, duration_ms: int) -> None:
        start_ms = self.span_ms
        super().time_passes(duration_ms)
        pending = len(self.engine.pods) - len(self.engine.cluster.placed)
        self.depth.hold(pending + self._unmade_in_all, start_ms, self.span_ms)
        for resource, level in self.utilisation.items():
            share = level.last if self.allocatable[resource] else 0
            self.shares.setdefault(resource, Peaks()).hold(round(share, 4), start_ms, self.span_ms)

    def close(self) -> None:
        super().close()
        for pod in list(self._spells):
            self._end_spell(pod)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        super()._pod_changed(old, new)
        if old is not None and (new is None or new.node_name):
            self._end_spell(old.key)

    def _workload_changed(self, workload: Workload, waits: bool) -> None:
        """No decision names the pods that a job has yet to make, nor those behind a strict queue's head."""
        earlier = self._unmade.pop(workload.key, 0)
        unmade = workload.wanted if waits and not workload.waiting else 0
        self._unmade_in_all += unmade - earlier
        for index in range(earlier):
            self._end_spell(workload.placeholder_key("", index))
        if unmade:
            self._unmade[workload.key] = unmade
        reported, line = workload.status.reported, workload.leaf.pending if workload.leaf else None
        head = line.first() if line and line.is_strict else None
        if not waits or not (reported or (head and head.key != workload.queue_key)):
            return
        reason = _not_admitted(workload.queue, _causes_in(reported) if reported else [_BEHIND])
        untold = (key for key in workload.waiting if key not in self._spells)
        for pod in [*untold, *(workload.placeholder_key("", index) for index in range(unmade))]:
            self._start_spell(pod, reason)

    def _start_spell(self, pod: str, reasons: Iterable[str]) -> None:
        self._end_spell(pod)
        self._spells[pod] = self.span_ms, reasons
        for reason in reasons:
            self.reason_pods.setdefault(reason, set()).add(pod)

    def _end_spell(self, pod: str) -> None:
        since_ms, reasons = self._spells.pop(pod, (0, ()))
        for reason in reasons:
            self.reason_ms[reason] += self.span_ms - since_ms


def _causes_in(refusal: Inadmissible | Reported) -> Iterable[str]:
    """They name no workload and no amount, so that many pods share each."""
    if refusal.cause == Cause.NoRoom.name and refusal.about:
        # The filters' own reasons, since more nodes would not supply a missing claim or class.
        return refusal.about
    return [_WORDINGS.get(refusal.short) or refusal.cause or refusal.short]


def _not_admitted(queue: str | None, causes: Iterable[str]) -> list[str]:
    return [f"Not admitted{f' to {queue}' if queue else ''}: {cause}" for cause in causes]
