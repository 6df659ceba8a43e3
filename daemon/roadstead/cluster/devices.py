"""Which GPUs of a node can take a pod, given the thousandths in use of each."""

from collections.abc import Iterator, Mapping
from itertools import count, islice

from roadstead.model.pod import WHOLE_GPU, Pod


def untouched(use: Mapping[int, int]) -> Iterator[int]:
    """Without end: the caller knows how many devices there are."""
    return (device for device in count() if device not in use)


def lowest_free(pod: Pod, use: Mapping[int, int]) -> tuple[int, ...]:
    """The devices of a running pod that does not say which it has."""
    if pod.gpu_share:
        return (next(device for device in count() if use.get(device, 0) + pod.gpu_share <= WHOLE_GPU),)
    return tuple(islice(untouched(use), pod.shape.gpus))


def tightest(pod: Pod, use: Mapping[int, int], installed: int) -> tuple[int, ...]:
    """The fullest device that a share fits, or the lowest untouched ones. The pod is known to fit."""
    limit = WHOLE_GPU - pod.gpu_share
    shared = [(-used, device) for device, used in use.items() if used <= limit and device < installed]
    if pod.gpu_share and shared:
        return (min(shared)[1],)
    return tuple(islice(untouched(use), pod.shape.gpus or 1))


def spare(use: Mapping[int, int], installed: int) -> tuple[int, int]:
    """The number of untouched devices, and the largest share that fits on one device."""
    if len(use) < installed:
        return installed - len(use), WHOLE_GPU
    return 0, max((WHOLE_GPU - used for device, used in use.items() if device < installed), default=0)
