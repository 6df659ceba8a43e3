"""How much of the GPUs is allocated, and how much of the rest is of no use to the pods that arrive."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS
from roadstead.cluster.columns import Array
from roadstead.cluster.controller import Controller
from roadstead.cluster.devices import gaps, spare
from roadstead.cluster.gpu_mix import Kind, Weights
from roadstead.cluster.state import Cluster
from roadstead.cluster.table import Nodes, NodeTable
from roadstead.model.limits import MAX_GPUS
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.samples import Sample

# A node's GPUs are blamed on the first of these that keeps a pod from them.
CAUSES = ("selector", "cpu", "memory", "size")
_MAX_KINDS_SURVEYED = 256


class Survey(NamedTuple):
    """All in GPUs."""

    allocated: float
    untouched: float
    # What is left of the devices that are partly in use.
    partial: float
    # Of what is free, what the average arriving GPU pod could not use, by cause.
    fragmented: dict[str, float]


def gpu_nodes(table: NodeTable) -> Nodes:
    has_gpus = table.codes("has gpus", lambda node: bool(node.allocatable.get(GPU)) or None)
    return Nodes(table, np.flatnonzero(has_gpus.read()))


def survey(cluster: Cluster) -> Survey | None:
    """None if there are no GPUs. It walks the nodes that have some, so it is not for a pod's path."""
    nodes = gpu_nodes(cluster.table)
    if not len(nodes):
        return None
    free, installed = _FreeGpus(nodes), np.minimum(nodes.allocatable(GPU), MAX_GPUS).sum()
    weights = cluster.gpu_mix.weights[:_MAX_KINDS_SURVEYED]
    unusable = sum((weight * free.unusable_by(kind) for kind, weight in weights), np.zeros(len(CAUSES)))
    unusable /= WHOLE_GPU * max(sum(weight for _, weight in weights), 1)
    return Survey(
        allocated=float(installed * WHOLE_GPU - free.total.sum()) / WHOLE_GPU,
        untouched=float(free.untouched.sum()),
        partial=float(free.gap_sizes.sum()) / WHOLE_GPU,
        fragmented=dict(zip(CAUSES, unusable.tolist(), strict=True)),
    )


class _FreeGpus:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._cpu, self._memory = nodes.free(CPU), nodes.free(MEMORY)
        uses = [(node.device_use(ABOVE_ALL_CLAIMS), node.allocatable[GPU]) for node in nodes]
        listed = [(place, size) for place, use in enumerate(uses) for size in gaps(*use).values()]
        self._gap_places, self.gap_sizes = np.array(listed, dtype=np.intp).reshape(-1, 2).T
        self.untouched = np.array([spare(*use)[0] for use in uses], dtype=np.float64)
        self.total = self.untouched * WHOLE_GPU + np.bincount(self._gap_places, self.gap_sizes, len(nodes))

    def unusable_by(self, kind: Kind) -> Array:
        """Thousandths, for each cause."""
        obstacles = (
            ~self._nodes.matching_rule(kind.rule) if kind.rule else False,
            self._cpu < kind.cpu_milli,
            self._memory < kind.memory,
            self.untouched < kind.gpu_milli // WHOLE_GPU,
        )
        unusable = np.zeros(len(CAUSES))
        usable = np.ones(len(self.total), dtype=np.bool_)
        for cause, blocked in enumerate(obstacles):
            unusable[cause] = self.total[usable & blocked].sum()
            usable &= np.logical_not(blocked)
        unusable[-1] += self.gap_sizes[usable[self._gap_places] & (self.gap_sizes < kind.gpu_milli)].sum()
        return unusable


class _Saved(msgspec.Struct, frozen=True):
    weights: Weights
    batch: tuple[Kind, ...]
    arrivals: int


class GpuUsage(Controller):
    """Learns the mix under every policy: the metrics need it, and so does a change of policy."""

    name = "gpus"

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._mix = cluster.gpu_mix

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new is not None and (new.gpu_share or new.shape.gpus):
            self._mix.note(new)

    def save(self) -> _Saved | None:
        mix = self._mix
        return _Saved(mix.weights, tuple(mix.batch), mix.arrivals) if mix.arrivals else None

    def load(self, saved: Any) -> None:
        mix, known = self._mix, msgspec.convert(saved, _Saved)
        mix.weights, mix.batch, mix.arrivals = known.weights, list(known.batch), known.arrivals

    def samples(self) -> Iterator[Sample]:
        if (found := survey(self._cluster)) is None:
            return
        states = {
            ("allocated",): found.allocated,
            ("untouched",): found.untouched,
            ("partial",): found.partial,
        }
        text = "GPUs allocated, untouched, and left over on devices that are partly in use."
        yield Sample("roadstead_gpus", "gauge", text, ("state",), states)
        causes = {(cause,): gpus for cause, gpus in found.fragmented.items()}
        text = "Free GPUs that the average arriving GPU pod could not use."
        yield Sample("roadstead_fragmented_gpus", "gauge", text, ("cause",), causes)
