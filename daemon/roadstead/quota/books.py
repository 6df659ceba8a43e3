"""The trees of every policy, what each workload is charged in them, and which have work to do."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from roadstead.cluster.state import Cluster
from roadstead.quota.amounts import Usage
from roadstead.quota.pending import PendingQueue, Wait
from roadstead.quota.tree import Queue
from roadstead.quota.workload import Workload

if TYPE_CHECKING:
    from roadstead.quota.policy import Policy


class Leaf(Queue):
    """A queue that workloads wait in and are charged to."""

    tree: "Tree"

    def __init__(self, name: str, parent: Queue | None = None, pending: PendingQueue | None = None) -> None:
        super().__init__(name, parent)
        self.pending = PendingQueue() if pending is None else pending
        # Lowest priority first, then the most recently admitted. Each entry ends with its workload.
        self.admitted: list[tuple[Any, ...]] = []

    @property
    def is_strict(self) -> bool:
        """Whether a head that does not fit blocks those behind it."""
        return False

    def enlist(self, workload: Workload) -> None:
        past = workload.history
        order = (past.priority, -past.admitted_ms, -past.admit_seq, past.uid or "", -past.arrival)
        workload.listing = (*order, workload)
        insort(self.admitted, workload.listing)

    def delist(self, workload: Workload) -> None:
        if workload.listing is not None:
            del self.admitted[bisect_left(self.admitted, workload.listing)]
            workload.listing = None


class Tree:
    """Queues that share quota. They are served together, and by one cycle at a time."""

    def __init__(self, policy: "Policy", root: Queue) -> None:
        self.policy = policy
        self.root = root
        self.name = f"{policy.name}/{type(root).__name__}/{root.name}"
        self.leaves = [queue for queue in root.walk() if isinstance(queue, Leaf)]
        for leaf in self.leaves:
            leaf.tree = self
        # The workloads that are being evicted, and those that wait for their victims.
        self.evicted: dict[str, Workload] = {}
        self.reserving: dict[str, Workload] = {}
        # The most that any refusal since the last flush waits for.
        self.waits_for: Wait | None = None
        self.in_flight = False
        # It was woken while in flight.
        self.recalled = False
        # The configuration has changed, and another tree has taken its place.
        self.retired = False

    def backlogged(self) -> Iterable[Leaf]:
        """At least the leaves in which something waits."""
        return self.leaves


class Books:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.trees: list[Tree] = []
        self.leaves: dict[tuple[str, str], Leaf] = {}
        self.awake: dict[Tree, None] = {}
        self.watching: dict[Wait, dict[Tree, None]] = {wait: {} for wait in Wait}

    def open(self, trees: Iterable[Tree]) -> None:
        """Start afresh. Every workload has to be entered again."""
        for tree in self.trees:
            tree.retired, tree.waits_for = True, None
        self.trees = list(trees)
        self.leaves = {(tree.policy.name, leaf.name): leaf for tree in self.trees for leaf in tree.leaves}
        self.awake = {}
        self.watching = {wait: {} for wait in Wait}

    def try_charge(self, queue: Queue, usage: Usage, sign: int = 1) -> None:
        """A charge that the open plan undoes."""
        queue.charge(usage, sign)
        self._cluster.on_rollback(lambda: queue.charge(usage, -sign))

    def wake(self, tree: Tree) -> None:
        if tree.in_flight:
            tree.recalled = True
        elif not tree.retired:
            self.awake[tree] = None

    def watch(self, tree: Tree, wait: Wait) -> None:
        if tree.waits_for is None or tree.waits_for < wait:
            self._set_watch(tree, wait)

    def flush(self, tree: Tree, ended: Wait = Wait.QUOTA) -> None:
        """It costs nothing unless something was refused that this could help."""
        if tree.waits_for is not None and tree.waits_for >= ended:
            self._set_watch(tree, None if ended is Wait.QUOTA else Wait(ended - 1))
            for leaf in tree.backlogged():
                leaf.pending.flush(ended)
            self.wake(tree)

    def retry_all(self) -> None:
        """Also reaches what earlier flushes have left parked, because of its namespace."""
        for tree in self.trees:
            if any(leaf.pending for leaf in tree.leaves):
                self.watch(tree, Wait.QUOTA)
                self.flush(tree)

    def flush_all(self, ended: Wait) -> None:
        for wait, trees in self.watching.items():
            if trees and wait >= ended:
                for tree in list(trees):
                    self.flush(tree, ended)

    def _set_watch(self, tree: Tree, wait: Wait | None) -> None:
        if tree.waits_for is not None:
            del self.watching[tree.waits_for][tree]
        tree.waits_for = wait
        if wait is not None:
            self.watching[wait][tree] = None
