"""Alibaba's 2023 GPU cluster trace is not part of the project, so these tests skip without it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.audit import audit_replay

CANDIDATES = [folder / "shared/tools/alibaba_events.py" for folder in Path(__file__).parents]
CONVERTER = next((path for path in CANDIDATES if path.is_file()), None)

pytestmark = pytest.mark.skipif(CONVERTER is None, reason="the Alibaba trace is not beside this checkout")


def audit_trace(*flags, replay_flags=()):
    events = subprocess.check_output([sys.executable, CONVERTER, "timed", *flags])
    command = [sys.executable, "-m", "roadstead", "replay", "-", "--output", "json", *replay_flags]
    decisions = [json.loads(line) for line in subprocess.check_output(command, input=events).splitlines()]
    return audit_replay(map(json.loads, events.splitlines()), decisions), decisions


def rejected_in(decisions):
    return {decision["pod"] for decision in decisions if decision["type"] == "Unschedulable"}


def test_the_whole_trace_is_placed_soundly():
    audit, _ = audit_trace()
    assert audit.faults == []
    # Of its 8,152 pods, one is deleted in the second in which it arrives.
    assert audit.binds.total() == len(audit.binds) == 8151


@pytest.mark.slow
def test_on_twelve_nodes_no_pod_waits_while_it_fits():
    audit, decisions = audit_trace("--nodes", "12")
    assert audit.faults == []
    assert rejected_in(decisions)


@pytest.mark.slow
def test_on_a_crowded_cluster_pods_are_woken_in_the_second_that_they_fit(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("queue: {flushAfterSeconds: 0}")
    audit, decisions = audit_trace("--nodes", "7", replay_flags=("--config", config))
    assert audit.faults == []
    assert len(rejected_in(decisions) & audit.binds.keys()) > 100
