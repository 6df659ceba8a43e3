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
                if entry.request.gated:
                    continue
                # An entry is filed under its share, if it has one, and the real entry's may change.
                self._pending.add(_copy(entry, entry.request) if self._pending.usage_of else entry)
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
        entry = self._pending.entries.get(workload.queue_key)
        if entry is not None and not entry.request.gated:
            self._pending.add(_copy(entry, replace(entry.request, order=order_of(workload, ordering))))

    def still_waits(self, workload: Workload) -> bool:
        """In the real queue."""
        entry = self.leaf.pending.entries.get(workload.queue_key)
        return entry is not None and entry.workload is workload

    def _first(self) -> WorkloadEntry:
        entry = self._pending.first()
        assert entry is not None
        return entry


def _copy(entry: WorkloadEntry, request: Request) -> WorkloadEntry:
    return WorkloadEntry(entry.key, 0, 0, workload=entry.workload, request=request)
