"""No capacity is promised twice, and a driver may insist on being installed."""

import pytest

from roadstead.testing import manifest, node
from tests.support.random_manifests import ZONE
from tests.support.stepper import Stepper
from tests.support.storage import attach_limit, capacity, claim, storage_class, user, volume

DYNAMIC = storage_class("dynamic", "disks"), manifest("CSIDriver", "disks", spec={"storageCapacity": True})
SELECTED = {"volume.kubernetes.io/selected-node": "n1"}


def claims(*names, size=80, **fields):
    return [claim(name, size, of="dynamic", **fields) for name in names]


@pytest.mark.parametrize(
    ("stated", "fits"),
    [
        ({"capacity": "100Gi"}, False),
        ({"capacity": "160Gi"}, True),
        ({"capacity": "160Gi", "maximumVolumeSize": "80Gi"}, True),
        ({"capacity": "160Gi", "maximumVolumeSize": "79Gi"}, False),
        ({"capacity": "100Gi", "maximumVolumeSize": "80Gi"}, False),
        ({"capacity": None, "maximumVolumeSize": "80Gi"}, True),
    ],
)
def test_a_pods_claims_must_fit_together(stated, fits):
    stepper = Stepper(
        *DYNAMIC, node("n1"), capacity("n1", 0) | stated, *claims("a", "b"), user("p", "a", "b")
    )
    assert bool(stepper.binds()) is fits


def test_a_promise_counts_on_every_node_that_shares_the_capacity_until_it_is_refused():
    zone = {"nodeTopology": {"matchLabels": {ZONE: "z"}}}
    nodes = (node(name, labels={ZONE: "z"}) for name in ("n1", "n2"))
    stepper = Stepper(
        *DYNAMIC, *nodes, capacity("z", 100) | zone, *claims("a", "b"), user("p", "a"), user("q", "b")
    )
    bind, waiting = stepper.run()
    assert waiting["reasons"] == {"node(s) did not have enough free storage": 2}
    stepper = stepper.restored()
    stepper.refuse(bind)
    assert stepper.binds() == {"q": "n1"}


def test_another_schedulers_choice_counts_until_its_claim_is_bound():
    theirs = claims("theirs", annotations=SELECTED)
    stepper = Stepper(*DYNAMIC, node("n1"), capacity("n1", 100), *theirs, *claims("ours"), user("p", "ours"))
    assert stepper.binds() == {}
    stepper.send(*claims("theirs", annotations=SELECTED, bound_to="made"))
    assert stepper.binds() == {"p": "n1"}


def test_pods_that_share_a_claim_need_its_room_once():
    stepper = Stepper(*DYNAMIC, node("n1"), capacity("n1", 80), *claims("a"), user("p", "a"), user("q", "a"))
    assert stepper.binds() == {"p": "n1", "q": "n1"}


@pytest.mark.parametrize(
    "waiting",
    [user("p", "bound"), user("p", "open"), user("p", spec={"volumes": [{"csi": {"driver": "disks"}}]})],
    ids=["bound", "to be provisioned", "inline"],
)
def test_a_pod_waits_for_a_node_with_a_driver_that_insists_on_that(waiting):
    driver = manifest("CSIDriver", "disks", spec={"preventPodSchedulingIfMissing": True})
    stepper = Stepper(DYNAMIC[0], driver, node("n1"), node("n2"), volume("v", driver="disks"))
    stepper.send(claim("bound", bound_to="v"), *claims("open"), waiting)
    assert stepper.run()[0]["reasons"] == {"disks CSI driver is not installed on the node": 2}
    stepper.send(attach_limit("n1", 9, driver="other"), attach_limit("n2", 9))
    assert stepper.binds() == {"p": "n2"}
