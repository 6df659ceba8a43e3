import codecs
import copy
import json
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roadstead.wire import Input, Skipped, Unreadable, decode_body, decode_exact, decode_line, decode_value
from roadstead.wire.times import time_at, unix_ms
from roadstead_schemas.events import Added, Deleted, Refused, Relist
from tests.support import workloads

POD = workloads.pod("p", "web", **workloads.constraints("affinity", "web"))
NODE = workloads.node(0)
SECRET = "hunter2-planted"


def added(manifest, change="ADDED"):
    return {"type": change, "object": manifest}


def decode(value):
    return decode_line(json.dumps(value).encode())


def names(events):
    return [event.object.metadata.name for event in events]


def pod_with(**parts):
    return {"kind": "Pod", "metadata": {"name": "p"}} | parts


@pytest.mark.parametrize("value", [added(POD), POD, added(NODE, "DELETED"), {"type": "SYNCED", "id": "r"}])
def test_clean_input_stays_on_the_fast_path_and_the_slow_path_agrees(value):
    assert [decode_exact(json.dumps(value).encode())] == decode_value(value)


@pytest.mark.parametrize(
    "value",
    [
        [POD, added(NODE)],
        {"kind": "List", "items": [POD, NODE]},
        added({"kind": "List", "items": [POD, {"kind": "List", "items": [NODE]}]}),
        [{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "p"}}]}, NODE],
    ],
)
def test_lists_mean_their_items(value):
    assert names(decode(value)) == ["p", "node-0"]


def test_scalars_are_read_as_their_author_meant_them():
    text = b"""{"kind": "Pod", "metadata": {"name": 7, "uid": null,
        "labels": {"v": 1.10, "on": true, "e": null}},
        "spec": {"priority": "5", "hostNetwork": "True", "tolerations": null, "containers": [null]}}"""
    [event] = decode_line(text)
    assert event.object.metadata.name == "7"
    assert event.object.metadata.labels == {"v": "1.10", "on": "true", "e": ""}
    assert (event.object.spec.priority, event.object.spec.host_network) == (5, True)


def test_signals_are_mended_too():
    assert decode({"type": "REFUSED", "epoch": 12, "seq": "17"}) == [Refused(epoch="12", seq=17)]
    assert decode({"type": "RELIST", "id": 1, "kinds": ["Pod"]}) == [Relist(id="1", kinds=("Pod",))]


def test_a_foreign_kind_is_skipped_and_keeps_its_time():
    longhorn = NODE | {"apiVersion": "longhorn.io/v1beta2"}
    assert decode(added(longhorn)) == decode(longhorn) == [Skipped("Node")]
    secret = added({"kind": "Secret", "type": "Opaque"}) | {"at": "2026-01-01T00:00:05Z"}
    assert decode(secret) == [Skipped("Secret", datetime(2026, 1, 1, 0, 0, 5, tzinfo=UTC))]


@pytest.mark.parametrize(
    ("value", "path", "cause"),
    [
        (added(pod_with(spec={"priority": "high"})), "object.spec.priority", "expected `int | null`"),
        (pod_with(spec={"containers": [{}, 3]}), "spec.containers[1]", "expected `object`"),
        (
            {"kind": "List", "items": [{"kind": "Pod", "metadata": {}}]},
            "items[0].metadata.name",
            "is missing",
        ),
        (pod_with(spec={"overhead": {"a": 1, "b": [], "c": None}}), "spec.overhead.b", "got `array`"),
        (
            pod_with(spec={"containers": [{}, {"resources": {"limits": {"a": 1, "b": 2, "c": None}}}]}),
            "spec.containers[1].resources.limits.c",
            "got `null`",
        ),
        (added(POD) | {"at": "noon"}, "at", "invalid RFC3339"),
        (added(POD, "added"), "type", "'added' is not one of ADDED"),
        ({"type": "ADDED"}, "object", "expected a Kubernetes object"),
        ({"type": "REFUSED", "epoch": "e"}, "", "missing required field `seq`"),
        ({"name": "p"}, "", "has neither"),
        (3, "", "expected an event"),
    ],
)
def test_a_bad_event_names_its_field_and_cause(value, path, cause):
    [event] = decode(value)
    assert event.path == path
    assert cause in event.cause


def test_a_bad_pod_still_says_where_it_runs_and_its_deletion_counts():
    broken = pod_with(spec={"nodeName": "n", "priority": "high"})
    [unreadable] = decode(added(broken))
    assert unreadable.remains.object.spec.node_name == "n"
    assert [type(event) for event in decode(added(broken, "DELETED"))] == [Deleted]


@pytest.mark.parametrize("priority", [1, "1", "unreadable"])
def test_secrets_do_not_survive_decoding(priority):
    container = {"env": [{"name": "KEY", "value": SECRET}], "args": [SECRET], "command": [SECRET]}
    metadata = {"name": "p", "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}}
    events = decode(pod_with(metadata=metadata, spec={"containers": [container], "priority": priority}))
    assert SECRET.encode() not in msgspec.json.encode(events)


def test_a_bad_line_spares_its_neighbours():
    body = b"\n".join([b'{"type": "ADD', json.dumps(POD).encode(), b"", b"\xff", json.dumps(NODE).encode()])
    decoded = [(line, type(event)) for line, event in decode_body(body)]
    assert decoded == [(1, Unreadable), (2, Added), (4, Unreadable), (5, Added)]


@pytest.mark.parametrize(
    "body",
    [
        json.dumps([POD, NODE], indent=2).encode(),
        f"[\n{json.dumps(POD)},\n{json.dumps(NODE)}\n]".encode(),
        codecs.BOM_UTF8 + f"{json.dumps(POD)}\r\n\r\n{json.dumps(NODE)}\r\n".encode(),
        f"{json.dumps(POD)}\n{json.dumps(NODE)}".encode("utf-16"),
    ],
    ids=["pretty", "array", "windows", "utf-16"],
)
def test_a_body_is_one_value_or_json_lines(body):
    assert names(event for _, event in decode_body(body)) == ["p", "node-0"]


@pytest.mark.parametrize(
    "body", [b"[" * 100_000, b'{"kind": "List", "items": [' * 400 + b"]}" * 400], ids=["arrays", "lists"]
)
def test_deep_nesting_is_refused(body):
    [(_, event)] = decode_body(body)
    assert event.cause == "nested too deeply"


def test_a_time_with_no_zone_is_utc():
    assert time_at(unix_ms(datetime.fromisoformat("2026-01-01T00:00:00.250"))).isoformat() == (
        "2026-01-01T00:00:00.250000+00:00"
    )


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["kind", "name", "x"]), inner)
    ),
    max_leaves=4,
)


def slots_in(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(child, dict | list):
            yield from slots_in(child)


def assert_storable(decoded):
    """Whatever is decoded goes to the journal, and must come back from it."""
    for _, event in decoded:
        assert type(msgspec.json.decode(msgspec.json.encode(event), type=Input)) is type(event)


@settings(max_examples=300, deadline=None)
@given(st.data())
def test_any_mangled_field_gives_one_event_or_one_fault(data):
    event = copy.deepcopy(added(data.draw(st.sampled_from([POD, NODE]))) | {"at": "2026-01-01T00:00:00Z"})
    parent, key = data.draw(st.sampled_from(list(slots_in(event))))
    parent[key] = data.draw(JSON_VALUES)
    decoded = decode_body(json.dumps(event).encode())
    assert len(decoded) == 1
    assert_storable(decoded)


@settings(max_examples=300, deadline=None)
@given(st.integers(0, 600), st.integers(0, 20), st.binary(max_size=6))
def test_mangled_bytes_never_harm_the_next_line(start, length, noise):
    text = json.dumps(added(POD)).encode()
    first, last = json.dumps(added(NODE)).encode(), b'{"type": "SYNCED", "id": "r"}'
    decoded = decode_body(b"\n".join([first, text[:start] + noise + text[start + length :], last]))
    assert decoded[-1][1].id == "r"
    assert_storable(decoded)


@pytest.mark.parametrize(
    "bad", [b"\0", b"x\0", codecs.BOM_UTF8 + b'{"kind": "Node", "metadata": {"name": "\xe9"}}']
)
def test_a_line_that_is_not_text_spoils_only_itself(bad):
    [(_, first), (_, second)] = decode_body(bad + b"\n" + json.dumps(NODE).encode())
    assert isinstance(first, Unreadable)
    assert second.object.metadata.name == NODE["metadata"]["name"]
