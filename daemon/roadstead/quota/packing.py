"""Finds nodes for all the pods of a workload at once.

Each pod goes where it would go alone, on top of those before it. If that leaves one out, two more ways
are tried: packing tightly, for unlike pods; and starting in each domain, for pods that must be together.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.model.shape import HIGHEST_PRIORITY
from roadstead.placement.placer import Placer
from roadstead.placement.rejection import Rejection
from roadstead.quota.roles import likeness_of
from roadstead.quota.verdicts import NoRoom, Spot

_MOST_DOMAINS = 64

Item = tuple[str, Pod]
# Makes room for a pod inside the open plan, and gives the pod as placed.
Evictor = Callable[[Placer, Pod, Rejection], Pod | None]


class Load(NamedTuple):
    """The pods, each with its role; how many must be placed; and how many of each role."""

    items: list[Item]
    needed: int
    role_sizes: Mapping[str, int]


class _Way(NamedTuple):
    items: list[Item]
    tight: bool = False
    first_node: NodeState | None = None
    only_held: bool = False
    evictor: Evictor | None = None


class Packer:
    """It changes nothing, and may be called inside a plan."""

    def __init__(self, cluster: Cluster, placer_for: Callable[[Pod], Placer], *, explain: bool) -> None:
        self._cluster = cluster
        self._placer_for = placer_for
        self._explain = explain

    def pack(
        self, load: Load, *, only_held: bool = False, evictor: Evictor | None = None
    ) -> list[Spot] | NoRoom:
        if not self._cluster.nodes:
            return NoRoom(*load.items[0], None, 0)
        if min(self._cluster.claim_levels, default=HIGHEST_PRIORITY) >= max(
            pod.priority for _, pod in load.items
        ):
            return self._pack(load, only_held, evictor)
        # Taking room that was freed for a lesser pod would waste its victims, who may be no match for us.
        with self._cluster.plan():
            for node in list(self._cluster.claimed_nodes.values()):
                for claim in [each for each in node.claims.values() if each.kind is ClaimKind.NOMINATION]:
                    self._cluster.claim(Claim(ClaimKind.HOLD, claim.pod))
            return self._pack(load, only_held, evictor)

    def _pack(self, load: Load, only_held: bool, evictor: Evictor | None) -> list[Spot] | NoRoom:
        items = load.items if load.needed < len(load.items) else sorted(load.items, key=_largest_first)
        first = self._try(load, _Way(items, only_held=only_held, evictor=evictor))
        if isinstance(first, NoRoom) and first.placed and not (only_held or evictor):
            for way in self._other_ways(load, items):
                if not isinstance(spots := self._try(load, way), NoRoom):
                    return spots
        return first

    def _other_ways(self, load: Load, items: list[Item]) -> Iterator[_Way]:
        kinds = {likeness_of(pod): pod for _, pod in items}
        if len(kinds) > 1:
            choices = {kind: len(self._placer_for(pod).feasible(pod)) for kind, pod in kinds.items()}
            by_size = sorted(items, key=_largest_first, reverse=load.needed < len(items))
            yield _Way(sorted(by_size, key=lambda item: choices[likeness_of(item[1])]), tight=True)
        elif items[0][1].gpu_share:
            yield _Way(items, tight=True)
        keys = sorted({term.topology_key for pod in kinds.values() for term in pod.shape.affinity.required})
        if keys:
            # A pod that leans on no other has to come first.
            items = sorted(items, key=lambda item: bool(item[1].shape.affinity.required))
            for node in self._one_node_per_domain(items[0][1], keys):
                yield _Way(items, first_node=node)

    def _one_node_per_domain(self, pod: Pod, keys: list[str]) -> list[NodeState]:
        """The roomiest domains first."""
        resource = _main_resource(pod)
        room: Counter[tuple[str, ...]] = Counter()
        best: dict[tuple[str, ...], NodeState] = {}
        for node in sorted(self._placer_for(pod).feasible(pod), key=lambda each: each.name):
            domain = tuple(node.labels.get(key, "") for key in keys)
            room[domain] += node.free(resource)
            best.setdefault(domain, node)
        return [best[domain] for domain, _ in room.most_common(_MOST_DOMAINS)]

    def _try(self, load: Load, way: _Way) -> list[Spot] | NoRoom:
        spots: list[Spot] = []
        failures: list[NoRoom] = []
        with self._cluster.plan():
            held = {pod.key: self._lift_claim(pod) for _, pod in way.items} if self._cluster.claims else {}
            left = self._pass(load, way, way.items, held, spots, failures)
            if spots and any(pod.shape.affinity.required or pod.shape.spread for _, pod in left):
                # What has been placed since may be what these were missing.
                self._pass(load, way, left, held, spots, failures)
            if way.evictor is not None and len(spots) > 1 and (undone := self._undone_by_victims(spots)):
                return undone
        roles = Counter(spot.role for spot in spots) if load.role_sizes else {}
        if len(spots) >= load.needed and all(roles.get(role, 0) >= n for role, n in load.role_sizes.items()):
            return spots
        return failures[0]._replace(placed=len(spots), together=[pod for _, pod in load.items][: load.needed])

    def _undone_by_victims(self, spots: list[Spot]) -> NoRoom | None:
        """A pod may have leant on one that was then taken as a victim for a later pod."""
        if not any(spot.placed.shape.affinity.required or spot.placed.shape.spread for spot in spots):
            return None
        cluster = self._cluster
        for spot in spots:
            cluster.release(spot.placed.key)
        for index, (role, placed, *_) in enumerate(spots):
            pod = replace(placed, node_name="", devices=(), volumes=())
            if self._placer_for(pod).refusal(pod, cluster.nodes[placed.node_name]):
                return NoRoom(role, pod, None, index)
            cluster.claim(Claim(ClaimKind.BINDING, placed))
        return None

    def _pass(
        self,
        load: Load,
        way: _Way,
        items: list[Item],
        held: Mapping[str, Claim | None],
        spots: list[Spot],
        failures: list[NoRoom],
    ) -> list[Item]:
        """Places what it can, and returns the rest."""
        left: list[Item] = []
        for role, pod in items:
            claim = held.get(pod.key)
            if left and claim is None and _are_alike(left[-1][1], pod):
                left.append((role, pod))
                continue
            placer = self._placer_for(pod)
            placed = self._place(placer, pod, way, claim, first=not spots)
            if not isinstance(placed, Pod):
                failures.append(NoRoom(role, pod, placed, 0))
                left.append((role, pod))
                continue
            inherited = claim.pod.key if claim and claim.pod.key != pod.key else None
            spots.append(Spot(role, placed, placer.scores(pod) if self._explain else None, inherited))
            if len(load.items) > 1:
                self._cluster.claim(Claim(ClaimKind.BINDING, placed))
        return left

    def _place(
        self, placer: Placer, pod: Pod, way: _Way, claim: Claim | None, *, first: bool
    ) -> Pod | Rejection | None:
        node = self._cluster.nodes.get(claim.pod.node_name) if claim else None
        if first and way.first_node is not None:
            node = way.first_node
        elif way.tight:
            node = self._tightest(placer, pod)
        if node is not None and isinstance(placed := placer.place_on(pod, node), Pod):
            return placed
        if way.only_held:
            return None
        outcome = placer.place(pod)
        if way.evictor is not None and isinstance(outcome, Rejection):
            return way.evictor(placer, pod, outcome) or outcome
        return outcome

    def _tightest(self, placer: Placer, pod: Pod) -> NodeState | None:
        feasible, table = placer.feasible(pod), self._cluster.table
        if not len(feasible):
            return None
        rows = np.arange(len(table.states))[feasible.rows]
        order = np.lexsort((table.name_penalties()[rows], feasible.free(_main_resource(pod))))
        return table.states[int(rows[order[0]])]

    def _lift_claim(self, pod: Pod) -> Claim | None:
        claim = next(iter(self._cluster.claims_open_to(pod)), None)
        if claim is not None:
            self._cluster.release(claim.pod.key)
        return claim


def _largest_first(item: Item) -> tuple[int, ...]:
    pod = item[1]
    return -pod.shape.gpus, -pod.gpu_share, -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0)


def _main_resource(pod: Pod) -> str:
    return next((name for name in (GPU, CPU) if name in pod.requests), MEMORY)


def _are_alike(first: Pod, second: Pod) -> bool:
    same = first.labels == second.labels and first.gpu_share == second.gpu_share
    return same and first.shape.same_as(second.shape) and not first.spec.volumes
