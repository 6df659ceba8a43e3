"""The objects that the demo sends."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

QUEUE = "kueue.x-k8s.io/queue-name"


def manifest(kind: str, name: str, **fields: Any) -> Json:
    return {"kind": kind, "metadata": {"name": name}, **fields}


def node(name: str, cpus: int, **spec: Any) -> Json:
    room = {"cpu": str(cpus), "memory": f"{4 * cpus}Gi", "pods": "110"}
    return manifest("Node", name, spec=spec, status={"allocatable": room})


def pod(name: str, cpu: str, metadata: Json | None = None, **spec: Any) -> Json:
    container = {"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0, **spec}
    return {"kind": "Pod", "metadata": {"name": name, **(metadata or {})}, "spec": spec}


def owned_by(replica_set: str) -> Json:
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": replica_set, "uid": replica_set}
    return {"ownerReferences": [owner | {"controller": True}]}


def member_of(gang: str, size: int, queue: str) -> Json:
    return {
        "labels": {QUEUE: queue, "kueue.x-k8s.io/pod-group-name": gang},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": str(size)},
    }


def queues(cpus_of: dict[str, int]) -> Iterator[Json]:
    """Queues that lend each other what they do not use."""
    yield _kueue("ResourceFlavor", "standard", {})
    for name, cpus in cpus_of.items():
        quotas = [{"name": "cpu", "nominalQuota": cpus}, {"name": "memory", "nominalQuota": f"{cpus}Gi"}]
        group = {
            "coveredResources": ["cpu", "memory"],
            "flavors": [{"name": "standard", "resources": quotas}],
        }
        spec = {"cohortName": "company", "namespaceSelector": {}, "resourceGroups": [group]}
        yield _kueue("ClusterQueue", name, spec)
        yield _kueue("LocalQueue", name, {"clusterQueue": name})


def _kueue(kind: str, name: str, spec: Json) -> Json:
    return manifest(kind, name, apiVersion="kueue.x-k8s.io/v1beta2", spec=spec)
