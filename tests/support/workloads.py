"""The benchmark workloads, as watch events on standard output.

    python -m tests.support.workloads NAME [--scale 10] [--seed 1] > NAME.jsonl

Every pending pod can be placed, except those named stuck-*. Sizes are at scale 1:
  basic     5,000 equal nodes, 10,000 equal pods
  mixed     5,000 nodes of five sizes, 10,000 pods with no two requests alike
  spread    5,000 nodes, 200 interleaved apps of 50 pods, hard spread by zone and soft by host
  affinity  5,000 nodes, 200 interleaved apps of 50 pods, hard anti-affinity by host, soft affinity by zone
  preempt   1,000 nodes filled by 4,000 low-priority pods, 1,000 pods that must each evict three
  backlog   5,000 nodes, 2,000 unlike pods that fit nowhere ahead of 8,000 that do
"""

import argparse
import json
import random

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NAMES = ["basic", "mixed", "spread", "affinity", "preempt", "backlog"]


def node(index, cpus=16):
    name = f"node-{index}"
    room = {"cpu": str(cpus), "memory": f"{cpus * 4}Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: f"zone-{index % 10}"}},
        "status": {"capacity": room, "allocatable": room},
    }


def pod(name, app, cpu="100m", memory="500Mi", **spec):
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    container = {"name": "main", "image": "example.com/app:1", "resources": resources}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": app}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0, **spec},
    }


def priority_class(name, value):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def constraints(workload, app):
    same_app = {"labelSelector": {"matchLabels": {"app": app}}}
    if workload == "spread":
        hard = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **same_app}
        soft = {"maxSkew": 1, "topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway", **same_app}
        return {"topologySpreadConstraints": [hard, soft]}
    apart = {"topologyKey": HOST, **same_app}
    together = {"weight": 10, "podAffinityTerm": {"topologyKey": ZONE, **same_app}}
    return {
        "affinity": {
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]},
            "podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [together]},
        }
    }


def manifests(workload, scale=1, seed=1):
    rng = random.Random(seed)

    def count(size):
        return range(round(size * scale))

    if workload == "preempt":
        yield from (priority_class("low", 1), priority_class("high", 100))
        yield from (node(i, 4) for i in count(1000))
        for i in count(4000):
            yield pod(f"low-{i}", "low", "900m", nodeName=f"node-{i // 4}", priorityClassName="low")
        yield from (pod(f"high-{i}", "high", "3", priorityClassName="high") for i in count(1000))
        return
    yield from (node(i, rng.choice([8, 16, 32, 64, 96]) if workload == "mixed" else 16) for i in count(5000))
    if workload == "basic":
        yield from (pod(f"pod-{i}", "web") for i in count(10000))
    elif workload == "mixed":
        for i in count(10000):
            yield pod(f"pod-{i}", "web", f"{rng.randint(50, 4000)}m", f"{rng.randint(10**5, 8 * 10**6)}Ki")
    elif workload == "backlog":
        yield from (pod(f"stuck-{i}", "big", f"{17000 + i}m") for i in count(2000))
        yield from (pod(f"pod-{i}", "web") for i in count(8000))
    else:
        apps = [f"app-{i % len(count(200))}" for i in count(10000)]
        yield from (pod(f"pod-{i}", app, **constraints(workload, app)) for i, app in enumerate(apps))


def events(workload, scale=1, seed=1):
    return ({"type": "ADDED", "object": manifest} for manifest in manifests(workload, scale, seed))


def is_to_place(manifest):
    if manifest["kind"] != "Pod":
        return False
    return "nodeName" not in manifest["spec"] and not manifest["metadata"]["name"].startswith("stuck-")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workload", choices=NAMES)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for event in events(arguments.workload, arguments.scale, arguments.seed):
        print(json.dumps(event, separators=(",", ":")))
