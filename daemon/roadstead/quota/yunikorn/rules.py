"""Which leaf a workload goes to, by the placement rules and the ACLs.

The answer depends on the file and the workload alone, never on which queues other workloads have had
created. So it is the same in any order of arrival, and after a restart.
"""

from collections.abc import Iterator
from typing import NamedTuple

from roadstead.quota.yunikorn.layout import NAME_RULE, QUEUE_NAME, Layout, Rule, Submitter
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Cause, Denial

TAGS = ("namespace", "namespace.parentqueue")

_DEFAULT = "root.default"
_MAX_DEPTH = 32


class Submission(NamedTuple):
    # As the pod names it.
    queue: str
    submitter: Submitter
    namespace: str
    # As the namespace names it.
    parent_queue: str


class _RuleError(Exception):
    """A rule applies and cannot be carried out. No later rule is tried."""


def leaf_for(submission: Submission, layout: Layout) -> str | Denial:
    closed = ""
    try:
        for name in _proposals(submission, layout):
            found = layout.nearest(name)
            if found.name == name and found.children is not None:
                continue
            if layout.has_acls and not any(acl.include(submission.submitter) for acl in found.acls):
                closed = closed or name
            elif found.name != name and found.children is None:
                raise _RuleError(f"{found.name} is a leaf, so {name} cannot be created")
            else:
                return name
    except _RuleError as error:
        return Denial(Cause.PlacementFailed, (str(error),))
    if closed:
        return Denial(Cause.AccessDenied, (submission.submitter.user, closed))
    if layout.rules:
        return Denial(Cause.NoPlacementRule)
    return (
        Denial(Cause.NoLeafQueue, (submission.queue,)) if submission.queue else Denial(Cause.NoDefaultQueue)
    )


def qualified(name: str) -> str:
    return name if name.partition(".")[0] == "root" else f"root.{name}"


def _proposals(submission: Submission, layout: Layout) -> Iterator[str]:
    if not layout.rules and (named := qualified(submission.queue)) in layout.queues:
        yield named
    yield from filter(None, (_follow(rule, submission, layout) for rule in layout.rules))
    if _DEFAULT in layout.queues:
        yield _DEFAULT


def _follow(rule: Rule, submission: Submission, layout: Layout) -> str:
    """The whole name of the queue that the rule gives, or nothing if it does not apply."""
    name = _value_of(rule, submission)
    if not name or rule.people.include(submission.submitter) == rule.denies:
        return ""
    is_whole = rule.name != "user" and (name.startswith("root.") or (rule.name, name) == ("fixed", "root"))
    if not is_whole:
        parent = _follow(rule.parent, submission, layout) if rule.parent else "root"
        if not parent:
            return ""
        if parent in layout.queues and layout.queues[parent].children is None:
            raise _RuleError(f"its parent rule gives {parent}, which is a leaf")
        name = f"{parent}.{name if rule.name == 'fixed' else name.replace('.', '_dot_')}"
    parts = name.split(".")
    if unfit := [part for part in parts if not QUEUE_NAME.fullmatch(part)]:
        raise _RuleError(f"the name {quoted(unfit[0])} is not {NAME_RULE}")
    if name not in layout.queues and len(parts) > _MAX_DEPTH:
        raise _RuleError(f"its queue would be more than {_MAX_DEPTH} levels deep")
    return name if rule.create or name in layout.queues else ""


def _value_of(rule: Rule, submission: Submission) -> str:
    match rule.name, rule.value:
        case "provided", _:
            return submission.queue
        case "user", _:
            return submission.submitter.user.lower()
        case "tag", "namespace":
            return submission.namespace.lower()
        case "tag", _:
            return submission.parent_queue.lower()
    return rule.value
