"""What a plugin that is not built in can count on, however it is written."""

import random
import re
import sys

import numpy as np
import pytest

from roadstead.plugins import Filter, Reads, Scorer, Topic, UnschedulableError
from roadstead.testing import manifest, node, pod
from tests.support.outside_plugins import named, scenario_with
from tests.support.stepper import Stepper

THREE_NODES = [node(name, cpu=4) for name in "abc"]


def stepper_with(plugin, *objects):
    return Stepper(*objects, profiles=[{"plugins": [named(plugin)]}])


class OnePerApp(Filter):
    def filter_node(self, pod, node):
        clash = any(other.labels["app"] == pod.labels["app"] for other in node.pods.values())
        return "taken" if clash or "closed" in node.annotations else None


class OnePerAppPromised(Filter):
    reads = Reads.NODE_AND_PODS

    def prepare(self, pod):
        return pod.labels["app"]

    def filter(self, app, nodes):
        yield (
            "taken",
            nodes.column(app, lambda node: any(each.labels["app"] == app for each in node.pods.values())) > 0,
        )
        yield "taken", [("closed" in each.annotations) for each in nodes]


@pytest.mark.parametrize("plugin", [OnePerApp, OnePerAppPromised])
@pytest.mark.parametrize("seed", range(4))
def test_a_filter_with_no_hints_loses_no_wake_up_with_or_without_a_promise(plugin, seed):
    rng, scenario, apps, closed = random.Random(seed), scenario_with(plugin), {}, {}
    waited = 0
    for _ in range(150):
        name, node_name, before = f"p{rng.randrange(9)}", rng.choice("abc"), scenario.placements
        if rng.random() < 0.25 or not closed:
            closed[node_name] = rng.random() < 0.4
            scenario.add(node(node_name, annotations={"closed": ""} if closed[node_name] else {}))
        elif name in apps and rng.random() < 0.6:
            del apps[name]
            scenario.delete("Pod", name)
        else:
            apps[name] = rng.choice("xy")
            scenario.add(pod(name, labels={"app": apps[name]}))
        scenario.run()
        taken = [(where, apps[each]) for each, where in scenario.placements.items()]
        for each in scenario.placements.keys() - before.keys():
            where = scenario.placements[each]
            assert (taken.count((where, apps[each])), closed[where]) == (1, False)
        for each in scenario.waiting:
            waited += 1
            assert all(closed[where] or (where, apps[each]) in taken for where in closed)
    assert waited > 20


def test_a_per_node_filter_takes_part_in_preemption():
    scenario = scenario_with(OnePerApp, objects=[node("a"), pod("low", node="a", labels={"app": "x"})])
    scenario.add(pod("high", labels={"app": "x"}, priority=5))
    scenario.run(60)
    assert scenario.placements == {"high": "a"}


def test_a_filter_can_refuse_outright_and_choose_what_wakes_the_pod():
    class NeedsNode(Filter):
        topics = frozenset({Topic.NODE_ADDED})

        def prepare(self, pod):
            if "licence" not in self.cluster.nodes:
                raise UnschedulableError("the licence server is missing")

        def filter_node(self, state, node):
            return None

        def hint(self, pod, change):
            return change.node_name == "licence"

    scenario = scenario_with(NeedsNode, objects=[node("a"), pod("p")])
    assert scenario.run()[0].message == "0/1 nodes are available: the licence server is missing."
    scenario.add(node("b"), manifest("Namespace", "other"))
    assert scenario.waiting == {"p": "parked"}
    scenario.add(node("licence"))
    scenario.run()
    assert scenario.placements == {"p": "a"}


def fail(*_):
    raise KeyError("price")


def fails_on_one_node(self, state, node):
    return fail() if node.name == "b" else 1


def fails_when_read(self, state, nodes):
    yield fail()


FAULTS = [
    (
        Filter,
        {"prepare": fail, "filter_node": fail},
        r"KeyError: 'price' \(.*test_outside_plugins, line \d+\)",
    ),
    (Filter, {"filter_node": fail}, "KeyError"),
    (Filter, {"filter": fails_when_read}, "KeyError"),
    (Filter, {"filter_node": lambda *_: sys.exit(0)}, "it tried to exit"),
    (Filter, {"filter_node": lambda *_: False}, "must be text, or None to accept, not bool"),
    (Filter, {"filter": lambda self, state, nodes: nodes.free("cpu") > 0}, "must yield pairs"),
    (Filter, {"filter": lambda *_: [("no", [True] * 7)]}, "one boolean for each node"),
    (Scorer, {"prepare": fail, "score_node": fail}, "KeyError"),
    (Scorer, {"score_node": fails_on_one_node}, "KeyError"),
    (Scorer, {"score_node": lambda *_: 1, "normalize": fail}, "KeyError"),
    (Scorer, {"score_node": lambda *_: 101}, "a whole number from 0 to 100"),
    (Scorer, {"score_node": lambda *_: 0.5}, "a whole number from 0 to 100"),
    (Scorer, {"score_node": lambda *_: None, "raw": True}, "a whole number"),
    (Scorer, {"score": lambda *_: 7}, "one score for each node"),
    (Scorer, {"score_node": lambda *_: 1, "normalize": lambda *_: [1, 2]}, "a whole number"),
]


@pytest.mark.parametrize("reads", Reads)
@pytest.mark.parametrize(("base", "members", "cause"), FAULTS)
def test_a_fault_fails_that_attempt_alone_and_names_the_plugin(base, members, cause, reads):
    def prepare(self, pod):
        return members.get("prepare", lambda *_: True)(self, pod) if "odd" in pod.labels else None

    faulty = type("Faulty", (base,), members | {"prepare": prepare, "reads": reads})
    stepper = stepper_with(faulty, *THREE_NODES, pod("odd", labels={"odd": ""}), pod("plain"))
    assert (stepper.binds(), stepper.queue.keys("backoff")) == ({"plain": "a"}, ["default/odd"])
    [warning] = stepper.engine.take_warnings()
    assert re.search(f"pod default/odd will be retried: plugin Faulty failed: .*{cause}", warning)
    stepper.send(pod("odd"))
    stepper.wait(5)
    assert list(stepper.binds()) == ["odd"]


def test_a_filter_fails_on_a_node_that_would_not_have_won_whatever_is_cached():
    class FailsOnLastNode(Filter):
        reads = Reads.NODE_AND_PODS

        def prepare(self, pod):
            return True

        def filter_node(self, state, node):
            return fail() if node.name == "c" else None

    nodes = [node(name, cpu=4, memory="4Gi") for name in "abc"]
    pods = [pod(name, cpu=1, memory="1Gi") for name in ("first", "second")]
    stepper = stepper_with(FailsOnLastNode, *nodes, *pods)
    assert (stepper.binds(), stepper.queue.keys("backoff")) == ({}, ["default/first", "default/second"])


def test_a_promise_needs_a_hashable_state():
    class Listing(Filter):
        reads = Reads.NODE

        def prepare(self, pod):
            return []

        def filter_node(self, state, node):
            return None

    stepper = stepper_with(Listing, *THREE_NODES, pod("p"))
    assert stepper.run() == []
    assert "must give a hashable state" in stepper.engine.take_warnings()[0]


def test_no_scorer_is_asked_when_only_one_node_fits():
    scenario = scenario_with(
        type("Faulty", (Scorer,), {"prepare": fail, "score": fail}), objects=[node("a"), pod("p")]
    )
    scenario.run()
    assert scenario.placements == {"p": "a"}


@pytest.mark.parametrize(
    ("hint", "warns"), [(fail, True), (lambda *_: None, False), (lambda *_: np.ones(2), True)]
)
def test_a_hint_that_gives_no_clear_answer_counts_as_yes(hint, warns):
    members = {"filter_node": lambda self, state, node: None if node.name == "b" else "no", "hint": hint}
    stepper = stepper_with(type("Picky", (Filter,), members), node("a"), pod("p"))
    stepper.run()
    stepper.send(node("b"))
    assert stepper.binds() == {"p": "b"}
    assert any("a hint of plugin Picky failed" in each for each in stepper.engine.take_warnings()) == warns


@pytest.mark.parametrize("reads", Reads)
def test_writing_to_the_arrays_that_a_plugin_is_given_changes_nothing_else(reads):
    class Scribbler(Filter, Scorer):
        def prepare(self, pod):
            return True

        def filter(self, state, nodes):
            for array in (nodes.free("cpu"), nodes.allocatable("cpu"), nodes.requested("cpu")):
                array += 10**6
            nodes.column("in use", lambda node: 0)[:] = 9

        def score(self, state, nodes):
            self.filter(state, nodes)
            return nodes.column("in use", lambda node: 0)

        def normalize(self, state, scores, nodes):
            scores += 60
            return scores

    Scribbler.reads = reads
    objects = THREE_NODES + [pod(f"p{n}", cpu=f"{900 + n}m") for n in range(14)]
    with_it, without = (scenario_with(*each, objects=objects, policy="binpack") for each in ([Scribbler], []))
    assert with_it.run() == without.run()
    assert len(with_it.placements) == 12


class Idle(Filter):
    pass


class Misread(OnePerApp):
    reads = "node"


class Unlucky(OnePerApp):
    def __init__(self, cluster, args):
        fail()


class Forgetful(OnePerApp):
    def __init__(self, cluster, args):
        pass


class NodePorts(OnePerApp):
    pass


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ({"name": "no_such_module:Plugin"}, "No module named 'no_such_module'.*PYTHONPATH"),
        ({"name": "json:Plugin"}, "cannot be loaded: .*has no attribute 'Plugin'"),
        ({"name": "json:JSONDecoder"}, "is not a subclass of Filter or Scorer"),
        ({"name": "site_policy.TeamNodes"}, "a class is named as `module:Class`"),
        (Idle, "needs a method `filter` or `filter_node`"),
        (Misread, "must have a member of Reads"),
        (Unlucky, "plugin Unlucky cannot start: KeyError"),
        (Forgetful, r"must call `super\(\).__init__"),
        (NodePorts, "already has a plugin called NodePorts"),
        (named(OnePerApp, args={"limit": 1}), "args.limit: there is no such key"),
    ],
)
def test_a_plugin_that_cannot_work_stops_the_start(plugin, message):
    with pytest.raises(ValueError, match=rf"profiles\[0\].plugins\[0\].*{message}"):
        scenario_with(plugin)
