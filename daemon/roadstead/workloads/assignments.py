"""Gives and takes assignments and claims, and keeps the trees and the scheduling queue in step with them.

A pending member with no assignment waits here. One that has its assignment is in the scheduling queue, held
to its flavors, and is placed like any other pod unless its admission has placed it already.
"""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from msgspec.structs import replace

from roadstead.cluster.claims import Charge, Claim, ClaimKind
from roadstead.cluster.signals import FoundRunning
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.queueing.queue import SchedulingQueue
from roadstead.workloads.amounts import Flavors, Usage, add_to, is_within
from roadstead.workloads.cache import QuotaCache
from roadstead.workloads.lifecycle import Lifecycle
from roadstead.workloads.memberships import Memberships, place_key
from roadstead.workloads.model import Member, PodAssignment, Workload
from roadstead.workloads.source import WorkloadSource
from roadstead.workloads.tree import Leaf
from roadstead.workloads.updates import with_update


class Assignments:
    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        cache: QuotaCache,
        sources: Mapping[str, WorkloadSource],
        lifecycle: Lifecycle,
    ) -> None:
        self._cluster = cluster
        self._queue = queue
        self._cache = cache
        self._sources = sources
        self._lifecycle = lifecycle
        self.memberships = Memberships(cluster, sources)

    # Members with no assignment

    def wait(self, workload: Workload, member: Member) -> None:
        claim = None if member.pod.key in workload.waiting else self._cluster.claims.get(member.pod.key)
        if claim is not None and claim.kind is ClaimKind.NOMINATION:
            # It leaves the scheduling queue, so no attempt of its own would ever give that room up.
            self._cluster.release(member.pod.key)
        self.keep_waiting(workload, member)

    def keep_waiting(self, workload: Workload, member: Member) -> None:
        """A member that was waiting before a snapshot keeps any nomination that it had then."""
        key = member.pod.key
        if (old := workload.waiting.get(key)) is not None:
            _count_shape(workload, old, -1)
        workload.waiting[key] = member
        _count_shape(workload, member, 1)
        self._queue.remove(key)

    def stop_waiting(self, workload: Workload, key: str) -> None:
        if (member := workload.waiting.pop(key, None)) is not None:
            _count_shape(workload, member, -1)

    # Assignments

    def give(self, workload: Workload, key: str, assignment: PodAssignment) -> None:
        """To a member, in place of any that it has, or else as an unfilled one."""
        old, member = workload.assignments.get(key), workload.members.get(key)
        if workload.admission is None:
            self._lifecycle.find_running(workload, member.pod if member else None)
        workload.assignments[key] = assignment
        if workload.listing is None:
            self.relist(workload)
        if old is None or old.usage != assignment.usage:
            self._charge(workload, assignment.usage, 1)
            self._charge(workload, old.usage if old else {}, -1)
        if member is None:
            workload.unfilled.setdefault(assignment.pod_set, {})[key] = None
            return
        self.stop_waiting(workload, key)
        self.discharge(self._cache.by_beneficiary.get(key))
        if not member.pod.node_name:
            pod = with_update(member.pod, workload.spec.updates.get(member.pod_set))
            self._queue.put(self.memberships.as_placed(workload, assignment.pod_set, pod, assignment.flavors))

    def assign(self, workload: Workload, member: Member, flavors: Flavors, *, inferred: bool = False) -> None:
        usage = workload.usage_of(member.pod, flavors)
        self.give(workload, member.pod.key, PodAssignment(member.pod_set, flavors, usage, inferred))

    def assign_as_found(self, workload: Workload, member: Member) -> None:
        """A pod that has a node uses quota, whether or not anyone admitted it."""
        flavors: Flavors = {}
        if workload.leaf is not None:
            placed = self._cluster.placed.get(member.pod.key, member.pod)
            node = self._cluster.nodes.get(placed.node_name)
            flavors = self._sources[workload.policy].flavors_found(
                workload, placed, node.labels if node else {}
            )
        granted = workload.spec.granted.get(member.pod_set, {})
        self.assign(workload, member, {**flavors, **granted}, inferred=True)
        self._cluster.changes.append(FoundRunning(member.pod.key))

    def fill(self, workload: Workload, member: Member) -> bool:
        """The member takes an unfilled assignment of its pod set, with any room that is held for it."""
        unfilled, key = workload.unfilled.get(member.pod_set), member.pod.key
        if not unfilled or workload.is_evicting:
            return False
        is_placed = key in self._cluster.placed
        meant = place_key(workload, member.pod_set, member.pod)
        fitting = (
            one
            for one in chain([meant] if meant in unfilled else [], unfilled)
            if is_placed or covers(workload, workload.assignments[one], member.pod)
        )
        if (taken := next(fitting, None)) is None:
            return False
        held = self._cluster.claims.get(taken)
        old = workload.assignments[key] = workload.assignments.pop(taken)
        self._forget_unfilled(workload, taken, old)
        self.drop_hold(key)
        self.assign(workload, member, old.flavors, inferred=old.inferred)
        # Room that was found for the template may not suit a pod that asks for other amounts.
        if held is not None and not is_placed and workload.assignments[key].usage == old.usage:
            self.hold(workload, member.pod.on(held.pod.node_name, held.pod.allocations))
        return True

    def vacate(self, workload: Workload, pod: Pod, *, keeps_place: bool) -> None:
        """Keep a departed member's assignment for its replacement and, under a topology, its place."""
        assignment = workload.assignments.pop(key := pod.key)
        unfilled = place_key(workload, assignment.pod_set, pod) or f"{workload.key}#{key}"
        self._hand_on(key)
        while unfilled in workload.assignments:
            unfilled += "+"
        workload.assignments[unfilled] = assignment
        workload.unfilled.setdefault(assignment.pod_set, {})[unfilled] = None
        if keeps_place and (place := self.memberships.vacated_place(workload, assignment, pod)):
            self.hold(workload, replace(place, key=unfilled))

    def take(self, workload: Workload, key: str) -> None:
        """A member that is still pending goes back to waiting."""
        assignment = workload.assignments.pop(key)
        self._charge(workload, assignment.usage, -1)
        self._hand_on(key)
        self._forget_unfilled(workload, key, assignment)
        workload.running.discard(key)
        workload.ready.discard(key)
        if (member := workload.members.get(key)) is not None and key not in self._cluster.placed:
            self.drop_hold(key)
            self.wait(workload, member)
        if not workload.assignments:
            self._lifecycle.end_admission(workload)
            workload.usage = {}
            self.relist(workload)

    def take_unfilled(self, workload: Workload, down_to: int = 0) -> None:
        """Those of a pod set that has more assignments than pods go first."""
        if len(workload.assignments) <= down_to or not workload.unfilled:
            return
        sizes = {pod_set.name: pod_set.size for pod_set in workload.spec.sets}
        spare = dict.fromkeys(workload.unfilled, 0)
        if down_to and len(spare) > 1:
            for name in spare:
                spare[name] = sum(one.pod_set == name for one in workload.assignments.values()) - sizes.get(
                    name, 0
                )
        while len(workload.assignments) > down_to and workload.unfilled:
            name = max(sorted(workload.unfilled), key=spare.__getitem__)
            spare[name] -= 1
            self.take(workload, next(reversed(workload.unfilled[name])))

    # Claims

    def hold(self, workload: Workload, placed: Pod, charge: Charge | None = None) -> None:
        """Room for a member or placeholder. It keeps any quota that is reserved for that."""
        old = workload.reserved.get(placed.key)
        self._cluster.claim(
            Claim(ClaimKind.HOLD, placed, workload.key, charge=charge or (old.charge if old else None))
        )

    def drop_hold(self, key: str) -> None:
        if (claim := self._cluster.claims.get(key)) is not None and claim.kind is ClaimKind.HOLD:
            self._cluster.release(key)

    def lose_room(self, workload: Workload, hold: Claim) -> None:
        """A claim with no node still holds its quota."""
        if hold.charge is None:
            self._cluster.release(hold.pod.key)
        else:
            self.hold(workload, hold.pod.on(""))

    def end_reservation(self, workload: Workload, keep: Mapping[str, object] = {}) -> None:
        """Those that have their assignments by now keep their room."""
        for key in sorted(workload.reserved.keys() - keep.keys()) if workload.reserved else ():
            if key in workload.assignments:
                self._cluster.recharge(key, None)
            else:
                self._cluster.release(key)

    def discharge(self, claim: Claim | None) -> None:
        if claim is not None:
            self._cluster.recharge(claim.pod.key, None)

    def leave_quota(self, workload: Workload, moved: str, claim: str) -> None:
        """The moved pod's quota passes to its reservation, so that it is never free nor counted twice."""
        assignment, leaf = workload.assignments.get(moved), workload.leaf
        if assignment is not None and assignment.usage and leaf is not None and claim in self._cluster.claims:
            charge = Charge(
                workload.policy,
                leaf.name,
                assignment.pod_set,
                assignment.flavors,
                assignment.usage,
                moved,
                workload.status.queued_ms,
            )
            self._cluster.recharge(claim, charge)

    # Leaves

    def move(self, workload: Workload, leaf: Leaf | None) -> None:
        """Charge it to this leaf from now on."""
        self._delist(workload)
        if workload.leaf is not None:
            self._cache.charge(workload.leaf, workload.usage, -1)
        workload.leaf = leaf
        if leaf is not None:
            self._cache.charge(leaf, workload.usage, 1)
            self.relist(workload)
        for key, assignment in list(workload.assignments.items()):
            if (member := workload.members.get(key)) is None:
                continue
            placed = self._cluster.placed.get(key)
            # A node that has gone no longer tells the flavors, and the earlier guess was better informed.
            if (
                assignment.inferred
                and placed
                and (placed.node_name in self._cluster.nodes or not assignment.flavors)
            ):
                self.assign_as_found(workload, member)
            elif not member.pod.node_name:
                self.give(workload, key, assignment)

    def relist(self, workload: Workload) -> None:
        """Its priority, its admission or its eviction has changed."""
        self._delist(workload)
        leaf = workload.leaf
        if leaf is not None and workload.admission is not None and workload.assignments:
            workload.listing = listing_of(workload)
            leaf.enlist(workload.listing)
            if workload.is_evicting:
                leaf.tree.evicting.add(workload.key)
            self._cache.note_change(leaf.tree)

    def _delist(self, workload: Workload) -> None:
        if workload.leaf is not None and workload.listing is not None:
            workload.leaf.delist(workload.listing)
            workload.leaf.tree.evicting.discard(workload.key)
        workload.listing = None

    def _hand_on(self, moved: str) -> None:
        if (claim := self._cache.by_source.get(moved)) is not None and claim.charge is not None:
            self._cluster.recharge(claim.pod.key, replace(claim.charge, source=""))

    def _charge(self, workload: Workload, usage: Usage, sign: int) -> None:
        add_to(workload.usage, usage, sign)
        if workload.leaf is not None and usage:
            self._cache.charge(workload.leaf, usage, sign)

    def _forget_unfilled(self, workload: Workload, key: str, assignment: PodAssignment) -> None:
        unfilled = workload.unfilled.get(assignment.pod_set, {})
        if key in unfilled:
            del unfilled[key]
            self.drop_hold(key)
            if not unfilled:
                del workload.unfilled[assignment.pod_set]


def covers(workload: Workload, assignment: PodAssignment, pod: Pod) -> bool:
    """Whether the pod can have the assignment with no further admission."""
    is_lenient = assignment.inferred or workload.spec.trades_assignments or not workload.policy
    has_flavors = is_lenient or workload.has_flavors_for(pod, assignment.flavors)
    return has_flavors and is_within(workload.usage_of(pod, assignment.flavors), assignment.usage)


def _count_shape(workload: Workload, member: Member, sign: int) -> None:
    shape = member.pod_set, likeness_of(member.pod)
    if count := workload.waiting_shapes.get(shape, 0) + sign:
        workload.waiting_shapes[shape] = count
    else:
        del workload.waiting_shapes[shape]


def listing_of(workload: Workload) -> tuple[Any, ...]:
    """Its entry among its leaf's admitted workloads."""
    status, admission = workload.status, workload.admission
    assert admission is not None
    return status.priority, -admission.at_ms, -admission.seq, status.uid or "", -status.arrival, workload
