"""A ResourceSlice, parsed. Amounts are in thousandths."""

from typing import Any, NamedTuple

from roadstead.model.quantity import parse_thousandths
from roadstead.model.selectors import NodeRule, parse_node_rule
from roadstead.placement.plugins.devices.cel_library import quantity_of, semver
from roadstead.placement.plugins.devices.selectors import selector_of
from roadstead.plugins import Node
from roadstead.wire.errors import InvalidFieldError
from roadstead_schemas import devices as schemas
from roadstead_schemas.meta import NodeSelector, Quantity

_MAX_VERDICTS = 64


class Reach(NamedTuple):
    """The node with this name, or those that match the rule. With neither, every node."""

    node_name: str
    rule: NodeRule | None
    selector: NodeSelector | None

    def has(self, node: Node) -> bool:
        if self.node_name:
            return self.node_name == node.name
        return self.rule is None or self.rule.matches(node.name, node.labels)


class Capacity(NamedTuple):
    # As the device spells it, with or without a domain.
    name: str
    size: int
    default: int
    valid_values: tuple[int, ...] = ()
    least: int = 0
    most: int | None = None
    step: int = 0

    def share(self, wanted: int | None) -> int | None:
        """What a request for this much takes, or None if the policy forbids it."""
        if wanted is None:
            return self.default
        if self.valid_values:
            return min((value for value in self.valid_values if value >= wanted), default=None)
        above = max(wanted - self.least, 0)
        taken = self.least + (above + -above % self.step if self.step else above)
        return taken if self.most is None or taken <= self.most else None


class Device:
    __slots__ = ("_verdicts", "attributes", "capacity", "draws", "driver", "name", "reach", "spec")

    def __init__(self, driver: str, spec: schemas.Device, reach: Reach) -> None:
        self.driver, self.name, self.spec, self.reach = driver, spec.name, spec, reach
        # Both are by the name with its domain. A list has the value None.
        self.attributes = {self.qualified(name): _value(each, name) for name, each in spec.attributes.items()}
        self.capacity = {self.qualified(name): _capacity(name, each) for name, each in spec.capacity.items()}
        # By counter set and counter.
        self.draws = {
            (each.counter_set, name): _amount(counter.value, f"consumesCounters.{name}")
            for each in spec.consumes_counters
            for name, counter in each.counters.items()
        }
        self._verdicts: dict[str, bool | str] = {}

    def qualified(self, name: str) -> str:
        return name if "/" in name else f"{self.driver}/{name}"

    def verdict(self, expression: str) -> bool | str:
        """Whether the expression selects it, or the cause of an error."""
        if (verdict := self._verdicts.get(expression)) is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[expression] = self._judge(expression)
        return verdict

    def _judge(self, expression: str) -> bool | str:
        attributes: dict[str, dict[str, Any]] = {}
        capacity: dict[str, dict[str, Any]] = {}
        for qualified, value in self.attributes.items():
            domain, _, name = qualified.partition("/")
            if value is None and name in expression:
                return f"{qualified} is a list attribute, and those are not supported"
            attributes.setdefault(domain, {})[name] = value
        for qualified, each in self.capacity.items():
            domain, _, name = qualified.partition("/")
            capacity.setdefault(domain, {})[name] = quantity_of(each.size)
        facts = {"driver": self.driver, "allowMultipleAllocations": self.spec.allow_multiple_allocations}
        return selector_of(expression).judge(facts | {"attributes": attributes, "capacity": capacity})


class Slice:
    """Raises InvalidFieldError."""

    def __init__(self, manifest: schemas.ResourceSlice) -> None:
        self.manifest = manifest
        self.spec = spec = manifest.spec
        if not (spec.driver and spec.pool.name):
            raise InvalidFieldError("spec", "it needs a `driver` and a `pool`")
        shared = None if spec.per_device_node_selection or not spec.devices else _reach(spec, "spec")
        self.devices = []
        for index, each in enumerate(spec.devices):
            try:
                self.devices.append(Device(spec.driver, each, shared or _reach(each, "")))
            except InvalidFieldError as error:
                raise error.under(f"spec.devices[{index}]") from None
        self.counters = {
            (each.name, name): _amount(counter.value, f"spec.sharedCounters.{name}")
            for each in spec.shared_counters
            for name, counter in each.counters.items()
        }
        self.reaches = {device.reach for device in self.devices}
        if not spec.devices and (spec.node_name or spec.node_selector or spec.all_nodes):
            self.reaches.add(_reach(spec, "spec"))


def _reach(spec: schemas.ResourceSliceSpec | schemas.Device, path: str) -> Reach:
    if [bool(spec.node_name), spec.node_selector is not None, spec.all_nodes].count(True) != 1:
        raise InvalidFieldError(path, "it needs one of `nodeName`, `nodeSelector` and `allNodes`")
    selector, path = spec.node_selector, f"{path}.nodeSelector".lstrip(".")
    if selector is not None and len(selector.node_selector_terms) != 1:
        raise InvalidFieldError(path, "it needs exactly one term")
    return Reach(spec.node_name, parse_node_rule({}, selector, path), selector)


def _value(attribute: schemas.DeviceAttribute, name: str) -> int | bool | str | bytes | None:
    if attribute.version is not None:
        try:
            return semver(attribute.version)
        except ValueError as error:
            raise InvalidFieldError(f"attributes.{name}.version", str(error)) from None
    if attribute.string is not None:
        return attribute.string
    return attribute.boolean if attribute.integer is None else attribute.integer


def _capacity(name: str, spec: schemas.DeviceCapacity) -> Capacity:
    path, policy = f"capacity.{name}", spec.request_policy
    size, span = _amount(spec.value, path), policy.valid_range
    default = size if policy.default is None else _amount(policy.default, path)
    if span is None:
        return Capacity(name, size, default, tuple(_amount(each, path) for each in policy.valid_values))
    most = None if span.max is None else _amount(span.max, path)
    return Capacity(name, size, default, (), _amount(span.min, path), most, _amount(span.step or 0, path))


def _amount(quantity: Quantity, path: str) -> int:
    try:
        return parse_thousandths(quantity)
    except InvalidFieldError as error:
        raise error.under(path) from None
