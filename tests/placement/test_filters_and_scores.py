"""The node-local rules that no recording of kube-scheduler pins."""

import pytest

from roadstead.testing import node, pod
from tests.support.stepper import Stepper


def required(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def named(*names):
    return {"key": "metadata.name", "operator": "In", "values": names}


def scores(*objects, **config):
    stepper = Stepper(*objects, **config)
    waiting = stepper.engine.pods["default/p"]
    return stepper.engine.parts.profiles.placer_for(waiting).scores(waiting)


def test_ties_go_by_name_however_the_nodes_came_and_went():
    stepper = Stepper(node("m", pods=1), node("z", pods=1), node("c", pods=1), pod("first"))
    assert stepper.binds() == {"first": "c"}
    stepper.send(node("x", pods=1), node("a", pods=1), node("d", pods=1))
    stepper.delete(node("m"))
    stepper.send(*(pod(f"p{i}") for i in range(4)))
    assert list(stepper.binds().values()) == ["a", "d", "x", "z"]


def test_the_message_sorts_whole_items_and_counts_every_shortage():
    nodes = [node(f"t{i}", taints=["a"]) for i in range(10)] + [node("a", pods=0), node("b")]
    assert Stepper(*nodes, pod("p", cpu=1)).run()[0]["message"] == (
        "0/12 nodes are available: 1 Too many pods, 10 node(s) had untolerated taint(s), 2 Insufficient cpu."
    )


def test_names_that_exclude_each_other_are_a_conflict():
    stepper = Stepper(node("a"), pod("p", affinity=required({"matchFields": [named("a"), named("b")]})))
    assert stepper.run()[0]["message"] == "0/1 nodes are available: pod affinity terms conflict."


@pytest.mark.parametrize(
    ("term", "labels"),
    [
        ({}, {}),
        ({"matchExpressions": [{"key": "gen", "operator": "Lt", "values": ["5"]}]}, {}),
        ({"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["5"]}]}, {"gen": "6a"}),
        ({"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["5"]}]}, {"gen": "5"}),
    ],
)
def test_terms_that_match_nothing(term, labels):
    assert Stepper(node("n", labels=labels), pod("p", affinity=required(term))).binds() == {}


def port(address=None, **fields):
    return {"ports": [{"containerPort": 80, "hostPort": 80, "hostIP": address} | fields]}


@pytest.mark.parametrize(
    ("spec", "clashes"),
    [
        ({"containers": [port()]}, True),
        ({"containers": [port("10.0.0.1")]}, True),
        ({"containers": [port("10.0.0.2")]}, False),
        ({"containers": [port(protocol="UDP")]}, False),
        ({"containers": [port(hostPort=None)]}, False),
        ({"containers": [port(hostPort=None)], "hostNetwork": True}, True),
        ({"initContainers": [port()]}, False),
        ({"initContainers": [port() | {"restartPolicy": "Always"}]}, True),
    ],
)
def test_host_ports(spec, clashes):
    holder = pod("holder", node="n", containers=[port("10.0.0.1")])
    assert Stepper(node("n"), holder, pod("p", **spec)).binds() == ({} if clashes else {"p": "n"})


def test_a_pod_with_resource_claims_is_never_placed_as_if_it_had_none():
    stepper = Stepper(node("n"), pod("p", resourceClaims=[{"name": "fpga"}]))
    assert "names neither a claim nor a template" in stepper.run()[0]["message"]


@pytest.mark.parametrize("size", [2**46, 2**53, 2**63, 10**30 - 1])
def test_huge_amounts_are_compared_and_scored_exactly(size):
    nodes = [node("usual", cpu=1, memory="1Gi"), node("huge", cpu=1, memory=str(size))]
    stepper = Stepper(*nodes, pod("over", memory=str(size + 1)), pod("exact", memory=str(size)))
    assert stepper.binds() == {"exact": "huge"}
    just_over_half = pod("p", cpu=0, memory=str(size // 2 + 1))
    assert scores(*nodes, just_over_half)["huge"]["NodeResourcesFit"] == (100 + 49) // 2


def test_absurd_running_pods_cannot_wrap_around_into_free_room():
    hogs = [pod(f"hog-{i}", memory=str(2**63 - 1), node="n") for i in range(2)]
    stepper = Stepper(node("n", memory="1Gi"), *hogs, pod("p", memory=1))
    assert stepper.binds() == {}
    stepper.delete(*hogs)
    assert stepper.binds() == {"p": "n"}


def test_a_resource_that_the_node_lacks_is_left_out_of_its_score():
    table = scores(node("cpu-only", cpu=4), node("bare"), pod("p", cpu=0))
    assert [table[name]["NodeResourcesFit"] for name in ("cpu-only", "bare")] == [100, 0]
    table = scores(node("cpu-only", cpu=4), pod("p", cpu=1))
    assert table["cpu-only"]["NodeResourcesBalancedAllocation"] == 100


def test_soft_taints_are_floored_before_they_are_subtracted():
    nodes = [
        node(f"n{count}", taints=[f"t{i}:PreferNoSchedule" for i in range(count)]) for count in (0, 1, 3)
    ]
    assert [each["TaintToleration"] for each in scores(*nodes, pod("p")).values()] == [300, 201, 0]


def test_binpack_fills_one_node_where_the_default_spreads():
    objects = [node(name, cpu=4, memory="4Gi") for name in "ab"] + [pod(name, cpu=1) for name in "pq"]
    assert Stepper(*objects).binds() == {"p": "a", "q": "b"}
    assert Stepper(*objects, profiles=[{"policy": "binpack"}]).binds() == {"p": "a", "q": "a"}
