"""What the queue needs of whoever rejected a pod.

A parked pod has, for every node, a rejector that still refuses it there. Each rejector must
therefore speak up whenever it stops refusing the pod on any node. A needless wake costs one attempt.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Protocol

from roadstead.cluster.changes import Change
from roadstead.model.pod import Pod


class Waiters(Protocol):
    """The parked pods of one rejector, indexed so that a change costs nothing for those it cannot help."""

    def add(self, pod: Pod) -> None: ...

    def remove(self, key: str) -> None: ...

    def helped_by(self, change: Change) -> Iterable[str]:
        """The keys of the pods for which the rejector's `hint` is true."""


class Rejector(Protocol):
    # Unique, and the same after a restart.
    id: str
    name: str
    profile: str
    # None subscribes to everything.
    topics: frozenset[str] | None
    waiters: Waiters

    def hint(self, pod: Pod, change: Change) -> bool: ...

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        """Whether the pod's own update may help it."""


class GroupedWaiters:
    """Asks the hint once for each group of pods that are alike to the rejector."""

    def __init__(self, group_of: Callable[[Pod], Hashable], hint: Callable[[Pod, Change], bool]) -> None:
        self._group_of = group_of
        self._hint = hint
        self._groups: dict[Hashable, dict[str, Pod]] = {}
        self._membership: dict[str, Hashable] = {}

    def __len__(self) -> int:
        return len(self._membership)

    def add(self, pod: Pod) -> None:
        group = self._membership[pod.key] = self._group_of(pod)
        self._groups.setdefault(group, {})[pod.key] = pod

    def remove(self, key: str) -> None:
        group = self._membership.pop(key)
        del self._groups[group][key]
        if not self._groups[group]:
            del self._groups[group]

    def helped_by(self, change: Change) -> Iterable[str]:
        helped = (pods for pods in self._groups.values() if self._hint(next(iter(pods.values())), change))
        return [key for pods in helped for key in pods]
