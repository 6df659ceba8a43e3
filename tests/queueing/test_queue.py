"""The queue's places, order, delays and views."""

from roadstead.queueing.entry import Verdict
from roadstead.testing import node, pod
from tests.support.stepper import Stepper, short

GATE = [{"name": "example.com/hold"}]


def popped(stepper):
    names = []
    while (entry := stepper.queue.pop()) is not None:
        names.append(short(entry.pod.key))
    return names


def woken_after_rejection(**queue):
    stepper = Stepper(node("n", cpu=1), pod("p", cpu=2), queue=queue)
    stepper.run()
    stepper.send(node("n", cpu=2))
    return stepper


def test_higher_priority_goes_first_then_earlier_arrival_whatever_the_name():
    stepper = Stepper(pod("c"), pod("b"), pod("a", priority=-1), pod("d", priority=1))
    assert popped(stepper) == ["d", "c", "b", "a"]
    assert stepper.queue.cycle_count == 4


def test_an_update_keeps_the_place_in_line_unless_it_changes_the_priority():
    stepper = Stepper(pod("a"), pod("b"), pod("c"))
    stepper.wait(1)
    stepper.send(pod("a", labels={"new": "yes"}), pod("c", priority=5))
    assert popped(stepper) == ["c", "a", "b"]


def test_views_count_each_pod_once_and_leave_out_those_in_flight():
    stepper = Stepper(node("n", cpu=1), pod("parked", cpu=2), pod("assumed"))
    stepper.run()
    stepper.send(pod("flying"))
    stepper.engine.begin()
    stepper.send(pod("gated", schedulingGates=GATE), pod("active"))
    queue = stepper.queue
    assert queue.counts() == {"active": 1, "backoff": 0, "unschedulable": 1, "gated": 1, "in-flight": 1}
    assert [queue.keys(place) for place in ("gated", "in-flight")] == [["default/gated"], ["default/flying"]]
    assert len(queue) == 3
    assert [short(key) for key in stepper.engine.pods if key in queue] == ["parked", "gated", "active"]


def test_backoff_is_popped_early_but_only_after_active():
    stepper = woken_after_rejection()
    assert stepper.place_of("p") == "backoff"
    stepper.send(pod("later", priority=-5))
    assert popped(stepper) == ["later", "p"]


def test_a_delay_ends_on_the_first_whole_second_after_it():
    stepper = woken_after_rejection()
    stepper.wait(1.999)
    assert stepper.place_of("p") == "backoff"
    stepper.wait(0.001)
    assert stepper.place_of("p") == "active"


def test_time_spent_parked_counts_towards_the_delay():
    stepper = Stepper(node("n", cpu=1), pod("p", cpu=2))
    stepper.run()
    stepper.wait(2)
    stepper.send(node("n", cpu=2))
    assert stepper.place_of("p") == "active"


def test_a_maximum_of_zero_turns_backoff_off():
    assert woken_after_rejection(maxBackoffSeconds=0).place_of("p") == "active"


def test_errors_wait_out_a_doubling_delay_that_no_pop_cuts_short():
    stepper = Stepper(node("n"), pod("p"))
    waits = []
    for _ in range(6):
        stepper.refuse(stepper.run()[0])
        assert stepper.run() == []
        deadline = stepper.engine.next_deadline()
        assert deadline.periodic
        waits.append((deadline.at_ms - stepper.engine.elapsed_ms) / 1000)
        stepper.wait(waits[-1])
    assert waits == [2, 3, 5, 9, 11, 11]


def test_with_no_nodes_a_pod_errs_once_aloud_and_is_woken_by_the_first_node():
    stepper = Stepper(pod("p"))
    assert [each["message"] for each in stepper.run()] == ["no nodes available to schedule pods"]
    stepper.wait(2)
    assert stepper.run() == []
    assert stepper.place_of("p") == "error-backoff"
    stepper.send(node("n"))
    assert stepper.binds() == {"p": "n"}


def test_the_flush_takes_pods_parked_for_over_five_minutes_and_passes_over_gated_ones():
    waiting = [pod("p", cpu=2), pod("gated", schedulingGates=GATE)]
    stepper = Stepper(node("n", cpu=1), *waiting, queue={"flushAfterSeconds": 300})
    stepper.run()
    assert stepper.engine.next_deadline() == (330_000, True)
    stepper.wait(329)
    assert stepper.place_of("p") == "unschedulable"
    stepper.wait(1)
    assert (stepper.place_of("p"), stepper.place_of("gated")) == ("active", "gated")


def test_only_removing_the_last_gate_lets_a_pod_in():
    stepper = Stepper(node("n"), pod("p", schedulingGates=[*GATE, {"name": "second"}]))
    stepper.send(pod("p", schedulingGates=GATE))
    stepper.queue.activate("default/p")
    assert stepper.run() == []
    stepper.send(pod("p"))
    assert stepper.binds() == {"p": "n"}


def test_forced_activation_reaches_a_pod_in_flight_and_no_other():
    stepper = Stepper(node("n", cpu=1), pod("a", cpu=2), pod("b", cpu=2))
    cycle = stepper.engine.begin()
    stepper.decide(cycle)
    stepper.queue.activate("default/a")
    stepper.engine.finish(cycle)
    assert (stepper.place_of("a"), stepper.place_of("b")) == ("backoff", "unschedulable")


def test_among_many_rejected_pods_an_update_in_flight_is_replayed_to_its_own_pod():
    stepper = Stepper(node("n", cpu=1), *(pod(name, cpu=2) for name in "abcde"))
    stepper.decide(cycle := stepper.engine.begin())
    stepper.send(pod("c", cpu=1))
    stepper.engine.finish(cycle)
    assert stepper.queue.keys("backoff") == ["default/c"]
    assert stepper.binds() == {"c": "n"}


def test_done_may_be_repeated():
    stepper = Stepper(node("n"), pod("p"))
    entry = stepper.queue.pop()
    entry.verdict = Verdict.ERROR
    stepper.queue.done(entry)
    stepper.queue.done(entry)
    assert (entry.errors, len(stepper.queue)) == (1, 1)


def test_an_overflowing_event_list_stays_bounded_and_wakes_those_that_lost_events():
    stepper = Stepper(node("n", cpu=1), pod("p", cpu=9), queue={"maxInFlightEvents": 3})
    cycle = stepper.engine.begin()
    stepper.decide(cycle)
    stepper.send(*(node(f"small-{i}", cpu=1) for i in range(10)))
    assert stepper.queue.stored_events == 3
    stepper.engine.finish(cycle)
    assert (stepper.place_of("p"), stepper.queue.stored_events) == ("backoff", 0)
