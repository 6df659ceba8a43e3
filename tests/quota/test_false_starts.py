"""Whatever keeps a workload from starting, only so many are evicted for it."""

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Bind, Evict
from tests.support.queues import COUNT, GROUP


def run_refusing_the_gang(scenario, seconds):
    for _ in range(seconds // 5):
        seen = len(scenario.decisions)
        scenario.run(5)
        for bind in (each for each in scenario.decisions[seen:] if isinstance(each, Bind)):
            (scenario.refuse if bind.pod.startswith("default/big") else scenario.carry_out)(bind)


def test_a_gang_whose_binds_are_all_refused_preempts_three_times_and_then_waits_for_free_room():
    scenario = Scenario({"quota": {"gangTimeoutSeconds": 12}}, manual=["Bind"])
    for name in "ab":
        low = pod(f"low-{name}", cpu=2, node=name, owner="ReplicaSet/low", terminationGracePeriodSeconds=0)
        member = pod(f"big-{name}", cpu=2, priority=9, labels={GROUP: "big"}, annotations={COUNT: "2"})
        scenario.add(node(name, cpu=2), low, member)
    run_refusing_the_gang(scenario, 900)
    assert sum(isinstance(each, Evict) and each.reason == "Preempted" for each in scenario.decisions) == 6
    quota = scenario._simulation.engine.view.quota
    view = quota.view(quota.named("default/big"))
    assert (view.short, "3 times" in view.message) == ("start", True)

    seen = len(scenario.decisions)
    scenario.add(node("c", cpu=4))
    scenario.run()
    assert [each.node for each in scenario.decisions[seen:] if isinstance(each, Bind)] == ["c", "c"]
