"""The journal in a state directory."""

import asyncio
import fcntl
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from roadstead.journal import durable
from roadstead.journal.errors import DamagedJournalError, JournalError
from roadstead.journal.frames import HEADING, SEAL, frame, read_frames
from roadstead.journal.pruner import Pruner
from roadstead.journal.reading import FOLDER, Segment, numbers_in, segments_in
from roadstead.journal.records import Checkpoint, Step


@dataclass(frozen=True, slots=True)
class Retention:
    seconds: float = 7 * 24 * 3600
    max_bytes: int = 10 * 2**30


class FileStore:
    """It holds the directory's lock from its making until `close`."""

    def __init__(self, state_dir: Path, cluster: str = "default", retention: Retention | None = None) -> None:
        self._folder = state_dir / FOLDER
        retention = retention or Retention()
        self.segment_bytes = min(32 * 2**20, retention.max_bytes // 8)
        self._descriptors: list[int] = []
        self._appending: int | None = None
        try:
            with self._explained():
                self._claim(state_dir, cluster)
                self._number = max(numbers_in(self._folder, ".steps"), default=0)
                segments_in(self._folder)
                self._pruner = Pruner(self._folder, retention.seconds, retention.max_bytes)
        except JournalError:
            self.close()
            raise

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    def checkpoint(self) -> Checkpoint | None:
        return next((segment.checkpoint() for segment in self._since_checkpoint()), None)

    def steps(self) -> Iterator[Step]:
        return itertools.chain.from_iterable(segment.steps() for segment in self._since_checkpoint())

    async def append(self, block: bytes) -> None:
        await self._in_thread(lambda: self._append(frame(block)))

    async def roll(self) -> None:
        await self._in_thread(self._roll)

    async def save(self, checkpoint: bytes) -> None:
        path = Segment(self._folder, self._number).snapshot_path
        await self._in_thread(lambda: self._add(path, HEADING + frame(checkpoint) + SEAL))
        await self._in_thread(self._pruner.prune)

    def _claim(self, state_dir: Path, cluster: str) -> None:
        state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._folder.chmod(0o700)
        try:
            fcntl.flock(self._open(self._folder / "lock", os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DamagedJournalError(f"{state_dir}: another daemon is using it") from None
        for unfinished in self._folder.glob("*.new"):
            unfinished.unlink()
        if not (label := self._folder / "cluster").exists():
            durable.create(label, f"{cluster}\n".encode())
            durable.flush_folder(state_dir)
        elif (owner := label.read_text(errors="replace").strip()) != cluster:
            raise DamagedJournalError(f"{state_dir}: belongs to cluster {owner}, not to {cluster}")

    def _since_checkpoint(self) -> list[Segment]:
        segments = segments_in(self._folder)
        starts = [index for index, segment in enumerate(segments) if segment.snapshot_path.exists()]
        return segments[starts[-1] :] if starts else []

    async def _in_thread(self, work: Callable[[], None]) -> None:
        # A write that is under way cannot be called off, so it is always waited for.
        with anyio.CancelScope(shield=True), self._explained():
            await asyncio.to_thread(work)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JournalError(f"{self._folder}: cannot write the journal: {error.strerror}") from None

    def _open(self, path: Path, flags: int) -> int:
        self._descriptors.append(os.open(path, os.O_WRONLY | flags, 0o600))
        return self._descriptors[-1]

    def _append(self, data: bytes) -> None:
        assert self._appending is not None, "each run begins with a roll"
        unwritten = memoryview(data)
        with self._pruner.room_for(len(data)):
            while unwritten:
                unwritten = unwritten[os.write(self._appending, unwritten) :]
        durable.flush(self._appending)

    def _roll(self) -> None:
        if self._appending is None and self._number:
            self._reopen()
        if self._appending is not None:
            self._append(SEAL)
            self._descriptors.remove(self._appending)
            os.close(self._appending)
        self._number += 1
        path = Segment(self._folder, self._number).steps_path
        self._add(path, HEADING)
        self._appending = self._open(path, os.O_APPEND)

    def _reopen(self) -> None:
        """Cut the torn tail of the segment that an earlier run left open."""
        path = Segment(self._folder, self._number).steps_path
        frames = read_frames(path, may_be_open=True)
        if not frames.is_sealed:
            self._appending = self._open(path, os.O_APPEND)
            os.ftruncate(self._appending, frames.end)

    def _add(self, path: Path, data: bytes) -> None:
        with self._pruner.room_for(len(data)):
            durable.create(path, data)
