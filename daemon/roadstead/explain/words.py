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


def joined(names: Sequence[str]) -> str:
    """As `listed`, for the middle of a sentence."""
    if 1 < len(names) <= _MAX_LISTED:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return listed(names)


def sentence(clause: str) -> str:
    """A name or a field's path at its start keeps its case."""
    first = clause.partition(" ")[0].rstrip(",:")
    text = clause[0].upper() + clause[1:] if first.isalpha() else clause
    return text if text.endswith((".", "?")) else f"{text}."


def spell_position(position: int, ahead: Sequence[str]) -> str:
    """`ahead` ends with the nearest."""
    return f"at position {position:,}" + (f", behind {listed(ahead[::-1], position - 1)}" if ahead else "")


def spell_taint(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def spell_requirement(requirement: Requirement) -> str:
    if requirement.operator == "In" and len(requirement.values) == 1:
        return f"{requirement.key}={requirement.values[0]}"
    return f"{requirement.key} {requirement.operator} {','.join(requirement.values)}".rstrip()
