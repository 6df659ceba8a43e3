"""What a pod's resource claims are charged, by Kueue's `deviceClassMappings`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.quantity import PODS
from roadstead.placement.plugins.devices.claims import claim_name
from roadstead.placement.plugins.devices.ledger import TEMPLATE, DeviceLedger
from roadstead.placement.plugins.devices.requests import Request, Wish, wish_of
from roadstead.placement.plugins.devices.selectors import selector_of
from roadstead.placement.plugins.devices.slices import Device
from roadstead.settings.quota import DeviceClassMapping, DeviceSource
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.workloads.amounts import parse_quota
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.kinds.terms import template_sources
from roadstead.workloads.model import Workload, WorkloadSpec
from roadstead_schemas.devices import ResourceClaimTemplate
from roadstead_schemas.pods import PodResourceClaim

_PATH = "quota.resources.deviceClassMappings"
_HIDING_DEVICES = (Cause.DevicesNotCharged, Cause.KindUnlisted)


class _UnchargeableError(Exception):
    pass


def mappings_by_class(mappings: Sequence[DeviceClassMapping]) -> dict[str, DeviceClassMapping]:
    """Raises InvalidFieldError."""
    by_class: dict[str, DeviceClassMapping] = {}
    for index, mapping in enumerate(mappings):
        if any((one.counter is None) == (one.capacity is None) for one in mapping.sources):
            raise InvalidFieldError(f"{_PATH}[{index}].sources", "each needs one of `counter` and `capacity`")
        if mapping.name == PODS:
            raise InvalidFieldError(f"{_PATH}[{index}].name", f"{quoted(PODS)} counts pods, and no devices")
        if not mapping.device_class_names:
            raise InvalidFieldError(f"{_PATH}[{index}].deviceClassNames", "needs at least one class")
        for measure in filter(None, (one.counter or one.capacity for one in mapping.sources)):
            expression = measure.device_selector.cel.expression
            if expression and (flaw := selector_of(expression).flaw):
                raise InvalidFieldError(f"{_PATH}[{index}].sources", flaw)
        for name in mapping.device_class_names:
            if by_class.setdefault(name, mapping) is not mapping:
                raise InvalidFieldError(f"{_PATH}[{index}]", f"the class {quoted(name)} is mapped twice")
    return by_class


class DeviceCharges:
    def __init__(self, cluster: Cluster, mappings: Sequence[DeviceClassMapping]) -> None:
        """Raises InvalidFieldError."""
        self._objects, self._ledger = cluster.objects, DeviceLedger.of(cluster)
        self._mappings = mappings_by_class(mappings)
        self.reads_slices = any(mapping.sources for mapping in mappings)
        self._largest: dict[Request, int | None] = {}

    def forget_devices(self) -> None:
        self._largest.clear()

    def added_to(self, demand: dict[str, int], pod: Pod) -> dict[str, int]:
        """An extended resource that a mapped class serves goes by the mapping's name."""
        charged = Counter[str]()
        for resource, amount in demand.items():
            mapping = self._mapping_of(resource)
            if mapping is None or mapping.sources:
                charged[resource] += amount
            else:
                charged[mapping.name] += -(-amount * parse_quota(mapping.name, 1) // parse_quota(resource, 1))
        for entry in pod.spec.resource_claims:
            try:
                for resource, amount in self._charges(self._wish(pod, entry)):
                    charged[resource] += amount
            except _UnchargeableError:
                # It is never admitted, but may be found running.
                continue
        return dict(charged)

    def check(self, spec: WorkloadSpec, workload: Workload) -> None:
        """Each member is looked at as it joins. All are after a restart, and while one stands in the way."""
        earlier, members = workload.spec, list(islice(reversed(workload.members.values()), 1))
        if not earlier.name or (earlier.obstacle and earlier.obstacle.cause in _HIDING_DEVICES):
            members = list({one.pod.shape: one for one in workload.members.values()}.values())
        if spec.obstacle and spec.obstacle.cause is Cause.OtherScheduler:
            return
        # Once a job's pods are all there, their own claims are what is charged.
        to_come = spec.sets if len(workload.members) < spec.size else ()
        pods = [*(one.template for one in to_come), *(one.pod for one in members)]
        if why := next(filter(None, map(self._objection, pods)), ""):
            spec.obstacle = Denial(Cause.DevicesNotCharged, (why,))
        # A template that comes, goes or is replaced changes the charge.
        templates = {source for source in earlier.sources if source.startswith(TEMPLATE)}
        for pod in chain(pods, (one.template for one in spec.sets)):
            templates.update(template_sources(pod))
        spec.sources += tuple(sorted(templates))

    def _objection(self, pod: Pod) -> str:
        """Why the pod's devices cannot be charged, or nothing."""
        for resource in pod.requests if self.reads_slices else ():
            if (mapping := self._mapping_of(resource)) and mapping.sources:
                return f"{resource} is served by a class that is charged by `sources`, so it needs a claim"
        try:
            for entry in pod.spec.resource_claims:
                list(self._charges(self._wish(pod, entry)))
        except _UnchargeableError as error:
            return str(error)
        return ""

    def _mapping_of(self, resource: str) -> DeviceClassMapping | None:
        return self._mappings.get(self._ledger.inventory.class_for.get(resource, ""))

    def _wish(self, pod: Pod, entry: PodResourceClaim) -> Wish:
        if entry.resource_claim_name:
            name = quoted(entry.resource_claim_name)
            raise _UnchargeableError(f"it names the ResourceClaim {name}, where quota needs a template")
        # The template may have been replaced since the pod's claim was made.
        if claim := self._ledger.as_announced(f"{pod.namespace}/{claim_name(pod, entry) or ''}"):
            return wish_of(claim.manifest.spec)
        key = f"{pod.namespace}/{entry.resource_claim_template_name}"
        if (template := self._objects.get(ResourceClaimTemplate, key)) is None:
            raise _UnchargeableError(f"ResourceClaimTemplate {quoted(key)} not found")
        return wish_of(template.spec.spec)

    def _charges(self, wish: Wish) -> Iterator[tuple[str, int]]:
        for request in (one for one in wish.alternatives if not one.spec.admin_access):
            name = request.spec.device_class_name
            if request.takes_all or request.preference:
                how = "all devices" if request.takes_all else "the first available"
                raise _UnchargeableError(f"request {quoted(request.parent)} takes {how}, which has no count")
            if (mapping := self._mappings.get(name)) is None:
                raise _UnchargeableError(f"the DeviceClass {quoted(name)} is not in {_PATH}")
            thousandths = self._largest_draw(request, mapping.sources) if mapping.sources else 1000
            yield mapping.name, request.spec.count * parse_quota(mapping.name, f"{thousandths}m")

    def _largest_draw(self, request: Request, sources: Sequence[DeviceSource]) -> int:
        if request not in self._largest:
            inventory = self._ledger.inventory
            known = inventory.classes.get(request.spec.device_class_name)
            of_class = known.spec.selectors if known else ()
            selectors = [*(one.cel.expression for one in of_class), *request.expressions]
            devices = (device for pool in inventory.pools.values() for device in pool.devices.values())
            chosen = (
                one for one in devices if known and all(one.verdict(each) is True for each in selectors)
            )
            draws = (_draw(request, source, device) for device in chosen for source in sources)
            self._largest[request] = max((each for each in draws if each is not None), default=None)
        if (largest := self._largest[request]) is None:
            raise _UnchargeableError(
                f"no device for request {quoted(request.name)} has what its class is charged by"
            )
        return largest


def _draw(request: Request, source: DeviceSource, device: Device) -> int | None:
    """In thousandths, what the request would take of this device."""
    measure = source.counter or source.capacity
    assert measure is not None
    selector = measure.device_selector.cel.expression
    if device.driver != measure.driver or (selector and device.verdict(selector) is not True):
        return None
    if source.counter:
        return max(
            (amount for (_, name), amount in device.draws.items() if name == measure.name), default=None
        )
    if (capacity := device.capacity.get(name := device.qualified(measure.name))) is None:
        return None
    if not device.spec.allow_multiple_allocations:
        return capacity.size
    return capacity.share(
        {device.qualified(each): amount for each, amount in request.capacity.items()}.get(name)
    )
