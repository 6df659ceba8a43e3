"""Label selectors as kubectl's `--selector` takes them."""

import re

from roadstead.model.selectors import Selector
from roadstead.wire.errors import quoted
from roadstead_schemas.meta import Requirement

_WORD = r"[^\s,=!()]"
_REQUIREMENT = re.compile(
    rf"\s*(?P<absent>!)?\s*(?P<key>{_WORD}+)"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_WORD}*)|\s+(?P<test>in|notin)\s*\((?P<values>[^()]+)\))?\s*(?:,|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", None: "Exists"}


def parse_selector_text(text: str) -> Selector:
    """Raises ValueError, for the empty text too."""
    requirements: list[Requirement] = []
    position = 0
    while position < len(text) or not requirements:
        part = _REQUIREMENT.match(text, position)
        if (
            part is None
            or (part["absent"] and (part["sign"] or part["test"]))
            or set(part["key"]) & set("<>")
        ):
            raise ValueError(f"{quoted(text)} is not a selector such as 'zone=a,size in (s,m)'")
        operator = "DoesNotExist" if part["absent"] else _OPERATORS[part["sign"] or part["test"]]
        values = tuple(value.strip() for value in (part["values"] or part["value"] or "").split(","))
        requirements.append(Requirement(key=part["key"], operator=operator, values=values))
        position = part.end()
    return tuple(requirements)
