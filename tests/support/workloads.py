"""The benchmark workloads, as watch events on standard output.

    python -m tests.support.workloads NAME [--scale 10] [--seed 1] > NAME.jsonl

Every pending pod can be placed, except those named stuck-*. Sizes are at scale 1:
  basic     5,000 equal nodes, 10,000 equal pods
  mixed     5,000 nodes of five sizes, 10,000 pods with no two requests alike
  spread    5,000 nodes, 200 interleaved apps of 50 pods, hard spread by zone and soft by host
  affinity  5,000 nodes, 200 interleaved apps of 50 pods, hard anti-affinity by host, soft affinity by zone
  preempt   1,000 nodes filled by 4,000 low-priority pods, 1,000 pods that must each evict three
  backlog   5,000 nodes, 2,000 unlike pods that fit nowhere ahead of 8,000 that do
  services  2,000 nodes with image lists; 1,000 unlike apps behind Services each run 10 pods and roll out 10
            more, under the default spread, half of them with anti-affinity or spread of their own
"""

import argparse
import itertools
import json
import random

from tests.support import devices

_BY_SELECTOR = devices.asking(selectors=devices.selecting(model="big"))
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NAMES = ["basic", "mixed", "spread", "affinity", "preempt", "backlog", "services"]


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


def own_constraints(app):
    same_app = {"labelSelector": {"matchLabels": {"app": f"app-{app}"}}}
    apart = {"topologyKey": HOST, **same_app}
    if app % 10 < 3:
        soft = [{"weight": 100, "podAffinityTerm": apart}]
        return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": soft}}}
    if app % 10 == 3:
        return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}
    by_zone = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", **same_app}
    return {"topologySpreadConstraints": [by_zone]} if app % 10 == 4 else {}


def replica(app, revision, index, **spec):
    """A Deployment's pod, with the clutter that real ones have."""
    owner = f"app-{app}-{revision}"
    for_a_while = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    token = {"sources": [{"serviceAccountToken": {"path": "token"}}]}
    spec |= own_constraints(app) | {
        "tolerations": [
            {"key": f"node.kubernetes.io/{state}", **for_a_while} for state in ("not-ready", "unreachable")
        ],
        "serviceAccountName": "default",
        "volumes": [{"name": f"kube-api-access-{revision}{app:x}-{index}", "projected": token}],
    }
    made = pod(
        f"{owner}-{index}", f"app-{app}", f"{100 + app % 19 * 50}m", f"{128 + app % 31 * 64}Mi", **spec
    )
    made["spec"]["containers"][0]["image"] = f"example.com/app-{app}:{revision}"
    made["metadata"]["labels"] |= {"pod-template-hash": owner, "app.kubernetes.io/managed-by": "helm"}
    made["metadata"]["annotations"] = {"checksum/config": f"{app:064x}"}
    made["metadata"]["ownerReferences"] = [
        {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner, "uid": owner, "controller": True}
    ]
    return made


def services(nodes, apps, rng):
    def namespaced(api_version, kind, name, **spec):
        metadata = {"name": name, "namespace": "default"}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}

    for index in nodes:
        made = node(index, rng.choice([32, 64]))
        made["metadata"]["labels"] |= {f"example.com/feature-{feature}": "true" for feature in range(25)}
        made["status"]["images"] = [
            {"names": [f"example.com/app-{app}:{rng.choice('ab')}"], "sizeBytes": 10**8 + app * 10**5}
            for app in rng.sample(apps, min(50, len(apps)))
        ]
        yield made
    for app in apps:
        yield namespaced("v1", "Service", f"app-{app}", clusterIP="None", selector={"app": f"app-{app}"})
    for app, revision in itertools.product(apps, "ab"):
        example = replica(app, revision, 0)
        labels = example["metadata"]["labels"]
        template = {"metadata": {"labels": labels}, "spec": example["spec"]}
        spec = {"replicas": 10, "selector": {"matchLabels": labels}, "template": template}
        yield namespaced("apps/v1", "ReplicaSet", f"app-{app}-{revision}", **spec)
    for app, index in itertools.product(apps, range(10)):
        yield replica(app, "a", index, nodeName=f"node-{(app * 10 + index) % len(nodes)}")
    yield from (replica(app, "b", index) for index, app in itertools.product(range(10), apps))


def manifests(workload, scale=1, seed=1):
    rng = random.Random(seed)

    def count(size):
        return range(round(size * scale))

    if workload == "services":
        yield from services(count(2000), count(1000), rng)
        return
    if workload == "devices":
        yield devices.device_class()
        yield from (node(i, 64) for i in count(1000))
        yield from (devices.resource_slice(f"node-{i}", 8) for i in count(1000))
        yield from (
            devices.device_object("ResourceClaim", f"claim-{i}", devices=_BY_SELECTOR) for i in count(8000)
        )
        for i in count(8000):
            yield pod(
                f"pod-{i}", "train", resourceClaims=[{"name": "gpu", "resourceClaimName": f"claim-{i}"}]
            )
        return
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
