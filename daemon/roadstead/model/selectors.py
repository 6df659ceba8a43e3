"""Label selectors and node terms. All are hashable, so that they can key caches."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.meta import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from roadstead_schemas.pods import NodeAffinity

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_SET_OPERATORS, "Gt", "Lt")
_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")

# Every requirement must hold, so the empty selector matches everything.
Selector = tuple[Requirement, ...]
Label = tuple[str, str]


class NodeTerm(NamedTuple):
    """Requirements on a node's labels and on its name. An empty term matches nothing."""

    labels: Selector
    name: Selector = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        if not self.labels and not self.name:
            return False
        return matches(self.labels, labels) and all(holds(requirement, name) for requirement in self.name)


# Each term with its weight.
NodePreferences = tuple[tuple[int, NodeTerm], ...]


class NodeRule(NamedTuple):
    """All of `selector`, and any one of `terms` unless that is None."""

    selector: Selector
    terms: tuple[NodeTerm, ...] | None

    @property
    def label_requirements(self) -> Selector:
        return self.selector + tuple(each for term in self.terms or () for each in term.labels)

    @property
    def telltale_labels(self) -> list[Label | None]:
        """A node that matches has one of these, where None stands for any node at all."""
        alternatives = [term.labels + self.selector for term in self.terms or ()] or [self.selector]
        return [
            label
            for requirements in alternatives
            for label in next(filter(None, map(labels_meeting, requirements)), [None])
        ]

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        if not matches(self.selector, labels):
            return False
        return self.terms is None or any(term.matches(name, labels) for term in self.terms)


def labels_meeting(requirement: Requirement) -> list[Label]:
    """Empty unless they can be listed."""
    return [(requirement.key, value) for value in requirement.values] if requirement.operator == "In" else []


def holds(requirement: Requirement, value: str | None) -> bool:
    """Whether a label with this value, or None if it is absent, meets the requirement."""
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    return compares(value, requirement.operator, requirement.values[0])


def compares(value: str | None, operator: str, bound: str) -> bool:
    """Gt or Lt. An API server accepts a bound that is no integer, and nothing meets it."""
    left, right = as_integer(value), as_integer(bound)
    if left is None or right is None:
        return False
    return left > right if operator == "Gt" else left < right


def as_integer(text: str | None) -> int | None:
    """As Kubernetes reads it, in 64 bits."""
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return number if -(2**63) <= (number := int(text)) < 2**63 else None


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """A missing selector matches nothing."""
    return selector is not None and all(holds(each, labels.get(each.key)) for each in selector)


def equal_to(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key=key, operator="In", values=(labels[key],)) for key in sorted(labels))


def parse_selector(selector: LabelSelector | None, path: str) -> Selector | None:
    if selector is None:
        return None
    expressions = _checked(selector.match_expressions, _SET_OPERATORS, f"{path}.matchExpressions")
    return equal_to(selector.match_labels) + expressions


def parse_node_term(term: NodeSelectorTerm, path: str) -> NodeTerm:
    for index, field in enumerate(term.match_fields):
        check_choice(field.key, ("metadata.name",), f"{path}.matchFields[{index}].key")
    return NodeTerm(
        _checked(term.match_expressions, _NODE_OPERATORS, f"{path}.matchExpressions"),
        _checked(term.match_fields, ("In", "NotIn"), f"{path}.matchFields"),
    )


def parse_node_rule(labels: Mapping[str, str], required: NodeSelector | None, path: str) -> NodeRule | None:
    """None if every node passes."""
    if required is None:
        return NodeRule(equal_to(labels), None) if labels else None
    terms = enumerate(required.node_selector_terms)
    parsed = tuple(parse_node_term(term, f"{path}.nodeSelectorTerms[{index}]") for index, term in terms)
    return NodeRule(equal_to(labels), parsed)


def parse_node_preferences(affinity: NodeAffinity, path: str) -> NodePreferences:
    preferences = []
    for index, preferred in enumerate(affinity.preferred):
        place = f"{path}.preferredDuringSchedulingIgnoredDuringExecution[{index}]"
        check_range(preferred.weight, 1, 100, f"{place}.weight")
        preferences.append((preferred.weight, parse_node_term(preferred.preference, f"{place}.preference")))
    return tuple(preferences)


def non_integer_bound(term: NodeTerm) -> str:
    """In words, a Gt or Lt that keeps the term from ever matching, or the empty string."""
    for requirement in term.labels:
        if requirement.operator in ("Gt", "Lt") and as_integer(bound := requirement.values[0]) is None:
            return (
                f"{requirement.operator} on {quoted(requirement.key)} needs an integer, not {quoted(bound)}"
            )
    return ""


def check_choice(value: str, choices: Iterable[str], path: str) -> None:
    if value not in choices:
        raise InvalidFieldError(path, f"{quoted(value)} is not one of {', '.join(filter(None, choices))}")


def check_range(value: int, lowest: int, highest: int, path: str) -> None:
    if not lowest <= value <= highest:
        raise InvalidFieldError(path, f"{quoted(value)} is not between {lowest} and {highest}")


def _checked(requirements: Selector, operators: tuple[str, ...], path: str) -> Selector:
    for index, requirement in enumerate(requirements):
        operator, values = requirement.operator, requirement.values
        check_choice(operator, operators, f"{path}[{index}].operator")
        if operator in ("Gt", "Lt") and len(values) != 1:
            raise InvalidFieldError(f"{path}[{index}].values", f"{operator} needs exactly one value")
        if operator in ("In", "NotIn") and not values:
            raise InvalidFieldError(f"{path}[{index}].values", f"{operator} needs at least one value")
    return requirements
