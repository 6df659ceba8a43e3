"""Topology domains, and counts of pods by node and by domain."""

from collections import Counter, deque
from itertools import islice
from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Array, Mask, Rows, lowest, pick
from roadstead.cluster.table import NodeTable
from roadstead.model.selectors import NodeRule
from roadstead.model.taints import Tolerations, repels
from roadstead_schemas.nodes import Node

UNLABELLED = 0

_MAX_RECENT_STEPS = 32


class Topology(NamedTuple):
    """A label that groups nodes into domains, and the nodes that are eligible to be counted in them."""

    key: str
    required_keys: tuple[str, ...] = ()
    node_rule: NodeRule | None = None
    # None if taints do not matter.
    tolerations: Tolerations | None = None
    # Makes each labelled node a domain of its own, whatever the label's value.
    by_node: bool = False

    def admits(self, node: Node) -> bool:
        labels = node.metadata.labels
        return (
            all(key in labels for key in (self.key, *self.required_keys))
            and (self.node_rule is None or self.node_rule.matches(node.metadata.name, labels))
            and (self.tolerations is None or not repels(node.spec.taints, self.tolerations))
        )


class Domains:
    """A topology laid over the nodes as they are now.

    The domains with an eligible node have the codes 1 to `size`. The others, which count no pods, share
    the code after those.
    """

    __slots__ = ("_code_count", "_is_one_each", "codes", "counted", "is_complete", "size", "unlabelled")

    def __init__(self, table: NodeTable, topology: Topology) -> None:
        values = table.label(topology.key).read()
        self.unlabelled: Mask = values == UNLABELLED
        if topology.by_node:
            values = np.arange(1, len(values) + 1) * ~self.unlabelled
        eligible = _eligible(table, topology) & ~self.unlabelled
        in_use = np.flatnonzero(np.bincount(values[eligible]))
        self.size = len(in_use)
        renumbered = np.full(values.max(initial=0) + 1, self.size + 1)
        renumbered[UNLABELLED] = UNLABELLED
        renumbered[in_use] = np.arange(1, self.size + 1)
        self.is_complete = not self.unlabelled.any()
        # So it is with host names. The domains are then numbered as the rows are.
        self._is_one_each = self.size == len(values)
        self.codes: Array = np.arange(1, self.size + 1) if self._is_one_each else renumbered[values]
        # As `codes`, but with the nodes that are not eligible in no domain.
        self.counted: Array = self.codes * eligible
        self._code_count = int(np.count_nonzero(np.bincount(self.codes)))

    def of_nodes(self, by_domain: Array, rows: Rows) -> Array:
        """For each row, the value of its domain. It may be a view."""
        if self._is_one_each:
            return pick(by_domain[1:-1], rows)
        return by_domain.take(pick(self.codes, rows))

    def count_among(self, rows: Rows) -> int:
        """How many codes these rows have."""
        if isinstance(rows, slice):
            return self._code_count
        seen = np.zeros(self.size + 2, dtype=np.bool_)
        seen[self.codes.take(rows)] = True
        return int(np.count_nonzero(seen))


class Tally:
    """How many pods of some sort each row has, and the latest steps that led to that."""

    __slots__ = ("recent", "rows", "steps")

    def __init__(self) -> None:
        self.rows: Counter[int] = Counter()
        self.recent: deque[tuple[int, int]] = deque(maxlen=_MAX_RECENT_STEPS)
        self.steps = 0

    def count(self, row: int, sign: int) -> None:
        count_row(self.rows, row, sign)
        self.recent.append((row, sign))
        self.steps += 1


class DomainCounts:
    """A tally summed by domain. `values` is indexed by code, and is 0 for the unlabelled nodes."""

    __slots__ = ("_steps", "_tally", "domains", "values")

    def __init__(self, tally: Tally, domains: Domains) -> None:
        self._tally, self._steps = tally, tally.steps
        self.domains = domains
        self.values = self._summed()

    def catch_up(self) -> None:
        tally = self._tally
        behind, self._steps = tally.steps - self._steps, tally.steps
        if behind > len(tally.recent):
            self.values = self._summed()
        elif behind:
            for row, sign in islice(reversed(tally.recent), behind):
                if code := self.domains.counted.item(row):
                    self.values[code] += sign

    def at(self, row: int) -> int:
        """The count in this node's domain."""
        count: int = self.values.item(self.domains.codes.item(row))
        return count

    def lowest(self) -> int:
        """Over the domains with an eligible node, of which there must be one."""
        count: int = lowest(self.values[1:-1])
        return count

    def _summed(self) -> Array:
        rows = self._tally.rows
        codes = self.domains.counted[np.fromiter(rows, np.intp, len(rows))]
        counts = np.fromiter(rows.values(), np.float64, len(rows))
        values = np.bincount(codes, counts, self.domains.size + 2).astype(np.int32)
        values[UNLABELLED] = 0
        return values


def count_row(rows: Counter[int], row: int, sign: int) -> None:
    if count := rows.get(row, 0) + sign:
        rows[row] = count
    else:
        rows.pop(row)


def _eligible(table: NodeTable, topology: Topology) -> Mask:
    nodes, tolerations = table.everything, topology.tolerations
    eligible = np.ones(len(nodes), dtype=np.bool_)
    for key in topology.required_keys:
        eligible &= nodes.has_label(key)
    if topology.node_rule is not None:
        eligible &= nodes.matching_rule(topology.node_rule)
    if tolerations is not None:
        taints = table.taints()
        eligible &= ~taints.map(lambda each: repels(each or (), tolerations), EVERY_ROW)
    return eligible
