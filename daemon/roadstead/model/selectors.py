"""Label selectors and node terms. All are hashable, so that they can key caches."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead_schemas.meta import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_NODE_OPERATORS = (*_SET_OPERATORS, "Gt", "Lt")
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")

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
    if value is None or not _INTEGER.fullmatch(value):
        return False
    bound = int(requirement.values[0])
    return int(value) > bound if requirement.operator == "Gt" else int(value) < bound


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
        if operator in ("Gt", "Lt") and not (len(values) == 1 and _INTEGER.fullmatch(values[0])):
            raise InvalidFieldError(f"{path}[{index}].values", f"{operator} needs exactly one integer")
        if operator in ("In", "NotIn") and not values:
            raise InvalidFieldError(f"{path}[{index}].values", f"{operator} needs at least one value")
    return requirements
