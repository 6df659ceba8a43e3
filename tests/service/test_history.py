"""What has been decided is still known after restarts and takeovers."""

from contextlib import closing

import pytest

from roadstead.explain import history, listings
from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.journal.files import FileStore
from roadstead.testing import node, pod
from roadstead_schemas.decisions import Admit, Evict
from roadstead_schemas.events import Refused
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.stepper import as_json, deleted

FIRST, SECOND = (pod("db-0", cpu=1, uid=uid, owner="StatefulSet/db") for uid in ("first", "second"))


async def evict_and_reuse_the_name(bus):
    await bus.send(node("a", cpu=1), FIRST | {"spec": FIRST["spec"] | {"nodeName": "a"}})
    await bus.send(pod("urgent", cpu=1, priority=9))
    await bus.send(deleted(FIRST), node("b", cpu=1), SECOND)


def assert_remembers(daemon, bus):
    engine, kept = daemon.state.engine, daemon.state.history
    published = {each["seq"]: each for each in bus.published()}
    assert as_json(listings.decision_page(kept, 0, 100, 0).items) == [*published.values()][::-1]
    assert (kept.evictions["default/db-0"].uid, engine.pods["default/db-0"].uid) == ("first", "second")
    assert "An earlier pod of this name was evicted" in explain_pod(engine, kept, "default/db-0").summary
    evicted = listings.pod_page(engine, kept, 0, 10, "db-0", "evicted").items
    assert [(row.name, row.state, row.node) for row in evicted] == [("default/db-0", "evicted", "a")]


@pytest.mark.parametrize("replicated", [False, True])
@in_virtual_time
async def test_history_outlives_restarts(tmp_path, replicated):
    bus = ScriptedBus()
    for life in range(4):
        # A replica has nothing but the stream to go by.
        with closing(FileStore(tmp_path / str(life * replicated))) as store:
            async with running(bus, store=store, replicated=replicated) as daemon:
                await (bus.send() if life else evict_and_reuse_the_name(bus))
                assert_remembers(daemon, bus)


@in_virtual_time
async def test_a_standby_that_began_after_a_restart_has_the_history_and_takes_it_over():
    bus = ScriptedBus()
    async with running(bus, replicated=True):
        await evict_and_reuse_the_name(bus)
    async with running(bus, replicated=True) as leader, running(bus, replicated=True) as standby:
        assert standby.role == "standby"
        assert_remembers(standby, bus)
        leader.stop()
        await bus.send(pod("late", cpu=1))
        assert standby.role == "leader"
        assert_remembers(standby, bus)


@in_virtual_time
async def test_a_refused_eviction_is_not_remembered_as_one(tmp_path):
    bus = ScriptedBus()
    for life in range(2):
        with closing(FileStore(tmp_path)) as store:
            async with running(bus, store=store) as daemon:
                if not life:
                    await bus.send(
                        node("a", cpu=1), pod("stays", cpu=1, node="a"), pod("urgent", cpu=1, priority=9)
                    )
                    [evict] = bus.published(type="Evict")
                    await bus.send({"type": "REFUSED", "epoch": evict["epoch"], "seq": evict["seq"]})
                assert daemon.state.history.evictions == {}


def evict(seq, name="db-0", **fields):
    return Evict(
        epoch="e", seq=seq, at="", pod=name, uid=None, node="a", reason="", beneficiary=None, **fields
    )


def test_a_refusal_brings_back_the_eviction_of_the_earlier_pod():
    (kept := History()).note([evict(1), evict(2), evict(3, repeats=2)])
    kept = History(kept.decisions, kept.all_evictions())
    kept.note_refusal(Refused(epoch="other", seq=3))
    assert kept.evictions["db-0"].seq == 3
    kept.note_refusal(Refused(epoch="e", seq=3))
    assert kept.evictions["db-0"].seq == 1


def test_history_is_bounded_in_decisions_in_names_and_in_the_pods_of_gangs(monkeypatch):
    monkeypatch.setattr(history, "_MAX_KEPT", 5)
    (kept := History()).note([evict(seq, f"pod-{seq // 2}") for seq in range(100)])
    assert (len(kept.decisions), len(kept.evictions), len(kept.all_evictions())) == (5, 5, 10)
    gang = {"epoch": "e", "at": "", "workload": "w", "queue": None, "pods": ("p",) * 40_000, "flavors": {}}
    kept.note([Admit(seq=seq, **gang) for seq in range(100, 104)])
    assert [each.seq for each in kept.decisions] == [102, 103]
