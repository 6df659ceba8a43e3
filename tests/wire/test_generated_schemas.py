import json
import runpy
from pathlib import Path

import jsonschema
import msgspec
import pytest

from roadstead_schemas.decisions import Bind, Evict
from tests.support import workloads

SCHEMAS = Path(__file__).parents[2] / "schemas"


def validator(name):
    schema = json.loads((SCHEMAS / "json" / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_the_generated_files_are_not_stale():
    generated = runpy.run_path(str(SCHEMAS / "generate.py"))["documents"]()
    stale = [path for path, text in generated.items() if (SCHEMAS / path).read_text() != text]
    assert not stale, "run `make schemas`"


@pytest.mark.parametrize("workload", ["affinity", "spread", "preempt"])
def test_the_event_schema_accepts_real_events(workload):
    events = validator("event")
    for event in workloads.events(workload, scale=0.003):
        events.validate(event)


@pytest.mark.parametrize(
    "event",
    [
        {"type": "ADDED"},
        {"type": "REFUSED", "epoch": "e", "seq": "seventeen"},
        {"type": "ADDED", "object": {"kind": "Pod", "metadata": {"name": "p"}, "spec": {"containers": 1}}},
    ],
)
def test_the_event_schema_refuses_bad_events(event):
    assert not validator("event").is_valid(event)


def test_the_decision_schema_describes_what_is_sent():
    stamp = {"epoch": "e", "seq": 1, "at": "2026-01-01T00:00:00Z", "pod": "a/b", "uid": None, "node": "n"}
    decisions = validator("decision")
    for decision in (Bind(**stamp, devices=(0, 1)), Evict(**stamp, reason="Preempted", beneficiary=None)):
        decisions.validate(json.loads(msgspec.json.encode(decision)))
    assert not decisions.is_valid(stamp | {"type": "Evict"})


def test_the_asyncapi_document_refers_only_to_what_exists():
    document = json.loads((SCHEMAS / "asyncapi.json").read_text())
    used = {operation["channel"]["$ref"] for operation in document["operations"].values()}
    assert used == {f"#/channels/{name}" for name in document["channels"]}
    for channel in document["channels"].values():
        assert all((SCHEMAS / each["payload"]["$ref"]).is_file() for each in channel["messages"].values())
