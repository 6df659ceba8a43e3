"""The reservations that stand, and what they mean for everybody else's attempts.

A reservation's room is claimed on top of the pods that it waits for, so filters keep everything off it. Work
that may *pass* it has those claims lifted for the length of its attempt.

Its quota is not charged, or its queue would seem to borrow and lose running work for it. Instead, an attempt
that must respect it is made without the quota that the holder will need when it is due.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from roadstead.backfill.waiters import Waiter, Waiters, key_of, name_of
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.context import Context
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.quota.controller import Quota
from roadstead.wire.times import unix_ms
from roadstead.workloads.amounts import Usage, add_to, total
from roadstead.workloads.denials import Awaits, Cause, Denial, Need
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.run_times import RunTimes
from roadstead.workloads.stated_times import Work
from roadstead.workloads.tree import Leaf, Queue, Tree
from roadstead_schemas.decisions import Reserve

# Pods end a little after their time, and the holder then needs its turn.
_GRACE_MS = 60_000


@dataclass(slots=True, eq=False)
class Reservation:
    decision: Reserve
    holder: Waiter
    # Unix times: when its room should be free, and when it is planned again if the holder has not started.
    due_ms: int
    expires_ms: int
    claims: list[Claim]
    usage: Usage
    # The keys of the workloads of the holder's tree that are expected to end by then.
    leavers: set[str]
    # What the holder asked for, to tell when that changes.
    terms: object
    # The one whose quota it withholds, which outlasts the holder's place in it.
    tree: Tree | None

    @property
    def nodes(self) -> set[str]:
        return {claim.pod.node_name for claim in self.claims}


class Reservations:
    def __init__(self, context: Context, quota: Quota, run_times: RunTimes, waiters: Waiters) -> None:
        self._cluster, self._clock = context.cluster, context.clock
        self._quota, self._run_times, self._waiters = quota, run_times, waiters
        # By the holder's key in the scheduling queue.
        self.standing: dict[str, Reservation] = {}
        quota.hints.withheld = self._withheld_by

    # Changes

    def adopt(self, decision: Reserve) -> Reservation | None:
        if (holder := self._waiters.named(decision.kind, decision.workload)) is None:
            return None
        if decision.due is None:
            self.end(holder.key)
            return None
        work, due_ms, claims, usage = holder.work, unix_ms(decision.due), list[Claim](), Usage()
        pods = _pods_by_set(work)
        for index, seat in enumerate(one for one in decision.held if one.pod_set in pods):
            pod = replace(pods[seat.pod_set], key=f"{name_of(work)}/reserved-{decision.kind}-{index}")
            claims.append(Claim(ClaimKind.ADVANCE, pod.on(seat.node, Allocations.of(seat)), holder.key))
            if isinstance(work, Workload):
                add_to(usage, work.usage_of(pod, decision.flavors.get(seat.pod_set, {})))
        if (old := self.standing.get(holder.key)) is not None:
            self._release(old.claims[len(claims) :])
        for claim in claims:
            self._cluster.claim(claim)
        tree = holder.leaf.tree if holder.leaf else None
        leaves = tree.leaves if tree and usage else ()
        admitted = (listing[-1] for leaf in leaves for listing in leaf.admitted)
        leavers = {one.key for one in admitted if self.ends_by(one, due_ms)}
        reservation = Reservation(
            decision, holder, due_ms, due_ms + _GRACE_MS, claims, usage, leavers, self.terms_of(work), tree
        )
        self.standing[holder.key] = reservation
        self._restate(reservation)
        return reservation

    def end(self, key: str) -> None:
        if (reservation := self.standing.pop(key, None)) is not None:
            self._release(reservation.claims)
            self._restate(reservation)

    def count_in(self, workload: Workload) -> None:
        """It has just been admitted."""
        for reservation in self._in_tree_of(workload.leaf, self.standing.values()):
            is_leaver = self.ends_by(workload, reservation.due_ms)
            (reservation.leavers.add if is_leaver else reservation.leavers.discard)(workload.key)

    def terms_of(self, work: Work) -> object:
        if isinstance(work, Pod):
            return work.uid, likeness_of(work)
        templates = [likeness_of(each.template) for each in work.spec.sets]
        groups = self._quota.store.assignments.memberships.digest(work)
        return work, work.leaf, work.priority, work.wanted, templates, groups

    # Attempts

    def attempt(self, work: Work, find: Callable[[], Result], afresh: Callable[[], Result]) -> Result:
        """Unlike `afresh`, `find` may go by an earlier look at the quota."""
        passed = self.passed_by(work)
        binding = [one for one in self.standing.values() if one not in passed]
        if isinstance(work, Workload) and (withholding := self._withholding(work, binding)):
            find = partial(self._within_quota, work, withholding, afresh)
        # Even work that may pass leaves reserved room alone, if it does as well elsewhere.
        is_holder = any(one.holder.key == key_of(work) for one in passed)
        result = None if is_holder else find()
        if result is None or (passed and _lacks_nodes(work, result)):
            with self.lifted(passed):
                result = find()
        if (
            isinstance(result, Denial)
            and result.no_room
            and (text := self.remark(result.no_room.pod, binding))
        ):
            return result._replace(detail=f"{result.detail.removesuffix('.')}.{text}")
        return result

    def passed_by(self, work: Work) -> list[Reservation]:
        if not self.standing or self._has_been_promised_room(work):
            return list(self.standing.values())
        length_ms = self._run_times.length_ms(work)
        ends_ms = None if length_ms is None else self._clock.wall_ms + length_ms
        return [
            one
            for key, one in self.standing.items()
            if key == key_of(work)
            or work.priority > one.holder.priority
            or (ends_ms is not None and ends_ms <= one.due_ms)
            or (isinstance(work, Workload) and self._comes_first(work, one))
        ]

    @contextmanager
    def lifted(self, reservations: Iterable[Reservation]) -> Iterator[None]:
        """A plan without their claims."""
        with self._cluster.plan():
            for reservation in reservations:
                self._release(reservation.claims)
            yield

    def lifted_for(self, work: Work) -> AbstractContextManager[None]:
        return self.lifted(self.passed_by(work))

    def end_on_trial(self, key: str) -> None:
        """Until the open plan is undone."""
        if key in self.standing:
            # The order of those that stand is restored too.
            self._cluster.on_rollback(partial(self.standing.update, dict(self.standing)))
            self._cluster.on_rollback(self.standing.clear)
            self._release(self.standing.pop(key).claims)

    def remark(self, pod: Pod, reservations: Collection[Reservation] | None = None) -> str:
        """For the end of a message about a pod that fits nowhere, if reserved room is what it lacks."""
        nodes = self._cluster.nodes
        for one in self.standing.values() if reservations is None else reservations:
            held = (nodes[name] for name in one.nodes if name in nodes and one.holder.key != pod.key)
            if any(all(amount <= node.free(name) for name, amount in pod.shape.demand) for node in held):
                return f" Room is reserved for {name_of(one.holder.work)}."
        return ""

    def ends_by(self, work: Work, due_ms: int) -> bool:
        return (end := self._run_times.end_of(work)) is not None and end.expected_ms <= due_ms

    def _has_been_promised_room(self, work: Work) -> bool:
        """By victims, by a move or by its admission, any of which a reservation must not undo."""
        if isinstance(work, Workload):
            return work.holds_quota or (bool(work.assignments) and not work.is_whole)
        workload = self._quota.workloads.of_pod.get(work.key)
        if workload is not None and (workload.policy or len(workload.running) < workload.spec.size):
            return True
        return bool(self._cluster.claims_open_to(work))

    def _comes_first(self, workload: Workload, reservation: Reservation) -> bool:
        """By a guarantee that the holder would be borrowing, or by a fair share."""
        holder = reservation.holder.work
        if not (isinstance(holder, Workload) and self._in_tree_of(workload.leaf, [reservation])):
            return False
        if self._is_guaranteed(workload, reservation) and not _is_within_guarantee(
            holder.leaf, workload.leaf, reservation.usage
        ):
            return True
        return self._quota.policies[workload.policy].has_better_share(workload, holder, self._quota.planner)

    def _is_guaranteed(self, workload: Workload, reservation: Reservation) -> bool:
        """Whether its guarantee, apart from the holder's, covers all that they both want."""
        if workload.leaf is reservation.holder.leaf:
            return False
        demand: dict[str, int] = {}
        for pod in self._quota.planner.asks(workload)[-1].pods:
            for name, amount in workload.spec.demand_of(pod).items():
                demand[name] = demand.get(name, 0) + amount
        usage = {pair: demand[pair[1]] for pair in reservation.usage if pair[1] in demand}
        return _is_within_guarantee(workload.leaf, reservation.holder.leaf, usage)

    # Quota

    def _withholding(self, workload: Workload, binding: list[Reservation]) -> list[Reservation]:
        return [
            one for one in self._in_tree_of(workload.leaf, binding) if not self._is_guaranteed(workload, one)
        ]

    def _within_quota(
        self, workload: Workload, withholding: list[Reservation], find: Callable[[], Result]
    ) -> Result:
        leaf, behind = workload.leaf, tuple(one.decision.seq for one in withholding)
        assert leaf is not None
        with self._cluster.plan():
            self._quota.cache.charge(leaf, self._withheld_by(leaf, behind), 1)
            result = find()
        reserved = Denial(Cause.Reserved, (name_of(withholding[0].holder.work),))
        if isinstance(result, Denial):
            needs = [need._replace(behind=behind) for need in result.needs]
            would_fit = any(need.awaits is Awaits.QUOTA and leaf.has_room(need.usage) for need in needs)
            if would_fit and result.cause is Cause.InsufficientQuota:
                return reserved._replace(needs=needs, unplaced=result.unplaced)
            return result._replace(needs=needs)
        if not result.waits:
            return result
        # Victims are chosen again, so that none is evicted for the quota that is only reserved.
        usage, result = result.usage(workload), find()
        if isinstance(result, Proposal) and not result.waits:
            return reserved._replace(needs=[Need(Awaits.QUOTA, usage, behind)])
        return result

    def _withheld_by(self, leaf: Leaf, behind: tuple[int, ...]) -> Usage:
        """How much of what the leaf could use now would be missed when these reservations are due."""
        reservations = [one for one in self.standing.values() if one.decision.seq in behind]
        reservations = sorted(self._in_tree_of(leaf, reservations), key=lambda one: one.due_ms)
        now = {pair: leaf.available(pair) for one in reservations for pair in one.usage}
        workloads, withheld, gone = self._quota.workloads.by_key, Usage(), set[str]()
        with self._cluster.plan():
            for one in reservations:
                assert one.holder.leaf is not None
                freed: dict[Leaf, list[Usage]] = {}
                for key in one.leavers - gone:
                    if (leaver := workloads.get(key)) and leaver.leaf:
                        freed.setdefault(leaver.leaf, []).append(leaver.usage)
                gone |= one.leavers
                for their_leaf, usages in freed.items():
                    self._quota.cache.charge(their_leaf, total(usages), -1)
                self._quota.cache.charge(one.holder.leaf, one.usage, 1)
                for pair, free in now.items():
                    if (then := max(leaf.available(pair), 0)) < free:
                        withheld[pair] = max(int(free - then), withheld.get(pair, 0))
        return withheld

    def _in_tree_of(self, leaf: Leaf | None, reservations: Iterable[Reservation]) -> list[Reservation]:
        """Those that hold quota there."""
        holding = ((one, one.holder.leaf) for one in reservations if one.usage)
        return [one for one, its_leaf in holding if leaf and its_leaf and its_leaf.tree is leaf.tree]

    def _release(self, claims: Iterable[Claim]) -> None:
        for claim in claims:
            if claim.pod.key in self._cluster.claims:
                self._cluster.release(claim.pod.key)

    def _restate(self, reservation: Reservation) -> None:
        if isinstance(work := reservation.holder.work, Workload):
            work.has_reservation = work.queue_key in self.standing
            self._quota.store.follow_up(work)
        if reservation.tree is not None:
            self._quota.cache.note_change(reservation.tree)


def _pods_by_set(work: Work) -> dict[str, Pod]:
    if isinstance(work, Pod):
        return {"": work}
    templates = {each.name: each.template for each in work.spec.sets}
    return templates | {member.pod_set: member.pod for member in reversed(work.waiting.values())}


def _lacks_nodes(work: Work, result: Result) -> bool:
    """Whether more room could make the attempt go better."""
    if isinstance(result, Denial):
        return result.rejection is not None or bool(result.unplaced)
    most = 1 if isinstance(work, Pod) or work.assignments else max(work.spec.size, len(work.waiting))
    return result.waits or len(result.placements) < most


def _is_within_guarantee(leaf: Queue | None, rival: Queue | None, usage: Usage) -> bool:
    """Whether this much more fits the guarantee of the leaf, or of a queue above it and not the rival."""
    apart = (queue for queue in leaf.path if queue not in rival.path) if leaf and rival else ()
    return any(
        pairs and all(queue.excess(pair) + usage[pair] <= 0 for pair in pairs)
        for queue in apart
        for pairs in [usage.keys() & queue.guaranteed.keys()]
    )
