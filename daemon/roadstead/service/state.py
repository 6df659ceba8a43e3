"""The engine and all that the daemon owes the bus. Each method is one step, and none does I/O."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from roadstead.engine import Engine
from roadstead.service.duplicates import Duplicates
from roadstead.wire import Input, InvalidFieldError, Unreadable
from roadstead_schemas import Decision, Rejected


class Flight(NamedTuple):
    """A decided cycle, which finishes when the bus has confirmed every decision up to `last_seq`."""

    cycle: int
    last_seq: int


class State:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.duplicates = Duplicates()
        self.unsent: deque[Decision] = deque()
        self.unreported: deque[Rejected] = deque()
        self.flights: deque[Flight] = deque()

    def start(self, epoch: str, *, resync: bool) -> None:
        self.engine.start(epoch, resync=resync)

    def advance(self, elapsed_ms: int, wall_ms: int) -> None:
        self.engine.advance(elapsed_ms, wall_ms)

    def take(
        self, message_id: str | None, digest: str | None, events: Sequence[tuple[int, Input]]
    ) -> list[Rejected]:
        """Apply a message's events, each given with its line, and return the rejections."""
        self.duplicates.note(message_id, digest)
        apply = self.engine.apply
        rejections = []
        for line, event in events:
            try:
                apply(event)
            except InvalidFieldError as error:
                path, cause, excerpt = error.path, error.cause, event
            else:
                if type(event) is not Unreadable:
                    continue
                path, cause, excerpt = event.path, event.cause, event.excerpt
            rejections.append(
                Rejected(path=path, cause=cause, line=line, message_id=message_id, event=excerpt)
            )
        self.unreported.extend(rejections)
        return rejections

    def settle(self, digests: Sequence[str], reported: int) -> None:
        """These messages without an id are acknowledged, and this many rejections are published."""
        self.duplicates.note_acked(digests)
        for _ in range(reported):
            self.unreported.popleft()

    def begin(self) -> int | None:
        return self.engine.begin()

    def decide(self, cycle: int) -> Sequence[Decision]:
        decisions = self.engine.decide(cycle).decisions
        self.unsent.extend(decisions)
        self.flights.append(Flight(cycle, self.engine.seq))
        return decisions

    def confirm(self, seq: int) -> None:
        """The bus has every decision up to this one."""
        while self.unsent and self.unsent[0].seq <= seq:
            self.unsent.popleft()

    def finish_confirmed(self) -> None:
        while self.flights and not (self.unsent and self.unsent[0].seq <= self.flights[0].last_seq):
            self.engine.finish(self.flights.popleft().cycle)
