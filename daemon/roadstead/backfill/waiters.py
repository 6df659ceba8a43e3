"""A waiting pod or workload, and what it would take to start it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.context import Context
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU
from roadstead.placement.group import Group
from roadstead.placement.likeness import likeness_of
from roadstead.placement.placer import Refusal
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.plugins import Reads
from roadstead.queueing.entry import Entry, Place, PodEntry, WorkloadEntry
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.topology.demands import Run, as_sample, demands_of
from roadstead.topology.domains import domains_of
from roadstead.topology.rules import UnmetRequestError
from roadstead.workloads.amounts import Usage, demand_of
from roadstead.workloads.denials import Cause
from roadstead.workloads.model import POD, Workload
from roadstead.workloads.proposals import SetFlavors
from roadstead.workloads.stated_times import Work
from roadstead.workloads.tree import Leaf

_MAX_OPTIONS = 8
_WANT_OF_ROOM = frozenset(
    cause.name
    for cause in (Cause.NoRoom, Cause.InsufficientQuota, Cause.QuotaHeld, Cause.Reserved, Cause.Displaced)
)


class Waiter(NamedTuple):
    work: Work
    # Its key in the scheduling queue.
    key: str
    priority: int
    # On the clock's `now_ms`.
    since_ms: int
    # Zero unless short work is served first.
    length_ms: int
    # Among those that came at the same time, as in a relist.
    turn: float

    @classmethod
    def of(cls, entry: Entry) -> "Waiter":
        if isinstance(entry, PodEntry):
            pod, since_ms = entry.pod, entry.first_active_ms or 0
            return cls(pod, entry.key, pod.priority, since_ms, entry.length_ms, entry.arrival)
        assert isinstance(entry, WorkloadEntry)
        workload, status = entry.workload, entry.workload.status
        return cls(workload, entry.key, status.priority, status.since_ms, status.length_ms, workload.rank[-1])

    @property
    def leaf(self) -> Leaf | None:
        return self.work.leaf if isinstance(self.work, Workload) else None


class Layer(NamedTuple):
    """Each run of so many pods shares a domain."""

    size: int
    # By row.
    domains: Array


class Kind(NamedTuple):
    """The pods of a group that ask for the same."""

    # As quota counts it, so that shares of a GPU add up.
    demand: dict[str, int]
    pods: int
    # Those that could take one such pod if they were empty.
    nodes: Mask
    # The narrowest first. Each size divides the next, and the last divides `pods`.
    layers: tuple[Layer, ...] = ()


class Option(NamedTuple):
    """One assignment of flavors, for the least that the work can start with."""

    group: Group
    flavors: SetFlavors
    usage: Usage
    kinds: list[Kind]


class Waiters:
    def __init__(self, context: Context, queue: SchedulingQueue, quota: Quota) -> None:
        self._cluster, self._queue, self._quota = context.cluster, queue, quota

    def __iter__(self) -> Iterator[Waiter]:
        """All that could start if they had room, in no order."""
        return (Waiter.of(entry) for entry in self.entries() if self._waits(entry))

    def entries(self) -> list[Entry]:
        return [*self._queue.entries.values(), *self._queue.workload_entries()]

    def among(self, entries: Iterable[Entry]) -> Iterator[Waiter]:
        """Some of the entries may have left the queue."""
        return (Waiter.of(entry) for entry in entries if self._queue.holds(entry) and self._waits(entry))

    def find(self, key: str) -> Waiter | None:
        entry = self._queue.find(key)
        return Waiter.of(entry) if entry and self._waits(entry) else None

    def named(self, kind: str, name: str) -> Waiter | None:
        """As a decision names it."""
        workloads = (one for one in self._quota.workloads.by_name.get(name, ()) if one.spec.kind == kind)
        return self.find(next((one.queue_key for one in workloads), name if kind == POD else ""))

    def is_next(self, waiter: Waiter) -> bool:
        """False behind the head of a strict queue."""
        leaf = waiter.leaf
        return (
            leaf is None or not leaf.pending.is_strict or leaf.pending.first() is self._queue.find(waiter.key)
        )

    def options(self, work: Work) -> list[Option]:
        if isinstance(work, Pod):
            return [self._option(Group([("", work)], 1), {}, {})]
        planner = self._quota.planner
        ask = planner.asks(work)[-1]
        choices = self._quota.policies[work.policy].flavor_choices(ask)[:_MAX_OPTIONS]
        return [self._option(planner.group(ask, flavors), flavors, ask.usage(flavors)) for flavors in choices]

    def in_domains(self, option: Option) -> Option:
        """With the layers that topology requires, for a count that no placement will check."""
        if not option.group.needs_a_domain:
            return option
        try:
            demands = demands_of(self._cluster, [pod for _, pod in option.group.members])
        except UnmetRequestError:
            return option
        kinds = []
        for (sample, _), kind in zip(option.group.samples(), option.kinds, strict=True):
            layers, likeness = list[Layer](), likeness_of(sample)
            for part in demands.walk():
                if (rule := part.rule) is None or all(pod.key != sample.key for pod in part.pods):
                    continue
                of_row = domains_of(self._cluster, rule.layout).of_row
                alike = sum(likeness_of(pod) == likeness for pod in part.pods)
                whole = [] if rule.widest is None else [(rule.widest, alike)]
                slices = rule.slices if isinstance(part, Run) and alike == len(part.pods) else ()
                for level, size in (*whole, *slices):
                    if (layers[0].size if layers else kind.pods) % size == 0:
                        layers.insert(0, Layer(size, of_row[level]))
            kinds.append(kind._replace(layers=tuple(layers)))
        return option._replace(kinds=kinds)

    def _waits(self, entry: Entry) -> bool:
        if entry.place is Place.GATED or entry.place is Place.ASSUMED:
            return False
        if isinstance(entry, WorkloadEntry):
            workload = entry.workload
            reported = workload.status.reported
            lacks_room = reported is None or reported.cause in _WANT_OF_ROOM
            return lacks_room and workload.leaf.is_active and not (workload.holds_quota or workload.is_whole)
        assert isinstance(entry, PodEntry)
        is_provided_for = entry.key in self._cluster.claims or entry.key in self._quota.workloads.of_pod
        return not (is_provided_for or entry.pod.terminating)

    def _option(self, group: Group, flavors: SetFlavors, usage: Usage) -> Option:
        return Option(group, flavors, usage, [self._kind(pod, count) for pod, count in group.samples()])

    def _kind(self, pod: Pod, count: int) -> Kind:
        placer, nodes = self._quota.planner.placer.placer_for(pod), self._cluster.table.everything
        checks = placer.checks(as_sample(pod))
        if isinstance(checks, Refusal):
            return Kind({}, count, ~placer.allowed(()))
        allowed = placer.allowed(
            tuple(check for check in checks if check[0].reads is Reads.NODE and not check[0].is_guarded)
        )
        # The filter may be told to ignore some resources.
        counted = dict(
            next((state[0] for slot, state in checks if isinstance(slot.plugin, ResourcesFit)), ())
        )
        demand = {name: n for name, n in demand_of(pod).items() if n and (name in counted or name == GPU)}
        for name, amount in demand.items():
            allowed &= nodes.allocatable(name) * scale_of(name) >= amount
        return Kind(demand, count, allowed)


def name_of(work: Work) -> str:
    return work.key if isinstance(work, Pod) else work.spec.name


def key_of(work: Work) -> str:
    """In the scheduling queue."""
    return work.key if isinstance(work, Pod) else work.queue_key


def scale_of(resource: str) -> int:
    """From what a node lists to what `demand_of` counts."""
    return WHOLE_GPU if resource == GPU else 1
