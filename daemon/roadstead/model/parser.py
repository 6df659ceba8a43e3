"""Turns pod manifests into pods, parsing each distinct spec once."""

import msgspec
from msgspec.structs import replace

from roadstead.model.claimed_resources import with_claimed_resources
from roadstead.model.defaults import passed_api_server, with_defaults
from roadstead.model.gpus import with_gpus
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.resize import with_held_requests
from roadstead.model.shape import Shape
from roadstead.wire.errors import InvalidFieldError
from roadstead_schemas import pods

_MAX_SHAPES = 20_000
_encode = msgspec.json.Encoder().encode


class PodParser:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._shapes: dict[tuple[bytes, str | None], Shape] = {}

    def forget_defaults(self) -> None:
        self._shapes.clear()

    def parse(self, key: str, manifest: pods.Pod, *, fill_defaults: bool = True) -> Pod:
        """What an API server took is valid to its version of Kubernetes, and at worst the pod's flaw."""
        metadata, spec, status = manifest.metadata, manifest.spec, manifest.status
        namespace = metadata.namespace or "default"
        node_name = spec.node_name
        if node_name:
            spec = replace(spec, node_name="")
            if status.container_statuses or status.init_container_statuses or spec.resources:
                spec = with_held_requests(spec, status)
            if status.node_allocatable_resource_claim_statuses:
                spec, status = with_claimed_resources(spec, status)
        if spec.volumes:
            # Each pod's token volume has a name of its own, which would give it a shape of its own.
            spec = replace(
                spec, volumes=tuple(each for each in spec.volumes if each != pods.Volume(name=each.name))
            )
        scope = "" if not fill_defaults else None if passed_api_server(metadata) else namespace
        shape = self._shape(spec, scope)
        if shape.invalid and not passed_api_server(metadata):
            raise InvalidFieldError(*shape.invalid)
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
        return with_gpus(pod) if metadata.annotations else pod

    def _shape(self, spec: pods.PodSpec, scope: str | None) -> Shape:
        identity = (_encode(spec), scope)
        shape = self._shapes.get(identity)
        if shape is None:
            if len(self._shapes) >= _MAX_SHAPES:
                self._shapes.clear()
            filled = spec if scope == "" else with_defaults(spec, self._objects, scope)
            shape = self._shapes[identity] = Shape(filled)
        return shape
