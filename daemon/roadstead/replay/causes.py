"""Separates a recording's causes from its effects, so that it can be run under another policy.

Many recorded events only answered a recorded decision: a Bind's confirmation, a refusal, a victim's
deletion and its replacement. Another policy decides otherwise, so they are left out for the simulated
cluster to make afresh, and each pod's end becomes the length of time for which it ran.

Changes are read from an engine that follows the recording, not from the events themselves. What was
stale, unreadable or swept away by a relist is thereby settled by the rules that settled it at the time.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from roadstead.engine import Engine
from roadstead.model.pod import Pod, controller_of
from roadstead.replay.cluster import RUN_SECONDS, as_pending
from roadstead.replay.resource_claims import without_pods
from roadstead.replay.simulation import Observer
from roadstead.wire import Input, key_of
from roadstead.wire.times import time_at
from roadstead_schemas import Decision, pods
from roadstead_schemas.decisions import Evict
from roadstead_schemas.devices import ResourceClaim
from roadstead_schemas.events import Added, Deleted, Modified, Refused, Synced
from roadstead_schemas.meta import Object
from roadstead_schemas.nodes import Node

Change = Added | Modified | Deleted


@dataclass(slots=True)
class _Life:
    """A pod, together with the replacements that it had only because it was evicted."""

    # The first pod as it was last passed on.
    manifest: pods.Pod
    # Whether it is for the replay to place, rather than running from the start.
    is_placed_afresh: bool
    running_since_ms: int | None = None
    ran_ms: int = 0
    has_ended: bool = False
    is_replaced: bool = False


@dataclass(slots=True)
class _Victim:
    life: _Life
    is_replaced: bool = False
    is_reprieved: bool = False


@dataclass(slots=True)
class _Cause:
    change: type[Change]
    manifest: Any
    life: _Life | None
    at_ms: int = 0


class Causes(Observer):
    """Starts with the engine's present state, and must be told of every step after that."""

    def __init__(self, engine: Engine, start_ms: int) -> None:
        self._engine = engine
        self._now_ms = start_ms
        self._causes: list[_Cause] = []
        self._stamped = 0
        self._objects: dict[tuple[type[Object], str], Object] = {}
        self._lives: dict[str, _Life] = {}
        # Victims by pod until they are gone, by the Evict's epoch and seq, and by controller until replaced.
        self._victims: dict[str, _Victim] = {}
        self._evictions: dict[tuple[str, int], str] = {}
        self._unreplaced: defaultdict[str, deque[_Victim]] = defaultdict(deque)
        for manifest in [*engine.cluster.objects, *(node.manifest for node in engine.cluster.nodes.values())]:
            self._object_changed(type(manifest), key_of(manifest))
        for pod in engine.pods.values():
            self._pod_changed(None, pod)
        engine.view.watch_pods(self._pod_changed)

    def applied(self, event: Input) -> None:
        if isinstance(event, Added | Modified | Deleted) and not isinstance(event.object, pods.Pod):
            self._object_changed(type(event.object), key_of(event.object))
        elif isinstance(event, Synced):
            for kind, key in list(self._objects):
                self._object_changed(kind, key)
        elif isinstance(event, Refused):
            key = self._evictions.pop((event.epoch, event.seq), "")
            if (victim := self._victims.get(key)) and not victim.is_replaced:
                victim.is_reprieved = True
                self._lives[key] = self._victims.pop(key).life

    def decided(self, decisions: list[Decision]) -> None:
        for evict in decisions:
            if not isinstance(evict, Evict):
                continue
            self._evictions[evict.epoch, evict.seq] = evict.pod
            if life := self._lives.pop(evict.pod, None):
                victim = self._victims[evict.pod] = _Victim(life)
                if controller := self._engine.pods[evict.pod].controller_key:
                    self._unreplaced[controller].append(victim)

    def time_passes(self, duration_ms: int) -> None:
        # Nothing was decided during a relist, so all of it happens at its end.
        if not self._engine.view.blocks_decisions:
            self._stamp()
        self._now_ms += duration_ms

    def events(self) -> list[Change]:
        self._stamp()
        return [each.change(object=_with_run_time(each), at=time_at(each.at_ms)) for each in self._causes]

    def _stamp(self) -> None:
        for cause in self._causes[self._stamped :]:
            cause.at_ms = self._now_ms
        self._stamped = len(self._causes)

    def _object_changed(self, kind: type[Object], key: str) -> None:
        cluster, old = self._engine.cluster, self._objects.get((kind, key))
        new = cluster.objects.get(kind, key)
        if kind is Node and key in cluster.nodes:
            new = cluster.nodes[key].manifest
        if isinstance(new, ResourceClaim):
            new = self._as_caused(new)
        if new is None and old is not None:
            self._causes.append(_Cause(Deleted, self._objects.pop((kind, key)), None))
        elif new is not None and (new := _unversioned(new)) != old:
            self._objects[kind, key] = new
            self._causes.append(_Cause(Modified if old else Added, new, None))

    def _as_caused(self, claim: ResourceClaim) -> ResourceClaim | None:
        """A pod that is placed afresh is allocated afresh, and its own claims are made again too."""
        owner, namespace = controller_of(claim.metadata), claim.metadata.namespace or "default"
        if owner is not None and owner.kind == "Pod" and self._is_placed_afresh(f"{namespace}/{owner.name}"):
            return None
        return without_pods(claim, self._is_placed_afresh)

    def _is_placed_afresh(self, key: str) -> bool:
        if life := self._lives.get(key) or (self._victims[key].life if key in self._victims else None):
            return life.is_placed_afresh
        pod = self._engine.pods.get(key)
        return pod is None or (not pod.node_name and self._engine.view.takes(pod))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            assert old is not None
            if (victim := self._victims.pop(old.key, None)) and not victim.is_replaced:
                self._stop_clock(victim.life)
            elif life := self._lives.pop(old.key, None):
                self._pod_left(life)
        elif life := self._lives.get(new.key):
            self._pod_updated(life, new)
        elif new.key not in self._victims and (new.node_name or self._engine.view.takes(new)):
            self._lives[new.key] = self._life_resumed_by(new) or self._new_life(new)

    def _new_life(self, pod: Pod) -> _Life:
        manifest = _unversioned(pod.manifest if pod.node_name else _afresh(pod))
        life = _Life(manifest, is_placed_afresh=not pod.node_name)
        self._causes.append(_Cause(Added, manifest, life))
        return life

    def _life_resumed_by(self, pod: Pod) -> _Life | None:
        """A controller's next pod after an eviction is taken to be the victim's replacement."""
        victims = self._unreplaced.get(pod.controller_key or "")
        while victims and not pod.node_name:
            if not (victim := victims.popleft()).is_reprieved:
                life = victim.life
                victim.is_replaced = life.is_replaced = True
                self._stop_clock(life)
                # A Job's pod starts its work again, where a service's only carries on.
                if pod.controller and pod.controller.kind.endswith(("Job", "JobSet")):
                    life.ran_ms = 0
                return life
        return None

    def _pod_updated(self, life: _Life, pod: Pod) -> None:
        if pod.node_name and life.running_since_ms is None:
            life.running_since_ms = self._now_ms
        if life.is_replaced or (life.is_placed_afresh and pod.node_name and pod.terminating):
            return
        manifest = _unversioned(_afresh(pod) if life.is_placed_afresh else pod.manifest)
        if manifest != life.manifest:
            life.manifest = manifest
            self._causes.append(_Cause(Modified, manifest, life))

    def _pod_left(self, life: _Life) -> None:
        if life.is_placed_afresh and life.running_since_ms is not None:
            self._stop_clock(life)
            life.has_ended = True
        else:
            self._causes.append(_Cause(Deleted, life.manifest, None))

    def _stop_clock(self, life: _Life) -> None:
        if life.running_since_ms is not None:
            life.ran_ms += self._now_ms - life.running_since_ms
            life.running_since_ms = None


def _afresh(pod: Pod) -> pods.Pod:
    return as_pending(replace(pod.manifest, status=pods.PodStatus()))


def _unversioned(manifest: Any) -> Any:
    if manifest.metadata.resource_version is None:
        return manifest
    return replace(manifest, metadata=replace(manifest.metadata, resource_version=None))


def _with_run_time(cause: _Cause) -> Any:
    manifest, life = cause.manifest, cause.life
    if life is None or not life.has_ended:
        return manifest
    annotations = manifest.metadata.annotations | {RUN_SECONDS: str(life.ran_ms / 1000)}
    return replace(manifest, metadata=replace(manifest.metadata, annotations=annotations))
