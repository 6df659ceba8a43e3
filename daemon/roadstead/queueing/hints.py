"""What the queue needs of whoever rejected a pod or a workload.

A parked pod has, for every node, a rejector that still refuses it there. Each rejector must
therefore speak up whenever it stops refusing the pod on any node. A needless wake costs one attempt.

A rejector is asked about a *subject*: the pod itself or, for a workload, a sample of each kind of member,
the room that they need together, or the quota that they lack.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Final, Protocol

from roadstead.cluster.changes import Change
from roadstead.cluster.signals import Event
from roadstead.model.pod import Pod

HintKeys = Collection[Hashable] | None
ANY_KEY: Final = None


class Subject(Protocol):
    @property
    def key(self) -> str: ...


class Waiters(Protocol):
    """One rejector's parked subjects, indexed so that an event costs nothing for those it cannot help."""

    def add(self, subject: Any, /) -> None: ...

    def remove(self, key: str, /) -> None: ...

    def helped_by(self, event: Any, /) -> Iterable[str]:
        """The keys of the subjects for which the rejector's `hint` is true."""


class Rejector(Protocol):
    # Unique, and the same after a restart.
    id: str
    name: str
    profile: str
    # None subscribes to every change, but to no signal.
    topics: frozenset[str] | None
    waiters: Waiters

    def hint(self, subject: Any, event: Any, /) -> bool: ...

    def hint_on_update(self, old: Any, new: Any, /) -> bool:
        """Whether the pod's own update may help it."""


class Polled:
    """A rejector whose hint judges the present state, so that its latest event stands for all before it.

    Its waiters name nobody. Its owner wakes them one at a time, as their turns come.
    """


Blocker = tuple[Rejector, Subject]


def hears(rejector: Rejector, event: Event) -> bool:
    return type(event) is Change if rejector.topics is None else event.topic in rejector.topics


def topics_of(rejectors: Iterable[Rejector]) -> frozenset[str] | None:
    """All that any of them subscribes to. None is everything."""
    subscriptions = [rejector.topics for rejector in rejectors]
    return None if None in subscriptions else frozenset().union(*filter(None, subscriptions))


class HasHintKeys(ABC):
    """A rejector that can tell, without asking its hint, which pods a change has nothing to do with.

    A hint key is any hashable value, such as a label. A change helps only pods that share one with it.
    """

    @abstractmethod
    def keys_awaited(self, pod: Pod) -> HintKeys:
        """The same for all the pods of a hint group."""

    @abstractmethod
    def keys_given(self, change: Change) -> HintKeys: ...


@dataclass(slots=True, eq=False)
class _Group:
    key: Hashable
    hint_keys: frozenset[Hashable]
    subjects: dict[str, Any] = field(default_factory=dict)


class GroupedWaiters:
    """Asks the hint once for each group of subjects that are alike to the rejector and await the key."""

    def __init__(
        self,
        group_of: Callable[[Any], Hashable],
        hint: Callable[[Any, Any], bool],
        keyed: HasHintKeys | None = None,
    ) -> None:
        self._group_of = group_of
        self._hint = hint
        self._keyed = keyed
        self._groups: dict[Hashable, _Group] = {}
        self._membership: dict[str, _Group] = {}
        self._by_key: dict[Hashable, dict[_Group, None]] = {}

    def add(self, subject: Any) -> None:
        key = self._group_of(subject)
        group = self._membership[subject.key] = self._groups.get(key) or self._open(key, subject)
        group.subjects[subject.key] = subject

    def remove(self, key: str) -> None:
        group = self._membership.pop(key)
        del group.subjects[key]
        if not group.subjects:
            del self._groups[group.key]
            for hint_key in group.hint_keys:
                del self._by_key[hint_key][group]
                if not self._by_key[hint_key]:
                    del self._by_key[hint_key]

    def helped_by(self, change: Change) -> Iterable[str]:
        hint_keys = self._keyed.keys_given(change) if self._keyed else ANY_KEY
        if hint_keys is ANY_KEY:
            return self._ask(self._groups.values(), change)
        if ANY_KEY not in self._by_key and self._by_key.keys().isdisjoint(hint_keys):
            return ()
        return self._ask(self._awaiting([ANY_KEY, *hint_keys]), change)

    def _awaiting(self, hint_keys: list[Hashable]) -> Iterable[_Group]:
        return {group: None for hint_key in hint_keys for group in self._by_key.get(hint_key, ())}

    def _ask(self, groups: Iterable[_Group], change: Change) -> list[str]:
        helped = (group for group in groups if self._hint(next(iter(group.subjects.values())), change))
        return [key for group in helped for key in group.subjects]

    def _open(self, key: Hashable, pod: Pod) -> _Group:
        hint_keys = self._keyed.keys_awaited(pod) if self._keyed else ANY_KEY
        group = self._groups[key] = _Group(key, frozenset((ANY_KEY,) if hint_keys is ANY_KEY else hint_keys))
        for hint_key in group.hint_keys:
            self._by_key.setdefault(hint_key, {})[group] = None
        return group
