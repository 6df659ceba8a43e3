"""Whether a running pod may be moved. Its replacement has to queue like any newcomer."""

from collections.abc import Mapping

from roadstead.quota.books import Leaf
from roadstead.quota.workload import Seat, Workload


def would_readmit(workload: Workload, seat: Seat, workloads: Mapping[str, Workload]) -> bool:
    """Whether the pod's replacement would be admitted, at the latest when the pod has left."""
    leaf = workload.leaf
    if leaf is None or workload.terms.obstacle or not leaf.pending.active:
        return False
    if not leaf.pending.admits(workload.namespace) or _is_blocked(leaf, workload, workloads):
        return False
    if any(len(each.pending) for each in leaf.tree.leaves):
        # A rival might get the quota that the pod gives back.
        return leaf.has_room(seat.usage)
    return all(leaf.available(pair) >= 0 for pair in seat.usage)


def _is_blocked(leaf: Leaf, workload: Workload, workloads: Mapping[str, Workload]) -> bool:
    head = leaf.pending.head() if leaf.is_strict else None
    return head is not None and workloads[head].priority >= workload.priority
