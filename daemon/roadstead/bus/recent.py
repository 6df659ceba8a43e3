"""A window for spotting duplicates. A high-water mark would drop messages that arrive out of order."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Recent(Generic[K]):
    """A set that forgets its oldest members."""

    def __init__(self, size: int, members: Iterable[K] = ()) -> None:
        self._size = size
        self._order = deque(members)
        self._members = set(self._order)

    def __contains__(self, member: K) -> bool:
        return member in self._members

    def __iter__(self) -> Iterator[K]:
        return iter(self._order)

    def add(self, member: K) -> None:
        if member not in self._members:
            self._members.add(member)
            self._order.append(member)
            if len(self._order) > self._size:
                self._members.remove(self._order.popleft())
