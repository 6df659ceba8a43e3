"""Turns pod manifests into pods, parsing each distinct spec once."""

import re

import msgspec
from msgspec.structs import replace

from roadstead.model.defaults import passed_api_server, with_defaults
from roadstead.model.objects import Objects
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU, parse_thousandths
from roadstead.model.resize import with_held_requests
from roadstead.model.shape import MOST_GPUS, Shape
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas import pods

SHARE_ANNOTATION, DEVICES_ANNOTATION = "gpu-fraction", "roadstead/devices"

_MOST_SHAPES = 20_000
_DEVICE_LIST = re.compile(r"\[?\s*(?:[0-9]{1,4}\s*(?:,\s*[0-9]{1,4}\s*)*)?\]?")
_encode = msgspec.json.Encoder().encode


class PodParser:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._shapes: dict[tuple[bytes, str | None], Shape] = {}

    def forget_defaults(self) -> None:
        self._shapes.clear()

    def parse(self, key: str, manifest: pods.Pod, *, fill_defaults: bool = True) -> Pod:
        metadata, spec, status = manifest.metadata, manifest.spec, manifest.status
        namespace = metadata.namespace or "default"
        node_name = spec.node_name
        if node_name:
            spec = replace(spec, node_name="")
            if status.container_statuses:
                spec = with_held_requests(spec, status)
        if spec.volumes:
            # Each pod's token volume has a name of its own, which would give it a shape of its own.
            spec = replace(
                spec, volumes=tuple(each for each in spec.volumes if each != pods.Volume(name=each.name))
            )
        scope = "" if not fill_defaults else None if passed_api_server(metadata) else namespace
        shape = self._shape(spec, scope)
        pod = Pod(
            key,
            namespace,
            metadata.uid,
            metadata.labels,
            shape.priority,
            shape,
            metadata,
            status,
            0,
            node_name,
        )
        return _with_gpus(pod) if metadata.annotations else pod

    def _shape(self, spec: pods.PodSpec, scope: str | None) -> Shape:
        identity = (_encode(spec), scope)
        shape = self._shapes.get(identity)
        if shape is None:
            if len(self._shapes) >= _MOST_SHAPES:
                self._shapes.clear()
            filled = spec if scope == "" else with_defaults(spec, self._objects, scope)
            shape = self._shapes[identity] = Shape(filled)
        return shape


def _with_gpus(pod: Pod) -> Pod:
    annotations = pod.metadata.annotations
    if SHARE_ANNOTATION in annotations:
        pod = replace(pod, gpu_share=_share(annotations[SHARE_ANNOTATION], pod.shape))
    if DEVICES_ANNOTATION in annotations and pod.node_name and (pod.gpu_share or pod.shape.gpus):
        pod = replace(pod, devices=_devices(annotations[DEVICES_ANNOTATION], pod.shape.gpus or 1))
    return pod


def _share(text: str, shape: Shape) -> int:
    path = f"metadata.annotations.{SHARE_ANNOTATION}"
    try:
        share = parse_thousandths(text)
    except InvalidFieldError:
        share = 0
    if not 0 < share <= WHOLE_GPU:
        raise InvalidFieldError(path, f"{quoted(text)} is not a number above 0 and at most 1, such as 0.25")
    if shape.gpus:
        raise InvalidFieldError(path, f"the pod also requests {GPU}; ask for a share or for whole GPUs")
    return share


def _devices(text: str, wanted: int) -> tuple[int, ...]:
    listed = _DEVICE_LIST.fullmatch(text.strip())
    devices = sorted({int(index) for index in re.findall("[0-9]+", text)}) if listed else []
    if len(devices) != wanted or devices[-1] >= MOST_GPUS:
        cause = f"{quoted(text)} is not a list of {wanted} different GPU index(es), such as 0,1"
        raise InvalidFieldError(f"metadata.annotations.{DEVICES_ANNOTATION}", cause)
    return tuple(devices)
