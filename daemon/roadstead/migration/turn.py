"""One strategy's part of a round: the moves that it tries, and why the other pods stay."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from roadstead.cluster.columns import Array, Mask
from roadstead.migration.context import MigrationContext
from roadstead.migration.eligibility import PREFER_NO_EVICTION, is_tied_to_node
from roadstead.migration.measure import Measure, Term
from roadstead.migration.order import Rank
from roadstead.migration.scope import Scope
from roadstead.migration.stays import Cause, Hindrance
from roadstead.migration.survey import ROUND_IS_FULL, Move, Survey
from roadstead.model.pod import Pod

_MAX_FAILED_TRIALS = 500

_NO_ROOM = Hindrance(Cause.NO_DESTINATION, "no node where that would be better can take the pod")
_NO_QUOTA = Hindrance(Cause.QUOTA, "the pod's queue might not admit a replacement")
_NO_GAIN = Hindrance(Cause.NO_IMPROVEMENT, "no move of the pod would improve on that")
_NO_RETURN = Hindrance(Cause.NO_IMPROVEMENT, "the pod would go back to a node that it was moved from")
_NOT_YET = Hindrance(Cause.LIMIT, "so many pods were tried in vain that this one waits for a later round")


class Aim(NamedTuple):
    term: Term
    scope: Scope
    # An urgent strategy mends a broken rule, and may move a pod that has only just been moved.
    urgent: bool


class Turn:
    def __init__(
        self,
        context: MigrationContext,
        survey: Survey,
        measure: Measure,
        aim: Aim,
        tried: Mapping[str, Hindrance],
    ) -> None:
        """`tried` has the pods that earlier turns tried in vain, while others have yet to be tried."""
        self._context = context
        self._survey = survey
        self._measure = measure
        self._aim = aim
        self._destinations = aim.scope.destinations()
        self._hindrances: dict[str, Hindrance] = {}
        self._trials_left = _MAX_FAILED_TRIALS
        self.tried = dict(tried)
        self.is_cut_short = False
        # The pods that stay, each with the strategy's complaint and what is in the way.
        self.staying: list[tuple[Pod, str, Hindrance]] = []

    @property
    def is_full(self) -> bool:
        return self._survey.is_full

    def hindrance(self, pod: Pod) -> Hindrance | None:
        """What keeps a settled pod where it is, whatever else moves."""
        if objection := self._aim.scope.objection(pod):
            return self._note(pod, Hindrance(Cause.PROTECTED, f"the pod {objection}"))
        return self._note(pod, self._survey.hindrance(pod, urgent=self._aim.urgent))

    def movable(self, pods: Iterable[Pod], tiebreak: Rank = lambda pod: 0) -> list[Pod]:
        """Those of the pods that may be moved, cheapest first."""
        if self.is_full:
            return []
        free = (pod for pod in pods if self.is_settled(pod) and not self.hindrance(pod))
        ranked = self._survey.order.cheapest_first(free, tiebreak)
        return sorted(ranked, key=lambda pod: PREFER_NO_EVICTION in pod.annotations)

    def is_settled(self, pod: Pod) -> bool:
        return self._survey.is_settled(pod)

    def may_add(self, pod: Pod) -> bool:
        """Whether the limits and budgets leave room for this move."""
        return not self._note(pod, self._survey.limit(pod))

    def propose(
        self, pod: Pod, offered: Mask | None, complaint: str, merit: Array | None = None
    ) -> Pod | None:
        """Move a movable pod to the best of the offered nodes, if the limits let it and any will do."""
        if offered is None or not self.may_add(pod):
            return None
        if (room := self.try_move(pod, offered, merit)) is not None:
            self._survey.traffic.add(pod)
            self._survey.moves.append(Move(pod, room, complaint))
        return room

    def try_move(self, pod: Pod, offered: Mask, merit: Array | None = None) -> Pod | None:
        """Only to see what would follow. Of nodes that leave the measure equal, the highest merit wins."""
        offered = offered & self._destinations & self._survey.open_nodes
        if not offered.any() or pod.key in self.tried:
            self._note(pod, self.tried.get(pod.key, _NO_ROOM))
        elif not self._trials_left:
            self.is_cut_short = True
            self._note(pod, _NOT_YET)
        elif isinstance(found := self._room_for(pod, offered, merit), Pod):
            self._survey.make_on_trial(pod, found)
            return found
        else:
            self._trials_left -= 1
            self.tried[pod.key] = self._hindrances[pod.key] = found
        return None

    def obstacle_to(self, pod: Pod) -> Hindrance | None:
        """What this turn last found in the pod's way."""
        return self._hindrances.get(pod.key)

    def leave(self, pods: Iterable[Pod], complaint: str, otherwise: Hindrance | None = None) -> None:
        """Say that the complaint still holds for these pods. Those that are moving are left out."""
        otherwise = ROUND_IS_FULL if self.is_full else otherwise or _NO_ROOM
        for pod in pods:
            if self.is_settled(pod) and not is_tied_to_node(pod):
                self.staying.append((pod, complaint, self._hindrances.get(pod.key, otherwise)))

    def _room_for(self, pod: Pod, offered: Mask, merit: Array | None) -> Pod | Hindrance:
        destinations = self._survey.destinations
        if self._context.successor_of(pod) is None:
            return _NO_QUOTA
        if not (fitting := offered & destinations.feasible(pod)).any():
            return _NO_ROOM
        outlook = self._measure.outlook(pod, self._aim.term, fitting)
        if not outlook.improving.any():
            raised = outlook.raised(fitting)
            return (
                Hindrance(Cause.NO_IMPROVEMENT, f"moving the pod would {raised.value}")
                if raised
                else _NO_GAIN
            )
        nodes = (
            outlook.improving if self._aim.urgent else self._survey.cooldowns.onward(pod, outlook.improving)
        )
        if not nodes.any():
            return _NO_RETURN
        nodes = outlook.best(nodes)
        if merit is not None:
            nodes &= merit == merit[nodes].max()
        return destinations.best(pod, nodes) or _NO_ROOM

    def _note(self, pod: Pod, hindrance: Hindrance | None) -> Hindrance | None:
        if hindrance is not None:
            self._hindrances[pod.key] = hindrance
        return hindrance
