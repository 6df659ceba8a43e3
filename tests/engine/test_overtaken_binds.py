"""A Bind is repeated after a relist only if all that it names still holds: devices, flavors and domains."""

import pytest

from roadstead.testing import manifest, node, pod
from roadstead_schemas.decisions import Synced
from tests.support import devices, racks
from tests.support.racks import BLOCK, QUEUE, RACK, gang, racked_node, request
from tests.support.stepper import Stepper, bound, short

CLAIM = devices.device_object("ResourceClaim", "c", devices=devices.asking())
BROKEN = {"key": "broken", "effect": "NoSchedule"}


def relist(stepper, *news):
    stepper.send({"type": "RELIST", "id": "r", "kinds": []}, *news, {"type": "SYNCED", "id": "r"})


def binds_in(decisions):
    return [each for each in decisions if each["type"] == "Bind"]


def with_a_claim():
    user = pod("p", resourceClaims=[{"name": "main", "resourceClaimName": "c"}])
    stepper = Stepper(node("a"), devices.device_class(), devices.resource_slice("a", 2), CLAIM, user)
    [bind] = binds_in(stepper.run())
    assert device_of(bind) == "gpu-0"
    return stepper, bind


def device_of(bind):
    return bind["resourceClaims"][0]["allocation"]["devices"]["results"][0]["device"]


@pytest.mark.parametrize(
    "news",
    [
        devices.resource_slice("a", [devices.device("gpu-1")]),
        devices.resource_slice("a", [devices.device("gpu-0", taints=[BROKEN]), devices.device("gpu-1")]),
        devices.device_object("DeviceTaintRule", "r", deviceSelector={"device": "gpu-0"}, taint=BROKEN),
    ],
    ids=["withdrawn", "tainted", "tainted by a rule"],
)
def test_a_device_that_is_no_longer_offered_is_not_given_again(news):
    stepper, _ = with_a_claim()
    relist(stepper, news)
    assert [device_of(each) for each in binds_in(stepper.run())] == ["gpu-1"]


@pytest.mark.parametrize("is_written", [False, True])
def test_a_bind_is_repeated_whether_or_not_its_claim_shows_the_devices_yet(is_written):
    stepper, bind = with_a_claim()
    status = {"allocation": bind["resourceClaims"][0]["allocation"]}
    status["reservedFor"] = [{"resource": "pods", "name": "p", "uid": bind["uid"] or ""}]
    relist(stepper, CLAIM | {"status": status} if is_written else CLAIM)
    assert [each.get("repeats") for each in binds_in(stepper.run())] == [bind["seq"]]


def test_a_gpu_that_the_node_has_lost_is_not_given_again():
    first = pod("first", gpus=1, node="a", annotations={"roadstead/devices": "0"})
    stepper = Stepper(node("a", gpus=2), first, pod("p", gpus=1))
    assert [each["devices"] for each in binds_in(stepper.run())] == [[1]]
    relist(stepper, {"type": "DELETED", "object": first}, node("a", gpus=1))
    assert [each["devices"] for each in binds_in(stepper.run())] == [[0]]


def flavor(**spec):
    return manifest("ResourceFlavor", "tas", apiVersion=racks.KUEUE, spec=spec)


def admitted(*nodes, **spec):
    queued = pod("p", cpu=1, labels={QUEUE: "main"}, schedulingGates=[{"name": "kueue.x-k8s.io/admission"}])
    stepper = Stepper(*racks.topology_queue(), flavor(**spec), *nodes, queued)
    assert stepper.binds() == {"p": "a"}
    return stepper


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_bind_is_judged_by_its_flavor_as_the_relist_shows_it(is_restored):
    stepper = admitted(*(node(name, cpu=1, labels={"pool": name}) for name in "ab"), nodeLabels={"pool": "a"})
    relist(stepper, flavor(nodeLabels={"pool": "b"}))
    assert (stepper.restored() if is_restored else stepper).binds() == {"p": "b"}


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_bind_is_repeated_only_if_it_has_the_tolerations_that_its_flavor_gives(is_restored):
    spot, new = ({"key": key, "operator": "Exists"} for key in ("spot", "new"))
    stepper = admitted(node("a", cpu=1, taints=["spot"]), tolerations=[spot])
    relist(stepper)
    stepper = stepper.restored() if is_restored else stepper
    assert [bool(each.get("repeats")) for each in binds_in(stepper.run())] == [True]
    relist(stepper, node("a", cpu=1, taints=["spot", "new"]), flavor(tolerations=[spot, new]))
    [bind] = binds_in((stepper.restored() if is_restored else stepper).run())
    assert [each["key"] for each in bind["tolerations"]] == ["spot", "new"]


def gang_in_rack_a():
    nodes = [racked_node(name, "hall", name[0], cpu=1) for name in ("a1", "a2", "b1", "b2")]
    stepper = Stepper(*racks.topology_queue(), *nodes, *gang("g", 2, request(RACK), cpu=1))
    assert stepper.binds() == {"g-0": "a1", "g-1": "a2"}
    return stepper


@pytest.mark.parametrize(
    "news",
    [pod("other", cpu=1, node="a2"), racked_node("a2", "hall", "c", cpu=1)],
    ids=["filled", "relabelled"],
)
def test_a_gang_that_has_lost_its_rack_goes_to_another_as_a_whole(news):
    stepper = gang_in_rack_a()
    relist(stepper, news)
    recovered = stepper.restored().engine
    decisions = stepper.run()
    assert {short(each["pod"]): each["node"] for each in binds_in(decisions)} == {"g-0": "b1", "g-1": "b2"}
    assert [each["type"] for each in decisions] == ["Synced", "Bind", "Bind"]
    recovered.adopt(Synced(epoch="e1", seq=recovered.seq + 1, at="", id="r"))
    assert recovered.parts.bindings.unconfirmed == {}


def test_a_member_stays_in_the_rack_of_a_peer_that_is_bound():
    stepper = gang_in_rack_a()
    first = bound(gang("g", 2, request(RACK), cpu=1)[0], "a1")
    relist(stepper, first, racked_node("a2", "hall", "c", cpu=1), racked_node("a3", "hall", "a", cpu=1))
    assert stepper.binds() == {"g-1": "a3"}


@pytest.mark.parametrize("asked", [request(BLOCK, slices=[(RACK, 2)]), request(slices=[(RACK, 2)])])
@pytest.mark.parametrize("seen", range(4))
def test_the_binds_of_a_sliced_gang_are_repeated_whichever_member_is_bound(asked, seen):
    nodes = [racked_node(name, "hall", name[0], cpu=1) for name in ("a1", "a2", "b1", "b2")]
    members = [racks.member(f"g-{index}", "g", 4, None, asked, cpu=1) for index in range(4)]
    stepper = Stepper(*racks.topology_queue(), *nodes, *members)
    homes = stepper.binds()
    relist(stepper, bound(members[seen], homes[f"g-{seen}"]))
    assert [bool(each.get("repeats")) for each in binds_in(stepper.run())] == [True] * 3


def in_racks(names):
    return [racked_node(name, "hall", name[0], cpu=1) for name in names.split()]


def sliced(ranks, queue="main"):
    asked = request(BLOCK, slices=[(RACK, 2)])
    return [
        racks.member(f"g-{n}", "g", len(ranks), rank, asked, queue, cpu=1) for n, rank in enumerate(ranks)
    ]


def sliced_gang(ranks):
    """Its slices are in racks a and b."""
    members = sliced(ranks)
    stepper = Stepper(*racks.topology_queue(), *in_racks("a1 a2 b1 b2"), *members)
    assert stepper.binds() == {"g-0": "a1", "g-1": "a2", "g-2": "b1", "g-3": "b2"}
    return stepper, members


@pytest.mark.parametrize("ranks", [range(4), [None] * 4], ids=["ranked", "unranked"])
def test_a_slice_that_a_relabel_has_split_is_placed_afresh(ranks):
    stepper, members = sliced_gang(ranks)
    news = racked_node("b2", "hall", "c", cpu=1), racked_node("b3", "hall", "b", cpu=1)
    relist(stepper, *map(bound, members[:3], ("a1", "a2", "b1")), *news)
    assert stepper.binds() == {"g-3": "b3"}


@pytest.mark.parametrize(("ranks", "is_repeated"), [(range(4), False), ([None] * 4, True)])
def test_nodes_that_swap_racks_split_slices_only_if_ranks_say_who_is_in_each(ranks, is_repeated):
    stepper, _ = sliced_gang(ranks)
    relist(stepper, racked_node("a2", "hall", "b", cpu=1), racked_node("b1", "hall", "a", cpu=1))
    binds = binds_in(stepper.run())
    assert [bool(each.get("repeats")) for each in binds] == [is_repeated] * 4
    homes = ["a1", "a2", "b1", "b2"] if is_repeated else ["a1", "b1", "a2", "b2"]
    assert [each["node"] for each in binds] == homes


def assert_repeated(stepper, members, seen):
    """After a relist that shows nothing new, but that the first few members are bound."""
    binds = {short(each["pod"]): each for each in binds_in(stepper.run())}
    assert len(binds) == len(members)
    relist(stepper, *(bound(each, binds.pop(each["metadata"]["name"])["node"]) for each in members[:seen]))
    assert {each.get("repeats") for each in binds_in(stepper.run())} == {
        each["seq"] for each in binds.values()
    }


@pytest.mark.parametrize("seen", range(3))
@pytest.mark.parametrize("ranks", [(1, 2, 3, 4), (1, 2, 3, 5), (0, 2, 3, 4)], ids=str)
def test_binds_are_repeated_whatever_gaps_the_ranks_have(ranks, seen):
    members = sliced(ranks)
    assert_repeated(Stepper(*racks.topology_queue(), *in_racks("a1 a2 b1 b2"), *members), members, seen)


@pytest.mark.parametrize("seen", range(2))
def test_binds_are_judged_by_the_topology_that_has_their_slices_level(seen):
    members, layouts = (
        sliced(range(4), queue=""),
        [racks.topology("first", ["zone", BLOCK]), racks.topology()],
    )
    assert_repeated(Stepper(*layouts, *in_racks("a1 a2 b1 b2"), *members), members, seen)


def leaf(rack):
    spec = {"tier": 1, "members": [{"type": "Node", "selector": {"regexMatch": {"pattern": f"^{rack}"}}}]}
    return manifest("HyperNode", rack, apiVersion="topology.volcano.sh/v1alpha1", spec=spec)


def volcano_gang(asked, **spec):
    """Its group and its four members, whose ranks alternate between two parts."""
    group = manifest(
        "PodGroup", "g", apiVersion="scheduling.volcano.sh/v1beta1", spec=spec | {"minMember": 4}
    )
    marks = asked | {"scheduling.k8s.io/group-name": "g"}
    labels = [{"part": str(n % 2), racks.RANK: str(n)} for n in range(4)]
    return group, [pod(f"g-{n}", cpu=1, labels=own, annotations=marks) for n, own in enumerate(labels)]


@pytest.mark.parametrize("seen", range(3))
def test_each_subgroup_has_slices_of_its_own(seen):
    policy = {"name": "pairs", "matchLabelKeys": ["part"], "networkTopology": {"highestTierAllowed": 1}}
    group, members = volcano_gang(request(slices=[(RACK, 2)]), subGroupPolicy=[policy])
    stepper = Stepper(racks.topology(), *map(leaf, "ab"), group, *in_racks("a1 a2 b1 b2"), *members)
    assert_repeated(stepper, members, seen)


def test_a_gang_that_only_prefers_a_hypernode_keeps_its_nodes_outside_all():
    group, members = volcano_gang({}, networkTopology={"mode": "soft"})
    assert_repeated(Stepper(leaf("a"), group, *in_racks("a1 a2 b1 b2"), *members), members, 0)


@pytest.mark.parametrize("ranks", [range(4), [None] * 4], ids=["ranked", "unranked"])
def test_a_bind_is_not_blamed_for_slices_that_its_peers_had_split(ranks):
    stepper, members = sliced_gang(ranks)
    relist(stepper, *map(bound, members[:3], ("a1", "a2", "b1")), racked_node("a2", "hall", "c", cpu=1))
    assert [(each["node"], bool(each.get("repeats"))) for each in binds_in(stepper.run())] == [("b2", True)]


@pytest.mark.parametrize("is_ranked", [True, False])
@pytest.mark.parametrize(("block", "rack", "is_repeated"), [("y", "d", 1), ("y", "e", 0), ("x", "d", 0)])
def test_each_layer_of_slices_is_checked(is_ranked, block, rack, is_repeated):
    nodes = [racked_node(f"{r}{n}", "xy"[r > "b"], r, cpu=1) for r in "abcd" for n in (1, 2)]
    asked = request(slices=[(BLOCK, 4), (RACK, 2)])
    members = [racks.member(f"g-{n}", "g", 8, n if is_ranked else None, asked, cpu=1) for n in range(8)]
    stepper = Stepper(*racks.topology_queue(), *nodes, *members)
    assert len(stepper.binds()) == 8
    relist(stepper, racked_node("d2", block, rack, cpu=1))
    assert len(binds_in(stepper.run())) == 8 * is_repeated
