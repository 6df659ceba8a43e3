"""Tallies of the pods that match a query.

Pods that no query can tell apart form a cohort. A query is matched against cohorts when its tally is
made, and a cohort against queries when its first pod comes, so counting any other pod matches nothing.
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

_MOST_TALLIES = 8192
_MOST_TALLIED_PODS = 1_000_000


class _Cohort:
    __slots__ = ("rows", "sample", "tallies")

    def __init__(self, sample: Pod, tallies: list[Tally]) -> None:
        self.sample = sample
        self.rows: Counter[int] = Counter()
        self.tallies = tallies


class Cohorts:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._cohorts: dict[Hashable, _Cohort] = {}
        # By namespace and by label.
        self._groups: dict[str | Label, set[_Cohort]] = {}
        # The one that was used longest ago is first.
        self._tallies: OrderedDict[PodQuery, Tally] = OrderedDict()
        # A pod counts once for each tally that it is in.
        self._tallied_pods = 0
        self._queries: QueryIndex[Tally] = QueryIndex()
        self._namespace_revision = objects.revisions[Namespace]

    def count(self, pod: Pod, row: int, sign: int) -> None:
        identity = (pod.namespace, pod.terminating, *pod.labels, *pod.labels.values())
        cohort = self._cohorts.get(identity)
        if cohort is None:
            cohort = self._cohorts[identity] = _Cohort(pod, self._queries.matching(pod, self._objects))
            for group in _groups_of(pod):
                self._groups.setdefault(group, set()).add(cohort)
        count_row(cohort.rows, row, sign)
        self._tallied_pods += sign * len(cohort.tallies)
        for tally in cohort.tallies:
            tally.count(row, sign)
        if not cohort.rows:
            del self._cohorts[identity]
            for group in _groups_of(pod):
                self._groups[group].remove(cohort)
                if not self._groups[group]:
                    del self._groups[group]

    def tally(self, query: PodQuery) -> Tally:
        """It is kept up until the next call."""
        if self._namespace_revision != self._objects.revisions[Namespace]:
            self._namespace_revision = self._objects.revisions[Namespace]
            for outdated in [each for each in self._tallies if each.reads_namespace_labels]:
                self._forget(outdated)
        while len(self._tallies) > _MOST_TALLIES or self._tallied_pods > _MOST_TALLIED_PODS:
            self._forget(next(iter(self._tallies)))
        tally = self._tallies.get(query)
        if tally is None:
            return self._start(query)
        self._tallies.move_to_end(query)
        return tally

    def _start(self, query: PodQuery) -> Tally:
        tally = self._tallies[query] = Tally()
        self._queries.add(tally, query)
        for cohort in self._candidates(query):
            if query.matches(cohort.sample, self._objects):
                cohort.tallies.append(tally)
                tally.rows.update(cohort.rows.elements())
        self._tallied_pods += tally.rows.total()
        return tally

    def _forget(self, query: PodQuery) -> None:
        tally = self._tallies.pop(query)
        self._tallied_pods -= tally.rows.total()
        self._queries.remove(tally, query)
        for cohort in self._candidates(query):
            if tally in cohort.tallies:
                cohort.tallies.remove(tally)

    def _candidates(self, query: PodQuery) -> Iterable[_Cohort]:
        """The fewest cohorts that are sure to include all those that match."""
        if query.selector is None:
            return ()
        choices: list[Iterable[str | Label]] = list(query.label_choices())
        choices += [set(scope.names) for scope in query.scopes if scope.selector is None]
        if not choices:
            return self._cohorts.values()
        options = [[self._groups.get(group, ()) for group in choice] for choice in choices]
        return chain.from_iterable(min(options, key=lambda groups: sum(map(len, groups))))


def _groups_of(pod: Pod) -> tuple[str | Label, ...]:
    return pod.namespace, *pod.labels.items()
