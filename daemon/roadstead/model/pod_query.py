"""Descriptions of sets of pods, and an index that finds the descriptions which a pod may fit."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.selectors import Label, Selector, labels_meeting, matches
from roadstead.model.topology import PodTerm
from roadstead_schemas.policy import Namespace

ItemT = TypeVar("ItemT", bound=Hashable)
# A namespace and a label, either of which may be left open.
Shelf = tuple[str | None, Label | None]

_NAME_LABEL = "kubernetes.io/metadata.name"


class Scope(NamedTuple):
    """The listed namespaces, and those whose labels fit the selector."""

    names: tuple[str, ...]
    selector: Selector | None = None

    def includes(self, namespace: str, objects: Objects) -> bool:
        if namespace in self.names:
            return True
        if self.selector is None:
            return False
        return matches(self.selector, namespace_labels(namespace, objects.get(Namespace, namespace)))


class PodQuery(NamedTuple):
    """The pods that fit the selector and are in every scope."""

    selector: Selector | None
    scopes: tuple[Scope, ...]
    skips_terminating: bool = False

    @classmethod
    def of_term(cls, term: PodTerm, owner: Pod) -> "PodQuery":
        unscoped = not term.namespaces and term.namespace_selector is None
        scope = Scope((owner.namespace,) if unscoped else term.namespaces, term.namespace_selector)
        return cls(term.selector_for(owner.labels), (scope,))

    @property
    def only_namespace(self) -> str | None:
        for names, selector in self.scopes:
            if selector is None and len(names) == 1:
                return names[0]
        return None

    @property
    def reads_namespace_labels(self) -> bool:
        return any(scope.selector for scope in self.scopes)

    @property
    def shelves(self) -> list[Shelf]:
        """A pod that matches is on one of these."""
        namespace = self.only_namespace
        return [(namespace, label) for label in next(self.label_choices(), None) or (None,)]

    def matches(self, pod: Pod | None, objects: Objects) -> bool:
        return (
            pod is not None
            and matches(self.selector, pod.labels)
            and all(scope.includes(pod.namespace, objects) for scope in self.scopes)
            and not (self.skips_terminating and pod.terminating)
        )

    def both(self, other: "PodQuery") -> "PodQuery":
        selector = None if self.selector is None or other.selector is None else self.selector + other.selector
        return PodQuery(selector, self.scopes + other.scopes)

    def label_choices(self) -> Iterator[set[Label]]:
        """Sets of labels. A pod that matches has one label from each."""
        return (set(labels) for labels in map(labels_meeting, self.selector or ()) if labels)


class QueryIndex(Generic[ItemT]):
    """Files each item under a namespace and a label that its query insists on, where there are such."""

    def __init__(self) -> None:
        self._shelves: dict[Shelf, dict[ItemT, PodQuery]] = {}

    def add(self, item: ItemT, query: PodQuery) -> None:
        for shelf in query.shelves:
            self._shelves.setdefault(shelf, {})[item] = query

    def remove(self, item: ItemT, query: PodQuery) -> None:
        for shelf in query.shelves:
            del self._shelves[shelf][item]
            if not self._shelves[shelf]:
                del self._shelves[shelf]

    def matching(self, pod: Pod, objects: Objects) -> list[ItemT]:
        """In no particular order."""
        return [
            item
            for shelf in self._shelves.keys() & shelves_of(pod)
            for item, query in self._shelves[shelf].items()
            if query.matches(pod, objects)
        ]


def namespace_labels(name: str, manifest: Namespace | None) -> Mapping[str, str]:
    """Every namespace has its name as a label, even one that was never announced."""
    return (manifest.metadata.labels if manifest else {}) | {_NAME_LABEL: name}


@lru_cache(maxsize=1)
def shelves_of(*pods: Pod | None) -> Sequence[Shelf]:
    shelves: list[Shelf] = [(None, None)]
    for pod in pods:
        if pod is not None:
            shelves.append((pod.namespace, None))
            for label in pod.labels.items():
                shelves += (None, label), (pod.namespace, label)
    return shelves
