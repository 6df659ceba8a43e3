"""After a run of equal pods, most plugins are not asked about the next. Whatever differs must still count."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper

AWAY_FROM_DB = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "db"}}}
        ]
    }
}
NEWS = {
    "nothing": ([], "a"),
    "a soft taint": ([node("a", cpu=64, labels={"zone": "1"}, taints=["old:PreferNoSchedule"])], "b"),
    "another pod's anti-affinity": ([pod("guard", node="a", affinity=AWAY_FROM_DB)], "b"),
}


@pytest.mark.parametrize("news", NEWS)
def test_the_next_replica_sees_what_has_changed(news):
    events, expected = NEWS[news]
    stepper = Stepper(node("a", cpu=64, labels={"zone": "1"}), node("b", cpu=2, labels={"zone": "2"}))
    stepper.send(*(pod(f"web-{index}", cpu=1) for index in range(4)))
    assert {each["node"] for each in stepper.run()} == {"a"}
    stepper.send(*events, pod("db", cpu=1, labels={"app": "db"}))
    assert [each["node"] for each in stepper.run()] == [expected]
