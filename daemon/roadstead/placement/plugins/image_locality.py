"""Prefers the nodes that already have a pod's images, the more so the larger and commoner those are."""

import numpy as np

from roadstead.cluster.columns import Recent, floor_divide, pick
from roadstead.cluster.table import NodeTable
from roadstead.placement.extensions import PreparesByShape
from roadstead.plugins import Array, Cluster, Nodes, Pod, Scorer
from roadstead_schemas.nodes import Image

_LEAST_BYTES = 23 * 2**20
_MAX_BYTES_PER_CONTAINER = 1000 * 2**20
_LARGEST_SIZE = 2**63
# Of one byte each.
_MAX_CELLS, _MAX_SCORES = 8_000_000, 4096


class _Holdings:
    """For each image name, the rows that list it, with the size that each gives."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._position = -1
        self._listed: list[tuple[Image, ...]] = []
        self.sizes: dict[str, dict[int, int]] = {}

    def catch_up(self) -> bool:
        """Whether any node's images, or the number of nodes, have changed."""
        edits, states, listed = self._table.edits, self._table.states, self._listed
        if self._position == edits.end:
            return False
        rows, self._position = edits.since(self._position), edits.end
        changed = len(listed) != len(states)
        while len(listed) > len(states):
            self._relist(len(listed) - 1, ())
            listed.pop()
        listed += [()] * (len(states) - len(listed))
        for row in range(len(states)) if rows is None else rows:
            if listed[row] != (images := states[row].manifest.status.images):
                self._relist(row, images)
                changed = True
        return changed

    def _relist(self, row: int, images: tuple[Image, ...]) -> None:
        for name in {name for image in self._listed[row] for name in image.names}:
            del self.sizes[name][row]
            if not self.sizes[name]:
                del self.sizes[name]
        self._listed[row] = images
        for image in images:
            for name in image.names:
                self.sizes.setdefault(name, {}).setdefault(row, min(max(image.size_bytes, 0), _LARGEST_SIZE))


class ImageLocality(Scorer[Array], PreparesByShape):
    """Its state is every node's score."""

    def __init__(self, cluster: Cluster, args: None) -> None:
        super().__init__(cluster, args)
        self._holdings = _Holdings(cluster.table)
        self._scores: Recent[Array] = Recent(lambda: min(_MAX_SCORES, _MAX_CELLS // len(cluster.nodes) + 1))

    def prepare(self, pod: Pod) -> Array | None:
        if self._holdings.catch_up():
            self._scores.clear()
        if not self._holdings.sizes:
            return None
        spec = pod.shape.spec
        names = tuple([_tagged(container.image) for container in spec.containers + spec.init_containers])
        if self._holdings.sizes.keys().isdisjoint(names):
            return None
        scores = self._scores.get(names)
        return self._scores.put(names, self._scores_for(names)) if scores is None else scores

    def score(self, state: Array, nodes: Nodes) -> Array:
        return pick(state, nodes.rows)

    def _scores_for(self, names: tuple[str, ...]) -> Array:
        present = np.zeros(len(self.cluster.nodes))
        for name in names:
            if sizes := self._holdings.sizes.get(name):
                shares = np.fromiter(sizes.values(), np.float64, len(sizes)) * (len(sizes) / len(present))
                present[np.fromiter(sizes, np.intp, len(sizes))] += np.floor(shares)
        most = len(names) * _MAX_BYTES_PER_CONTAINER
        above_least = present.clip(_LEAST_BYTES, most) - _LEAST_BYTES
        return floor_divide(100 * above_least, most - _LEAST_BYTES).astype(np.uint8)


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
