"""Keeps what trips a bug in the engine out of its way, so that the rest can be scheduled."""

from contextlib import suppress

from msgspec.structs import replace

from roadstead.engine import Engine, Snapshot
from roadstead.engine.rejected_pods import SET_ASIDE
from roadstead.service.state import State, origin_of
from roadstead.settings import Settings
from roadstead.wire import Input, Skipped, Unreadable
from roadstead.wire.positions import Notice
from roadstead_schemas import AnyObject, Rejected
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.meta import ObjectMeta
from roadstead_schemas.pods import Pod, PodSpec, PodStatus


def stand_in_for(event: Input | Notice) -> Input:
    """The object counts as unreadable. If even that trips the bug, the event is skipped."""
    if isinstance(event, Added | Modified):
        return Unreadable("", "set aside", Added(object=_identity_of(event.object), source=event.source))
    return Skipped("set aside")


def _identity_of(manifest: AnyObject) -> AnyObject:
    """Which object it is and, for a pod, where it runs."""
    whole = manifest.metadata
    metadata = ObjectMeta(
        name=whole.name, namespace=whole.namespace, uid=whole.uid, resource_version=whole.resource_version
    )
    if isinstance(manifest, Pod):
        spec = PodSpec(node_name=manifest.spec.node_name, scheduler_name=manifest.spec.scheduler_name)
        return Pod(metadata=metadata, spec=spec, status=PodStatus(phase=manifest.status.phase))
    return type(manifest)(api_version=manifest.api_version, metadata=metadata)


def gate_culprits(state: State, snapshot: Snapshot) -> list[Rejected]:
    """Hold back each pod whose attempt breaks the engine, until its next update takes the gate away."""
    rejections = []
    for key, origin in _culprits(state.settings, snapshot).items():
        pod = state.engine.pods[key].manifest
        gated = replace(
            pod,
            metadata=replace(pod.metadata, resource_version=None),
            spec=replace(pod.spec, scheduling_gates=(SET_ASIDE,)),
        )
        source = state.engine.source_of("Pod", key)
        state.take(None, None, [(1, Modified(object=gated, source=source))])
        cause = f"set aside, because trying to place it trips a bug in the engine: {origin}"
        rejections.append(Rejected(path="", cause=cause, event=Added(object=pod, source=source)))
    return rejections


def _culprits(settings: Settings, snapshot: Snapshot) -> dict[str, str]:
    """Tries the pods one at a time, on an engine that is then thrown away."""
    engine = Engine.restore(replace(settings, queue=replace(settings.queue, batch_size=1)), snapshot)
    engine.start("trial", resync=False)
    culprits: dict[str, str] = {}
    for _ in range(2 * len(engine.queue) + 2):
        cycle, in_flight = None, []
        try:
            if (cycle := engine.begin()) is None:
                break
            in_flight = engine.queue.keys("in-flight")
            engine.decide(cycle)
            engine.finish(cycle)
        except Exception as error:
            # Another bug may be only the first one's after-effect, and no pod is to blame if none was tried.
            origin = origin_of(error)
            if cycle is None or not in_flight or origin != next(iter(culprits.values()), origin):
                break
            culprits |= {key: origin for key in in_flight if key in engine.pods}
            with suppress(Exception):
                engine.finish(cycle)
    return culprits
