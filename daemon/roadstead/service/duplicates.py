"""Tells a message that was applied already from a new one."""

import hashlib
from collections import Counter, deque
from collections.abc import Iterable

from roadstead.bus import PREFETCH, Delivery
from roadstead.bus.recent import Recent

REMEMBERED_IDS = 100_000


def digest_of(delivery: Delivery) -> str | None:
    """What stands in for the id of a message that has none."""
    return None if delivery.message_id else hashlib.blake2b(delivery.body, digest_size=16).hexdigest()


class Duplicates:
    """A message with an id is known by it.

    Two equal bodies without an id may both be meant, so such a message is a duplicate only if the
    broker marks it redelivered and it equals one that is not known to be acknowledged.
    """

    def __init__(self, ids: Iterable[str] = (), unacked: Iterable[str] = ()) -> None:
        self.ids = Recent(REMEMBERED_IDS, ids)
        self.unacked = deque(unacked, maxlen=4 * PREFETCH)
        self._expected = Counter[str]()

    def expect_redeliveries(self) -> None:
        """Call it for each new link."""
        self._expected = Counter(self.unacked)

    def stop_expecting(self) -> list[str]:
        """Redeliveries come before any first delivery, so those still expected had been acknowledged."""
        acknowledged = list(self._expected.elements())
        self._expected.clear()
        return acknowledged

    def is_duplicate(self, delivery: Delivery, digest: str | None) -> bool:
        if delivery.message_id:
            return delivery.message_id in self.ids
        if digest and delivery.redelivered and self._expected[digest] > 0:
            self._expected[digest] -= 1
            return True
        return False

    def note(self, message_id: str | None, digest: str | None) -> None:
        if message_id:
            self.ids.add(message_id)
        elif digest:
            self.unacked.append(digest)

    def note_acked(self, digests: Iterable[str]) -> None:
        for digest in digests:
            if digest in self.unacked:
                self.unacked.remove(digest)
