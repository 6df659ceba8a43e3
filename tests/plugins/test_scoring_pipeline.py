"""Levels, raw scores, weights and front scores, and the Cloudpods priorities that are made of them."""

import msgspec
import pytest

from roadstead.engine import Engine
from roadstead.plugins import Scorer
from roadstead.settings import Settings
from roadstead.testing import node, pod
from tests.support.outside_plugins import named
from tests.support.stepper import Stepper


def giving(name, values, **settings):
    """A plugin that gives each node the value under its name."""
    members = {"score_node": lambda self, state, each: values[each.name], "raw": settings.pop("raw", False)}
    return named(type(name, (Scorer,), members), **settings)


def explained(plugins, *objects):
    stepper = Stepper()
    stepper.engine = Engine(msgspec.convert({"profiles": [{"plugins": plugins}]}, Settings), explain=True)
    stepper.send(*objects)
    return stepper


def verdict(plugins, *objects):
    [bind] = explained(plugins, *objects, pod("p", cpu=1)).run()
    return bind


def scores_of(plugin, *objects):
    name = plugin["name"].rpartition(":")[2]
    return [each[name] for each in verdict([plugin], *objects)["scores"].values()]


def nodes(names):
    return [node(name, cpu=8) for name in names]


@pytest.mark.parametrize(
    ("cuts", "values", "levels"),
    [((0, 1, 2), [-7, 0, 1, 2, 90], [-1, 0, 1, 2, 2]), ((0, 1, 5), [4, 5], [1, 2])],
)
def test_cut_points_give_levels_which_are_worth_thirds_in_the_sum(cuts, values, levels):
    values = dict(zip("abcde", values, strict=False))
    assert scores_of(giving("P", values, cuts=cuts, front=True), *nodes(values)) == levels
    worth = [{-1: 0, 0: 33, 1: 66, 2: 100}[level] for level in levels]
    assert scores_of(giving("P", values, cuts=cuts), *nodes(values)) == worth


@pytest.mark.parametrize(("values", "scaled"), [([4, 10, 13], [0, 66, 100]), ([7, 7, 7], [0, 0, 0])])
def test_raw_values_are_scaled_between_the_extremes_of_the_nodes_that_fit(values, scaled):
    plugin = giving("P", dict(zip("abc", values, strict=True), full=1000), raw=True)
    assert scores_of(plugin, *nodes("abc"), node("full", cpu=0)) == scaled


def test_a_plugin_that_opts_out_adds_nothing():
    class Absent(Scorer):
        raw = True

        def prepare(self, pod):
            return None

        def score_node(self, state, node):
            return 4

    assert scores_of(named(Absent, cuts=[0, 1, 2]), *nodes("abc")) == [0, 0, 0]


def test_weights_multiply_and_a_front_score_outranks_the_sum():
    both = [giving("P", {"n1": 80, "n2": 50}, weight=2), giving("Level", {"n1": -1, "n2": 2}, cuts=(0, 1, 2))]
    bind = verdict(both, *nodes(["n1", "n2"]))
    assert (bind["node"], [each["P"] + each["Level"] for each in bind["scores"].values()]) == (
        "n2",
        [160, 200],
    )
    front = giving("Front", {"n1": 0, "n2": -1}, front=True)
    assert verdict([*both, front], *nodes(["n1", "n2"]))["node"] == "n1"


@pytest.mark.parametrize(("values", "winner"), [({"h1": 40, "h2": 3}, "h1"), ({"h1": 3, "h2": 40}, "h2")])
def test_the_sum_decides_between_equal_front_scores(values, winner):
    plugins = [giving("Front", {"h1": -1, "h2": -1}, front=True), giving("Room", values, raw=True)]
    assert verdict(plugins, *nodes(values))["node"] == winner


def test_prefer_and_avoid_are_two_front_scores_in_the_order_of_the_configuration():
    # Named so that the order of names is not the answer.
    hosts = {"z": (1, 1, 2), "y": (3, 0, 1), "x": (0, 0, 50), "w": (0, 1, 90)}
    plugins = [
        giving("Normal", {name: normal for name, (_, _, normal) in hosts.items()}, raw=True),
        giving("Preferred", {name: int(prefer > 0) for name, (prefer, _, _) in hosts.items()}, front=True),
        giving(
            "Wanted",
            {name: int(prefer > 0 or not avoid) for name, (prefer, avoid, _) in hosts.items()},
            front=True,
        ),
    ]
    assert [verdict(plugins, *nodes("zyxw"[start:]))["node"] for start in range(4)] == list("zyxw")


def test_a_built_in_plugin_takes_its_place_among_the_front_scores_too():
    objects = [node("roomy", cpu=64), node("liked", cpu=2)]
    liking, fit = (
        giving("Liking", {"roomy": 0, "liked": 1}, front=True),
        {"name": "NodeResourcesFit", "front": True},
    )
    assert verdict([liking, fit], *objects)["node"] == "liked"
    assert verdict([fit, liking], *objects)["node"] == "roomy"


def test_low_load():
    loads = {"a": (2, 2), "b": (3, 3), "c": (4, 1)}
    objects = [node(name, cpu=8, memory=8) for name in loads]
    objects += [pod(f"on-{name}", node=name, cpu=cpu, memory=memory) for name, (cpu, memory) in loads.items()]
    assert scores_of({"name": "LowLoad", "front": True}, *objects) == [2, 1, 0]


def test_capacity_counts_the_copies_that_still_fit():
    objects = [
        node("a", cpu=6),
        node("b", cpu=64, pods=3),
        node("c", cpu=4),
        pod("old", node="c", cpu="1500m"),
    ]
    assert scores_of({"name": "Capacity", "front": True}, *objects) == [6, 3, 2]


def test_avoid_same_host_counts_the_pods_of_the_namespace():
    others = [pod(f"p{n}", node="a") for n in range(3)] + [pod("elsewhere/p", node="b")]
    assert scores_of({"name": "AvoidSameHost"}, *nodes("ab"), *others) == [-3, 0]


def test_avoid_same_cluster_counts_pods_on_nodes_that_do_not_fit_too():
    racks = [
        node(name, cpu=cpu, labels={"rack": name[0]}) for name, cpu in {"a1": 0, "a2": 8, "b1": 8}.items()
    ]
    plugin = {"name": "AvoidSameCluster", "args": {"topologyKey": "rack"}, "front": True}
    assert scores_of(plugin, *racks, *nodes("c"), pod("old", node="a1"), pod("loose", node="c")) == [-1, 0, 0]


def test_creating_counts_unconfirmed_and_pending_pods_until_they_run():
    stepper = explained([{"name": "Creating"}], node("large", cpu=64), node("small", cpu=4))
    stepper.send(pod("first", cpu=1), pod("second", cpu=1))
    assert stepper.binds() == {"first": "large", "second": "small"}
    stepper.send(
        pod("first", cpu=1, node="large", status={"phase": "Pending"}), pod("second", cpu=1, node="small")
    )
    stepper.send(pod("third", cpu=1))
    assert stepper.binds() == {"third": "small"}


def test_fewest_nodes_prefers_a_node_in_use_beside_the_default_scorers():
    nodes = [node(name, cpu=10, memory="10Gi") for name in "ab"]
    stepper = Stepper(*nodes, profiles=[{"plugins": [{"name": "FewestNodes", "weight": 10}]}])
    stepper.send(pod("old", cpu=2, memory="2Gi", node="b"), pod("new", cpu=1, memory="1Gi"))
    assert stepper.binds() == {"new": "b"}
