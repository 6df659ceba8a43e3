"""Chooses the node and the device where the GPU capacity that the expected pods could not use grows least."""

from typing import NamedTuple

import numpy as np

from roadstead.cluster.columns import EXACT_AS_FLOAT, floor_divide
from roadstead.cluster.devices import gaps, spare, untouched
from roadstead.cluster.gpu_mix import Kind
from roadstead.cluster.gpu_usage import gpu_nodes
from roadstead.model.pod import WHOLE_GPU
from roadstead.model.quantity import CPU, GPU, MEMORY
from roadstead.placement.extensions import Assigner
from roadstead.placement.plugins.gpu_forecast import Forecast, Room
from roadstead.plugins import Array, Cluster, Node, Nodes, Pod, Scorer

# Nodes are compared by this many of their largest gaps. The device is then chosen among all of them.
MAX_GAPS = 8
# What each free thousandth on a node counts against it, so that near ties go to the fuller node.
EMPTINESS = 1 / 256
# A node that loses this many thousandths more than the best one scores 50.
_HALF_SCORE_LOSS = 50
_STEPS = 1024


class Ask(NamedTuple):
    kind: Kind
    # The lowest level of claim that the pod respects.
    level: int

    @property
    def is_share(self) -> bool:
        return 0 < self.kind.gpu_milli < WHOLE_GPU


class GpuFragmentation(Scorer[Ask], Assigner[Ask]):
    """It also places the pods that want no GPU, since their CPU and memory can strand one."""

    def __init__(self, cluster: Cluster, args: None) -> None:
        super().__init__(cluster, args)
        self._known = Forecast(cluster.table, ())
        self._any_node_has_gpus = (-1, False)

    def prepare(self, pod: Pod) -> Ask | None:
        table = self.cluster.table
        if self._any_node_has_gpus[0] != table.edits.end:
            self._any_node_has_gpus = (table.edits.end, bool(len(gpu_nodes(table))))
        # To this score, a pod that claims its GPU would look like one that strands it.
        if not self._any_node_has_gpus[1] or (pod.shape.spec.resource_claims and not pod.shape.gpus):
            return None
        return Ask(Kind.of(pod), self.cluster.level_against(pod.priority))

    def score(self, state: Ask, nodes: Nodes) -> Array:
        """The loss, negated, in steps of a thousandth of a GPU."""
        kind, rows, forecast = state.kind, nodes.rows, self._forecast()
        everywhere, gap_sizes = self._free(state.level)
        room = everywhere.at(rows)
        loss = forecast.stranded(room.less(kind, 0)) - forecast.stranded(room) + EMPTINESS * room.gpu
        loss += kind.gpu_milli * forecast.selective.prices(everywhere, rows)
        if state.is_share:
            waste = self._added_waste(kind.gpu_milli)
            in_gap, on_untouched = forecast.large.losses(everywhere, kind, (0, 1))[:, rows]
            in_gap += waste[gap_sizes[:, rows].astype(np.intp)].min(axis=0)
            on_untouched += np.where(room.untouched, waste[WHOLE_GPU], np.inf)
            loss += np.minimum(in_gap, on_untouched)
        else:
            loss += forecast.large.losses(everywhere, kind, (kind.gpu_milli // WHOLE_GPU,))[0, rows]
        scores: Array = np.rint(loss * -_STEPS)
        return scores

    def normalize(self, state: Ask, scores: Array, nodes: Nodes) -> Array:
        """Only the least loss scores 100, however close the next is."""
        half = _HALF_SCORE_LOSS * _STEPS
        return floor_divide(np.array(100.0 * half), half + scores.max() - scores)

    def assign(self, state: Ask, placed: Pod, node: Node) -> Pod:
        if not state.is_share:
            return placed
        use, installed = node.device_use(state.level), node.allocatable[GPU]
        waste = self._added_waste(placed.gpu_share)
        choices = [(waste[left], left, device) for device, left in gaps(use, installed).items()]
        if spare(use, installed)[0]:
            loss = waste[WHOLE_GPU]
            # Opening a device costs the large pods something, which matters only if it could win.
            if choices and loss < min(choices)[0] < np.inf:
                large = self._forecast().large.losses(self._free(state.level)[0], state.kind, (0, 1))
                loss += large[1, node.row] - large[0, node.row]
            choices.append((loss, WHOLE_GPU, next(untouched(use))))
        return placed.given(devices=(min(choices)[2],))

    def _forecast(self) -> Forecast:
        if self._known.weights is not self.cluster.gpu_mix.weights:
            self._known = Forecast(self.cluster.table, self.cluster.gpu_mix.weights)
        return self._known

    def _added_waste(self, share: int) -> Array:
        """For each amount that can be free on a device. It is infinite where the share does not fit."""
        waste = self._forecast().waste
        return np.concatenate((np.full(share, np.inf), waste[:-share] - waste[share:]))

    def _free(self, level: int) -> tuple[Room, Array]:
        amounts = self.cluster.table.everything.amounts(
            ("gpu room", level), lambda node: _free_on(node, level)
        )
        return Room(*amounts[:-MAX_GAPS]), amounts[-MAX_GAPS:]


def _free_on(node: Node, level: int) -> tuple[int, ...]:
    """A Room's amounts, capped so that doubles hold them, and then the gaps."""
    use, installed = node.device_use(level), node.allocatable.get(GPU, 0)
    whole, sizes = spare(use, installed)[0], gaps(use, installed).values()
    cpu, memory = (min(max(node.room(each, level), 0), EXACT_AS_FLOAT) for each in (CPU, MEMORY))
    largest = sorted(set(sizes), reverse=True) + [0] * MAX_GAPS
    return cpu, memory, whole * WHOLE_GPU + sum(sizes), whole, *largest[:MAX_GAPS]
