"""The quota of a migration's reservation: what a moved pod leaves to its replacement.

The moved pod's own seat holds it until that pod has gone, and the bequest is charged from then on. So it is
never free and never counted twice. It ends when the heir has a seat, or when the reservation's claim does.
"""

from collections.abc import Iterable

from roadstead.quota.amounts import Usage, flattened
from roadstead.quota.books import Books, Leaf
from roadstead.quota.workload import Bequest, Workload


class Bequests:
    def __init__(self, books: Books) -> None:
        self._books = books
        self.by_claim: dict[str, Bequest] = {}
        # Only while the moved pod has its seat.
        self.by_donor: dict[str, Bequest] = {}
        self._by_heir: dict[str, Bequest] = {}

    def open(self, claim: str, workload: Workload, donor: str) -> None:
        if (seat := workload.seats.get(donor)) is not None and workload.leaf is not None and seat.usage:
            where = workload.history.ticket.policy, workload.leaf.name
            self.put(Bequest(claim, donor, *where, dict(seat.flavors), flattened(seat.usage)))

    def put(self, bequest: Bequest) -> None:
        self.close(self.by_claim.get(bequest.claim))
        self.by_claim[bequest.claim] = bequest
        if bequest.heir:
            self._by_heir[bequest.heir] = bequest
        if bequest.donor:
            self.by_donor[bequest.donor] = bequest
        self._charge(bequest, 1)

    def close(self, bequest: Bequest | None) -> None:
        if bequest is None:
            return
        del self.by_claim[bequest.claim]
        self.by_donor.pop(bequest.donor, None)
        self._by_heir.pop(bequest.heir, None)
        self._charge(bequest, -1)
        if (leaf := self.leaf_of(bequest)) is not None:
            self._books.flush(leaf.tree)

    def donor_left(self, key: str) -> None:
        if (bequest := self.by_donor.get(key)) is not None:
            self.put(bequest._replace(donor=""))

    def heir_seated(self, key: str) -> None:
        self.close(self._by_heir.get(key))

    def recharge(self) -> None:
        """The trees are new."""
        for bequest in self.by_claim.values():
            self._charge(bequest, 1)

    def heirs_in(self, workload: Workload) -> dict[str, Bequest]:
        return {key: self._by_heir[key] for key in sorted(self._by_heir.keys() & workload.waiting.keys())}

    def leaf_of(self, bequest: Bequest) -> Leaf | None:
        return self._books.leaves.get((bequest.policy, bequest.queue))

    def charges(self, bequests: Iterable[Bequest]) -> list[tuple[Leaf, Usage]]:
        return [(leaf, each.usage) for each in bequests if not each.donor and (leaf := self.leaf_of(each))]

    def _charge(self, bequest: Bequest, sign: int) -> None:
        for leaf, usage in self.charges([bequest]):
            leaf.charge(usage, sign)
