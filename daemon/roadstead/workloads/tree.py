"""The quota tree: the one accounting that every policy shares.

For each pair, a queue has what it is `guaranteed`, a `ceiling` that it may not pass, a part of its
guarantee that it has `held` back from its siblings, and its `usage`. It passes the usage above what it
holds on to its parent. A missing ceiling is no limit; anything else that is missing is zero.
"""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from fractions import Fraction
from math import inf
from typing import Any, NamedTuple

from roadstead.queueing.pending import PendingQueue
from roadstead.workloads.amounts import Pair, Usage


class Ordering(NamedTuple):
    """What a leaf adds to a workload's place in its queue."""

    # These are compared before and after its priority.
    lead: tuple[Any, ...] = ()
    tie: tuple[Any, ...] = ()
    # Whatever else its verdict depends on.
    likeness: Hashable = None


class Recount(NamedTuple):
    """What a change to one workload means for the others of its leaf."""

    # Those whose ordering or verdict may have changed.
    others: Sequence[Any] = ()
    changes_quota: bool = False


_PLAIN, _NO_NEWS = Ordering(), Recount()


class Queue:
    """A leaf or an inner node. Its policy sets the limits, and may subclass it to keep more."""

    # In fair sharing among its siblings.
    weight = Fraction(1)

    def __init__(self, name: str, parent: "Queue | None" = None) -> None:
        self.name = name
        self.parent = parent
        self.children: list[Queue] = []
        # From this queue up to the root.
        self.path: tuple[Queue, ...] = (self, *parent.path) if parent else (self,)
        self.guaranteed: Usage = {}
        self.ceiling: Usage = {}
        self.held: Usage = {}
        self.usage: Usage = {}
        if parent is not None:
            parent.children.append(self)

    def walk(self) -> Iterator["Queue"]:
        """This queue and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def charge(self, usage: Mapping[Pair, int], sign: int = 1) -> None:
        for pair, amount in usage.items():
            change = sign * amount
            for queue in self.path:
                before = queue.usage.get(pair, 0)
                queue.usage[pair] = before + change
                if queue.held and (held := queue.held.get(pair)):
                    change = max(before + change, held) - max(before, held)

    @contextmanager
    def charged(self, usage: Usage, sign: int = 1) -> Iterator[None]:
        self.charge(usage, sign)
        try:
            yield
        finally:
            self.charge(usage, -sign)

    def available(self, pair: Pair) -> float:
        """An exact integer, or infinite. It is negative after a cut in quota."""
        room = inf
        for queue in reversed(self.path):
            usage = queue.usage.get(pair, 0)
            if queue.held:
                room += max(0, queue.held.get(pair, 0) - usage)
            if (ceiling := queue.ceiling.get(pair)) is not None and ceiling - usage < room:
                room = ceiling - usage
        return room

    def capacity(self, pair: Pair) -> float:
        """What would be available if nothing ran."""
        room = inf
        for queue in reversed(self.path):
            room = min(room + queue.held.get(pair, 0), queue.ceiling.get(pair, inf))
        return room

    def has_room(self, usage: Usage) -> bool:
        return all(amount <= self.available(pair) for pair, amount in usage.items())

    def excess(self, pair: Pair) -> int:
        """How far the usage is above the guarantee, or minus how far below."""
        return self.usage.get(pair, 0) - self.guaranteed.get(pair, 0)


class Leaf(Queue):
    """A queue that workloads wait in and are charged to."""

    tree: "Tree"
    # An inactive queue takes and counts workloads, but is not served.
    is_active = True

    def __init__(self, name: str, parent: Queue | None = None, pending: PendingQueue | None = None) -> None:
        super().__init__(name, parent)
        self.pending = PendingQueue() if pending is None else pending
        # Lowest priority first, then the most recently admitted. Each entry ends with its workload.
        self.admitted: list[tuple[Any, ...]] = []

    @property
    def is_disused(self) -> bool:
        """Whether it was created for workloads that have all gone."""
        return False

    def ordering_of(self, workload: Any) -> Ordering:
        return _PLAIN

    def recount(self, workload: Any, *, waits: bool) -> Recount:
        """The workload has come, changed or left."""
        return _NO_NEWS

    def selects(self, namespace: str) -> bool:
        return True

    def enlist(self, listing: tuple[Any, ...]) -> None:
        insort(self.admitted, listing)

    def delist(self, listing: tuple[Any, ...]) -> None:
        del self.admitted[bisect_left(self.admitted, listing)]


class Tree:
    """Queues that share quota, and so are served together."""

    def __init__(self, policy: str, root: Queue) -> None:
        self.policy = policy
        self.root = root
        self.name = f"{policy}/{type(root).__name__}/{root.name}"
        self.leaves = [queue for queue in root.walk() if isinstance(queue, Leaf)]
        for leaf in self.leaves:
            leaf.tree = self
        # The keys of the workloads that wait in it, that are being evicted, and that hold quota for later.
        self.pending: set[str] = set()
        self.evicting: set[str] = set()
        self.reserving: set[str] = set()
        # What claims hold of it.
        self.claimed: Usage = {}
        # It grows with every change that is no mere trial.
        self.revision = 0

    def create_leaf(self, name: str) -> Leaf | None:
        """A leaf that it does not have, if its policy creates such leaves on demand."""
        return None

    def remove_leaf(self, leaf: Leaf) -> None:
        """One that `create_leaf` gave."""
