"""Deployments, Jobs and the other controllers: which pods each of them wants."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from roadstead.manifests.located import Located
from roadstead.model.selectors import parse_node_rule
from roadstead.model.taints import repels
from roadstead.settings.job_kinds import BATCH_JOB
from roadstead.wire import Input, InvalidFieldError, ObjectEvent
from roadstead.wire.coercion import coerce
from roadstead.wire.jobs import count_indexes
from roadstead.wire.kinds import group_of
from roadstead_schemas.meta import (
    Condition,
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    ObjectMeta,
    OwnerReference,
    Part,
    Requirement,
)
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import ClaimSource, Pod, PodSpec, PodTemplate, Toleration, Volume
from roadstead_schemas.storage import PersistentVolumeClaim, PersistentVolumeClaimSpec

CONTROLLER_KINDS = {
    "Deployment": "apps",
    "ReplicaSet": "apps",
    "ReplicationController": "",
    "StatefulSet": "apps",
    "DaemonSet": "apps",
    "Job": "batch",
}

# The simulated cluster starts a pod with this annotation so many times, one after another.
RUNS = "roadstead/run-count"
# On a deletion: if the simulated cluster has replaced the pod, it is the replacement that goes.
OR_REPLACEMENT = "roadstead/or-replacement"

_MAX_REPLICAS = 1_000_000
_Count = Annotated[int, Meta(ge=0, le=_MAX_REPLICAS)]
_NODE_AFFINITY = "spec.template.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_DAEMONS_TOLERATE = (
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
)


class _Ordinals(Part, frozen=True):
    start: _Count = 0


class _ClaimTemplate(Part, frozen=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()


class ControllerSpec(Part, frozen=True):
    template: PodTemplate | None = None
    selector: LabelSelector | None = None
    replicas: _Count = 1
    ordinals: _Ordinals = _Ordinals()
    volume_claim_templates: tuple[_ClaimTemplate, ...] = ()
    parallelism: _Count = 1
    completions: _Count | None = None
    suspend: bool = False
    managed_by: str = ""


class ControllerStatus(Part, frozen=True):
    succeeded: _Count = 0
    failed_indexes: str = ""
    conditions: tuple[Condition, ...] = ()

    @property
    def ended(self) -> int:
        return self.succeeded + count_indexes(self.failed_indexes)


class ControllerManifest(Part, frozen=True, kw_only=True):
    kind: str
    api_version: str = ""
    metadata: ObjectMeta
    spec: ControllerSpec = ControllerSpec()
    status: ControllerStatus = ControllerStatus()


class Controller(Struct, frozen=True):
    located: Located
    envelope: dict[str, Any]
    manifest: ControllerManifest
    # Whether Kueue admits, and so a queued Job is resumed only by a later event.
    external_quota: bool = False
    # Whether its namespace has a LocalQueue called `default`.
    has_default_queue: bool = False
    # What it makes besides pods.
    made: tuple[Located, ...] = ()

    @property
    def event(self) -> Input:
        return self.located.event

    @property
    def identity(self) -> tuple[str, str, str]:
        metadata = self.manifest.metadata
        return metadata.namespace or "default", self.manifest.kind, metadata.name

    @property
    def owner(self) -> tuple[str, str, str]:
        """The object that its pods name."""
        return self.identity

    @property
    def is_deleted(self) -> bool:
        return bool(self.envelope["type"] == "DELETED" or self.manifest.metadata.deletion_timestamp)

    @property
    def is_suspended(self) -> bool:
        """A Job that names a queue is suspended only so as to wait for quota, which its pods do here."""
        is_queued = self.has_default_queue or _QUEUE_LABEL in self.manifest.metadata.labels
        waits_here = is_queued and not self.external_quota
        return self.manifest.spec.suspend and not waits_here

    def pod_count(self) -> int:
        spec, status = self.manifest.spec, self.manifest.status
        if self.manifest.kind != "Job":
            return spec.replicas
        outcomes = [c for c in status.conditions if c.type in ("Complete", "Failed") and c.status == "True"]
        if outcomes or self.is_suspended or spec.managed_by not in ("", *BATCH_JOB.controllers):
            return 0
        if spec.completions is None:
            return 0 if status.succeeded else spec.parallelism
        return max(0, min(spec.parallelism, spec.completions - status.ended))

    def runs_of(self, slot: int) -> int:
        """How many of a Job's completions fall to this one of its parallel pods and its successors."""
        spec, status = self.manifest.spec, self.manifest.status
        if self.manifest.kind != "Job" or spec.completions is None:
            return 1
        return len(range(slot, spec.completions - status.ended, self.pod_count()))

    def selects(self, node: Node) -> bool:
        spec = self._template.spec
        try:
            rule = parse_node_rule(spec.node_selector, spec.affinity.node_affinity.required, _NODE_AFFINITY)
        except InvalidFieldError as error:
            raise self.located.error(error.path, error.cause, subject=" ".join(self.identity[1:])) from None
        return rule is None or rule.matches(node.metadata.name, node.metadata.labels)

    def tolerates(self, node: Node) -> bool:
        return not repels(node.spec.taints, _daemon_tolerations(self._template.spec))

    def pod(self, name: str, *, node: str = "", slot: int = 0) -> Pod:
        """A pod from the template; for a DaemonSet, the one for this node."""
        kind, metadata, template = self.manifest.kind, self.manifest.metadata, self._template
        owner, runs = self._reference(), self.runs_of(slot)
        if kind == "Deployment":
            owner = replace(owner, kind="ReplicaSet", uid=None)
        own = ObjectMeta(
            name=name,
            namespace=metadata.namespace,
            creation_timestamp=metadata.creation_timestamp,
            labels=self._labels(name, slot),
            annotations=template.metadata.annotations | ({RUNS: str(runs)} if runs > 1 else {}),
            owner_references=(owner,),
        )
        spec = self._with_claims(template.spec, name)
        return Pod(api_version="v1", metadata=own, spec=_pinned(spec, node) if node else spec)

    def claims(self, pod_name: str) -> list[PersistentVolumeClaim]:
        """What a StatefulSet's claim templates give this one of its pods."""
        namespace = self.manifest.metadata.namespace
        return [
            PersistentVolumeClaim(
                api_version="v1",
                metadata=replace(each.metadata, name=f"{each.metadata.name}-{pod_name}", namespace=namespace),
                spec=each.spec,
            )
            for each in self.manifest.spec.volume_claim_templates
        ]

    def replica_set(self) -> ObjectEvent:
        """A Deployment owns its pods through a ReplicaSet, whose selector spreads them."""
        metadata = replace(
            self.manifest.metadata, uid=None, resource_version=None, owner_references=(self._reference(),)
        )
        manifest = replace(self.manifest, kind="ReplicaSet", metadata=metadata, status=ControllerStatus())
        return ObjectEvent(self.envelope, msgspec.json.decode(msgspec.json.encode(manifest)), "object")

    @property
    def _template(self) -> PodTemplate:
        assert self.manifest.spec.template is not None
        return self.manifest.spec.template

    def _labels(self, pod_name: str, slot: int) -> dict[str, str]:
        kind, name, labels = self.manifest.kind, self.manifest.metadata.name, self._template.metadata.labels
        if kind == "Job":
            return {"job-name": name, "batch.kubernetes.io/job-name": name} | labels
        if kind == "StatefulSet":
            return labels | {
                "statefulset.kubernetes.io/pod-name": pod_name,
                "apps.kubernetes.io/pod-index": str(slot),
            }
        return labels

    def _with_claims(self, spec: PodSpec, pod_name: str) -> PodSpec:
        names = [each.metadata.name for each in self.manifest.spec.volume_claim_templates]
        if not names:
            return spec
        sources = {name: ClaimSource(claim_name=f"{name}-{pod_name}") for name in names}
        claimed = [Volume(name=name, persistent_volume_claim=source) for name, source in sources.items()]
        return replace(spec, volumes=(*claimed, *(each for each in spec.volumes if each.name not in names)))

    def _reference(self) -> OwnerReference:
        kind, metadata = self.manifest.kind, self.manifest.metadata
        version = f"{CONTROLLER_KINDS[kind]}/v1".lstrip("/")
        return OwnerReference(
            api_version=version, kind=kind, name=metadata.name, uid=metadata.uid, controller=True
        )


def as_controller(change: ObjectEvent, located: Located) -> Controller | None:
    kind, api_version = change.document["kind"], str(change.document.get("apiVersion") or "")
    if kind not in CONTROLLER_KINDS or (api_version and group_of(api_version) != CONTROLLER_KINDS[kind]):
        return None
    plain = coerce(change.document, ControllerManifest)
    try:
        manifest = msgspec.convert(plain, ControllerManifest)
    except msgspec.ValidationError as error:
        fault = InvalidFieldError.from_conversion(error, plain, ControllerManifest)
        raise located.error(fault.path, fault.cause, subject=change.subject) from None
    if not manifest.metadata.name:
        raise located.error("metadata.name", "is missing", subject=kind)
    return Controller(located, change.envelope, manifest)


def _daemon_tolerations(spec: PodSpec) -> tuple[Toleration, ...]:
    conditions = (*_DAEMONS_TOLERATE, "network-unavailable") if spec.host_network else _DAEMONS_TOLERATE
    # A DaemonSet rides out a node's loss of contact, but does not start on such a node.
    effects = {"not-ready": "NoExecute", "unreachable": "NoExecute"}
    added = (
        Toleration(
            key=f"node.kubernetes.io/{name}", operator="Exists", effect=effects.get(name, "NoSchedule")
        )
        for name in conditions
    )
    return (*spec.tolerations, *added)


def _pinned(spec: PodSpec, node: str) -> PodSpec:
    term = NodeSelectorTerm(match_fields=(Requirement(key="metadata.name", operator="In", values=(node,)),))
    node_affinity = replace(spec.affinity.node_affinity, required=NodeSelector(node_selector_terms=(term,)))
    affinity = replace(spec.affinity, node_affinity=node_affinity)
    return replace(spec, affinity=affinity, tolerations=_daemon_tolerations(spec))
