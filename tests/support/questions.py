"""Random clusters with pods that wait, and a way to apply a fix that shares no code with the product."""

import copy
import json
import random
import re

from roadstead.testing import manifest, node, pod
from tests.support.queues import COUNT, FLAVORS, GROUP, QUEUE, RandomQueues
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


class CrowdedCluster:
    """Few nodes and few rules, so that all want the same room. Its queues are Kueue's or YuniKorn's."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.objects = [manifest("PriorityClass", name, value=value) for name, value in CLASSES.items()]
        for index in range(rng.randint(2, 4)):
            closed = rng.choice([{}, {}, {}, {}, {"unschedulable": True}, {"taints": ["spot=yes"]}])
            labels = {"metal": FLAVORS[index % 2]}
            self.objects.append(node(f"n{index}", cpu=rng.choice([4, 6]), labels=labels, **closed))
        if rng.random() < 0.75:
            queues = RandomQueues(rng)
            self.objects += queues.objects
            self.labels = [{}] * 2 + [{QUEUE: name} for name in rng.sample(queues.names, 3)]
        else:
            leaves = [{"name": name, "resources": {"max": {"vcore": rng.randint(3, 8)}}} for name in "abc"]
            team = {"name": "team", "resources": {"max": {"vcore": rng.randint(8, 14)}}, "queues": leaves}
            tree = {"partitions": [{"name": "default", "queues": [{"name": "root", "queues": [team]}]}]}
            data = {"queues.yaml": json.dumps(tree)}
            self.objects.append(manifest("ConfigMap", "yunikorn/yunikorn-configs", data=data))
            self.labels = [{"queue": f"root.team.{name}"} for name in "abc"]

    def pods(self, name, cpus=("1", "2", "3", "4")):
        rng = self.rng
        fields = {
            "cpu": rng.choice(cpus),
            "labels": rng.choice(self.labels),
            "runs": rng.choice([None, 9000]),
        }
        fields["priorityClassName"] = rng.choice(["low", "low", "middle"])
        if rng.random() < 0.2:
            annotations = {GROUP: name, COUNT: "2"}
            return [pod(f"default/{name}-{index}", annotations=annotations, **fields) for index in range(2)]
        if rng.random() < 0.15:
            fields["preemptionPolicy"] = "Never"
        return [pod(f"default/{name}", **fields)]


def events_for(change, manifests):
    """`manifests` is by kind and key, and is kept up to date."""
    if change["action"] == "configure":
        yield [_with_higher_max(manifests, name, change["text"]) for name in change["names"]][-1]
        return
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


def _with_higher_max(manifests, name, text):
    """Only the text says by how much."""
    amount = re.fullmatch(r"raise the limit on cpu by (\d+m?) in .*", text)[1]
    old = manifests["ConfigMap", "yunikorn/yunikorn-configs"]
    tree = json.loads(old["data"]["queues.yaml"])
    found = tree["partitions"][0]
    for part in name.split("."):
        [found] = (each for each in found["queues"] if each["name"] == part)
    more = int(amount[:-1]) if amount.endswith("m") else 1000 * int(amount)
    found["resources"]["max"]["vcore"] = f"{1000 * found['resources']['max']['vcore'] + more}m"
    manifests["ConfigMap", "yunikorn/yunikorn-configs"] = new = old | {
        "data": {"queues.yaml": json.dumps(tree)}
    }
    return new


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
