"""What a Job's pods request beyond its template, as when a webhook adds a sidecar to each."""

from collections import Counter
from functools import lru_cache

from msgspec.structs import replace

from roadstead.model.quantity import format_amount, parse_amounts
from roadstead.model.shape import Shape
from roadstead.workloads.model import Workload

Padding = tuple[tuple[str, int], ...]


def padding_of(job: Workload) -> Padding:
    """The average over the pods that exist. The template in its spec has the old padding in it."""
    stated = Counter(job.spec.sets[0].template.requests) - Counter(dict(job.status.padding))
    summed: Counter[str] = Counter()
    for member in job.members.values():
        summed.update(member.pod.requests)
    means = Counter({name: -(-amount // len(job.members)) for name, amount in summed.items()})
    return tuple(sorted((means - stated).items()))


@lru_cache(maxsize=256)
def padded(shape: Shape, padding: Padding) -> Shape:
    overhead = Counter(parse_amounts(shape.spec.overhead, "spec.overhead")) + Counter(dict(padding))
    return Shape(replace(shape.spec, overhead={name: format_amount(name, n) for name, n in overhead.items()}))
