import pytest

from roadstead.testing import Scenario, manifest, node, pod


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_controller_that_shrinks_or_goes_takes_the_replacements_of_its_evicted_pods(kind):
    template = {"spec": pod("any", cpu=1)["spec"]}
    scenario = Scenario()
    scenario.add(node("a", cpu=2), manifest(kind, "web", spec={"replicas": 2, "template": template}))
    scenario.run()
    scenario.add(pod("urgent", cpu=2, priority=5, runs=50))
    scenario.run(100)
    first, _ = sorted(scenario.placements)
    assert first.endswith("-r1")

    scenario.update(manifest(kind, "web", spec={"replicas": 1}))
    assert list(scenario.placements) == [first]
    scenario.delete(kind, "web")
    assert scenario.placements == {}
