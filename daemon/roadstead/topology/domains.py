"""A layout's tree of domains, as arrays.

A domain is a path from the top, so rack r1 of one block is not rack r1 of another. Each level's domains are
numbered in the order of their paths, which makes the children of a domain a run of numbers.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array, Codes, Mask
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.topology.hypernodes import HyperNodeTree
from roadstead.topology.rules import Layout
from roadstead_schemas.topology import HyperNode

Path = tuple[str, ...]
OUTSIDE = -1


class Domains:
    """Valid until a node next changes."""

    def __init__(self, layout: Layout, paths: Sequence[Path | None]) -> None:
        """Each row's path ends with the node's name. A node that lacks a level has none."""
        self.layout, self.node_level = layout, len(layout.levels)
        ordered = sorted((path, row) for row, path in enumerate(paths) if path)
        self._paths = [path for path, _ in ordered]
        # The table's row for each domain of the nodes' level.
        self.rows = np.array([row for _, row in ordered], dtype=np.intp)
        first_difference = np.array(
            [0] * bool(ordered) + [_shared(*pair) for pair in pairwise(self._paths)], dtype=np.intp
        )
        begins = [first_difference <= level for level in range(self.node_level + 1)]
        self._starts = [np.flatnonzero(each) for each in begins]
        self._first_children = [np.searchsorted(inner, outer) for outer, inner in pairwise(self._starts)]
        self._bounds = [
            [*first.tolist(), len(inner)]
            for first, inner in zip(self._first_children, self._starts[1:], strict=True)
        ]
        self._names: dict[int, list[str]] = {}
        # For each level, the domain of each row.
        self.of_row = np.full((len(begins), len(paths)), OUTSIDE, dtype=np.intp)
        self.of_row[:, self.rows] = np.cumsum(begins, axis=1) - 1

    def count(self, level: int) -> int:
        return len(self._starts[level])

    def children(self, level: int, domain: int) -> range:
        return range(self._bounds[level][domain], self._bounds[level][domain + 1])

    def over_children(self, level: int, values: Array, reduce: np.ufunc = np.add) -> Array:
        """From a value for each domain of the next level."""
        return reduce.reduceat(values, self._first_children[level])

    def over_nodes(self, level: int, by_row: Array) -> Array:
        """The sum for each domain."""
        return np.add.reduceat(by_row[self.rows], self._starts[level])

    def mask(self, level: int, domains: Collection[int]) -> Mask:
        # The extra entry is the one that OUTSIDE picks.
        chosen = np.zeros(self.count(level) + 1, dtype=np.bool_)
        chosen[list(domains)] = True
        mask: Mask = chosen[self.of_row[level]]
        return mask

    def path(self, level: int, domain: int) -> Path:
        return self._paths[int(self._starts[level][domain])][: level + 1]

    def find(self, level: int, paths: Collection[Path]) -> list[int]:
        """Those of these domains that exist."""
        nodes = (bisect_left(self._paths, path) for path in paths)
        known = (
            node for node in nodes if node < len(self._paths) and self._paths[node][: level + 1] in paths
        )
        return [self.of_row.item(level, self.rows[node]) for node in known]

    def name(self, level: int, domain: int) -> str:
        return self.names(level)[domain]

    def names(self, level: int) -> list[str]:
        """Each domain's own, or its whole path if another domain has the same."""
        if level not in self._names:
            paths = [self._paths[start][: level + 1] for start in self._starts[level].tolist()]
            namesakes = Counter(path[-1] for path in paths)
            self._names[level] = [path[-1] if namesakes[path[-1]] == 1 else "/".join(path) for path in paths]
        return self._names[level]


class Paths(Codes[Path]):
    """The tree is built again only when a node's path has changed."""

    def __init__(self, cluster: Cluster, layout: Layout) -> None:
        above: Callable[[NodeState], Path | None] = partial(_label_path, layout.levels)
        if layout.hypernodes is not None:
            above = HyperNodeTree(cluster.objects.of(HyperNode)).path_of
        self.of_node: Callable[[NodeState], Path | None] = lambda node: (
            (*path, node.name) if (path := above(node)) else None
        )
        super().__init__(cluster.table.edits, self.of_node)
        self._layout = layout
        self._built: tuple[int, object, Array, Domains] | None = None

    @classmethod
    def of(cls, cluster: Cluster, layout: Layout) -> "Paths":
        return cluster.table.column(("paths", layout), lambda: cls(cluster, layout))

    def domains(self) -> Domains:
        if self._built is not None and self._built[0] == self._log.end:
            return self._built[-1]
        codes = self.read()
        if self._built and self._built[1] is self.values and np.array_equal(self._built[2], codes):
            domains = self._built[-1]
        else:
            domains = Domains(self._layout, [self.values[code] for code in codes.tolist()])
        self._built = self._log.end, self.values, codes.copy(), domains
        return domains


def domains_of(cluster: Cluster, layout: Layout) -> Domains:
    return Paths.of(cluster, layout).domains()


def is_usable(node: NodeState) -> bool:
    """Ready and not cordoned, whatever a pod tolerates. A node that states no conditions counts as ready."""
    conditions = node.manifest.status.conditions
    is_ready = not conditions or any((each.type, each.status) == ("Ready", "True") for each in conditions)
    return is_ready and not node.manifest.spec.unschedulable


def usable_nodes(cluster: Cluster) -> Mask:
    return cluster.table.codes("usable", is_usable).map(bool, EVERY_ROW)


def _label_path(levels: tuple[str, ...], node: NodeState) -> Path | None:
    try:
        return tuple([node.labels[level] for level in levels])
    except KeyError:
        return None


def _shared(first: Path, second: Path) -> int:
    """How many levels two different paths have in common."""
    level = 0
    while first[level] == second[level]:
        level += 1
    return level
