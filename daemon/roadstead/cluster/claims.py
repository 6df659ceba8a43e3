"""What is held for a pod that does not run yet: room on a node, devices, volumes and quota."""

from collections.abc import Mapping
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
    # For a pod of a workload.
    HOLD = "hold"
    # For a pod that migration moves, or makes room for.
    RESERVATION = "reservation"
    # For work that has waited long, on top of the pods that it waits for. Backfill may use its room.
    ADVANCE = "advance"


class Charge(Struct, frozen=True):
    """Quota that counts as used for as long as its claim stands."""

    policy: str
    queue: str
    pod_set: str
    # The flavor of each resource, and the amount of each such pair.
    flavors: Mapping[str, str]
    usage: Mapping[tuple[str, str], int]
    # The moved pod that still uses this quota itself. Until it has left, the claim is charged nothing.
    source: str = ""
    # When the moved pod's workload was queued, as Unix time. Zero for any other charge.
    queued_ms: int = 0


class Claim(Struct, frozen=True, gc=False):
    """It goes by its pod's key. Its pod names the node and the allocations."""

    kind: ClaimKind
    pod: Pod
    # The key of the workload that a hold belongs to, the name of the one that moves make room for, or the key
    # in the scheduling queue of an advance reservation's holder.
    owner: str = ""
    # The key of the pod that may take a reservation, whose own pod is only a placeholder.
    beneficiary: str | None = None
    charge: Charge | None = None
    # Only inside a plan: whether it yields to higher priorities, whatever its kind.
    yields: bool | None = None

    @property
    def level(self) -> int:
        """The highest priority that has to respect the claim."""
        yields = self.kind is ClaimKind.NOMINATION if self.yields is None else self.yields
        return self.pod.priority if yields else HIGHEST_PRIORITY

    @property
    def awaits_victims(self) -> bool:
        """Whoever could evict its pod may displace it instead."""
        return self.kind is ClaimKind.NOMINATION or (self.kind is ClaimKind.HOLD and self.charge is not None)
