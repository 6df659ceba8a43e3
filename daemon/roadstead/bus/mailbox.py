"""Hands deliveries from a callback to the task that waits for them."""

import asyncio

from roadstead.bus import BusError, Delivery


class Mailbox:
    """Its size is bounded by the sender's prefetch."""

    def __init__(self) -> None:
        self._deliveries: list[Delivery] = []
        self._failure: BusError | None = None
        self._stirred = asyncio.Event()

    def put(self, delivery: Delivery) -> None:
        self._deliveries.append(delivery)
        self._stirred.set()

    def fail(self, failure: BusError) -> None:
        self._failure = failure
        self._stirred.set()

    async def receive(self) -> list[Delivery]:
        await self._stirred.wait()
        if self._failure:
            raise self._failure
        self._stirred.clear()
        deliveries, self._deliveries = self._deliveries, []
        return deliveries
