"""What the filters pick for a pod on its node. It rides on the placed pod, so a claim holds all of it."""

from typing import Any, Self

from msgspec import Struct

from roadstead_schemas.decisions import ClaimAllocation, VolumeChoice


class Allocations(Struct, frozen=True, array_like=True, gc=False):
    """Decisions have a field of the same name for each kind. Snapshots store it, so a new kind goes last."""

    devices: tuple[int, ...] = ()
    volumes: tuple[VolumeChoice, ...] = ()
    resource_claims: tuple[ClaimAllocation, ...] = ()

    @classmethod
    def of(cls, decision: object) -> Self:
        """Those that a decision, or a part of one, names."""
        return cls(*[getattr(decision, kind, None) or () for kind in cls.__struct_fields__])

    def as_fields(self) -> dict[str, Any]:
        """For a decision, which leaves out the kinds that are empty."""
        if self is NO_ALLOCATIONS:
            return {}
        return {kind: picks for kind in self.__struct_fields__ if (picks := getattr(self, kind))}


NO_ALLOCATIONS = Allocations()
