"""Hands deliveries from a callback to the task that waits for them."""

import asyncio

from roadstead.bus import BusError, Delivery


class Mailbox:
    """Its size is bounded by the sender's prefetch."""

    def __init__(self) -> None:
        self._deliveries: list[Delivery] = []
        self._failure: BusError | None = None
        self._changed = asyncio.Event()

    def put(self, delivery: Delivery) -> None:
        self._deliveries.append(delivery)
        self._changed.set()

    def fail(self, failure: BusError) -> None:
        self._failure = failure
        self._changed.set()

    async def receive(self) -> list[Delivery]:
        await self._changed.wait()
        if self._failure:
            raise self._failure
        self._changed.clear()
        deliveries, self._deliveries = self._deliveries, []
        return deliveries
