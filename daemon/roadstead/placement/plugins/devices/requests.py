"""What a claim asks for, parsed once and shared by all the claims that have the same spec."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from roadstead.model.quantity import parse_all_thousandths, parse_thousandths
from roadstead.model.requests import is_sidecar
from roadstead.model.selectors import check_choice, check_range
from roadstead.model.shape import Shape
from roadstead.placement.plugins.devices.selectors import selector_of
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.decisions import RequestMapping
from roadstead_schemas.devices import DeviceClaim, DeviceRequest, ExactRequest, ResourceClaimSpec
from roadstead_schemas.pods import Toleration

MAX_DEVICES = 32
MAX_ALTERNATIVES = 8
_MAX_ENTRIES = 32


class Request:
    """An `exactly`, or one alternative of a `firstAvailable`."""

    def __init__(self, parent: str, spec: ExactRequest, rank: int | None, path: str) -> None:
        check_choice(spec.allocation_mode, ("ExactCount", "All"), f"{path}.allocationMode")
        check_range(len(spec.selectors), 0, _MAX_ENTRIES, f"the length of {path}.selectors")
        self.spec, self.parent = spec, parent
        self.name = parent if rank is None else f"{parent}/{spec.name}"
        # What it adds to a node's score.
        self.preference = 0 if rank is None else MAX_ALTERNATIVES - rank
        self.takes_all = spec.allocation_mode == "All"
        if not self.takes_all:
            check_range(spec.count, 1, MAX_DEVICES, f"{path}.count")
        self.expressions = tuple(each.cel.expression for each in spec.selectors)
        self.capacity = parse_all_thousandths(spec.capacity.requests, f"{path}.capacity.requests")
        self.tolerations = msgspec.convert(spec.tolerations, tuple[Toleration, ...], from_attributes=True)

    def is_among(self, names: tuple[str, ...]) -> bool:
        """For the `requests` of a constraint or a config."""
        return not names or self.name in names or self.parent in names


class Wish:
    """A claim's spec. It is compared by identity, and so is cheap as a key."""

    def __init__(self, spec: ResourceClaimSpec) -> None:
        self.spec = spec
        self.constraints = spec.devices.constraints
        # The alternatives of each request.
        self.requests: list[list[Request]] = []
        # Why it can never be allocated.
        self.flaw = ""
        try:
            self._parse(spec.devices)
        except InvalidFieldError as error:
            self.flaw = str(error)
        self.alternatives = [request for alternatives in self.requests for request in alternatives]
        self.has_preferences = any(request.preference for request in self.alternatives)

    def _parse(self, spec: DeviceClaim) -> None:
        for field in ("requests", "constraints"):
            check_range(len(getattr(spec, field)), 0, _MAX_ENTRIES, f"the length of spec.devices.{field}")
        for index, each in enumerate(spec.requests):
            path = f"spec.devices.requests[{index}]"
            if (each.exactly is None) == (not each.first_available):
                raise InvalidFieldError(path, "it needs one of `exactly` and `firstAvailable`")
            check_range(
                len(each.first_available), 0, MAX_ALTERNATIVES, f"the length of {path}.firstAvailable"
            )
            self.requests.append(
                [Request(each.name, each.exactly, None, f"{path}.exactly")]
                if each.exactly
                else [
                    Request(each.name, alternative, rank, f"{path}.firstAvailable[{rank}]")
                    for rank, alternative in enumerate(each.first_available)
                ]
            )
        requests = [request for alternatives in self.requests for request in alternatives]
        for request in requests:
            for expression in request.expressions:
                if flaw := selector_of(expression).flaw:
                    raise InvalidFieldError(f"request {request.name}", flaw)
        names = {name for request in requests for name in (request.name, request.parent)}
        for index, constraint in enumerate(spec.constraints):
            path = f"spec.devices.constraints[{index}]"
            if bool(constraint.match_attribute) == bool(constraint.distinct_attribute):
                raise InvalidFieldError(path, "it needs one of `matchAttribute` and `distinctAttribute`")
            if unknown := sorted(set(constraint.requests) - names):
                raise InvalidFieldError(f"{path}.requests", f"there is no request {quoted(unknown[0])}")


def wish_of(spec: ResourceClaimSpec) -> Wish:
    return _wish(msgspec.json.encode(spec))


@lru_cache(maxsize=4096)
def _wish(spec: bytes) -> Wish:
    return Wish(msgspec.json.decode(spec, type=ResourceClaimSpec))


class ExtendedClaim(NamedTuple):
    wish: Wish
    mappings: tuple[RequestMapping, ...]


@lru_cache(maxsize=4096)
def extended_claim(shape: Shape, classes: tuple[tuple[str, str], ...]) -> ExtendedClaim:
    """The claim that serves these extended resources, each of which comes with its device class.

    An init container that runs to its end borrows the devices of those that start after it.
    """
    spec, requests, mappings = shape.spec, list[DeviceRequest](), list[RequestMapping]()
    containers = list(enumerate(spec.init_containers + spec.containers))
    passing = {index for index, each in enumerate(spec.init_containers) if not is_sidecar(each)}
    for resource, class_name in classes:
        later: list[tuple[str, int]] = []
        for index, container in reversed(containers):
            asked = container.resources.requests
            count = -(-parse_thousandths(asked.get(resource, 0)) // 1000)
            for name, lent in later if index in passing else ():
                if count > 0:
                    mappings.append(RequestMapping(container.name, resource, name))
                    count -= lent
            if count > 0:
                name = f"container-{index}-request-{sorted(asked).index(resource)}"
                exactly = ExactRequest(device_class_name=class_name, count=count)
                requests.append(DeviceRequest(name=name, exactly=exactly))
                mappings.append(RequestMapping(container.name, resource, name))
                later.append((name, count))
    requests.sort(key=lambda request: request.name)
    wish = wish_of(ResourceClaimSpec(devices=DeviceClaim(requests=tuple(requests))))
    return ExtendedClaim(wish, tuple(mappings))
