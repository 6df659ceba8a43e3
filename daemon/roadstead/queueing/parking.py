"""The unschedulable pods, indexed by who rejected them."""

from collections import Counter, OrderedDict
from collections.abc import Iterator

from roadstead.cluster.changes import Change
from roadstead.queueing.entry import Entry
from roadstead.queueing.hints import Rejector


class Parking:
    def __init__(self) -> None:
        # Pods park at the moment that their queue timestamp is reset, so this is oldest first.
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self.rejectors: Counter[Rejector] = Counter()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def oldest(self) -> Entry | None:
        return next(iter(self._entries.values()), None)

    def add(self, entry: Entry) -> None:
        self._entries[entry.pod.key] = entry
        for rejector in entry.rejectors:
            rejector.waiters.add(entry.pod)
            self.rejectors[rejector] += 1

    def discard(self, key: str) -> None:
        for rejector in self._entries.pop(key).rejectors:
            rejector.waiters.remove(key)
            self.rejectors[rejector] -= 1
            if not self.rejectors[rejector]:
                del self.rejectors[rejector]

    def reindex(self, entry: Entry) -> None:
        for rejector in entry.rejectors:
            rejector.waiters.remove(entry.pod.key)
            rejector.waiters.add(entry.pod)

    def helped_by(self, change: Change) -> set[str]:
        helped: set[str] = set()
        for rejector in self.rejectors:
            if rejector.topics is None or change.topic in rejector.topics:
                helped.update(rejector.waiters.helped_by(change))
        return helped
