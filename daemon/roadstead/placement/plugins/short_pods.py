"""The parked pods that were short of resources, indexed by how much they want."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import le
from typing import Protocol

import numpy as np

from roadstead.model.quantity import EVERY_NODE_HAS, PODS
from roadstead.model.shape import Demand
from roadstead.plugins import Array, Change, Cluster, Node, Pod

_REMEMBERED_REACHES = 8
_MAX_UNLISTED = 32

# A parked pod's priority, and whether it is looking for victims. One that is nominated has found them.
Stance = tuple[int, bool]
Resources = tuple[str, ...]
Amounts = tuple[int, ...]


class _Fit(Protocol):
    cluster: Cluster

    def demand_of(self, pod: Pod) -> Demand: ...
    def stance_of(self, pod: Pod) -> Stance: ...
    def reach(self, node: Node, resources: Sequence[str], stance: Stance) -> list[int]: ...


class ShortPods:
    def __init__(self, plugin: _Fit) -> None:
        self._plugin = plugin
        self._by_stance: dict[Resources, dict[Stance, _Demands]] = {}
        # The same pods again, so that a node which is too full for all of them is looked at only once.
        self._together: dict[Resources, _Demands] = {}
        # Only a node that has a pod's scarcest resource can help it.
        self._by_scarcest: dict[str, dict[Resources, None]] = {}
        self._scarcest: dict[Resources, str] = {}
        self._filed: dict[str, tuple[Resources, Stance, Amounts]] = {}

    def add(self, pod: Pod) -> None:
        resources, amounts = zip(*self._plugin.demand_of(pod), strict=True)
        stance = self._plugin.stance_of(pod)
        self._filed[pod.key] = resources, stance, amounts
        if resources not in self._together:
            self._together[resources], self._by_stance[resources] = _Demands(), {}
            scarcest = self._scarcest[resources] = self._scarcest_of(resources)
            self._by_scarcest.setdefault(scarcest, {})[resources] = None
        if stance not in (by_stance := self._by_stance[resources]):
            by_stance[stance] = _Demands()
        by_stance[stance].add(pod.key, amounts)
        self._together[resources].add(pod.key, amounts)

    def remove(self, key: str) -> None:
        resources, stance, amounts = self._filed.pop(key)
        by_stance = self._by_stance[resources]
        by_stance[stance].remove(key, amounts)
        self._together[resources].remove(key, amounts)
        if not by_stance[stance].pods:
            del by_stance[stance]
        if not by_stance:
            del self._by_stance[resources], self._together[resources]
            scarcest = self._scarcest.pop(resources)
            del self._by_scarcest[scarcest][resources]
            if not self._by_scarcest[scarcest]:
                del self._by_scarcest[scarcest]

    def helped_by(self, change: Change) -> Iterable[str]:
        helped: list[str] = []
        if (node := self._plugin.cluster.nodes.get(change.node_name)) is None:
            return helped
        offered = sorted(self._by_scarcest.keys() & node.allocatable.keys())
        for resources in chain.from_iterable(self._by_scarcest[resource] for resource in offered):
            by_stance = self._by_stance[resources]
            if len(by_stance) > 1:
                widest = self._plugin.reach(node, resources, (max(by_stance)[0], True))
                if not any(self._together[resources].within(widest)):
                    continue
            for stance, demands in by_stance.items():
                for keys in demands.within(self._plugin.reach(node, resources, stance)):
                    helped += keys
        return helped

    def _scarcest_of(self, resources: Resources) -> str:
        index = self._plugin.cluster.table.resources
        optional = (resource for resource in resources if resource not in EVERY_NODE_HAS)
        return min(optional, key=lambda resource: len(index.rows_with(resource)), default=PODS)


class _Demands:
    """Pods that want the same resources."""

    def __init__(self) -> None:
        self.pods: dict[Amounts, set[str]] = {}
        # The matrix holds the listed amounts rounded to doubles, which can only let too many through.
        self._listed: list[Amounts] = []
        self._matrix: Array = np.empty((0, 0))
        self._unlisted: set[Amounts] = set()
        # At most the smallest amount of each resource.
        self._least: Amounts = ()
        # Recent reaches that were too short for all. Any reach within one of them is too.
        self._too_short: deque[Sequence[int]] = deque(maxlen=_REMEMBERED_REACHES)

    def add(self, key: str, amounts: Amounts) -> None:
        if amounts not in self.pods:
            self.pods[amounts] = set()
            self._unlisted.add(amounts)
            self._least = tuple(map(min, amounts, self._least or amounts))
            for reach in [each for each in self._too_short if fits(amounts, each)]:
                self._too_short.remove(reach)
        self.pods[amounts].add(key)

    def remove(self, key: str, amounts: Amounts) -> None:
        self.pods[amounts].remove(key)
        if not self.pods[amounts]:
            del self.pods[amounts]
            self._unlisted.discard(amounts)

    def within(self, reach: list[int]) -> Iterable[set[str]]:
        """The pods that want no more than this, by what they want. Some may come twice."""
        for known in self._too_short:
            if fits(reach, known):
                return ()
        return self._search(reach) if fits(self._least, reach) else ()

    def _search(self, reach: list[int]) -> Iterator[set[str]]:
        if len(self._unlisted) > _MAX_UNLISTED or len(self._listed) > 2 * len(self.pods):
            self._listed, self._unlisted = list(self.pods), set()
            self._matrix = np.array(self._listed, dtype=np.float64).T.copy()
            self._least = tuple(map(min, zip(*self._listed, strict=True)))
        is_too_short = True
        for amounts in self._candidates(reach):
            if amounts in self.pods and fits(amounts, reach):
                is_too_short = False
                yield self.pods[amounts]
        if is_too_short:
            self._too_short.appendleft(reach)

    def _candidates(self, reach: list[int]) -> Iterator[Amounts]:
        yield from self._unlisted
        if self._listed:
            fitting = (self._matrix <= np.array(reach, dtype=np.float64)[:, np.newaxis]).all(axis=0)
            yield from map(self._listed.__getitem__, np.flatnonzero(fitting))


def fits(amounts: Sequence[int], reach: Sequence[int]) -> bool:
    return all(map(le, amounts, reach))
