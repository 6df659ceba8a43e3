"""What a job's pods have beyond their template, as when a webhook adds a sidecar or a toleration to each."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec.structs import replace

from roadstead.model.quantity import format_amount, parse_amounts
from roadstead.model.shape import Shape
from roadstead.workloads.model import Workload
from roadstead.workloads.status import Padding
from roadstead.workloads.updates import without_update


def paddings_of(job: Workload) -> Iterator[tuple[str, Padding]]:
    """For each pod set that has pods. The templates in the job's spec have the old padding in them."""
    for name, template, *_ in job.spec.sets:
        if not (
            pods := [without_update(member.pod) for member in job.members.values() if member.pod_set == name]
        ):
            continue
        old = job.status.paddings.get(name, Padding())
        stated = Counter(template.requests) - Counter(dict(old.requests))
        summed: Counter[str] = Counter()
        for pod in pods:
            summed.update(pod.requests)
        means = Counter({resource: -(-amount // len(pods)) for resource, amount in summed.items()})
        own = set(template.shape.spec.tolerations).difference(old.tolerations)
        added = tuple(each for each in pods[0].shape.spec.tolerations if each not in own)
        yield name, Padding(tuple(sorted((means - stated).items())), added)


@lru_cache(maxsize=256)
def padded(shape: Shape, padding: Padding) -> Shape:
    spec = shape.spec
    summed = Counter(parse_amounts(spec.overhead, "spec.overhead")) + Counter(dict(padding.requests))
    overhead = {name: format_amount(name, amount) for name, amount in summed.items()}
    return Shape(replace(spec, overhead=overhead, tolerations=spec.tolerations + padding.tolerations))
