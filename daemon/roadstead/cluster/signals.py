"""What one part of the engine tells the others. Signals travel with changes, but no plugin sees one."""

from typing import ClassVar

from msgspec import Struct

from roadstead.cluster.changes import Change
from roadstead.model.pod import Pod
from roadstead_schemas.decisions import Evict


class Signal(Struct, frozen=True):
    topic: ClassVar[str]

    @property
    def subject(self) -> str:
        """What it is about, for people."""
        return ""


class PodSignal(Signal, frozen=True):
    # As it is, or was to be, on its node.
    pod: Pod

    @property
    def subject(self) -> str:
        return f"{self.pod.key} on {self.pod.node_name}"


class VictimEvicted(PodSignal, frozen=True):
    topic = "VictimEvicted"

    eviction: Evict


class VictimStays(PodSignal, frozen=True):
    """The pod is stuck, or its eviction was refused, so whoever waits for it must plan again."""

    topic = "VictimStays"


class VictimAvailable(PodSignal, frozen=True):
    """The pod is leaving or no longer protected, so whoever found no victims may now find some."""

    topic = "VictimAvailable"


class BindUndone(PodSignal, frozen=True):
    topic = "BindUndone"

    failed: bool


class Moved(PodSignal, frozen=True):
    """The pod has been evicted, and the claim with this key is for its replacement."""

    topic = "Moved"

    claim: str


class ClaimDisturbed(Signal, frozen=True):
    """The pod with this key must try again. Hints would not wake it, as they see its claim as taken."""

    topic = "ClaimDisturbed"

    key: str
    # That of its claim, which tells whose it is if it is only a placeholder.
    owner: str = ""


class FoundRunning(Signal, frozen=True):
    """The pod with this key has been charged to its workload's queue without an admission."""

    topic = "FoundRunning"

    key: str


class QuotaChanged(Signal, frozen=True):
    """Usage in a quota tree has changed, or who may be preempted there."""

    topic = "QuotaChanged"

    tree: str

    @property
    def subject(self) -> str:
        return self.tree


Event = Change | Signal
