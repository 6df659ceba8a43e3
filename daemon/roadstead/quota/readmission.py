"""Whether a running pod may be moved. Its replacement inherits its quota, but must still be admitted."""

from roadstead.model.pod import Pod
from roadstead.quota.amounts import has_flavors_for
from roadstead.quota.workload import Seat, Workload


def would_readmit(workload: Workload, pod: Pod, seat: Seat) -> bool:
    """Whether the pod's replacement would be admitted, at the latest when the pod has left."""
    leaf = workload.leaf
    if leaf is None or workload.terms.obstacle or not leaf.pending.active:
        return False
    if not leaf.pending.admits(workload.namespace) or (
        seat.inferred and not has_flavors_for(pod, seat.flavors)
    ):
        return False
    return all(leaf.available(pair) >= 0 for pair in seat.usage)
