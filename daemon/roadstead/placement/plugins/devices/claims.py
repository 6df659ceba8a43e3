"""A ResourceClaim as the ledger keeps it, and how pods refer to claims."""

from collections.abc import Iterator

from msgspec.structs import replace

from roadstead.model.pod import controller_of
from roadstead.model.selectors import NodeRule, parse_node_rule
from roadstead.placement.plugins.devices.pools import Holding, holdings_of
from roadstead.plugins import Pod
from roadstead.wire import key_of
from roadstead_schemas.devices import (
    EXTENDED_RESOURCE_CLAIM,
    DeviceAllocation,
    ResourceClaim,
    ResourceClaimStatus,
)
from roadstead_schemas.meta import OwnerReference
from roadstead_schemas.pods import PodResourceClaim


class ClaimRecord:
    """Raises InvalidFieldError."""

    __slots__ = ("allocation", "consumers", "holdings", "key", "manifest", "uid")

    def __init__(self, manifest: ResourceClaim) -> None:
        self.manifest, self.key, self.uid = manifest, key_of(manifest), manifest.metadata.uid
        self.allocation = manifest.status.allocation
        self.holdings = holdings_of(self.key, self.allocation) if self.allocation else []
        namespace = self.key.partition("/")[0]
        # The keys of pods. What is no pod has a second slash, as no pod's key does.
        self.consumers = [
            f"{namespace}/{each.name}"
            + (f"/{each.resource}" if each.api_group or each.resource != "pods" else "")
            for each in manifest.status.reserved_for
        ]

    @property
    def owner(self) -> OwnerReference | None:
        return controller_of(self.manifest.metadata)

    @property
    def extended_for(self) -> str | None:
        """The key of the pod whose extended resources a scheduler made it for."""
        if self.manifest.metadata.annotations.get(EXTENDED_RESOURCE_CLAIM) != "true" or self.owner is None:
            return None
        return f"{self.key.partition('/')[0]}/{self.owner.name}"

    def is_owned_by(self, pod: Pod) -> bool:
        owner = self.owner
        return owner is not None and owner.name == pod.name and may_be_same(owner.uid, pod.uid)

    def released(self) -> "ClaimRecord | None":
        """As it will be once its consumers have gone."""
        return (
            None if self.extended_for else ClaimRecord(replace(self.manifest, status=ResourceClaimStatus()))
        )


def reach_of(allocation: DeviceAllocation) -> NodeRule | None:
    """Raises InvalidFieldError."""
    return parse_node_rule({}, allocation.node_selector, "status.allocation.nodeSelector")


def claim_name(pod: Pod, entry: PodResourceClaim) -> str | None:
    """None until its claim has been made from the template, and empty if it needs none."""
    if entry.resource_claim_name:
        return entry.resource_claim_name
    made = (
        each.resource_claim_name for each in pod.status.resource_claim_statuses if each.name == entry.name
    )
    return next(made, None)


def claim_keys(pod: Pod) -> list[str]:
    """Of all the claims that the pod names or has been given."""
    names = [claim_name(pod, entry) for entry in pod.shape.spec.resource_claims]
    names += [each.name for each in pod.allocations.resource_claims]
    if extended := pod.status.extended_resource_claim_status:
        names.append(extended.resource_claim_name)
    return [f"{pod.namespace}/{name}" for name in dict.fromkeys(names) if name]


def carried_by(pod: Pod) -> Iterator[Holding]:
    for each in pod.allocations.resource_claims:
        yield from holdings_of(f"{pod.namespace}/{each.name}", each.allocation)


def uses_claims(pod: Pod) -> bool:
    return bool(
        pod.shape.spec.resource_claims
        or pod.allocations.resource_claims
        or pod.status.extended_resource_claim_status
    )


def may_be_same(uid: str | None, other: str | None) -> bool:
    return not uid or not other or uid == other
