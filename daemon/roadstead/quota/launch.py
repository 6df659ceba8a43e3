"""A gang that has been admitted and has yet to start, as those who place its members see it."""

from collections import Counter
from collections.abc import Collection, Container
from typing import NamedTuple

from roadstead.quota.workload import JOB, Workload


class Launch(NamedTuple):
    # The role of each member that has a seat but no node.
    roles: dict[str, str]
    # How many more must get nodes at once, in all and of each role.
    needed: int
    needed_by_role: Counter[str]

    def is_met_by(self, keys: Collection[str]) -> bool:
        return len(keys) >= self.needed and self.needed_by_role <= Counter(self.roles[key] for key in keys)


def is_launching(workload: Workload) -> bool:
    return workload.history.unlaunched > 0 and not workload.history.evicted


def launch_of(workload: Workload, placed: Container[str]) -> Launch | None:
    """None if its members no longer have to wait for each other."""
    terms, seats = workload.terms, workload.seats
    roles = {key: seat.role for key, seat in seats.items() if key in workload.members and key not in placed}
    present = Counter(seat.role for key, seat in seats.items() if key in placed)
    needed = terms.size - present.total()
    if terms.sets and terms.kind != JOB:
        # The pods that are yet to come may be made by those that are here, as a driver makes its workers.
        needed -= len(seats) - workload.occupied
    launch = Launch(roles, needed, Counter(terms.role_sizes) - present)
    # A lone pod is polled too, since an attempt of its own would preempt past its queue's policy.
    return launch if workload.is_lone or not all(launch.is_met_by([key]) for key in roles) else None
