"""Reading a queues.yaml, from a file and from a ConfigMap."""

import base64
import gzip
import json
import re

import msgspec
import pytest

from roadstead.config import ConfigError, load_settings
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.testing import Scenario, node, pod
from roadstead.wire import InvalidFieldError, Skipped, decode_body
from roadstead_schemas.decisions import Admit, Evict
from tests.support.hierarchies import config_map, queues_yaml

TYPICAL = """\
# The platform team's queues.
partitions:
  - name: default
    placementrules:
      - {name: tag, value: namespace, create: true}
    queues:
      - name: root
        submitacl: '*'
        properties: {preemption.delay: 1m, preemption.policy: disabled, colour: blue}
        queues:
          - &team
            name: Research
            limits: [{users: ['*'], maxapplications: 2}]
            resources:
              guaranteed: {vcore: 500m, memory: 1Gi, nvidia.com/gpu: 1}
              max: {vcore: 0}
          - <<: *team
            name: 2024
            limits: []
            properties: {preemption.policy: default, preemption.delay: 0s, priority.offset: -3}
          - {name: empty, parent: true}
"""


def test_a_typical_file_is_read_and_what_is_not_honoured_is_named():
    layout = read_layout(TYPICAL)
    research, year, empty = layout.root.children
    assert research.name == "root.research"
    assert research.guaranteed == {("", "cpu"): 500, ("", "memory"): 2**30, ("", "nvidia.com/gpu"): 1000}
    assert (year.guaranteed, year.ceiling, year.properties.offset) == (research.guaranteed, {}, -3)
    assert (research.properties.shielded, research.properties.delay_ms) == (True, 60_000)
    assert (year.properties.shielded, year.properties.delay_ms) == (False, 30_000)
    assert (year.children, empty.children) == (None, ())
    assert layout.ignored == (
        "root.properties.colour",
        "root.2024.properties.preemption.delay (not a positive duration with a unit, so 30s applies)",
    )


def queue(name="a", queues=(), **resources):
    return {"name": name, "queues": queues, "resources": {k: {"vcore": n} for k, n in resources.items()}}


def ruled(**rule):
    return queues_yaml([queue()], placementrules=[rule])


TWINS = [queue("b", guaranteed=2), queue("c", [queue("d", guaranteed=2)])]
FAULTS = {
    "root.a.resources.guaranteed: it is 3 of cpu, above the max of 2": [queue(guaranteed=3, max=2)],
    "root.a.b.c.resources.max: it is 3": [queue("a", [queue("b", [queue("c", max=3)])], max=2)],
    "is 4 of cpu, above the parent's guarantee of 3": [queue("a", TWINS, guaranteed=3)],
    "is 4 of cpu, above the parent's max of 3": [queue("a", TWINS, max=3)],
    "two queues are called 'a'": [queue("a"), queue("A")],
    "'a.b' is not 1 to 64": [queue("a.b")],
    "'-1' is negative": [queue(max=-1)],
    "not a whole number of 32 bits": [{"name": "a", "properties": {"priority.offset": 2**31}}],
    "'fense' is not one of": [{"name": "a", "properties": {"preemption.policy": "fense"}}],
    "root.queues: expected a list": {"name": "a"},
    "root.a.maxApplications: there is no such key; did you mean 'maxapplications'?": [
        {"name": "a", "maxApplications": 1}
    ],
    "root.a.maxapplications: '-1' is not a whole number": [{"name": "a", "maxapplications": -1}],
    "root.a.submitacl: expected users, one space": [{"name": "a", "submitacl": "ann, bob"}],
    "root.a.limits[0]: it names no user": [{"name": "a", "limits": [{"maxapplications": 1}]}],
    "root.a.limits[0]: it has neither": [{"name": "a", "limits": [{"users": ["ann"]}]}],
    "user 'ann' already has a limit": [
        {"name": "a", "limits": 2 * [{"users": ["ann"], "maxapplications": 1}]}
    ],
    "childtemplate.resources.guaranteed: it is 2": [
        {"name": "a", "parent": True, "childtemplate": {"resources": queue(guaranteed=2, max=1)["resources"]}}
    ],
    "'lifo' is not one of": [{"name": "a", "properties": {"application.sort.policy": "lifo"}}],
    "placementrules[0].name: 'label' is not one of": ruled(name="label"),
    "a tag rule needs a value": ruled(name="tag"),
    "'team' is not one of the tags": ruled(name="tag", value="team"),
    "there is no queue root.b, and create is not true": ruled(name="fixed", value="b"),
    "parent: root.a is a leaf": ruled(name="user", parent={"name": "fixed", "value": "a"}),
    "root is not a leaf": ruled(name="fixed", value="root"),
    "can have no parent": ruled(name="fixed", value="root.a", parent={"name": "user"}),
    "filter.users: 'a(' is not a regular expression": ruled(name="user", filter={"users": ["a("]}),
    "[:alpha:] are not supported": ruled(name="user", filter={"groups": ["[[:alpha:]]"]}),
    "usergroupresolver.type: this is not supported": queues_yaml(
        [queue()], usergroupresolver={"type": "ldap"}
    ),
    "quotapreemptionenabled: this is not": queues_yaml(
        [queue()], preemption={"quotapreemptionenabled": True}
    ),
    "'-1' is not a number": queues_yaml([queue()], nodesortpolicy={"resourceweights": {"vcore": -1}}),
    "there is no partition": "# nothing",
    "line 2: not YAML": "partitions:\n\t- a",
    "control characters are not allowed": "partitions: \0",
    "line 2: the key 'partitions' appears twice": "partitions: []\npartitions: [a]",
    "a second document": "a: 1\n---\nb: 2",
    "larger than 1 MiB": "#" * (2**20 + 1),
    "line 1: nested more than 100": "[" * 101 + "]" * 101,
    "line 100: nested more than 100": "a0: &a0 []\n"
    + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(199)),
    "no anchor before it": "partitions: &a [*a]",
    "what aliases repeat": "a0: &a0 [x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_file_is_refused_with_its_place_and_cause(message):
    fault = FAULTS[message]
    with pytest.raises(InvalidFieldError, match=re.escape(message)):
        read_layout(fault if isinstance(fault, str) else queues_yaml(fault))


def settings_naming(folder, content):
    (folder / "config.yaml").write_text("yunikorn: {queuesFile: queues.yaml}")
    if content is not None:
        (folder / "queues.yaml").write_bytes(content)
    return load_settings(folder / "config.yaml", policy=None, scheduler_name=None, warn=print)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_settings_carry_the_text_of_the_named_file(tmp_path, encoding):
    settings = settings_naming(tmp_path, TYPICAL.replace("\n", "\r\n").encode(encoding))
    assert read_layout(settings.yunikorn.queues) == read_layout(TYPICAL)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "queues.yaml"), (TYPICAL.replace("1Gi", "1GB").encode(), "queues.yaml: line 15")],
)
def test_a_fault_in_the_named_file_names_that_file(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        settings_naming(tmp_path, content)


def compressed(text):
    return base64.b64encode(gzip.compress(text.encode())).decode()


@pytest.mark.parametrize(
    "document",
    [
        config_map(TYPICAL),
        config_map(TYPICAL)["data"],
        config_map("overruled") | {"binaryData": {"queues.yaml.gz": compressed(TYPICAL)}},
    ],
)
def test_the_named_file_may_hold_the_queues_in_a_config_map(tmp_path, document):
    assert settings_naming(tmp_path, json.dumps(document).encode()).yunikorn.queues == TYPICAL


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"binaryData": {"queues.yaml.gz": compressed("#" * 2**22)}}, "larger than 1 MiB"),
        ({"binaryData": {"queues.yaml.gz": compressed(TYPICAL)[:-20]}}, "compressed by gzip"),
        ({"binaryData": {"queues.yaml.gz": "plain text é"}}, "compressed by gzip"),
        ({"binaryData": {"queues.yaml.gz": compressed("partitions: 3")}}, "queues.yaml.gz: line 1"),
        ({"data": {"service.policyGroup": "other"}}, "service.policyGroup: only the queues in queues.yaml"),
    ],
)
def test_a_config_map_whose_queues_cannot_be_read_is_rejected(fields, message):
    with pytest.raises(ValueError, match=message):
        Scenario().add(config_map(TYPICAL) | fields)


def queue_given(scenario, name):
    scenario.add(pod(name, labels={"queue": "a"}))
    return next(each.queue for each in scenario.run() if isinstance(each, Admit))


def test_a_config_map_overrules_the_file_while_it_exists_and_only_from_the_chosen_namespace():
    scenario = Scenario({"yunikorn": {"queues": queues_yaml([queue("default")])}})
    scenario.add(node("n", cpu=1), config_map(queues_yaml([queue("a")]), namespace="tenant"))
    with pytest.warns(UserWarning, match="'tenant' is ignored, as yunikorn.namespace is 'yunikorn'"):
        assert queue_given(scenario, "first") == "root.default"
    scenario.add(config_map(queues_yaml([queue("a")])))
    assert queue_given(scenario, "second") == "root.a"
    scenario.delete("ConfigMap", "yunikorn/yunikorn-configs")
    assert queue_given(scenario, "third") == "root.default"


def test_yunikorn_configs_overrules_yunikorn_defaults_only_while_it_has_queues():
    scenario = Scenario()
    scenario.add(node("n", cpu=1), config_map(queues_yaml([queue("a")])))
    scenario.add(config_map(queues_yaml([queue("default")]), "yunikorn-defaults"))
    assert queue_given(scenario, "first") == "root.a"
    scenario.add(config_map("") | {"data": {"log.level": "DEBUG"}})
    assert queue_given(scenario, "second") == "root.default"


@pytest.mark.parametrize(("partition", "engine"), [(True, True), (False, True), (True, False)])
def test_either_switch_turns_preemption_off(partition, engine):
    text = queues_yaml([queue("a", guaranteed=1), queue("b")], preemption={"enabled": partition})
    scenario = Scenario({"yunikorn": {"queues": text}, "preemption": {"enabled": engine}})
    scenario.add(node("n", cpu=1), pod("old", cpu=1, node="n", labels={"queue": "b"}))
    scenario.add(pod("new", cpu=1, labels={"queue": "a"}))
    assert any(isinstance(each, Evict) for each in scenario.run(60)) == (partition and engine)


@pytest.mark.parametrize("flaw", [{}, {"labels": {"a": []}}])
@pytest.mark.parametrize("name", ["yunikorn-configs", "database"])
def test_decoding_keeps_only_the_queues_of_the_one_config_map(name, flaw):
    manifest = config_map("hunter2" if name == "database" else "partitions: []", name)
    manifest["data"]["password"] = "hunter2"
    manifest["binaryData"] = {"key": "hunter2"}
    manifest["metadata"] |= {"annotations": {} if flaw else {"copy": "hunter2"}} | flaw
    for document in (
        manifest,
        {"type": "MODIFIED", "object": manifest},
        {"kind": "List", "items": [manifest]},
    ):
        [(_, event)] = decode_body(json.dumps(document).encode())
        assert isinstance(event, Skipped) == (name == "database")
        assert b"hunter2" not in msgspec.json.encode(event)
