"""A workload that was rolled back before it had started may not go on evicting others in vain.

The first time, victims go on trust: an extender that keeps accounts of its own would refuse a node that
they have yet to leave. After a false start, the extenders must first accept the nodes that are planned for.
Whatever else stops it cannot be asked, and so only a few tries are paid for with victims.
"""

from collections.abc import Callable

from roadstead.model.pod import Pod
from roadstead.placement.placer import Opinion, Placer, Refusal
from roadstead.placement.shape_cache import Checks
from roadstead.quota.pending import Wait
from roadstead.quota.verdicts import Denial, Verdict
from roadstead.quota.workload import Workload

_MOST_PREEMPTIONS = 3

AWAITS_CONSENT = Denial(
    "start",
    "it could not start after its last admission, so nobody is evicted for it until the extenders accept it",
    Wait.NODE_ROOM,
    alone=True,
)
_OUT_OF_TRIES = Denial(
    "start",
    f"it has preempted {_MOST_PREEMPTIONS} times and not started, so it now waits for free quota and room",
    Wait.NODE_ROOM,
    alone=True,
)


def vetted(workload: Workload, verdict: Verdict, needs_extenders: Callable[[Pod], bool]) -> Verdict:
    past = workload.history
    if not past.false_starts:
        return verdict
    if isinstance(verdict, Denial):
        return verdict if past.vetoes is None else AWAITS_CONSENT
    if not verdict.victims:
        return verdict
    if past.preemptions >= _MOST_PREEMPTIONS:
        return _OUT_OF_TRIES
    is_unasked = past.vetoes is None and any(needs_extenders(spot.placed) for spot in verdict.spots)
    return AWAITS_CONSENT if is_unasked else verdict


def deserves_moves(workload: Workload) -> bool:
    """Defragmentation asks no extender, so it allows for one mishap and no more."""
    return workload.history.false_starts < 2


class VetoedPlacer(Placer):
    """The same profile and caches, without the nodes that the extenders have refused one pod."""

    def __init__(self, placer: Placer, refusals: dict[str, str]) -> None:
        vars(self).update(vars(placer))
        self._vetoes = Opinion(refusals)

    def checks(self, pod: Pod, opinion: Opinion | None = None) -> Checks | Refusal:
        return super().checks(pod, self._vetoes)
