"""What quota is counted in. CPU and GPUs are in thousandths, and all else in whole units."""

from collections.abc import Iterable, Mapping

from roadstead.model.gpus import device_count
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import CPU, GPU, format_amount, parse_thousandths
from roadstead_schemas.meta import Quantity

# A flavor and a resource. A policy without flavors leaves the first empty.
Pair = tuple[str, str]
Usage = dict[Pair, int]
# The flavor of each resource.
Flavors = Mapping[str, str]


def demand_of(pod: Pod) -> dict[str, int]:
    """Its requests, and one of `pods`."""
    demand = dict(pod.shape.demand)
    if pod.gpu_share or pod.shape.gpus:
        demand[GPU] = (pod.gpu_share or WHOLE_GPU) * device_count(pod)
    return demand


def is_within(usage: Usage, limit: Usage) -> bool:
    return all(amount <= limit.get(pair, 0) for pair, amount in usage.items())


def add_to(summed: Usage, usage: Mapping[Pair, int], sign: int = 1) -> None:
    for pair, amount in usage.items():
        summed[pair] = summed.get(pair, 0) + sign * amount


def total(usages: Iterable[Mapping[Pair, int]]) -> Usage:
    summed: Usage = {}
    for usage in usages:
        add_to(summed, usage)
    return summed


def parse_quota(resource: str, quantity: Quantity) -> int:
    thousandths = parse_thousandths(quantity)
    return thousandths if resource in (CPU, GPU) else -(-thousandths // 1000)


def spelled(resource: str, amount: int) -> str:
    return format_amount(CPU if resource == GPU else resource, amount)


def in_whole_units(resource: str, amount: int) -> float:
    return amount / 1000 if resource in (CPU, GPU) else amount
