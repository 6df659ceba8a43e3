"""The latest decisions. Each of the journal's snapshots holds them, so recovery reads no older segment."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Sequence

from roadstead_schemas import Decision
from roadstead_schemas.decisions import Admit, Evict, Inadmissible, Reserve
from roadstead_schemas.events import Refused

_MAX_KEPT = 10_000
# One decision about a gang names all its pods, so those are bounded too.
_MAX_PODS_NAMED = 100_000
_NAMING_PODS = (Admit, Inadmissible, Reserve)


class History:
    def __init__(self, decisions: Iterable[Decision] = (), evictions: Iterable[Evict] = ()) -> None:
        """From the `decisions` and the `all_evictions` of another."""
        self.decisions: deque[Decision] = deque(decisions)
        self._pods_named = sum(map(_pods_in, self.decisions))
        # The last of each name. People ask about an eviction long after Binds have crowded it out.
        self.evictions: OrderedDict[str, Evict] = OrderedDict()
        self._by_seq: dict[int, Evict] = {}
        # By name, the eviction that is the last again if the last is refused.
        self._replaced: dict[str, Evict] = {}
        for eviction in evictions:
            self._note_eviction(eviction)

    def all_evictions(self) -> tuple[Evict, ...]:
        return *self._replaced.values(), *self.evictions.values()

    def note(self, decisions: Sequence[Decision]) -> None:
        self.decisions.extend(decisions)
        for decision in decisions:
            if type(decision) is Evict:
                self._note_eviction(decision)
            elif type(decision) in _NAMING_PODS:
                self._pods_named += _pods_in(decision)
        kept = self.decisions
        while len(kept) > _MAX_KEPT or (self._pods_named > _MAX_PODS_NAMED and len(kept) > 1):
            self._pods_named -= _pods_in(kept.popleft())

    def note_refusal(self, refusal: Refused) -> None:
        """An eviction that did not happen stays among the decisions only."""
        eviction = self._by_seq.get(refusal.seq)
        if eviction is not None and eviction.epoch == refusal.epoch:
            self._forget(eviction.pod)
            if (replaced := self._replaced.pop(eviction.pod, None)) is not None:
                self._note_eviction(replaced)

    def _note_eviction(self, eviction: Evict) -> None:
        if (last := self._forget(eviction.pod)) is not None and last.seq != eviction.repeats:
            self._replaced[eviction.pod] = last
        self.evictions[eviction.pod] = self._by_seq[eviction.seq] = eviction
        if len(self.evictions) > _MAX_KEPT:
            self._forget(oldest := next(iter(self.evictions)))
            self._replaced.pop(oldest, None)

    def _forget(self, pod: str) -> Evict | None:
        if (last := self.evictions.pop(pod, None)) is not None:
            self._by_seq.pop(last.seq, None)
        return last


def _pods_in(decision: Decision) -> int:
    if type(decision) is Admit or type(decision) is Inadmissible:
        return len(decision.pods) + len(decision.held)
    return len(decision.held) if type(decision) is Reserve else 0
