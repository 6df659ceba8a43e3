"""An attempt in its turn: the work that waits ahead is tried first, and keeps what it gets.

Pods go in the order of the scheduling queue, and each tree's own policy orders its workloads, as in a cycle.
Work that needs victims gets claims. The victims then leave, and all that still wait are served once more.
"""

import dataclasses
import heapq
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack
from enum import Flag, auto
from functools import partial
from typing import NamedTuple

from roadstead.backfill.waiters import key_of
from roadstead.cluster.claims import Charge, Claim, ClaimKind
from roadstead.explain.due import Due, DueLine
from roadstead.explain.rivals import Rivals
from roadstead.explain.trials import Subject, Trial
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import PodEntry, WorkloadEntry
from roadstead.quota.policy import FoundT, Service
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.stated_times import Work
from roadstead.workloads.tree import Leaf, Tree

# Attempts on those ahead of it, and on those behind, which matter only if they preempt.
MAX_AHEAD, _MAX_BEHIND = 200, 50
_MAX_PASSES = 6


class Freed(Flag):
    """What a change gives to others, which decides who among the parked is woken."""

    ROOM = auto()
    QUOTA = auto()


_NOTHING = Freed(0)


class Turn(NamedTuple):
    subject: Subject
    # None if its turn never comes.
    trial: Trial | None
    # Those that start before it.
    started: list[Work]
    # The refused heads of the strict queues in its tree.
    heads: list[Workload]
    # Those that would preempt others meanwhile. What the victims leave goes to whoever is woken first.
    preempting: list[Work]
    # One that would preempt it as soon as it had started.
    preemptor: Work | None
    # False if more waits ahead than could be tried.
    is_certain: bool
    attempts_left: int

    @property
    def is_placed(self) -> bool:
        return self.trial is not None and bool(self.trial.placed)


def take_turn(
    rivals: Rivals,
    subject: Subject,
    freed: Freed = _NOTHING,
    *,
    ahead: int = MAX_AHEAD,
    behind: int = _MAX_BEHIND,
) -> Turn:
    """In the open plan, which afterwards has all that start on their nodes. The numbers bound attempts."""
    return _Serving(rivals, subject, freed, ahead, behind).run()


class _Serving:
    """The `Turns` of the policies, with results that are carried out in the open plan."""

    # The caller reports that hindrance, and asks what follows once it is over.
    blocks_admission = False

    def __init__(self, rivals: Rivals, subject: Subject, freed: Freed, ahead: int, behind: int) -> None:
        self._rivals, self._subject, self._ahead, self._behind = rivals, subject, ahead, behind
        self._trials, self._engine, self._cluster = rivals.trials, rivals.trials.engine, rivals.trials.cluster
        self._quota, self._view = self._trials.quota, self._engine.view
        self._due, self._has_more_room = Due(rivals, requeued=Freed.QUOTA in freed), Freed.ROOM in freed
        self._trial: Trial | None = None
        self._started: list[Work] = []
        self._started_before: list[Work] = []
        self._evicting: dict[str, Work] = {}
        self._is_certain = True
        # The workloads that differ from those in the queues: the subject, and those that have claims now.
        self._changed = {subject.key: rivals.entry_for(subject.workload)} if subject.workload else {}
        # The rest is of one pass.
        self._has_had_turn = False
        self._lines: dict[Leaf, DueLine] = {}
        self._refused: set[Hashable] = set()
        self._preempting: list[tuple[Work, Proposal]] = []

    def run(self) -> Turn:
        subject, first_change = self._subject, 0
        real = self._engine.queue.find(subject.key)
        if isinstance(real, WorkloadEntry) and real.workload is not subject.workload:
            self._due.note_departure(real)
        if (
            (own := subject.workload)
            and own.leaf
            and own.leaf.pending.is_strict
            and self._quota.is_imagined(own)
        ):
            # Any change to the line of a strict queue is news to its tree.
            self._quota.note_change(own.leaf.tree)
        for _ in range(_MAX_PASSES):
            if self._has_more_room:
                self._quota.note_room()
                self._due.offer(self._cluster.changes[first_change:])
            self._has_had_turn, self._refused, self._preempting, self._lines = False, set(), [], {}
            with ExitStack() as services:
                self._serve(services)
            first_change, self._has_more_room = len(self._cluster.changes), True
            if subject.key in self._rivals.started or not self._remove_victims():
                break
        preemptor = self._own_preemptor()
        for work, proposal in self._preempting:
            if key_of(work) == subject.key:
                self._start(work, proposal)
        tree = subject.workload.leaf.tree if subject.workload and subject.workload.leaf else None
        lines = (line for leaf, line in self._lines.items() if leaf.tree is tree and line.is_blocked)
        heads = [line.current.workload for line in lines if line.current]
        return Turn(
            subject,
            self._trial,
            self._started_before,
            heads,
            list(self._evicting.values()),
            preemptor,
            self._is_certain,
            self._ahead,
        )

    # For the policies

    def head(self, leaf: Leaf) -> Workload | None:
        return self._lines[leaf].head() if leaf in self._lines else None

    def take(self, leaf: Leaf) -> None:
        if (workload := self.head(leaf)) is not None:
            self.commit(workload, self._guarded(partial(self._view.attempt, workload)))

    def assess(self, workload: Workload, find: Callable[[], FoundT]) -> FoundT:
        return find()

    def attempt(self, workload: Workload, find: Callable[[], Result]) -> Result:
        return self._guarded(partial(self._view.conclude, workload, find))

    def commit(self, workload: Workload, result: Result) -> None:
        assert workload.leaf is not None
        line = self._lines[workload.leaf]
        assert line.current is not None
        if workload.queue_key != self._subject.key:
            self._count_attempt()
        self._carry_out(workload, result)
        if isinstance(result, Denial):
            self._due.note_refusal(line.current)
        else:
            self._due.note_departure(line.current)
        line.conclude(is_admitted=isinstance(result, Proposal) and not result.waits)

    # One pass

    def _serve(self, stack: ExitStack) -> None:
        """A tree's lines are drawn up only once its best rank has come."""
        ranks = dict(self._rivals.trees)
        for workload in (entry.workload for entry in self._changed.values()):
            ranks[workload.leaf.tree] = min(ranks.get(workload.leaf.tree, workload.rank), workload.rank)
        turns = sorted((rank, tree.name, tree) for tree, rank in ranks.items())
        services: dict[Tree, Service] = {}

        def serve_before(rank: Rank | None) -> None:
            while turns and not self._is_over and (rank is None or turns[0][0] < rank):
                tree = heapq.heappop(turns)[-1]
                if tree not in services:
                    services[tree] = stack.enter_context(
                        self._quota.serving(tree, self._lines_of(tree), self)
                    )
                if (following := next(services[tree], None)) is not None:
                    heapq.heappush(turns, (following, tree.name, tree))

        for entry in self._pods():
            serve_before(entry.rank)
            if self._is_over:
                return
            self._try_pod(entry.pod)
        serve_before(None)

    @property
    def _is_over(self) -> bool:
        """After its turn, others may still evict pods for a refused subject, or preempt a queued one."""
        if not self._has_had_turn:
            return False
        is_safe = (
            self._trial
            and self._trial.placed
            and not (self._subject.workload and self._subject.workload.policy)
        )
        return bool(is_safe) or not self._may_try()

    def _pods(self) -> Iterator[PodEntry]:
        own = None if self._subject.workload else self._pod_entry()
        for entry in self._rivals.pods if self._has_more_room else self._rivals.unparked_pods:
            if own is not None and entry.order > own.order:
                yield own
                own = None
            if not self._is_certain:
                break
            if entry.key != self._subject.key and entry.key not in self._cluster.placed:
                yield entry
        if own is not None:
            yield own

    def _pod_entry(self) -> PodEntry:
        queue, pod = self._engine.queue, self._quota.as_admitted(self._subject.pods[0])
        if not self._subject.is_new and (real := queue.entries.get(pod.key)) is not None:
            return dataclasses.replace(real, pod=pod)
        length_ms = queue.length_of(pod) if queue.length_of else 0
        return PodEntry(pod.key, queue.arrivals + 1, self._view.clock.now_ms, pod=pod, length_ms=length_ms)

    def _try_pod(self, pod: Pod) -> None:
        is_own, kind = pod.key == self._subject.key, self._kind_of(pod)
        if not is_own:
            if kind in self._refused or not self._may_try():
                return
            self._count_attempt()
        result = self._guarded(partial(self._view.attempt, pod))
        if isinstance(result, Denial):
            self._refused.add(kind)
        elif result.victims and not is_own and self._view.is_paused(pod):
            return
        self._carry_out(pod, result)

    def _kind_of(self, pod: Pod) -> Hashable:
        """Equal for pods that one refusal answers for."""
        is_unique = pod.spec.volumes or pod.spec.resource_claims or pod.topology
        if is_unique or self._cluster.claims_open_to(pod) or pod.key in self._view.reservations.standing:
            return pod.key
        return likeness_of(pod), pod.namespace, *pod.labels.items(), None, *pod.annotations.items()

    def _lines_of(self, tree: Tree) -> dict[Leaf, DueLine]:
        imagined = (entry.workload.leaf for entry in (*self._changed.values(), *self._rivals.added.values()))
        lines = {
            leaf: DueLine(leaf.pending, self._rivals.line_of(leaf, self._changed.values()), self._is_due)
            for leaf in dict.fromkeys([*(leaf for leaf in tree.leaves if leaf.pending), *imagined])
            if leaf.tree is tree and leaf.is_active
        }
        self._lines |= lines
        return lines

    def _is_due(self, entry: WorkloadEntry) -> bool:
        if entry.key == self._subject.key:
            return True
        return self._is_certain and self._due.takes_turn(entry) and self._may_try()

    def _may_try(self) -> bool:
        """Whether another than the subject may have an attempt."""
        if self._has_had_turn:
            return self._behind > 0 and self._trials.has_time()
        self._is_certain &= self._ahead > 0 and self._trials.has_time()
        return self._is_certain

    def _count_attempt(self) -> None:
        if self._has_had_turn:
            self._behind -= 1
        else:
            self._ahead -= 1

    def _guarded(self, find: Callable[[], Result]) -> Result:
        try:
            return find()
        except PluginError as error:
            return Denial(Cause.Failed, detail=str(error))

    # Results

    def _carry_out(self, work: Work, result: Result) -> None:
        if key_of(work) == self._subject.key:
            self._note_own(result)
        elif isinstance(result, Proposal) and result.victims:
            self._evicting[key_of(work)] = work
        if isinstance(result, Proposal):
            (self._hold if result.waits else self._start)(work, result)

    def _note_own(self, result: Result) -> None:
        earlier, trial = self._trial, self._trials.trial_of(self._subject, result)
        taken = {key for _, proposal in self._preempting for key, _ in self._victims_of(proposal)}
        trial.victims = [each for each in trial.victims if each.pod not in taken]
        if earlier is not None and trial.placed:
            trial.victims, trial.waits = [*earlier.victims, *trial.victims], True
        self._trial, self._has_had_turn, self._started_before = trial, True, list(self._started)

    def _start(self, work: Work, proposal: Proposal) -> None:
        key, pods = key_of(work), [placement.pod for placement in proposal.placements]
        self._release_claims(work, pods)
        self._view.reservations.end_on_trial(key)
        for pod in pods:
            self._cluster.claim(Claim(ClaimKind.BINDING, pod))
        if isinstance(work, Workload):
            self._quota.admit(work, proposal)
        self._changed.pop(key, None)
        self._started.append(work)
        self._rivals.started.add(key)
        self._cluster.on_rollback(partial(self._rivals.started.discard, key))

    def _hold(self, work: Work, proposal: Proposal) -> None:
        self._release_claims(work, [placement.pod for placement in proposal.placements])
        self._view.reservations.end_on_trial(key_of(work))
        if isinstance(work, Pod):
            self._cluster.claim(Claim(ClaimKind.NOMINATION, proposal.placements[0].pod))
        else:
            work = dataclasses.replace(work, reserved={})
            for each in proposal.placements:
                flavors = proposal.flavors_of(each)
                charge = Charge(
                    work.policy, work.queue, each.pod_set, flavors, work.usage_of(each.pod, flavors)
                )
                work.reserved[each.pod.key] = claim = Claim(ClaimKind.HOLD, each.pod, work.key, charge=charge)
                self._cluster.claim(claim)
            assert work.leaf is not None
            self._quota.note_change(work.leaf.tree)
            self._changed[work.queue_key] = self._rivals.entry_for(work)
        self._preempting.append((work, proposal))

    def _release_claims(self, work: Work, pods: list[Pod]) -> None:
        for key in work.reserved if isinstance(work, Workload) else ():
            if key in self._cluster.claims:
                self._cluster.release(key)
        for pod in pods:
            self._cluster.release_claims_of(pod)

    def _victims_of(self, proposal: Proposal) -> Iterator[tuple[str, Workload | None]]:
        for who, *_ in proposal.victims:
            if isinstance(who, Pod):
                yield who.key, self._quota.of_pod(who.key)
            else:
                yield from ((key, who) for key in (*who.assignments, *who.reserved))

    def _own_preemptor(self) -> Work | None:
        own = {pod.key for pod in self._trial.placed} if self._trial else set()
        takers = (
            work for work, each in self._preempting if any(key in own for key, _ in self._victims_of(each))
        )
        return next(takers, None)

    def _remove_victims(self) -> bool:
        """With the pods that were leaving anyway. Returns whether there were any."""
        cluster, going = self._cluster, dict[str, Workload | None]()
        for work, proposal in self._preempting:
            going.update(self._victims_of(proposal))
            pods = [pod for each in proposal.placements for pod in cluster.pods_on(each.pod.node_name)]
            if isinstance(work, Workload) and work.leaf is not None:
                pods += [
                    pod for one in self._quota.leavers(work.leaf.tree) for pod in self._quota.pods_of(one)
                ]
            going |= {
                pod.key: self._quota.of_pod(pod.key) for pod in pods if self._view.ledger.is_leaving(pod)
            }
        present = sorted(key for key in going if key in cluster.placed or key in cluster.claims)
        for key in present:
            self._quota.remove(key, going[key])
        return bool(present)
