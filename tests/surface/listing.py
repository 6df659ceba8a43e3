"""What the manual shows, as one fact to a line. `python -m tests.surface.listing` records the new ones.

A fact is worded so that it stays true when something is added beside it. What must be given is a
single fact, because one more required field or argument breaks callers. Each section takes `shows`, which
says whether a name is shown, on a given page or on any.
"""

import inspect as python
from functools import partial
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
from roadstead_schemas import AnyObject, Decision, Event, Rejected, nodes
from roadstead_schemas.meta import Object, Part
from tests.surface.manual import Manual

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
    "usage": answers.UsageTable,
    "dry-run": answers.DryRun,
}
_RECORDS = inspect.StructType | inspect.DataclassType


def facts(shows):
    sections = (_commands, _configuration, _http, _messages, _modules)
    return {fact for section in sections for fact in section(shows)} | set(_broker())


def released():
    return {line for line in RELEASED.read_text().splitlines() if not line.startswith("#")}


def _commands(shows):
    group = program()
    for name, command in {"roadstead": group, **group.commands}.items():
        if not shows(name):
            continue
        options = [each for each in command.params if each.param_type_name == "option"]
        arguments = [each for each in command.params if each not in options]
        yield f"command {name} requires {sum(each.required for each in command.params)}"
        for index, argument in enumerate(arguments):
            yield f"command {name} argument {index + 1}{' and more' * (argument.nargs < 0)}"
        for option in options:
            values = ("VALUE", "VALUE...") if option.multiple else ("VALUE",)
            forms = [""] if option.is_flag else [f" {value} = {option.default!r}" for value in values]
            flags = [flag for flag in option.opts if shows(flag)]
            for flag, takes in product(flags, forms):
                yield f"command {name} {flag}{takes}{f', or ${option.envvar}' * bool(option.envvar)}"
            kind = option.type_descriptor.validation_annotation
            for choice in filter(shows, get_args(kind)) if flags and get_origin(kind) is Literal else ():
                yield f"command {name} {option.opts[0]} {choice}"
    yield from _keys("command bridge prints ", Judgement, partial(shows, page="kubernetes.md"))


def _configuration(shows):
    yield from _keys("config ", Settings, shows, is_input=True)
    yield from (f"config policy {name}" for name in POLICIES if shows(name))
    for plugin in (each for each in BUILT_IN if shows(each.name)):
        yield f"config plugin {plugin.name}"
        yield from _keys(f"config plugin {plugin.name} args", plugin.Args, shows, is_input=True)


def _http(shows):
    on_its_page = partial(shows, page="api.md")
    for method, path in health_routes(None, None) | site_routes(Mock(), Site("127.0.0.1")):
        if all(map(on_its_page, filter(None, path.split("/")))):
            yield f"http {method} {path}"
    for route, answer in ANSWERS.items():
        yield from _keys(f"http {route} answers ", answer, on_its_page)


def _broker():
    """RabbitMQ refuses to declare a queue again with other arguments, so each set of them is one fact."""
    topology = Topology("NAME")
    for route, arguments in (QUEUE_ARGUMENTS | {"journal": STREAM_ARGUMENTS}).items():
        way = f"{EXCHANGE} {topology.routing_key(route)} {topology.queue(route)}"
        yield f"broker {way} {dict(sorted(arguments.items()))}"


def _messages(shows):
    """Objects are Kubernetes's to define, so only their kinds are listed."""
    yield from (f"kind {each.__name__}" for each in get_args(AnyObject))
    for kind in (*get_args(Event), *get_args(Decision), Rejected):
        name = kind.__struct_config__.tag or kind.__name__
        if not shows(name, "wire.md"):
            continue
        yield from _keys(f"message {name}", kind, shows, is_input=kind in get_args(Event))
        if kind in get_args(Decision):
            path = f"python {kind.__module__}.{name}"
            fields = msgspec.structs.fields(kind)
            yield from (f"{path}.{each.name}" for each in fields if shows(each.encode_name))


def _modules(shows):
    yield f"python {nodes.Node.__module__}.{nodes.Node.__name__}"
    pages = {roadstead_schemas: "wire.md", client: "wire.md", plugins: "plugins.md", testing: "testing.md"}
    for module, page in pages.items():
        on_its_page = partial(shows, page=page)
        for name in filter(on_its_page, module.__all__):
            value, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield path
            if python.isfunction(value):
                yield from _signature(path, value, on_its_page)
            elif python.isclass(value):
                names = PLUGIN_MEMBERS[name].split() if module is plugins else None
                yield from _members(path, value, names, on_its_page)


def _members(path, kind, names, shows):
    if names is None:
        names = [name for name in vars(kind) if not name.startswith("_") and shows(name)]
        names += ["__init__"] if kind is testing.Scenario else []
    for name in names:
        yield f"{path}.{name}"
        if python.isfunction(member := getattr(kind, name, None)):
            yield from _signature(f"{path}.{name}", member, shows)


def _signature(path, function, shows):
    given = [each for each in python.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in given if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    awaited = " is awaited and" * python.iscoroutinefunction(function)
    yield f"{path}{awaited} requires {[each.name for each in named if each.default is each.empty]}"
    for index, each in enumerate(given):
        position = f"#{index + 1}" * (each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD))
        if each not in named or shows(each.name):
            yield f"{path} takes {each.replace(annotation=each.empty)}{position}"


def _keys(path, kind, shows, *, is_input=False):
    """Of JSON or YAML, whose keys are public while the classes behind them are not."""
    return _keys_of(path, inspect.type_info(kind), shows, is_input)


def _keys_of(path, layout, shows, is_input):
    if not isinstance(layout, _RECORDS):
        return
    if is_input:
        yield f"{path.rstrip()} requires {sorted(f.encode_name for f in layout.fields if f.required)}"
    for field in (each for each in layout.fields if shows(each.encode_name)):
        key = f"{path}{'' if path.endswith(' ') else '.'}{field.encode_name}"
        yield from (f"{key}: {kind}{_default(field) if is_input else ''}" for kind in _spellings(field.type))
        yield from _keys_below(key, field.type, shows, is_input)


def _keys_below(path, layout, shows, is_input):
    for part in _parts_of(layout):
        is_same_place = isinstance(layout, inspect.UnionType | inspect.Metadata)
        yield from _keys_below(path if is_same_place else f"{path}[]", part, shows, is_input)
    # Decisions are listed once, as messages, and Kubernetes's objects and their parts not at all.
    if isinstance(layout, _RECORDS) and not issubclass(layout.cls, (*get_args(Decision), Object, Part)):
        yield from _keys_of(path, layout, shows, is_input)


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
        return ["object"]
    name = type(layout).__name__.removesuffix("Type").removeprefix("Var").lower()
    return [f"{name}[{each}]" for each in inner] or [name]


def _default(field):
    if field.default is msgspec.NODEFAULT or field.default is None:
        return ""
    text = msgspec.json.encode(field.default).decode()
    # The keys inside it have defaults of their own.
    return "" if "{" in text else f" = {text}"


if __name__ == "__main__":
    heading = [line for line in RELEASED.read_text().splitlines() if line.startswith("#")]
    RELEASED.write_text("\n".join([*heading, *sorted(released() | facts(Manual().shows))]) + "\n")
