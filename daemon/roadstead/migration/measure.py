"""The one measure of how badly pods are placed, which every strategy's move must lower.

It is a list of terms, compared as words are in a dictionary: the first that a move changes must fall. Each
term is a function of where the pods are, whichever strategy asks, so no series of moves can come full circle.
The terms that follow from a workload's own pods come before those that other pods' coming and going changes.
"""

from collections.abc import Callable, Mapping
from enum import Enum

import numpy as np

from roadstead.cluster.columns import Array, Mask
from roadstead.model.pod import Pod

# By how much a term would rise if the placed pod moved to each node. None if it would not change.
Gauge = Callable[[Pod], Array | None]


class Term(Enum):
    """Most important first. The value says what a move that raises the term would do."""

    CORDONS = "put it on a cordoned node"
    TAINTS = "put it under a taint that it does not tolerate"
    NODE_AFFINITY = "break its node affinity"
    ANTI_AFFINITY = "break its anti-affinity"
    RESTARTS = "leave it restarting"
    HARD_SPREAD = "skew a DoNotSchedule spread constraint"
    PREFERENCES = "go against a preferred affinity, anti-affinity or PreferNoSchedule taint"
    SOFT_SPREAD = "skew a ScheduleAnyway spread constraint"
    DUPLICATES = "put more of its replicas on one node"
    LOAD = "overload a node"
    UTILIZATION = "take a node over its target utilization"
    PACKING = "take it to an emptier node"


class Measure:
    def __init__(self, gauges: Mapping[Term, Gauge]) -> None:
        self._gauges = [(term, gauges.get(term)) for term in Term]

    def outlook(self, pod: Pod, aim: Term, offered: Mask) -> "Outlook":
        """`aim` is the mover's term. If it has no gauge, it must fall on each of the offered nodes."""
        changes = {}
        for term, gauge in self._gauges:
            if gauge is not None and (change := gauge(pod)) is not None:
                changes[term] = change
            elif gauge is None and term is aim:
                changes[term] = np.where(offered, -1, 0)
        return Outlook(changes, aim, offered)


class Outlook:
    """What moving one pod to each of the offered nodes would do to the measure."""

    def __init__(self, changes: dict[Term, Array], aim: Term, offered: Mask) -> None:
        self._changes = changes
        # The nodes where the measure falls, and for the others the term that rises first.
        self.improving: Mask = np.zeros_like(offered)
        self._raised: dict[Term, Mask] = {}
        level = offered
        for term in Term:
            if term in changes:
                self.improving |= level & (changes[term] < 0)
                self._raised[term] = level & (changes[term] > 0)
                level = level & (changes[term] == 0)
            if term is aim:
                break

    def best(self, nodes: Mask) -> Mask:
        """Those that leave the measure lowest, so that no second move has to follow. There must be one."""
        for change in self._changes.values():
            nodes = nodes & (change == change[nodes].min())
        return nodes

    def raised(self, nodes: Mask) -> Term | None:
        """The least important term that rules one of these out."""
        return next((term for term, mask in reversed(self._raised.items()) if (mask & nodes).any()), None)
