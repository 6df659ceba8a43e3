import codecs
import gzip
import json
import os
import sys

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadstead.manifests import ManifestError, opening, read_events
from roadstead.wire import decode_value
from tests.support import workloads

OBJECTS = [workloads.node(0), workloads.pod("p", 'we}b "é" \\')]
EVENTS = [{"type": "ADDED", "object": manifest} for manifest in OBJECTS]
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)

LOG = "==== {} logs for container main of pod default/p ====\n"

FORMS = {
    "lines": LINES,
    "bare lines": "\n".join(map(json.dumps, OBJECTS)),
    "lines with comments": "# nodes first\n\n" + LINES.replace("\n", "\n// a {\n\n"),
    "one line": "".join(map(json.dumps, EVENTS)),
    "array": json.dumps(EVENTS, indent=2),
    "array of lines": "[\n" + ",\n".join(map(json.dumps, EVENTS)) + "\n]",
    "kubectl json": json.dumps(LIST, indent=4),
    "kubectl watch": "\n".join(json.dumps(event, indent=4) for event in EVENTS),
    "kubectl yaml": yaml.safe_dump(LIST, allow_unicode=True),
    "documents": "# a comment\n---\n---\n" + yaml.safe_dump_all(OBJECTS) + "---\n",
    "yaml events": yaml.safe_dump(EVENTS),
    "flow yaml": yaml.safe_dump_all(OBJECTS, default_flow_style=True),
    "json documents": "\n---\n".join(json.dumps(manifest, indent=1) for manifest in OBJECTS),
}
SAVINGS = {
    "utf-8": str.encode,
    "windows": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "carriage returns": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "unmarked utf-16": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def names(located):
    return [each.event.object.metadata.name for each in located]


def node_at(name, second=None):
    at = {} if second is None else {"at": f"2026-01-01T00:00:{second:02}Z"}
    return json.dumps({"type": "ADDED", "object": {"kind": "Node", "metadata": {"name": name}}} | at) + "\n"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike_however_it_is_saved(read, form):
    for saving, save in SAVINGS.items():
        assert [each.event for each in read(save(FORMS[form]))] == decode_value(EVENTS), saving


def test_yaml_scalars_keep_their_spelling(read):
    [located] = read("""
        kind: Pod
        metadata:
          name: 010
          labels: {version: 1.10, country: no, day: 2026-01-01, time: 12:30, count: 3, 7: True, empty: }
        spec: {hostNetwork: yes, overhead: {cpu: 0.10, memory: 1e3}}
    """)
    pod = located.event.object
    assert pod.metadata.name == "010"
    assert list(pod.metadata.labels.values()) == ["1.10", "no", "2026-01-01", "12:30", "3", "True", ""]
    assert pod.spec.host_network is True
    assert pod.spec.overhead == {"cpu": "0.10", "memory": "1e3"}


def test_anchors_and_merges(read):
    first, second = read("""
        - &node {kind: Node, metadata: {name: a}, status: {capacity: {cpu: 4}}}
        - {<<: *node, metadata: {name: b}}
    """)
    assert names([first, second]) == ["a", "b"]
    assert second.event.object.status.capacity == {"cpu": 4}


def test_generate_name_draws_a_new_name_each_time(read):
    pod = json.dumps({"kind": "Pod", "metadata": {"generateName": "job-"}}) + "\n"
    assert sorted(names(read(pod * 2, pod))) == ["job-00001", "job-00002", "job-00003"]


def test_timed_files_are_merged_and_untimed_ones_follow(read):
    files = node_at("a") + node_at("c", 2) + node_at("d"), node_at("b", 1) + node_at("e", 3), node_at("f")
    assert names(read(*files)) == list("abcdef")


def test_a_folder_means_its_files(tmp_path):
    for name in ("b.yaml", "a.json", "README.md"):
        (tmp_path / name).write_text(node_at(name))
    assert names(read_events([tmp_path], pytest.fail)) == ["a.json", "b.yaml"]


def test_subfolders_follow_once_each_unless_hidden(tmp_path):
    root = tmp_path / "root"
    for name in (
        "root/z.json",
        "root/a/b/c.yml",
        "root/d.json/e.json",
        "root/..data/z.json",
        "outside/f.json",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(node_at(name[name.rindex("/") + 1]))
    (root / "a/loop").symlink_to(root)
    (root / "link").symlink_to(tmp_path / "outside")
    assert names(read_events([root], pytest.fail)) == list("zcef")


@pytest.mark.parametrize("form", ["kubectl watch", "json documents", "documents"])
def test_a_dumps_logs_are_passed_over_whatever_they_hold(read, form):
    other_end = LOG.format("END").replace("main", "other")
    log = (LOG.format("START") + node_at("logged") + other_end).encode() + b"\xff\0 {"
    dump = FORMS[form].encode() + b"\n" + log + LOG.format("END").encode() + FORMS[form].encode()
    assert [each.event for each in read(dump)] == decode_value(EVENTS) * 2


@pytest.mark.parametrize(
    ("start", "run"), [(b'{"a": "', b"x"), (b"a: ", b"x"), (b"", b"\n"), (b"[\n", b" "), (b"a:\n", b"- b\n")]
)
def test_a_gzip_bomb_is_refused(read, start, run):
    with pytest.raises(ManifestError, match=r"^input: expands more than 300 times"):
        read(gzip.compress(start) + gzip.compress(run * (2**22 // len(run))) * 768)


def test_manifests_that_are_all_alike_are_no_gzip_bomb(read, monkeypatch):
    monkeypatch.setattr(opening, "_HARMLESS_BYTES", 0)
    pods = "".join(json.dumps(workloads.pod(f"p-{n}", "web")) + "\n" for n in range(5000))
    assert len(read(gzip.compress(pods.encode()))) == 5000


@pytest.mark.parametrize(
    ("start", "run", "message"),
    [
        ('{"a": "', "x", "input:1: this line is longer than 1 MiB"),
        ('{"a": [\n', f'"{"x" * 1020}",\n', "input:1025: the document is larger than 1 MiB"),
        ("a:\n", f"- {'x' * 1021}\n", "input:1025: the document is larger than 1 MiB"),
    ],
    ids=["line", "json", "yaml"],
)
def test_text_past_a_limit_is_refused(read, monkeypatch, start, run, message):
    monkeypatch.setattr(opening, "_MAX_LINE_MIB", 1)
    monkeypatch.setattr(opening.joined, "__defaults__", (1,))
    with pytest.raises(ManifestError, match=message):
        read((start + run * (2**21 // len(run))).encode())


def test_standard_input_is_read_as_it_comes(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as producer:
        monkeypatch.setattr(sys, "stdin", stdin)
        events = read_events(["-"], pytest.fail)
        for event in EVENTS:
            print(json.dumps(event, indent=4), file=producer, flush=True)
            assert [next(events).event] == decode_value(event)


def test_skipped_kinds_and_empty_files_are_warned_of(read, warnings):
    read("kind: ConfigMap\n---\nkind: pod\n---\nkind: ConfigMap\n", "# nothing\n")
    skipped = "skipped kinds that scheduling does not read: 2 ConfigMap, 1 pod (did you mean Pod?)"
    assert warnings == ["1input: is empty", skipped]


@pytest.mark.parametrize(
    ("kind", "meant"),
    [
        ("JOBSET", "JobSet"),
        ("list", "List"),
        ("Node.", "Node"),
        ("\uff30od", "Pod"),
        ("Cluster Queue", "ClusterQueue"),
    ],
)
def test_a_skipped_kind_that_is_one_of_ours_misspelt_is_told_so(read, warnings, kind, meant):
    read(json.dumps({"kind": kind}))
    assert warnings == [f"skipped kinds that scheduling does not read: 1 {kind} (did you mean {meant}?)"]


@pytest.mark.parametrize(
    ("opening", "path"),
    [
        ("kind: Pod\nspec:\n", "spec"),
        ("kind: Deployment\nspec:\n template:\n  spec:\n", "spec.template.spec"),
        (
            "kind: RayCluster\nspec:\n headGroupSpec:\n  template:\n   spec:\n",
            "spec.headGroupSpec.template.spec",
        ),
    ],
)
def test_a_forgotten_amount_is_reported_with_its_resource_and_line(read, opening, path):
    text = (
        f"metadata: {{name: a}}\n{opening}    overhead:\n     cpu: 1\n     nvidia.com/gpu:\n     memory: 1\n"
    )
    with pytest.raises(ManifestError) as raised:
        read(text)
    assert f"input:{len(text.splitlines()) - 1}: " in str(raised.value)
    assert f" {path}.overhead.nvidia.com/gpu: expected" in str(raised.value)


BAD_LIST = {"kind": "List", "items": [OBJECTS[0], {"kind": "Pod", "metadata": {"name": "p"}, "spec": []}]}
BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
SMALL_BOMB = "kind: Other\n" + "".join(BOMB.splitlines(keepends=True)[:7])
FAULTS = {
    "cut line": (LINES + LINES[:40] + "\n" + LINES, "input:3: not JSON"),
    "cut file": (
        LINES + '{"type": "ADDED",\n"object": {',
        "input:3: not JSON: the value that starts here is",
    ),
    "comma": (
        '{\n"kind": "Pod"\n"metadata": {}\n}',
        "input:3: not JSON: expecting ',' delimiter at column 1",
    ),
    "text": (LINES + "Error from server\n", "input:3: not JSON: expecting value"),
    "not a number": ('{"kind": "Pod",\n"x": NaN}', "input:2: not JSON: invalid character"),
    "no-break space": (
        "kind:\xa0Pod\nmetadata: {}\n",
        "input:2: not YAML: mapping values are not allowed in this context; this line or the one before has",
    ),
    "fence": ("```yaml\nkind: Pod\n```\n", "input:1: this line is a Markdown fence"),
    "surrogate": ('{"kind": "Pod", "metadata": {"name": "\\ud800"}}', "input:1: not JSON"),
    "field": (LINES + json.dumps(BAD_LIST["items"][1]), "input:3: Pod p: spec: expected `object`"),
    "json item": (json.dumps(BAD_LIST, indent=1), "input:32: Pod p: items[1].spec: expected `object`"),
    "yaml item": ("# é\n---\n" + yaml.safe_dump(BAD_LIST), "input:20: Pod p: items[1].spec: expected"),
    "no name": ("kind: Node\n---\nkind: Pod\n", "input:1: Node: object missing required field `metadata`"),
    "tab": ("kind: Pod\nmetadata:\n\tname: p\n", "input:3: not YAML: this line is indented with a tab"),
    "no separator": (
        "kind: Pod\nspec: {}\nkind: Node\n",
        "input:3: the key 'kind' appears twice; is a `---`",
    ),
    "template": ("kind: Pod\nmetadata:\n  name: {{ name }}\n", "input:3: a key must be plain text"),
    "alias": ("kind: &a [*a]\n", "input:1: the alias 'a' has no anchor"),
    "bomb": (BOMB, "input:8: more than 5,000,"),
    "bombs": (f"{SMALL_BOMB}---\n" * 10, "input:35: more than 5,00"),
    "cp1252": (LINES.encode("cp1252"), "input:2: this line is not UTF-8 text: save the file as UTF-8"),
    "cut utf-16": (LINES.encode("utf-16")[:-1], "input: is not valid UTF-16"),
    "after comments": ("# a\n\nkind: Pod\nspec: [\n}", "input:5: not YAML"),
    "cut log": (LINES + LOG.format("START"), "input:3: the log that starts here has no end"),
    "deep yaml": ("a: " + "[" * 200, "input:1: nested more than 100"),
    "deep json": ("[" * 100_000, "input:1: nested too deeply"),
    "table": ("NAME READY\nweb 1/1\n", "input:1: expected an event or a Kubernetes object"),
    "control": ("kind: Pod\nx: \x07\n", "input:2: not YAML: control characters"),
    "binary": (b"\x7fELF\xff\0\0", "input:1: this line is not UTF-8 text"),
    "zip": (b"PK\x03\x04...", "input: is a zip archive"),
    "cut gzip": (gzip.compress(LINES.encode())[:-9], "input: the gzip stream is damaged or cut short"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_file_gives_name_line_and_cause(read, fault):
    content, message = FAULTS[fault]
    with pytest.raises(ManifestError) as raised:
        read(content)
    assert str(raised.value).startswith(message)


def test_a_missing_file_is_named():
    with pytest.raises(ManifestError, match=r"^absent.yaml: no such file"):
        list(read_events(["absent.yaml"], pytest.fail))


@settings(max_examples=300, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(list(FORMS)), st.integers(0, 700), st.integers(0, 30), st.binary(max_size=4))
def test_a_mangled_file_is_read_or_refused_by_name(read, form, start, length, noise):
    text = FORMS[form].encode()
    try:
        outcome = [each.file for each in read(text[:start] + noise + text[start + length :])]
    except ManifestError as error:
        outcome = [str(error).partition(":")[0]]
    assert set(outcome) <= {"input"}
