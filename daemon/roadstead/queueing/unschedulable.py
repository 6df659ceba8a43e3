"""The parked pods and workloads, indexed by who rejected them."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator
from itertools import chain

from roadstead.cluster.signals import Event
from roadstead.queueing.entry import Entry, WorkloadEntry
from roadstead.queueing.hints import Blocker, Polled, Rejector, Waiters, hears


class Unschedulable:
    def __init__(self) -> None:
        # Entries park at the moment that their queue timestamp is reset, so these are oldest first.
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        # Those that none but polled rejectors refused are apart.
        self._polled: OrderedDict[str, Entry] = OrderedDict()
        self._filed: dict[str, Iterable[Blocker]] = {}
        # By the keys under which rejectors know them.
        self._by_subject: dict[str, Entry] = {}
        self.rejectors: Counter[Rejector] = Counter()
        # The waiters of those that subscribe to each topic, gathered when first needed.
        self._listening: dict[str, list[Waiters]] = {}

    def __len__(self) -> int:
        return len(self._filed)

    def __iter__(self) -> Iterator[str]:
        return chain(self._entries, self._polled)

    def oldest(self) -> Iterator[tuple[bool, Entry]]:
        """Of those that are polled and of the others, each after whether it is."""
        for entries in (self._entries, self._polled):
            if entries:
                yield entries is self._polled, next(iter(entries.values()))

    def add(self, entry: Entry) -> None:
        is_polled = type(entry) is WorkloadEntry and {
            isinstance(one, Polled) for one, _ in entry.blockers
        } == {True}
        (self._polled if is_polled else self._entries)[entry.key] = entry
        self._file(entry)

    def discard(self, key: str) -> None:
        del (self._entries if key in self._entries else self._polled)[key]
        self._unfile(key)

    def reindex(self, entry: Entry) -> None:
        """The entry's pod or its rejectors have changed."""
        self._unfile(entry.key)
        self._file(entry)

    def helped_by(self, event: Event) -> list[Entry]:
        """In the order of their keys."""
        if (listening := self._listening.get(event.topic)) is None:
            listening = self._listening[event.topic] = [
                rejector.waiters for rejector in self.rejectors if hears(rejector, event)
            ]
        helped: set[str] = set()
        for waiters in listening:
            if keys := waiters.helped_by(event):
                helped.update(keys)
        return list(dict.fromkeys(self._by_subject[key] for key in sorted(helped))) if helped else []

    def _file(self, entry: Entry) -> None:
        blockers = self._filed[entry.key] = entry.blockers
        for rejector, subject in blockers:
            self._by_subject[subject.key] = entry
            rejector.waiters.add(subject)
            if rejector not in self.rejectors:
                self._listening.clear()
            self.rejectors[rejector] += 1

    def _unfile(self, key: str) -> None:
        for rejector, subject in self._filed.pop(key):
            self._by_subject.pop(subject.key, None)
            rejector.waiters.remove(subject.key)
            self.rejectors[rejector] -= 1
            if not self.rejectors[rejector]:
                del self.rejectors[rejector]
                self._listening.clear()
