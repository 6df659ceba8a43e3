"""What `explain` and `status` tell of topology."""

import pytest

from roadstead.explain.domains import level_rows
from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.testing import pod
from tests.support import racks
from tests.support.racks import BLOCK, HOST, RACK, gang, request
from tests.support.stepper import Stepper
from tests.topology.test_requests import HYPERNODES, grouped, job, nodes, volcano

WIDER = f"require one {BLOCK}, not one {RACK}"


@pytest.mark.parametrize(
    ("objects", "name", "kind", "text"),
    [
        ([job("j", 3, request(RACK))], "j", "Job", WIDER),
        (gang("g", 3, request(RACK), cpu=1), "g-0", "Pod", WIDER),
        (gang("g", 4, request(RACK), cpu=1), "g-0", "Pod", f"only prefer one {RACK}"),
        ([racks.pod_group("g", 3, RACK), *grouped("g", 3)], "g-0", "PodGroup", WIDER),
        (
            [*HYPERNODES, *volcano(3, networkTopology={"highestTierAllowed": 1})],
            "v-0",
            "PodGroup",
            "allow tier 2",
        ),
    ],
)
def test_explain_offers_the_narrowest_level_that_would_do(objects, name, kind, text):
    elsewhere = racks.racked_node("z1", "annex", "z", cpu=1)
    stepper = Stepper(*racks.topology_queue(), *nodes(b=2, c=1), elsewhere, *objects)
    assert stepper.binds() == {}
    answer = explain_pod(stepper.engine, History(), f"default/{name}")
    assert "has 2" in answer.summary
    assert [(each.kind, each.text) for each in answer.fixes[0].changes] == [(kind, text)]
    assert explain_pod(stepper.engine, History(), f"default/{name}") == answer


def test_status_has_the_largest_gang_of_each_level():
    machines = [
        racks.racked_node(name, "hall", name[0], cpu=4, gpus=8) for name in ("a1", "a2", "a3", "b1", "b2")
    ]
    busy = [pod(f"on-{name}", gpus=1, node=name) for name in ("a1", "a2")]
    stepper = Stepper(racks.topology(), *machines, *busy)
    rows = [
        (row.level, row.domains, row.roomiest, row.nodes, row.gpus, row.cpu)
        for row in level_rows(stepper.engine.cluster)
    ]
    assert rows == [(BLOCK, 1, "hall", 3, 38, 20), (RACK, 2, "b", 2, 22, 12), (HOST, 5, "a3", 1, 8, 4)]
