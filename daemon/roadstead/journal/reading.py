"""Reads the journal in a state directory, even while a daemon writes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from roadstead.journal.codec import decode_checkpoint, decode_steps
from roadstead.journal.errors import DamagedJournalError, JournalError
from roadstead.journal.frames import read_frames
from roadstead.journal.records import Answered, Checkpoint, Decide, Step
from roadstead_schemas import Decision

FOLDER = "journal"


@dataclass(frozen=True, slots=True)
class Segment:
    """Its methods read the disk, and raise JournalError."""

    folder: Path
    number: int
    is_last: bool = False

    @property
    def steps_path(self) -> Path:
        return self.folder / f"{self.number:08}.steps"

    @property
    def snapshot_path(self) -> Path:
        return self.folder / f"{self.number:08}.snapshot"

    @property
    def was_pruned(self) -> bool:
        """Pruning goes from the oldest on, so a gap between snapshots is damage instead."""
        return min(numbers_in(self.folder, ".snapshot"), default=0) > self.number

    def checkpoint(self) -> Checkpoint | None:
        """The state before the first step. It is absent if the daemon stopped while it was being saved."""
        if not self.snapshot_path.exists():
            return None
        payloads = read_frames(self.snapshot_path, may_be_open=False).payloads
        return decode_checkpoint(b"".join(payloads), str(self.snapshot_path))

    def steps(self) -> Iterator[Step]:
        for block in read_frames(self.steps_path, may_be_open=self.is_last).payloads:
            yield from decode_steps(block, str(self.steps_path))

    def decisions(self) -> Iterator[Decision]:
        for step in self.steps():
            if isinstance(step, Decide | Answered):
                yield from step.decisions


def is_journal(path: Path) -> bool:
    """Whether this is a state directory, or the journal's folder in one."""
    return any(_folder_in(path).glob("*.steps"))


def read_journal(path: Path) -> list[Segment]:
    """The segments, oldest first. The first has a checkpoint."""
    if not (segments := segments_in(_folder_in(path))):
        raise DamagedJournalError(f"{path}: holds no journal")
    return segments


def segments_in(folder: Path) -> list[Segment]:
    """There are none before a daemon has saved its first checkpoint."""
    with_steps, with_snapshot = numbers_in(folder, ".steps"), numbers_in(folder, ".snapshot")
    if not with_snapshot:
        for number in with_steps:
            segment = Segment(folder, number, number == with_steps[-1])
            if next(segment.steps(), None):
                raise DamagedJournalError(f"{folder}: has steps, but no snapshot to start from")
        return []
    last = max(with_steps[-1:] + with_snapshot[-1:])
    segments = []
    for number in range(with_snapshot[0], last + 1):
        segments.append(Segment(folder, number, number == last))
        if not segments[-1].steps_path.exists():
            raise DamagedJournalError(f"{segments[-1].steps_path}: is missing")
    return segments


def numbers_in(folder: Path, suffix: str) -> list[int]:
    try:
        paths = [path for path in folder.iterdir() if path.suffix == suffix]
    except OSError as error:
        raise JournalError(f"{folder}: {error.strerror}") from None
    return sorted(int(path.stem) for path in paths if path.stem.isdecimal())


def _folder_in(path: Path) -> Path:
    return path / FOLDER if (path / FOLDER).is_dir() else path
