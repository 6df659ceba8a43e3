"""A tally that also remembers how the run went, for the report."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from roadstead.engine import Engine
from roadstead.model.pod import Pod
from roadstead.replay.tally import RunTotals
from roadstead.workloads.denials import Cause, Short
from roadstead.workloads.lifecycle import obstacle_of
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


@dataclass(slots=True)
class _Line:
    """The waiting workloads of a strict queue, or of one lane of another. Only its head gets attempts."""

    members: dict[str, Workload] = field(default_factory=dict)
    head: Workload | None = None
    # Those of the members that are behind the head.
    reasons: list[str] = field(default_factory=list)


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
        # The pods whose spell no decision began.
        self._untold: set[str] = set()
        self._lines: dict[Hashable, _Line] = {}
        self._line_of: dict[str, Hashable] = {}
        # By line, the workloads that have changed in this instant.
        self._changed: dict[Hashable, list[Workload]] = {}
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
        self._queues.catch_up(start_ms)
        self._review_lines()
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
        earlier = self._unmade.pop(workload.key, 0)
        unmade = workload.wanted if waits and not workload.waiting else 0
        self._unmade_in_all += unmade - earlier
        for index in range(earlier):
            self._end_spell(workload.placeholder_key("", index))
        if unmade:
            self._unmade[workload.key] = unmade
        if (name := self._line_of.pop(workload.key, None)) is not None:
            del self._lines[name].members[workload.key]
            self._changed.setdefault(name, [])
        if waits:
            name = self._line_of[workload.key] = _line_name(workload)
            self._lines.setdefault(name, _Line()).members[workload.key] = workload
            self._changed.setdefault(name, []).append(workload)
        else:
            for pod in self._untold.intersection(workload.waiting):
                self._end_spell(pod)

    def _review_lines(self) -> None:
        """At the end of an instant. A whole line is walked only when its reason changes."""
        for name, changed in self._changed.items():
            line = self._lines[name]
            behind = next((each for each in line.members.values() if _head_before(each)), None)
            head, reasons = (_head_before(behind), _reasons_of(behind)) if behind else (None, [])
            for workload in line.members.values() if reasons != line.reasons else [*changed, line.head, head]:
                if workload is not None and line.members.get(workload.key) is workload:
                    self._review(workload)
            line.head, line.reasons = head, reasons
            if not line.members:
                del self._lines[name]
        self._changed.clear()

    def _review(self, workload: Workload) -> None:
        """No decision names the pods that a job has yet to make, nor those that are behind another's."""
        reasons, head = _reasons_of(workload), _head_before(workload)
        is_outdated = head is not None and (
            _is_strict(head) or head.status.reported != workload.status.reported
        )
        untold = (key for key in workload.waiting if key in self._untold or key not in self._spells)
        pods = list(workload.waiting if is_outdated else untold)
        pods += (workload.placeholder_key("", index) for index in range(self._unmade.get(workload.key, 0)))
        for pod in pods:
            self._start_spell(pod, reasons)
        self._untold.update(pods)

    def _start_spell(self, pod: str, reasons: Iterable[str]) -> None:
        self._end_spell(pod)
        self._spells[pod] = self.span_ms, reasons
        for reason in reasons:
            self.reason_pods.setdefault(reason, set()).add(pod)

    def _end_spell(self, pod: str) -> None:
        self._untold.discard(pod)
        since_ms, reasons = self._spells.pop(pod, (0, ()))
        for reason in reasons:
            self.reason_ms[reason] += self.span_ms - since_ms


def _line_name(workload: Workload) -> Hashable:
    leaf = workload.leaf
    if leaf is None or (entry := leaf.pending.entries.get(workload.queue_key)) is None:
        return workload.key
    return leaf.name, None if leaf.pending.is_strict else entry.request.likeness


def _head_before(workload: Workload) -> Workload | None:
    """The workload that gets the attempts in its place, so that what it was told itself has grown old."""
    line = workload.leaf.pending if workload.leaf else None
    entry = line.entries.get(workload.queue_key) if line else None
    if line is None or entry is None or entry.request.gated or workload.holds_quota:
        return None
    if obstacle_of(workload) or workload.spec.notice:
        return None
    head = line.first() if line.is_strict else line.tried_for(entry)
    return None if head is None or head is entry else head.workload


def _is_strict(workload: Workload) -> bool:
    return workload.leaf is not None and workload.leaf.pending.is_strict


def _reasons_of(workload: Workload) -> list[str]:
    head = _head_before(workload)
    if head is not None and _is_strict(head):
        return _not_admitted(workload.queue, [_BEHIND])
    reported = (head or workload).status.reported
    return _not_admitted(workload.queue, _causes_in(reported) if reported else [])


def _causes_in(refusal: Inadmissible | Reported) -> Iterable[str]:
    """They name no workload and no amount, so that many pods share each."""
    if refusal.cause == Cause.NoRoom.name and refusal.about:
        # The filters' own reasons, since more nodes would not supply a missing claim or class.
        return refusal.about
    return [_WORDINGS.get(refusal.short) or refusal.cause or refusal.short]


def _not_admitted(queue: str | None, causes: Iterable[str]) -> list[str]:
    return [f"Not admitted{f' to {queue}' if queue else ''}: {cause}" for cause in causes]
