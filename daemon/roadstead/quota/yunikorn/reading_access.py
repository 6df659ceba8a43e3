"""Reads what a `queues.yaml` says of who may run what, and where: ACLs, limits and placement rules."""

import re

from roadstead.quota.yunikorn.document import Field
from roadstead.quota.yunikorn.layout import (
    ANY,
    APPLICATIONS,
    EVERYONE,
    GROUP,
    NAME_RULE,
    QUEUE_NAME,
    USER,
    Limits,
    People,
    Rule,
)
from roadstead.quota.yunikorn.rules import TAGS
from roadstead.wire.errors import quoted

_PATTERN_SIGNS = re.compile(r"[\^$*+?()\[{}|]")


def read_acl(field: Field) -> People:
    """Users, a space, then groups. So a space in front matters."""
    text = field.value.rstrip() if isinstance(field.value, str) else field.text()
    lists = [frozenset(part.split(",")) - {""} for part in text.split(" ")]
    if len(lists) > 2 or ", " in text:
        raise field.fault("expected users, one space and then groups, with only commas between the names")
    users, groups, *_ = *lists, frozenset[str]()
    return EVERYONE if {ANY} in (users, groups) else People(users, groups)


def read_limits(field: Field) -> Limits:
    limits: dict[str, dict[str, int]] = {}
    for each in field.items():
        keys = ("users", "groups", "maxresources", "maxapplications", "limit")
        users, groups, resources, applications, _ = each.only(*keys)
        most = {resource: amount for (_, resource), amount in resources.amounts().items()}
        most |= {APPLICATIONS: applications.whole_number()} if applications.whole_number() else {}
        if not most:
            raise each.fault("it has neither maxresources nor maxapplications")
        accounts = [(kind, one) for kind, names in ((USER, users), (GROUP, groups)) for one in names.items()]
        if not accounts:
            raise each.fault("it names no user and no group")
        for kind, name in accounts:
            if limits.setdefault(kind + name.text(), most) is not most:
                raise name.fault(f"{kind}{quoted(name.text())} already has a limit in this queue")
    return limits


def read_rule(field: Field) -> Rule:
    name, value, create, parent, given = field.only("name", "value", "create", "parent", "filter")
    kind, text = name.choice("provided", "user", "tag", "fixed"), value.text().lower()
    if not kind:
        raise field.fault("it has no name")
    if kind in ("tag", "fixed") and not text:
        raise field.fault(f"a {kind} rule needs a value")
    if kind == "fixed" and not all(map(QUEUE_NAME.fullmatch, text.split("."))):
        raise value.fault(f"each part of {quoted(text)} must be {NAME_RULE}")
    if kind == "fixed" and text.partition(".")[0] == "root" and parent.value:
        raise parent.fault("a rule whose value starts at root can have no parent")
    if kind == "tag" and text not in TAGS:
        raise value.fault(f"{quoted(text)} is not one of the tags that a pod has: {', '.join(TAGS)}")
    mode, users, groups = given.only("type", "users", "groups")
    people = People(_names(users), _names(groups)) if users.value or groups.value else EVERYONE
    above = read_rule(parent) if parent.value else None
    return Rule(kind, text, create.flag(default=False), above, people, mode.choice("allow", "deny") == "deny")


def _names(field: Field) -> frozenset[str] | re.Pattern[str]:
    """A single entry that has any sign of a regular expression is one."""
    names = [each.text() for each in field.items()]
    if len(names) != 1 or not _PATTERN_SIGNS.search(names[0]):
        return frozenset(names)
    if "[:" in names[0]:
        raise field.fault("classes such as [:alpha:] are not supported; write a range such as a-z")
    try:
        return re.compile(names[0], re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise field.fault(f"{quoted(names[0])} is not a regular expression: {error}") from None
