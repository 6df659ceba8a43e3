"""Finds nodes for several pods at once, with or without victims.

Each pod goes where it would go alone, on top of those before it. If that leaves one out, the pods with the
least choice go first and are packed tightly; and pods that must be together are started in each domain.
Pods with topology rules get their domains from `domain_search`.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.model.topology_request import PLANNED
from roadstead.placement.domain_search import DOMAIN_EFFORT, MAX_EFFORT, DomainSearch, Shortage, Victims
from roadstead.placement.group import (
    Group,
    MakeRoom,
    Member,
    MovesVictims,
    NoRoom,
    Placement,
    leans_on_others,
)
from roadstead.placement.likeness import likeness_of
from roadstead.placement.nearest import nearest
from roadstead.placement.placer import ExtenderResult, Placer
from roadstead.placement.plugins.topology_domain import TopologyDomain
from roadstead.placement.rejection import Rejection
from roadstead.placement.room import NO_VICTIMS, Room
from roadstead.topology.demands import Run, as_sample, demands_of
from roadstead.topology.rules import UnmetRequestError

_NO_DOMAIN = "node(s) were in no topology domain with enough room"


class _Way(NamedTuple):
    members: Sequence[Member]
    tight: bool = False
    # Where the first pod must go. Affinity draws the others after it.
    domain: Mask | None = None
    only_held: bool = False
    make_room: MakeRoom | None = None


class GroupPlacer:
    def __init__(self, cluster: Cluster, placer_for: Callable[[Pod], Placer], *, explain: bool) -> None:
        self._cluster = cluster
        self.placer_for = placer_for
        self._explain = explain

    def room_for(self, group: Group, below: int = NO_VICTIMS) -> Room:
        if not group.has_topology:
            return Room.of(
                ((self.placer_for(pod), pod, n) for pod, n in group.samples()), group.needed, below
            )
        planned = [(name, replace(pod, topology=PLANNED)) for name, pod in group.members]
        room = self.room_for(group._replace(members=planned), below)
        # Of a group with pods to spare, any may be left out.
        pods = [pod for _, pod in group.members]
        if len(set(map(likeness_of, pods))) > 1 and group.needed < len(pods):
            return room
        try:
            return room.under(demands_of(self._cluster, pods[: max(group.needed, 1)]), self.placer_for)
        except UnmetRequestError:
            return room

    def place(self, group: Group, *, only_held: bool = False) -> list[Placement] | NoRoom:
        """It changes nothing. With `only_held`, each pod may go only where room is held for it."""
        if not self._cluster.nodes:
            return NoRoom(group, *group.members[0], None)
        with self._cluster.plan():
            self._respect_lower_claims(group)
            if group.has_topology:
                return self._place_in_domains(group, only_held=only_held)
            members = self._ordered(group)
            first = self._try(group, _Way(members, only_held=only_held))
            if isinstance(first, NoRoom) and first.placements and not only_held:
                for way in self._other_ways(group, members, None):
                    if not isinstance(placements := self._try(group, way), NoRoom):
                        return placements
            return first

    def place_with_victims(self, group: Group, make_room: MakeRoom) -> list[Placement] | None:
        """Inside a plan, which is left without the victims and with room held for each pod."""
        if not self._cluster.nodes or (
            len(group.members) > 1 and not self.room_for(group, make_room.below).exists(self._cluster)
        ):
            return None
        self._respect_lower_claims(group, make_room)
        if group.has_topology:
            least = _needed_first(group)[: group.needed]
            cleared = self._try_domains(group, least, make_room=make_room)
            return cleared if isinstance(cleared, list) else None
        members = self._ordered(group)
        best: tuple[Any, _Way] | None = None
        for way in self._ways_with_victims(group, members, make_room):
            if way.domain is None and best is None:
                if not isinstance(placements := self._try(group, way, keep=True), NoRoom):
                    return placements
                continue
            with self._cluster.plan():
                if not isinstance(self._try(group, way, keep=True), NoRoom) and (
                    best is None or make_room.cost() < best[0]
                ):
                    best = make_room.cost(), way
        found = best and self._try(group, best[1], keep=True)
        return found if isinstance(found, list) else None

    def _place_in_domains(self, group: Group, *, only_held: bool) -> list[Placement] | NoRoom:
        """All the members or, by bisection, as many as share a domain."""
        members, claims_open_to = _needed_first(group), self._cluster.claims_open_to
        if only_held or all(claims_open_to(pod) for _, pod in members[: group.needed]):
            held = [member for member in members if claims_open_to(member[1])]
            kept = self._try_domains(group, max(held, members[: group.needed], key=len), only_held=True)
            if only_held or isinstance(kept, list):
                return kept
        best = self._try_domains(group, members)
        if isinstance(best, list) or group.needed >= len(members):
            return best
        fitting, too_many = max(group.needed, 1), len(members)
        best = self._try_domains(group, members[:fitting])
        while isinstance(best, list) and (middle := (fitting + too_many) // 2) > fitting:
            if isinstance(more := self._try_domains(group, members[:middle]), list):
                fitting, best = middle, more
            else:
                too_many = middle
        return best

    def _try_domains(
        self,
        group: Group,
        members: Sequence[Member],
        *,
        only_held: bool = False,
        make_room: MakeRoom | None = None,
    ) -> list[Placement] | NoRoom:
        cluster, sets = self._cluster, {pod.key: name for name, pod in members}
        victims = None
        if make_room is not None:
            victims = Victims(make_room.below, make_room.cost, not isinstance(make_room, MovesVictims))
        with cluster.plan() as plan:
            held: dict[str, NodeState] = {}
            for _, pod in members if cluster.claim_levels else ():
                claim = next(iter(cluster.release_claims_of(pod)), None)
                if node := self._held_node(group, pod, claim):
                    held[pod.key] = node
            find = partial(self._place_among, group.results, make_room)
            search = DomainSearch(
                cluster, self.placer_for, group.results, find, victims, held if only_held else None
            )
            try:
                placed = search.place(demands_of(cluster, [pod for _, pod in members]))
            except UnmetRequestError as error:
                return self._no_domain(group, members, None)._replace(flaw=str(error))
            if placed is None:
                is_told = not (only_held or make_room)
                return (
                    self._no_domain(group, members, search.shortage)
                    if is_told
                    else NoRoom(group, *members[0], None)
                )
            placements = [Placement(sets[pod.key], pod) for pod in placed]
            if make_room is not None:
                if undone := self._undone_by_victims(placements):
                    return NoRoom(group, undone.pod_set, undone.pod, None)
                for pod in placed:
                    cluster.claim(Claim(ClaimKind.HOLD, pod))
                plan.commit()
        return placements

    def _no_domain(self, group: Group, members: Sequence[Member], shortage: Shortage | None) -> NoRoom:
        """The nodes that the pod would fit by itself are blamed on topology."""
        part = shortage and shortage.part
        keys = {part.sample.key} if isinstance(part, Run) else {pod.key for pod in part.pods} if part else ()
        pod_set, pod = next((member for member in reversed(members) if member[1].key in keys), members[0])
        placer = self.placer_for(pod)
        rejection = placer.diagnose(as_sample(pod) if shortage else pod, group.results.get(pod.key))
        [slot] = (slot for slot in placer.filters if isinstance(slot.plugin, TopologyDomain))
        rejection.blame(slot, [(_NO_DOMAIN, rejection.unblamed)])
        rejection.rejectors[slot] = None
        no_room = NoRoom(group, pod_set, pod, rejection, rejections={pod.key: rejection})
        if shortage is None:
            return no_room
        counted = int(min(shortage.fits.sum(), len(members) - 1))
        return no_room._replace(nearest=nearest(self._cluster, self.placer_for, shortage), counted=counted)

    def _place_among(
        self, results: Mapping[str, ExtenderResult], make_room: MakeRoom | None, pod: Pod, nodes: Mask
    ) -> Pod | None:
        placer, result = self.placer_for(pod), results.get(pod.key)
        placed = placer.place_among(pod, nodes, result)
        if make_room is None or (placed is not None and _leaves_room(make_room, placed)):
            return placed
        return make_room.clear(placer, pod, nodes & placer.diagnose(pod, result).curable)

    def _respect_lower_claims(self, group: Group, make_room: MakeRoom | None = None) -> None:
        """A group takes the room that was freed for a lesser pod only if it could evict that pod too."""
        highest = max(pod.priority for _, pod in group.members)
        self._cluster.let_yield(highest, make_room.may_displace if make_room else lambda _: False)

    def _ordered(self, group: Group) -> Sequence[Member]:
        """Those that have room held go first, so that no other takes it."""
        members, claims = group.members, self._cluster.claims
        if 1 < len(members) <= group.needed:
            members = sorted(members, key=_largest_first)
        if group.results:
            members = sorted(
                members, key=lambda member: not self._held_node(group, member[1], claims.get(member[1].key))
            )
        return members

    def _ways_with_victims(
        self, group: Group, members: Sequence[Member], make_room: MakeRoom
    ) -> Iterator[_Way]:
        if len(members) == 1 or not _topology_keys(members):
            yield _Way(members, make_room=make_room)
        if len(members) > 1:
            yield from self._other_ways(group, members, make_room)

    def _other_ways(
        self, group: Group, members: Sequence[Member], make_room: MakeRoom | None
    ) -> Iterator[_Way]:
        samples, keys = group.samples(), _topology_keys(members)
        room = self.room_for(group, make_room.below if make_room else NO_VICTIMS)
        if not (roomy := room.nodes(self._cluster)).any():
            return
        if len(samples) > 1:
            choices = {
                self._kind_of(group, pod): self._open_to(group, pod, make_room).sum() for pod, _ in samples
            }
            by_size = sorted(members, key=_largest_first, reverse=group.needed < len(members))
            picky = sorted(by_size, key=lambda member: choices[self._kind_of(group, member[1])])
            if make_room is None or not keys:
                yield _Way(picky, tight=True, make_room=make_room)
            members = picky if make_room else members
        elif members[0][1].gpu_share and make_room is None:
            yield _Way(members, tight=True)
        if keys:
            # A pod that leans on no other has to come first.
            members = sorted(members, key=lambda member: bool(member[1].shape.affinity.required))
            limit = self._cluster.effort + MAX_EFFORT
            for domain in self._domains(
                members[0][1], keys, roomy & self._open_to(group, members[0][1], make_room)
            ):
                yield _Way(members, domain=domain, make_room=make_room)
                if self._cluster.effort > (limit := limit - DOMAIN_EFFORT):
                    return

    def _kind_of(self, group: Group, pod: Pod) -> str:
        return pod.key if pod.key in group.results or pod.spec.volumes or pod.flaw else likeness_of(pod)

    def _open_to(self, group: Group, pod: Pod, make_room: MakeRoom | None) -> Mask:
        """The nodes that it fits or, with victims, might."""
        with self._cluster.plan():
            for _, member in group.members if self._cluster.claim_levels else ():
                self._cluster.release_claims_of(member)
            rejection = self.placer_for(pod).diagnose(pod, group.results.get(pod.key))
        return rejection.curable if make_room else rejection.unblamed

    def _domains(self, pod: Pod, keys: list[str], nodes: Mask) -> Iterator[Mask]:
        """These nodes by domain, the roomiest first."""
        table, rows = self._cluster.table, np.flatnonzero(nodes)
        rows = rows[np.argsort(table.name_penalties()[rows])]
        labels = np.array([table.label(key).read()[rows] for key in keys])
        _, firsts, domains = np.unique(labels, axis=1, return_index=True, return_inverse=True)
        free = table.everything.free(_main_resource(pod))[rows].astype(np.float64)
        for domain in np.lexsort((firsts, -np.bincount(domains, free))).tolist():
            mask = np.zeros_like(nodes)
            mask[rows[domains == domain]] = True
            yield mask

    def _try(self, group: Group, way: _Way, *, keep: bool = False) -> list[Placement] | NoRoom:
        cluster, placements = self._cluster, list[Placement]()
        rejections: dict[str, Rejection | None] = {}
        with cluster.plan() as plan:
            lifted = (
                (cluster.release_claims_of(pod) for _, pod in way.members) if cluster.claim_levels else ()
            )
            held = {claim.beneficiary or claim.pod.key: claim for claims in lifted for claim in claims[:1]}
            left = self._pass(group, way, way.members, held, placements, rejections)
            if placements and any(leans_on_others(pod) for _, pod in left):
                # What has been placed since may be what these were missing.
                left = self._pass(group, way, left, held, placements, rejections)
            if not group.is_met_by(placements):
                pod_set, pod = (left or way.members)[0]
                return NoRoom(group, pod_set, pod, rejections.get(pod.key), placements, rejections)
            if way.make_room is not None and (undone := self._undone_by_victims(placements)):
                return NoRoom(group, undone.pod_set, undone.pod, None)
            if keep:
                for placement in placements:
                    cluster.claim(Claim(ClaimKind.HOLD, placement.pod))
                plan.commit()
        return placements

    def _undone_by_victims(self, placements: list[Placement]) -> Placement | None:
        """A pod may have leant on one that was then taken as a victim for a later pod."""
        cluster = self._cluster
        if len(placements) < 2 or not any(leans_on_others(placement.pod) for placement in placements):
            return None
        for placement in placements:
            cluster.release(placement.pod.key)
        for placement in placements:
            pod = placement.pod.on("")
            if self.placer_for(pod).refusal(pod, cluster.nodes[placement.pod.node_name]):
                return placement
            cluster.claim(Claim(ClaimKind.BINDING, placement.pod))
        return None

    def _pass(
        self,
        group: Group,
        way: _Way,
        members: Sequence[Member],
        held: Mapping[str, Claim],
        placements: list[Placement],
        rejections: dict[str, Rejection | None],
    ) -> list[Member]:
        """Places what it can, and returns the rest."""
        left: list[Member] = []
        for pod_set, pod in members:
            placer, result = self.placer_for(pod), group.results.get(pod.key)
            placed: Pod | Rejection | None
            if left and pod.key not in held and not group.results and _are_alike(left[-1][1], pod):
                placed = rejections[left[-1][1].key]
            else:
                node = self._held_node(group, pod, held.get(pod.key))
                placed = self._place(
                    placer, pod, result, way if not placements else way._replace(domain=None), node
                )
            if isinstance(placed, Pod):
                rejections.pop(pod.key, None)
                placements.append(
                    Placement(pod_set, placed, placer.scores(pod, result) if self._explain else None)
                )
                if len(way.members) > 1:
                    self._cluster.claim(Claim(ClaimKind.BINDING, placed))
            else:
                rejections[pod.key] = placed
                left.append((pod_set, pod))
        return left

    def _held_node(self, group: Group, pod: Pod, claim: Claim | None) -> NodeState | None:
        if claim is None or claim.pod.node_name in group.results.get(pod.key, ExtenderResult()).refusals:
            return None
        return self._cluster.nodes.get(claim.pod.node_name)

    def _place(
        self, placer: Placer, pod: Pod, result: ExtenderResult | None, way: _Way, node: NodeState | None
    ) -> Pod | Rejection | None:
        if way.domain is not None:
            return self._place_among({pod.key: result} if result else {}, way.make_room, pod, way.domain)
        if way.tight:
            node = self._tightest(placer, pod, result)
        kept = node and placer.place_on(pod, node)
        if isinstance(kept, Pod) and _leaves_room(way.make_room, kept):
            return kept
        if way.only_held:
            return None
        outcome = placer.place(pod, result)
        if way.make_room is None or (isinstance(outcome, Pod) and _leaves_room(way.make_room, outcome)):
            return outcome
        rejection = placer.diagnose(pod, result) if isinstance(outcome, Pod) else outcome
        return way.make_room.clear(placer, pod, placer.curable(rejection, result)) or rejection

    def _tightest(self, placer: Placer, pod: Pod, result: ExtenderResult | None) -> NodeState | None:
        feasible, table = placer.feasible(pod, result), self._cluster.table
        if not len(feasible):
            return None
        rows = np.arange(len(table.states))[feasible.rows]
        order = np.lexsort((table.name_penalties()[rows], feasible.free(_main_resource(pod))))
        return table.states[int(rows[order[0]])]


def _leaves_room(make_room: MakeRoom | None, placed: Pod) -> bool:
    return not isinstance(make_room, MovesVictims) or make_room.leaves_room(placed)


def _needed_first(group: Group) -> Sequence[Member]:
    if not group.set_sizes or group.needed >= len(group.members):
        return group.members
    seen: Counter[str] = Counter()

    def is_spare(member: Member) -> bool:
        seen[member[0]] += 1
        return seen[member[0]] > group.set_sizes.get(member[0], 0)

    return sorted(group.members, key=is_spare)


def _topology_keys(members: Sequence[Member]) -> list[str]:
    shapes = {pod.shape for _, pod in members}
    return sorted({term.topology_key for shape in shapes for term in shape.affinity.required})


def _largest_first(member: Member) -> tuple[int, ...]:
    pod = member[1]
    return -pod.shape.gpus, -pod.gpu_share, -pod.requests.get(CPU, 0), -pod.requests.get(MEMORY, 0)


def _main_resource(pod: Pod) -> str:
    return next((name for name in (GPU, CPU) if name in pod.requests), MEMORY)


def _are_alike(first: Pod, second: Pod) -> bool:
    same = first.labels == second.labels and likeness_of(first) == likeness_of(second)
    if (
        first.spec.resource_claims
        and first.status.resource_claim_statuses != second.status.resource_claim_statuses
    ):
        return False
    return same and first.shape.same_as(second.shape) and not (first.spec.volumes or first.flaw)
