"""GPUs one by one. A node's use is a Counter of the thousandths taken of each device."""

from collections import Counter
from itertools import count, islice

from tests.twin.rules import amount, dig, request

GPU, SHARE, DEVICES = "nvidia.com/gpu", "gpu-fraction", "roadstead/devices"


def share_of(pod):
    return amount("cpu", dig(pod, "metadata", "annotations", SHARE, default="0"))


def device_count(pod):
    return 1 if share_of(pod) else request(pod, GPU)


def use_by(pods):
    use = Counter()
    for pod in pods:
        use.update(dict.fromkeys(pod.get("devices", ()), share_of(pod) or 1000))
    return use


def lowest_free(pod, use):
    """What a running pod is taken to have if it does not say."""
    free = (device for device in count() if use[device] + (share_of(pod) or 1000) <= 1000)
    return tuple(islice(free, device_count(pod)))


def choice(pod, installed, running, nominated):
    """The fullest device that a share fits or the lowest untouched ones, or None if there are too few."""
    use = use_by(running) + use_by(nominated)
    # A wrong guess shows as a device over 100%, and means that another is in use.
    for used in use_by(running).values():
        for _ in range((used - 1) // 1000):
            use[next(device for device in count() if not use[device])] = 1000
    # A pod on a device that the node does not have is really on one that it has, which closes the emptiest.
    fullest_first = sorted(range(installed), key=lambda device: (-use[device], device))
    usable = fullest_first[: max(installed - sum(device >= installed for device in use), 0)]
    fitting = [device for device in usable if use[device] + (share_of(pod) or 1000) <= 1000]
    return tuple(fitting[: device_count(pod)]) if len(fitting) >= device_count(pod) else None
