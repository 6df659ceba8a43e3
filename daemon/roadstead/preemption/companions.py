"""Who goes with a victim: the rest of a gang that its eviction would take below the minimum."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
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
    gang: Gang
    # As `slack`, for each pod set that has a minimum.
    set_slack: Mapping[str, int]

    def can_spare(self, pod: Pod) -> bool:
        return not self.breaks_without([pod])

    def breaks_without(self, lost: Collection[Pod]) -> bool:
        if len(lost) > self.slack:
            return True
        by_set = Counter(self.gang.pod_set_of(pod.key) for pod in lost) if self.set_slack else Counter()
        return any(by_set[name] > slack for name, slack in self.set_slack.items())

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
            present = Counter(gang.pod_set_of(pod.key) for pod in pods) if gang.set_minimums else Counter()
            set_slack = {name: present[name] - least for name, least in gang.set_minimums.items()}
            self._known[gang] = Staying(pods, len(pods) - gang.minimum, is_protected, cost, gang, set_slack)
        return self._known[gang]

    def with_companions(self, victims: Iterable[Pod]) -> list[Pod] | None:
        """None if one that would have to go may not."""
        whole = {victim.key: victim for victim in victims}
        for staying in map(self.staying, self.broken_by(whole.values())):
            if staying.is_protected:
                return None
            whole |= {pod.key: pod for pod in staying.pods}
        return list(whole.values())

    def spares_last(self, candidates: list[Pod]) -> list[Pod]:
        """Among one gang's pods of equal priority, those of a pod set that can lose none are kept first."""
        places: dict[tuple[Gang, int], list[int]] = {}
        for index, pod in enumerate(candidates):
            if (gang := self._ledger.owners.gang_of(pod)) and gang.set_minimums:
                places.setdefault((gang, pod.priority), []).append(index)
        ordered = list(candidates)
        for (gang, _), indexes in places.items():
            pods = sorted((candidates[index] for index in indexes), key=self.staying(gang).can_spare)
            for index, pod in zip(indexes, pods, strict=True):
                ordered[index] = pod
        return ordered

    def broken_by(self, victims: Iterable[Pod]) -> list[Gang]:
        lost: dict[Gang, list[Pod]] = {}
        for victim in victims:
            if gang := self._ledger.owners.gang_of(victim):
                lost.setdefault(gang, []).append(victim)
        return [gang for gang, pods in lost.items() if self.staying(gang).breaks_without(pods)]
