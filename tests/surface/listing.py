"""The public surface, as one fact to a line. `python -m tests.surface.listing` records the new ones.

A fact is worded so that it stays true when something is added beside it. What must be given is a
single fact, because one more required field or argument breaks callers.
"""

import inspect as python
import re
from itertools import product
from pathlib import Path
from typing import Literal, get_args, get_origin
from unittest.mock import Mock

import msgspec
from msgspec import inspect

import roadstead_schemas
from roadstead import client, plugins, testing
from roadstead.bridge.shadow import Judgement
from roadstead.bus.topology import EXCHANGE, QUEUE_ARGUMENTS, STREAM_ARGUMENTS, Topology
from roadstead.cli.program import program
from roadstead.explain import answers, listing_answers
from roadstead.migration.view import JobView
from roadstead.placement.built_in import POLICIES
from roadstead.placement.catalog import BUILT_IN
from roadstead.service.routes import health_routes
from roadstead.settings import Settings
from roadstead.web.routes import Site, site_routes
from roadstead_schemas import Decision, Event, Rejected

RELEASED = Path(__file__).with_name("released.txt")

# These classes are the engine's own, so only the members that the manual names are public.
PLUGIN_MEMBERS = {
    "Filter": "__init__ name reads Args args cluster prepare filter filter_node incurable topics hint "
    "hint_on_update",
    "Scorer": "__init__ name reads Args args cluster prepare score score_node normalize raw weight front "
    "cuts",
    "Pod": "key name namespace uid labels annotations priority requests gpu_share spec node_name",
    "Node": "name labels annotations taints allocatable free pods",
    "Nodes": "allocatable requested free has_label column",
    "Cluster": "nodes placed",
    "Change": "topic node_name old new",
    "Reads": "NODE NODE_AND_PODS CLUSTER",
    "Topic": "NODE_ADDED NODE_DELETED NODE_ALLOCATABLE NODE_LABELS NODE_TAINTS NODE_CONDITIONS "
    "NODE_ANNOTATIONS NODE_OTHER POD_ADDED POD_DELETED POD_LABELS POD_SHRUNK POD_TERMINATING POD_OTHER",
    "Array": "",
    "Mask": "",
    "UnschedulableError": "",
}
ANSWERS = {
    "status": answers.Status,
    "nodes": answers.NodeColumns,
    "pods": answers.Page[answers.PodRow],
    "node": listing_answers.NodeDetails,
    "workloads": listing_answers.WorkloadPage,
    "queues": answers.Page[answers.QueueRow],
    "migrations": answers.Page[JobView],
    "explain": answers.Explanation,
    "dry-run": answers.DryRun,
}
_RECORDS = inspect.StructType | inspect.DataclassType


def facts():
    sections = (_commands, _configuration, _http, _broker, _messages, _modules)
    return {fact for section in sections for fact in section()}


def released():
    return {line for line in RELEASED.read_text().splitlines() if not line.startswith("#")}


def _commands():
    group = program()
    for name, command in {"roadstead": group, **group.commands}.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        arguments = [each for each in command.params if each not in options]
        yield f"command {name} requires {sum(each.required for each in command.params)}"
        for index, argument in enumerate(arguments):
            yield f"command {name} argument {index + 1}{' and more' * (argument.nargs < 0)}"
        for option in options:
            values = ("VALUE", "VALUE...") if option.multiple else ("VALUE",)
            forms = [""] if option.is_flag else [f" {value} = {option.default!r}" for value in values]
            for flag, takes in product(option.opts, forms):
                yield f"command {name} {flag}{takes}{f', or ${option.envvar}' * bool(option.envvar)}"
            kind = option.type_descriptor.validation_annotation
            for choice in get_args(kind) if get_origin(kind) is Literal else ():
                yield f"command {name} {option.opts[0]} {choice}"
    yield from _keys("command bridge prints ", Judgement)


def _configuration():
    yield from _keys("config ", Settings, is_input=True)
    yield from (f"config policy {name}" for name in POLICIES)
    for plugin in BUILT_IN:
        yield f"config plugin {plugin.name}"
        yield from _keys(f"config plugin {plugin.name} args", plugin.Args, is_input=True)


def _http():
    routes = health_routes(None, None) | site_routes(Mock(), Site("127.0.0.1"))
    yield from (f"http {method} {path}" for method, path in routes if not path.startswith("/page/"))
    for route, answer in ANSWERS.items():
        yield from _keys(f"http {route} answers ", answer)


def _broker():
    """RabbitMQ refuses to declare a queue again with other arguments, so each set of them is one fact."""
    topology = Topology("NAME")
    for route, arguments in (QUEUE_ARGUMENTS | {"journal": STREAM_ARGUMENTS}).items():
        way = f"{EXCHANGE} {topology.routing_key(route)} {topology.queue(route)}"
        yield f"broker {way} {dict(sorted(arguments.items()))}"


def _messages():
    for name, union in (("Event", Event), ("Decision", Decision)):
        yield from (f"schemas {name} may be {_name_of(each)}" for each in get_args(union))
    waiting, seen = list(inspect.multi_type_info([Event, Decision, Rejected])), set()
    while waiting:
        layout = waiting.pop()
        waiting += _parts_of(layout)
        if isinstance(layout, inspect.StructType) and layout.cls not in seen:
            seen.add(layout.cls)
            waiting += [field.type for field in layout.fields]
            yield from _struct(layout)


def _struct(layout):
    name = f"schemas {_name_of(layout.cls)}"
    if layout.tag:
        yield f"{name} has {layout.tag_field} {layout.tag}"
    yield f"{name} requires {sorted(field.name for field in layout.fields if field.required)}"
    positions = {field: f"#{index + 1}" for index, field in enumerate(layout.cls.__match_args__)}
    for field in layout.fields:
        spelling = f" as {field.encode_name}" * (field.encode_name != field.name)
        for kind in _spellings(field.type):
            yield f"{name}.{field.name}{positions.get(field.name, '')}{spelling}: {kind}{_default(field)}"


def _modules():
    for module in (roadstead_schemas, client, plugins, testing):
        for name in module.__all__:
            value, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield path
            if python.isfunction(value):
                yield from _signature(path, value)
            elif python.isclass(value):
                yield from _members(path, value, PLUGIN_MEMBERS[name].split() if module is plugins else None)


def _members(path, kind, names):
    if names is None:
        names = [name for name in vars(kind) if not name.startswith("_")]
        names += ["__init__"] if kind is testing.Scenario else []
    for name in names:
        yield f"{path}.{name}"
        if python.isfunction(member := getattr(kind, name, None)):
            yield from _signature(f"{path}.{name}", member)


def _signature(path, function):
    given = [each for each in python.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    awaited = " is awaited and" * python.iscoroutinefunction(function)
    yield f"{path}{awaited} requires {[each.name for each in named if each.default is each.empty]}"
    for index, each in enumerate(given):
        position = f"#{index + 1}" * (each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))
        yield f"{path} takes {each.replace(annotation=each.empty)}{position}"


def _keys(path, kind, *, is_input=False):
    """Of JSON or YAML, whose keys are public while the classes behind them are not."""
    return _keys_below(path, inspect.type_info(kind), is_input)


def _keys_below(path, layout, is_input):
    for part in _parts_of(layout):
        is_same_place = isinstance(layout, inspect.UnionType | inspect.Metadata)
        yield from _keys_below(path if is_same_place else f"{path}[]", part, is_input)
    if not isinstance(layout, _RECORDS) or layout.cls in get_args(Decision):
        return
    if is_input:
        yield f"{path.rstrip()} requires {sorted(f.encode_name for f in layout.fields if f.required)}"
    for field in layout.fields:
        key = f"{path}{'' if path.endswith(' ') else '.'}{field.encode_name}"
        for kind in _spellings(field.type):
            yield f"{key}: {re.sub(r'<.*?>', 'object', kind)}{_default(field) if is_input else ''}"
        yield from _keys_below(key, field.type, is_input)


def _parts_of(layout):
    single = [getattr(layout, name, None) for name in ("type", "item_type", "value_type")]
    return [*filter(None, single), *getattr(layout, "types", ()), *getattr(layout, "item_types", ())]


def _spellings(layout):
    """One for each alternative, so that another can be added."""
    inner = [spelling for part in _parts_of(layout) for spelling in _spellings(part)]
    if isinstance(layout, inspect.UnionType | inspect.Metadata):
        return inner
    if isinstance(layout, inspect.LiteralType):
        return [repr(value) for value in layout.values]
    if isinstance(layout, _RECORDS):
        return [f"<{_name_of(layout.cls)}>"]
    name = type(layout).__name__.removesuffix("Type").removeprefix("Var").lower()
    return [f"{name}[{each}]" for each in inner] or [name]


def _default(field):
    if field.default is msgspec.NODEFAULT or field.default is None:
        return ""
    text = msgspec.json.encode(field.default).decode()
    # The keys inside it have defaults of their own.
    return "" if "{" in text else f" = {text}"


def _name_of(kind):
    return f"{kind.__module__.removeprefix('roadstead_schemas.')}.{kind.__name__}"


if __name__ == "__main__":
    heading = [line for line in RELEASED.read_text().splitlines() if line.startswith("#")]
    RELEASED.write_text("\n".join([*heading, *sorted(released() | facts())]) + "\n")
