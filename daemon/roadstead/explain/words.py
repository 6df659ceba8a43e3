"""Spellings for people."""

from collections.abc import Sequence

from roadstead_schemas.meta import Requirement
from roadstead_schemas.nodes import Taint

_MAX_LISTED = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], total: int | None = None) -> str:
    rest = (len(names) if total is None else total) - len(names[:_MAX_LISTED])
    return ", ".join(names[:_MAX_LISTED]) + (f" and {rest:,} more" if rest else "")


def spell_taint(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def spell_requirement(requirement: Requirement) -> str:
    if requirement.operator == "In" and len(requirement.values) == 1:
        return f"{requirement.key}={requirement.values[0]}"
    return f"{requirement.key} {requirement.operator} {','.join(requirement.values)}".rstrip()
