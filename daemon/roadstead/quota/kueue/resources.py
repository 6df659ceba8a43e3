"""What a pod is charged under Kueue's `resources`: excluded ones are dropped, then the rest transformed."""

from collections import defaultdict
from collections.abc import Container
from fractions import Fraction
from math import ceil

from roadstead.model.pod import Pod
from roadstead.model.quantity import CPU, GPU, PODS, parse_thousandths
from roadstead.quota.kueue.device_charges import DeviceCharges
from roadstead.settings.quota import ResourceSettings, Transformation
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.workloads.amounts import demand_of
from roadstead_schemas.meta import Quantity

_FINE = 10**6


class ResourceRules:
    def __init__(self, settings: ResourceSettings, devices: DeviceCharges | None = None) -> None:
        """Raises InvalidFieldError."""
        self._devices = devices if settings.device_class_mappings else None
        self._excluded = settings.exclude_resource_prefixes
        self._ignores_undeclared = settings.quota_check_strategy == "IgnoreUndeclared"
        self._rules: dict[str, tuple[Transformation, dict[str, Fraction]]] = {}
        for index, rule in enumerate(settings.transformations):
            path = f"quota.resources.transformations[{index}]"
            if rule.input in self._rules:
                raise InvalidFieldError(f"{path}.input", f"{quoted(rule.input)} is transformed twice")
            factors = {name: _factor(each, f"{path}.outputs.{name}") for name, each in rule.outputs.items()}
            self._rules[rule.input] = rule, factors

    def demand_of(self, covered: Container[str], pod: Pod) -> dict[str, int]:
        """`covered` has the resources of the pod's ClusterQueue."""
        whole = self._devices.added_to(demand_of(pod), pod) if self._devices else demand_of(pod)
        demand = {
            name: amount
            for name, amount in whole.items()
            if name == PODS or not name.startswith(self._excluded)
        }
        if not self._rules.keys().isdisjoint(demand):
            demand = self._transformed(demand)
        if self._ignores_undeclared:
            return {name: amount for name, amount in demand.items() if name in covered}
        return demand

    def _transformed(self, demand: dict[str, int]) -> dict[str, int]:
        """An output is not transformed again. Negative outputs offset others, but never a request."""
        result, made = dict(demand), defaultdict[str, Fraction](Fraction)
        for name, (rule, factors) in self._rules.items():
            if name not in demand:
                continue
            units = Fraction(demand[name], _parts(name))
            if rule.multiply_by in demand:
                units *= Fraction(demand[rule.multiply_by], _parts(rule.multiply_by))
            for output, factor in factors.items():
                made[output] += units * factor
            if rule.strategy == "Replace":
                del result[name]
        for output, units in made.items():
            if units > 0:
                result[output] = result.get(output, 0) + ceil(units * _parts(output))
        return result


def _parts(resource: str) -> int:
    """In how many parts one unit is counted."""
    return 1000 if resource in (CPU, GPU) else 1


def _factor(quantity: Quantity, path: str) -> Fraction:
    """Exact, since a price for each byte is far below the thousandth to which requests are rounded."""
    text = str(quantity).strip()
    try:
        size = Fraction(parse_thousandths(text.removeprefix("-"), _FINE), 1000 * _FINE)
    except InvalidFieldError as error:
        raise error.under(path) from None
    return -size if text.startswith("-") else size
