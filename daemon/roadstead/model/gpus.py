"""What annotations say of GPUs. They are free text, so one that makes no sense never makes a pod invalid."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from roadstead.model.limits import MAX_GPUS
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, parse_thousandths
from roadstead.model.selectors import as_integer
from roadstead.wire.errors import InvalidFieldError, quoted

SHARE_ANNOTATION, DEVICES_ANNOTATION = "gpu-fraction", "roadstead/devices"
MEMORY_LABEL = "nvidia.com/gpu.memory"

_MEMORY_ANNOTATION, _COUNT_ANNOTATION = "gpu-memory", "gpu-fraction-num-devices"
_MIB = 2**20
_DEVICE_LIST = re.compile(r"\[?\s*(?:[0-9]{1,4}\s*(?:,\s*[0-9]{1,4}\s*)*)?\]?")


def with_gpus(pod: Pod) -> Pod:
    annotations = pod.metadata.annotations
    if SHARE_ANNOTATION in annotations or _MEMORY_ANNOTATION in annotations:
        pod = _with_share(pod)
    if DEVICES_ANNOTATION in annotations and pod.node_name and (count := device_count(pod)):
        pod = pod.given(devices=_devices(annotations[DEVICES_ANNOTATION], count))
    return pod


def device_count(pod: Pod) -> int:
    if not pod.gpu_share:
        return pod.shape.gpus
    return min(_positive(pod.annotations.get(_COUNT_ANNOTATION)) or 1, MAX_GPUS)


def device_memory_mib(node_labels: Mapping[str, str]) -> int:
    """The memory of each of a node's GPUs, or 0 if it is not known."""
    memory = _positive(node_labels.get(MEMORY_LABEL))
    # Some versions of NVIDIA's GPU feature discovery give bytes.
    return memory // _MIB if memory >= _MIB else memory


def share_on(pod: Pod, device_mib: int) -> int:
    """The thousandths that the pod takes of each of its devices. Memory of an unknown device is all of it."""
    if pod.gpu_memory_mib and device_mib:
        return min(-(-WHOLE_GPU * pod.gpu_memory_mib // device_mib), WHOLE_GPU)
    return pod.gpu_share or (pod.shape.gpus and WHOLE_GPU)


def _with_share(pod: Pod) -> Pod:
    """A running pod holds whatever can be made of the annotations. A pending pod waits if they are odd."""
    share_text, memory_text = (pod.annotations.get(key) for key in (SHARE_ANNOTATION, _MEMORY_ANNOTATION))
    share, memory_mib = _share(share_text), _positive(memory_text)
    flaw = ""
    if share_text is not None and not share:
        flaw = f"{SHARE_ANNOTATION}: {quoted(share_text)} is not a number above 0 and at most 1, such as 0.25"
    elif memory_text is not None and not memory_mib:
        flaw = f"{_MEMORY_ANNOTATION}: {quoted(memory_text)} is not a whole number of MiB, such as 2000"
    elif bool(share) + bool(memory_mib) + bool(pod.shape.gpus) > 1:
        flaw = f"{SHARE_ANNOTATION}, {_MEMORY_ANNOTATION} and a request for {GPU} exclude one another"
    elif pod.annotations.get(_COUNT_ANNOTATION, "1") != "1":
        flaw = f"{_COUNT_ANNOTATION}: shares of several GPUs are not supported"
    if flaw:
        pod = replace(pod, flaw=f"annotation {flaw}")
    if pod.shape.gpus or not (share or memory_mib):
        return pod
    return replace(pod, gpu_share=share or WHOLE_GPU, gpu_memory_mib=0 if share else memory_mib)


def _share(text: str | None) -> int:
    try:
        share = parse_thousandths(text or 0)
    except InvalidFieldError:
        return 0
    return share if share <= WHOLE_GPU else 0


def _positive(text: str | None) -> int:
    return max(as_integer(text) or 0, 0)


def _devices(text: str, count: int) -> tuple[int, ...]:
    """Empty unless the text lists that many, so that the pod is taken for one that names none."""
    listed = _DEVICE_LIST.fullmatch(" ".join(text.split()))
    devices = sorted({int(index) for index in re.findall("[0-9]+", text)}) if listed else []
    return tuple(devices) if len(devices) == count and devices[-1] < MAX_GPUS else ()
