"""Deletes the oldest of a journal's files, to keep it within its age and its size."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from roadstead.journal.durable import flush_folder
from roadstead.journal.reading import Segment, numbers_in


class Pruner:
    """Whole spans from one snapshot to the next go, so that what is left always starts at one."""

    def __init__(self, folder: Path, seconds: float, max_bytes: int) -> None:
        self._folder = folder
        self._seconds = seconds
        self._max_bytes = max_bytes
        self._under_way = 0
        # At least what the folder will hold when the writes that are under way have ended.
        self._bytes = self._count()
        # Steps and a snapshot are written by two threads at once.
        self._lock = threading.RLock()

    @contextmanager
    def room_for(self, size: int) -> Iterator[None]:
        """Around each write, since steps can come faster than any reserve allows for."""
        with self._lock:
            self._under_way += size
            self._bytes += size
            if self._bytes > self._max_bytes:
                self.prune()
        try:
            yield
        finally:
            with self._lock:
                self._under_way -= size

    def prune(self) -> None:
        with self._lock:
            self._bytes = self._count()
            segments = [Segment(self._folder, number) for number in numbers_in(self._folder, ".steps")]
            starts = [index for index, segment in enumerate(segments) if segment.snapshot_path.exists()]
            for start, stop in itertools.pairwise(sorted({0, *starts})):
                if self._bytes <= self._max_bytes and not self._has_expired(segments[stop - 1]):
                    break
                # The snapshot that takes their place may have been given its name only just now.
                flush_folder(self._folder)
                for segment in segments[start:stop]:
                    self._bytes -= _size(segment.snapshot_path) + _size(segment.steps_path)
                    segment.snapshot_path.unlink(missing_ok=True)
                    segment.steps_path.unlink()

    def _count(self) -> int:
        finished = (path for path in self._folder.iterdir() if path.suffix != ".new")
        return sum(map(_size, finished)) + self._under_way

    def _has_expired(self, segment: Segment) -> bool:
        return segment.steps_path.stat().st_mtime < time.time() - self._seconds


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0
