"""Builds quota trees from ClusterQueues and Cohorts."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property

from roadstead.model.objects import Objects
from roadstead.model.pod_query import namespace_labels
from roadstead.model.quantity import parse_thousandths
from roadstead.model.selectors import matches, parse_selector
from roadstead.queueing.pending import PendingQueue
from roadstead.topology.rules import levels_of
from roadstead.workloads.amounts import Flavors, Pair, parse_quota
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.tree import Leaf, Queue
from roadstead_schemas import kueue
from roadstead_schemas.policy import Namespace
from roadstead_schemas.topology import Topology

_DEEPEST = 64


class Sharer(Queue):
    """A ClusterQueue or a Cohort."""

    groups: tuple[kueue.ResourceGroup, ...] = ()
    # A ClusterQueue's is 0, and that of a cohort of nothing but ClusterQueues is 1.
    height = 0

    @cached_property
    def lendable(self) -> dict[str, int]:
        """The most of each resource that its children could use, over all flavors."""
        amounts: dict[str, int] = {}
        for pair in self.path[-1].guaranteed:
            amounts[pair[1]] = amounts.get(pair[1], 0) + int(self.capacity(pair))
        return amounts

    def describe(self, spec: kueue.ClusterQueueSpec | kueue.CohortSpec) -> None:
        self.groups = spec.resource_groups
        self.weight = Fraction(parse_thousandths(spec.fair_sharing.weight), 1000)

    def add_up(self) -> None:
        """Work out the limits, after those of the children."""
        quotas = dict(_quotas(self.groups))
        self.guaranteed = {pair: parse_quota(pair[1], each.nominal_quota) for pair, each in quotas.items()}
        for child in self.children:
            assert isinstance(child, Sharer)
            child.add_up()
            self.height = max(self.height, child.height + 1)
            for pair, amount in child.guaranteed.items():
                self.guaranteed[pair] = self.guaranteed.get(pair, 0) + amount - child.held.get(pair, 0)
        if self.parent is None:
            self.ceiling = dict(self.guaranteed)
            return
        for pair, quota in quotas.items():
            if quota.borrowing_limit is not None:
                self.ceiling[pair] = self.guaranteed[pair] + parse_quota(pair[1], quota.borrowing_limit)
            if quota.lending_limit is not None:
                self.held[pair] = max(0, self.guaranteed[pair] - parse_quota(pair[1], quota.lending_limit))


class ClusterQueue(Leaf, Sharer):
    def __init__(self, manifest: kueue.ClusterQueue, parent: Sharer | None, objects: Objects) -> None:
        self.spec = spec = manifest.spec
        super().__init__(
            manifest.metadata.name, parent, PendingQueue(strict=spec.queueing_strategy == "StrictFIFO")
        )
        self.describe(spec)
        self._objects = objects
        self._selector = parse_selector(spec.namespace_selector, "spec.namespaceSelector")
        self.group_of = {name: group for group in self.groups for name in group.covered_resources}
        names = [flavor.name for group in self.groups for flavor in group.flavors]
        self.missing_flavors = [name for name in names if objects.get(kueue.ResourceFlavor, name) is None]
        # Its admission checks, each with the flavors that it is for. An empty list is all.
        rules = spec.admission_checks_strategy.admission_checks if spec.admission_checks_strategy else ()
        self.checks = {rule.name: rule.on_flavors for rule in rules} | dict.fromkeys(
            spec.admission_checks, ()
        )
        flavors = filter(None, (objects.get(kueue.ResourceFlavor, name) for name in names))
        named = {each.metadata.name: each.spec.topology_name for each in flavors if each.spec.topology_name}
        known = objects.of(Topology)
        self.missing_topologies = sorted(set(named.values()) - known.keys())
        # Of each flavor that has a topology.
        self.topology_levels = {
            flavor: levels_of(known[name]) for flavor, name in named.items() if name in known
        }
        self.has_only_topology_flavors = len(named) == len(names)
        # Why it is inactive, if it is.
        self.flaw = self._flaw(manifest)
        self.is_active = self.flaw is None

    def selects(self, namespace: str) -> bool:
        """A namespace that nobody has announced has no label but its name."""
        if not self._selector:
            return self._selector is not None
        return matches(self._selector, namespace_labels(namespace, self._objects.get(Namespace, namespace)))

    def checks_on(self, flavors: Mapping[str, Flavors]) -> tuple[str, ...]:
        """For these flavors of each pod set."""
        used = {flavor for each in flavors.values() for flavor in each.values()}
        return tuple(
            name for name, only in sorted(self.checks.items()) if not only or used.intersection(only)
        )

    def _flaw(self, manifest: kueue.ClusterQueue) -> Denial | None:
        name, spec = self.name, self.spec
        if manifest.metadata.deletion_timestamp is not None:
            return Denial(Cause.QueueTerminating, (name,))
        if spec.stop_policy != "None":
            return Denial(Cause.QueueStopped, ("ClusterQueue", name, spec.stop_policy))
        for held_as, hold in sorted(self._objects.of(kueue.AdmissionHold).items()):
            return Denial(Cause.AdmissionHeld, (name, hold.reason or held_as))
        if self.missing_flavors:
            return Denial(Cause.FlavorNotFound, (name, self.missing_flavors[0]))
        if self.missing_topologies:
            return Denial(Cause.NotFound, ("Topology", self.missing_topologies[0]))
        if self.parent is None and (spec.cohort_name or spec.cohort):
            return Denial(Cause.CohortLoop, (name,), str(_DEEPEST))
        return None

    @property
    def reclaims(self) -> bool:
        return self.spec.preemption.reclaim_within_cohort != "Never"

    @property
    def preempts(self) -> bool:
        return self.reclaims or self.spec.preemption.within_cluster_queue != "Never"

    def usage_after(self, pair: Pair, amount: int) -> Iterator[tuple[Sharer, int]]:
        """Each queue from here to the root, with its usage if this much more were admitted."""
        for queue in self.path:
            assert isinstance(queue, Sharer)
            before, held = queue.usage.get(pair, 0), queue.held.get(pair, 0)
            yield queue, before + amount
            amount = max(before + amount, held) - max(before, held)

    def lender(self, pair: Pair, amount: int) -> Sharer | None:
        """The lowest queue that would stay within its own total."""
        after = self.usage_after(pair, amount)
        return next((queue for queue, usage in after if usage <= queue.guaranteed.get(pair, 0)), None)

    def borrow_level(self, pair: Pair, amount: int) -> int:
        lender = self.lender(pair, amount) or self.path[-1]
        assert isinstance(lender, Sharer)
        return lender.height


def build_roots(objects: Objects) -> list[Sharer]:
    cohorts: dict[str, Sharer] = {}
    roots: list[Sharer] = []

    def cohort(name: str, above: list[str]) -> Sharer:
        if name not in cohorts:
            queue = cohorts[name] = Sharer(name, cohort(above[0], above[1:]) if above else None)
            if (manifest := objects.get(kueue.Cohort, name)) is not None:
                queue.describe(manifest.spec)
            if not above:
                roots.append(queue)
        return cohorts[name]

    for name in sorted(objects.of(kueue.Cohort)):
        if chain := _ancestry(name, objects):
            cohort(name, chain[1:])
    for _, manifest in sorted(objects.of(kueue.ClusterQueue).items()):
        named = manifest.spec.cohort_name or manifest.spec.cohort
        chain = _ancestry(named, objects) if named else []
        leaf = ClusterQueue(manifest, cohort(named, chain[1:]) if chain else None, objects)
        if not chain:
            roots.append(leaf)
    for root in roots:
        root.add_up()
    return roots


def _ancestry(name: str, objects: Objects) -> list[str]:
    """The cohort and those above it, or nothing if they never end."""
    chain: list[str] = []
    while name and len(chain) < _DEEPEST:
        chain.append(name)
        manifest = objects.get(kueue.Cohort, name)
        name = manifest.spec.parent_name or manifest.spec.parent if manifest else ""
    return [] if name else chain


def _quotas(groups: tuple[kueue.ResourceGroup, ...]) -> Iterator[tuple[Pair, kueue.ResourceQuota]]:
    for group in groups:
        for flavor in group.flavors:
            yield from (((flavor.name, quota.name), quota) for quota in flavor.resources)
