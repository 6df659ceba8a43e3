"""The unschedulable pods, indexed by who rejected them."""

from collections import Counter, OrderedDict
from collections.abc import Iterator

from roadstead.cluster.changes import Change
from roadstead.queueing.entry import Entry
from roadstead.queueing.hints import Rejector, Waiters


class Parking:
    def __init__(self) -> None:
        # Pods park at the moment that their queue timestamp is reset, so this is oldest first.
        self._entries: OrderedDict[str, Entry] = OrderedDict()
        self.rejectors: Counter[Rejector] = Counter()
        # Those of them that subscribe to each topic, gathered when first needed.
        self._listening: dict[str, list[Waiters]] = {}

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
            if rejector not in self.rejectors:
                self._listening.clear()
            self.rejectors[rejector] += 1

    def discard(self, key: str) -> None:
        for rejector in self._entries.pop(key).rejectors:
            rejector.waiters.remove(key)
            self.rejectors[rejector] -= 1
            if not self.rejectors[rejector]:
                del self.rejectors[rejector]
                self._listening.clear()

    def reindex(self, entry: Entry) -> None:
        for rejector in entry.rejectors:
            rejector.waiters.remove(entry.pod.key)
            rejector.waiters.add(entry.pod)

    def helped_by(self, change: Change) -> set[str]:
        if (listening := self._listening.get(change.topic)) is None:
            listening = self._listening[change.topic] = [
                each.waiters for each in self.rejectors if each.topics is None or change.topic in each.topics
            ]
        helped: set[str] = set()
        for waiters in listening:
            if keys := waiters.helped_by(change):
                helped.update(keys)
        return helped
