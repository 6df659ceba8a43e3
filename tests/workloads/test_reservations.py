"""The room that is held for a workload while its victims leave."""

import pytest

from tests.scenarios.races.ways import Gang, Plain, Queued
from tests.scenarios.runner import headline


@pytest.mark.parametrize(
    ("way", "subjects"),
    [
        (Plain, ["mid"]),
        (Queued, ["mid"]),
        (Queued, ["high"]),
        (Gang, ["mid"]),
        (Gang, ["high"]),
        (Gang, ["mid", "high"]),
    ],
)
def test_a_preemptor_is_not_bound_only_to_be_evicted_for_a_pod_that_was_waiting(way, subjects):
    script = way({"subject": subjects, "manual": ["Evict"]}, [])
    script.do_add({"Node a": {"cpu": 4}, "Pod low": {"cpu": 2, "node": "a"}})
    script.do_add({"Pod mid": {"cpu": 3, "priority": 5}})
    script.do_run(0)
    script.do_add({"Pod high": {"cpu": 2, "priority": 9}})
    script.do_run(0)
    script.do_delete("Pod low")
    script.do_run(0)
    decisions = list(map(headline, script.scenario.decisions))
    assert [each for each in decisions if each.startswith("Evict")] == ["Evict low a for mid"]
    script.check_placed({"high": "a", "mid": None})


@pytest.mark.parametrize("way", [Queued, Gang])
def test_a_higher_priority_that_has_another_node_leaves_the_room_alone(way):
    script = way({"subject": ["mid"], "manual": ["Evict"]}, [])
    script.do_add({"Node a": {"cpu": 8}, "Pod low": {"cpu": 1, "node": "a"}})
    script.do_add({"Node b": {"cpu": 2}, "Pod other": {"cpu": 1, "priority": 9, "node": "b"}})
    script.do_add({"Pod mid": {"cpu": 8, "priority": 5}})
    script.do_run(0)
    script.do_add({"Pod high": {"cpu": 1, "priority": 9}})
    script.do_run(0)
    script.do_delete("Pod low")
    script.do_run(0)
    script.check_placed({"high": "b", "mid": "a"})
