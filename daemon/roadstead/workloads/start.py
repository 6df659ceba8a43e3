"""A gang that has been admitted and has yet to start, as those who place its members see it."""

from collections import Counter
from collections.abc import Collection, Container
from typing import NamedTuple

from roadstead.workloads.model import Workload
from roadstead.workloads.status import Starting


class Start(NamedTuple):
    # The pod set of each member that has an assignment but no node.
    pod_sets: dict[str, str]
    # How many more must get nodes at once, in all and of each pod set.
    needed: int
    set_sizes: Counter[str]

    def is_met_by(self, keys: Collection[str]) -> bool:
        return len(keys) >= self.needed and self.set_sizes <= Counter(self.pod_sets[key] for key in keys)


def start_of(workload: Workload, placed: Container[str]) -> Start | None:
    """None if its members no longer have to wait for each other."""
    if not isinstance(workload.status.state, Starting):
        return None
    spec, sets = workload.spec, {key: one.pod_set for key, one in workload.assignments.items()}
    present = Counter(name for key, name in sets.items() if key in placed)
    needed = spec.size - present.total()
    if spec.sets and spec.is_staged:
        # The pods that are yet to come may be made by those that are here, as a driver makes its workers.
        needed -= len(sets) - workload.filled
    pending = {key: name for key, name in sets.items() if key in workload.members and key not in placed}
    start = Start(pending, needed, Counter(spec.set_sizes) - present)
    # A lone pod is included, since an attempt of its own would preempt past its queue's policy.
    return start if workload.is_lone or not all(start.is_met_by([key]) for key in pending) else None
