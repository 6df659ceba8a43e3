"""Chooses a flavor for each resource group of each pod set, by quota alone."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from itertools import islice, product
from math import prod
from typing import NamedTuple

from roadstead.model.pod import Pod
from roadstead.model.selectors import holds
from roadstead.model.taints import repels
from roadstead.quota.kueue.checks import TRY_NEXT
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.kueue.topology_flavors import Bundle, bundles_of, topology_mismatch
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Pair, Usage, spelled, total
from roadstead.workloads.denials import Shortfall
from roadstead.workloads.proposals import Ask, SetFlavors, runs_of
from roadstead_schemas import kueue

MAX_CHOICES = 64

# Pod sets, each with a flavor that has been found to be of no use to it.
Excluded = frozenset[tuple[str, str]]


class Grade(IntEnum):
    NO_FIT = 0
    NO_CANDIDATES = 1
    PREEMPT = 2
    RECLAIM = 3
    FIT = 4


class Rating(NamedTuple):
    grade: Grade
    borrow_level: int = 0
    shortfalls: tuple[Shortfall, ...] = ()
    # Why it does not simply fit: the flavor or resource in question, and a sentence about it.
    causes: tuple[tuple[str, str], ...] = ()

    def joined(self, other: "Rating") -> "Rating":
        return Rating(
            min(self.grade, other.grade),
            max(self.borrow_level, other.borrow_level),
            self.shortfalls + other.shortfalls,
            self.causes + other.causes,
        )


class Choice(NamedTuple):
    rating: Rating
    flavors: dict[str, dict[str, str]]
    usage: Usage


class _Slot(NamedTuple):
    """What some pod sets want of one resource group, and the flavors that suit them."""

    pod_sets: tuple[str, ...]
    wanted: dict[str, int]
    flavors: list[str]


_FITS = Rating(Grade.FIT)


class FlavorScan:
    def __init__(
        self,
        leaf: ClusterQueue,
        flavors: Mapping[str, kueue.ResourceFlavor],
        simulate: Callable[[Pair, int], Rating],
        *,
        fair: bool,
    ) -> None:
        """`simulate` says how preemption would fare for this much of one pair."""
        self._leaf = leaf
        self._flavors = flavors
        self._simulate = simulate
        # By pod set and resource, a flavor that may not be passed over.
        self.only: Mapping[str, Mapping[str, str]] = {}
        self._fungibility = leaf.spec.flavor_fungibility
        borrows = leaf.spec.preemption.borrow_within_cohort.policy != "Never"
        self._preempts_to_borrow = borrows or (fair and leaf.reclaims)

    def choose(self, ask: Ask, excluded: Excluded = frozenset()) -> Choice:
        rating, usage = _FITS, Usage()
        assignment: dict[str, dict[str, str]] = {}
        for bundle in bundles_of(ask):
            demand = _demand(ask, bundle.pods)
            chosen: dict[str, str] = {}
            assignment |= dict.fromkeys(bundle.sets, chosen)
            for resource in demand:
                group = self._leaf.group_of.get(resource)
                if resource in chosen or (group is None and resource == "pods"):
                    continue
                if group is None:
                    cause = f"ClusterQueue {quoted(self._leaf.name)} has no quota for {quoted(resource)}"
                    return Choice(Rating(Grade.NO_FIT, causes=((resource, cause),)), assignment, usage)
                wanted = {name: demand[name] for name in group.covered_resources if name in demand}
                barred = {flavor for pod_set, flavor in excluded if pod_set in bundle.sets}
                names = [each.name for each in group.flavors if each.name not in barred]
                if only := self.only.get(next(iter(bundle.sets)), {}).get(resource):
                    names = [name for name in names if name == only]
                flavor, its_rating = self._scan(names, bundle, chosen, wanted, usage)
                rating = its_rating if rating is _FITS else rating.joined(its_rating)
                if its_rating.grade is Grade.NO_FIT:
                    return Choice(rating, assignment, usage)
                for name, amount in wanted.items():
                    chosen[name] = flavor
                    usage[flavor, name] = usage.get((flavor, name), 0) + amount
        return Choice(rating, assignment, usage)

    def options(self, ask: Ask) -> list[Usage]:
        """What each possible choice would use, whether or not it fits. Too many give one that is empty."""
        choices = [
            [{(flavor, name): amount for name, amount in slot.wanted.items()} for flavor in slot.flavors]
            for slot in _slots(self._leaf, self._flavors, ask)
        ]
        return list(map(total, product(*choices))) if prod(map(len, choices)) <= MAX_CHOICES else [{}]

    def allows(self, ask: Ask, flavors: SetFlavors) -> bool:
        """Whether a choice that was made earlier could still be made, whether or not it fits."""
        return all(
            any(
                all(
                    flavors[name].get(resource) == flavor
                    for name in flavors.keys() & slot.pod_sets
                    for resource in slot.wanted
                )
                for flavor in slot.flavors
            )
            for slot in _slots(self._leaf, self._flavors, ask)
        )

    def _scan(
        self,
        names: list[str],
        bundle: Bundle,
        chosen: Mapping[str, str],
        wanted: dict[str, int],
        usage: Usage,
    ) -> tuple[str, Rating]:
        rated: list[tuple[str, Rating]] = []
        for name in names:
            if mismatch := _unsuited(self._leaf, self._flavors[name], bundle, chosen):
                rated.append(
                    (name, Rating(Grade.NO_FIT, causes=((name, f"flavor {quoted(name)} {mismatch}"),)))
                )
                continue
            rating = _FITS
            for resource, amount in wanted.items():
                one = self._rate((name, resource), amount + usage.get((name, resource), 0))
                rating = one if rating is _FITS else rating.joined(one)
            if self._stops_at(rating):
                return name, rating
            rated.append((name, rating))
        name, best = min(
            rated, key=lambda each: self._preference(each[1]), default=("", Rating(Grade.NO_FIT))
        )
        if best.grade <= Grade.NO_CANDIDATES:
            shortfalls = tuple(shortfall for _, each in rated for shortfall in each.shortfalls)
            causes = tuple(cause for _, each in rated for cause in each.causes)
            best = best._replace(shortfalls=shortfalls, causes=causes)
        return name, best

    def _rate(self, pair: Pair, amount: int) -> Rating:
        leaf = self._leaf
        available = int(leaf.available(pair))
        if amount <= available:
            return Rating(Grade.FIT, leaf.borrow_level(pair, amount))
        flavor, resource = pair
        shortfalls = (Shortfall(pair, amount, amount - available),)
        cause = (
            f"{resource} in flavor {quoted(flavor)} is short by {spelled(resource, amount - available)} "
            f"({spelled(resource, amount)} wanted, {spelled(resource, max(available, 0))} free"
        )
        if amount > (capacity := int(leaf.capacity(pair))):
            cause += f", and never more than {spelled(resource, capacity)})"
            return Rating(Grade.NO_FIT, 0, shortfalls, ((f"{flavor}/{resource}", cause),))
        lender = leaf.lender(pair, amount)
        within_reach = amount <= leaf.guaranteed[pair] or (lender is not None and lender.parent is not None)
        rating = (
            self._simulate(pair, amount) if within_reach or self._preempts_to_borrow else Rating(Grade.NO_FIT)
        )
        return Rating(rating.grade, rating.borrow_level, shortfalls, ((f"{flavor}/{resource}", f"{cause})"),))

    def _stops_at(self, rating: Rating) -> bool:
        if rating.grade <= Grade.NO_CANDIDATES:
            return False
        if rating.grade < Grade.FIT and self._fungibility.when_can_preempt == TRY_NEXT:
            return False
        return not (rating.borrow_level and self._fungibility.when_can_borrow == TRY_NEXT)

    def _preference(self, rating: Rating) -> tuple[int, int, int]:
        hopeless = -min(rating.grade, Grade.PREEMPT)
        if self._fungibility.preference == "PreemptionOverBorrowing":
            return hopeless, rating.borrow_level, -rating.grade
        return hopeless, -rating.grade, rating.borrow_level


def possible_flavors(
    leaf: ClusterQueue, known: Mapping[str, kueue.ResourceFlavor], ask: Ask
) -> list[SetFlavors]:
    """The first choices that suit the pods, whether or not they fit."""
    slots, choices = _slots(leaf, known, ask), list[SetFlavors]()
    for picks in islice(product(*(slot.flavors for slot in slots)), MAX_CHOICES):
        choice: dict[str, dict[str, str]] = {name: {} for name in ask.sets}
        for slot, flavor in zip(slots, picks, strict=True):
            for name in slot.pod_sets:
                choice[name] |= dict.fromkeys(slot.wanted, flavor)
        choices.append(choice)
    return choices


def _slots(leaf: ClusterQueue, known: Mapping[str, kueue.ResourceFlavor], ask: Ask) -> list[_Slot]:
    slots = []
    for bundle in bundles_of(ask):
        demand = _demand(ask, bundle.pods)
        if demand.keys() - leaf.group_of.keys() - {"pods"}:
            return [_Slot((), {}, [])]
        for group in leaf.groups:
            if wanted := {name: demand[name] for name in group.covered_resources if name in demand}:
                names = [
                    one.name for one in group.flavors if not _unsuited(leaf, known[one.name], bundle, {})
                ]
                slots.append(_Slot(tuple(bundle.sets), wanted, names))
    return slots


def _unsuited(
    leaf: ClusterQueue, flavor: kueue.ResourceFlavor, bundle: Bundle, chosen: Mapping[str, str]
) -> str:
    for pods in bundle.sets.values():
        if mismatch := _mismatch(pods[0], flavor.spec):
            return mismatch
    return topology_mismatch(leaf, flavor.metadata.name, bundle.request, chosen)


def _demand(ask: Ask, pods: Iterable[Pod]) -> dict[str, int]:
    summed: dict[str, int] = {}
    for pod, count in runs_of(pods):
        for resource, amount in ask.workload.spec.demand_of(pod).items():
            summed[resource] = summed.get(resource, 0) + count * amount
    return summed


def _mismatch(pod: Pod, flavor: kueue.ResourceFlavorSpec) -> str:
    if flavor.node_taints and repels(flavor.node_taints, pod.spec.tolerations + flavor.tolerations):
        return "has a taint that the pod does not tolerate"
    rule, labels = pod.shape.node_rule, flavor.node_labels
    if rule is None or not labels:
        return ""
    options = [rule.selector + term.labels for term in rule.terms] if rule.terms else [rule.selector]
    if any(all(holds(each, labels[each.key]) for each in option if each.key in labels) for option in options):
        return ""
    return "has node labels that the pod does not select"
