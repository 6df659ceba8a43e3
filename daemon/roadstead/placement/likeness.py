"""Which pods are interchangeable to a scheduler."""

from functools import lru_cache
from hashlib import blake2b

import msgspec

from roadstead.model.gpus import device_count
from roadstead.model.pod import Pod
from roadstead.model.shape import Shape
from roadstead.model.topology_request import TopologyRequest, request_of


def likeness_of(pod: Pod) -> str:
    """The same in every process, and blind to names, images and volumes."""
    digest = _digest(pod.shape)
    if pod.metadata.annotations and (request := request_of(pod.metadata.annotations)):
        digest += _request_digest(request)
    if not pod.gpu_share:
        return digest
    memory, count = pod.gpu_memory_mib, device_count(pod)
    return f"{digest}-{pod.gpu_share}" + f"-{memory}Mi" * bool(memory) + f"x{count}" * (count > 1)


@lru_cache(maxsize=1024)
def _request_digest(request: TopologyRequest) -> str:
    return blake2b(msgspec.json.encode(request), digest_size=3).hexdigest()


@lru_cache(maxsize=4096)
def _digest(shape: Shape) -> str:
    spec = shape.spec
    wants = (shape.demand, shape.ports, shape.priority, spec.runtime_class_name, spec.resource_claims)
    rules = (spec.node_selector, spec.affinity, spec.tolerations, spec.topology_spread_constraints)
    text = msgspec.json.encode((wants, rules, spec.scheduler_name, spec.preemption_policy), order="sorted")
    return blake2b(text + "".join(shape.features).encode(), digest_size=6).hexdigest()
