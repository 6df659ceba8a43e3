"""Which GPUs of a node can take a pod, given the thousandths in use of each.

One more pod or claim on a node must never make room there, as no parked pod would be woken for it.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice

from roadstead.model.gpus import device_count, share_on
from roadstead.model.limits import MAX_GPUS
from roadstead.model.pod import WHOLE_GPU, Pod


def charge(use: dict[int, int], pod: Pod, sign: int, devices: Iterable[int], device_mib: int) -> None:
    # A pod can drop its share while a claim still names a device for it.
    if amount := share_on(pod, device_mib):
        for device in devices:
            use[device] = use.get(device, 0) + sign * amount
            if not use[device]:
                del use[device]


def effective_use(
    running: Mapping[int, int], claimants: Iterable[Pod], device_mib: int = 0
) -> dict[int, int]:
    """What a new pod has to respect.

    A device is over 100% when the guess for a pod that names none met a pod that names it. The former is
    then really somewhere else, so each GPU's worth of excess closes the lowest untouched device.
    """
    use, nameless = dict(running), []
    for pod in claimants:
        if pod.devices:
            charge(use, pod, 1, pod.devices, device_mib)
        else:
            nameless.append(pod)
    if running and max(running.values()) > WHOLE_GPU:
        displaced = sum((used - 1) // WHOLE_GPU for used in running.values())
        use |= dict.fromkeys(islice(untouched(use), displaced), WHOLE_GPU)
    # A pod can ask for GPUs after its claim was made. If it were fitted into a gap, a new pod could push it
    # out, and leave room for another.
    for pod in sorted(nameless, key=lambda pod: pod.key):
        charge(use, pod, 1, tuple(islice(untouched(use), device_count(pod))), device_mib)
    return use


def untouched(use: Mapping[int, int]) -> Iterator[int]:
    """Without end: the caller knows how many devices there are."""
    return (device for device in count() if device not in use)


def lowest_free(pod: Pod, use: Mapping[int, int], device_mib: int = 0) -> tuple[int, ...]:
    """The devices of a pod that does not say which it has."""
    most_used = WHOLE_GPU - share_on(pod, device_mib)
    return tuple(islice((device for device in count() if use.get(device, 0) <= most_used), device_count(pod)))


def tightest(pod: Pod, use: Mapping[int, int], installed: int, device_mib: int) -> tuple[int, ...]:
    """The fullest device that a share fits, or the lowest untouched ones. The pod is known to fit."""
    share = share_on(pod, device_mib)
    if shared := [(left, device) for device, left in gaps(use, installed).items() if left >= share]:
        return (min(shared)[1],)
    return tuple(islice(untouched(use), device_count(pod)))


def spare(use: Mapping[int, int], installed: int) -> tuple[int, int]:
    """The number of untouched devices, and the largest share that fits on one device."""
    # A higher index could not be read back from a pod's annotation.
    installed = min(installed, MAX_GPUS)
    if len(use) < installed:
        return installed - len(use), WHOLE_GPU
    return 0, max(gaps(use, installed).values(), default=0)


def gaps(use: Mapping[int, int], installed: int) -> dict[int, int]:
    """The thousandths left of each device that is partly in use, and not closed.

    What is counted on a device that the node lacks is really on one that it has, and closes the emptiest.
    """
    left = {
        device: WHOLE_GPU - used for device, used in use.items() if used < WHOLE_GPU and device < installed
    }
    # Only what the untouched devices cannot account for.
    if (closed := len(use) - installed) > 0:
        return dict(sorted(left.items(), key=lambda gap: (-gap[1], -gap[0]))[closed:])
    return left
