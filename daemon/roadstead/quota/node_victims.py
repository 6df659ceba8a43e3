"""Makes room for a group node by node, among the victims that a queue's policy allows."""

from collections.abc import Collection, Iterable, Iterator, Sequence, Sized
from typing import Any, NamedTuple, Protocol

import numpy as np

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS, ClaimKind
from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import GPU
from roadstead.placement.likeness import likeness_of
from roadstead.placement.placer import Placer


class VictimCost(NamedTuple):
    # Whether any is of those that go only as a last resort, and as the last but one.
    opted_out: bool = False
    originator: bool = False
    # Where a policy ranks its candidates: the highest of their ranks.
    tier: int = 0
    pods: int = 1


class Candidate(Protocol):
    @property
    def pod(self) -> Pod: ...


class Candidates(Protocol):
    @property
    def taken(self) -> Sized: ...

    def among(self, pods: Iterable[Pod]) -> Sequence[Candidate]:
        """In the order in which they are to be taken."""

    def take(self, candidate: Any) -> bool:
        """Remove it and its companions in the open plan, if the policy still allows that."""

    def cost(self, start: int) -> VictimCost:
        """Of those that were taken after so many."""


class NodeVictims:
    below = ABOVE_ALL_CLAIMS

    def __init__(self, cluster: Cluster, candidates: Candidates) -> None:
        self._cluster = cluster
        self._candidates = candidates
        # For each kind of pod, what earlier ones have shown: the nodes that are hopeless, and the least cost.
        self._hopeless: dict[str, Mask] = {}
        self._least: dict[str, VictimCost] = {}

    def cost(self) -> VictimCost:
        return self._candidates.cost(0)

    def may_displace(self, claimant: Pod) -> bool:
        return False

    def clear(self, placer: Placer, pod: Pod, nodes: Mask) -> Pod | None:
        kind, start = likeness_of(pod), len(self._candidates.taken)
        hopeless = self._hopeless.setdefault(kind, np.zeros_like(nodes))
        self._cluster.on_rollback(self._hopeless.clear)
        self._cluster.on_rollback(self._least.clear)
        best: tuple[VictimCost, NodeState, Sequence[Candidate]] | None = None
        has_claims = bool(pod.spec.resource_claims or self._cluster.served)
        for node in self._by_name(nodes & ~hopeless):
            pods = (
                node.pods | {each.key: each for each in placer.holders(pod, node)}
                if has_claims
                else node.pods
            )
            fewest = _fewest_victims(pod, node, pods.values())
            # Most nodes are ruled out before their candidates are even listed.
            if fewest and best and best[0] <= VictimCost(pods=fewest):
                continue
            candidates = (
                self._candidates.among(pods.values()) if fewest and not _is_awaited(node, pod) else ()
            )
            if not _fewest_victims(pod, node, [candidate.pod for candidate in candidates]):
                hopeless[node.row] = True
                continue
            with self._cluster.plan():
                cost = self._candidates.cost(start) if self._clear(placer, pod, node, candidates) else None
            if cost is not None and (best is None or cost < best[0]):
                best = cost, node, candidates
                if cost <= self._least.get(kind, VictimCost()):
                    break
        if best is None:
            return None
        self._least[kind] = best[0]
        return self._clear(placer, pod, best[1], best[2])

    def _by_name(self, nodes: Mask) -> Iterator[NodeState]:
        table, rows = self._cluster.table, np.flatnonzero(nodes)
        return map(table.states.__getitem__, rows[np.argsort(table.name_penalties()[rows])])

    def _clear(
        self, placer: Placer, pod: Pod, node: NodeState, candidates: Sequence[Candidate]
    ) -> Pod | None:
        """Take the shortest prefix that makes room. Those that free nothing that is short go last."""
        for candidate in _useful_first(pod, node, candidates, placer.holders(pod, node)):
            if self._candidates.take(candidate) and isinstance(placed := placer.place_on(pod, node), Pod):
                return placed
        return None


def _is_awaited(node: NodeState, pod: Pod) -> bool:
    """Whether another preemptor is waiting for this node."""
    return any(
        claim.charge is not None
        if claim.kind is ClaimKind.HOLD
        else claim.kind is ClaimKind.NOMINATION and claim.pod.priority >= pod.priority
        for claim in node.claims.values()
    )


def _useful_first(
    pod: Pod, node: NodeState, candidates: Sequence[Candidate], holders: Collection[Pod]
) -> Iterator[Candidate]:
    """It looks at the node afresh for each, as the shortfall shrinks."""
    useless = []
    for candidate in candidates:
        short = [name for name, amount in pod.shape.demand if amount > node.room(name, pod.priority)]
        if not short and (pod.gpu_share or pod.shape.gpus):
            short = [GPU]
        if candidate.pod in holders or any(
            amount_of(candidate.pod, name) or (name == GPU and candidate.pod.gpu_share) for name in short
        ):
            yield candidate
        else:
            useless.append(candidate)
    yield from useless


def _fewest_victims(pod: Pod, node: NodeState, removable: Collection[Pod]) -> int:
    """How many of these must go, by resources alone. Zero if even all would not do."""
    fewest = min(len(removable), 1)
    for name, amount in pod.shape.demand:
        # A resource that the node does not list may be one that the filters ignore.
        if name in node.allocatable and (missing := amount - node.room(name, pod.priority)) > 0:
            sizes = [amount_of(other, name) for other in removable]
            if sum(sizes) < missing:
                return 0
            fewest = max(fewest, -(-missing // max(sizes)))
    return fewest
