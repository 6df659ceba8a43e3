"""Turns a request into a rule, by the objects that describe the cluster's levels."""

from typing import NamedTuple

from roadstead.model.objects import Objects
from roadstead.model.topology import HOSTNAME
from roadstead.model.topology_request import ANY_TIER, Source, TopologyRequest
from roadstead.topology.hypernodes import check_hypernode, tiers_of
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.meta import Object
from roadstead_schemas.topology import HyperNode, Topology

_MAX_LEVELS = 16


class UnmetRequestError(Exception):
    """No placement could meet the request. The text is the reason that users see."""


class Layout(NamedTuple):
    """Levels go by their indexes here. One more, below the last, is that of the nodes."""

    # Node labels or, for HyperNodes, the names of tiers. The widest comes first.
    levels: tuple[str, ...]
    # The revision of the HyperNodes, if it is theirs.
    hypernodes: int | None = None

    def noun(self, level: int) -> str:
        """For one domain, as in "one rack"."""
        name = self.levels[level]
        if self.hypernodes is not None:
            return f"HyperNode of {name}"
        return "node" if name == HOSTNAME else name.rpartition("/")[2]


class Rule(NamedTuple):
    layout: Layout
    # One domain is sought at this level first, and then at each wider one.
    level: int
    # The level at which all must share a domain. With None they may be scattered.
    widest: int | None = None
    # The level and the size of each layer of slices.
    slices: tuple[tuple[int, int], ...] = ()
    # Whether it fills the smallest gaps first, and not the fewest domains.
    fills_gaps: bool = False

    @property
    def slice_size(self) -> int:
        return self.slices[0][1] if self.slices else 1


def check_layout(manifest: Object) -> None:
    if isinstance(manifest, HyperNode):
        check_hypernode(manifest)
    elif isinstance(manifest, Topology):
        levels = levels_of(manifest)
        if not 1 <= len(levels) <= _MAX_LEVELS:
            raise InvalidFieldError("spec.levels", f"has {len(levels)}; it needs from 1 to {_MAX_LEVELS}")
        for index, label in enumerate(levels):
            path = f"spec.levels[{index}].nodeLabel"
            if not label or label in levels[:index]:
                raise InvalidFieldError(path, f"{quoted(label)} is listed twice" if label else "is missing")
            if label == HOSTNAME and index + 1 < len(levels):
                raise InvalidFieldError(path, f"{HOSTNAME} may only be the last level")


def levels_of(manifest: Topology) -> tuple[str, ...]:
    return tuple(level.node_label for level in manifest.spec.levels)


def hypernode_layout(objects: Objects) -> Layout:
    tiers = tiers_of(objects.of(HyperNode))
    return Layout(tuple(f"tier {tier}" for tier in tiers), objects.revisions[HyperNode])


def rule_for(request: TopologyRequest, topology: str, objects: Objects) -> Rule | None:
    """None for a mere preference that there is nothing to go by for. `topology` is that of a flavor."""
    if request.problem:
        raise UnmetRequestError(request.problem)
    if request.source is Source.NODE_LABEL:
        return Rule(Layout((request.required,)), 0, 0)
    if request.source is Source.HYPERNODES:
        return _hypernode_rule(request, objects)
    known = objects.of(Topology)
    layouts = (levels_of(known[name]) for name in sorted(known) if topology in ("", name))
    levels = next((each for each in layouts if set(request.levels) <= set(each)), None)
    if levels is not None:
        return _topology_rule(request, levels)
    if request.is_binding:
        wanted = " and ".join(map(quoted, dict.fromkeys(request.levels)))
        raise UnmetRequestError(f"it requires topology level {wanted}, which no Topology has")
    return None


def _topology_rule(request: TopologyRequest, levels: tuple[str, ...]) -> Rule:
    named = request.required or request.preferred
    level = levels.index(named) if named else 0 if request.slices else len(levels) - 1
    slices, narrowest = tuple((levels.index(name), size) for name, size in request.slices), level
    for index, (own, _) in enumerate(slices):
        if own < narrowest + bool(index):
            outer = "an outer layer's" if index else "its own"
            raise UnmetRequestError(
                f"its slices' level {quoted(levels[own])} is not within {outer}, {quoted(levels[narrowest])}"
            )
        narrowest = own
    return Rule(Layout(levels), level, level if request.required else None, slices, fills_gaps=not named)


def _hypernode_rule(request: TopologyRequest, objects: Objects) -> Rule | None:
    """The lowest tier is tried first, whichever is the highest that is allowed."""
    hypernodes, layout, named = objects.of(HyperNode), hypernode_layout(objects), request.required
    if not named:
        return Rule(layout, len(layout.levels) - 1) if hypernodes else None
    tiers = tiers_of(hypernodes)
    if named == ANY_TIER:
        allowed, which = tiers, ""
    elif named.removeprefix("-").isdecimal():
        allowed, which = [tier for tier in tiers if tier <= int(named)], f" of tier {named} or lower"
    else:
        allowed = [each.spec.tier for each in hypernodes.values() if each.spec.tier_name == named]
        which = f" with the tier name {quoted(named)}"
    if not allowed:
        raise UnmetRequestError(f"it requires one HyperNode{which}, and there is none")
    return Rule(layout, len(tiers) - 1, tiers.index(max(allowed)))
