"""Changes to nodes, to running pods and to quota that might let a pod run. Trials say which of them do."""

from collections.abc import Iterator
from itertools import count, islice

import msgspec

from roadstead.cluster.node_state import NodeState
from roadstead.explain.answers import ObjectChange
from roadstead.explain.patches import drop, put
from roadstead.explain.trials import Remedy, Trials
from roadstead.explain.words import counted, listed
from roadstead.model.pod import Pod
from roadstead.model.taints import CORDON
from roadstead.model.topology import HOSTNAME
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.workloads.amounts import parse_quota, spelled
from roadstead.workloads.denials import Shortfall
from roadstead.workloads.tree import Leaf


def uncordon(node: NodeState) -> Remedy:
    marks = [index for index, taint in enumerate(node.taints) if taint.key == CORDON.key]
    patch = [drop("spec", "unschedulable"), *(drop("spec", "taints", index) for index in reversed(marks))]
    return Remedy(ObjectChange(f"uncordon {node.name}", "patch", "Node", [node.name], patch))


def add_nodes(trials: Trials, like: NodeState, how_many: int) -> Remedy:
    cluster, manifest = trials.cluster, like.manifest
    names = (f"new-node-{number}" for number in count(1))
    unused = (name for name in names if name not in cluster.nodes and name not in cluster.absent_nodes)
    template = {
        "kind": "Node",
        "metadata": {"labels": {key: value for key, value in like.labels.items() if key != HOSTNAME}},
        "spec": {"taints": [each for each in manifest.spec.taints if each.key != CORDON.key]},
        "status": {"capacity": manifest.status.capacity, "allocatable": manifest.status.allocatable},
    }
    text = f"add {counted(how_many, 'node')} like {like.name}"
    return Remedy(
        ObjectChange(
            text, "create", "Node", list(islice(unused, how_many)), [], msgspec.to_builtins(template)
        )
    )


def clear_room(trials: Trials, pod: Pod, node: NodeState) -> Iterator[Remedy]:
    """Delete the pods that it cannot share the node with. The most important and the smallest are spared."""
    cluster, placer = trials.cluster, trials.placer_for(pod)
    removable = [each for each in node.pods.values() if _frees_its_room(trials, each)]
    needed = []
    with trials.unclaimed(pod):
        for each in removable:
            cluster.remove(each.key)
        if placer.refusal(pod, node):
            return
        for each in sorted(removable, key=lambda one: (-one.priority, one.shape.demand, one.key)):
            cluster.place(each)
            if placer.refusal(pod, node):
                cluster.remove(each.key)
                needed.append(each.key)
    if needed:
        yield Remedy(ObjectChange(f"delete {listed(needed)} from {node.name}", "delete", "Pod", needed))


def raise_quota(leaf: Leaf, shortfall: Shortfall) -> Remedy:
    flavor, resource = shortfall.pair
    what = f"{resource} in flavor {flavor}" if flavor else resource
    if not isinstance(leaf, ClusterQueue):
        # Here a limit does not follow from those below it, so each one that binds is named.
        pair, more = shortfall.pair, spelled(resource, shortfall.missing)
        limited = (queue for queue in leaf.path if pair in queue.ceiling)
        names = [q.name for q in limited if q.ceiling[pair] - q.usage.get(pair, 0) < shortfall.wanted]
        text = f"raise the limit on {what} by {more} in {', '.join(names)}"
        return Remedy(ObjectChange(text, "configure", "Queue", names), shortfall)
    patch = [
        put(
            spelled(resource, parse_quota(resource, quota.nominal_quota) + shortfall.missing),
            *("spec", "resourceGroups", i, "flavors", j, "resources", k, "nominalQuota"),
        )
        for i, group in enumerate(leaf.groups)
        for j, each in enumerate(group.flavors)
        for k, quota in enumerate(each.resources)
        if (each.name, quota.name) == shortfall.pair
    ]
    text = f"raise {leaf.name}'s quota of {what} by {spelled(resource, shortfall.missing)}"
    return Remedy(ObjectChange(text, "patch", "ClusterQueue", [leaf.name], patch), shortfall)


def _frees_its_room(trials: Trials, pod: Pod) -> bool:
    """A gang keeps a member's room for its replacement, and a DaemonSet's pod would come straight back."""
    workload, owner = trials.quota.of_pod(pod.key), pod.controller
    pinned = owner is not None and owner.kind in ("DaemonSet", "Node")
    return not pinned and pod.key not in trials.cluster.claims and (workload is None or workload.is_lone)
