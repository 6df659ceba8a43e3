"""Stale versions, deletions, refusals, unreadable objects and relists."""

import pytest

from roadstead.testing import manifest, node, pod
from roadstead.wire import InvalidFieldError
from roadstead_schemas.decisions import Synced
from tests.support import racks
from tests.support.stepper import Stepper


def at_version(version, made):
    return made | {"metadata": made["metadata"] | {"resourceVersion": str(version)}}


def relist(name, *kinds, **fields):
    return {"type": "RELIST", "id": name, "kinds": list(kinds), **fields}


def synced(name):
    return {"type": "SYNCED", "id": name}


def types(decisions):
    return [each["type"] for each in decisions]


def test_a_lower_version_is_ignored_and_an_equal_or_opaque_one_is_not():
    stepper = Stepper(at_version(10, node("n", cpu=1)), at_version(9, node("n", cpu=2)))
    room = stepper.engine.cluster.nodes["n"]
    assert room.allocatable["cpu"] == 1000
    stepper.send(at_version(10, node("n", cpu=3)))
    assert room.allocatable["cpu"] == 3000
    stepper.send(at_version("abc", node("n", cpu=4)), at_version(9, node("n", cpu=5)))
    assert room.allocatable["cpu"] == 4000


def test_a_deleted_uid_stays_deleted_even_if_its_deletion_came_first():
    stepper = Stepper(node("n"))
    stepper.delete(pod("p", uid=1))
    stepper.send(pod("p", uid=1))
    assert stepper.run() == []


def test_a_deletion_touches_only_its_own_uid():
    stepper = Stepper(node("n"), pod("p", uid=2))
    stepper.delete(pod("p", uid=1), node("unknown"), manifest("PriorityClass", "unknown"))
    assert [each["uid"] for each in stepper.run()] == ["2"]


def test_a_name_with_no_uid_is_a_new_pod_once_deleted():
    stepper = Stepper(node("n", cpu=1), pod("p", cpu=1, node="n"))
    stepper.delete(pod("p"))
    stepper.send(pod("p", cpu=1))
    assert [(each["type"], each["uid"]) for each in stepper.run()] == [("Bind", None)]


@pytest.mark.parametrize("confirmed", [False, True])
def test_an_update_never_unbinds(confirmed):
    stepper = Stepper(node("n", cpu=4), pod("p", cpu=1))
    stepper.run()
    stepper.send(*[pod("p", cpu=1, node="n")] * confirmed, pod("p", cpu=2))
    assert stepper.run() == []
    assert stepper.used("n") == 2000


def test_a_pod_on_an_unknown_node_counts_once_that_node_comes_and_again_if_it_returns():
    stepper = Stepper(pod("old", cpu=1, node="n"))
    assert stepper.engine.missing_references() == ["Node n"]
    stepper.send(node("n", cpu=1))
    stepper.delete(node("n"))
    stepper.send(node("n", cpu=1), pod("p", cpu=1))
    assert types(stepper.run()) == ["Unschedulable"]


def test_other_schedulers_pods_are_left_pending_but_take_room():
    theirs = {"schedulerName": "default-scheduler", "cpu": 1}
    stepper = Stepper(node("n", cpu=2), pod("a", **theirs), pod("b", node="n", **theirs))
    stepper.send(pod("c", cpu=1, schedulerName="roadstead"), pod("d", cpu=1))
    assert stepper.binds() == {"c": "n"}


def test_a_refusal_is_ignored_for_a_confirmed_or_unknown_decision():
    stepper = Stepper(node("n", cpu=2), pod("a", cpu=1), pod("b", cpu=1))
    first, second = stepper.run()
    stepper.send(pod("a", cpu=1, node="n"))
    for refused in (first, second | {"epoch": "other"}, second | {"seq": 99}):
        stepper.refuse(refused)
    assert stepper.used("n") == 2000
    stepper.refuse(second)
    stepper.refuse(second)
    assert stepper.used("n") == 1000


def test_a_refusal_that_overtakes_the_end_of_the_cycle_still_requeues_the_pod():
    stepper = Stepper(node("n"), pod("p"))
    cycle = stepper.engine.begin()
    stepper.refuse(stepper.decide(cycle)[0])
    stepper.engine.finish(cycle)
    stepper.wait(2)
    assert stepper.binds() == {"p": "n"}


def test_deleting_a_node_voids_its_unconfirmed_binds():
    stepper = Stepper(node("a"), node("b"), pod("p"))
    assert stepper.binds() == {"p": "a"}
    stepper.delete(node("a"))
    assert stepper.binds() == {"p": "b"}


def test_an_assumed_pod_that_starts_terminating_frees_its_room():
    stepper = Stepper(node("n", cpu=1), pod("a", cpu=1), pod("b", cpu=1))
    stepper.run()
    stepper.send(pod("a", cpu=1, metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}))
    assert stepper.binds() == {"b": "n"}


def test_unschedulable_is_sent_again_only_when_the_kinds_of_reason_change():
    stepper = Stepper(node("a", cpu=1), pod("p", cpu=2))
    assert stepper.run()[0]["reasons"] == {"Insufficient cpu": 1}
    stepper.send(node("b", cpu=1))
    stepper.queue.activate("default/p")
    assert stepper.run() == []
    stepper.send(node("c", cpu=2, unschedulable=True))
    assert stepper.run()[0]["reasons"] == {"Insufficient cpu": 2, "node(s) were unschedulable": 1}


def test_a_rejected_object_keeps_its_last_good_version_and_counts_as_announced():
    stepper = Stepper(node("n", cpu=1), relist("r", "Node"))
    with pytest.raises(InvalidFieldError):
        stepper.send(node("n", cpu="lots"))
    stepper.send(synced("r"), pod("p", cpu=1))
    assert stepper.binds() == {"p": "n"}


@pytest.mark.parametrize(
    "cure",
    [
        pod("odd", node="n"),
        {"type": "DELETED", "object": pod("odd", containers="?")},
        pod("odd", containers="?", node="n", status={"phase": "Failed"}),
        [relist("r", "Pod"), pod("p"), synced("r")],
    ],
    ids=["mended", "deleted", "finished", "not relisted"],
)
def test_an_unreadable_bound_pod_closes_its_node_until_it_is_mended_or_gone(cure):
    stepper = Stepper(node("n"), pod("odd", containers="?", node="n"), pod("p"))
    assert stepper.run()[0]["reasons"] == {"node(s) ran a pod that could not be read": 1}
    stepper = stepper.restored()
    stepper.send(*(cure if isinstance(cure, list) else [cure]))
    assert stepper.binds() == {"p": "n"}


def test_an_invalid_quantity_closes_the_node_too():
    stepper = Stepper(node("n"), pod("p"))
    with pytest.raises(InvalidFieldError):
        stepper.send(pod("odd", cpu="?", node="n"))
    assert stepper.binds() == {}


def test_a_relist_holds_decisions_then_sweeps_its_own_kinds_and_source():
    theirs = {"type": "ADDED", "source": "agent", "object": node("theirs")}
    stepper = Stepper(node("kept"), node("lost"), theirs, pod("p"), relist("r", "Node"), node("kept"))
    assert stepper.run() == []
    stepper.send(synced("unmatched"))
    assert stepper.run() == []
    stepper.send(synced("r"))
    assert types(stepper.run()) == ["Synced", "Bind"]
    assert sorted(stepper.engine.cluster.nodes) == ["kept", "theirs"]


def test_a_cycle_that_a_relist_interrupts_decides_nothing_and_loses_no_pod():
    stepper = Stepper(node("n"), pod("p"))
    cycle = stepper.engine.begin()
    stepper.send(relist("r"))
    assert stepper.decide(cycle) == []
    stepper.engine.finish(cycle)
    stepper.send(synced("r"))
    assert stepper.binds() == {"p": "n"}


def test_a_relist_may_go_back_in_versions_and_revive_a_uid():
    stepper = Stepper(at_version(9, node("n", cpu=1)))
    stepper.delete(pod("p", uid=1))
    stepper.send(
        relist("r", "Node", "Pod"), at_version(1, node("n", cpu=2)), pod("p", cpu=2, uid=1), synced("r")
    )
    assert stepper.binds() == {"p": "n"}


def test_a_new_relist_supersedes_its_sources_open_one():
    stepper = Stepper(node("n"), relist("old", "Node"), node("n"), relist("new", "Node"), synced("old"))
    assert stepper.run() == []
    stepper.send(synced("new"))
    assert [each["id"] for each in stepper.run()] == ["new"]
    assert not stepper.engine.cluster.nodes


def test_an_idle_relist_fails_readiness_and_asks_once_for_another_while_timers_stand_still():
    stepper = Stepper(node("n"), pod("p"))
    stepper.refuse(stepper.run()[0])
    stepper.send(relist("r", "Node"))
    stepper.wait(59)
    stepper.send(node("n"))
    stepper.wait(59)
    assert (stepper.engine.unready_reason(), stepper.run()) == (None, [])
    stepper.wait(1)
    assert "idle for 60 s" in stepper.engine.unready_reason()
    assert types(stepper.run()) == ["Resync"]
    stepper.wait(600)
    stepper.send(synced("r"))
    assert types(stepper.run()) == ["Synced"]
    assert stepper.engine.next_deadline().at_ms == stepper.engine.elapsed_ms + 2000


def test_unconfirmed_binds_are_repeated_after_a_relist_and_only_the_repeat_can_be_refused():
    stepper = Stepper(node("n", cpu=2), pod("lost", cpu=1), pod("done", cpu=1))
    original, _ = stepper.run()
    stepper.send(relist("r", "Pod"), pod("lost", cpu=1), pod("done", cpu=1, node="n"), synced("r"))
    acknowledged, repeat = stepper.run()
    assert (acknowledged["seq"], repeat) == (3, original | {"seq": 4, "repeats": 1})
    stepper.refuse(original)
    assert stepper.used("n") == 2000
    stepper.refuse(repeat)
    assert stepper.used("n") == 1000


WEB = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "kubernetes.io/hostname"}
APART = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [WEB]}}


@pytest.mark.parametrize(
    "news",
    [
        pod("other", cpu=8, node="a"),
        pod("other", gpus=1, node="a", annotations={"roadstead/devices": "0"}),
        pod("other", node="a", affinity=APART),
        node("a", cpu=8, gpus=2, labels={"pool": "x"}, unschedulable=True),
        node("a", cpu=8, gpus=2, labels={"pool": "x"}, taints=["closed"]),
        node("a", cpu=8, gpus=2),
    ],
    ids=["filled", "gpu taken", "repelled", "cordoned", "tainted", "relabelled"],
)
def test_a_bind_that_its_node_no_longer_allows_is_decided_afresh_after_a_relist(news):
    waiting = pod("p", cpu=1, gpus=1, labels={"app": "web"}, nodeSelector={"pool": "x"})
    stepper = Stepper(node("a", cpu=8, gpus=2, labels={"pool": "x"}), waiting)
    assert stepper.binds() == {"p": "a"}
    stepper.send(relist("r"), news, node("b", cpu=64, gpus=2, labels={"pool": "x"}), synced("r"))
    recovered, decisions = stepper.restored().engine, stepper.engine.decide(stepper.engine.begin()).decisions
    assert [type(each).__name__ for each in decisions] == ["Synced"]
    assert stepper.binds() == {"p": "b"}
    recovered.adopt(*decisions)
    assert "default/p" not in recovered.cluster.placed


def test_binds_are_repeated_though_later_binds_and_nominations_have_used_their_nodes():
    spread = [WEB | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    first = pod("first", cpu=1, labels={"app": "web"}, topologySpreadConstraints=spread)
    stepper = Stepper(node("a", cpu=3), node("b", cpu="500m"), first)
    stepper.send(pod("second", cpu=1, labels={"app": "web"}), pod("low", cpu=1, node="a", priority=-1))
    assert stepper.binds() == {"first": "a", "second": "a"}
    stepper.send(pod("urgent", cpu=1, priority=9))
    assert types(stepper.run()) == ["Unschedulable", "Nominate", "Evict"]
    stepper.send(relist("r"), synced("r"))
    assert [each.get("repeats") for each in stepper.run() if each["type"] == "Bind"] == [1, 2]


def test_with_require_sync_nothing_is_decided_until_someone_has_relisted():
    stepper = Stepper(node("n"), pod("p"), requireSync=True)
    stepper.engine.start("e2", resync=True)
    assert types(stepper.run()) == ["Resync"]
    assert stepper.engine.unready_reason()
    stepper.send(relist("r"), synced("r"))
    assert types(stepper.restored().run()) == ["Synced", "Bind"]


def test_an_overtaken_bind_takes_the_eviction_of_its_pod_with_it():
    stepper = Stepper(node("a", cpu=2), pod("low", cpu=2))
    stepper.run()
    stepper.send(pod("urgent", cpu=1, priority=9))
    assert "Evict" in types(stepper.run())
    stepper.send(relist("r"), pod("other", cpu=1, node="a", priority=9), synced("r"))
    recovered = stepper.restored().engine
    recovered.adopt(Synced(epoch="e1", seq=recovered.seq + 1, at="", id="r"))
    assert recovered.parts.ledger.records == {}
    after = [(each["type"], each.get("pod")) for each in stepper.run() if each["type"] in ("Bind", "Evict")]
    assert after == [("Bind", "default/urgent")]


def test_a_snapshot_keeps_the_nomination_that_a_queued_pod_came_with():
    queued = pod("p", cpu=1, labels={racks.QUEUE: "main"}) | {"status": {"nominatedNodeName": "a"}}
    full = racks.racked_node("a", "hall", "a", cpu=1), pod("other", cpu=1, node="a")
    stepper = Stepper(*racks.topology_queue(), *full, queued)
    restored = stepper.restored()
    assert restored.engine.parts.nominations.node_of("default/p") == "a"
    assert restored.run() == stepper.run()
