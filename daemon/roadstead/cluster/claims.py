"""Room held for a pod that does not run yet."""

from enum import StrEnum

from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.model.shape import HIGHEST_PRIORITY

ABOVE_ALL_CLAIMS = HIGHEST_PRIORITY + 1


class ClaimKind(StrEnum):
    # A Bind that is not confirmed yet. Its pod counts as present, for every filter and score.
    BINDING = "binding"
    # The others count for filters only. A nomination yields to pods of higher priority.
    NOMINATION = "nomination"
    HOLD = "hold"
    RESERVATION = "reservation"


class Claim(Struct, frozen=True, gc=False):
    """It goes by its pod's key, and its pod names the node and the devices."""

    kind: ClaimKind
    pod: Pod
    # The key of the pod that may take the room, for a claim whose own pod is only a stand-in.
    heir: str | None = None

    @property
    def level(self) -> int:
        """The highest priority that has to respect the claim."""
        return self.pod.priority if self.kind is ClaimKind.NOMINATION else HIGHEST_PRIORITY
