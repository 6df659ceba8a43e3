"""A second look at the Binds that are issued again after a relist.

Such a Bind may be hours old, and other schedulers may have filled its node while the bridge was away.
It is judged against that one node as it is now. An objection costs little: the daemon decides afresh.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlencode

from msgspec.structs import replace

from roadstead.bridge.api import path_to
from roadstead.bridge.caller import Caller, FailedError
from roadstead.engine import Engine
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, decode_line
from roadstead_schemas.decisions import Bind
from roadstead_schemas.events import Added
from roadstead_schemas.pods import Affinity, Container, Pod, PodSpec, PodStatus, Resources


class Recheck:
    """Good for the Binds of one relist."""

    def __init__(self) -> None:
        self._engine = Engine(Settings())
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def require_room(self, caller: Caller, bind: Bind, manifest: Pod) -> None:
        """Raises FailedError."""
        engine = self._engine
        async with self._locks[bind.node]:
            if bind.node not in engine.cluster.nodes:
                await self._load(caller, bind.node)
        if (known := engine.pods.get(bind.pod)) is not None and known.node_name:
            return
        # With its status, a nominated pod would be kept out by the room that is held for it.
        manifest = replace(manifest, spec=_node_local(manifest.spec, bind), status=PodStatus())
        self._apply([Added(object=manifest)])
        pod, node = engine.pods.get(bind.pod), engine.cluster.nodes.get(bind.node)
        if pod is None or node is None:
            raise FailedError(f"the pod or node {bind.node} can no longer be read")
        if refusal := engine.view.placer_for(pod).refusal(pod, node):
            raise FailedError(f"node {bind.node} has changed since it was chosen: {refusal.reason}")
        self._apply([Added(object=replace(manifest, spec=replace(manifest.spec, node_name=bind.node)))])

    async def _load(self, caller: Caller, name: str) -> None:
        node = await caller.call("GET", path_to("nodes", name))
        if not node.ok:
            raise FailedError(node.message)
        query = urlencode({"fieldSelector": f"spec.nodeName={name}"})
        pods = await caller.require("GET", f"/api/v1/pods?{query}")
        self._apply(decode_line(node.body) + decode_line(pods.body))

    def _apply(self, events: list[Input]) -> None:
        for event in events:
            with suppress(InvalidFieldError):
                self._engine.apply(event)


def _node_local(spec: PodSpec, bind: Bind) -> PodSpec:
    """Without the rules that cannot be judged from one node and its pods. The daemon checks devices."""
    if served := {each.resource_name for claim in bind.resource_claims for each in claim.request_mappings}:
        containers, init_containers = (
            tuple(_without(each, served) for each in some) for some in (spec.containers, spec.init_containers)
        )
        spec = replace(spec, containers=containers, init_containers=init_containers)
    affinity = replace(spec.affinity, pod_affinity=Affinity().pod_affinity)
    return replace(
        spec,
        affinity=affinity,
        volumes=(),
        resource_claims=(),
        topology_spread_constraints=(),
        priority_class_name="",
        runtime_class_name="",
    )


def _without(container: Container, resources: set[str]) -> Container:
    asked = container.resources.limits | container.resources.requests
    return replace(
        container, resources=Resources(requests={name: asked[name] for name in asked.keys() - resources})
    )
