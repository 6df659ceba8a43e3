"""What a release stored must open, whole, in every later one."""

import shutil
from pathlib import Path

import pytest

from roadstead.testing import node, pod
from tests.journal.every_feature import run_daemon, within
from tests.support.daemons import roadstead


@pytest.fixture
def format_1(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "state")


def gone(name):
    return {"type": "DELETED", "object": pod(name)}


def binds(decisions):
    return {each["pod"].removeprefix("default/"): each for each in decisions if each["type"] == "Bind"}


def test_its_open_decisions_are_still_open(format_1):
    relist = [{"type": "RELIST", "id": "r", "kinds": []}, {"type": "SYNCED", "id": "r"}]
    decisions = run_daemon(format_1, relist)
    repeated = binds(decisions)
    assert sorted(repeated) == ["admitted", "capped-0", "share", "stateful"]
    assert all(0 < each["repeats"] < decisions[0]["seq"] for each in repeated.values())
    assert repeated["share"]["devices"] == [0]
    assert repeated["stateful"]["volumes"] == [{"claim": "default/c", "action": "bind", "volume": "v"}]
    evictions = {(each["pod"], each["reason"]) for each in decisions if each["type"] == "Evict"}
    assert evictions == {("default/low", "Preempted"), ("default/mover", "Migrated")}


def test_what_it_held_is_still_held(format_1):
    rivals = [
        within("gpu", pod("second-share", annotations={"gpu-fraction": "0.5"})),
        within("move", pod("squatter", cpu=1)),
        within("closed", pod("intruder")),
        pod("buried", uid="buried"),
    ]
    assert binds(run_daemon(format_1, rivals)) == {}


def test_what_waited_runs_once_its_way_is_clear(format_1):
    events = [
        *map(gone, ("low", "admitted", "capped-0", "mover")),
        within("move", pod("replacement", cpu=1, owner="ReplicaSet/mover")),
        within("quota", pod("pair-1", cpu=1, labels={"scheduling.x-k8s.io/pod-group": "pair"})),
        within("disk", pod("gated")),
        node("late-0", labels={"pool": "late"}),
    ]
    assert {name: bind["node"] for name, bind in binds(run_daemon(format_1, events)).items()} == {
        "high": "preempt-0",
        "queued": "quota-0",
        "capped-1": "tree-0",
        "replacement": "move-1",
        "pair-0": "quota-0",
        "pair-1": "quota-0",
        "gated": "disk-0",
        "parked": "late-0",
    }


def test_it_can_be_replayed(format_1):
    replayed = roadstead("replay", format_1, "--output", "json")
    assert (replayed.returncode, '"pod":"default/capped-0"' in replayed.stdout) == (0, True), replayed.stderr
