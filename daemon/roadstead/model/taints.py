"""Taints and tolerations."""

from collections.abc import Iterable

from roadstead.model.selectors import check_choice
from roadstead_schemas.nodes import Taint
from roadstead_schemas.pods import Toleration

PREFER_NO_SCHEDULE = "PreferNoSchedule"
CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")

_EFFECTS = ("NoSchedule", PREFER_NO_SCHEDULE, "NoExecute")

Tolerations = tuple[Toleration, ...]


def tolerates(tolerations: Tolerations, taint: Taint) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
        for toleration in tolerations
    )


def repels(taints: Iterable[Taint], tolerations: Tolerations) -> bool:
    return any(taint.effect != PREFER_NO_SCHEDULE and not tolerates(tolerations, taint) for taint in taints)


def check_taints(taints: Iterable[Taint], path: str) -> None:
    for index, taint in enumerate(taints):
        check_choice(taint.effect, _EFFECTS, f"{path}[{index}].effect")


def check_tolerations(tolerations: Tolerations, path: str) -> None:
    for index, toleration in enumerate(tolerations):
        check_choice(toleration.operator, ("", "Equal", "Exists"), f"{path}[{index}].operator")
        check_choice(toleration.effect, ("", *_EFFECTS), f"{path}[{index}].effect")
