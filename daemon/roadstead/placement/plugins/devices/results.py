"""Turns the devices that a search picked into a claim's `status.allocation`."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from roadstead.model.quantity import MEMORY, format_amount
from roadstead.placement.plugins.devices.offers import Candidate
from roadstead.placement.plugins.devices.requests import Wish
from roadstead_schemas.devices import (
    AllocatedDevices,
    DeviceAllocation,
    DeviceClass,
    DeviceConfig,
    DeviceResult,
)
from roadstead_schemas.meta import NodeSelector, NodeSelectorTerm, Quantities, Requirement


def allocation_of(
    wish: Wish, picks: Sequence[Candidate], identity: str, node_name: str, classes: Mapping[str, DeviceClass]
) -> DeviceAllocation:
    """`identity` is the claim's alone, and makes the IDs of its shares."""
    results = tuple(_result(pick, f"{identity} {position}") for position, pick in enumerate(picks))
    devices = AllocatedDevices(results=results, config=_config(wish, picks, classes))
    return DeviceAllocation(devices=devices, node_selector=_node_selector(picks, node_name))


def _result(pick: Candidate, seed: str) -> DeviceResult:
    request, device = pick.request, pick.device
    consumed: Quantities = {}
    for capacity, (_, amount, _) in zip(device.capacity.values(), pick.shares, strict=False):
        consumed[capacity.name] = f"{amount}m" if amount % 1000 else format_amount(MEMORY, amount // 1000)
    return DeviceResult(
        request=request.name,
        driver=device.driver,
        pool=pick.pool.key[1],
        device=device.name,
        admin_access=request.spec.admin_access or None,
        tolerations=request.spec.tolerations,
        binding_conditions=device.spec.binding_conditions,
        binding_failure_conditions=device.spec.binding_failure_conditions,
        share_id=_uuid(seed) if device.spec.allow_multiple_allocations else None,
        consumed_capacity=consumed,
    )


def _uuid(seed: str) -> str:
    digits = blake2b(seed.encode(errors="replace"), digest_size=15).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-8{digits[12:15]}-8{digits[15:18]}-{digits[18:]}"


def _config(
    wish: Wish, picks: Sequence[Candidate], classes: Mapping[str, DeviceClass]
) -> tuple[DeviceConfig, ...]:
    requests = dict.fromkeys(pick.request for pick in picks)
    by_class: dict[str, tuple[str, ...]] = {}
    for request in requests:
        name = request.spec.device_class_name
        by_class[name] = (*by_class.get(name, ()), request.name)
    of_classes = [
        replace(each, source="FromClass", requests=names)
        for name, names in by_class.items()
        for each in classes[name].spec.config
    ]
    of_claim = [
        replace(each, source="FromClaim")
        for each in wish.spec.devices.config
        if not each.requests or any(request.is_among(each.requests) for request in requests)
    ]
    return (*of_classes, *of_claim)


def _node_selector(picks: Sequence[Candidate], node_name: str) -> NodeSelector | None:
    if any(pick.device.reach.node_name or pick.device.spec.binds_to_node for pick in picks):
        term = NodeSelectorTerm(
            match_fields=(Requirement(key="metadata.name", operator="In", values=(node_name,)),)
        )
        return NodeSelector(node_selector_terms=(term,))
    terms = [selector.node_selector_terms[0] for pick in picks if (selector := pick.device.reach.selector)]
    term = NodeSelectorTerm(
        match_expressions=tuple(dict.fromkeys(each for one in terms for each in one.match_expressions)),
        match_fields=tuple(dict.fromkeys(each for one in terms for each in one.match_fields)),
    )
    return NodeSelector(node_selector_terms=(term,)) if terms else None
