"""Places pods under their topology rules, for the group placer.

Equal pods are counted into domains as Kueue does it, and each is then checked on its node by every filter. A
node that takes fewer than its count is remembered, and the domains are chosen again. Where counting cannot
tell, as for unlike pods or with victims, domains are tried in turn and the pods placed one by one.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.likeness import likeness_of
from roadstead.placement.node_counts import NO_VICTIMS, PodKind
from roadstead.placement.placer import ExtenderResult, Placer, Refusal
from roadstead.plugins import Reads
from roadstead.topology.demands import Pin, Run, Scope
from roadstead.topology.domains import Domains, domains_of, usable_nodes
from roadstead.topology.fitting import Capacity, Leader, Share
from roadstead.topology.rules import Rule

# Of trying domains, in the units of `Cluster.effort`, and what each costs at least.
MAX_EFFORT, DOMAIN_EFFORT = 20_000, 40
# So many of the most promising domains have their costs compared.
_MAX_RIVALS = 32
_MAX_PRIORITIES = 8

Fill = Callable[[Mask], bool]


class Victims(NamedTuple):
    """How room may be made."""

    # Pods under this priority may go.
    below: int
    # Of all that has been taken.
    cost: Callable[[], Any]
    # Whether a domain is cheaper for its pods' lower priorities, or only for their number.
    minds_priority: bool


class Shortage(NamedTuple):
    """Pods that found no domain, and how many of the first each node could have taken."""

    part: Scope | Run
    fits: Array


class DomainSearch:
    """It works in the open plan, where each pod that it has placed has a claim."""

    def __init__(
        self,
        cluster: Cluster,
        placer_for: Callable[[Pod], Placer],
        results: Mapping[str, ExtenderResult],
        find: Callable[[Pod, Mask], Pod | None],
        victims: Victims | None = None,
        held: Mapping[str, NodeState] | None = None,
    ) -> None:
        """`find` gives a pod one of some nodes. With `held`, the pods go only where those have room held."""
        self._cluster, self._placer_for, self._results = cluster, placer_for, results
        self._find, self._victims, self._held = find, victims, held
        self._limit = cluster.effort + MAX_EFFORT
        self._placed: dict[str, Pod] = {}
        self._stand_ins, self._is_only_run = 0, False
        # The first that was met.
        self.shortage: Shortage | None = None

    def place(self, demands: Scope) -> list[Pod] | None:
        self._is_only_run = sum(isinstance(part, Run) for part in demands.walk()) == 1
        if not self._place(demands, np.ones(len(self._cluster.nodes), dtype=np.bool_)):
            return None
        placed = [self._placed.pop(pod.key) for pod in demands.pods]
        for key in self._placed:
            self._cluster.release(key)
        return placed

    def _place(self, part: Scope | Run, within: Mask) -> bool:
        if isinstance(part, Run):
            return self._place_run(part, within)
        fill = partial(self._place_parts, part.parts)
        if (rule := part.rule) is None:
            return fill(within)
        if part.is_led and self._count_in(part, within):
            return True
        domains, earlier = domains_of(self._cluster, rule.layout), self.shortage
        inside = within & usable_nodes(self._cluster)
        for level in self._levels(rule):
            pin = part.pin(domains, level)
            may_span = level == rule.widest
            if (pin is None or len(pin.domains) == 1 or may_span) and self._in_one_domain(
                domains, level, part.pods, _pinned(domains, pin, inside), fill
            ):
                return True
        if rule.widest is None:
            self.shortage = earlier
            return fill(within)
        if earlier is None and not part.is_led:
            pinned = _pinned(domains, part.pin(domains, rule.widest), inside)
            self.shortage = Shortage(part, self._fits(_commonest(part.pods), pinned))
        return False

    def _place_parts(self, parts: Sequence[Scope | Run], within: Mask) -> bool:
        """In their order, as Kueue does. If one is left out, it gets to go first, and then last."""
        failed = self._first_to_fail(parts, within)
        if failed is None or len(parts) == 1:
            return failed is None
        others = [*parts[:failed], *parts[failed + 1 :]]
        orders = [[parts[failed], *others]] * (failed > 0)
        if any(pod.shape.affinity.required for pod in parts[failed].pods) and failed < len(others):
            orders.append([*others, parts[failed]])
        return any(self._first_to_fail(order, within) is None for order in orders)

    def _first_to_fail(self, parts: Sequence[Scope | Run], within: Mask) -> int | None:
        with self._cluster.plan() as plan:
            for index, part in enumerate(parts):
                if not self._place(part, within):
                    return index
            plan.commit()
        return None

    def _place_run(self, run: Run, within: Mask) -> bool:
        if (rule := run.rule) is None:
            if self._place_each(run.pods, within):
                return True
            self.shortage = self.shortage or Shortage(run, self._fits(run.pods[0], within))
            return False
        domains = domains_of(self._cluster, rule.layout)
        within = _pinned(domains, run.pin, within & usable_nodes(self._cluster))
        if self._count_in(run, within):
            return True
        pods = self._with_stand_ins(run)
        if self._victims is None and self._is_countable(pods):
            return False
        if not any(self._try_level(domains, rule, level, pods, within) for level in self._run_levels(rule)):
            return False
        if self._victims is not None:
            self._deal_again(run, pods)
        return True

    # By counting

    def _count_in(self, part: Scope | Run, within: Mask, caps: Array | None = None) -> bool:
        """For a run, or for a leader with its run of workers."""
        *leading, run = part.parts if isinstance(part, Scope) else [part]
        assert isinstance(run, Run)
        assert run.rule is not None
        domains, sample = domains_of(self._cluster, run.rule.layout), run.sample
        within = within & usable_nodes(self._cluster)
        fits = self._fits(sample, within, run.pods)
        fits = fits if caps is None else np.minimum(fits, caps)
        leader = leading[0].pods[0] if leading else None
        # What the nodes that have been tried suggest of the others.
        guess: int | None = None
        may_guess, are_alike = True, len({likeness_of(pod) for pod in run.pods}) <= 1
        while are_alike:
            hoped = fits if guess is None else np.minimum(fits, guess)
            led = None if leader is None else self._beside(leader, sample, hoped, within)
            shares = Capacity(domains, run.rule, hoped, led).shares(len(run.places))
            if shares is None and guess is not None:
                guess = None
                continue
            taken = shares and self._take(shares, run, leader)
            if shares and not taken:
                return True
            if not taken or self._is_spent():
                break
            self._limit -= DOMAIN_EFFORT
            fits[list(taken)] = list(taken.values())
            if may_guess and max(taken.values()):
                may_guess, guess = False, max(taken.values())
        self.shortage = self.shortage or Shortage(part, fits)
        return False

    def _take(self, shares: list[Share], run: Run, leader: Pod | None) -> dict[int, int]:
        """Keeps the placement, or else gives how many pods each node that fell short did take."""
        states, places = self._cluster.table.states, iter(run.places)
        short: dict[int, int] = {}
        with self._cluster.plan() as plan:
            for row in (share.domain for share in shares if share.has_leader):
                if leader is not None and not self._put_on(leader, states[row]):
                    short[row] = 0
            for row, count, _ in shares:
                for index in range(count):
                    if (pod := next(places)) is not None:
                        if row not in short and not self._put_on(pod, states[row]):
                            short[row] = index
                    elif not self._is_only_run:
                        self._claim(self._stand_in(run).on(states[row].name))
            if not short:
                plan.commit()
        return short

    def _fits(self, pod: Pod, within: Mask, like: Sequence[Pod] = ()) -> Array:
        """How many such pods each node could take now."""
        placer, open_nodes = self._placer_for(pod), np.zeros_like(within)
        open_nodes[placer.feasible(pod, self._results.get(pod.key)).rows] = True
        fits = PodKind.of(placer, pod).fits_unclaimed(self._cluster, pod.priority) * (open_nodes & within)
        if self._held is None:
            return fits
        rows = [self._held[each.key].row for each in like or [pod] if each.key in self._held]
        held: Array = np.minimum(fits, np.bincount(rows, minlength=len(fits)))
        return held

    def _beside(self, leader: Pod, worker: Pod, workers: Array, within: Mask) -> Leader:
        takes = self._fits(leader, within) > 0
        kind = PodKind.of(self._placer_for(worker), worker)
        left = kind.fits_unclaimed(self._cluster, worker.priority, beside=leader)
        return Leader(takes, np.where(takes, np.minimum(workers, left), workers))

    def _is_countable(self, pods: Sequence[Pod]) -> bool:
        """Whether the count is exact, so that placing them one by one would find nothing more."""
        checks = self._placer_for(pods[0]).checks(pods[0])
        if isinstance(checks, Refusal):
            return True
        if self._results or any(slot.reads is Reads.CLUSTER or slot.is_guarded for slot, _ in checks):
            return False
        return len({likeness_of(pod) for pod in pods}) == 1

    def _deal_again(self, run: Run, pods: Sequence[Pod]) -> None:
        """Room was made pod by pod. The same nodes are now dealt in the order of the ranks."""
        nodes = self._cluster.nodes
        rows = [nodes[self._placed[pod.key].node_name].row for pod in pods]
        caps, shortage = np.bincount(rows, minlength=len(nodes)), self.shortage
        with self._cluster.plan() as plan:
            for pod in pods:
                self._cluster.release(pod.key)
                self._cluster.on_rollback(
                    partial(self._placed.__setitem__, pod.key, self._placed.pop(pod.key))
                )
            if self._count_in(run, caps > 0, caps):
                plan.commit()
        self.shortage = shortage

    # Domain by domain

    def _levels(self, rule: Rule) -> Sequence[int]:
        """Nobody is evicted or moved for a tighter place than is required."""
        if self._victims is not None:
            return [] if rule.widest is None else [rule.widest]
        return range(rule.level, (rule.widest or 0) - 1, -1)

    def _run_levels(self, rule: Rule) -> Iterator[int | None]:
        yield from () if rule.fills_gaps else self._levels(rule)
        if rule.widest is None:
            yield None

    def _try_level(
        self, domains: Domains, rule: Rule, level: int | None, pods: list[Pod], within: Mask
    ) -> bool:
        fill = partial(self._place_slices, domains, rule.slices, pods)
        return fill(within) if level is None else self._in_one_domain(domains, level, pods, within, fill)

    def _place_slices(
        self, domains: Domains, layers: Sequence[tuple[int, int]], pods: Sequence[Pod], within: Mask
    ) -> bool:
        if not layers:
            return self._place_each(pods, within)
        (level, size), *inner = layers
        with self._cluster.plan() as plan:
            for start in range(0, len(pods), size):
                some = pods[start : start + size]
                fill = partial(self._place_slices, domains, inner, some)
                if not self._in_one_domain(domains, level, some, within, fill):
                    return False
            plan.commit()
        return True

    def _place_each(self, pods: Sequence[Pod], within: Mask) -> bool:
        with self._cluster.plan() as plan:
            for pod in pods:
                allowed = within
                if self._held is not None:
                    node = self._held.get(pod.key)
                    allowed = within & (np.arange(len(within)) == (node.row if node else -1))
                if (placed := self._find(pod, allowed)) is None:
                    return False
                self._claim(placed)
            plan.commit()
        return True

    def _in_one_domain(
        self, domains: Domains, level: int, pods: Sequence[Pod], within: Mask, fill: Fill
    ) -> bool:
        """The first domain that takes the pods or, with victims, the one that costs the least to clear."""
        cost_now: Callable[[], Any] = self._victims.cost if self._victims else lambda: 0
        best: tuple[Any, Mask] | None = None
        before, rivals = cost_now(), 0
        for domain in self._candidates(domains, level, pods, within):
            mask = within & (domains.of_row[level] == domain)
            with self._cluster.plan() as plan:
                if fill(mask):
                    cost, rivals = cost_now(), rivals + 1
                    if cost == before or (best is None and self._is_spent()):
                        plan.commit()
                        return True
                    best = (cost, mask) if best is None or cost < best[0] else best
            self._limit -= DOMAIN_EFFORT
            if self._is_spent() or rivals == _MAX_RIVALS:
                break
        return best is not None and fill(best[1])

    def _candidates(self, domains: Domains, level: int, pods: Sequence[Pod], within: Mask) -> list[int]:
        """Those that might do. The smallest comes first or, with victims, the one that seems the cheapest."""
        cluster, counts = self._cluster, Counter(map(likeness_of, pods))
        samples = {likeness_of(pod): pod for pod in reversed(pods)}
        if self._held is not None:
            within = within & np.isin(np.arange(len(within)), [node.row for node in self._held.values()])
        kinds = [
            (PodKind.of(self._placer_for(samples[key]), samples[key]), samples[key].priority, count)
            for key, count in counts.most_common()
        ]
        free = [
            domains.over_nodes(level, kind.fits_unclaimed(cluster, priority) * within)
            for kind, priority, _ in kinds
        ]
        lacks = [np.maximum(count - room, 0) for room, (*_, count) in zip(free, kinds, strict=True)]
        missing = np.sum(lacks, axis=0)
        if self._victims is None:
            order = np.argsort(free[0], kind="stable")
            return list(order[missing[order] == 0].tolist())

        def would_do(below: int) -> Mask:
            fits = (
                domains.over_nodes(level, kind.fits(cluster, below) * within) >= n for kind, _, n in kinds
            )
            enough: Mask = np.all(list(fits), axis=0)
            return enough

        lower = sorted(priority for priority in cluster.placed_priorities if priority < self._victims.below)
        steps = lower[:_MAX_PRIORITIES] if self._victims.minds_priority else []
        dearness = np.sum([~would_do(below) for below in [NO_VICTIMS, *(step + 1 for step in steps)]], axis=0)
        crowd = domains.over_nodes(
            level, cluster.table.everything.column("pods", lambda node: len(node.pods))
        )
        order = np.lexsort((crowd, free[0], missing, dearness))
        return list(order[would_do(self._victims.below)[order]].tolist())

    # Pods

    def _put_on(self, pod: Pod, node: NodeState) -> bool:
        if self._results and node.name in self._results.get(pod.key, ExtenderResult()).refusals:
            return False
        if isinstance(placed := self._placer_for(pod).place_on(pod, node), Pod):
            self._claim(placed)
        return isinstance(placed, Pod)

    def _claim(self, placed: Pod) -> None:
        self._cluster.claim(Claim(ClaimKind.BINDING, placed))
        self._placed[placed.key] = placed
        self._cluster.on_rollback(partial(self._placed.pop, placed.key, None))

    def _stand_in(self, run: Run) -> Pod:
        """For a peer that is yet to come."""
        self._stand_ins += 1
        return replace(run.sample, key=f"{run.sample.key}/peer-{self._stand_ins}")

    def _with_stand_ins(self, run: Run) -> list[Pod]:
        return [pod or self._stand_in(run) for pod in run.places]

    def _is_spent(self) -> bool:
        return self._cluster.effort > self._limit


def _pinned(domains: Domains, pin: Pin | None, within: Mask) -> Mask:
    return within & (domains.of_row[0] >= 0 if pin is None else domains.mask(*pin))


def _commonest(pods: Sequence[Pod]) -> Pod:
    [(likeness, _)] = Counter(map(likeness_of, pods)).most_common(1)
    return next(pod for pod in pods if likeness_of(pod) == likeness)
