"""What an event that helps nobody costs with 10,000 unlike parked pods and 10,000 gated ones, and with none.

python -m tests.benchmarks.waiting_pods
"""

import time

from roadstead.wire import decode_body
from tests.support.daemons import lines_of
from tests.support.stepper import Stepper, bound
from tests.support.workloads import node, pod

NODES, WAITING, EVENTS, ROUNDS = 5000, 10_000, 2000, 5


def waiting_pods():
    """Some are too large in CPU and some in memory, and the rest want a label that no node has."""
    for i in range(WAITING):
        yield [
            pod(f"parked-{i}", "big", cpu=f"{17000 + i}m"),
            pod(f"parked-{i}", "big", memory=f"{70000 + i}Mi"),
            pod(f"parked-{i}", "picky", cpu=f"{1 + i}m", nodeSelector={"pool": f"pool-{i % 10}"}),
        ][i % 3]
        yield pod(f"gated-{i}", "gated", schedulingGates=[{"name": "hold"}])


def events_by_kind(round_number):
    running = [bound(pod(f"running-{i}", "web"), f"node-{i}") for i in range(EVENTS)]
    relabelled = [node(i) for i in range(EVENTS)]
    for each in relabelled:
        each["metadata"]["labels"]["round"] = str(round_number)
    return {
        "a pod is seen running": [{"type": "ADDED", "object": each} for each in running],
        "a running pod is deleted": [{"type": "DELETED", "object": each} for each in running],
        "a node is relabelled": [{"type": "MODIFIED", "object": each} for each in relabelled],
    }


def microseconds(engine, events):
    body = lines_of(events).encode()
    started = time.process_time()
    for _, event in decode_body(body):
        engine.apply(event)
    spent = time.process_time() - started
    assert not engine.has_work, "an event woke a pod"
    return spent / len(events) * 1e6


def main():
    empty, crowded = (Stepper(*map(node, range(NODES))) for _ in range(2))
    crowded.send(*waiting_pods())
    crowded.run()
    assert [len(crowded.queue.keys(place)) for place in ("unschedulable", "gated")] == [WAITING] * 2
    costs = {}
    for round_number in range(ROUNDS):
        for kind, events in events_by_kind(round_number).items():
            costs.setdefault(kind, []).append(
                [microseconds(each.engine, events) for each in (empty, crowded)]
            )
    print("| Event | µs with none waiting | with 20,000 | Ratio |\n|---|---:|---:|---:|")
    for kind, rounds in costs.items():
        without, among = map(min, zip(*rounds, strict=True))
        print(f"| {kind} | {without:.1f} | {among:.1f} | {among / without:.2f} |")


if __name__ == "__main__":
    main()
