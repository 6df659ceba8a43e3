"""Chooses nodes and victims for an ask. It changes the open plan, and nothing outside it."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.node_state import NodeState, amount_of
from roadstead.model.pod import Pod
from roadstead.model.quantity import GPU
from roadstead.placement.placer import Placer
from roadstead.placement.rejection import Rejection
from roadstead.quota.amounts import Usage
from roadstead.quota.planner import Planner
from roadstead.quota.verdicts import Ask, Assignment, NoRoom, Spot
from roadstead.quota.yunikorn.candidates import Candidate, Candidates
from roadstead.quota.yunikorn.queues import LeafQueue


class _Cost(NamedTuple):
    opted_out: bool
    originator: bool
    victims: int


_LEAST = _Cost(opted_out=False, originator=False, victims=1)


class Search:
    def __init__(self, ask: Ask, leaf: LeafQueue, candidates: Candidates, planner: Planner) -> None:
        self._ask, self._leaf, self._candidates, self._planner = ask, leaf, candidates, planner
        self._cluster = planner.cluster
        others = (each for each in leaf.tree.reserving.values() if each is not ask.workload)
        self._preemptors = {key for each in others for key in each.reserved}

    def spots(self, flavors: Assignment, usage: Usage) -> list[Spot] | None:
        """Where the ask fits both nodes and queues, once the candidates that this takes are gone."""
        self._planner.release_claims(self._ask.workload.reserved)
        if isinstance(self._planner.place(self._ask, flavors), NoRoom) and not self._clear_nodes():
            return None
        if not self._clear_headroom(usage):
            return None
        spots = self._planner.place(self._ask, flavors)
        return None if isinstance(spots, NoRoom) else spots

    def _clear_headroom(self, usage: Usage) -> bool:
        leaf = self._leaf
        for candidate in () if leaf.has_room(usage) else self._candidates.everywhere():
            short = [pair for pair, amount in usage.items() if amount > leaf.available(pair)]
            if not short:
                break
            if not candidate.usage.keys().isdisjoint(short):
                self._candidates.take(candidate)
        return leaf.has_room(usage)

    def _clear_nodes(self) -> bool:
        """Pod by pod, the largest first. Each is left with a hold on the room that was made for it."""
        if not self._candidates.exposed or not self._cluster.nodes:
            return False
        pods = sorted(self._ask.pods, key=_size, reverse=True)
        settled = []
        for pod in pods:
            self._planner.release_claims({pod.key: None})
            placer = self._planner.placer_for(pod)
            outcome = placer.place(pod)
            placed = outcome if isinstance(outcome, Pod) else self._clear_best_node(placer, pod, outcome)
            if placed is None:
                return False
            self._cluster.claim(Claim(ClaimKind.BINDING, placed))
            settled.append(placed)
        for placed in settled:
            self._cluster.claim(Claim(ClaimKind.HOLD, placed))
        return True

    def _clear_best_node(self, placer: Placer, pod: Pod, rejection: Rejection) -> Pod | None:
        taken, before = self._candidates.taken, len(self._candidates.taken)
        best: tuple[_Cost, NodeState, list[Candidate]] | None = None
        for node in self._nodes_for(pod, rejection):
            to_beat = best[0] if best else None
            # Most nodes are ruled out before their candidates are even listed.
            if not _may_beat(to_beat, pod, node, node.pods.values()):
                continue
            lineup = self._candidates.among(node.pods.values())
            if not _may_beat(to_beat, pod, node, [each.pod for each in lineup]):
                continue
            with self._cluster.plan():
                fits = self._clear(placer, pod, node, lineup) is not None
                cost = _cost_of([each for each, _ in taken[before:]])
            if fits and (best is None or cost < best[0]):
                best = cost, node, lineup
                if cost <= _LEAST:
                    break
        return None if best is None else self._clear(placer, pod, best[1], best[2])

    def _nodes_for(self, pod: Pod, rejection: Rejection) -> Iterator[NodeState]:
        """By name, without those that another preemptor is waiting for."""
        states = self._cluster.table.states
        for node in sorted((states[row] for row in np.flatnonzero(rejection.curable).tolist()), key=_name):
            if not any(
                key in self._preemptors
                or (claim.kind is ClaimKind.NOMINATION and claim.level >= pod.priority)
                for key, claim in node.claims.items()
            ):
                yield node

    def _clear(self, placer: Placer, pod: Pod, node: NodeState, lineup: list[Candidate]) -> Pod | None:
        """Take the shortest prefix that makes room. Those that free nothing that is short go last."""
        for candidate in _useful_first(pod, node, lineup):
            if self._candidates.take(candidate) and isinstance(placed := placer.place_on(pod, node), Pod):
                return placed
        return None


def _useful_first(pod: Pod, node: NodeState, lineup: list[Candidate]) -> Iterator[Candidate]:
    """It looks at the node afresh for each, as the shortfall shrinks."""
    useless = []
    for candidate in lineup:
        short = [name for name, amount in pod.shape.demand if amount > node.room(name, pod.priority)]
        if not short and (pod.gpu_share or pod.shape.gpus):
            short = [GPU]
        if any(("", name) in candidate.usage for name in short):
            yield candidate
        else:
            useless.append(candidate)
    yield from useless


def _may_beat(best: _Cost | None, pod: Pod, node: NodeState, removable: Collection[Pod]) -> bool:
    """Whether removing some of these could make room, and at less cost, by resources alone."""
    fewest = 1
    for name, amount in pod.shape.demand:
        # A resource that the node does not list may be one that the filters ignore.
        if name in node.allocatable and (missing := amount - node.room(name, pod.priority)) > 0:
            sizes = [amount_of(each, name) for each in removable]
            if sum(sizes) < missing:
                return False
            fewest = max(fewest, -(-missing // max(sizes)))
    return bool(removable) and (best is None or best > (False, False, fewest))


def _cost_of(victims: list[Candidate]) -> _Cost:
    return _Cost(any(v.opted_out for v in victims), any(v.is_originator for v in victims), len(victims))


def _size(pod: Pod) -> tuple[int, int, list[tuple[str, int]]]:
    return pod.shape.gpus, pod.gpu_share, sorted(pod.requests.items())


def _name(node: NodeState) -> str:
    return node.name
