"""Who goes with a victim: the rest of a gang that its eviction would take below the minimum."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.preemption.candidates import PRIORITY_OFFSET, Cost
from roadstead.preemption.ledger import EvictionLedger, EvictionState, Gang


class Staying(NamedTuple):
    """The pods of a gang that have nodes and are not on their way out."""

    pods: list[Pod]
    # How many may go before all must.
    slack: int
    is_protected: bool
    # Of evicting them all.
    cost: Cost

    def forbids(self, priority: int) -> bool:
        return self.is_protected or self.cost.top_priority >= priority + PRIORITY_OFFSET


class Companions:
    """It looks at each gang once, so it is good only while no pod comes or goes."""

    def __init__(self, cluster: Cluster, ledger: EvictionLedger) -> None:
        self._placed = cluster.placed
        self._ledger = ledger
        self._known: dict[Gang, Staying] = {}

    def staying(self, gang: Gang) -> Staying:
        if gang not in self._known:
            ledger = self._ledger
            placed = [self._placed[key] for key in gang.assignments if key in self._placed]
            pods = [
                pod for pod in placed if ledger.state(pod) not in (EvictionState.LEAVING, EvictionState.STUCK)
            ]
            cost = Cost.of(pods, sum(ledger.budgets.exhausted_by(pods)))
            is_protected = any(pod.key in ledger.records for pod in pods)
            self._known[gang] = Staying(pods, len(pods) - gang.minimum, is_protected, cost)
        return self._known[gang]

    def with_companions(self, victims: Iterable[Pod]) -> list[Pod] | None:
        """None if one that would have to go may not."""
        whole = {victim.key: victim for victim in victims}
        for gang, lost in Counter(filter(None, map(self._ledger.owners.gang_of, whole.values()))).items():
            if lost > (staying := self.staying(gang)).slack:
                if staying.is_protected:
                    return None
                whole |= {pod.key: pod for pod in staying.pods}
        return list(whole.values())
