"""Reads and validates a `queues.yaml`."""

import re
from contextlib import suppress
from functools import lru_cache

from roadstead.model.quantity import CPU
from roadstead.quota.yunikorn.document import Field, read_document
from roadstead.quota.yunikorn.layout import DEFAULT_DELAY_MS, Layout, Properties, QueueLayout
from roadstead.wire.durations import parse_duration
from roadstead.wire.errors import InvalidFieldError, quoted
from roadstead.workloads.amounts import Usage, parse_quota, spelled, total

_NAME = re.compile(r"[a-zA-Z0-9_:#/@-]{1,64}")
_OFFSET = re.compile(r"[+-]?[0-9]{1,10}")
_MEANINGS = {"submitacl": "ACL", "adminacl": "ACL", "limits": "user limits"}
_MEANINGS |= {"placementrules": "placement rules"}


@lru_cache(maxsize=4)
def read_layout(text: str) -> Layout:
    """Raises InvalidFieldError, with the line and the queue in its cause."""
    return _Reader().layout(read_document(text))


class _Reader:
    def __init__(self) -> None:
        self._ignored: list[str] = []

    def layout(self, document: Field) -> Layout:
        partitions, _ = self._record(document, "partitions", "checksum")
        queues, preemption, _ = self._record(self._partition(partitions), "queues", "preemption", "name")
        [enabled] = self._record(preemption, "enabled")
        tops = queues.items()
        if not tops:
            raise queues.fault("there is no queue")
        if len(tops) == 1 and _name_of(tops[0]) == "root":
            root = self._queue(tops[0], "root", Properties(), {})
        else:
            root = QueueLayout("root", {}, {}, Properties(), self._children(queues, "root", Properties(), {}))
        return Layout(root, enabled.flag(default=True), tuple(self._ignored))

    def _partition(self, partitions: Field) -> Field:
        named: dict[str, Field] = {}
        for each in partitions.items():
            [name], _ = each.record("name")
            if named.setdefault(name.text().lower() or "default", each) is not each:
                raise name.fault("two partitions have this name")
        if not named:
            raise partitions.fault("there is no partition")
        chosen = named.pop("default" if "default" in named else next(iter(named)))
        self._ignored += [f"partition {quoted(name)}" for name in named]
        return chosen

    def _queue(self, field: Field, name: str, inherited: Properties, cap: Usage) -> QueueLayout:
        keys = ("queues", "parent", "resources", "properties", "name")
        queues, parent, resources, given, _ = self._record(field._replace(place=name), *keys)
        least, most = self._record(resources, "guaranteed", "max")
        guaranteed, ceiling = _amounts(least), _amounts(most)
        _require_within(most, ceiling, cap, "it", "a parent's max")
        cap = cap | ceiling
        _require_within(least, guaranteed, cap, "it", "the max")
        properties = self._properties(given, inherited)
        children = self._children(queues, name, properties, cap)
        promised = total(map(_promised, children))
        _require_within(queues, promised, guaranteed, "the sum of their guarantees", "the parent's guarantee")
        _require_within(queues, promised, cap, "the sum of their guarantees", "the parent's max")
        is_leaf = not (parent.flag(default=False) or children or name == "root")
        return QueueLayout(name, guaranteed, ceiling, properties, None if is_leaf else children)

    def _children(self, queues: Field, path: str, above: Properties, cap: Usage) -> tuple[QueueLayout, ...]:
        children: dict[str, QueueLayout] = {}
        for each in queues.items():
            if (name := _name_of(each)) in children:
                raise each.fault(f"two queues are called {quoted(name)}")
            children[name] = self._queue(each, f"{path}.{name}", above, cap)
        return tuple(children.values())

    def _properties(self, field: Field, inherited: Properties) -> Properties:
        keys = ("preemption.policy", "preemption.delay", "priority.policy", "priority.offset")
        preemption, delay, priority, offset = self._record(field, *keys)
        policy = _choice(preemption, "default", "fence", "disabled")
        number = offset.text() or "0"
        if not _OFFSET.fullmatch(number) or not -(2**31) <= int(number) < 2**31:
            raise offset.fault(f"{quoted(number)} is not a whole number of 32 bits")
        return Properties(
            offset=int(number),
            priority_fence=_choice(priority, "default", "fence") == "fence",
            preemption_fence=policy == "fence",
            shielded=policy == "disabled" if policy else inherited.shielded,
            delay_ms=self._delay_ms(delay) if delay.text() else inherited.delay_ms,
        )

    def _delay_ms(self, delay: Field) -> int:
        with suppress(ValueError):
            delay_ms = round(parse_duration(delay.text()).total_seconds() * 1000)
            # YuniKorn takes no bare number.
            if delay_ms and delay.text()[-1].isalpha():
                return delay_ms
        self._ignored.append(f"{delay.place} (not a positive duration with a unit, so 30s applies)")
        return DEFAULT_DELAY_MS

    def _record(self, field: Field, *keys: str) -> list[Field]:
        known, others = field.record(*keys)
        for key, each in others.items():
            self._ignored.append(f"{each.place} ({_MEANINGS[key]})" if key in _MEANINGS else each.place)
        return known


def _name_of(queue: Field) -> str:
    [name], _ = queue.record("name")
    if not _NAME.fullmatch(name.text()):
        raise name.fault(f"{quoted(name.text())} is not 1 to 64 letters, digits and characters of _:#/@-")
    return name.text().lower()


def _choice(field: Field, *choices: str) -> str:
    word = field.text().lower()
    if word and word not in choices:
        raise field.fault(f"{quoted(word)} is not one of {', '.join(choices)}")
    return word


def _amounts(block: Field) -> Usage:
    amounts: Usage = {}
    for name, field in block.entries().items():
        resource, quantity = CPU if name == "vcore" else name, field.text()
        if ("", resource) in amounts:
            raise field.fault("vcore and cpu are the same resource")
        if not resource or not resource.isprintable():
            raise field.fault("this is not the name of a resource")
        try:
            amounts["", resource] = parse_quota(resource, quantity)
        except InvalidFieldError as error:
            raise field.fault(error.cause) from None
    return amounts if any(amounts.values()) else {}


def _promised(queue: QueueLayout) -> Usage:
    """A queue with no guarantee of its own passes its children's on."""
    return total(map(_promised, queue.children or ())) | queue.guaranteed


def _require_within(field: Field, amounts: Usage, limits: Usage, subject: str, limit: str) -> None:
    for pair, amount in amounts.items():
        if amount > limits.get(pair, amount):
            has, may = spelled(pair[1], amount), spelled(pair[1], limits[pair])
            raise field.fault(f"{subject} is {has} of {pair[1]}, above {limit} of {may}")
