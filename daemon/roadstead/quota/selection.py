"""Takes workloads away on trial until another fits, then puts back those that it can do without."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from roadstead.cluster.claims import Claim
from roadstead.model.pod import Pod
from roadstead.model.shape import LOWEST_PRIORITY
from roadstead.placement.group import Group, NoRoom, Placement
from roadstead.quota.node_victims import NodeVictims, VictimCost
from roadstead.quota.planner import Planner
from roadstead.workloads.amounts import Usage, total
from roadstead.workloads.model import Workload
from roadstead.workloads.tree import Leaf

# Of placing the group again to spare victims, in the units of `Cluster.effort`.
_MAX_EFFORT = 40_000

ValueT = TypeVar("ValueT")


class Rules(Protocol):
    """Whom one workload may preempt. All of it follows what has been taken so far."""

    def passes(self) -> Iterator[None]:
        """Each is a new try, under other rules."""

    def in_order(self) -> Iterator[tuple[Workload, str]]:
        """With their reasons. Each is drawn after the one before has been taken."""

    def reason_for(self, victim: Workload) -> str | None:
        """If it may be taken out of its turn."""

    def fits_quota(self) -> bool: ...

    def accepts(self, victims: Iterable[Workload]) -> bool:
        """The final set."""


class Selection:
    """It works in the open plan.

    Quota is cheap to ask and nodes are not, so pods come off their nodes only when the quota would do.
    With no `group`, the nodes are not asked at all.
    """

    def __init__(self, planner: Planner, group: Group | None, leaf: Leaf | None = None) -> None:
        """`leaf` is that of the group's workload."""
        self._planner, self._cluster = planner, planner.cluster
        self._group, self._leaf = group, leaf
        self._room = (
            planner.placer.room_for(group)
            if group and len(group.members) > 1 and self._cluster.nodes
            else None
        )
        # Each with its reason, which is empty for one that is leaving anyway.
        self.taken: dict[Workload, str] = {}
        # What was removed from the nodes for each, and those for which that may not agree with `taken`.
        self._cleared: dict[Workload, list[Pod | Claim]] = {}
        self._unsettled: dict[Workload, None] = {}
        self.placements: list[Placement] = []
        self.no_room: NoRoom | None = None
        self._used_nodes: set[str] = set()

    def take(self, workload: Workload, reason: str = "") -> None:
        assert workload.leaf is not None
        self._planner.cache.charge(workload.leaf, workload.usage, -1)
        self._planner.release_claims(workload.reserved)
        self._note(self.taken, workload, reason)

    def find_victims(self, rules: Rules, by_node: Sequence[Workload] = ()) -> dict[Workload, str] | None:
        """The victims stay taken. Of the workloads in `by_node`, those that clear nodes best go first."""
        for _ in rules.passes():
            with self._cluster.plan() as plan:
                if (not by_node or self._clear_nodes_for_group(rules, by_node)) and self._take_until_it_fits(
                    rules
                ):
                    self._spare_the_unneeded(rules)
                    victims = {victim: reason for victim, reason in self.taken.items() if reason}
                    if rules.accepts(victims):
                        plan.commit()
                        return victims
        return None

    def clear_nodes(self) -> None:
        """Make the nodes agree with what has been taken."""
        cluster, unsettled, self._unsettled = self._cluster, self._unsettled, {}
        for workload in unsettled:
            if workload in self.taken and workload not in self._cleared:
                held = (cluster.claims.get(key) or cluster.placed.get(key) for key in workload.assignments)
                self._note(self._cleared, workload, cleared := [one for one in held if one is not None])
                for one in cleared:
                    cluster.release(one.pod.key) if isinstance(one, Claim) else cluster.remove(one.key)
            elif workload in self._cleared and workload not in self.taken:
                for one in self._cleared[workload]:
                    cluster.claim(one) if isinstance(one, Claim) else cluster.place(one)
                self._note(self._cleared, workload, None)

    def _put_back(self, workload: Workload) -> None:
        assert workload.leaf is not None
        self._planner.cache.charge(workload.leaf, workload.usage, 1)
        for claim in workload.reserved.values():
            self._cluster.claim(claim)
        self._note(self.taken, workload, None)

    def _note(self, table: dict[Workload, ValueT], workload: Workload, value: ValueT | None) -> None:
        """Until the open plan is undone."""
        self._cluster.on_rollback(partial(self._note, table, workload, table.pop(workload, None)))
        self._unsettled[workload] = None
        if value is not None:
            table[workload] = value

    def _clear_nodes_for_group(self, rules: Rules, workloads: Sequence[Workload]) -> bool:
        assert self._group is not None
        self.clear_nodes()
        tiers = _tiers(workloads, self._leaf) if self._group.needs_a_domain else {}
        make_room = NodeVictims(self._cluster, _OnNodes(self, self._planner, rules, workloads, tiers))
        return self._planner.placer.place_with_victims(self._group, make_room) is not None

    def _take_until_it_fits(self, rules: Rules) -> bool:
        """The group is placed ever more rarely. Whatever is taken in excess is put back afterwards."""
        candidates, skipped, patience = rules.in_order(), 0, 0
        while True:
            if rules.fits_quota() and self._may_fit_nodes() and (skipped := skipped + 1) > patience:
                if self._fits_nodes():
                    return True
                skipped, patience = 0, 2 * patience + 1
            if (drawn := next((one for one in candidates if one[0] not in self.taken), None)) is None:
                return skipped > 0 and rules.fits_quota() and self._fits_nodes()
            self.take(*drawn)

    def _spare_the_unneeded(self, rules: Rules) -> None:
        """The last to be taken is the first to be put back."""
        is_local = self._group is not None and not self._planner.depends_on_other_nodes(self._group)
        limit = self._cluster.effort + _MAX_EFFORT
        for victim, reason in reversed([item for item in self.taken.items() if item[1]]):
            self._put_back(victim)
            is_spared = rules.fits_quota() and (
                self._group is None
                or (is_local and self._is_out_of_the_way(victim))
                or (self._cluster.effort < limit and self._may_fit_nodes() and self._fits_nodes())
            )
            if not is_spared:
                self.take(victim, reason)

    def _may_fit_nodes(self) -> bool:
        """The first failure is a real one, since it is what the workload is told."""
        if self._room is None or not (self.no_room or self.placements):
            return True
        self.clear_nodes()
        return self._room.exists(self._cluster)

    def _fits_nodes(self) -> bool:
        if self._group is None:
            return True
        self.clear_nodes()
        if isinstance(placements := self._planner.placer.place(self._group), NoRoom):
            self.no_room = self.no_room or placements
            return False
        self.placements, self._used_nodes = placements, {one.pod.node_name for one in placements}
        return True

    def _is_out_of_the_way(self, workload: Workload) -> bool:
        held = (*self._cleared.get(workload, ()), *workload.reserved.values())
        return self._used_nodes.isdisjoint(
            (one.pod if isinstance(one, Claim) else one).node_name for one in held
        )


class _Candidate(NamedTuple):
    position: int
    key: str
    pod: Pod
    workload: Workload


class _OnNodes:
    """A selection's candidates by their pods, each of which takes its whole workload with it."""

    def __init__(
        self,
        selection: Selection,
        planner: Planner,
        rules: Rules,
        workloads: Sequence[Workload],
        tiers: Mapping[Workload, int],
    ) -> None:
        self._selection, self._rules, self._tiers = selection, rules, tiers
        self._of_pod = planner.workloads.of_pod
        self._positions = {workload: position for position, workload in enumerate(workloads)}
        self.taken = selection.taken

    def among(self, pods: Iterable[Pod]) -> list[_Candidate]:
        owned = ((pod, self._of_pod.get(pod.key)) for pod in pods)
        return sorted(
            _Candidate(self._positions[own], pod.key, pod, own)
            for pod, own in owned
            if own in self._positions
        )

    def take(self, candidate: _Candidate) -> bool:
        if candidate.workload in self.taken or not (reason := self._rules.reason_for(candidate.workload)):
            return False
        self._selection.take(candidate.workload, reason)
        self._selection.clear_nodes()
        return True

    def cost(self, start: int) -> VictimCost:
        latest = list(islice(reversed(self.taken), len(self.taken) - start))
        tier = max((self._tiers.get(workload, 0) for workload in latest), default=0)
        return VictimCost(tier=tier, pods=sum(len(workload.assignments) for workload in latest))


def dearness(victims: Iterable[Workload], leaf: Leaf | None) -> tuple[tuple[bool, int], int]:
    """Less is better: borrowers before the leaf's own workloads, then low priorities, then few pods."""
    ranks = [((victim.leaf is leaf, victim.priority), len(victim.assignments)) for victim in victims]
    return max((rank for rank, _ in ranks), default=(False, LOWEST_PRIORITY)), sum(pods for _, pods in ranks)


def _tiers(workloads: Sequence[Workload], leaf: Leaf | None) -> dict[Workload, int]:
    """From 0, by `dearness` but for the number of pods."""
    ranks = {workload: dearness([workload], leaf)[0] for workload in workloads}
    tiers = {rank: tier for tier, rank in enumerate(sorted(set(ranks.values())))}
    return {workload: tiers[rank] for workload, rank in ranks.items()}


def footprint(workload: Workload) -> Usage:
    return total([workload.usage, workload.reserved_usage]) if workload.reserved else workload.usage
