"""What a namespace's annotations say of the queues that rules create for its pods."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from roadstead.model.quantity import CPU, MEMORY
from roadstead.quota.yunikorn.layout import APPLICATIONS, WHOLE_QUEUE, QueueLayout
from roadstead.quota.yunikorn.marks import PREFIX
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.workloads.amounts import Usage, parse_quota
from roadstead_schemas.policy import Namespace

_QUOTA, _GUARANTEED, _MAX_APPS = (f"{PREFIX}namespace.{name}" for name in ("quota", "guaranteed", "maxApps"))
_OLD_QUOTAS = {resource: f"{PREFIX}namespace.max.{resource}" for resource in (CPU, MEMORY)}


class NamespaceTerms(NamedTuple):
    parent_queue: str = ""
    guaranteed: Usage = {}
    ceiling: Usage = {}
    applications: int = 0
    # Why its limits cannot be read. Its pods then get no created queue.
    fault: str = ""


NO_TERMS = NamespaceTerms()


def terms_of(namespace: Namespace | None) -> NamespaceTerms:
    marks = namespace.metadata.annotations if namespace else {}
    parent_queue = marks.get(f"{PREFIX}parentqueue", "")
    try:
        old = {
            ("", name): _amount(key, name, marks[key]) for name, key in _OLD_QUOTAS.items() if marks.get(key)
        }
        ceiling = _amounts(marks, _QUOTA) or old
        return NamespaceTerms(parent_queue, _amounts(marks, _GUARANTEED), ceiling, _applications(marks))
    except InvalidFieldError as error:
        return NamespaceTerms(parent_queue, fault=str(error))


def with_terms(template: QueueLayout, terms: Iterable[NamespaceTerms]) -> QueueLayout:
    """What the namespaces state replaces the template's. If several share a queue, the least counts."""
    terms = list(terms)
    most = min((each.applications for each in terms if each.applications), default=0)
    return template._replace(
        guaranteed=_least(each.guaranteed for each in terms) or template.guaranteed,
        ceiling=_least(each.ceiling for each in terms) or template.ceiling,
        limits={WHOLE_QUEUE: {APPLICATIONS: most}} if most else template.limits,
    )


def _least(usages: Iterable[Usage]) -> Usage:
    return dict(sorted((item for usage in usages for item in usage.items()), reverse=True))


def _amounts(marks: Mapping[str, str], key: str) -> Usage:
    try:
        given = msgspec.json.decode(marks.get(key) or "{}", type=dict[str, str | int | float])
    except (msgspec.DecodeError, UnicodeError):
        raise InvalidFieldError(key, "it is not a JSON object of quantities") from None
    named = {CPU if name == "vcore" else name: quantity for name, quantity in given.items()}
    return {("", name): _amount(key, name, str(quantity)) for name, quantity in named.items()}


def _amount(key: str, resource: str, quantity: str) -> int:
    try:
        return parse_quota(resource, quantity)
    except InvalidFieldError as error:
        raise InvalidFieldError(key, error.cause) from None


def _applications(marks: Mapping[str, str]) -> int:
    text = marks.get(_MAX_APPS) or "0"
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise InvalidFieldError(_MAX_APPS, f"{quoted(text)} is not a whole number from 0 up")
    return int(text)
