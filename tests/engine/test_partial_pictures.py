"""Gaps, kinds that could not be listed, and a source that speaks for the whole cluster."""

import pytest

from roadstead.testing import manifest, node, pod
from roadstead.wire import InvalidFieldError
from roadstead.wire.positions import Position
from tests.support.stepper import Stepper, deleted
from tests.support.storage import claim, user, volume

KUEUE, COSCHEDULING = "kueue.x-k8s.io", "scheduling.x-k8s.io"


class Bridge:
    def __init__(self, stepper):
        self.stepper, self.number = stepper, 0

    def send(self, *documents):
        self.number += 1
        place = {"number": self.number, "after": self.number - 1}
        self.stepper.engine.apply(Position(producer="p", source="bridge", relist="r", **place))
        events = (one if "type" in one else {"type": "ADDED", "object": one} for one in documents)
        self.stepper.send(*(event | {"source": "bridge"} for event in events))

    def begin(self, *objects, kinds=("Node", "Pod")):
        self.send({"type": "RELIST", "id": "r", "kinds": kinds, "exclusive": kinds}, *objects)

    def relist(self, *objects, unlisted=(), **fields):
        self.begin(*objects, **fields)
        self.send({"type": "SYNCED", "id": "r", "unlisted": unlisted})


def test_an_exclusive_relist_sweeps_every_source_but_only_its_own_kinds():
    stepper = Stepper(node("example"), pod("example"), claim("kept"))
    stepper.send({"type": "RELIST", "id": "abandoned", "kinds": [], "source": "gone"})
    Bridge(stepper).relist(node("real"), pod("real"))
    assert stepper.binds() == {"real": "real"}
    assert [one.metadata.name for one in stepper.engine.cluster.objects] == ["kept"]


@pytest.mark.parametrize("event", [node("example"), deleted(node("real"))], ids=["added", "deleted"])
def test_no_other_source_may_touch_an_exclusive_kind(event):
    stepper = Stepper()
    Bridge(stepper).relist(node("real"))
    stepper = stepper.restored()
    with pytest.raises(InvalidFieldError, match="only source 'bridge' may announce a Node"):
        stepper.send(event)
    stepper.send(claim("welcome"))
    assert list(stepper.engine.cluster.nodes) == ["real"]


def test_a_silent_source_loses_its_kinds_and_must_relist_when_it_is_back():
    bridge = Bridge(stepper := Stepper())
    bridge.relist()
    stepper.run()
    stepper.wait(60)
    stepper.send(node("example"))
    bridge.send(pod("real"))
    assert [decision["type"] for decision in stepper.run()] == ["Resync"]


def test_a_relist_with_a_gap_sweeps_nothing():
    bridge = Bridge(stepper := Stepper())
    bridge.relist(node("n"), pod("running", node="n"))
    stepper.run()
    bridge.begin(node("n"))
    bridge.number += 1
    bridge.send({"type": "SYNCED", "id": "r"})
    assert [decision["type"] for decision in stepper.restored().run()] == ["Resync"]
    assert list(stepper.engine.pods) == ["default/running"]


def test_after_a_gap_an_open_bind_is_decided_afresh_and_not_repeated():
    bridge = Bridge(stepper := Stepper())
    objects = [node("a", cpu=1), node("b", cpu=1), pod("web", cpu=1)]
    bridge.relist(*objects)
    assert stepper.binds() == {"web": "a"}
    bridge.number += 1
    bridge.relist(*objects, pod("squatter", cpu=1, node="a"))
    stepper.run()
    stepper.wait(10)
    stepper.run()
    assert (stepper.used("a"), stepper.used("b")) == (1000, 1000)


def test_updates_do_not_hide_that_a_relist_is_stuck():
    bridge = Bridge(stepper := Stepper())
    bridge.begin(node("n"))
    for _ in range(2):
        stepper.wait(30)
        bridge.send(node("n"))
    assert "idle for 60 s" in stepper.engine.unready_reason()


def kueue(kind, name, **spec):
    return manifest(kind, name, spec=spec) | {"apiVersion": f"{KUEUE}/v1beta2"}


QUOTA = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": 9}]}
GROUPS = [{"coveredResources": ["cpu"], "flavors": [QUOTA]}]
OBJECTS = [
    node("n", cpu=9),
    kueue("ResourceFlavor", "any"),
    kueue("ClusterQueue", "shared", namespaceSelector={}, resourceGroups=GROUPS),
    kueue("LocalQueue", "team", clusterQueue="shared"),
    manifest("PodGroup", "ring", spec={"minMember": 1}) | {"apiVersion": f"{COSCHEDULING}/v1alpha1"},
    volume("disk", owner="data"),
    claim("data", bound_to="disk", annotations={"pv.kubernetes.io/bind-completed": "yes"}),
]
PODS = [
    pod("plain", cpu=1),
    pod("queued", cpu=1, labels={f"{KUEUE}/queue-name": "team"}),
    pod("member", cpu=1, labels={f"{COSCHEDULING}/pod-group": "ring"}),
    user("stateful", "data"),
]


@pytest.mark.parametrize("is_restored", [False, True])
@pytest.mark.parametrize(
    ("unlisted", "waiting"),
    [
        (f"ClusterQueue.{KUEUE}", {"queued"}),
        (f"Workload.{KUEUE}", {"queued"}),
        (f"PodGroup.{COSCHEDULING}", {"member"}),
        ("PodGroup.scheduling.volcano.sh", set()),
        ("PersistentVolume", {"stateful"}),
        ("CSINode.storage.k8s.io", {"stateful"}),
    ],
)
def test_only_the_pods_that_depend_on_an_unlisted_kind_wait_for_it(unlisted, waiting, is_restored):
    bridge, kinds = (
        Bridge(Stepper()),
        sorted({one["kind"] for one in OBJECTS} | {"Pod", "Workload", "CSINode"}),
    )
    bridge.relist(*OBJECTS, kinds=kinds)
    missing = [
        one for one in OBJECTS if one["kind"] == unlisted.partition(".")[0] and "volcano" not in unlisted
    ]
    bridge.relist(*(one for one in OBJECTS if one not in missing), *PODS, kinds=kinds, unlisted=[unlisted])
    stepper = bridge.stepper = bridge.stepper.restored() if is_restored else bridge.stepper
    assert len(list(stepper.engine.cluster.objects)) == len(OBJECTS) - 1, "none is swept"
    messages = {decision["message"] for decision in stepper.run() if "message" in decision}
    assert {one["metadata"]["name"] for one in PODS} - placed(stepper) == waiting
    assert [unlisted in message for message in messages] == [True] * len(waiting)

    bridge.relist(*OBJECTS, *PODS, kinds=kinds)
    stepper.run()
    stepper.wait(10)
    stepper.run()
    assert len(placed(stepper)) == len(PODS)


def placed(stepper):
    return {key.removeprefix("default/") for key in stepper.engine.cluster.placed}


def test_a_migration_job_waits_while_its_kind_is_unlisted():
    spec = {"mode": "EvictDirectly", "podRef": {"namespace": "default", "name": "web"}}
    web = pod("web", node="a")
    web["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "web", "controller": True}]
    objects = [node("a"), node("b"), web, manifest("PodMigrationJob", "move", spec=spec)]
    stepper = Stepper(migration={"skipCheckExpectedReplicas": True})
    bridge, kinds = Bridge(stepper), ["Node", "Pod", "PodMigrationJob"]

    def evicts():
        decisions = stepper.run()
        stepper.wait(10)
        return any(decision["type"] == "Evict" for decision in decisions + stepper.run())

    bridge.relist(*objects, kinds=kinds, unlisted=["PodMigrationJob.scheduling.koordinator.sh"])
    assert not evicts()
    bridge.relist(*objects, kinds=kinds)
    assert evicts()
