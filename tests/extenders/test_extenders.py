import asyncio

import msgspec
import pytest

from roadstead.bus import Route
from roadstead.extenders import ask_all
from roadstead.settings import Settings
from roadstead.testing import Scenario, node, pod
from tests.support.daemons import lines_of
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.stepper import Stepper, as_json

NODES = [node("a", cpu=8), node("b", cpu=4), node("c", cpu=2), node("full", cpu=0)]
FPGA = "example.com/fpga"


def accept_all(request):
    return {"NodeNames": request["NodeNames"]}


def attempt(*extenders, meanwhile=()):
    """One attempt on one pod: the stepper, the decisions and all warnings."""
    stepper, warnings = Stepper(*NODES, pod("p", cpu=1), extenders=list(extenders)), []
    engine = stepper.engine
    [answer] = ask_all(engine.decide(cycle := engine.begin()).questions, warnings.append)
    stepper.send(*meanwhile)
    decisions = as_json(engine.answer(answer).decisions)
    engine.finish(cycle)
    return stepper, decisions, warnings + engine.take_warnings()


def chosen(*extenders, **options):
    _, [bind], _ = attempt(*extenders, **options)
    return bind["node"]


def test_filters_run_in_turn_on_the_nodes_that_are_left_in_either_form(serve):
    by_name = serve(
        filter=lambda request: {"nodenames": ["b", "c", "full"], "failedNodes": None, "error": ""}
    )
    whole = serve(filter=lambda request: {"Nodes": {"items": request["Nodes"]["items"][1:]}})
    assert chosen(by_name.settings(), whole.settings(nodeCacheCapable=False)) == "c"
    [(_, first)], [(_, second)] = by_name.calls, whole.calls
    assert (first["Pod"]["metadata"]["name"], first["NodeNames"], first["Nodes"]) == (
        "p",
        ["a", "b", "c"],
        None,
    )
    assert [each["status"]["allocatable"]["cpu"] for each in second["Nodes"]["items"]] == [4, 2]


def test_an_extenders_reasons_join_the_filters(serve):
    reply = {"FailedNodes": {"a": "no licence"}, "FailedAndUnresolvableNodes": {"b": "no licence"}}
    server = serve(filter=lambda request: reply, prioritize=lambda request: [])
    stepper, [refusal], _ = attempt(server.settings())
    unexplained = f"node(s) were refused by extender {server.settings()['urlPrefix']}"
    assert refusal["reasons"] == {"Insufficient cpu": 1, "no licence": 2, unexplained: 1}
    assert (stepper.place_of("p"), [verb for verb, _ in server.calls]) == ("unschedulable", ["filter"])


@pytest.mark.parametrize(("weight", "winner"), [(1, "a"), (2, "c")])
def test_a_score_counts_ten_times_and_by_its_weight(serve, weight, winner):
    # With the pod, a is 87% free and c 50%.
    server = serve(prioritize=lambda request: [{"Host": "c", "Score": 3}, {"host": "unknown", "score": 10}])
    assert chosen(server.settings(weight=weight)) == winner


def test_the_chosen_node_is_filtered_again(serve):
    server = serve(filter=accept_all)
    assert (
        chosen(server.settings(), meanwhile=[pod("squatter", cpu=8, node="a"), node("unasked", cpu=64)])
        == "b"
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"Error": "out of order"}, "out of order"),
        ((500, b"oops"), "HTTP status 500"),
        (b"<html>", "the reply cannot be read"),
        ({"NodeNames": 7}, "the reply's NodeNames cannot be read"),
        ("slow", "filter gave no reply within 0.2 s"),
        ("dead", "Cannot connect"),
    ],
)
def test_a_failing_filter_fails_the_attempt_unless_it_is_ignorable(serve, gate, dead, reply, cause):
    settings = serve(filter=lambda request: gate.wait(60) if reply == "slow" else reply).settings()
    settings = dead if reply == "dead" else settings | ({"timeoutSeconds": 0.2} if reply == "slow" else {})
    stepper, decisions, [warning] = attempt(settings)
    assert (decisions, stepper.queue.keys("backoff")) == ([], ["default/p"])
    assert f"extender {settings['urlPrefix']} failed" in warning
    assert cause in warning
    _, [bind], [warning] = attempt(settings | {"ignorable": True})
    assert (bind["node"], cause in warning) == ("a", True)


def test_a_failing_scorer_only_loses_its_say(serve):
    _, [bind], [warning] = attempt(serve(prioritize=lambda request: (503, b"")).settings())
    assert (bind["node"], "its scores are left out" in warning) == ("a", True)


def test_a_password_in_the_url_stays_out_of_messages(dead):
    _, _, [warning] = attempt(dead | {"urlPrefix": dead["urlPrefix"].replace("//", "//user:hunter2@")})
    assert "hunter2" not in warning


def test_only_pods_that_want_a_managed_resource_are_asked_about(serve):
    server = serve(filter=lambda request: {"NodeNames": ["c"]})
    managed = [{"name": FPGA, "ignoredByScheduler": True}]
    scenario = Scenario({"extenders": [server.settings(managedResources=managed)]})
    scenario.add(*NODES, pod("plain", cpu=1), pod("special", resources={FPGA: 1}))
    scenario.run()
    assert (scenario.placements, len(server.calls)) == ({"plain": "a", "special": "c"}, 1)


def test_nobody_is_evicted_from_a_node_that_an_extender_refuses(serve):
    scenario = Scenario({"extenders": [serve(filter=lambda request: {}).settings()]})
    scenario.add(node("a", cpu=4), pod("low", cpu=1, node="a"), pod("high", cpu=1, priority=5))
    assert [type(each).__name__ for each in scenario.run(60)] == ["Unschedulable"]


def test_a_slow_extender_holds_up_neither_intake_nor_other_pods(serve, gate):
    slow = serve(filter=lambda request: gate.wait(120) and accept_all(request))
    quick = serve(filter=accept_all)
    managed = [{"name": FPGA, "ignoredByScheduler": True}]
    extenders = [slow.settings(managedResources=managed, timeoutSeconds=120), quick.settings()]
    bus = ScriptedBus()

    async def send(*events, until_bound):
        bus.queues[Route.EVENTS].put(lines_of(events).encode(), None)
        async with asyncio.timeout(30):
            while not bus.published(type="Bind", pod=f"default/{until_bound}"):  # noqa: ASYNC110
                await asyncio.sleep(0.005)

    async def main():
        async with running(bus, msgspec.convert({"extenders": extenders}, Settings)):
            await send(node("a", cpu=8), pod("first"), until_bound="first")
            # More cycles than may overlap, and more calls than one extender gets at once.
            for index in range(40):
                await send(
                    pod(f"slow{index}", resources={FPGA: 1}), pod(f"p{index}"), until_bound=f"p{index}"
                )
            assert len(bus.published(type="Bind")) == 41
            # A pod that is rejected beside a slow one is woken all the same.
            large = pod("large", cpu=9)
            await send(large, pod("slow", resources={FPGA: 1}), pod("small"), until_bound="small")
            await send(node("b", cpu=9), until_bound="large")
            gate.set()
            for index in range(40):
                await send(node("a", cpu=8), until_bound=f"slow{index}")

    asyncio.run(main())
