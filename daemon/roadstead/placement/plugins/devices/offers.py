"""The devices that one node can reach, and which of them each request could use if they were free."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from roadstead.model.taints import tolerates
from roadstead.placement.plugins.devices.pools import Pool, capacity_key, counter_key
from roadstead.placement.plugins.devices.requests import Request
from roadstead.placement.plugins.devices.slices import Device
from roadstead.plugins import Node
from roadstead.wire.errors import quoted
from roadstead_schemas.devices import DeviceClass, DeviceResult, DeviceTaintRule
from roadstead_schemas.pods import Toleration

CEL_ERROR = "CEL runtime error"
UNSUPPORTED = "maps to the node's allocatable resources, which is not supported"
_MAX_REMEMBERED = 64

# A key of the pool's load, what is added to it, and the most that it may be.
Draw = tuple[Hashable, int, int]


class Candidate(NamedTuple):
    request: Request
    pool: Pool
    device: Device
    # Of the capacities of a device that is shared, and of the counters if the device is not yet in use.
    shares: tuple[Draw, ...]
    counters: tuple[Draw, ...]


class Misfit(NamedTuple):
    """Why a request cannot use a device. It reads on from the device's name."""

    why: str
    # Whether the selectors passed, so that `All` would have to take it.
    is_selected: bool = True
    # For the pod's message, where the device may well have been meant.
    alarm: str = ""
    is_of_class: bool = True


class Choices(NamedTuple):
    candidates: list[Candidate]
    # Whether the candidates are every device that the selectors could pick.
    is_all: bool
    alarm: str


class Offer:
    """It is made anew when the node's slices or labels change, or any class or taint rule does."""

    def __init__(
        self,
        node: Node,
        pools: Iterable[Pool],
        classes: Mapping[str, DeviceClass],
        taint_rules: Mapping[str, DeviceTaintRule],
    ) -> None:
        self._classes, self._taint_rules = classes, taint_rules
        reached = sorted((pool for pool in pools if any(each.has(node) for each in pool.reaches)), key=_order)
        self.flawed = [pool for pool in reached if pool.flaw]
        self.devices = [
            (pool, device)
            for pool in reached
            if not pool.flaw
            for device in pool.devices.values()
            if device.reach.has(node)
        ]
        self._choices: dict[Request, Choices] = {}
        # For searches to keep their outcomes in.
        self.outcomes: dict[Hashable, Any] = {}

    def choices(self, request: Request) -> Choices:
        if (choices := self._choices.get(request)) is None:
            if len(self._choices) >= _MAX_REMEMBERED:
                self._choices.clear()
                self.outcomes.clear()
            judged = [self.judge(request, pool, device) for pool, device in self.devices]
            misfits = [each for each in judged if isinstance(each, Misfit)]
            choices = self._choices[request] = Choices(
                [each for each in judged if isinstance(each, Candidate)],
                not self.flawed and not any(each.is_selected for each in misfits),
                next((each.alarm for each in misfits if each.alarm), ""),
            )
        return choices

    def judge(self, request: Request, pool: Pool, device: Device) -> Candidate | Misfit:
        class_name, spec = request.spec.device_class_name, device.spec
        for selector in self._classes[class_name].spec.selectors:
            if (verdict := device.verdict(selector.cel.expression)) is not True:
                return _unselected(verdict, f"is not of class {class_name}")._replace(is_of_class=False)
        for expression in request.expressions:
            if (verdict := device.verdict(expression)) is not True:
                return _unselected(verdict, f"fails the selector `{' '.join(expression.split())[:300]}`")
        if spec.node_allocatable_resource_mappings or spec.node_allocatable_resources:
            return Misfit(UNSUPPORTED, alarm=f"a device {UNSUPPORTED}")
        if (spec.taints or self._taint_rules) and (
            key := self._untolerated(request.tolerations, pool, device)
        ):
            return Misfit(f"has the taint {quoted(key)}, which is not tolerated")
        shares = _shares(request, device) if request.capacity or spec.allow_multiple_allocations else ()
        if isinstance(shares, Misfit):
            return shares
        counters = [(counter_key(key), amount, pool.counters[key]) for key, amount in device.draws.items()]
        return Candidate(request, pool, device, shares, tuple(counters))

    def has(self, result: DeviceResult) -> bool:
        """Whether a device that was picked earlier is still here, with no taint that forbids it."""
        tolerations = msgspec.convert(result.tolerations, tuple[Toleration, ...], from_attributes=True)
        return any(
            not self._untolerated(tolerations, pool, device)
            for pool, device in self.devices
            if device.name == result.device and pool.key == (result.driver, result.pool)
        )

    def _untolerated(self, tolerations: tuple[Toleration, ...], pool: Pool, device: Device) -> str:
        taints = list(device.spec.taints)
        for _, rule in sorted(self._taint_rules.items()):
            if (chosen := rule.spec.device_selector) is not None and rule.spec.taint is not None:
                wanted = zip(
                    (chosen.driver, chosen.pool, chosen.device), (*pool.key, device.name), strict=True
                )
                if all(name in ("", actual) for name, actual in wanted):
                    taints.append(rule.spec.taint)
        hard = (taint for taint in taints if taint.effect in ("NoSchedule", "NoExecute"))
        return next((taint.key or taint.effect for taint in hard if not tolerates(tolerations, taint)), "")


def _order(pool: Pool) -> tuple[bool, str, str]:
    """A device that must first be attached is taken only if no other will do."""
    return any(device.spec.binding_conditions for device in pool.devices.values()), *pool.key


def _unselected(verdict: bool | str, why: str) -> Misfit:
    alarm = f"{CEL_ERROR}: {verdict}" if verdict else ""
    return Misfit(f"{why} ({alarm})" if alarm else why, is_selected=False, alarm=alarm)


def _shares(request: Request, device: Device) -> tuple[Draw, ...] | Misfit:
    wanted = {device.qualified(name): amount for name, amount in request.capacity.items()}
    for name, amount in wanted.items():
        if name not in device.capacity or amount > device.capacity[name].size:
            return Misfit(f"has too little {name}")
    shares = []
    for name, capacity in device.capacity.items() if device.spec.allow_multiple_allocations else ():
        if (taken := capacity.share(wanted.get(name))) is None:
            return Misfit(f"has a requestPolicy that forbids that much {name}")
        shares.append((capacity_key(device.name, name), taken, capacity.size))
    return tuple(shares)
