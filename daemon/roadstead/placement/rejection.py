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
    open_nodes: int
    # The nodes where evicting pods might help.
    curable: Mask
    reasons: dict[str, int] = field(default_factory=dict)
    rejectors: dict[FilterSlot, None] = field(default_factory=dict)
    # Set when a filter refused the pod before it looked at any node.
    outright: bool = False

    @classmethod
    def among(cls, node_count: int) -> "Rejection":
        every_node = np.empty(node_count, dtype=np.bool_)
        every_node.fill(True)
        return cls(every_node, node_count, every_node.copy())

    @property
    def message(self) -> str:
        items = self.reasons if self.outright else [f"{n} {reason}" for reason, n in self.reasons.items()]
        return f"0/{len(self.curable)} nodes are available: {', '.join(sorted(items))}."

    def blame(self, slot: FilterSlot, reasons: Iterable[tuple[str, Mask]], *, final: bool = False) -> None:
        before = self.unblamed
        is_first = self.open_nodes == len(before)
        for reason, refused in reasons:
            blamed = refused if is_first else refused & before
            if count := int(np.count_nonzero(blamed)):
                self.reasons[reason] = self.reasons.get(reason, 0) + count
                self.rejectors[slot] = None
                # Between booleans, greater means "and not".
                self.unblamed = self.unblamed > blamed
                self.open_nodes = int(np.count_nonzero(self.unblamed))
                if final or not slot.is_curable(reason):
                    self.curable &= ~blamed

    def blame_outright(self, slot: FilterSlot, reason: str) -> "Rejection":
        self.blame(slot, [(reason, self.unblamed)], final=True)
        self.outright = True
        return self
