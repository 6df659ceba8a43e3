import gzip
import json
import re
from pathlib import Path

import pytest

from roadstead.config import ConfigError, load_settings
from roadstead.engine import Engine
from roadstead.settings import Settings

MANUAL = Path(__file__).parents[2] / "docs/configuration.md"
CLEAN = """\
queue:
  initialBackoffSeconds: 0.5
  batchSize: 64
preemption:
  enabled: false
profiles:
  - schedulerName: "2024"
    plugins:
      - name: NodeResourcesFit
        args: {scoringStrategy: {resources: [{name: cpu, weight: 3}]}}
"""
AS_JSON = """{\n\t"queue": {"initialBackoffSeconds": 5e-1, "batchSize": 64.0},
	// As it was.
	"preemption": {"enabled": false},
\t"profiles": [{"schedulerName": "2024", "plugins": [{"name": "NodeResourcesFit",
\t\t"args": {"scoringStrategy": {"resources": [{"name": "cpu", "weight": 3}]}}}]}]\n}"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
        f"# Ours.\n---\n---\n{CLEAN}extenders:\n...\n",
        CLEAN.replace("64", '"64"').replace('"2024"', "2024").replace("false", "No").replace("3", "'3'"),
        AS_JSON,
    ],
    ids=["BOM", "UTF-16 and CRLF", "gzip", "empty documents and keys", "respelt", "JSON"],
)
def test_a_file_reads_the_same_however_it_is_saved(load, saved):
    settings = load(saved)
    assert (settings.queue.initial_backoff_seconds, settings.queue.batch_size) == (0.5, 64)
    assert settings == load(CLEAN)


def test_an_empty_file_gives_the_defaults_and_says_so(load, warnings):
    assert (load("# nothing yet\n"), warnings) == (Settings(), ["c.yaml: is empty, so the defaults apply"])


def with_plugin(text):
    return f"profiles:\n  - plugins:\n      - name: LowLoad\n      - {text}\n"


PLUGIN = "c.yaml:4: profiles[0].plugins[1]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "queue:\n  batchSise: 1",
            "c.yaml:2: queue.batchSise: there is no such key; did you mean 'batchSize'?",
        ),
        ("queue:\n  batch_size: 1", "did you mean 'batchSize'?"),
        ("policy: binpack", "c.yaml:1: policy: there is no such key; did you mean 'profiles[0].policy'?"),
        ("queue: {zzz: 1}", "the choices are batchSize, "),
        ("queue:\n  batchSize: 0", "c.yaml:2: queue.batchSize: expected `int` >= 1"),
        (
            "queue:\n  maxBackoffSeconds: 10s",
            "c.yaml:2: queue.maxBackoffSeconds: expected a number, not '10s'",
        ),
        (
            "queue: {initialBackoffSeconds: 20}",
            "queue.maxBackoffSeconds: it is less than the initial backoff",
        ),
        ("queue: [1]", "queue: expected keys with values, not a list"),
        ("- queue", "c.yaml:1: expected keys with values, not a list"),
        ("queue: {}\nqueue: {batchSize: 2}", "c.yaml:2: the key 'queue' appears twice"),
        ("queue:\n\tbatchSize: 2", "c.yaml:2: not YAML: this line is indented with a tab"),
        ("queue: {}\n---\nqueue: {}", "c.yaml:3: a second document starts here"),
        (
            "apiVersion: descheduler/v1alpha2\nkind:",
            "c.yaml:2: kind: is missing; a file with an apiVersion is",
        ),
        ("apiVersion: config.kueue.x-k8s.io/v1beta2", "c.yaml:1: kind: is missing"),
        ("kind: Config", "a kubeconfig goes after --kubeconfig"),
        ("kind: ConfigMap", "save the configuration in it as a file"),
        (
            "profiles: [{policy: binpak}]",
            "profiles[0].policy: there is no policy 'binpak'; did you mean 'binpack'?",
        ),
        (
            "profiles:\n  - {}\n  - {}",
            "c.yaml:3: profiles[1].schedulerName: two profiles are called 'roadstead'",
        ),
        ("extenders: [{urlPrefix: 'localhost:80'}]", "extenders[0].urlPrefix: expected a URL"),
        ("extenders: [{filterVerb: f}]", "extenders[0]: the key 'urlPrefix' is missing"),
        (
            with_plugin("name: Capasity"),
            f"{PLUGIN}.name: there is no plugin 'Capasity'; did you mean 'Capacity'?",
        ),
        (with_plugin("name: LowLoad"), f"{PLUGIN}.name: 'LowLoad' is listed twice"),
        (
            with_plugin("{name: Capacity, cuts: [3, 2, 1]}"),
            f"{PLUGIN}.cuts: the three cut points must be in rising",
        ),
        (with_plugin("{name: Capacity, cuts: [1, 2]}"), f"{PLUGIN}.cuts: expected 3 items, not 2"),
        (
            with_plugin("{name: NodeResourcesFit, args: {scoringStrategy: {typ: MostAllocated}}}"),
            f"{PLUGIN}.args.scoringStrategy.typ: there is no such key; did you mean 'type'?",
        ),
        (
            with_plugin("{name: NodeResourcesFit, args: {scoringStrategy: {type: mostallocated}}}"),
            "'mostallocated' is not allowed here; did you mean 'MostAllocated'?",
        ),
        (
            with_plugin(
                "{name: NodeResourcesFit, args: {scoringStrategy: {type: RequestedToCapacityRatio}}}"
            ),
            f"{PLUGIN}.args.scoringStrategy: this type needs requestedToCapacityRatio.shape",
        ),
        ("#" * 2**20 + "\n", "c.yaml:1: the document is larger than 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_place(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize(
    "name", ["Prerequisites", "UnreadablePods", "NodeResourcesFit", "GpuDevices", "VolumeBinding"]
)
def test_a_safety_filter_cannot_be_switched_off(load, name):
    with pytest.raises(ConfigError, match=re.escape(f"{PLUGIN}.filter: {name} keeps pods off")):
        load(with_plugin(f"{{name: {name}, filter: false}}"))


def test_flags_override_the_file(load):
    two = "profiles: [{schedulerName: a, policy: gpu}, {schedulerName: b}]"
    profiles = load(two, policy="binpack", scheduler_name="c").profiles
    assert [(each.scheduler_name, each.policy) for each in profiles] == [("c", "binpack"), ("b", "binpack")]
    with pytest.raises(ConfigError, match="--scheduler-name: another profile is already called 'b'"):
        load(two, scheduler_name="b")
    with pytest.raises(ConfigError, match="--policy: there is no policy 'pack'"):
        load(two, policy="pack")


def test_a_file_that_overrules_the_policy_flag_is_pointed_out(load, warnings):
    load(CLEAN, policy="binpack")
    assert warnings == ["c.yaml: NodeResourcesFit's scoringStrategy there overrules that of --policy binpack"]


def test_a_file_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml: no such file"):
        load_settings(tmp_path / "absent.yaml", policy=None, scheduler_name=None, warn=print)


def test_the_manuals_examples_load(load, warnings):
    examples = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert len(examples) >= 2
    assert all(load(example) != Settings() for example in examples)
    assert warnings == []


def test_an_entry_changes_only_what_it_sets(load):
    entry = "{name: NodeResourcesFit, args: {ignoredResourceGroups: [example.com]}}"
    placer = Engine(load(f"profiles: [{{policy: gpu, plugins: [{entry}]}}]")).parts.profiles._first
    assert "NodeResourcesFit" not in [slot.name for slot in placer.scorers]


def test_json_may_escape_a_character_as_a_surrogate_pair(load):
    name = "crew-\U0001f6a2 \\ud83d\\udea2"
    assert load(json.dumps({"profiles": [{"schedulerName": name}]})).profiles[0].scheduler_name == name


def test_a_slip_in_the_yaml_of_a_queues_file_is_named(load):
    Path("queues.yaml").write_text("partitions:\n\t- name: default\n")
    with pytest.raises(
        ConfigError, match=r"queues\.yaml: line 2: not YAML: this line is indented with a tab"
    ):
        load("yunikorn: {queuesFile: queues.yaml}")
