"""Reads and validates a `queues.yaml`."""

import re
from contextlib import suppress
from functools import lru_cache
from math import inf

from roadstead.model.quantity import CPU, MEMORY
from roadstead.quota.yunikorn.document import Field, read_document
from roadstead.quota.yunikorn.layout import (
    APPLICATIONS,
    DEFAULT_DELAY_MS,
    NAME_RULE,
    QUEUE_NAME,
    WHOLE_QUEUE,
    Layout,
    Limits,
    NodeOrder,
    Properties,
    QueueLayout,
    Rule,
)
from roadstead.quota.yunikorn.reading_access import read_acl, read_limits, read_rule
from roadstead.quota.yunikorn.rules import qualified
from roadstead.wire.durations import parse_duration
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Usage, spelled, total

_OFFSET = re.compile(r"[+-]?[0-9]{1,10}")


@lru_cache(maxsize=4)
def read_layout(text: str) -> Layout:
    """Raises InvalidFieldError, with the line and the queue in its cause."""
    return _Reader().layout(read_document(text))


class _Reader:
    def __init__(self) -> None:
        self._ignored: dict[str, None] = {}
        self._has_acls = False

    def layout(self, document: Field) -> Layout:
        partitions, _ = document.only("partitions", "checksum")
        keys = ("queues", "placementrules", "limits", "preemption", "nodesortpolicy", "usergroupresolver")
        queues, rules, limits, preemption, nodes, resolver, _ = self._partition(partitions).only(
            *keys, "name"
        )
        enabled, enforces_cuts = preemption.only("enabled", "quotapreemptionenabled")
        if enforces_cuts.flag(default=False):
            raise enforces_cuts.fault("this is not supported: a lowered max evicts no pod that runs")
        if (kind := resolver.only("type")[0]).text():
            raise kind.fault("this is not supported: groups come only from the pod's user.info annotation")
        root = self._root(queues, limits)
        layout = Layout(
            root,
            {queue.name: queue for queue in root.walk()},
            tuple(map(read_rule, rules.items())),
            self._has_acls,
            _node_order(nodes),
            enabled.flag(default=True),
            tuple(self._ignored),
        )
        for field, rule in zip(rules.items(), layout.rules, strict=True):
            _require_fixed_queues(field, rule, layout, is_parent=False)
        return layout

    def _partition(self, partitions: Field) -> Field:
        named: dict[str, Field] = {}
        for each in partitions.items():
            [name], _ = each.record("name")
            if named.setdefault(name.text().lower() or "default", each) is not each:
                raise name.fault("two partitions have this name")
        if not named:
            raise partitions.fault("there is no partition")
        chosen = named.pop("default" if "default" in named else next(iter(named)))
        self._ignored |= dict.fromkeys(f"partition {quoted(name)}" for name in named)
        return chosen

    def _root(self, queues: Field, limits: Field) -> QueueLayout:
        """A partition's limits are its root's."""
        tops = queues.items()
        if not tops:
            raise queues.fault("there is no queue")
        if len(tops) == 1 and _name_of(tops[0]) == "root":
            root = self._queue(tops[0], "root", QueueLayout(""), {}, None)
        else:
            root = QueueLayout("root", template=QueueLayout(""))
            root = root._replace(children=self._children(queues, root, {}, None))
        shared, own = read_limits(limits), root.limits.keys() - {WHOLE_QUEUE}
        if shared and own and shared != {account: root.limits[account] for account in own}:
            raise limits.fault("root has limits too, and they differ from these")
        return root._replace(limits={**root.limits, **shared})

    def _queue(
        self, field: Field, name: str, above: QueueLayout, cap: Usage, template: Field | None
    ) -> QueueLayout:
        """`cap` is the tightest max above it, and `template` the nearest child template."""
        keys = ("queues", "parent", "resources", "properties", "maxapplications", "limits", "childtemplate")
        field = field._replace(place=name)
        queues, parent, resources, given, applications, limits, own_template, _, *acls = field.only(
            *keys, "name", "submitacl", "adminacl"
        )
        guaranteed, ceiling = _resources(resources, cap)
        own_acls = tuple(read_acl(each) for each in acls if each.value is not None)
        self._has_acls |= bool(own_acls)
        queue = QueueLayout(
            name,
            guaranteed,
            ceiling,
            self._properties(given, above.properties),
            {**_most_applications(applications), **read_limits(limits)},
            above.acls + own_acls,
        )
        if not (parent.flag(default=False) or queues.items() or name == "root"):
            self._ignored |= {own_template.place: None} if own_template.value else {}
            return queue
        cap, template = cap | ceiling, own_template if own_template.value else template
        children = self._children(queues, queue, cap, template)
        promised = total(map(_promised, children))
        _require_within(queues, promised, guaranteed, "the sum of their guarantees", "the parent's guarantee")
        _require_within(queues, promised, cap, "the sum of their guarantees", "the parent's max")
        return queue._replace(children=children, template=self._template(template or own_template, queue))

    def _children(
        self, queues: Field, above: QueueLayout, cap: Usage, template: Field | None
    ) -> tuple[QueueLayout, ...]:
        children: dict[str, QueueLayout] = {}
        for each in queues.items():
            if (name := _name_of(each)) in children:
                raise each.fault(f"two queues are called {quoted(name)}")
            children[name] = self._queue(each, f"{above.name}.{name}", above, cap, template)
        return tuple(children.values())

    def _template(self, field: Field, parent: QueueLayout) -> QueueLayout:
        resources, given, applications = field.only("resources", "properties", "maxapplications")
        properties = self._properties(given, parent.properties)
        return QueueLayout("", *_resources(resources, {}), properties, _most_applications(applications))

    def _properties(self, field: Field, above: Properties) -> Properties:
        keys = ("preemption.policy", "preemption.delay", "priority.policy", "priority.offset")
        (preemption, delay, priority, offset, sort, by_priority), others = field.record(
            *keys, "application.sort.policy", "application.sort.priority"
        )
        self._ignored |= dict.fromkeys(each.place for each in others.values())
        policy = preemption.choice("default", "fence", "disabled")
        order, switch = sort.choice("fifo", "fair", "stateaware"), by_priority.choice("enabled", "disabled")
        number = offset.text() or "0"
        if not _OFFSET.fullmatch(number) or not -(2**31) <= int(number) < 2**31:
            raise offset.fault(f"{quoted(number)} is not a whole number of 32 bits")
        return Properties(
            offset=int(number),
            priority_fence=priority.choice("default", "fence") == "fence",
            preemption_fence=policy == "fence",
            shielded=policy == "disabled" if policy else above.shielded,
            delay_ms=self._delay_ms(delay) if delay.text() else above.delay_ms,
            sorts_fairly=order == "fair" if order else above.sorts_fairly,
            sorts_by_priority=switch == "enabled" if switch else above.sorts_by_priority,
        )

    def _delay_ms(self, delay: Field) -> int:
        with suppress(ValueError):
            delay_ms = round(parse_duration(delay.text()).total_seconds() * 1000)
            # YuniKorn takes no bare number.
            if delay_ms and delay.text()[-1].isalpha():
                return delay_ms
        self._ignored[f"{delay.place} (not a positive duration with a unit, so 30s applies)"] = None
        return DEFAULT_DELAY_MS


def _name_of(queue: Field) -> str:
    [name], _ = queue.record("name")
    if not QUEUE_NAME.fullmatch(name.text()):
        raise name.fault(f"{quoted(name.text())} is not {NAME_RULE}")
    return name.text().lower()


def _resources(field: Field, cap: Usage) -> tuple[Usage, Usage]:
    """The guarantee and the max. A block of nothing but zeros counts as absent."""
    least, most = field.only("guaranteed", "max")
    guaranteed, ceiling = (each if any(each.values()) else {} for each in (least.amounts(), most.amounts()))
    _require_within(most, ceiling, cap, "it", "a parent's max")
    _require_within(least, guaranteed, cap | ceiling, "it", "the max")
    return guaranteed, ceiling


def _most_applications(field: Field) -> Limits:
    return {WHOLE_QUEUE: {APPLICATIONS: field.whole_number()}} if field.whole_number() else {}


def _node_order(field: Field) -> NodeOrder | None:
    kind, given = field.only("type", "resourceweights")
    weights = {resource: _weight(each) for resource, each in given.resources().items()}
    if not (kind.choice("fair", "binpacking") or weights):
        return None
    return NodeOrder(kind.text().lower() == "binpacking", tuple((weights or {CPU: 1, MEMORY: 1}).items()))


def _weight(field: Field) -> float:
    text = field.text()
    with suppress(ValueError):
        if 0 <= float(text) < inf:
            return float(text)
    raise field.fault(f"{quoted(text)} is not a number from 0 up")


def _require_fixed_queues(field: Field, rule: Rule, layout: Layout, *, is_parent: bool) -> None:
    """A misspelt queue would send pods on to the next rule, and past that queue's limits."""
    if rule.parent is not None:
        _require_fixed_queues(field.entries()["parent"], rule.parent, layout, is_parent=True)
    elif rule.name == "fixed":
        name = qualified(rule.value)
        found = layout.nearest(name)
        if found.name != name and not rule.create:
            raise field.fault(f"there is no queue {name}, and create is not true")
        if found.children is None and (is_parent or found.name != name):
            raise field.fault(f"{found.name} is a leaf, so no queue can be below it")
        if found.children is not None and found.name == name and not is_parent:
            raise field.fault(f"{name} is not a leaf")


def _promised(queue: QueueLayout) -> Usage:
    """A queue with no guarantee of its own passes its children's on."""
    return total(map(_promised, queue.children or ())) | queue.guaranteed


def _require_within(field: Field, amounts: Usage, limits: Usage, subject: str, limit: str) -> None:
    for pair, amount in amounts.items():
        if amount > limits.get(pair, amount):
            has, may = spelled(pair[1], amount), spelled(pair[1], limits[pair])
            raise field.fault(f"{subject} is {has} of {pair[1]}, above {limit} of {may}")
