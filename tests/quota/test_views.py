"""What `explain` and `status` are told, and how much work a backlog costs."""

from roadstead.engine.snapshot.current import encode
from roadstead.quota.views import Holder, QuotaView, ShortView
from roadstead.testing import Scenario, node, pod
from tests.benchmarks.quota_cost import CLASSES, events
from tests.support.queues import QUEUE, kueue_object, queue_objects


def full_cohort():
    scenario = Scenario()
    scenario.add(node("n", cpu=100), kueue_object("ResourceFlavor", "std"))
    scenario.add(
        *queue_objects("a", {"std": 4}, cohortName="c"), *queue_objects("b", {"std": 2}, cohortName="c")
    )
    scenario.add(pod("holder", cpu=5, node="n", labels={QUEUE: "b"}), pod("lost", labels={QUEUE: "nowhere"}))
    scenario.add(*(pod(name, cpu=3, labels={QUEUE: "a"}) for name in ("first", "second")))
    scenario.run()
    return scenario, scenario._simulation.engine


def test_a_waiting_workload_is_told_who_is_ahead_and_who_holds_its_quota():
    _, engine = full_cohort()
    before = encode(engine.checkpoint())
    quota = engine.view.quota
    view = quota.view(quota.named("default/second"))
    assert (view.queue, view.state, view.position, view.ahead) == ("a", "inadmissible", 2, ["default/first"])
    assert view.shortfalls == [
        ShortView("std", "cpu", 3000, 2000, [Holder("Pod", "default/holder", "b", 0, 5000)])
    ]
    assert encode(engine.checkpoint()) == before
    assert quota.view(quota.named("default/lost")).state == "unqueued"
    assert quota.named("default/unknown") is None
    assert engine.missing_references() == ["LocalQueue default/nowhere"]


def test_the_tree_is_listed_with_its_usage():
    _, engine = full_cohort()
    views = {view.name: view for view in engine.quota.queues() if view.policy == "kueue"}
    assert [(view.name, view.parent) for view in views.values()] == [("c", None), ("a", "c"), ("b", "c")]
    assert views["c"].quotas == [QuotaView("std", "cpu", 6000, 5000, 0, 6000, 1000, 6000, 0)]
    assert (views["c"].pending_inadmissible, views["c"].admitted, views["a"].admitted) == (2, 1, 0)


def test_a_release_costs_the_same_however_long_the_backlog():
    scenario, engine = full_cohort()
    scenario.add(*(pod(f"more-{n}", cpu=3, labels={QUEUE: "a"}) for n in range(200)))
    scenario.run()
    entries = list(engine.quota.cache.leaves["kueue", "a"].pending.entries.values())
    attempts = sum(entry.attempts for entry in entries)
    scenario.delete("Pod", "holder")
    scenario.run()
    assert set(scenario.placements) == {"first", "second"}
    assert 2 <= sum(entry.attempts for entry in entries) - attempts <= 4


def test_a_small_copy_of_the_benchmark_finishes_everything():
    scenario = Scenario()
    stream = list(events(cohorts=1, queues_each=3, scale=0.2))
    scenario.add(*stream)
    decisions = scenario.run(120)
    binds, evictions = (sum(type(each).__name__ == kind for each in decisions) for kind in ("Bind", "Evict"))
    assert binds - evictions == 3 * sum(each[0] for each in CLASSES.values()) // 5
    assert scenario._simulation.engine.pods == {}
