"""Deletes the oldest of a journal's files, to keep it within its age and its size."""

import itertools
import threading
import time
from pathlib import Path

from roadstead.journal.reading import Segment, numbers_in


class Pruner:
    """Whole spans from one snapshot to the next go, so that what is left always starts at one."""

    def __init__(self, folder: Path, seconds: float, max_bytes: int) -> None:
        self._folder = folder
        self._seconds = seconds
        self._max_bytes = max_bytes
        self._bytes = sum(path.stat().st_size for path in folder.iterdir())
        # Steps and a snapshot are written by two threads at once.
        self._lock = threading.Lock()

    def make_room(self, size: int) -> None:
        """To be called before each write, since steps can come faster than any reserve allows for."""
        with self._lock:
            self._bytes += size
            is_full = self._bytes > self._max_bytes
        if is_full:
            self.prune()

    def prune(self) -> None:
        with self._lock:
            segments = [Segment(self._folder, number) for number in numbers_in(self._folder, ".steps")]
            starts = [index for index, segment in enumerate(segments) if segment.snapshot_path.exists()]
            for start, stop in itertools.pairwise(sorted({0, *starts})):
                if self._bytes <= self._max_bytes and not self._has_expired(segments[stop - 1]):
                    break
                for segment in segments[start:stop]:
                    self._delete(segment)

    def _has_expired(self, segment: Segment) -> bool:
        return segment.steps_path.stat().st_mtime < time.time() - self._seconds

    def _delete(self, segment: Segment) -> None:
        for path in filter(Path.exists, (segment.snapshot_path, segment.steps_path)):
            self._bytes -= path.stat().st_size
            path.unlink()
