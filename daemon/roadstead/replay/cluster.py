"""A cluster that does as it is told: decisions in, the events that a real one would report out.

It knows nothing of the engine or of any clock. Every `now_ms` is Unix time.
"""

import heapq
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from roadstead.manifests.controllers import OR_REPLACEMENT, RUNS
from roadstead.model.pod import controller_of
from roadstead.replay.resource_claims import SimulatedClaims
from roadstead.wire import Input, InvalidFieldError, Skipped, key_of
from roadstead.wire.errors import quoted
from roadstead.wire.times import time_at, unix_ms
from roadstead_schemas import Decision, Event
from roadstead_schemas.decisions import Bind, Deallocate, Evict
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.meta import Condition, Object, ObjectMeta
from roadstead_schemas.pods import Pod, PodStatus, Toleration

RUN_SECONDS = "roadstead/run-seconds"
# The phase in which the pod then ends, if not Succeeded.
RUN_PHASE = "roadstead/run-phase"
# On an update: it is dropped if the simulation has ended or evicted the pod by then.
IF_PRESENT = "roadstead/if-present"
DEVICES = "roadstead/devices"

ObjectT = TypeVar("ObjectT", bound=Object)

_MAX_RUN_SECONDS = 1e10
_ENDED = ("Succeeded", "Failed")
# These controllers never have two copies of a pod, so they wait until the old one is gone.
_REPLACE_AFTERWARDS = ("StatefulSet", "DaemonSet")


@dataclass(slots=True)
class SimulatedPod:
    manifest: Pod
    source: str | None
    run_ms: int | None = None
    runs: int = 1
    node: str = ""
    started_ms: int = 0
    evicted: bool = False
    leaves_ms: int | None = None
    # The first pod in its line of replacements, and how many have come since.
    ancestor: str = ""
    generation: int = 0
    # The tolerations that its Bind gave it, which a replacement lacks.
    added: tuple[Toleration, ...] = ()


class SimulatedCluster:
    def __init__(self) -> None:
        self.pods: dict[str, SimulatedPod] = {}
        self.claims = SimulatedClaims(self.pods)
        self._departures: list[tuple[int, int, str, SimulatedPod]] = []
        # A late event about one of these must not displace a newer pod of the same name.
        self._deleted_uids: set[str | None] = set()
        self._order = count()
        # The latest replacement of each pod that has had one.
        self._replacements: dict[str, str] = {}

    def observe(self, event: Input, now_ms: int) -> Input:
        """Takes note of an event from outside, which overrides whatever was simulated.

        Returns it as the cluster would report it: an edit that takes a pod to be pending does not stop it
        running. Raises InvalidFieldError for a run time that is no number.
        """
        if not isinstance(event, Added | Modified | Deleted) or not isinstance(event.object, Pod):
            self.claims.observe(event)
            return event
        manifest = event.object
        if IF_PRESENT in manifest.metadata.annotations and key_of(manifest) not in self.pods:
            return Skipped("Pod")
        is_for_replacement = type(event) is Deleted and OR_REPLACEMENT in manifest.metadata.annotations
        if is_for_replacement and (
            replacement := self.pods.get(self._replacements.pop(key_of(manifest), ""))
        ):
            manifest = replacement.manifest
            event = replace(event, object=manifest)
        pod = self._note(event, manifest, now_ms)
        return event if pod is None or pod.manifest is event.object else replace(event, object=pod.manifest)

    def carry_out(self, decision: Decision, now_ms: int) -> list[Event]:
        """What the cluster reports at once. Doing a decision twice changes nothing."""
        if isinstance(decision, Deallocate):
            return self.claims.deallocate(decision)
        if not isinstance(decision, Bind | Evict):
            return []
        pod = self.pods.get(decision.pod)
        if pod is None or pod.evicted or not _is_same(decision.uid, pod.manifest.metadata.uid):
            return []
        if isinstance(decision, Bind):
            reserved = self.claims.reserve(decision, pod) if decision.resource_claims else ()
            return [*reserved, self._bind(decision, pod, now_ms)]
        return self._evict(decision, pod, now_ms)

    def stop(self, key: str, now_ms: int) -> list[Event]:
        """Deletes a pod, as the controller of a suspended job does. Nothing replaces it."""
        pod = self.pods.get(key)
        if pod is None or pod.evicted:
            return []
        pod.evicted = True
        return self._terminate(key, pod, "Suspended", now_ms) if pod.node else self._depart(key, pod, now_ms)

    def next_due_ms(self) -> int | None:
        """When the next pod finishes or reaches the end of its grace period."""
        while self._departures:
            due_ms, _, key, pod = self._departures[0]
            if self.pods.get(key) is pod and pod.leaves_ms == due_ms:
                return due_ms
            heapq.heappop(self._departures)
        return None

    def due(self, now_ms: int) -> list[Event]:
        """What the cluster reports because time has passed."""
        events: list[Event] = []
        while (due_ms := self.next_due_ms()) is not None and due_ms <= now_ms:
            _, _, key, pod = heapq.heappop(self._departures)
            events += self._depart(key, pod, now_ms)
        return events + self.claims.reports()

    def _note(self, event: Added | Modified | Deleted, manifest: Pod, now_ms: int) -> SimulatedPod | None:
        key, metadata = key_of(manifest), manifest.metadata
        pod = self.pods.get(key)
        if pod is not None and _is_outdated(metadata, pod.manifest.metadata):
            return None
        if pod is not None and not _is_same(metadata.uid, pod.manifest.metadata.uid):
            if metadata.uid in self._deleted_uids:
                return None
            if type(event) is not Deleted:
                self._deleted_uids.add(pod.manifest.metadata.uid)
                self.claims.pod_ended(pod.manifest)
            pod = None
        if type(event) is Deleted or manifest.status.phase in _ENDED:
            if pod is not None:
                self._deleted_uids.add(metadata.uid)
                del self.pods[key]
                self.claims.pod_ended(pod.manifest)
            return None
        run_ms = duration_in(manifest, RUN_SECONDS)
        runs = _runs(metadata.annotations[RUNS]) if RUNS in metadata.annotations else 1
        if pod is None:
            pod = self.pods[key] = SimulatedPod(manifest, event.source)
        elif pod.node and not manifest.spec.node_name:
            manifest = _still_running(manifest, pod.manifest)
        if manifest.spec.resource_claims:
            manifest = self.claims.with_claims(manifest, pod.manifest, event.source)
        pod.manifest, pod.source, pod.run_ms, pod.runs = manifest, event.source, run_ms, runs
        if manifest.spec.node_name and not pod.node:
            started = manifest.status.start_time
            pod.started_ms = min(now_ms, unix_ms(started)) if started else now_ms
        pod.node = manifest.spec.node_name or pod.node
        if pod.node and run_ms is not None and not pod.evicted:
            self._leave_at(key, pod, max(now_ms, pod.started_ms + run_ms))
        return pod

    def _bind(self, bind: Bind, pod: SimulatedPod, now_ms: int) -> Event:
        manifest = pod.manifest
        if not pod.node:
            pod.node, pod.started_ms = bind.node, now_ms
            if pod.run_ms is not None:
                self._leave_at(bind.pod, pod, now_ms + pod.run_ms)
        if bind.devices is not None:
            annotations = manifest.metadata.annotations | {DEVICES: ",".join(map(str, bind.devices))}
            manifest = replace(manifest, metadata=replace(manifest.metadata, annotations=annotations))
        added = tuple(each for each in bind.tolerations if each not in manifest.spec.tolerations)
        pod.added += added
        spec = replace(manifest.spec, node_name=pod.node, tolerations=manifest.spec.tolerations + added)
        pod.manifest = replace(
            manifest, spec=spec, status=_with_claims_of(manifest.status, _running_since(pod.started_ms))
        )
        return Modified(object=pod.manifest, source=pod.source)

    def _evict(self, evict: Evict, pod: SimulatedPod, now_ms: int) -> list[Event]:
        events = self._terminate(evict.pod, pod, evict.reason, now_ms)
        if _controller_kind(pod.manifest) not in (None, *_REPLACE_AFTERWARDS):
            events.append(self._replace(pod, now_ms, runs=pod.runs))
        return events

    def _terminate(self, key: str, pod: SimulatedPod, reason: str, now_ms: int) -> list[Event]:
        manifest = pod.manifest
        pod.evicted = True
        gone_ms = now_ms + max(0, manifest.spec.termination_grace_period_seconds) * 1000
        if gone_ms == now_ms:
            return self._depart(key, pod, now_ms)
        self._leave_at(key, pod, gone_ms)
        target = Condition(type="DisruptionTarget", status="True", reason=reason)
        pod.manifest = replace(
            manifest,
            metadata=replace(manifest.metadata, deletion_timestamp=time_at(gone_ms)),
            spec=replace(manifest.spec, node_name=pod.node),
            status=replace(manifest.status, conditions=(*manifest.status.conditions, target)),
        )
        return [Modified(object=pod.manifest, source=pod.source)]

    def _leave_at(self, key: str, pod: SimulatedPod, due_ms: int) -> None:
        if pod.leaves_ms != due_ms:
            pod.leaves_ms = due_ms
            heapq.heappush(self._departures, (due_ms, next(self._order), key, pod))

    def _depart(self, key: str, pod: SimulatedPod, now_ms: int) -> list[Event]:
        del self.pods[key]
        self.claims.pod_ended(pod.manifest)
        manifest = replace(pod.manifest, spec=replace(pod.manifest.spec, node_name=pod.node))
        if not pod.evicted:
            has_failed = manifest.metadata.annotations.get(RUN_PHASE) == "Failed"
            status = PodStatus(
                phase="Failed" if has_failed else "Succeeded", start_time=time_at(pod.started_ms)
            )
            ended = Modified(object=replace(manifest, status=status), source=pod.source)
            return [ended, self._replace(pod, now_ms, runs=pod.runs - 1)] if pod.runs > 1 else [ended]
        events: list[Event] = [Deleted(object=manifest, source=pod.source)]
        if _controller_kind(manifest) in _REPLACE_AFTERWARDS:
            events.append(self._replace(pod, now_ms, runs=pod.runs))
        return events

    def _replace(self, pod: SimulatedPod, now_ms: int, *, runs: int) -> Event:
        """A pending copy of `web`, named `web-r1`. Its own replacement is `web-r2`."""
        old = pod.manifest.metadata
        ancestor, generation = pod.ancestor or old.name, pod.generation + 1
        while (key := f"{old.namespace or 'default'}/{ancestor}-r{generation}") in self.pods:
            generation += 1
        metadata = replace(
            old,
            name=f"{ancestor}-r{generation}",
            uid=old.uid and f"{old.uid.removesuffix(f'-r{pod.generation}')}-r{generation}",
            resource_version=None,
            creation_timestamp=time_at(now_ms),
            deletion_timestamp=None,
            annotations=old.annotations | ({RUNS: str(runs)} if RUNS in old.annotations else {}),
        )
        own = tuple(each for each in pod.manifest.spec.tolerations if each not in pod.added)
        spec = replace(pod.manifest.spec, tolerations=own)
        copy = as_pending(replace(pod.manifest, metadata=metadata, spec=spec, status=PodStatus()))
        if copy.spec.resource_claims:
            copy = self.claims.with_claims(copy, copy, pod.source)
        self._replacements[f"{old.namespace or 'default'}/{ancestor}"] = key
        self.pods[key] = SimulatedPod(
            copy, pod.source, pod.run_ms, runs, ancestor=ancestor, generation=generation
        )
        return Added(object=copy, source=pod.source)


def as_pending(manifest: Pod) -> Pod:
    """The pod as it was before it was given a node."""
    metadata = manifest.metadata
    if DEVICES in metadata.annotations:
        annotations = {name: value for name, value in metadata.annotations.items() if name != DEVICES}
        metadata = replace(metadata, annotations=annotations)
    status = PodStatus(resource_claim_statuses=manifest.status.resource_claim_statuses)
    return replace(manifest, metadata=metadata, spec=replace(manifest.spec, node_name=""), status=status)


def annotated(manifest: ObjectT, annotations: dict[str, str]) -> ObjectT:
    metadata = manifest.metadata
    return replace(manifest, metadata=replace(metadata, annotations=metadata.annotations | annotations))


def unversioned(manifest: ObjectT) -> ObjectT:
    if manifest.metadata.resource_version is None:
        return manifest
    return replace(manifest, metadata=replace(manifest.metadata, resource_version=None))


def duration_in(manifest: Pod, annotation: str) -> int | None:
    """In milliseconds, if the pod has that annotation. Raises InvalidFieldError."""
    if (text := manifest.metadata.annotations.get(annotation)) is None:
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= _MAX_RUN_SECONDS:
        cause = f"{quoted(text)} is not a number of seconds from 0 to {_MAX_RUN_SECONDS:,.0f}"
        raise InvalidFieldError(f"object.metadata.annotations.{annotation}", cause)
    return round(seconds * 1000)


def _with_claims_of(old: PodStatus, new: PodStatus) -> PodStatus:
    made, extended = old.resource_claim_statuses, old.extended_resource_claim_status
    if not (made or extended):
        return new
    return replace(new, resource_claim_statuses=made, extended_resource_claim_status=extended)


def _still_running(edit: Pod, running: Pod) -> Pod:
    devices = {name: value for name, value in running.metadata.annotations.items() if name == DEVICES}
    metadata = replace(
        edit.metadata,
        annotations=edit.metadata.annotations | devices,
        deletion_timestamp=edit.metadata.deletion_timestamp or running.metadata.deletion_timestamp,
    )
    spec = replace(edit.spec, node_name=running.spec.node_name)
    return replace(edit, metadata=metadata, spec=spec, status=running.status)


@lru_cache(maxsize=1)
def _running_since(started_ms: int) -> PodStatus:
    started = time_at(started_ms)
    ready = Condition(type="Ready", status="True", last_transition_time=started)
    return PodStatus(phase="Running", start_time=started, conditions=(ready,))


def _runs(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text):
        raise InvalidFieldError(f"object.metadata.annotations.{RUNS}", f"{quoted(text)} is not a count")
    return int(text)


def _is_same(uid: str | None, other: str | None) -> bool:
    return not uid or not other or uid == other


def _is_outdated(new: ObjectMeta, known: ObjectMeta) -> bool:
    version, known_version = new.resource_version, known.resource_version
    if not (version and known_version and version.isdecimal() and known_version.isdecimal()):
        return False
    return (len(version), version) < (len(known_version), known_version)


def _controller_kind(manifest: Pod) -> str | None:
    owner = controller_of(manifest.metadata)
    return owner.kind if owner else None
