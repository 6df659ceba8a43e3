"""What an event that helps nobody costs with 10,000 unlike parked pods and 10,000 gated ones, and with none.

python -m tests.benchmarks.waiting_pods
"""

import time

from roadstead.wire import decode_body
from tests.support.daemons import lines_of
from tests.support.stepper import Stepper, bound
from tests.support.workloads import HOST, node, pod

NODES, WAITING, EVENTS, ROUNDS = 5000, 10_000, 1000, 7
PRIORITIES = 5
SMALL = {"allocatable": {"cpu": "1", "memory": "1Gi"}}


def parked_pod(i):
    """They take turns at six reasons, and no two of a reason are alike."""
    name, own_kind = f"parked-{i}", {"labelSelector": {"matchLabels": {"app": f"app-{i}"}}}
    partner = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": f"absent-{i}"}}}
    by_rack = {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule", **own_kind}
    wishes = [
        {"cpu": f"{17000 + i}m"},
        {"memory": f"{70000 + i}Mi"},
        {"nodeSelector": {"pool": f"pool-{i}"}},
        {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [partner]}}},
        {"topologySpreadConstraints": [by_rack]},
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]},
    ]
    return pod(name, f"app-{i}", priority=-(i % PRIORITIES), **wishes[i % len(wishes)])


def waiting_pods():
    for i in range(WAITING):
        yield parked_pod(i)
        yield pod(f"gated-{i}", "gated", schedulingGates=[{"name": "hold"}])


def events_by_kind(round_number):
    running = [bound(pod(f"running-{i}", "web"), f"node-{i}") for i in range(EVENTS)]
    ready = [each | {"status": {"conditions": [{"type": "Ready", "status": "True"}]}} for each in running]
    relabelled = [node(i) for i in range(EVENTS)]
    for each in relabelled:
        each["metadata"]["labels"]["round"] = str(round_number)
    tainted = [each | {"spec": {"taints": [{"key": "busy", "effect": "NoSchedule"}]}} for each in relabelled]
    sets = [
        {"kind": "ReplicaSet", "metadata": {"name": f"set-{i}"}, "spec": {"replicas": round_number}}
        for i in range(EVENTS)
    ]
    small = [{"kind": "Node", "metadata": {"name": f"small-{i}"}, "status": SMALL} for i in range(EVENTS)]
    spaces = [{"kind": "Namespace", "metadata": {"name": f"team-{round_number}-{i}"}} for i in range(EVENTS)]
    changes = {
        "a pod is seen running": ("ADDED", running),
        "it becomes ready": ("MODIFIED", ready),
        "it is deleted": ("DELETED", running),
        "a node is relabelled": ("MODIFIED", relabelled),
        "it is tainted": ("MODIFIED", tainted),
        "a small, unlabelled node comes": ("ADDED", small),
        "it goes": ("DELETED", small),
        "a namespace is made": ("ADDED", spaces),
        "a ReplicaSet is scaled": ("MODIFIED", sets),
    }
    return {
        kind: [{"type": change, "object": each} for each in manifests]
        for kind, (change, manifests) in changes.items()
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
