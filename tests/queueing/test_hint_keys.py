"""Hint keys spare hints from being asked, and never change which pods are woken."""

from collections import Counter

from roadstead.placement.slots import FilterSlot
from roadstead.queueing.hints import GroupedWaiters
from tests.benchmarks.waiting_pods import events_by_kind, parked_pod
from tests.support.stepper import Stepper
from tests.support.workloads import node
from tests.twin.extras import Shares
from tests.twin.test_twin import PRIORITIES, run_trials

KEYED = {"GpuDevices", "HardSpread", "HardTaints", "NodePorts", "RequiredNodes", "RequiredPods"}


def test_they_wake_just_the_pods_that_asking_about_all_would(monkeypatch):
    by_key, helpful = GroupedWaiters.helped_by, Counter()

    def compared(waiters, change):
        helped = set(by_key(waiters, change))
        assert helped == set(waiters._ask(waiters._groups.values(), change))
        helpful[type(waiters._keyed).__name__] += bool(helped)
        return helped

    monkeypatch.setattr(GroupedWaiters, "helped_by", compared)
    run_trials(range(5000, 5020), PRIORITIES)
    run_trials(range(300, 305), PRIORITIES, [Shares])
    assert [name for name in KEYED if not helpful[name]] == []


def test_no_hint_is_asked_about_an_unrelated_event(monkeypatch):
    asked = []
    monkeypatch.setattr(FilterSlot, "hint", lambda slot, pod, change: asked.append((slot.name, change.topic)))
    stepper = Stepper(*map(node, range(3)), *map(parked_pod, range(60)))
    stepper.run()
    for events in events_by_kind(0).values():
        stepper.send(*events[:3])
    assert (asked, len(stepper.queue.keys("unschedulable"))) == ([], 60)

    stepper.send(node(0) | {"metadata": {"name": "node-0", "labels": {"pool": "pool-2"}}})
    assert asked.count(("NodeAffinity", "NodeUpdateNodeLabel")) == 1
