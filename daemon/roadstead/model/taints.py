"""Taints and tolerations."""

import re
from collections.abc import Iterable

from roadstead.model.selectors import check_choice, compares
from roadstead_schemas.nodes import Taint
from roadstead_schemas.pods import Toleration

PREFER_NO_SCHEDULE = "PreferNoSchedule"
CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")

_EFFECTS = ("NoSchedule", PREFER_NO_SCHEDULE, "NoExecute")
_OPERATORS = ("", "Equal", "Exists", "Gt", "Lt")
# Stricter than for a label: no plus sign and no leading zero.
_DECIMAL = re.compile(r"0|-?[1-9][0-9]*")

Tolerations = tuple[Toleration, ...]


def tolerates(tolerations: Tolerations, taint: Taint) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or _covers(toleration, taint.value))
        for toleration in tolerations
    )


def repels(taints: Iterable[Taint], tolerations: Tolerations) -> bool:
    return any(taint.effect != PREFER_NO_SCHEDULE and not tolerates(tolerations, taint) for taint in taints)


def check_taints(taints: Iterable[Taint], path: str) -> None:
    for index, taint in enumerate(taints):
        check_choice(taint.effect, _EFFECTS, f"{path}[{index}].effect")


def check_tolerations(tolerations: Tolerations, path: str) -> None:
    for index, toleration in enumerate(tolerations):
        check_choice(toleration.operator, _OPERATORS, f"{path}[{index}].operator")
        check_choice(toleration.effect, ("", *_EFFECTS), f"{path}[{index}].effect")


def _covers(toleration: Toleration, value: str) -> bool:
    if toleration.operator not in ("Gt", "Lt"):
        return toleration.value == value
    are_decimal = _DECIMAL.fullmatch(value) and _DECIMAL.fullmatch(toleration.value)
    return bool(are_decimal) and compares(value, toleration.operator, toleration.value)
