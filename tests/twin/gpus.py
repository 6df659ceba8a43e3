"""GPUs one by one. A node's use is a Counter of the thousandths taken of each device."""

from collections import Counter
from fractions import Fraction
from itertools import count, islice
from math import ceil

from tests.twin.rules import allocatable, amount, dig, labels_of, request

GPU, SHARE, DEVICES = "nvidia.com/gpu", "gpu-fraction", "roadstead/devices"
MEMORY, MEMORY_LABEL = "gpu-memory", "nvidia.com/gpu.memory"
TOO_SMALL = "node(s) had no GPU that is labelled with that much memory"


def share_of(pod):
    return amount("cpu", dig(pod, "metadata", "annotations", SHARE, default="0"))


def memory_of(pod):
    return int(dig(pod, "metadata", "annotations", MEMORY, default="0"))


def device_memory(node):
    return int(labels_of(node).get(MEMORY_LABEL, 0)) if node else 0


def _taken(pod, node):
    if 0 < memory_of(pod) < device_memory(node):
        return ceil(Fraction(1000 * memory_of(pod), device_memory(node)))
    return share_of(pod) or 1000


def device_count(pod):
    return 1 if share_of(pod) or memory_of(pod) else request(pod, GPU)


def use_by(pods, node):
    use = Counter()
    for pod in pods:
        use.update(dict.fromkeys(pod.get("devices", ()), _taken(pod, node)))
    return use


def lowest_free(pod, use, node):
    """What a running pod is taken to have if it does not say."""
    free = (device for device in count() if use[device] + _taken(pod, node) <= 1000)
    return tuple(islice(free, device_count(pod)))


def choice(pod, node, running, nominated):
    """The fullest device that a share fits or the lowest untouched ones, or None if there are too few."""
    installed = allocatable(node, GPU)
    use = use_by(running, node) + use_by(nominated, node)
    # A wrong guess shows as a device over 100%, and means that another is in use.
    for used in use_by(running, node).values():
        for _ in range((used - 1) // 1000):
            use[next(device for device in count() if not use[device])] = 1000
    # A pod on a device that the node does not have is really on one that it has, which closes the emptiest.
    fullest_first = sorted(range(installed), key=lambda device: (-use[device], device))
    usable = fullest_first[: max(installed - sum(device >= installed for device in use), 0)]
    fitting = [device for device in usable if use[device] + _taken(pod, node) <= 1000]
    return tuple(fitting[: device_count(pod)]) if len(fitting) >= device_count(pod) else None
