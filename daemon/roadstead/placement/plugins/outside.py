"""Carries refusals that were made outside the profile. Nothing is known of what would reverse them."""

from collections.abc import Iterator, Mapping

import numpy as np

from roadstead.plugins import Filter, Mask, Node, Nodes


class Outside(Filter[Mapping[str, str]]):
    name = "Extenders"

    def filter(self, state: Mapping[str, str], nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        rows: dict[str, list[int]] = {}
        for name in state.keys() & self.cluster.nodes.keys():
            rows.setdefault(state[name], []).append(self.cluster.nodes[name].row)
        for reason in sorted(rows):
            refused = np.zeros(len(self.cluster.nodes), dtype=np.bool_)
            refused[rows[reason]] = True
            yield reason, refused[nodes.rows]

    def filter_node(self, state: Mapping[str, str], node: Node) -> str | None:
        return state.get(node.name)
