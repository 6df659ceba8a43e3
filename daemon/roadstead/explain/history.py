"""The latest decisions."""

from collections import OrderedDict, deque
from collections.abc import Sequence

from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict

_MAX_KEPT = 10_000


class History:
    def __init__(self) -> None:
        self.decisions: deque[Decision] = deque(maxlen=_MAX_KEPT)
        # By pod. Kept apart, since people ask about an eviction long after Binds have crowded it out.
        self.evictions: OrderedDict[str, Evict] = OrderedDict()

    def note(self, decisions: Sequence[Decision]) -> None:
        self.decisions.extend(decisions)
        for decision in decisions:
            if type(decision) is Evict:
                self.evictions.pop(decision.pod, None)
                self.evictions[decision.pod] = decision
                if len(self.evictions) > _MAX_KEPT:
                    self.evictions.popitem(last=False)
