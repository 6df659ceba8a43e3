"""What wakes a refused workload.

For nodes it has a pod's rejectors, asked about one member of each kind, or else the count of its room. For
quota it has *needs*, each the usage of one choice of flavors. A release may suit thousands of needs and
suffice for one, so they are not woken by the event: each leaf gives up only its first, when its turn comes.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from operator import le
from typing import Any, NamedTuple

from msgspec.structs import replace

from roadstead.cluster.changes import DEVICES_CHANGED, NODE_TOPICS, Topic
from roadstead.cluster.signals import Event, QuotaChanged, VictimAvailable, VictimStays
from roadstead.model.pod import Pod
from roadstead.placement.extensions import KnowsHolders
from roadstead.placement.group import Group, NoRoom
from roadstead.placement.placer import Refusal
from roadstead.placement.room import NO_VICTIMS, RoomHints, WantedRoom
from roadstead.placement.slots import FilterSlot
from roadstead.plugins import Reads
from roadstead.preemption.priority import VictimHints
from roadstead.queueing.entry import Entry, Place, WorkloadEntry
from roadstead.queueing.hints import Blocker, Polled, Rejector, Waiters
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Policy
from roadstead.topology.demands import as_sample
from roadstead.workloads.amounts import Pair, Usage
from roadstead.workloads.denials import Awaits, Need
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead.workloads.tree import Leaf, Tree

ROOM_TOPICS = NODE_TOPICS - {Topic.NODE_ANNOTATIONS} | {
    Topic.POD_DELETED,
    Topic.POD_SHRUNK,
    DEVICES_CHANGED,
    VictimStays.topic,
    VictimAvailable.topic,
}

_MAX_UNLIKE_PODS = 16
_ANYTHING = Need(Awaits.LEAVERS, {})


class _Class(NamedTuple):
    """The needs of one leaf that have the same reach."""

    priority: int
    awaits: Awaits
    pairs: tuple[Pair, ...]
    behind: tuple[int, ...]
    # Within one share, the queue's order never changes.
    share: str


class _Wanted(NamedTuple):
    key: str
    entry: WorkloadEntry
    leaf: Leaf
    kind: _Class
    amounts: tuple[int, ...]
    # As of its attempt. Nothing can have come to help it while this is current.
    revision: int


@dataclass(slots=True)
class _Line:
    """In queue order, each after the order that it was filed under."""

    # At most the smallest amount of each pair.
    least: tuple[int, ...]
    rows: list[tuple[tuple[Any, ...], str, _Wanted]] = field(default_factory=list)
    # The revision in which none was found to be within reach.
    exhausted: int | None = None


class QuotaHints(Polled):
    id = name = "Quota"
    profile = ""
    topics: frozenset[str] | None = ROOM_TOPICS | {QuotaChanged.topic}

    def __init__(self, planner: Planner, policies: Mapping[str, Policy]) -> None:
        self._planner, self._policies = planner, policies
        self.waiters: Waiters = self
        # It grows with each event that may make room on nodes.
        self.room_revision = 0
        # What these reservations, as far as they still stand, keep from a leaf.
        self.withheld: Callable[[Leaf, tuple[int, ...]], Usage] = lambda _leaf, _behind: {}
        self._lines: dict[Leaf, dict[_Class, _Line]] = {}
        self._filed: dict[str, tuple[tuple[Any, ...], str, _Wanted]] = {}
        # How many needs in each tree await room as well.
        self._awaiting_room: dict[Tree, int] = {}

    def wanted(self, key: str, entry: WorkloadEntry, leaf: Leaf, need: Need) -> _Wanted:
        kind = _Class(
            entry.workload.priority, need.awaits, tuple(need.usage), need.behind, entry.request.share
        )
        return _Wanted(key, entry, leaf, kind, tuple(need.usage.values()), self._revision(leaf, kind))

    def first_due(self, leaf: Leaf) -> WorkloadEntry | None:
        """The first of the leaf's parked workloads that quota may now suit."""
        if leaf not in self._lines:
            return None
        rows = [self._first_row(leaf, kind, line) for kind, line in self._lines[leaf].items()]
        return min([row[-1].entry for row in rows if row], key=leaf.pending.rank_of, default=None)

    def is_due(self, entry: WorkloadEntry) -> bool:
        return any(self.hint(wanted, None) for _, wanted in entry.blockers if isinstance(wanted, _Wanted))

    def is_withheld_from(self, entry: Entry) -> bool:
        """Whether it is parked behind a reservation."""
        wants = entry.blockers if entry.place is Place.UNSCHEDULABLE else ()
        return any(isinstance(wanted, _Wanted) and wanted.kind.behind for _, wanted in wants)

    def hint(self, wanted: _Wanted, event: Event | None) -> bool:
        if wanted.revision == self._revision(wanted.leaf, wanted.kind):
            return False
        reach = self._reach(wanted.leaf, wanted.kind)
        return reach is not None and all(map(le, wanted.amounts, reach))

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return True

    def add(self, wanted: _Wanted) -> None:
        line = self._lines.setdefault(wanted.leaf, {}).setdefault(wanted.kind, _Line(wanted.amounts))
        row = self._filed[wanted.key] = wanted.entry.request.order, wanted.key, wanted
        insort(line.rows, row)
        line.least, line.exhausted = tuple(map(min, line.least, wanted.amounts)), None
        self._count_room(wanted, 1)

    def remove(self, key: str) -> None:
        order, _, wanted = self._filed.pop(key)
        lines = self._lines[wanted.leaf]
        rows = lines[wanted.kind].rows
        del rows[bisect_left(rows, (order, key))]
        if not rows:
            del lines[wanted.kind]
            if not lines:
                del self._lines[wanted.leaf]
        self._count_room(wanted, -1)

    def helped_by(self, event: Event) -> Iterable[str]:
        cache = self._planner.cache
        if not isinstance(event, QuotaChanged):
            cache.awake |= dict.fromkeys(self._awaiting_room)
        elif (tree := cache.trees.get(event.tree)) is not None:
            cache.awake[tree] = None
        return ()

    def _first_row(
        self, leaf: Leaf, kind: _Class, line: _Line
    ) -> tuple[tuple[Any, ...], str, _Wanted] | None:
        revision = self._revision(leaf, kind)
        if line.exhausted == revision:
            return None
        reach = self._reach(leaf, kind)
        if reach is not None and all(map(le, line.least, reach)):
            for row in line.rows:
                if row[-1].revision != revision and all(map(le, row[-1].amounts, reach)):
                    return row
            line.least = tuple(map(min, zip(*(row[-1].amounts for row in line.rows), strict=True)))
        line.exhausted = revision
        return None

    def _revision(self, leaf: Leaf, kind: _Class) -> int:
        return leaf.tree.revision + (0 if kind.awaits is Awaits.QUOTA else self.room_revision)

    def _reach(self, leaf: Leaf, kind: _Class) -> list[float] | None:
        if kind.awaits is Awaits.LEAVERS:
            return [leaf.available(pair) + leaf.tree.claimed.get(pair, 0) for pair in kind.pairs]
        reach = self._policies[leaf.tree.policy].reach(
            leaf, kind.priority, kind.awaits, kind.pairs, self._planner
        )
        if reach is None or not kind.behind:
            return reach
        withheld = self.withheld(leaf, kind.behind)
        return [amount - withheld.get(pair, 0) for pair, amount in zip(kind.pairs, reach, strict=True)]

    def _count_room(self, wanted: _Wanted, sign: int) -> None:
        if wanted.kind.awaits is not Awaits.QUOTA:
            tree = wanted.leaf.tree
            self._awaiting_room[tree] = self._awaiting_room.get(tree, 0) + sign
            if not self._awaiting_room[tree]:
                del self._awaiting_room[tree]


class Blockers:
    def __init__(self, planner: Planner, quota: QuotaHints, victims: VictimHints) -> None:
        self._planner, self._cluster = planner, planner.cluster
        self._quota, self._victims, self._room = quota, victims, RoomHints(planner.cluster)

    def record(self, entry: WorkloadEntry, workload: Workload, result: Result) -> None:
        """Before the result is committed, so that whatever the commit changes counts as news."""
        leaf = workload.leaf
        assert leaf is not None
        found: list[tuple[Rejector, Any]] = []
        if isinstance(result, Proposal):
            group = Group(
                [(placement.pod_set, placement.pod) for placement in result.placements],
                len(result.placements),
            )
            found += self._for_room(group, NO_VICTIMS)
            needs = [] if found else [Need(Awaits.LEAVERS, result.usage(workload))]
        elif workload.replacements or (result.unplaced and not self._cluster.nodes):
            needs = [_ANYTHING]
        else:
            needs = list(result.needs)
            found += [blocker for no_room in result.unplaced for blocker in self._for_nodes(no_room)]
        keys = (f"{entry.key}#{number}" for number in count())
        blockers: list[Blocker] = [
            (
                rejector,
                replace(subject, key=next(keys))
                if isinstance(subject, Pod)
                else WantedRoom(next(keys), subject),
            )
            for rejector, subject in found
        ]
        entry.refused_by = (
            *blockers,
            *((self._quota, self._quota.wanted(next(keys), entry, leaf, need)) for need in needs),
        )
        # Likeness is blind to the labels, annotations, volumes and claims that such filters may read.
        entry.is_typical = not any(
            isinstance(slot, FilterSlot)
            and (slot.reads is Reads.CLUSTER or slot.is_guarded or isinstance(slot.plugin, KnowsHolders))
            for slot, _ in found
        )
        # Claims that were made from two versions of one template look alike, but are not charged alike.
        entry.is_typical &= not any(one.pod.spec.resource_claims for one in workload.waiting.values())

    def _for_room(self, group: Group, below: int) -> list[tuple[Rejector, Any]]:
        room = self._planner.placer.room_for(group, below) if len(group.members) > 1 else None
        return [] if room is None or room.exists(self._cluster) else [(self._room, room)]

    def _for_nodes(self, no_room: NoRoom) -> Iterator[tuple[Rejector, Any]]:
        """Room for a member that did fit may let it make way for one that did not, so all have a say."""
        group, samples = no_room.group, [pod for pod, _ in no_room.group.samples()]
        # Pods that are alike may differ in whether their resource claims exist yet.
        refused = (
            pod for _, pod in group.members if pod.spec.resource_claims and pod.key in no_room.rejections
        )
        samples += islice((pod for pod in refused if pod not in samples), _MAX_UNLIKE_PODS)
        below = self._planner.preempts_below(samples)
        seeks_victims = self._cluster.has_pods_below(below)
        yield from (room := self._for_room(group, below))
        for pod in samples:
            placer = self._planner.placer.placer_for(pod)
            # Alone, a member of a slice would be refused before the other filters had their say.
            asked = pod if no_room.flaw else as_sample(pod)
            checks = placer.checks(asked, group.results.get(pod.key))
            slots = [checks.slot] if isinstance(checks, Refusal) else [slot for slot, _ in checks]
            if len(group.members) == 1 and no_room.rejection and not seeks_victims:
                slots = list(no_room.rejection.rejectors)
            yield from ((slot, pod) for slot in slots if not room or slot.reads is Reads.CLUSTER)
        if seeks_victims and not room:
            yield self._victims, samples[0]
