"""What Kubernetes' claim controller and an executor do to ResourceClaims, for the simulated cluster."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec.structs import replace

from roadstead.model.pod import controller_of
from roadstead.wire import Input, key_of
from roadstead_schemas import Event
from roadstead_schemas.decisions import Bind, Deallocate
from roadstead_schemas.devices import (
    EXTENDED_RESOURCE_CLAIM,
    ClaimConsumer,
    ResourceClaim,
    ResourceClaimSpec,
    ResourceClaimStatus,
    ResourceClaimTemplate,
)
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.meta import ObjectMeta, OwnerReference
from roadstead_schemas.pods import ClaimStatus, Pod


class _Pod(Protocol):
    manifest: Pod
    source: str | None


class SimulatedClaims:
    """The controller acts when its reports are taken, so the input's own events of an instant come first."""

    def __init__(self, pods: Mapping[str, _Pod]) -> None:
        self._pods = pods
        self._templates: dict[str, ResourceClaimSpec] = {}
        self._claims: dict[str, tuple[ResourceClaim, str | None]] = {}
        # By template that is missing: the pods that name it.
        self._waiting: dict[str, dict[str, None]] = {}
        self._ready: dict[str, None] = {}
        self._made: list[Event] = []
        self._ended: list[Pod] = []

    def observe(self, event: Input) -> None:
        if not isinstance(event, Added | Modified | Deleted):
            return
        manifest = event.object
        if isinstance(manifest, ResourceClaim):
            known = self._claims.get(key_of(manifest))
            if type(event) is not Deleted:
                self._claims[key_of(manifest)] = manifest, event.source
            elif known and _is_same(known[0].metadata.uid, manifest.metadata.uid):
                del self._claims[key_of(manifest)]
        elif isinstance(manifest, ResourceClaimTemplate):
            if type(event) is Deleted:
                self._templates.pop(key_of(manifest), None)
            else:
                self._templates[key_of(manifest)] = manifest.spec.spec
                self._ready |= self._waiting.pop(key_of(manifest), {})

    def with_claims(self, pod: Pod, earlier: Pod, source: str | None) -> Pod:
        """The pod with a claim for each of its templates. `earlier` is its last version."""
        statuses = pod.status.resource_claim_statuses or earlier.status.resource_claim_statuses
        for entry in () if pod.spec.node_name else pod.spec.resource_claims:
            if entry.resource_claim_template_name and all(each.name != entry.name for each in statuses):
                template = _beside(pod, entry.resource_claim_template_name)
                if template not in self._templates:
                    self._waiting.setdefault(template, {})[key_of(pod)] = None
                    continue
                name = f"{pod.metadata.name}-{entry.name}"
                while _beside(pod, name) in self._claims:
                    name += "-x"
                self._made.append(self._put(_owned_by(pod, name, self._templates[template]), source))
                statuses += (ClaimStatus(name=entry.name, resource_claim_name=name),)
        if statuses == pod.status.resource_claim_statuses:
            return pod
        return replace(pod, status=replace(pod.status, resource_claim_statuses=statuses))

    def pod_ended(self, pod: Pod) -> None:
        if pod.spec.resource_claims or pod.status.extended_resource_claim_status:
            self._ended.append(pod)

    def reserve(self, bind: Bind, pod: _Pod) -> list[Event]:
        events, manifest = list[Event](), pod.manifest
        consumer = ClaimConsumer(resource="pods", name=manifest.metadata.name, uid=manifest.metadata.uid)
        for each in bind.resource_claims:
            claim, source = self._claims.get(_beside(manifest, each.name), (None, pod.source))
            if each.spec is not None:
                claim = claim or _owned_by(manifest, each.name, each.spec, {EXTENDED_RESOURCE_CLAIM: "true"})
                recorded = ClaimStatus(resource_claim_name=each.name)
                status = replace(manifest.status, extended_resource_claim_status=recorded)
                pod.manifest = replace(manifest, status=status)
            if claim is not None:
                consumers = tuple(dict.fromkeys((*claim.status.reserved_for, consumer)))
                reserved = ResourceClaimStatus(
                    allocation=claim.status.allocation or each.allocation, reserved_for=consumers
                )
                events.append(self._put(replace(claim, status=reserved), source))
        return events

    def deallocate(self, decision: Deallocate) -> list[Event]:
        if (known := self._claims.get(decision.claim)) is None:
            return []
        claim, source = known
        if EXTENDED_RESOURCE_CLAIM in claim.metadata.annotations:
            return [self._delete(decision.claim)]
        return [self._put(replace(claim, status=ResourceClaimStatus()), source)]

    def reports(self) -> list[Event]:
        if not (self._made or self._ready or self._ended):
            return []
        updated: list[Event] = []
        for pod in filter(None, map(self._pods.get, self._ready)):
            pod.manifest = self.with_claims(pod.manifest, pod.manifest, pod.source)
            updated.append(Modified(object=pod.manifest, source=pod.source))
        events = [*self._made, *updated, *(event for pod in self._ended for event in self._release(pod))]
        self._made, self._ready, self._ended = [], {}, []
        return events

    def _release(self, pod: Pod) -> list[Event]:
        events: list[Event] = []
        for key in claims_named_by(pod):
            if key not in self._claims:
                continue
            claim, source = self._claims[key]
            owner, consumers = controller_of(claim.metadata), claim.status.reserved_for
            left = tuple(each for each in consumers if not (each.resource == "pods" and _is(each, pod)))
            if owner is not None and owner.kind == "Pod" and _is(owner, pod) and not left:
                events.append(self._delete(key))
            elif left and left != consumers:
                events.append(
                    self._put(replace(claim, status=replace(claim.status, reserved_for=left)), source)
                )
            elif not left and claim.status.allocation and (consumers or self._was_last_user(pod, key)):
                events.append(self._put(replace(claim, status=ResourceClaimStatus()), source))
        return events

    def _was_last_user(self, pod: Pod, key: str) -> bool:
        """For a claim that was written by hand, with an allocation but without `reservedFor`."""
        running = (each.manifest for each in self._pods.values() if each.manifest.spec.node_name)
        return bool(pod.spec.node_name) and all(key not in claims_named_by(each) for each in running)

    def _put(self, claim: ResourceClaim, source: str | None) -> Event:
        change = Modified if key_of(claim) in self._claims else Added
        self._claims[key_of(claim)] = claim, source
        return change(object=claim, source=source)

    def _delete(self, key: str) -> Event:
        claim, source = self._claims.pop(key)
        return Deleted(object=claim, source=source)


def without_pods(claim: ResourceClaim, is_placed_afresh: Callable[[str], bool]) -> ResourceClaim | None:
    """The claim as it was before these pods, which go by their keys, were given nodes."""
    namespace, consumers = claim.metadata.namespace or "default", claim.status.reserved_for
    left = tuple(
        each
        for each in consumers
        if each.resource != "pods" or not is_placed_afresh(f"{namespace}/{each.name}")
    )
    if left or not consumers:
        return replace(claim, status=replace(claim.status, reserved_for=left))
    return (
        None
        if EXTENDED_RESOURCE_CLAIM in claim.metadata.annotations
        else replace(claim, status=ResourceClaimStatus())
    )


def claims_named_by(pod: Pod) -> list[str]:
    status = pod.status
    entries = (
        *pod.spec.resource_claims,
        *status.resource_claim_statuses,
        status.extended_resource_claim_status,
    )
    return [_beside(pod, each.resource_claim_name) for each in entries if each and each.resource_claim_name]


def _owned_by(
    pod: Pod, name: str, spec: ResourceClaimSpec, annotations: dict[str, str] | None = None
) -> ResourceClaim:
    own = pod.metadata
    owner = OwnerReference(api_version="v1", kind="Pod", name=own.name, uid=own.uid, controller=True)
    metadata = ObjectMeta(
        name=name, namespace=own.namespace, annotations=annotations or {}, owner_references=(owner,)
    )
    return ResourceClaim(api_version="resource.k8s.io/v1", metadata=metadata, spec=spec)


def _beside(pod: Pod, name: str) -> str:
    return f"{pod.metadata.namespace or 'default'}/{name}"


def _is(reference: OwnerReference | ClaimConsumer, pod: Pod) -> bool:
    return reference.name == pod.metadata.name and _is_same(reference.uid, pod.metadata.uid)


def _is_same(uid: str | None, other: str | None) -> bool:
    return not uid or not other or uid == other
