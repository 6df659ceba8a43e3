"""Follows each controller in a stream of events with its pods, unless the stream holds them already."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from roadstead.manifests.controllers import OR_REPLACEMENT, Controller
from roadstead.manifests.invalid import with_owners
from roadstead.manifests.jobs import PodSetController
from roadstead.manifests.located import Located
from roadstead.manifests.opening import Warn
from roadstead.model.pod import FINISHED_PHASES
from roadstead.wire import Unreadable, decode_change, key_of
from roadstead.wire.jobs import JobKinds
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.events import Added, Deleted
from roadstead_schemas.kueue import LocalQueue, Workload
from roadstead_schemas.meta import ObjectMeta
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod
from roadstead_schemas.storage import PersistentVolumeClaim

_Identity = tuple[str, str, str]

_MAX_PODS = 2_000_000


class Names:
    """Stands in for the API server's random suffixes: `web-00001`, `web-00002`, the same in every run."""

    def __init__(self) -> None:
        self._drawn = Counter[tuple[str, str]]()

    def draw(self, namespace: str, prefix: str) -> str:
        key = namespace or "default", prefix
        self._drawn[key] += 1
        return f"{prefix}{self._drawn[key]:05}"


@dataclass(slots=True)
class _Managed:
    controller: Controller
    # By ordinal, or by node for a DaemonSet.
    pods: dict[int | str, Pod] = field(default_factory=dict)


class Expander:
    def __init__(self, names: Names, warn: Warn, jobs: JobKinds, *, external_quota: bool) -> None:
        self._naming = {kind.name_label: kind.kind for kind in jobs.by_name.values() if kind.name_label}
        self._external_quota = external_quota
        self._names = names
        self._warn = warn
        self._nodes: dict[str, Node] = {}
        self._owners: set[_Identity] = set()
        # The owners of only finished pods and suspended jobs, which a job that waits for quota may well have.
        self._idle_owners: set[_Identity] = set()
        self._claims: set[str] = set()
        self._local_queues: set[str] = set()
        self._managed: dict[_Identity, _Managed] = {}
        self._daemon_sets: dict[_Identity, _Managed] = {}
        # Controllers that make no pods, by the reason.
        self._podless: dict[str, dict[str, None]] = {}

    def with_pods(self, items: Iterator[Located | Controller]) -> Iterator[Located]:
        for item in items:
            if isinstance(item, Controller) or self._daemon_sets:
                # A controller's pods may come at any later point, so the rest is no longer streamed.
                yield from self._expand([item, *items])
                return
            manifest = _object_in(item)
            if type(manifest) is Node:
                self._note_node(manifest, item)
            elif type(manifest) is PersistentVolumeClaim:
                self._claims.add(key_of(manifest))
            elif type(manifest) is LocalQueue:
                self._local_queues.add(key_of(manifest))
            elif manifest is not None and manifest.metadata.owner_references:
                self._note_owners(manifest)
            yield item

    def _note_node(self, node: Node, item: Located) -> None:
        if isinstance(item.event, Deleted):
            self._nodes.pop(node.metadata.name, None)
        else:
            self._nodes[node.metadata.name] = node

    def _note_owners(self, manifest: Any) -> None:
        # A Workload names its Job as its owner, which does not mean that the Job's pods are here.
        if isinstance(manifest, Workload):
            return
        metadata: ObjectMeta = manifest.metadata
        namespace = metadata.namespace or "default"
        owners = self._idle_owners if _is_idle(manifest) else self._owners
        for label in self._naming.keys() & metadata.labels.keys() if type(manifest) is Pod else ():
            owners.add((namespace, self._naming[label], metadata.labels[label]))
        for owner in metadata.owner_references:
            owners.add((namespace, owner.kind, owner.name))
            if owner.kind == "ReplicaSet":
                # The input may lack the ReplicaSet, but its name is the Deployment's plus a hash.
                owners.add((namespace, "Deployment", owner.name.rpartition("-")[0]))

    def _expand(self, items: list[Located | Controller]) -> Iterator[Located]:
        for item in items:
            manifest = item.manifest if isinstance(item, Controller) else _object_in(item)
            if type(manifest) is PersistentVolumeClaim:
                self._claims.add(key_of(manifest))
            elif type(manifest) is LocalQueue:
                self._local_queues.add(key_of(manifest))
            elif manifest is not None:
                self._note_owners(manifest)
        self._note_idle_owners([item for item in items if isinstance(item, Controller)])
        self._refuse_too_many(items)
        for item in items:
            if isinstance(item, Controller):
                if not isinstance(item, PodSetController):
                    yield item.located
                if item.owner not in self._owners:
                    yield from item.made
                    has_default = f"{item.identity[0]}/default" in self._local_queues
                    yield from self._reconcile(
                        replace(item, external_quota=self._external_quota, has_default_queue=has_default)
                    )
                continue
            yield item
            if isinstance(node := _object_in(item), Node):
                self._note_node(node, item)
                for managed in self._daemon_sets.values():
                    yield from self._reconcile_node(managed, node.metadata.name)
        while self._podless:
            why, (first, *others) = self._podless.popitem()
            more = f" and {len(others):,} more" if others else ""
            self._warn(f"no pods are made for {first}{more}, with {why}")

    def _note_idle_owners(self, controllers: list[Controller]) -> None:
        """A cluster's job that is suspended throughout has its pods to come, with those of its own Jobs.

        One that was written by hand has no resourceVersion, and its author may mean to add the pods.
        """
        resumed = {each.owner for each in controllers if not each.manifest.spec.suspend}
        suspended = {each.owner for each in controllers if each.manifest.metadata.resource_version} - resumed
        self._owners |= self._idle_owners - suspended
        for each in controllers:
            namespace, references = each.owner[0], each.manifest.metadata.owner_references
            if each.owner in suspended and any(
                (namespace, one.kind, one.name) in suspended for one in references
            ):
                self._owners.add(each.owner)

    def _refuse_too_many(self, items: list[Located | Controller]) -> None:
        """Before any pod is made, as a few lines can ask for more than memory holds."""
        counts, total = Counter[_Identity](), 0
        for item in items:
            if isinstance(item, Controller) and item.owner not in self._owners:
                count = 0 if item.is_deleted else item.pod_count()
                total, counts[item.identity] = total + count - counts[item.identity], count
                if total > _MAX_PODS:
                    cause = f"with this one, the controllers want more than {_MAX_PODS:,} pods at once"
                    raise item.located.error("spec", cause, subject=" ".join(item.identity[1:]))

    def _reconcile(self, controller: Controller) -> Iterator[Located]:
        namespace, kind, _ = identity = controller.identity
        spec = controller.manifest.spec
        managed = self._managed.setdefault(identity, _Managed(controller))
        if controller.is_deleted or spec.template != managed.controller.manifest.spec.template:
            for slot in list(managed.pods):
                yield _delete(managed, slot)
        managed.controller = controller
        self._daemon_sets.pop(identity, None)
        if kind == "Deployment":
            yield replace(controller.located, event=decode_change(controller.replica_set()))
        if controller.is_deleted:
            return
        # An API server requires a template, so one of its objects that has none was trimmed by a dump.
        lacks_template = spec.template is None and not controller.manifest.metadata.uid
        if controller.is_suspended or (lacks_template and controller.pod_count()):
            suspended = "`suspend` and external quota" if self._external_quota else "`suspend` and no queue"
            why = "no `spec.template`" if spec.template is None else suspended
            self._podless.setdefault(why, {})[f"{kind} {namespace}/{controller.owner[2]}"] = None
        if spec.template is None:
            return
        if kind == "DaemonSet":
            self._daemon_sets[identity] = managed
            for node in self._nodes:
                yield from self._reconcile_node(managed, node)
        else:
            yield from self._scale(managed)

    def _scale(self, managed: _Managed) -> Iterator[Located]:
        controller = managed.controller
        namespace, kind, name = controller.identity
        first = controller.manifest.spec.ordinals.start
        wanted = range(first, first + controller.pod_count())
        for surplus in [slot for slot in managed.pods if slot not in wanted]:
            yield _delete(managed, surplus)
        for slot in wanted:
            if slot not in managed.pods:
                own = f"{name}-{slot}" if kind == "StatefulSet" else self._names.draw(namespace, f"{name}-")
                yield from self._new_claims(controller, own)
                yield _add(managed, slot, controller.pod(own, slot=slot))

    def _new_claims(self, controller: Controller, pod_name: str) -> Iterator[Located]:
        """A claim outlives its pod, and one that the input holds is left as it is."""
        for claim in controller.claims(pod_name):
            if key_of(claim) not in self._claims:
                self._claims.add(key_of(claim))
                yield _from_template(controller, Added, claim, "volumeClaimTemplates[*]")

    def _reconcile_node(self, managed: _Managed, node_name: str) -> Iterator[Located]:
        controller, node = managed.controller, self._nodes.get(node_name)
        if node_name in managed.pods:
            if node is None or not controller.selects(node):
                yield _delete(managed, node_name)
        elif node is not None and controller.selects(node) and controller.tolerates(node):
            name = f"{controller.manifest.metadata.name}-{node_name}"
            yield _add(managed, node_name, controller.pod(name, node=node_name))


def _object_in(item: Located) -> Any:
    """An invalid pod or job still shows that its owner has made it. No other invalid object counts."""
    if not item.is_invalid:
        return getattr(item.event, "object", None)
    event = item.event
    manifest = with_owners(event) if isinstance(event, Unreadable) else getattr(event, "object", None)
    return manifest if isinstance(manifest, Pod | Job | CustomJob) else None


def _is_idle(manifest: Any) -> bool:
    if type(manifest) is Pod:
        return manifest.status.phase in FINISHED_PHASES
    return bool(getattr(getattr(manifest, "spec", None), "suspend", False))


def _add(managed: _Managed, slot: int | str, pod: Pod) -> Located:
    managed.pods[slot] = pod
    return _from_template(managed.controller, Added, pod)


def _delete(managed: _Managed, slot: int | str) -> Located:
    pod = managed.pods.pop(slot)
    marked = replace(pod.metadata, annotations=pod.metadata.annotations | {OR_REPLACEMENT: "true"})
    return _from_template(managed.controller, Deleted, replace(pod, metadata=marked))


def _from_template(
    controller: Controller,
    change: type[Added | Deleted],
    made: Pod | PersistentVolumeClaim,
    template: str = "template",
) -> Located:
    """The event has no time of its own, so it shares that of the event that caused it."""
    event = change(object=made, source=getattr(controller.event, "source", None))
    return replace(controller.located, event=event, path=f"{controller.located.path}.spec.{template}")
