"""One leaf's waiting workloads in a PendingQueue of their own, from which supposed admissions take them."""

from msgspec.structs import replace

from roadstead.queueing.entry import Request, WorkloadEntry
from roadstead.queueing.pausable import Pausable, slices
from roadstead.queueing.pending import PendingQueue
from roadstead.workloads.model import Workload
from roadstead.workloads.queue_request import order_of
from roadstead.workloads.tree import Leaf, Ordering


class Line:
    def __init__(self, leaf: Leaf) -> None:
        self.leaf = leaf
        # A strict queue orders all its entries, and not only the active ones.
        self._pending = PendingQueue(strict=True)
        self._pending.usage_of = leaf.pending.usage_of
        self.taken = 0

    def __len__(self) -> int:
        return len(self._pending)

    def __contains__(self, workload: Workload) -> bool:
        return workload.queue_key in self._pending.entries

    def fill(self) -> Pausable[None]:
        """A gated workload has no place, since it is passed over."""
        for entries in slices(list(self.leaf.pending.entries.values())):
            for entry in entries:
                if not entry.request.gated:
                    self._add(entry.key, entry.workload, entry.request)
            yield

    def head(self) -> Workload:
        workload: Workload = self._first().workload
        return workload

    def take(self) -> Workload:
        self._pending.remove(entry := self._first())
        self.taken += 1
        workload: Workload = entry.workload
        return workload

    def reorder(self, workload: Workload, ordering: Ordering) -> None:
        if (entry := self._pending.entries.get(workload.queue_key)) is not None:
            self._add(entry.key, workload, replace(entry.request, order=order_of(workload, ordering)))

    def still_waits(self, workload: Workload) -> bool:
        """In the real queue."""
        entry = self.leaf.pending.entries.get(workload.queue_key)
        return entry is not None and entry.workload is workload

    def _add(self, key: str, workload: Workload, request: Request) -> None:
        self._pending.add(WorkloadEntry(key, 0, 0, workload=workload, request=request))

    def _first(self) -> WorkloadEntry:
        entry = self._pending.first()
        assert entry is not None
        return entry
