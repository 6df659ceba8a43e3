"""Internal. The daemon's steps and decisions, in order, with snapshots to start from.

A journal is a row of segments. Each holds steps, and most have a checkpoint: the whole state just
before their first step. Every start of a daemon begins a new segment, with a checkpoint.
"""

from roadstead.journal.errors import DamagedJournalError, JournalError
from roadstead.journal.reading import Segment, is_journal, read_journal

__all__ = ["DamagedJournalError", "JournalError", "Segment", "is_journal", "read_journal"]
