"""Takes workloads away on trial until another fits, then puts back those that it can do without."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

from roadstead.quota.amounts import Usage, total
from roadstead.quota.planner import Planner
from roadstead.quota.verdicts import Ask, Assignment, NoRoom, Spot
from roadstead.quota.workload import Workload


class Selection:
    """Use it in a `with`, which undoes everything.

    Quota is cheap to ask and nodes are not, so pods come off their nodes only when the quota would do.
    With no `nodes`, they are not asked at all.
    """

    def __init__(
        self, planner: Planner, fits_quota: Callable[[], bool], nodes: tuple[Ask, Assignment] | None
    ) -> None:
        self._planner = planner
        self._cluster = planner.cluster
        self._fits_quota = fits_quota
        self._nodes = nodes
        self._plan = planner.cluster.plan()
        self.taken: dict[Workload, None] = {}
        # What it takes to put each back on its nodes.
        self._cleared: dict[Workload, list[Callable[[], None]]] = {}
        self._touched: dict[Workload, set[str]] = {}
        self.spots: list[Spot] = []
        self.no_room: NoRoom | None = None
        self._used_nodes: set[str] | None = None
        self._is_local = False
        self._unasked = self._patience = 0

    def __enter__(self) -> Self:
        self._plan.__enter__()
        self._is_local = self._nodes is not None and not self._planner.depends_on_other_nodes(self._nodes[0])
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for workload in list(self.taken):
            self.put_back(workload)
        self._plan.__exit__(failure)

    def take(self, workload: Workload) -> None:
        assert workload.leaf is not None
        workload.leaf.charge(footprint(workload), -1)
        self.taken[workload] = None

    def put_back(self, workload: Workload) -> None:
        assert workload.leaf is not None
        workload.leaf.charge(footprint(workload))
        del self.taken[workload]

    def take_until_it_fits(self, candidates: Iterable[Workload]) -> bool:
        """Each candidate is drawn after the one before has been taken."""
        self._unasked = self._patience = 0
        if self._is_enough():
            return True
        for candidate in candidates:
            self.take(candidate)
            if self._is_enough():
                return True
        return self._unasked > 0 and self.fits()

    def spare_the_unneeded(self, victims: Iterable[Workload]) -> None:
        """It must fit already. The last to be taken is the first to be put back."""
        for workload in reversed(list(victims)):
            self.put_back(workload)
            if not self._fits_quota() or not (self._is_out_of_the_way(workload) or self._fits_nodes()):
                self.take(workload)

    def fits(self) -> bool:
        return self._fits_quota() and self._fits_nodes()

    def clear_nodes(self) -> None:
        """Make the nodes agree with what has been taken."""
        for workload in [each for each in self._cleared if each not in self.taken]:
            for undo in self._cleared.pop(workload):
                undo()
        for workload in self.taken:
            if workload not in self._cleared:
                self._clear(workload)

    def _is_enough(self) -> bool:
        """Nodes are asked ever more rarely. Whatever is taken in excess is put back afterwards."""
        if not self._fits_quota():
            return False
        if self._unasked < self._patience:
            self._unasked += 1
            return False
        self._unasked, self._patience = 0, self._patience * 2 + 1
        return self._fits_nodes()

    def _fits_nodes(self) -> bool:
        if self._nodes is None:
            return True
        self.clear_nodes()
        spots = self._planner.place(*self._nodes)
        if isinstance(spots, NoRoom):
            self.no_room = self.no_room or spots
            return False
        self.spots, self._used_nodes = spots, {spot.placed.node_name for spot in spots}
        return True

    def _is_out_of_the_way(self, workload: Workload) -> bool:
        used = self._used_nodes
        return self._is_local and used is not None and used.isdisjoint(self._touched[workload])

    def _clear(self, workload: Workload) -> None:
        cluster = self._cluster
        undo = self._cleared[workload] = []
        nodes = self._touched[workload] = set()
        for key in (*workload.seats, *workload.reserved):
            if (claim := cluster.claims.get(key)) is not None:
                cluster.release(key)
                nodes.add(claim.pod.node_name)
                undo.append(partial(cluster.claim, claim))
            elif (pod := cluster.placed.get(key)) is not None:
                cluster.remove(key)
                nodes.add(pod.node_name)
                undo.append(partial(cluster.place, pod))


def footprint(workload: Workload) -> Usage:
    return total([workload.usage, workload.reserved_usage]) if workload.reserved else workload.usage
