"""One profile's pipeline: prepare, filter, score, choose."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from roadstead.cluster.columns import Column, pick
from roadstead.model.shape import Shape
from roadstead.placement.catalog import build_slots
from roadstead.placement.extensions import ForSpecialPods, KnowsHolders, PreparesByShape, ShownOnlyIfUsed
from roadstead.placement.plugins.outside import Outside
from roadstead.placement.rejection import Rejection
from roadstead.placement.shape_cache import REFUSED, Checks, Ratings, ShapeCache, Stage
from roadstead.placement.slots import FilterSlot, PluginError, ScorerSlot
from roadstead.plugins import Array, Cluster, Mask, Node, Nodes, Pod, Reads, UnschedulableError
from roadstead.settings import ProfileSettings

# Looking a member up on its enum is slow.
_NODE, _NODE_AND_PODS = Reads.NODE, Reads.NODE_AND_PODS
SlotT = TypeVar("SlotT", FilterSlot, ScorerSlot)


class ExtenderResult(NamedTuple):
    """What the extenders say of one pod. Both are by node name."""

    refusals: Mapping[str, str] = {}
    scores: Mapping[str, int] = {}


class Refusal(NamedTuple):
    slot: FilterSlot
    reason: str


class _Repeat(NamedTuple):
    """All that is needed to place more pods of the last one's shape, until a Node object changes."""

    shape: Shape
    edits: int
    ranked: Column


class Placer:
    """It only reads the cluster, and may be asked inside a plan. A plugin's failure is a PluginError."""

    def __init__(
        self, cluster: Cluster, profile: ProfileSettings, ignored_resources: tuple[str, ...] = ()
    ) -> None:
        self.name = profile.scheduler_name
        self.filters, self.scorers = build_slots(cluster, profile, ignored_resources)
        self._own_scorers = self.scorers
        self.outside = FilterSlot(Outside(cluster, None), self.name)
        self._filtering = _preparers(self.filters)
        self.lead_scores(None)
        self._cluster = cluster
        self._table = cluster.table
        # A user's filter may fail on any node, and what is cached must not decide whether it does.
        self._takes_short_cuts = not any(slot.is_guarded for slot in self.filters)
        self._cache = ShapeCache(cluster.table, may_skip_nodes=self._takes_short_cuts)
        self._expects_rejection = False
        self.reasons = self._cache.reasons

    def lead_scores(self, lead: ScorerSlot | None) -> None:
        """This front scorer outranks the profile's own from now on, in place of any earlier one."""
        self.scorers = [lead, *self._own_scorers] if lead else self._own_scorers
        self._scoring = _preparers(self.scorers)
        self._scorers_assign = any(slot.assigner for slot in self.scorers)
        usual: list[tuple[FilterSlot | ScorerSlot, Callable[[Pod], Any]]]
        usual = [*self._filtering[False], *self._scoring[False]]
        self._by_pod = [prepare for slot, prepare in usual if not isinstance(slot.plugin, PreparesByShape)]
        self._last_shape: Shape | None = None
        self._repeat: _Repeat | None = None

    def place(self, pod: Pod, result: ExtenderResult | None = None) -> Pod | Rejection:
        """The pod as it would be on the best node. There must be at least one node."""
        if result is None and (node := self._best_as_before(pod)) is not None:
            return pod.on(node.name)
        checks = self.checks(pod, result)
        if isinstance(checks, Refusal):
            return Rejection.among(len(self._table.states)).blame_outright(*checks)
        ratings = self._ratings(pod)
        # Pods that fit nowhere come in runs, and for them the diagnosis is all the work.
        if self._expects_rejection and not (rejection := self._diagnose(pod, checks)).open_nodes:
            return rejection
        static, local, (uncached, relative) = _by_reach(checks, ratings)
        try:
            if uncached or relative or result or self._needs_claimants(checks):
                ranked = self._cache.ranked(static, local)
                feasible = self._table.everything.where(self._narrow(pod, checks, uncached, ranked))
                row = self._best(feasible, ranked, relative, result)
            else:
                row = self._cache.best(static, local)
                if pod.shape is self._last_shape and row is not None:
                    self._note_repeat(pod.shape, static, local)
                self._last_shape = pod.shape
        except TypeError:
            _require_hashable(checks + ratings)
            raise
        self._expects_rejection = row is None and self._takes_short_cuts
        if row is None:
            return self._diagnose(pod, checks)
        return _assigned(pod, self._table.states[row], checks, ratings)

    def diagnose(self, pod: Pod, result: ExtenderResult | None = None) -> Rejection:
        """Why it does not fit each node that it does not."""
        checks = self.checks(pod, result)
        if isinstance(checks, Refusal):
            return Rejection.among(len(self._table.states)).blame_outright(*checks)
        rejection = self._diagnose(pod, checks)
        rejection.curable = self.curable(rejection, result)
        return rejection

    def curable(self, rejection: Rejection, result: ExtenderResult | None, but: str | None = None) -> Mask:
        """The nodes where victims might help, without those that the extenders refuse, `but` for one."""
        if result is None:
            return rejection.curable
        nodes, curable = self._cluster.nodes, rejection.curable.copy()
        curable[[nodes[name].row for name in result.refusals.keys() & nodes.keys() if name != but]] = False
        return curable

    def allowed(self, checks: Checks) -> Mask:
        """The nodes that pass these."""
        passed = np.ones(len(self._table.states), dtype=np.bool_)
        for slot, state in checks:
            for _, refused in self.reasons(slot, state):
                passed &= ~refused
        return passed

    def place_among(self, pod: Pod, allowed: Mask, result: ExtenderResult | None = None) -> Pod | None:
        """The pod as it would be on the best of these nodes."""
        checks = self.checks(pod, result)
        if isinstance(checks, Refusal):
            return None
        ratings = self._ratings(pod)
        static, local, (uncached, relative) = _by_reach(checks, ratings)
        ranked = self._cache.ranked(static, local)
        passed = self._narrow(pod, checks, uncached, np.where(allowed, ranked, REFUSED))
        row = self._best(self._table.everything.where(passed), ranked, relative, result)
        return None if row is None else _assigned(pod, self._table.states[row], checks, ratings)

    def place_on(self, pod: Pod, node: Node) -> Pod | Refusal:
        """The pod as it would be on this node."""
        checks = self.checks(pod)
        if isinstance(checks, Refusal):
            return checks
        return self._refusal(pod, node, checks) or _assigned(
            pod, node, checks, self._ratings(pod) if self._scorers_assign else ()
        )

    def refusal(self, pod: Pod, node: Node) -> Refusal | None:
        checks = self.checks(pod)
        return checks if isinstance(checks, Refusal) else self._refusal(pod, node, checks)

    def holders(self, pod: Pod, node: Node) -> list[Pod]:
        """The pods that hold claims on devices which it could use on this node, wherever they run."""
        checks = self.checks(pod)
        return [
            holder
            for slot, state in (() if isinstance(checks, Refusal) else checks)
            if isinstance(slot.plugin, KnowsHolders)
            for holder in slot.plugin.holders(state, node)
        ]

    def feasible(self, pod: Pod, result: ExtenderResult | None = None) -> Nodes:
        checks = self.checks(pod, result)
        if isinstance(checks, Refusal):
            return Nodes(self._table, np.empty(0, dtype=np.intp))
        _require_hashable(checks)
        static, local, (uncached, _) = _by_reach(checks, ())
        ranked = self._cache.ranked(static, local)
        return self._table.everything.where(self._narrow(pod, checks, uncached, ranked))

    def scores(self, pod: Pod, result: ExtenderResult | None = None) -> dict[str, dict[str, int]]:
        """Each feasible node's weighted score from each plugin, without the cache of scores."""
        feasible = self.feasible(pod, result)
        table: dict[str, dict[str, int]] = {node.name: {} for node in feasible}
        states = dict(self._ratings(pod))
        for slot in self.scorers if table else ():
            if slot in states:
                scores = slot.reduced(states[slot], slot.mapped(states[slot], feasible), feasible)
            elif isinstance(slot.plugin, ShownOnlyIfUsed):
                continue
            else:
                scores = np.full(len(table), slot.plugin.skipped_score * slot.weight)
            for by_plugin, score in zip(table.values(), scores.tolist(), strict=True):
                by_plugin[slot.name] = int(score)
        if result is not None:
            for name in table.keys() & result.scores.keys():
                table[name][self.outside.name] = result.scores[name]
        return dict(sorted(table.items()))

    def checks(self, pod: Pod, result: ExtenderResult | None = None) -> Checks | Refusal:
        """The filters that concern the pod, in order, each with its state."""
        checks = []
        for slot, prepare in self._filtering[pod.shape.is_special or bool(self._cluster.served)]:
            try:
                state = prepare(pod)
            except UnschedulableError as error:
                return Refusal(slot, str(error))
            except Exception as error:
                raise PluginError(slot.name, error) from error
            if state is not None:
                checks.append((slot, state))
        if result is not None and result.refusals:
            checks.append((self.outside, result.refusals))
        return tuple(checks)

    @property
    def _has_claims_or_classes(self) -> bool:
        """Held room, or device classes that serve extended resources, which both change the checks."""
        return bool(self._cluster.claim_levels or self._cluster.served)

    def _note_repeat(self, shape: Shape, static: Stage, local: Stage) -> None:
        used: list[tuple[FilterSlot | ScorerSlot, Any]] = [*static[0], *static[1], *local[0], *local[1]]
        is_by_shape = all(isinstance(slot.plugin, PreparesByShape) for slot, _ in used)
        if is_by_shape and self._takes_short_cuts and not (shape.is_special or self._has_claims_or_classes):
            ranked = self._cache.column_of(static, local)
            self._repeat = None if ranked is None else _Repeat(shape, self._table.edits.end, ranked)

    def _best_as_before(self, pod: Pod) -> Node | None:
        """The best node for another pod of the last one's shape, or None if every plugin must be asked."""
        repeat = self._repeat
        if repeat is None or repeat.shape is not pod.shape or repeat.edits != self._table.edits.end:
            return None
        if self._has_claims_or_classes:
            return None
        try:
            for prepare in self._by_pod:
                if prepare(pod) is not None:
                    return None
        except Exception:
            # The full pipeline reports it.
            return None
        ranked = repeat.ranked.read()
        row = ranked.argmax()
        return None if ranked.item(row) == REFUSED else self._table.states[row]

    def _ratings(self, pod: Pod) -> Ratings:
        ratings = []
        for slot, prepare in self._scoring[pod.shape.is_special or bool(self._cluster.served)]:
            try:
                state = prepare(pod)
            except Exception as error:
                raise PluginError(slot.name, error) from error
            if state is not None:
                ratings.append((slot, state))
        return tuple(ratings)

    def _narrow(self, pod: Pod, checks: Checks, uncached: Checks, ranked: Array) -> Mask:
        refused: Mask = ranked == REFUSED
        for slot, state in uncached:
            if np.count_nonzero(refused) < len(refused):
                slot.refuse(state, self._table.everything, refused)
        passed = ~refused
        for node, _ in self._refused_by_claimants(pod, checks, passed):
            passed[node.row] = False
        return passed

    def _best(
        self, feasible: Nodes, ranked: Array, relative: Ratings, result: ExtenderResult | None
    ) -> int | None:
        total = ranked.copy() if isinstance(feasible.rows, slice) else ranked.take(feasible.rows)
        if not len(total):
            return None
        leading: Mask | None = None
        for slot, state in relative if len(total) > 1 else ():
            scores = slot.reduced(state, self._mapped(slot, state, feasible), feasible)
            if not slot.front:
                total += scores
            elif leading is None:
                leading = scores == scores.max()
            else:
                leading &= scores == scores[leading].max()
        if result is not None and result.scores:
            total += [result.scores.get(node.name, 0) for node in feasible]
        if leading is not None:
            total[~leading] = REFUSED
        best = int(total.argmax())
        return best if isinstance(feasible.rows, slice) else int(feasible.rows[best])

    def _mapped(self, slot: ScorerSlot, state: Any, feasible: Nodes) -> Array:
        if slot.reads is Reads.CLUSTER:
            return slot.mapped(state, feasible)
        return pick(self._cache.mapped(slot, state), feasible.rows)

    def _diagnose(self, pod: Pod, checks: Checks) -> Rejection:
        rejection = Rejection.among(len(self._table.states))
        for slot, state in checks:
            # Nobody can ask the outside what evictions would change.
            rejection.blame(slot, self.reasons(slot, state), final=slot is self.outside)
            if not rejection.open_nodes:
                return rejection
        for node, (slot, reason) in self._refused_by_claimants(pod, checks, rejection.unblamed):
            rejection.blame(slot, [(reason, np.arange(len(rejection.unblamed)) == node.row)])
        return rejection

    def _refusal(self, pod: Pod, node: Node, checks: Checks) -> Refusal | None:
        refusal = _first_refusal(checks, node)
        if refusal is None and node.claims and self._needs_claimants(checks):
            return self._refusal_with_claimants(pod, node)
        return refusal

    def _needs_claimants(self, checks: Checks) -> bool:
        cluster = self._cluster
        if not cluster.claimed_nodes:
            return False
        return bool(cluster.claims_with_anti_affinity) or any(slot.needs_claimants for slot, _ in checks)

    def _refused_by_claimants(self, pod: Pod, checks: Checks, passed: Mask) -> Iterator[tuple[Node, Refusal]]:
        if self._needs_claimants(checks):
            for name, node in list(self._cluster.claimed_nodes.items()):
                candidate = name in self._cluster.nodes and passed[node.row]
                if candidate and (refusal := self._refusal_with_claimants(pod, node)):
                    yield node, refusal

    def _refusal_with_claimants(self, pod: Pod, node: Node) -> Refusal | None:
        """A pod must pass with the node's claimants as well as without, so that it never leans on one."""
        claimants = list(node.claimants(pod.priority))
        if not claimants:
            return None
        with self._cluster.plan():
            for claimant in claimants:
                self._cluster.settle(claimant)
            checks = self.checks(pod)
            if isinstance(checks, Refusal):
                return checks
            # The others have counted them already, and would take a nominee and its victim for a clash.
            return _first_refusal(tuple(each for each in checks if each[0].needs_claimants), node)


def _preparers(slots: Iterable[SlotT]) -> dict[bool, list[tuple[SlotT, Callable[[Pod], Any]]]]:
    """For a pod that is special, and for one that is not."""
    every: list[tuple[SlotT, Callable[[Pod], Any]]] = [(slot, slot.plugin.prepare) for slot in slots]
    return {True: every, False: [each for each in every if not isinstance(each[0].plugin, ForSpecialPods)]}


def _by_reach(checks: Checks, ratings: Ratings) -> tuple[Stage, Stage, Stage]:
    """The plugins that read only the node, those that read its pods too, and those that cannot be cached."""
    static_checks: Checks = ()
    local_checks: Checks = ()
    uncached: Checks = ()
    for check in checks:
        if check[0].reads is _NODE_AND_PODS:
            local_checks += (check,)
        elif check[0].reads is _NODE:
            static_checks += (check,)
        else:
            uncached += (check,)
    static_ratings: Ratings = ()
    local_ratings: Ratings = ()
    relative: Ratings = ()
    for rating in ratings:
        if not rating[0].is_absolute:
            relative += (rating,)
        elif rating[0].reads is _NODE:
            static_ratings += (rating,)
        else:
            local_ratings += (rating,)
    return (static_checks, static_ratings), (local_checks, local_ratings), (uncached, relative)


def _first_refusal(checks: Checks, node: Node) -> Refusal | None:
    for slot, state in checks:
        if reason := slot.reason(state, node):
            return Refusal(slot, reason)
    return None


def _assigned(pod: Pod, node: Node, checks: Checks, ratings: Ratings) -> Pod:
    placed = pod.on(node.name)
    for slot, state in checks + ratings:
        if slot.assigner is not None:
            placed = slot.assigner.assign(state, placed, node)
    return placed


def _require_hashable(prepared: Iterable[tuple[FilterSlot | ScorerSlot, Any]]) -> None:
    for slot, state in prepared:
        try:
            hash(None if slot.reads is Reads.CLUSTER else state)
        except TypeError as error:
            raise PluginError(
                slot.name, "with a caching promise, `prepare` must give a hashable state"
            ) from error
