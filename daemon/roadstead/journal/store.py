"""Where a journal's bytes go."""

from collections.abc import Iterator
from typing import Protocol

from roadstead.journal.codec import decode_checkpoint, decode_steps
from roadstead.journal.records import Checkpoint, Step


class Source(Protocol):
    """Enough of a journal to recover from."""

    def checkpoint(self) -> Checkpoint | None:
        """The latest one, or None for an empty journal."""

    def steps(self) -> Iterator[Step]:
        """All since that checkpoint."""


class Store(Source, Protocol):
    """Each write is durable when it returns."""

    # A new segment is due after at least this many bytes of steps.
    segment_bytes: int

    async def append(self, block: bytes) -> None: ...

    async def roll(self) -> None:
        """Begin a new segment."""

    async def save(self, checkpoint: bytes) -> None:
        """Store the state as it was at the latest roll. Appends may go on meanwhile."""


class MemoryStore:
    """Keeps only what recovery needs, and only for the life of the process."""

    segment_bytes = 32 * 2**20

    def __init__(self) -> None:
        self._checkpoint: bytes | None = None
        self._blocks: list[bytes] = []
        # Blocks are numbered from the first that was ever appended.
        self._first = self._rolled_at = 0

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint is not None

    @property
    def span(self) -> range:
        return range(self._first, self._first + len(self._blocks))

    def checkpoint(self) -> Checkpoint | None:
        return None if self._checkpoint is None else decode_checkpoint(self._checkpoint, "the journal")

    def steps(self, since: int = 0) -> Iterator[Step]:
        for block in self._blocks[max(0, since - self._first) :]:
            yield from decode_steps(block, "the journal")

    async def append(self, block: bytes) -> None:
        self._blocks.append(block)

    async def roll(self) -> None:
        self._rolled_at = self.span.stop

    async def save(self, checkpoint: bytes) -> None:
        del self._blocks[: self._rolled_at - self._first]
        self._checkpoint, self._first = checkpoint, self._rolled_at
