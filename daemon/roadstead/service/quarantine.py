"""Keeps what trips a bug in the engine out of its way, so that the rest can be scheduled."""

from contextlib import suppress

from msgspec.structs import replace

from roadstead.engine import Engine, Snapshot
from roadstead.engine.rejected_pods import SET_ASIDE
from roadstead.service.state import State, origin_of
from roadstead.settings import Settings
from roadstead.wire import Input, Skipped, Unreadable, key_of
from roadstead.wire.invalid_owners import may_queue_pods, without_spec
from roadstead.wire.positions import Notice
from roadstead_schemas import AnyObject, Rejected
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.meta import ObjectMeta
from roadstead_schemas.pods import Pod, PodSpec, PodStatus


def substitute_for(event: Input | Notice) -> Input:
    """The object counts as unreadable. If even that trips the bug, the event is skipped."""
    if isinstance(event, Added | Modified):
        return Unreadable("", "set aside", Added(object=_identity_of(event.object), source=event.source))
    return Skipped("set aside")


def _identity_of(manifest: AnyObject) -> AnyObject:
    """Which object it is and, for a pod, where it runs. An owner's metadata says where its pods queue."""
    whole = manifest.metadata
    metadata = ObjectMeta(
        name=whole.name, namespace=whole.namespace, uid=whole.uid, resource_version=whole.resource_version
    )
    if isinstance(manifest, Pod):
        spec = PodSpec(node_name=manifest.spec.node_name, scheduler_name=manifest.spec.scheduler_name)
        return Pod(metadata=metadata, spec=spec, status=PodStatus(phase=manifest.status.phase))
    return without_spec(manifest, whole if may_queue_pods(manifest) else metadata)


def quarantine(state: State, snapshot: Snapshot) -> list[Rejected]:
    """Hold back each pod or Job whose attempt breaks the engine, until its next update undoes that."""
    rejections = []
    for manifest, origin in _tripping(state.settings, snapshot):
        source = state.engine.source_of(type(manifest).__name__, key_of(manifest))
        state.take(None, None, [(1, Modified(object=_set_aside(manifest), source=source))])
        cause = f"set aside, because trying to place it trips a bug in the engine: {origin}"
        rejections.append(Rejected(path="", cause=cause, event=Added(object=manifest, source=source)))
    return rejections


def _set_aside(manifest: AnyObject) -> AnyObject:
    metadata = replace(manifest.metadata, resource_version=None)
    if isinstance(manifest, Pod):
        return replace(
            manifest, metadata=metadata, spec=replace(manifest.spec, scheduling_gates=(SET_ASIDE,))
        )
    return replace(
        manifest, metadata=replace(metadata, annotations=metadata.annotations | {SET_ASIDE.name: ""})
    )


def _tripping(settings: Settings, snapshot: Snapshot) -> list[tuple[AnyObject, str]]:
    """Tries the pods and workloads one at a time, on an engine that is then thrown away."""
    engine = Engine.restore(replace(settings, queue=replace(settings.queue, batch_size=1)), snapshot)
    engine.start("trial", resync=False)
    found: list[tuple[AnyObject, str]] = []
    for _ in range(2 * len(snapshot.objects) + 2):
        cycle = None
        try:
            if (cycle := engine.begin()) is None:
                break
            engine.decide(cycle)
            engine.finish(cycle)
        except Exception as error:
            # Another bug may be only the first one's after-effect, and nobody is to blame if none was tried.
            origin, blamed = origin_of(error), engine.view.in_attempt()
            if cycle is None or not blamed or (found and origin != found[0][1]):
                break
            found += [(manifest, origin) for manifest in blamed]
            with suppress(Exception):
                for manifest in blamed:
                    engine.apply(Modified(object=_set_aside(manifest)))
                engine.finish(cycle)
                engine.quota.requeue()
    return found
