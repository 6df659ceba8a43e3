"""Manifests for topology, and a judge of placements that shares no code with the product."""

import json
from collections import Counter
from functools import cache

from roadstead.testing import manifest, node, pod

KUEUE, PREFIX = "kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/"
BLOCK, RACK, HOST = LEVELS = "example.com/block", "example.com/rack", "kubernetes.io/hostname"
QUEUE, RANK = f"{PREFIX}queue-name", f"{PREFIX}pod-group-pod-index"


def racked_node(name, block, rack, **fields):
    return node(name, labels={BLOCK: block, RACK: rack, "pool": "tas"}, **fields)


def topology(name="hall", levels=LEVELS):
    return manifest(
        "Topology", name, apiVersion=KUEUE, spec={"levels": [{"nodeLabel": each} for each in levels]}
    )


def topology_queue(name="main", quotas=None, **spec):
    """With its Topology and its one flavor."""
    quotas = quotas or {"cpu": "1000"}
    resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quotas.items()]
    group = {"coveredResources": [*quotas], "flavors": [{"name": "tas", "resources": resources}]}
    spec = {"namespaceSelector": {}, "resourceGroups": [group]} | spec
    flavor = {"topologyName": "hall", "nodeLabels": {"pool": "tas"}}
    return [
        topology(),
        manifest("ResourceFlavor", "tas", apiVersion=KUEUE, spec=flavor),
        manifest("ClusterQueue", name, apiVersion=KUEUE, spec=spec),
        manifest("LocalQueue", name, apiVersion=KUEUE, spec={"clusterQueue": name}),
    ]


def request(required=None, preferred=None, slices=()):
    """As annotations. `slices` has the level and the size of each layer."""
    layers = json.dumps([{"topology": level, "size": size} for level, size in slices]) if slices else None
    given = {"required-topology": required, "preferred-topology": preferred}
    given["slice-required-topology-constraints"] = layers
    return {f"{PREFIX}podset-{name}": value for name, value in given.items() if value}


def member(name, gang, size, rank, annotations, queue="main", **fields):
    """Of a group in Kueue's spelling."""
    labels = {f"{PREFIX}pod-group-name": gang} | ({QUEUE: queue} if queue else {})
    labels |= ({} if rank is None else {RANK: str(rank)}) | fields.pop("labels", {})
    annotations = annotations | {f"{PREFIX}pod-group-total-count": str(size)}
    return pod(name, labels=labels, annotations=annotations, **fields)


def gang(name, size, annotations, **fields):
    return [member(f"{name}-{rank}", name, size, rank, annotations, **fields) for rank in range(size)]


def pod_group(name, minimum, key):
    spec = {
        "schedulingPolicy": {"gang": {"minCount": minimum}},
        "schedulingConstraints": {"topology": [{"key": key}]},
    }
    return manifest("PodGroup", name, apiVersion="scheduling.k8s.io/v1beta1", spec=spec)


def domain(path, level):
    """A path has a value for each of LEVELS."""
    return path[: LEVELS.index(level) + 1] if level else ()


def breaches(paths, size, required, slices):
    """`paths` has a rank, or None, with the path of each pod that has a node."""
    if len(used := {domain(path, required) for _, path in paths}) > 1:
        yield f"it spans {sorted(used)}"
    for level, count in slices:
        by_slice = {(rank // count, domain(path, level)) for rank, path in paths if rank is not None}
        if len(by_slice) > len({index for index, _ in by_slice}):
            yield f"a slice spans two domains: {sorted(by_slice)}"
        counts = Counter(domain(path, level) for _, path in paths)
        if sum(-(-pods // count) for pods in counts.values()) > size // count:
            yield f"{dict(counts)} are not slices of {count}"


def can_hold(room, size, required, slices):
    """Tries every way to deal the pods over the nodes. `room` has how many each path could take."""
    paths = sorted(path for path, count in room.items() if count > 0)

    @cache
    def deal(rank, last, on_last):
        # Some valid deal has its ranks in the order of the paths, if any has.
        if rank == size:
            return True
        bound = [required] + [level for level, count in slices if rank % count]
        return any(
            deal(rank + 1, index, on_last + 1 if index == last else 1)
            for index in range(last, len(paths))
            if index > last or on_last < room[paths[last]]
            if not rank or all(domain(paths[index], level) == domain(paths[last], level) for level in bound)
        )

    return deal(0, 0, 0)
