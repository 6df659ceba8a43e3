"""What some pods must keep to, given where their admitted peers already are.

A `Scope` is a group that shares a domain, such as a gang or a leader with its workers. A `Run` is pods of one
set, in the order of their ranks. A set whose peers have nodes falls into several: one for each slice that
they have begun, which is pinned to their domain, and one for all the other slices.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from math import ceil
from typing import NamedTuple

from msgspec.structs import replace

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.topology_request import PLANNED, Membership, Peer
from roadstead.topology.domains import OUTSIDE, Domains, domains_of
from roadstead.topology.rules import Rule, UnmetRequestError, rule_for
from roadstead.wire.errors import quoted


class Pin(NamedTuple):
    """The domains that peers are in. There are several only if they were found running so."""

    level: int
    domains: frozenset[int]


class Run(NamedTuple):
    # None for pods that may go anywhere.
    rule: Rule | None
    # None stands for a peer that is yet to come, and needs room like the others.
    places: Sequence[Pod | None]
    # A pod of the set, if only of another run.
    sample: Pod
    pin: Pin | None = None

    @property
    def pods(self) -> list[Pod]:
        return [pod for pod in self.places if pod is not None]


class Scope(NamedTuple):
    rule: Rule | None
    parts: "Sequence[Scope | Run]"
    # The rows of its peers.
    rows: Sequence[int] = ()
    # Whether its two parts are a leader and then its workers.
    is_led: bool = False

    @property
    def pods(self) -> list[Pod]:
        return [pod for part in self.parts for pod in part.pods]

    def walk(self) -> "Iterator[Scope | Run]":
        yield self
        for part in self.parts:
            yield from part.walk() if isinstance(part, Scope) else [part]

    def pin(self, domains: Domains, level: int) -> Pin | None:
        return _pin(domains, level, self.rows)


class _Place(NamedTuple):
    rank: int | None
    pod: Pod | None = None
    # Of a peer that has a node.
    row: int | None = None


def asks_for_topology(pods: Iterable[Pod]) -> bool:
    return any(pod.topology is not None and not pod.topology.is_planned for pod in pods)


def as_sample(pod: Pod) -> Pod:
    """To ask the filters about one pod for all its like. It need not make up a slice or a group by itself."""
    if pod.topology is None or pod.topology.is_planned:
        return pod
    return replace(pod, topology=replace(pod.topology, has_shrunk=True))


def demands_of(cluster: Cluster, pods: Sequence[Pod]) -> Scope:
    """For pods of one workload. In the result they count as planned. Raises UnmetRequestError."""
    members = [pod.topology for pod in pods if pod.topology is not None and not pod.topology.is_planned]
    listed, own = members[0].peers, {member.key for member in members}
    peers = [peer for peer in listed() if peer.key not in own] if listed else []
    return Scope(None, _parts(cluster, pods, peers, 0, None))


def keeps_domains(cluster: Cluster, pods: Sequence[Pod]) -> bool:
    """Whether these placed pods of one workload are in the domains that they must share."""
    sliced: dict[object, list[Pod]] = {}
    for pod in pods:
        if (member := _membership(pod)).own is not None and member.own.slices:
            sliced.setdefault((member.groups, member.pod_set, member.own), []).append(pod)
    try:
        demands = demands_of(cluster, [_in_slices_of_one(pod) for pod in pods])
        return _keeps_widest(cluster, demands) and all(
            _keeps_slices(cluster, each) for each in sliced.values()
        )
    except UnmetRequestError:
        return False


def _keeps_widest(cluster: Cluster, demands: Scope) -> bool:
    for part in demands.walk():
        # A group that only prefers a domain may have been scattered beyond the layout.
        if part.rule is None or not part.pods or (isinstance(part, Scope) and part.rule.widest is None):
            continue
        domains, level = domains_of(cluster, part.rule.layout), part.rule.widest
        rows = [_row_of(cluster, pod) for pod in part.pods]
        if OUTSIDE in domains.of_row[0][rows]:
            return False
        if level is not None:
            pin = part.pin(domains, level) if isinstance(part, Scope) else part.pin
            used = frozenset(domains.of_row[level][rows].tolist())
            if not (used <= pin.domains if pin else len(used) == 1):
                return False
    return True


def _keeps_slices(cluster: Cluster, pods: list[Pod]) -> bool:
    """For placed pods of one set."""
    member, keys = _membership(pods[0]), {pod.key for pod in pods}
    rule = rule_for(member.own, member.topology, cluster.objects) if member.own else None
    assert rule is not None
    domains, groups = domains_of(cluster, rule.layout), {name for name, _ in member.groups}
    peers = [
        _Place(peer.rank, row=next(iter(_rows(cluster, rule, [peer], domains)), None))
        for peer in (member.peers() if member.peers else ())
        if peer.pod_set == member.pod_set and peer.key not in keys and groups.issubset(peer.groups)
    ]
    own = [_Place(_membership(pod).rank, row=_row_of(cluster, pod)) for pod in pods]
    if _as_ranked(domains, rule, peers + [_Place(place.rank) for place in own]):
        # A set that is placed all at once is cut into slices in the order of its ranks, ignoring gaps.
        gapless = [place._replace(rank=rank) for rank, place in enumerate(_by_rank(peers + own))]
        return any(_as_ranked(domains, rule, places) for places in (peers + own, gapless))
    # Without ranks any pods can make up a slice, so only the number of slices counts. These pods are not
    # to blame if their peers have begun too many.
    allowed = max(ceil(len(peers + own) / rule.slice_size), _slices_begun(domains, rule, peers))
    return _slices_begun(domains, rule, peers + own) <= allowed


def _slices_begun(domains: Domains, rule: Rule, places: list[_Place]) -> int:
    return len({rank // rule.slice_size for rank in _numbered_anchors(domains, rule, places)})


def _row_of(cluster: Cluster, pod: Pod) -> int:
    return cluster.nodes[cluster.placed[pod.key].node_name].row


def _in_slices_of_one(pod: Pod) -> Pod:
    """No node can split those, and their levels still choose the Topology."""
    member = _membership(pod)
    own = member.own and member.own._replace(slices=tuple((level, 1) for level, _ in member.own.slices))
    return replace(pod, topology=replace(member, own=own))


def _parts(
    cluster: Cluster, pods: Sequence[Pod], peers: list[Peer], depth: int, around: Rule | None
) -> list[Scope | Run]:
    """The groups at this depth, and the sets that are in none."""
    bundles: dict[object, list[Pod]] = {}
    for pod in pods:
        key = (member := pod.topology) and (member.groups[depth : depth + 1] or (member.pod_set, member.own))
        bundles.setdefault(key, []).append(pod)
    parts: list[Scope | Run] = []
    for some in bundles.values():
        if (member := some[0].topology) is not None and depth < len(member.groups):
            parts.append(_scope(cluster, some, peers, depth))
        else:
            parts += _runs(cluster, some, peers, around)
    # Pods that may go anywhere make way for those that may not.
    return sorted(parts, key=lambda part: part.rule is None)


def _scope(cluster: Cluster, pods: list[Pod], peers: list[Peer], depth: int) -> Scope:
    member = _membership(pods[0])
    name, request = member.groups[depth]
    rule = rule_for(request, member.topology if request.group else "", cluster.objects)
    peers = [peer for peer in peers if name in peer.groups]
    parts, rows = _parts(cluster, pods, peers, depth + 1, rule), _rows(cluster, rule, peers)
    if not request.group:
        return Scope(rule, parts, rows)
    # Of two lone pods, the second is the leader.
    parts = sorted(parts, key=lambda part: -len(part.pods))[::-1]
    is_led = len(parts) == 2 and isinstance(parts[0], Run) and len(parts[0].places) == 1
    if not is_led and member.peers is None and not member.has_shrunk:
        raise UnmetRequestError(
            f"its group {quoted(request.group)} needs two pod sets at one level: a lone leader, and workers"
        )
    return Scope(rule, parts, rows, is_led and not rows)


def _runs(cluster: Cluster, pods: list[Pod], peers: list[Peer], around: Rule | None) -> list[Run]:
    if (member := pods[0].topology) is None or member.is_planned:
        return [Run(None, pods, pods[0])]
    rule = rule_for(member.own, member.topology, cluster.objects) if member.own else None
    if rule is None and around is not None and around.widest is not None:
        # Inside their group's domain, they too keep close.
        rule = around._replace(widest=None)
    places = [_Place(_membership(pod).rank, replace(pod, topology=PLANNED)) for pod in pods]
    sample = replace(pods[0], topology=PLANNED)
    if rule is None:
        return [Run(None, [place.pod for place in _by_rank(places)], sample)]
    if member.peers is None and not member.has_shrunk and len(pods) % rule.slice_size:
        raise UnmetRequestError(f"its {len(pods)} pod(s) do not make whole slices of {rule.slice_size}")
    peers = [peer for peer in peers if peer.pod_set == member.pod_set]
    places += [_Place(peer.rank) for peer in peers if not peer.node]
    domains = domains_of(cluster, rule.layout)
    anchors = [_Place(peer.rank, row=row) for peer in peers for row in _rows(cluster, rule, [peer], domains)]
    pin = None if rule.widest is None else _pin(domains, rule.widest, [each.row for each in anchors])
    if not (anchors and rule.slices):
        return [Run(rule, _padded(_by_rank(places), rule.slice_size), sample, pin)]
    return list(_split(domains, rule, _renumbered(domains, rule, anchors + places), sample, pin))


def _membership(pod: Pod) -> Membership:
    assert pod.topology is not None
    return pod.topology


def _rows(
    cluster: Cluster, rule: Rule | None, peers: Iterable[Peer], domains: Domains | None = None
) -> list[int]:
    """Of those that are in the layout."""
    names = [peer.node for peer in peers if peer.node]
    if rule is None or not names:
        return []
    lost = next((name for name in names if name not in cluster.nodes), None)
    if lost is not None and (rule.widest is not None or rule.slices):
        # If the node came back with its pods, they might be in another domain than these.
        raise UnmetRequestError(f"it waits for its peers on the missing node {quoted(lost)} to be deleted")
    top = (domains or domains_of(cluster, rule.layout)).of_row[0]
    rows = (cluster.nodes[name].row for name in names if name in cluster.nodes)
    return [row for row in rows if top[row] != OUTSIDE]


def _pin(domains: Domains, level: int, rows: Sequence[int | None]) -> Pin | None:
    known = [row for row in rows if row is not None]
    return Pin(level, frozenset(domains.of_row[level][known].tolist())) if known else None


def _has_ranks(places: Sequence[_Place]) -> bool:
    return len({place.rank for place in places} - {None}) == len(places)


def _by_rank(places: list[_Place]) -> list[_Place]:
    return sorted(places, key=lambda place: place.rank or 0) if _has_ranks(places) else places


def _padded(places: Sequence[_Place], size: int) -> list[Pod | None]:
    return [place.pod for place in places] + [None] * (-len(places) % size)


def _slices(places: Iterable[_Place], size: int) -> Iterator[list[_Place]]:
    return (list(some) for _, some in groupby(places, lambda place: (place.rank or 0) // size))


def _as_ranked(domains: Domains, rule: Rule, places: list[_Place]) -> list[_Place] | None:
    """In order, or None if ranks are missing or would spread a slice over several domains."""
    if not _has_ranks(places):
        return None
    places = _by_rank(places)
    lowest, highest = places[0].rank or 0, places[-1].rank or 0
    if highest - lowest + 1 == len(places) and not len(places) % rule.slice_size:
        places = [place._replace(rank=rank) for rank, place in enumerate(places)]
    pins = (
        _pin(domains, level, [place.row for place in some])
        for level, size in rule.slices
        for some in _slices(places, size)
    )
    return places if all(pin is None or len(pin.domains) == 1 for pin in pins) else None


def _renumbered(domains: Domains, rule: Rule, places: list[_Place]) -> list[_Place]:
    """In order. Ranks that are missing, or at odds with where the peers are, give way to some that fit."""
    if ranked := _as_ranked(domains, rule, places):
        return ranked
    numbered = _numbered_anchors(domains, rule, places)
    vacant = (rank for rank in count() if rank not in numbered)
    homeless = [place._replace(rank=next(vacant)) for place in _by_rank(places) if place.row is None]
    return _by_rank([*numbered.values(), *homeless])


def _numbered_anchors(domains: Domains, rule: Rule, places: list[_Place]) -> dict[int, _Place]:
    """Those that have nodes, by the lowest ranks that keep each slice in one domain."""
    anchors = sorted(
        (domains.of_row[:, place.row].tolist(), place.row) for place in places if place.row is not None
    )
    numbered: dict[int, _Place] = {}
    rank, before = 0, anchors[0][0] if anchors else []
    for path, row in anchors:
        size = next((size for level, size in rule.slices if path[level] != before[level]), 1)
        rank += -rank % size
        numbered[rank] = _Place(rank, row=row)
        rank, before = rank + 1, path
    return numbered


def _split(domains: Domains, rule: Rule, places: list[_Place], sample: Pod, pin: Pin | None) -> Iterator[Run]:
    unbegun: list[Pod | None] = []
    if not rule.slices:
        unbegun = [place.pod for place in places if place.row is None]
    for some in _slices(places, rule.slice_size) if rule.slices else ():
        level = rule.slices[0][0]
        if begun := _pin(domains, level, [place.row for place in some]):
            inner = rule._replace(level=level, widest=level, slices=rule.slices[1:])
            yield from _split(domains, inner, some, sample, begun)
        else:
            unbegun += _padded(some, rule.slice_size)
    if unbegun:
        yield Run(rule, unbegun, sample, pin)
