"""What a pod asks of a node's devices, given how far each of its claims has got."""

from hashlib import blake2b
from typing import NamedTuple

from roadstead.model.selectors import NodeRule
from roadstead.model.shape import Shape
from roadstead.placement.plugins.devices.claims import ClaimRecord, claim_name, reach_of
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.plugins.devices.requests import ExtendedClaim, Wish, extended_claim, wish_of
from roadstead.placement.plugins.devices.search import Need, Outcome, allocate
from roadstead.plugins import Cluster, Node, Pod, UnschedulableError
from roadstead_schemas.devices import DeviceAllocation, ResourceClaim, ResourceClaimTemplate
from roadstead_schemas.pods import PodResourceClaim

_MAX_CONSUMERS = 256
_VERSIONS = ("", "resource.k8s.io/v1")


class PodClaim(NamedTuple):
    name: str
    uid: str | None
    wish: Wish
    allocation: DeviceAllocation | None = None


class Ask(NamedTuple):
    """It names no claim, so pods whose claims are alike share their results."""

    need: Need
    # Where the claims that are allocated can be used, and what their alternatives add to the score.
    reaches: tuple[NodeRule, ...]
    preference: int
    # If it requests an extended resource that a class serves on some node.
    extended: Shape | None


class Asks:
    def __init__(self, cluster: Cluster, *, tight: bool) -> None:
        self._cluster, self._tight = cluster, tight
        self.ledger = DeviceLedger.of(cluster)
        self.inventory = self.ledger.inventory

    def of(self, pod: Pod) -> Ask | None:
        """Raises UnschedulableError."""
        cluster, shape = self._cluster, pod.shape
        is_extended = bool(cluster.served) and not cluster.served.keys().isdisjoint(shape.requests)
        if not (is_extended or shape.spec.resource_claims):
            return None
        if cluster.objects.unlisted and (why := cluster.objects.awaited(*ResourceClaim.api_groups)):
            raise UnschedulableError(why)
        for left_over in self.ledger.left_over_for(pod) if pod.key not in cluster.placed else ():
            name = left_over.manifest.metadata.name
            raise UnschedulableError(f'resourceclaim "{name}" is left over from an earlier binding')
        wishes, own, reaches, preference = [], [], [], 0
        for claim in self.claims_of(pod):
            if claim.allocation is None:
                self._require_servable(claim)
                wishes.append(claim.wish)
                if self.ledger.held and (key := f"{pod.namespace}/{claim.name}") in self.ledger.held:
                    own.append(key)
                continue
            reaches.append(reach_of(claim.allocation))
            used = {result.request for result in claim.allocation.devices.results}
            preference += sum(each.preference for each in claim.wish.alternatives if each.name in used)
        need = Need(tuple(wishes), cluster.level_against(pod.priority), tuple(own), self._tight)
        return Ask(need, tuple(filter(None, reaches)), preference, shape if is_extended else None)

    def claims_of(self, pod: Pod) -> list[PodClaim]:
        """Raises UnschedulableError."""
        claims = (self._claim(pod, entry) for entry in pod.shape.spec.resource_claims)
        return list({claim.name: claim for claim in claims if claim is not None}.values())

    def extended_on(self, ask: Ask, node: Node) -> ExtendedClaim | None:
        served = sorted(node.served.keys() & ask.extended.requests.keys()) if ask.extended else ()
        classes = tuple((resource, self.inventory.class_for[resource]) for resource in served)
        return extended_claim(ask.extended, classes) if classes else None

    def need_on(self, ask: Ask, node: Node) -> Need:
        """Any claim for extended resources comes last."""
        extended = self.extended_on(ask, node) if ask.extended else None
        return ask.need._replace(wishes=(*ask.need.wishes, extended.wish)) if extended else ask.need

    def outcome(self, ask: Ask, node: Node) -> Outcome:
        need = self.need_on(ask, node)
        if not need.wishes:
            return []
        return need.wishes[-1].flaw or allocate(self.inventory.offer(node), need)

    def _claim(self, pod: Pod, entry: PodResourceClaim) -> PodClaim | None:
        is_real, name = pod.key in self.ledger.pods, claim_name(pod, entry)
        if not entry.resource_claim_name and not is_real:
            return self._imagined(pod, entry)
        if name is None:
            template = self._template(pod, entry).metadata.name
            raise UnschedulableError(f'waiting for a resourceclaim to be made from the template "{template}"')
        if not name:
            return None
        key = f"{pod.namespace}/{name}"
        # A pod that is moved leaves its claim to its replacement, which comes before it has gone.
        claim = self.ledger.claims.get(key) if is_real else self.ledger.as_announced(key)
        if claim is None:
            raise UnschedulableError(f'resourceclaim "{name}" not found')
        allocation = self.ledger.allocation_of(claim)
        if why := self._objection(pod, entry, claim) or (
            allocation and self._conflict(pod, claim, allocation)
        ):
            raise UnschedulableError(f'resourceclaim "{name}" {why}')
        return PodClaim(name, claim.uid, wish_of(claim.manifest.spec), allocation)

    def _imagined(self, pod: Pod, entry: PodResourceClaim) -> PodClaim:
        """For a pod that is yet to come."""
        return PodClaim(f"{entry.name}-{digest_of(pod)}", None, wish_of(self._template(pod, entry).spec.spec))

    def _template(self, pod: Pod, entry: PodResourceClaim) -> ResourceClaimTemplate:
        name = entry.resource_claim_template_name
        if not name:
            raise UnschedulableError(f'resource claim "{entry.name}" names neither a claim nor a template')
        if (template := self._cluster.objects.get(ResourceClaimTemplate, f"{pod.namespace}/{name}")) is None:
            raise UnschedulableError(f'resourceclaimtemplate "{name}" not found')
        return template

    def _objection(self, pod: Pod, entry: PodResourceClaim, claim: ClaimRecord) -> str:
        if claim.manifest.metadata.deletion_timestamp is not None:
            return "is being deleted"
        if claim.manifest.api_version not in _VERSIONS:
            return f"is not of {_VERSIONS[-1]}, which Kubernetes serves since 1.34"
        if not entry.resource_claim_name and not claim.is_owned_by(pod):
            return f"was not created for pod {pod.key} (pod is not owner)"
        return "is being deallocated" if claim.key in self.ledger.deallocating else ""

    def _conflict(self, pod: Pod, claim: ClaimRecord, allocation: DeviceAllocation) -> str:
        """To join a claim that victims are leaving would keep its devices from their preemptor."""
        ledger, level = self.ledger, self._cluster.level_against(pod.priority)
        if len(ledger.consumers_of(claim.key) - {pod.key}) >= _MAX_CONSUMERS:
            return f"has {_MAX_CONSUMERS} consumers, which is the most that it can"
        is_doubtful = ledger.held or not ledger.is_in_use(claim.key)
        if is_doubtful and ledger.is_overdrawn(claim.key, allocation, level):
            return "has devices that another claim has been given"
        return ""

    def _require_servable(self, claim: PodClaim) -> None:
        if claim.wish.flaw:
            raise UnschedulableError(f"resource claim cannot be allocated: {claim.wish.flaw}")
        for request in claim.wish.alternatives:
            if (name := request.spec.device_class_name) not in self.inventory.classes:
                raise UnschedulableError(f"request {request.name}: device class {name} does not exist")


def digest_of(pod: Pod) -> str:
    """Tells the claims that are made up for this pod from those of any other."""
    return blake2b(f"{pod.key} {pod.uid}".encode(errors="replace"), digest_size=5).hexdigest()
