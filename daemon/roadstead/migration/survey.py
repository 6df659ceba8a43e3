"""One round's view of the cluster: which pods may move, and the moves that it has accepted."""

from collections.abc import Iterable
from typing import NamedTuple

from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.destinations import Destinations
from roadstead.migration.eligibility import Eligibility
from roadstead.migration.jobs import Job
from roadstead.migration.limits import Traffic
from roadstead.migration.order import Order, Rank
from roadstead.migration.stays import Cause, Hindrance
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionState

_RESTING = Hindrance(Cause.RESTING, "the pod is left alone for now, after a move or an attempt at one")
_REFUSED = Hindrance(Cause.PROTECTED, "an eviction of the pod was refused a short while ago")
_OVER_BUDGET = Hindrance(Cause.DISRUPTION_BUDGET, "a disruption budget allows no eviction")
ROUND_IS_FULL = Hindrance(Cause.LIMIT, "maxMovesPerRound is reached")


class Move(NamedTuple):
    pod: Pod
    # The pod's placeholder, at its destination.
    room: Pod
    message: str


class Survey:
    """It lives inside a plan. Each move that it accepts is made on trial, so later ones see it done."""

    def __init__(
        self, context: MigrationContext, traffic: Traffic, order: Order, cooldowns: Cooldowns
    ) -> None:
        self._context = context
        self.traffic = traffic
        self.order = order
        self.cooldowns = cooldowns
        self.eligibility = Eligibility(context)
        self.destinations = Destinations(context)
        # A node that pods are leaving is not among them: its room is not free until they have left.
        self.open_nodes = self.destinations.uncordoned()
        self.moves: list[Move] = []
        # Whether a pod was passed over for a reason that may lapse with no event.
        self.held_back = False

    @property
    def is_full(self) -> bool:
        return len(self.moves) >= self._context.settings.max_moves_per_round

    def foresee(self, jobs: Iterable[Job]) -> None:
        self.open_nodes &= ~self.destinations.foresee(jobs)

    def is_settled(self, pod: Pod) -> bool:
        """Whether it is a real pod, seen on its node, that is neither moving nor on its way out."""
        known = self._context.pods.get(pod.key)
        if known is None or not known.node_name or pod.terminating or pod.key in self.traffic.pods:
            return False
        return self._context.ledger.state(pod) not in (EvictionState.LEAVING, EvictionState.STUCK)

    def hindrance(self, pod: Pod, *, urgent: bool = False) -> Hindrance | None:
        """What keeps a settled pod where it is, whatever else moves."""
        self.held_back |= self.eligibility.is_protected_for_now(pod)
        if objection := self.eligibility.objection(pod, self.traffic):
            return Hindrance(Cause.PROTECTED, f"the pod {objection}")
        if self._context.ledger.state(pod) is not EvictionState.EVICTABLE:
            return _REFUSED
        if self.cooldowns.is_cooling_down(pod.key, urgent=urgent):
            self.held_back = True
            return _RESTING
        return None

    def is_movable(self, pod: Pod) -> bool:
        return self.is_settled(pod) and self.hindrance(pod) is None

    def movable(self, pods: Iterable[Pod], tiebreak: Rank = lambda pod: 0) -> list[Pod]:
        """Those of the pods that may be moved, cheapest first."""
        return self.order.cheapest_first(filter(self.is_movable, pods), tiebreak)

    def limit(self, pod: Pod) -> Hindrance | None:
        """The limit or budget that leaves no room for this move."""
        if self.is_full:
            return ROUND_IS_FULL
        if setting := self._round_limit(pod) or self.traffic.obstacle(pod):
            return Hindrance(Cause.LIMIT, f"{setting} is reached")
        return None if self.within_budgets(pod) else _OVER_BUDGET

    def within_budgets(self, pod: Pod) -> bool:
        broken = self.traffic.breaks_a_budget(pod)
        self.held_back |= broken
        return not broken

    def make_on_trial(self, pod: Pod, room: Pod) -> None:
        cluster, before = self._context.cluster, self.open_nodes
        cluster.remove(pod.key)
        cluster.place(room)
        self.open_nodes = before.copy()
        self.open_nodes[cluster.nodes[pod.node_name].row] = False
        cluster.on_rollback(lambda: setattr(self, "open_nodes", before))

    def _round_limit(self, pod: Pod) -> str | None:
        settings = self._context.settings
        most = settings.max_moves_per_round_per_node
        if most is not None and sum(each.pod.node_name == pod.node_name for each in self.moves) >= most:
            return "maxMovesPerRoundPerNode"
        most = settings.max_moves_per_round_per_namespace
        if most is not None and sum(each.pod.namespace == pod.namespace for each in self.moves) >= most:
            return "maxMovesPerRoundPerNamespace"
        return None
