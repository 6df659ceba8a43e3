"""Builds quota trees from ClusterQueues and Cohorts."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property

from roadstead.model.objects import Objects
from roadstead.model.pod_query import namespace_labels
from roadstead.model.quantity import parse_thousandths
from roadstead.model.selectors import matches, parse_selector
from roadstead.quota.amounts import Pair, parse_quota
from roadstead.quota.books import Leaf
from roadstead.quota.pending import PendingQueue
from roadstead.quota.tree import Queue
from roadstead.wire.errors import quoted
from roadstead_schemas import kueue
from roadstead_schemas.policy import Namespace

_DEEPEST = 64


class Sharer(Queue):
    """A ClusterQueue or a Cohort."""

    groups: tuple[kueue.ResourceGroup, ...] = ()
    weight = Fraction(1)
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
    def __init__(
        self, manifest: kueue.ClusterQueue, parent: Sharer | None, objects: Objects, flaw: str
    ) -> None:
        self.spec = spec = manifest.spec
        super().__init__(manifest.metadata.name, parent, PendingQueue(admits=_namespace_test(spec, objects)))
        self.describe(spec)
        self.group_of = {name: group for group in self.groups for name in group.covered_resources}
        names = (flavor.name for group in self.groups for flavor in group.flavors)
        self.missing_flavors = [name for name in names if objects.get(kueue.ResourceFlavor, name) is None]
        if self.missing_flavors:
            flaw = f"names ResourceFlavor {quoted(self.missing_flavors[0])}, which was not found"
        for name, hold in sorted(objects.of(kueue.AdmissionHold).items()):
            flaw = f"admits nothing while {hold.reason or name}"
        if spec.stop_policy != "None":
            flaw = f"is stopped ({spec.stop_policy})"
        if manifest.metadata.deletion_timestamp is not None:
            flaw = "is being deleted"
        # Why it is inactive, if it is.
        self.flaw = flaw and f"ClusterQueue {quoted(self.name)} {flaw}"
        self.pending.active = not flaw

    @property
    def is_strict(self) -> bool:
        return self.spec.queueing_strategy == "StrictFIFO"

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
        flaw = f"is in cohorts that form a loop, or are over {_DEEPEST} deep" if named and not chain else ""
        leaf = ClusterQueue(manifest, cohort(named, chain[1:]) if chain else None, objects, flaw)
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


def _namespace_test(spec: kueue.ClusterQueueSpec, objects: Objects) -> Callable[[str], bool]:
    selector = parse_selector(spec.namespace_selector, "spec.namespaceSelector")

    def admits(name: str) -> bool:
        """A namespace that nobody has announced has no label but its name."""
        if not selector:
            return selector is not None
        return matches(selector, namespace_labels(name, objects.get(Namespace, name)))

    return admits
