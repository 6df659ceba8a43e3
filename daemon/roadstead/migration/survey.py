"""One round's view of the cluster, on which strategies try their moves."""

from collections.abc import Iterable
from typing import NamedTuple

from roadstead.cluster.columns import Mask
from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.destinations import Destinations
from roadstead.migration.eligibility import Eligibility
from roadstead.migration.jobs import Job
from roadstead.migration.limits import Traffic
from roadstead.migration.order import Order, Rank
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import EvictionState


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
        self._order = order
        self._cooldowns = cooldowns
        self._eligibility = Eligibility(context)
        self.destinations = Destinations(context)
        # A node that pods are leaving is not among them: its room is not free until they have left.
        self._open_nodes = self.destinations.uncordoned()
        self.moves: list[Move] = []
        self.urgent = False
        # Whether a pod was passed over for a reason that may lapse with no event.
        self.held_back = False

    @property
    def is_full(self) -> bool:
        return len(self.moves) >= self._context.settings.max_moves_per_round

    def foresee(self, jobs: Iterable[Job]) -> None:
        self._open_nodes &= ~self.destinations.foresee(jobs)

    def is_movable(self, pod: Pod) -> bool:
        context, known = self._context, self._context.pods.get(pod.key)
        if known is None or not known.node_name or pod.key in self.traffic.pods:
            return False
        if context.ledger.state(pod) is not EvictionState.EVICTABLE:
            return False
        if self._cooldowns.is_cooling_down(
            pod.key, urgent=self.urgent
        ) or self._eligibility.is_protected_for_now(pod):
            self.held_back = True
            return False
        return self._eligibility.objection(pod, self.traffic) is None

    def movable(self, pods: Iterable[Pod], tiebreak: Rank = lambda pod: 0) -> list[Pod]:
        """Those of the pods that may be moved, cheapest first."""
        return self._order.cheapest_first(filter(self.is_movable, pods), tiebreak)

    def propose(self, pod: Pod, allowed: Mask | None, message: str) -> Pod | None:
        """Move a movable pod to the best of the allowed nodes, if the limits let it and any will do."""
        if allowed is None or not self.may_add(pod):
            return None
        if (room := self.try_move(pod, allowed)) is not None:
            self.traffic.add(pod)
            self.moves.append(Move(pod, room, message))
        return room

    def may_add(self, pod: Pod) -> bool:
        """Whether the limits and budgets leave room for this move."""
        return not self.is_full and not self.traffic.obstacle(pod) and self.within_budgets(pod)

    def within_budgets(self, pod: Pod) -> bool:
        broken = self.traffic.breaks_a_budget(pod)
        self.held_back |= broken
        return not broken

    def try_move(self, pod: Pod, allowed: Mask) -> Pod | None:
        """Only to see what would follow. The limits do not apply, and nothing is proposed."""
        cluster, before = self._context.cluster, self._open_nodes
        room = self.destinations.best(pod, allowed & before)
        if room is not None:
            cluster.remove(pod.key)
            cluster.place(room)
            self._open_nodes = before.copy()
            self._open_nodes[cluster.nodes[pod.node_name].row] = False
            cluster.on_rollback(lambda: setattr(self, "_open_nodes", before))
        return room
