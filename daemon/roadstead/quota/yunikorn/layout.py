"""What a valid `queues.yaml` says."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from roadstead.workloads.amounts import Usage

DEFAULT_DELAY_MS = 30_000
QUEUE_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
NAME_RULE = "1 to 64 letters, digits and characters of _:#/@-"

# An *account* is whom a limit is for: the whole queue, `user NAME` or `group NAME`.
WHOLE_QUEUE, USER, GROUP, ANY = "queue", "user ", "group ", "*"
# Limits count it like a resource.
APPLICATIONS = "applications"

# By account, in the order of the file, and then by resource.
Limits = Mapping[str, Mapping[str, int]]


class Submitter(NamedTuple):
    user: str
    groups: tuple[str, ...]


class People(NamedTuple):
    """Those whom an ACL or a filter names. A pattern may match any part of a name."""

    users: frozenset[str] | re.Pattern[str]
    groups: frozenset[str] | re.Pattern[str]

    def include(self, submitter: Submitter) -> bool:
        return _names(self.users, submitter.user) or any(_names(self.groups, one) for one in submitter.groups)


EVERYONE = People(re.compile(""), frozenset())


class Rule(NamedTuple):
    """A placement rule."""

    name: str
    value: str = ""
    create: bool = False
    parent: "Rule | None" = None
    # It applies to these or, if its filter denies, to all others.
    people: People = EVERYONE
    denies: bool = False


class Properties(NamedTuple):
    """With what is inherited filled in."""

    offset: int = 0
    priority_fence: bool = False
    preemption_fence: bool = False
    # Its pods are never victims.
    shielded: bool = False
    delay_ms: int = DEFAULT_DELAY_MS
    sorts_fairly: bool = False
    sorts_by_priority: bool = True

    def inherited(self) -> "Properties":
        return self._replace(offset=0, priority_fence=False, preemption_fence=False)


class QueueLayout(NamedTuple):
    # The whole path, such as `root.eng.web`.
    name: str
    guaranteed: Usage = {}
    ceiling: Usage = {}
    properties: Properties = Properties()
    limits: Limits = {}
    # Its own and its ancestors'. Any one of them lets a user in.
    acls: tuple[People, ...] = ()
    # Both are None for a leaf. The template is for the leaves that rules create below it.
    children: "tuple[QueueLayout, ...] | None" = None
    template: "QueueLayout | None" = None

    def walk(self) -> Iterator["QueueLayout"]:
        yield self
        for child in self.children or ():
            yield from child.walk()


class NodeOrder(NamedTuple):
    packs: bool
    weights: tuple[tuple[str, float], ...]


class Layout(NamedTuple):
    root: QueueLayout
    queues: Mapping[str, QueueLayout]
    rules: tuple[Rule, ...]
    # With none anywhere, every queue is open to all.
    has_acls: bool
    node_order: NodeOrder | None
    preempts: bool
    # The settings that have no effect.
    ignored: tuple[str, ...]

    @property
    def creates_queues(self) -> bool:
        return any(rule.create for rule in self.rules)

    @property
    def tells_users_apart(self) -> bool:
        queues = self.queues.values()
        return (
            any(map(_reads_user, self.rules))
            or any(acl != EVERYONE for queue in queues for acl in queue.acls)
            or any(account != WHOLE_QUEUE for queue in queues for account in queue.limits)
        )

    def nearest(self, name: str) -> QueueLayout:
        """The queue of this name, or else its lowest ancestor that is in the file."""
        while name and name not in self.queues:
            name = name.rpartition(".")[0]
        return self.queues.get(name, self.root)


def _names(names: frozenset[str] | re.Pattern[str], name: str) -> bool:
    return name in names if isinstance(names, frozenset) else bool(names.search(name))


def _reads_user(rule: Rule | None) -> bool:
    return rule is not None and (rule.name == "user" or rule.people != EVERYONE or _reads_user(rule.parent))
