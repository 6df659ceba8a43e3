"""Whatever an API server accepts is read. At worst the pod itself waits, with the reason."""

import pytest

from roadstead.cluster import table
from roadstead.model.taints import tolerates
from roadstead.preemption import search
from roadstead.testing import manifest, node, pod
from roadstead.testing._manifests import merged
from roadstead_schemas.nodes import Taint
from roadstead_schemas.pods import Toleration
from tests.support.odd_pods import SERVABLE, UNSERVABLE, required
from tests.support.stepper import Stepper

STORED = {"uid": "1", "creationTimestamp": "2026-01-01T00:00:00Z"}
# No API server up to 1.37 accepts these, but an earlier or a later one may have.
OF_OTHER_VERSIONS = {
    "toleration": ({"tolerations": [{"operator": "Near"}]}, "spec.tolerations[0].operator: 'Near'"),
    "policy": ({"preemptionPolicy": "Seldom"}, "spec.preemptionPolicy: 'Seldom'"),
    "operator": (required({"matchExpressions": [{"key": "a", "operator": "SemverGt"}]}), "'SemverGt'"),
}
WAITING = UNSERVABLE | {
    name: ({"metadata": STORED, "spec": spec}, reason) for name, (spec, reason) in OF_OTHER_VERSIONS.items()
}


@pytest.mark.parametrize("name", [*WAITING, *SERVABLE])
def test_a_running_pod_holds_its_room_and_no_more(name):
    patch = SERVABLE.get(name) or WAITING[name][0]
    odd = merged(pod("odd", memory=1, node="n", schedulerName="another"), patch)
    stepper = Stepper(node("n", memory=2), odd).restored()
    stepper.send(pod("first", memory=1), pod("second", memory=1))
    assert stepper.binds() == {"first": "n"}


@pytest.mark.parametrize("name", WAITING)
def test_a_pod_that_cannot_be_served_waits_with_the_reason(name):
    patch, reason = WAITING[name]
    stepper = Stepper(node("n", gpus=1, labels={"cc": "8"}), merged(pod("odd"), patch)).restored()
    [decision] = stepper.run()
    assert reason in decision["message"]


@pytest.mark.parametrize("name", SERVABLE)
def test_an_oddity_that_is_no_obstacle_keeps_no_pod_waiting(name):
    assert Stepper(node("n", cpu=1, labels={"cc": "8"}), merged(pod("odd"), SERVABLE[name])).binds() == {
        "odd": "n"
    }


@pytest.mark.parametrize(
    ("operator", "bound", "value", "tolerated"),
    [
        ("Gt", "900", "950", True),
        ("Gt", "900", "900", False),
        ("Lt", "900", "950", False),
        ("Lt", "0", "-1", True),
        ("Gt", "900", "0950", False),
        ("Gt", "900", "", False),
        ("Gt", "900", "9" * 19, False),
    ],
)
def test_a_toleration_compares_the_taints_value_with_its_own(operator, bound, value, tolerated):
    toleration = Toleration(key="sla", operator=operator, value=bound)
    assert tolerates((toleration,), Taint(key="sla", value=value, effect="NoSchedule")) is tolerated


def test_a_stored_nodes_taint_repels_whatever_its_effect():
    stepper = Stepper(node("n", metadata=STORED), node("n", metadata=STORED, taints=["a:NoAdmit"]), pod("p"))
    assert stepper.run()[0]["reasons"] == {"node(s) had untolerated taint(s)": 1}


@pytest.mark.parametrize("year", ["0000", "10000"])
def test_odd_times_sizes_and_counts_are_read(year):
    status = {"conditions": [{"type": "Custom", "lastTransitionTime": f"{year}-01-01T00:00:00Z"}]}
    budget = manifest("PodDisruptionBudget", "b", spec={"selector": {}, "maxUnavailable": 2**31 - 1})
    stepper = Stepper(node("n", cpu="1e100"), pod("old", node="n", status=status), budget, pod("p", cpu=1))
    assert stepper.binds() == {"p": "n"}


def test_names_that_few_nodes_have_cost_no_pass_over_all_nodes_and_leave_nothing_behind(monkeypatch):
    nodes = [node(f"n{index}", cpu=1) for index in range(40)]
    stepper = Stepper(*nodes, pod("low", cpu=1, memory=0, nodeSelector={"absent": "v"}), pod("warm", cpu=1))
    stepper.run()
    for module, name in ((table, "UsageColumns"), (table, "Codes"), (search, "CandidateColumns")):
        monkeypatch.setattr(module, name, None)
    own = [pod(f"own-{index}", priority=9, resources={f"example.com/r{index}": 1}) for index in range(3)]
    stepper.send(*own, pod("picky", nodeSelector={"other": "v"}))
    assert stepper.binds() == {}

    stepper.send(node("n7", cpu=1, resources={"example.com/r1": 1}))
    assert stepper.binds() == {"own-1": "n7"}
    stepper.delete(own[1])
    assert "example.com/r1" not in stepper.engine.cluster.nodes["n7"].used
