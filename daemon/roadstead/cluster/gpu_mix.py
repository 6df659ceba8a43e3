"""The mix of GPU pods that has been arriving, as a guess at what will arrive."""

from collections import Counter
from operator import itemgetter
from typing import Self

from msgspec import Struct

from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, MEMORY
from roadstead.model.selectors import NodeRule

# A pod's weight falls to about a third over this many later arrivals.
MEMORY_PODS = 4096
MAX_KINDS = 1024
_LARGEST_BATCH = 128
_NEW_POD_WEIGHT = 1024


class Kind(Struct, frozen=True):
    """What decides where a GPU pod can go. Snapshots store it."""

    gpu_milli: int
    cpu_milli: int
    memory: int
    rule: NodeRule | None = None

    @classmethod
    def of(cls, pod: Pod) -> Self:
        shape = pod.shape
        gpu_milli = pod.gpu_share + shape.gpus * WHOLE_GPU
        return cls(gpu_milli, shape.requests.get(CPU, 0), shape.requests.get(MEMORY, 0), shape.node_rule)


Weights = tuple[tuple[Kind, int], ...]


class GpuMix:
    """Arrivals are taken in by the batch, so that what is derived from `weights` lasts a while."""

    def __init__(self) -> None:
        # Heaviest first. It is replaced, never changed.
        self.weights: Weights = ()
        self.batch: list[Kind] = []
        self.arrivals = 0

    def note(self, pod: Pod) -> None:
        self.batch.append(Kind.of(pod))
        self.arrivals += 1
        # While little is known, each pod is news.
        if len(self.batch) >= min(self.arrivals // 4, _LARGEST_BATCH):
            self._take_in_batch()

    def _take_in_batch(self) -> None:
        kept = MEMORY_PODS - len(self.batch)
        weights = Counter({kind: weight * kept // MEMORY_PODS for kind, weight in self.weights})
        for kind in self.batch:
            weights[kind] += _NEW_POD_WEIGHT
        self.weights = tuple(sorted((+weights).items(), key=itemgetter(1), reverse=True)[:MAX_KINDS])
        self.batch = []
