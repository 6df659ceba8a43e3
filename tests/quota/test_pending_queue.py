"""The pending queue on its own: the heap, parking, and the counters that catch a flush during an attempt."""

import pytest

from roadstead.quota.pending import Item, PendingQueue, Wait


def item(key, order=0, likeness=None, **fields):
    return Item(key, (order,), likeness or key, **fields)


def queue_of(*items, **options):
    queue = PendingQueue(**options)
    for each in items:
        queue.put(each)
    return queue


def fail(queue, wait=Wait.QUOTA, **options):
    return queue.give_back(queue.pop(), wait, **options)


def test_it_pops_in_order_across_lanes_and_counts_empty_pops():
    queue = queue_of(item("c", 3, "x"), item("a", 1, "x"), item("b", 2, "y"))
    assert [queue.pop() for _ in range(4)] == ["a", "b", "c", None]
    assert queue.pops == 4


def test_a_flush_during_an_attempt_means_the_heap():
    queue = queue_of(item("w"))
    key = queue.pop()
    assert not queue.flush()
    assert (queue.pops, queue.flushed_at) == (1, 1)
    assert queue.give_back(key, Wait.QUOTA)
    assert not fail(queue)
    assert (queue.dump(), queue.dump_inadmissible()) == ([], ["w"])


def test_an_update_in_flight_inserts_nothing_and_is_used_on_give_back():
    queue = queue_of(item("w", 1), item("other", 2))
    key = queue.pop()
    queue.put(item("w", 3))
    assert (queue.dump(), queue.snapshot(), queue.active_count) == (["other"], ["other", "w"], 2)
    assert queue.give_back(key, Wait.QUOTA)
    assert queue.dump() == ["other", "w"]


def test_what_is_deleted_in_flight_is_not_given_back():
    queue = queue_of(item("w"))
    key = queue.pop()
    queue.remove(key)
    queue.remove("unknown")
    assert not queue.give_back(key, None)
    assert len(queue) == 0


@pytest.mark.parametrize(("alone", "parked"), [(False, ["a", "b", "late"]), (True, ["a"])])
def test_those_alike_park_together_unless_the_refusal_was_particular(alone, parked):
    queue = queue_of(item("a", 1, "x"), item("b", 2, "x"), item("unlike", 3))
    fail(queue, alone=alone)
    queue.put(item("late", 4, "x"))
    assert (queue.dump_inadmissible(), queue.parked_count) == (parked, len(parked))
    assert queue.flush()
    assert queue.dump() == ["a", "b", "unlike", "late"]


def test_room_on_a_node_wakes_only_those_that_lack_it():
    queue = queue_of(item("quota", 1), item("nodes", 2))
    fail(queue, Wait.QUOTA)
    fail(queue, Wait.NODE_ROOM)
    assert not queue.flush(Wait.ANY_CHANGE)
    assert queue.flush(Wait.NODE_ROOM)
    assert queue.dump() == ["nodes"]


def test_backoff_parks_an_arrival_but_not_what_is_in_the_heap():
    queue = queue_of(item("early"), item("late", backing_off=True))
    queue.put(item("early", backing_off=True))
    assert not queue.flush()
    assert queue.dump() == ["early"]
    assert not fail(queue, None)
    queue.put(item("late"))
    assert (queue.dump(), queue.dump_inadmissible()) == (["late"], ["early"])


def test_a_flush_leaves_a_namespace_that_is_not_selected():
    queue = queue_of(
        item("x", namespace="plain"), item("y", namespace="red"), admits=lambda name: name == "red"
    )
    fail(queue)
    fail(queue)
    queue.flush()
    assert queue.dump() == ["y"]
