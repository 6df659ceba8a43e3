"""What one request leaves for the next, for a short time."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

ValueT = TypeVar("ValueT")

_MAX_KEPT = 8
_KEPT_SECONDS = 15


class Kept(Generic[ValueT]):
    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[ValueT, asyncio.TimerHandle]] = {}

    def keep(self, key: Hashable, value: ValueT) -> None:
        self.take(key)
        if len(self._values) >= _MAX_KEPT:
            self.take(next(iter(self._values)))
        self._values[key] = value, asyncio.get_running_loop().call_later(_KEPT_SECONDS, self.take, key)

    def take(self, key: Hashable) -> ValueT | None:
        if key not in self._values:
            return None
        value, expiry = self._values.pop(key)
        expiry.cancel()
        return value
