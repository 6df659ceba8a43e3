from pathlib import Path

import pytest

from tests.oracle.devices.check import faults_in

RECORDINGS = sorted((Path(__file__).parent / "recordings").glob("*.events.jsonl.gz"))


@pytest.mark.parametrize(
    "events",
    [pytest.param(one, marks=[pytest.mark.slow] * (index % 8 > 0)) for index, one in enumerate(RECORDINGS)],
    ids=lambda events: events.name.partition(".")[0],
)
def test_every_probe_agrees_with_kube_scheduler(events):
    faults = faults_in(events)
    assert len(faults) == 15
    assert {pod: fault for pod, fault in faults.items() if fault} == {}
