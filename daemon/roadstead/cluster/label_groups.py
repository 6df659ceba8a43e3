"""Tallies of the pods that match a query.

Pods that no query can tell apart form a label group. A query is matched against the groups when its tally
is made, and a group against the queries when its first pod comes, so counting any other pod matches nothing.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterable
from itertools import chain

from roadstead.cluster.domains import Tally, count_row
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.pod_query import PodQuery, QueryIndex
from roadstead.model.selectors import Label
from roadstead_schemas.policy import Namespace

_MAX_TALLIES = 8192
_MAX_TALLIED_PODS = 1_000_000


class _LabelGroup:
    __slots__ = ("rows", "sample", "tallies")

    def __init__(self, sample: Pod, tallies: list[Tally]) -> None:
        self.sample = sample
        self.rows: Counter[int] = Counter()
        self.tallies = tallies


class LabelGroups:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._label_groups: dict[Hashable, _LabelGroup] = {}
        # By namespace and by label.
        self._by_shelf: dict[str | Label, set[_LabelGroup]] = {}
        # The one that was used longest ago is first.
        self._tallies: OrderedDict[PodQuery, Tally] = OrderedDict()
        # A pod counts once for each tally that it is in.
        self._tallied_pods = 0
        self._queries: QueryIndex[Tally] = QueryIndex()
        self._namespace_revision = objects.revisions[Namespace]

    def count(self, pod: Pod, row: int, sign: int) -> None:
        identity = (pod.namespace, pod.terminating, *pod.labels, *pod.labels.values())
        group = self._label_groups.get(identity)
        if group is None:
            group = self._label_groups[identity] = _LabelGroup(
                pod, self._queries.matching(pod, self._objects)
            )
            for shelf in _shelves_of(pod):
                self._by_shelf.setdefault(shelf, set()).add(group)
        count_row(group.rows, row, sign)
        self._tallied_pods += sign * len(group.tallies)
        for tally in group.tallies:
            tally.count(row, sign)
        if not group.rows:
            del self._label_groups[identity]
            for shelf in _shelves_of(pod):
                self._by_shelf[shelf].remove(group)
                if not self._by_shelf[shelf]:
                    del self._by_shelf[shelf]

    def tally(self, query: PodQuery) -> Tally:
        """It is kept up until the next call."""
        if self._namespace_revision != self._objects.revisions[Namespace]:
            self._namespace_revision = self._objects.revisions[Namespace]
            for outdated in [each for each in self._tallies if each.reads_namespace_labels]:
                self._forget(outdated)
        while len(self._tallies) > _MAX_TALLIES or self._tallied_pods > _MAX_TALLIED_PODS:
            self._forget(next(iter(self._tallies)))
        tally = self._tallies.get(query)
        if tally is None:
            return self._start(query)
        self._tallies.move_to_end(query)
        return tally

    def _start(self, query: PodQuery) -> Tally:
        tally = self._tallies[query] = Tally()
        self._queries.add(tally, query)
        for group in self._candidates(query):
            if query.matches(group.sample, self._objects):
                group.tallies.append(tally)
                tally.rows.update(group.rows.elements())
        self._tallied_pods += tally.rows.total()
        return tally

    def _forget(self, query: PodQuery) -> None:
        tally = self._tallies.pop(query)
        self._tallied_pods -= tally.rows.total()
        self._queries.remove(tally, query)
        for group in self._candidates(query):
            if tally in group.tallies:
                group.tallies.remove(tally)

    def _candidates(self, query: PodQuery) -> Iterable[_LabelGroup]:
        """The fewest label groups that are sure to include all those that match."""
        if query.selector is None:
            return ()
        choices: list[Iterable[str | Label]] = list(query.label_choices())
        choices += [set(scope.names) for scope in query.scopes if scope.selector is None]
        if not choices:
            return self._label_groups.values()
        options = [[self._by_shelf.get(shelf, ()) for shelf in choice] for choice in choices]
        return chain.from_iterable(min(options, key=lambda shelves: sum(map(len, shelves))))


def _shelves_of(pod: Pod) -> tuple[str | Label, ...]:
    return pod.namespace, *pod.labels.items()
