"""What a journal holds, in format 2, which differs from format 1 only in the engine's snapshots.

Every later release must read these, so a field may be added, with a default, but never changed.
Events are stored as their structs, which have no place for a container's environment or command.
"""

from typing import Any

import msgspec
from msgspec import Struct

from roadstead.engine import Answer, Snapshot
from roadstead.journal.errors import DamagedJournalError
from roadstead.settings import Settings
from roadstead.wire import Input
from roadstead.wire.positions import Notice
from roadstead_schemas import Decision, Rejected
from roadstead_schemas.decisions import Evict

FORMAT = 2


class _Step(Struct, frozen=True, omit_defaults=True, tag_field="step", tag=str.lower):
    pass


class Start(_Step, frozen=True):
    """`Engine.start`. It is always first in its segment."""

    epoch: str
    resync: bool


class Advance(_Step, frozen=True):
    elapsed_ms: int
    wall_ms: int


class Take(_Step, frozen=True):
    """`Engine.apply` for each event of one message, which is known by its id or else by its digest."""

    events: list[Input | Notice]
    message_id: str | None = None
    digest: str | None = None
    rejections: list[Rejected] = []


class Begin(_Step, frozen=True):
    cycle: int


class Decide(_Step, frozen=True):
    cycle: int
    decisions: list[Decision]


class Answered(_Step, frozen=True):
    answer: Answer
    decisions: list[Decision]


class Finish(_Step, frozen=True):
    cycle: int


class Checkpointed(_Step, frozen=True):
    """`Engine.checkpoint`. It is always last in its segment."""


class Confirm(_Step, frozen=True):
    """The bus has every decision up to this one."""

    seq: int


class Settle(_Step, frozen=True):
    """These messages without an id are acknowledged, and this many more rejections are published."""

    digests: list[str] = []
    reported: int = 0


class Fault(_Step, frozen=True):
    """The engine broke, in the Take before this or in a step that is not recorded. The run ends here."""

    during: str
    error: str


Step = Start | Advance | Take | Begin | Decide | Answered | Finish | Checkpointed | Confirm | Settle | Fault


class Checkpoint(Struct, frozen=True, kw_only=True):
    # The release and the settings that made the steps after this.
    version: str
    settings: dict[str, Any]
    wall_ms: int
    engine: Snapshot
    message_ids: tuple[str, ...] = ()
    unacked_digests: tuple[str, ...] = ()
    unsent: tuple[Decision, ...] = ()
    unreported: tuple[Rejected, ...] = ()
    # The history that questions are answered from. No decision depends on it.
    decisions: tuple[Decision, ...] = ()
    evictions: tuple[Evict, ...] = ()

    def recorded_settings(self) -> Settings:
        try:
            return msgspec.convert(self.settings, Settings)
        except msgspec.ValidationError as error:
            raise DamagedJournalError(f"the settings of release {self.version}: {error}") from None
