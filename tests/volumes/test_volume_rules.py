import pytest

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.testing import manifest, node, pod
from roadstead.wire import InvalidFieldError
from tests.support.stepper import Stepper, bound
from tests.support.storage import (
    HOST,
    ZONE,
    attach_limit,
    attachment,
    capacity,
    claim,
    storage_class,
    user,
    volume,
)

NO_MATCH = "node(s) didn't find available persistent volumes to bind"
FROM_API_SERVER = {"uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"}


def cluster(*objects):
    nodes = [node(name, cpu=8, labels={ZONE: name[0]}) for name in ("a1", "a2", "b1")]
    return Stepper(*nodes, storage_class("local"), *objects)


def only(stepper):
    [decision] = stepper.run()
    return decision


def choices(bind):
    return {
        each["claim"].removeprefix("default/"): each.get("volume", each["action"]) for each in bind["volumes"]
    }


def test_a_bound_claim_takes_the_pod_to_its_volume():
    stepper = cluster(volume("v", on=(ZONE, "b")), claim("c", bound_to="v"), user("p", "c"))
    bind = only(stepper)
    assert (bind["node"], "volumes" in bind) == ("b1", False)
    stepper.send(user("q", "c", nodeSelector={HOST: "a1"}))
    assert only(stepper)["reasons"] == {
        "node(s) didn't match PersistentVolume's node affinity": 1,
        "node(s) didn't match Pod's node affinity/selector": 2,
    }


@pytest.mark.parametrize("label", [ZONE, "failure-domain.beta.kubernetes.io/zone"])
def test_zone_labels_bind_only_nodes_that_have_any(label):
    stepper = cluster(volume("v", labels={label: "c__d"}), claim("c", bound_to="v"), user("p", "c"))
    assert only(stepper)["reasons"] == {"node(s) had no available volume zone": 3}
    stepper.send(node("d1", cpu=1, labels={ZONE: "d"}))
    assert stepper.binds() == {"p": "d1"}
    stepper.send(node("plain", cpu=8), user("q", "c", cpu=2))
    assert stepper.binds() == {"q": "plain"}


UNBOUND = "pod has unbound immediate PersistentVolumeClaims"


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([], 'persistentvolumeclaim "c" not found'),
        ([claim("c", of="absent")], UNBOUND),
        ([claim("c", of="now"), storage_class("now", volumeBindingMode="Immediate")], UNBOUND),
        ([claim("c", bound_to="v", metadata=FROM_API_SERVER)], UNBOUND),
        ([claim("c", bound_to="gone")], 'persistentvolume "gone" not found'),
        (
            [claim("c", bound_to="gone", status={"phase": "Lost"})],
            'persistentvolumeclaim "c" bound to non-existent persistentvolume "gone"',
        ),
        (
            [claim("c", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})],
            'persistentvolumeclaim "c" is being deleted',
        ),
    ],
)
def test_a_claim_that_is_not_ready_keeps_its_pod_waiting_until_it_is(objects, message):
    stepper = cluster(*objects, volume("v", owner="c"), user("p", "c"))
    assert only(stepper)["message"] == f"0/3 nodes are available: {message}."
    stepper.send(claim("other"))
    assert stepper.place_of("p") == "unschedulable"
    stepper.send(claim("c", bound_to="v"))
    assert stepper.binds() == {"p": "a1"}


def test_what_is_missing_is_named():
    stepper = cluster(claim("b", of="fast"), claim("c", bound_to="v"), user("p", "a", "b", "c"))
    assert stepper.engine.missing_references() == [
        "PersistentVolume v",
        "PersistentVolumeClaim default/a",
        "StorageClass fast",
    ]


def test_an_ephemeral_claim_must_exist_and_belong_to_the_pod():
    stepper = cluster(volume("v"), pod("p", volumes=[{"name": "tmp", "ephemeral": {}}]))
    assert 'volume controller to create the persistentvolumeclaim "p-tmp"' in only(stepper)["message"]
    stepper.send(claim("p-tmp", owner="Pod/other"))
    assert (
        "PVC default/p-tmp was not created for pod default/p (pod is not owner)" in only(stepper)["message"]
    )
    stepper.send(claim("p-tmp", owner="Pod/p"))
    assert choices(only(stepper)) == {"p-tmp": "v"}


@pytest.mark.parametrize(
    "kind", ["awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk", "iscsi", "rbd"]
)
def test_an_inline_disk_is_refused_by_name(kind):
    stepper = cluster(pod("p", volumes=[{"name": "data", kind: {"any": "thing"}}]))
    assert f"inline {kind} volume, which is not supported" in only(stepper)["message"]


def test_volumes_that_every_node_can_serve_cost_no_check():
    volumes = [{"name": "a", "emptyDir": {}}, {"name": "b", "configMap": {}}, {"name": "c", "csi": {}}]
    stepper = cluster(pod("p", volumes=volumes))
    [waiting] = stepper.engine.pods.values()
    checks = stepper.engine.parts.profiles.placer_for(waiting).checks(waiting)
    assert [slot.name for slot, _ in checks if "Volume" in slot.name] == []


def test_each_claim_gets_the_smallest_volume_that_suits_it():
    stepper = cluster(
        volume("tiny", 1),
        volume("block", 5, spec={"volumeMode": "Block"}),
        volume("read-only", 5, modes=["ReadOnlyMany"]),
        volume("released", 5, status={"phase": "Released"}),
        volume("taken", 5, owner="someone"),
        volume("other-class", 5, of="other"),
        *(volume(f"v{size}", size) for size in (6, 7, 8)),
        volume("gold", 9, labels={"tier": "gold"}),
        claim("large", 5),
        claim("small", 2),
        claim("picky", 1, spec={"selector": {"matchLabels": {"tier": "gold"}}}),
        user("p", "large", "small", "picky"),
    )
    assert choices(only(stepper)) == {"small": "v6", "large": "v7", "picky": "gold"}


def test_all_claims_must_be_met_on_one_node():
    stepper = cluster(volume("v1", on=(HOST, "a1")), volume("v2", on=(HOST, "a2")))
    stepper.send(claim("c"), claim("d"), user("p", "c", "d"))
    assert only(stepper)["reasons"] == {NO_MATCH: 3}
    stepper.send(volume("v3", on=(HOST, "a2")))
    bind = only(stepper)
    assert (bind["node"], choices(bind)) == ("a2", {"c": "v2", "d": "v3"})


def test_a_volume_that_names_the_claim_is_the_one_it_gets():
    stepper = cluster(
        volume("small", 1), volume("mine", on=(HOST, "b1"), owner="c"), claim("c"), user("p", "c")
    )
    bind = only(stepper)
    assert (bind["node"], choices(bind)) == ("b1", {"c": "mine"})


def test_provisioning_stays_within_the_allowed_topologies_and_pins_the_claim():
    stepper = cluster(
        storage_class("dynamic", "disks", zones=["b"]), claim("c", of="dynamic"), user("p", "c")
    )
    bind = only(stepper)
    assert (bind["node"], bind["volumes"]) == ("b1", [{"claim": "default/c", "action": "provision"}])
    stepper.send(node("b2", cpu=64, labels={ZONE: "b"}), bound(user("p", "c"), "b1"), user("q", "c", cpu=1))
    assert stepper.binds() == {"q": "b1"}


def test_a_hand_written_claim_gets_the_default_class():
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    stepper = cluster(claim("c", of=None), user("p", "c"))
    assert UNBOUND in only(stepper)["message"]
    stepper.send(storage_class("dynamic", "disks", annotations=default))
    assert choices(only(stepper)) == {"c": "provision"}


def test_provisioning_needs_the_capacity_that_its_driver_reports():
    driver = manifest("CSIDriver", "disks", spec={"storageCapacity": True})
    stepper = cluster(driver, storage_class("dynamic", "disks"), capacity("a2", 4))
    stepper.send(claim("c", 5, of="dynamic"), user("p", "c"))
    assert only(stepper)["reasons"] == {"node(s) did not have enough free storage": 3}
    stepper.send(capacity("a2", 5))
    assert stepper.binds() == {"p": "a2"}
    # The smallest claim that fails is the one that is blamed, whatever its class.
    stepper.send(claim("large", 9, of="dynamic"), claim("small", 1), user("q", "large", "small"))
    assert only(stepper)["reasons"] == {NO_MATCH: 3}


def one_volume_two_pods():
    stepper = cluster(volume("v"), claim("c"), claim("d"), user("p", "c"), user("q", "d"))
    bind, waiting = stepper.run()
    assert (choices(bind), waiting["reasons"]) == ({"c": "v"}, {NO_MATCH: 3})
    return stepper, bind


@pytest.mark.parametrize("restart", [False, True])
def test_a_volume_stays_taken_between_the_confirmation_and_its_own_update(restart):
    stepper, bind = one_volume_two_pods()
    for event in [bound(user("p", "c"), bind["node"]), claim("c", bound_to="v"), volume("v", owner="c")]:
        stepper.send(event)
        assert stepper.place_of("q") == "unschedulable"
        stepper = stepper.restored() if restart else stepper
        stepper.queue.activate("default/q")
        assert stepper.binds() == {}
    assert stepper.engine.checkpoint().parts["volumes"] == []


def test_a_volume_outlives_its_pod_but_not_its_claim():
    stepper, bind = one_volume_two_pods()
    stepper.send(bound(user("p", "c"), bind["node"]))
    stepper.delete(user("p", "c"))
    stepper.queue.activate("default/q")
    assert stepper.binds() == {}
    stepper.delete(claim("c"))
    assert choices(only(stepper)) == {"d": "v"}


def test_a_refused_bind_gives_its_volume_back():
    stepper, bind = one_volume_two_pods()
    stepper.refuse(bind)
    assert choices(only(stepper)) == {"d": "v"}


def test_held_room_keeps_its_volume():
    stepper = cluster(volume("v"), claim("c"), claim("d"), user("member", "c", schedulerName="elsewhere"))
    member, state = stepper.engine.pods["default/member"], stepper.engine.cluster
    state.claim(Claim(ClaimKind.HOLD, stepper.engine.parts.profiles.placer_for(member).place(member)))
    stepper.send(user("other", "d"))
    assert only(stepper)["reasons"] == {NO_MATCH: 3}
    stepper.delete(user("member"))
    assert choices(only(stepper)) == {"d": "v"}


def test_a_gang_starts_only_with_a_volume_for_each_member():
    group = manifest("PodGroup", "g", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": 2})
    member = {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}
    stepper = cluster(group, volume("v1"), claim("c"), claim("d"))
    stepper.send(user("p", "c", **member), user("q", "d", **member))
    assert stepper.binds() == {}
    stepper.send(volume("v2"))
    stepper.wait(12)
    assert [choices(each) for each in stepper.run() if each["type"] == "Bind"] == [{"c": "v1"}, {"d": "v2"}]


def test_a_claim_for_one_pod_serves_one_and_its_user_can_be_preempted():
    sole = claim("c", bound_to="v", modes=["ReadWriteOncePod"])
    stepper = cluster(volume("v"), sole, user("p", "c", node="a2"), user("q", "c"))
    [(reason, count)] = only(stepper)["reasons"].items()
    assert ("ReadWriteOncePod access mode already in-use" in reason, count) == (True, 3)
    stepper.send(user("urgent", "c", priority=5))
    assert [each["pod"] for each in stepper.run() if each["type"] == "Evict"] == ["default/p"]
    stepper.delete(user("p", "c"))
    assert stepper.binds() == {"urgent": "a2"}
    stepper.delete(user("urgent", "c"))
    assert list(stepper.binds()) == ["q"]


def test_attach_limits_count_each_volume_once_and_until_it_is_detached():
    stepper = Stepper(node("n"), attach_limit("n", 2))
    for name in "abc":
        stepper.send(volume(name, driver="disks"), claim(name, bound_to=name))
    stepper.send(user("p", "a", "b"), user("sharing", "a"), user("third", "c"))
    *binds, waiting = stepper.run()
    assert ([each["type"] for each in binds], waiting["reasons"]) == (
        ["Bind"] * 2,
        {"node(s) exceed max volume count": 1},
    )
    stepper.send(attachment("b", "n"))
    stepper.run()
    stepper.send(claim("a", bound_to="a", status={"phase": "Bound"}))
    assert stepper.place_of("third") == "unschedulable"
    stepper.delete(user("p"))
    assert stepper.binds() == {}
    stepper.delete(attachment("b", "n"))
    assert stepper.binds() == {"third": "n"}


def test_a_volume_that_another_pod_attaches_needs_no_room():
    stepper = Stepper(node("n"), attach_limit("n", 0), volume("v", driver="disks"), claim("c", bound_to="v"))
    stepper.send(user("p", "c"))
    assert stepper.binds() == {}
    stepper.send(user("forced", "c", node="n"))
    assert stepper.binds() == {"p": "n"}


def test_a_claim_that_names_a_volume_keeps_it_from_others_until_it_goes():
    stepper = cluster(volume("v"), claim("naming", bound_to="v"), claim("c"), user("p", "c"))
    assert stepper.binds() == {}
    stepper.delete(claim("naming"))
    assert choices(only(stepper)) == {"c": "v"}


def test_a_pod_whose_node_is_gone_no_longer_uses_its_claim():
    sole = claim("c", bound_to="v", modes=["ReadWriteOncePod"])
    stepper = cluster(volume("v"), sole, user("p", "c", node="a1"), user("q", "c"))
    assert stepper.binds() == {}
    stepper.delete(node("a1"))
    assert stepper.binds() == {"q": "a2"}


def test_a_built_in_disk_type_counts_under_the_driver_that_took_it_over():
    stepper = Stepper(
        node("n"), attach_limit("n", 1, "ebs.csi.aws.com"), storage_class("gp2", "kubernetes.io/aws-ebs")
    )
    stepper.send(volume("v", spec={"awsElasticBlockStore": {"volumeID": "x"}}), claim("c", bound_to="v"))
    stepper.send(claim("d", of="gp2"), user("p", "c"), user("q", "d"))
    assert stepper.binds() == {"p": "n"}


@pytest.mark.parametrize(
    ("bad", "path"),
    [
        (volume("v", "many"), "spec.capacity.storage"),
        (claim("c", modes=["RWO"]), r"spec.accessModes\[0\]"),
        (storage_class("s", volumeBindingMode="Later"), "volumeBindingMode"),
        (capacity("n", "some"), "capacity"),
    ],
)
def test_a_bad_object_is_rejected_by_its_field(bad, path):
    with pytest.raises(InvalidFieldError, match=f"object.{path}: "):
        cluster(bad)
