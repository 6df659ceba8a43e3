from pathlib import Path

import pytest
from msgspec.structs import replace

from roadstead_schemas.decisions import Bind
from tests.oracle.check import faults_in, mismatch
from tests.oracle.record import record
from tests.oracle.recording import Recording

RECORDINGS = Recording.all_under(Path(__file__).parent / "recordings")


def disagreements(recording):
    faults = faults_in(recording)
    assert faults, "the recording has no probes"
    return {pod: fault for pod, fault in faults.items() if fault}


@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_every_probe_agrees_with_kube_scheduler(recording):
    assert disagreements(recording) == {}


def test_the_recordings_have_every_kind_of_case():
    assert {recording.name.partition("-")[0] for recording in RECORDINGS} == {
        "place",
        "preempt",
        "spread",
        "volumes",
    }


def test_the_check_notices_each_way_to_be_wrong():
    scores = {"a": {"NodeResourcesFit": 90}, "b": {"NodeResourcesFit": 80}}
    expect = {"outcome": "Bind", "scores": scores}
    right = Bind(epoch="e", seq=1, at="", pod="default/web", uid=None, node="a", scores=scores)

    assert mismatch("default/web", expect, [right]) is None
    assert "not a best node" in mismatch("default/web", expect, [replace(right, node="b")])
    assert "feasible" in mismatch("default/web", expect, [replace(right, scores={"a": scores["a"]})])
    assert "b scores" in mismatch("default/web", expect, [replace(right, scores=scores | {"b": {}})])
    assert "once" in mismatch("default/web", expect, [right, right])
    assert "evicts" in mismatch("default/web", {"outcome": "Preempt", "victims": ["default/low"]}, [right])
    assert "expected" in mismatch("default/web", {"outcome": "Unschedulable", "message": "0/2"}, [right])


@pytest.mark.slow
def test_fresh_recordings_of_a_real_kube_scheduler_agree(tmp_path):
    assert [disagreements(recording) for recording in record(tmp_path, seed=5, count=6)] == [{}] * 6
