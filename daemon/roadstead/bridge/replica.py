"""One of the processes that could carry out a cluster's decisions: it runs its bridge while it leads."""

from collections.abc import Callable, Coroutine, Iterator
from typing import Any, NamedTuple, Protocol

import anyio

from roadstead.bridge.api import Api
from roadstead.bridge.lease import Election
from roadstead.bridge.mirror import Mirror
from roadstead.samples import Sample
from roadstead.service.meters import single
from roadstead.settings import Settings


class Bridge(Protocol):
    mirror: Mirror

    async def run(self, stop: anyio.Event) -> None: ...

    def serves(self, settings: Settings) -> bool:
        """Whether it would be the same if it were made with these."""

    def unready_reason(self) -> str | None: ...

    def samples(self) -> Iterator[Sample]: ...


class Lease(NamedTuple):
    # `namespace/name`.
    key: str
    seconds: int


MakeBridge = Callable[[Api, Settings], Bridge]


class Replica:
    def __init__(self, api: Api, make_bridge: MakeBridge, settings: Settings, lease: Lease | None) -> None:
        self._api, self._make_bridge, self._settings = api, make_bridge, settings
        self._election = lease and Election(api, *lease)
        if self._election:
            api.may_write = self._election.is_held
        # None until it leads.
        self._bridge: Bridge | None = None
        self._stop_bridge, self._campaign = anyio.Event(), anyio.CancelScope()

    @property
    def leader(self) -> str | None:
        """While this replica stands by, the one that holds the Lease."""
        return self._election.holder if self._election and self._bridge is None else None

    async def run(self, *beside: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """The work `beside` the bridge also begins once it leads. Raises LeaseLostError."""
        with self._campaign:
            if self._election:
                await self._election.win()
        if self._campaign.cancel_called:
            return
        async with anyio.create_task_group() as term:
            if self._election:
                term.start_soon(self._election.keep)
            async with anyio.create_task_group() as work:
                for task in (*beside, self._run_bridges):
                    work.start_soon(task)
            term.cancel_scope.cancel()
        # A write that was given up may yet arrive, so then the Lease is left to run out.
        if self._election and not self._api.abandoned_writes:
            await self._election.resign()

    def stop(self) -> None:
        self._campaign.cancel()
        self._stop_bridge.set()

    def reconfigure(self, settings: Settings) -> None:
        self._settings = settings
        if self._bridge and not self._bridge.serves(settings):
            self._stop_bridge.set()

    def unready_reason(self) -> str | None:
        """One that stands by is ready to take over."""
        if self._bridge:
            return self._bridge.unready_reason()
        return self._election.trouble if self._election else "starting"

    def samples(self) -> Iterator[Sample]:
        bridge, meaning = self._bridge, "Requests to the API server; code 0 is no answer."
        yield single("bridge_ready", "gauge", "1 while /readyz succeeds.", not self.unready_reason())
        yield single("bridge_leader", "gauge", "1 unless it stands by for the Lease.", bridge is not None)
        yield single(
            "bridge_relists_total", "counter", "Relists begun.", bridge.mirror.relists if bridge else 0
        )
        yield Sample(
            "roadstead_bridge_requests_total", "counter", meaning, ("method", "code"), self._api.requests
        )
        yield from bridge.samples() if bridge else ()

    async def _run_bridges(self) -> None:
        while not self._campaign.cancel_called:
            self._bridge, self._stop_bridge = self._make_bridge(self._api, self._settings), anyio.Event()
            await self._bridge.run(self._stop_bridge)
