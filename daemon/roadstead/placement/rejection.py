"""Why no node fits, in kube-scheduler's words."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from roadstead.placement.slots import FilterSlot
from roadstead.plugins import Mask


@dataclass(slots=True)
class Rejection:
    """Each node counts under the reasons of the first filter that refused it."""

    unblamed: Mask
    # The nodes where evicting pods might help.
    curable: Mask
    reasons: dict[str, int] = field(default_factory=dict)
    rejectors: dict[FilterSlot, None] = field(default_factory=dict)
    # Set when a filter refused the pod before it looked at any node.
    outright: bool = False

    @classmethod
    def among(cls, node_count: int) -> "Rejection":
        return cls(np.ones(node_count, dtype=np.bool_), np.ones(node_count, dtype=np.bool_))

    @property
    def message(self) -> str:
        items = self.reasons if self.outright else [f"{n} {reason}" for reason, n in self.reasons.items()]
        return f"0/{len(self.curable)} nodes are available: {', '.join(sorted(items))}."

    def blame(self, slot: FilterSlot, reasons: Iterable[tuple[str, Mask]], *, final: bool = False) -> None:
        for reason, refused in [(reason, refused & self.unblamed) for reason, refused in reasons]:
            if count := int(np.count_nonzero(refused)):
                self.reasons[reason] = self.reasons.get(reason, 0) + count
                self.rejectors[slot] = None
                self.unblamed &= ~refused
                if final or not slot.is_curable(reason):
                    self.curable &= ~refused

    def blame_outright(self, slot: FilterSlot, reason: str) -> "Rejection":
        self.blame(slot, [(reason, self.unblamed)], final=True)
        self.outright = True
        return self
