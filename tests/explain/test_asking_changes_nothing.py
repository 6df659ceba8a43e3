"""The same history is run twice, once with every kind of question put between every two steps."""

from contextlib import suppress

import msgspec
import pytest

from roadstead.explain import listings
from roadstead.explain.answers import NotFoundError
from roadstead.explain.dry_run import dry_run
from roadstead.explain.history import History
from roadstead.explain.node import node_details
from roadstead.explain.pods import explain_pod
from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.queueing.pausable import at_once
from roadstead.replay.simulation import Simulation
from roadstead.settings import Settings
from roadstead.wire import decode_value
from tests.support.questions import RandomCluster
from tests.support.random_manifests import key_of
from tests.support.stepper import as_json, deleted


def run(seed, *, asking):
    cluster, curious = RandomCluster(seed), RandomCluster(-seed - 1)
    config = {"queue": {"batchSize": 3}, "quota": {"fairSharing": {}} if seed % 2 else {}}
    simulation, decisions, sent, fixes = Simulation(msgspec.convert(config, Settings)), [], [], []
    engine = simulation.engine

    def ask():
        if asking and engine.pods:
            waiting = sorted(engine.pods.keys() - engine.cluster.placed.keys())
            with suppress(NotFoundError):
                key = curious.rng.choice(
                    waiting if waiting and curious.make.chance(0.7) else sorted(engine.pods)
                )
                fixes.extend(explain_pod(engine, History(), key).fixes)
            if curious.make.chance(0.2):
                dry_run(
                    engine, [event.object for event in decode_value(curious.pods("a") + curious.pods("b"))]
                )
                listings.resource_totals(engine)
                listings.node_columns(engine, 0, 10, ["cpu", "nvidia.com/gpu"], "disk")
                listings.queue_page(engine, 0, 10)
                at_once(WorkloadListing(engine, Wanted()).page(0, 100, lambda: True))
                node_details(engine, History(), curious.rng.choice(sorted(engine.cluster.nodes)))

    def send(documents):
        for event in decode_value(documents):
            simulation.apply(event)
        ask()

    send(cluster.objects)
    for turn in range(20):
        sent += (pods := cluster.pods(f"p{turn}"))
        send(pods)
        while (cycle := engine.begin()) is not None:
            ask()
            decisions += (made := simulation.decide(cycle))
            if cluster.make.chance(0.15) and key_of(leaving := cluster.rng.choice(sent)) in engine.pods:
                send([deleted(leaving)])
            engine.finish(cycle)
            simulation.carry_out(made)
        simulation.move_clock(simulation.now_ms + 1500)
        simulation.take_reports()
    snapshot = as_json(engine.checkpoint())
    return as_json(decisions), snapshot["queue"], snapshot["parts"], fixes


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 100))]
)
def test_the_decisions_and_the_state_are_the_same(seed):
    *quiet, _ = run(seed, asking=False)
    *asked, fixes = run(seed, asking=True)
    assert fixes
    assert asked == quiet
