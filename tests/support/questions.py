"""Random clusters with pods that wait, and a way to apply a fix that shares no code with the product."""

import copy
import random

from roadstead.testing import manifest
from tests.support.queues import GROUP, QUEUE
from tests.support.random_manifests import HOST, NAMESPACES, RUNTIME_CLASS, RandomManifests, key_of, named

CLASSES = {"low": 1, "middle": 50, "high": 100}


def queue(name, cpu, namespaces=("default",), limits=None, **spec):
    quotas = [
        {"name": "cpu", "nominalQuota": cpu} | (limits or {}),
        {"name": "memory", "nominalQuota": "900Gi"},
    ]
    group = {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "std", "resources": quotas}]}
    return [
        manifest("ResourceFlavor", "std"),
        manifest("ClusterQueue", name, spec={"namespaceSelector": {}, "resourceGroups": [group], **spec}),
        *(manifest("LocalQueue", f"{each}/{name}", spec={"clusterQueue": name}) for each in namespaces),
    ]


class RandomCluster:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.make = make = RandomManifests(rng)
        preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
        self.objects = [RUNTIME_CLASS, *map(make.namespace, NAMESPACES)]
        self.objects += [manifest("PriorityClass", name, value=value) for name, value in CLASSES.items()]
        for name in ("oak", "elm"):
            limits = rng.choice([{}, {"borrowingLimit": 1}, {"lendingLimit": 1}])
            policy = rng.choice([{}, preemption])
            self.objects += queue(
                name, rng.randint(2, 6), NAMESPACES, limits, cohort="wood", preemption=policy
            )
        self.objects += [make.node(f"n{index}", small=True) for index in range(rng.randint(2, 6))]

    def pods(self, name, cpus=("500m", "1", "2", "3", "5")):
        """One pod, or a gang; with a queue or without."""
        make = self.make
        template = make.pod(cpus, 0.35)
        template["spec"]["priorityClassName"] = make.pick(["low", "low", "middle"])
        if make.chance(0.3):
            template["metadata"]["labels"][QUEUE] = make.pick(["oak", "elm"])
        if make.chance(0.2):
            size = make.pick([2, 3])
            template["metadata"]["annotations"] = {
                GROUP: name,
                "kueue.x-k8s.io/pod-group-total-count": str(size),
            }
            return [named(template, f"{name}-{index}") for index in range(size)]
        gates = {"schedulingGates": [{"name": "example.com/hold"}]} if make.chance(0.08) else {}
        return [named(template, name, **gates)]


def events_for(change, manifests):
    """`manifests` is by kind and key, and is kept up to date."""
    for name in change["names"]:
        if change["action"] == "create":
            node = copy.deepcopy(change["manifest"])
            node["metadata"] = {"name": name, "labels": node["metadata"]["labels"] | {HOST: name}}
            yield node
        elif change["action"] == "delete":
            yield {"type": "DELETED", "object": manifests[change["kind"], name]}
        else:
            manifests[change["kind"], name] = _patched(manifests[change["kind"], name], change["patch"])
            yield manifests[change["kind"], name]


def by_identity(documents):
    return {(each["kind"], key_of(each)): each for each in documents}


def _patched(document, patch):
    document = copy.deepcopy(document)
    for step in patch:
        *parents, last = [part.replace("~1", "/").replace("~0", "~") for part in step["path"].split("/")[1:]]
        target = document
        for part in parents:
            target = target[int(part) if isinstance(target, list) else part]
        if step["op"] == "remove":
            del target[int(last) if isinstance(target, list) else last]
        elif last == "-":
            target.append(step["value"])
        else:
            target[last] = step["value"]
    return document
