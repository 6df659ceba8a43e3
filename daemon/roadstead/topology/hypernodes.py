"""Volcano's HyperNodes, as a path of domains for each node."""

import re
from collections.abc import Mapping

from roadstead.cluster.node_state import NodeState
from roadstead.model.selectors import Selector, check_choice, matches, parse_selector
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.topology import HyperNode

_NODE, _HYPERNODE = "Node", "HyperNode"


def check_hypernode(manifest: HyperNode) -> None:
    for index, member in enumerate(manifest.spec.members):
        path, selector = f"spec.members[{index}]", member.selector
        check_choice(member.type, (_NODE, _HYPERNODE), f"{path}.type")
        given = (selector.exact_match, selector.regex_match, selector.label_match)
        if sum(each is not None for each in given) != 1:
            raise InvalidFieldError(f"{path}.selector", "needs one of exactMatch, regexMatch and labelMatch")
        parse_selector(selector.label_match, f"{path}.selector.labelMatch")
        if selector.regex_match is not None:
            try:
                re.compile(pattern := selector.regex_match.pattern)
            except (re.error, OverflowError, RecursionError) as error:
                cause = f"{quoted(pattern)} is not a regular expression: {error}"
                raise InvalidFieldError(f"{path}.selector.regexMatch.pattern", cause) from None


def tiers_of(hypernodes: Mapping[str, HyperNode]) -> list[int]:
    """The widest first."""
    return sorted({each.spec.tier for each in hypernodes.values()}, reverse=True)


class HyperNodeTree:
    """A member of several HyperNodes belongs to the one of the lowest tier, and then the first by name."""

    def __init__(self, hypernodes: Mapping[str, HyperNode]) -> None:
        self._tiers = tiers_of(hypernodes)
        self._named: dict[tuple[str, str], list[tuple[int, str]]] = {}
        self._patterns: list[tuple[str, re.Pattern[str], tuple[int, str]]] = []
        self._selectors: list[tuple[Selector, tuple[int, str]]] = []
        self._parents: dict[tuple[int, str], tuple[int, str] | None] = {}
        for name, manifest in hypernodes.items():
            owner = manifest.spec.tier, name
            for member in manifest.spec.members:
                if exact := member.selector.exact_match:
                    self._named.setdefault((member.type, exact.name), []).append(owner)
                elif regex := member.selector.regex_match:
                    self._patterns.append((member.type, re.compile(regex.pattern), owner))
                elif member.type == _NODE:
                    self._selectors.append((parse_selector(member.selector.label_match, "") or (), owner))

    def path_of(self, node: NodeState) -> tuple[str, ...] | None:
        """For each tier, the widest HyperNode around the node that is of that tier or lower."""
        selecting = [owner for selector, owner in self._selectors if matches(selector, node.labels)]
        chain = []
        owner = min(self._owners(_NODE, node.name) + selecting, default=None)
        while owner is not None:
            chain.append(owner)
            owner = self._parent_of(owner)
        if not chain:
            return None
        return tuple(
            next((name for own, name in reversed(chain) if own <= tier), node.name) for tier in self._tiers
        )

    def _parent_of(self, child: tuple[int, str]) -> tuple[int, str] | None:
        """Only a higher tier counts, which rules out loops."""
        if child not in self._parents:
            higher = (owner for owner in self._owners(_HYPERNODE, child[1]) if owner[0] > child[0])
            self._parents[child] = min(higher, default=None)
        return self._parents[child]

    def _owners(self, kind: str, name: str) -> list[tuple[int, str]]:
        matching = [owner for own, pattern, owner in self._patterns if own == kind and pattern.search(name)]
        return self._named.get((kind, name), []) + matching
