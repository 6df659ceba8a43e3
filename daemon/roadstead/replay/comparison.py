"""How each pod fared in one run, beside how it fared in another."""

from typing import NamedTuple

from roadstead.replay.cluster import RUN_SECONDS
from roadstead.replay.tally import Fate, Outcome, RunTotals

# A recording has the latency of its broker and its API server, which adds up along a queue.
_SAME_WAIT_MS, _SAME_WAIT_SHARE = 1000, 0.01


class Side(NamedTuple):
    """A run, and the name that tells it from the other."""

    name: str
    totals: RunTotals


class Difference(NamedTuple):
    """A fate is None in a run that did not have the pod."""

    pod: str
    before: Fate | None
    after: Fate | None

    @property
    def wait_change_ms(self) -> int:
        before, after = (fate.wait_ms if fate else 0 for fate in (self.before, self.after))
        # One run may have gone on for longer than the other.
        if self.has_same_outcome and self.before and self.before.outcome is Outcome.WAITING:
            return 0
        is_noticeable = abs(after - before) >= max(_SAME_WAIT_MS, _SAME_WAIT_SHARE * before)
        return after - before if is_noticeable else 0

    @property
    def has_same_outcome(self) -> bool:
        return (
            self.before is not None and self.after is not None and self.before.outcome is self.after.outcome
        )


class Differences(NamedTuple):
    # The pods whose wait or outcome differs, with the largest change of wait first.
    changed: list[Difference]
    # Those that only had another node.
    moved: list[Difference]


def compare_pods(before: RunTotals, after: RunTotals) -> Differences:
    found = Differences([], [])
    for pod in sorted(before.fates.keys() | after.fates.keys()):
        was, now = before.fates.get(pod), after.fates.get(pod)
        each = Difference(pod, was or _as_its_job(now, before), now or _as_its_job(was, after))
        if each.wait_change_ms or not each.has_same_outcome:
            found.changed.append(each)
        elif was and now and was.node != now.node:
            found.moved.append(each)
    found.changed.sort(key=lambda each: -abs(each.wait_change_ms))
    return found


def of_unknown_length(before: RunTotals, after: RunTotals) -> list[str]:
    """The pods that only the later run placed, and that had no run time to end by."""
    unplaced = (Outcome.WAITING, Outcome.DELETED)
    return [
        key
        for key, pod in sorted(after.engine.cluster.placed.items())
        if RUN_SECONDS not in pod.metadata.annotations
        and (was := before.fates.get(key) or _as_its_job(after.fates.get(key), before))
        and was.outcome in unplaced
    ]


def _as_its_job(elsewhere: Fate | None, run: RunTotals) -> Fate | None:
    """A pod that this run lacks has waited in it all the same, if its job is still suspended."""
    return run.job_fates.get(elsewhere.workload) if elsewhere else None
