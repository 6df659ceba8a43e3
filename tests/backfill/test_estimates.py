"""When will it start?"""

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.testing import pod
from roadstead.wire.times import unix_ms
from roadstead_schemas.decisions import Admit
from tests.backfill.building import cluster, engine_of, job
from tests.backfill.test_queued_work import overtaken

NEW_YEAR_MS = 1_767_225_600_000


def estimates(scenario, *names):
    engine = engine_of(scenario)
    keys = [f"default/{name}" for name in names]
    return engine.view.estimates([engine.pods.get(key) or engine.view.quota.named(key) for key in keys])


def seconds(estimate):
    return (estimate.start_ms - NEW_YEAR_MS) / 1000


def test_a_queue_whose_jobs_run_to_their_limits_starts_as_estimated():
    scenario = cluster(2, {"q": 4}, nodes=3)
    sizes = {"a": (4, 1000), "b": (3, 500), "c": (2, 700), "d": (2, 100), "e": (4, 50)}
    for name, (size, limit) in sizes.items():
        scenario.add(job(name, "q", size, runs=limit, limit=limit))
        scenario.run(1)
    found = estimates(scenario, *"bcde")
    assert [(seconds(one), one.awaited) for one in found] == [
        (1000, ("default/a",)),
        (1500, ("default/b",)),
        (1500, ("default/b",)),
        (2200, ("default/c",)),
    ]
    starts = [one.at for one in scenario.run(3000) if isinstance(one, Admit)]
    assert starts == [f"2026-01-01T00:{at}Z" for at in ("16:40", "25:00", "25:00", "36:40")]


def test_one_queues_backlog_does_not_delay_the_estimates_of_another():
    scenario = cluster(3, {"busy": 1, "calm": 2})
    scenario.add(
        *(job(f"busy-{n}", "busy", limit=1000) for n in range(5)), job("calm-0", "calm", 2, limit=300)
    )
    scenario.run(1)
    scenario.add(job("calm-1", "calm", 2))
    scenario.run(1)
    assert list(map(seconds, estimates(scenario, "busy-4", "calm-1"))) == [4000, 300]


def test_it_says_why_there_is_no_estimate():
    scenario = cluster(2, {"q": 2})
    scenario.add(
        pod("service", cpu=2, node="n0", restartPolicy="Always"), pod("web", cpu=1), pod("huge", cpu=3)
    )
    scenario.add(
        job("lost", "nowhere"), job("over-quota", "q", 3), pod("gated", schedulingGates=[{"name": "x"}])
    )
    scenario.run(1)
    assert [one.why_not for one in estimates(scenario, "web", "huge", "lost", "over-quota", "gated")] == [
        "it waits for work whose end is not known",
        "it would not fit even if nothing else ran",
        "this kind of wait is not forecast",
        "it would not fit even if nothing else ran",
        "this kind of wait is not forecast",
    ]


def test_explain_gives_a_reservation_and_changes_no_decision():
    runs = []
    for asks in (False, True):
        overtaken(scenario := cluster(6, {"q": 6}))
        if asks:
            start = explain_pod(engine_of(scenario), History(), "default/wide").start
            assert (unix_ms(start.at), start.reserved) == (NEW_YEAR_MS + 3_600_000, True)
            assert start.waits_for == ["default/first", "default/later"]
        scenario.run(4000)
        runs.append(scenario.decisions)
    assert runs[0] == runs[1]


def test_an_estimate_that_rests_on_a_guess_says_so():
    scenario = cluster(3, {"q": 3})
    scenario.add(job("unknown", "q", 2), job("known", "q", limit=1000))
    for name, size in (("next", 3), ("last", 1)):
        scenario.run(1)
        scenario.add(job(name, "q", size, limit=100))
    scenario.run(1)
    guess = "; that is a guess, as it is not known how long default/unknown will run"
    assert [one.message for one in estimates(scenario, "next", "last")] == [
        f"it may start at about 2026-01-01T00:16:40Z, once default/known has ended{guess}",
        f"it may start at about 2026-01-01T00:18:20Z, once default/next has ended{guess}",
    ]


def test_a_guess_that_it_does_not_wait_for_goes_unmentioned():
    scenario = cluster(2, {"q": 2})
    scenario.add(job("unknown", "q"), job("known", "q", limit=100))
    scenario.run(1)
    scenario.add(job("next", "q"))
    scenario.run(1)
    assert not explain_pod(engine_of(scenario), History(), "default/next").start.guess


def test_a_reservation_that_rests_on_a_guess_says_so():
    scenario = cluster(2, {"q": 2})
    for name, size, limit in (("unknown", 1, None), ("wide", 2, None), ("later", 1, 400)):
        scenario.add(job(name, "q", size, limit=limit))
        scenario.run(1)
    scenario.run(320)
    start = explain_pod(engine_of(scenario), History(), "default/wide").start
    assert start.message.endswith("how long default/unknown will run")
    assert (start.reserved, start.guess) == (True, True)


def test_explain_counts_a_reservation_against_others_and_not_against_its_holder():
    scenario = cluster(2, {})
    for name, cpu, seconds in (("first", 1, 3600), ("wide", 2, 60), ("later", 1, 400), ("long", 1, 9000)):
        scenario.add(pod(name, cpu=cpu, runs=seconds, activeDeadlineSeconds=seconds))
        scenario.run(1)
    scenario.run(500)
    answers = (explain_pod(engine_of(scenario), History(), f"default/{name}") for name in ("wide", "long"))
    assert [one.nodes.groups[0].examples[0].details for one in answers] == [
        ["cpu: 2 wanted, 1 free"],
        ["cpu: 1 wanted, 0 free", "room is reserved for default/wide"],
    ]
