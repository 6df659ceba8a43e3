"""Checks decisions against raw event JSON, with no code and no accounting from the product.

Feed an `Audit` events and decisions in the order in which they happened, or give `audit_replay` a
whole run. Events must be the true history: leave out stale and duplicate deliveries.
"""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cache

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
GPU = "nvidia.com/gpu"
SCALES = {"": 1, "n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000)}
SCALES |= {suffix: 1000**power for power, suffix in enumerate("kMGTPE", 1)}
SCALES |= {f"{suffix}i": 1024**power for power, suffix in enumerate("KMGTPE", 1)}


@cache
def thousandths(quantity):
    number, suffix = re.fullmatch(r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)(\w*)", str(quantity)).groups()
    return math.ceil(Fraction(number) * SCALES[suffix] * 1000)


def amounts(quantities):
    return Counter({name: thousandths(quantity) for name, quantity in quantities.items()})


def requests_of(spec):
    def asked(container):
        resources = container.get("resources", {})
        return amounts(resources.get("limits", {}) | resources.get("requests", {}))

    sidecars, peak = Counter(), Counter()
    for container in spec.get("initContainers", []):
        peak |= sidecars + asked(container)
        if container.get("restartPolicy") == "Always":
            sidecars += asked(container)
    total = sum(map(asked, spec.get("containers", [])), sidecars) | peak
    total = Counter({**total, **amounts(spec.get("resources", {}).get("requests", {}))})
    total += amounts(spec.get("overhead", {})) + amounts({"pods": 1})
    return {name: amount if name == "cpu" else -(-amount // 1000) * 1000 for name, amount in total.items()}


def holds(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    if requirement["operator"] in ("Gt", "Lt"):
        sign = 1 if requirement["operator"] == "Gt" else -1
        return bool(re.fullmatch(r"-?\d+", value or "")) and sign * int(value) > sign * int(values[0])
    answers = {"In": value in values, "NotIn": value not in values}
    return (answers | {"Exists": value is not None, "DoesNotExist": value is None})[requirement["operator"]]


def selects(spec, node):
    labels, fields = node["metadata"].get("labels", {}), {"metadata.name": node["metadata"]["name"]}
    if not spec.get("nodeSelector", {}).items() <= labels.items():
        return False
    required = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    return required is None or any(
        any(term.values())
        and all(holds(each, labels) for each in term.get("matchExpressions", []))
        and all(holds(each, fields) for each in term.get("matchFields", []))
        for term in required["nodeSelectorTerms"]
    )


def tolerates(spec, node):
    taints = [taint for taint in node.get("spec", {}).get("taints", []) if taint["effect"].startswith("No")]
    if node.get("spec", {}).get("unschedulable"):
        taints.append({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"})
    return all(
        any(
            toleration.get("effect", "") in ("", taint["effect"])
            and toleration.get("key", "") in ("", taint["key"])
            and (
                toleration.get("operator") == "Exists"
                or toleration.get("value", "") == taint.get("value", "")
            )
            for toleration in spec.get("tolerations", [])
        )
        for taint in taints
    )


def is_simple(manifest):
    """Whether room, selectors and taints alone decide where the pod fits. Only then is its wait judged."""
    spec, metadata = manifest.get("spec", {}), manifest["metadata"]
    marks = [*metadata.get("labels", {}), *metadata.get("annotations", {})]
    return not (
        any(spec.get(field) for field in ("schedulingGates", "topologySpreadConstraints", "volumes"))
        or spec.get("resourceClaims")
        or spec.get("affinity", {}).keys() - {"nodeAffinity"}
        or any(container.get("ports") for container in spec.get("containers", []))
        or any(re.search("queue|group", mark) for mark in marks)
        or metadata.get("deletionTimestamp")
    )


@dataclass
class AuditedPod:
    manifest: dict
    requests: dict
    node: str | None = None
    # The epoch and seq of a Bind that has not been confirmed.
    claim: tuple | None = None
    devices: tuple = ()

    def __post_init__(self):
        self.share = thousandths(self.manifest["metadata"].get("annotations", {}).get("gpu-fraction", 0))
        self.device_count = 1 if self.share else self.requests.get(GPU, 0) // 1000
        self.per_device = self.share or 1000

    @property
    def uid(self):
        return self.manifest["metadata"].get("uid")


class Audit:
    """`faults` lists what went wrong. A Bind holds its room from the moment that it is decided."""

    def __init__(self):
        self.faults = []
        self.binds = Counter()
        self.nodes, self.pods, self.waiting = {}, {}, {}
        self.room, self.used = {}, defaultdict(Counter)
        # For each node, the thousandths in use of each GPU.
        self.devices = defaultdict(Counter)
        self._changed_nodes, self._changed_pods = set(), set()

    def event(self, event):
        if event["type"] == "REFUSED":
            for key in [key for key, pod in self.pods.items() if pod.claim == (event["epoch"], event["seq"])]:
                self._store(key, self._drop(key).manifest)
        elif event.get("object", {}).get("kind") == "Node":
            self._node_event(event["object"], gone=event["type"] == "DELETED")
        elif event.get("object", {}).get("kind") == "Pod":
            self._pod_event(event["object"], gone=event["type"] == "DELETED")

    def decision(self, decision):
        if decision["type"] != "Bind":
            return
        key, node, pod = decision["pod"], decision["node"], self.pods.get(decision["pod"])
        claim = decision["epoch"], decision["seq"]
        if pod and decision.get("repeats") and pod.node == node:
            pod.claim = pod.claim and claim
            return
        self.binds[key] += 1
        if pod is None or pod.uid != decision["uid"]:
            self.faults.append(f"seq {decision['seq']}: {key} does not exist")
        elif pod.node:
            self.faults.append(f"seq {decision['seq']}: {key} is already on {pod.node}")
        else:
            devices = tuple(decision.get("devices") or ())
            if objection := self.objection(pod, node) or self._device_objection(pod, node, devices):
                self.faults.append(f"seq {decision['seq']}: {key} on {node}: {objection}")
            self._store(key, self._drop(key).manifest, node, claim, devices)

    def settled(self, when=""):
        """Call when the scheduler has had its chance: no waiting pod may fit a node now."""
        for key, pod in self.waiting.items():
            candidates = self.nodes if key in self._changed_pods else self._changed_nodes
            if node := next((node for node in candidates if not self.objection(pod, node)), None):
                self.faults.append(f"{when} {key} waits though it fits {node}".strip())
        self._changed_nodes, self._changed_pods = set(), set()
        return self.faults

    def objection(self, pod, node):
        if node not in self.nodes:
            return "no such node"
        room, used = self.room[node], self.used[node]
        for name, amount in pod.requests.items():
            if amount and used[name] + amount > room.get(name, math.inf if name == "pods" else 0):
                return f"overcommits {name}"
        if pod.device_count and len(self._open_devices(pod, node)) < pod.device_count:
            return "no GPU has room"
        if not selects(pod.manifest.get("spec", {}), self.nodes[node]):
            return "not selected"
        return None if tolerates(pod.manifest.get("spec", {}), self.nodes[node]) else "not tolerated"

    def _open_devices(self, pod, node):
        use, installed = self.devices[node], self.room[node][GPU] // 1000
        return {device for device in range(installed) if use[device] + pod.per_device <= 1000}

    def _device_objection(self, pod, node, devices):
        if not len(devices) == len(set(devices)) == pod.device_count:
            return f"wants {pod.device_count} device(s), not {devices}"
        if devices and not self._open_devices(pod, node).issuperset(devices):
            return f"overcommits a device of {devices}"
        return None

    def _node_event(self, manifest, gone):
        name, status = manifest["metadata"]["name"], manifest.get("status", {})
        if gone:
            self.nodes.pop(name, None)
            for key in [key for key, pod in self.pods.items() if pod.node == name and pod.claim]:
                self._store(key, self._drop(key).manifest)
        else:
            self.nodes[name] = manifest
            self.room[name] = amounts(status.get("allocatable") or status.get("capacity", {}))
            self._changed_nodes.add(name)

    def _pod_event(self, manifest, gone):
        metadata = manifest["metadata"]
        key = f"{metadata.get('namespace', 'default')}/{metadata['name']}"
        known = self.pods.get(key)
        same = known is not None and metadata.get("uid") in (None, known.uid)
        if gone or manifest.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            if same:
                self._drop(key)
            return
        if known:
            self._drop(key)
        if node := manifest.get("spec", {}).get("nodeName"):
            named = re.findall(r"\d+", metadata.get("annotations", {}).get("roadstead/devices", ""))
            self._store(key, manifest, node, None, tuple(map(int, named)) or (known.devices if same else ()))
        else:
            self._store(key, manifest, *((known.node, known.claim, known.devices) if same else ()))

    def _store(self, key, manifest, node=None, claim=None, devices=()):
        requests = requests_of(manifest.get("spec", {}))
        pod = self.pods[key] = AuditedPod(manifest, requests, node, claim, devices)
        if node:
            self.used[node].update(pod.requests)
            self.devices[node].update(dict.fromkeys(devices, pod.per_device))
        elif is_simple(manifest):
            self.waiting[key] = pod
            self._changed_pods.add(key)

    def _drop(self, key):
        pod = self.pods.pop(key)
        self.waiting.pop(key, None)
        if pod.node:
            self.used[pod.node].subtract(pod.requests)
            self.devices[pod.node].subtract(dict.fromkeys(pod.devices, pod.per_device))
            self._changed_nodes.add(pod.node)
        return pod


def audit_replay(events, decisions):
    """Audits a run of `roadstead replay` in which only the events themselves add and remove pods.

    An evicted pod counts as gone at once, which suits a grace period of zero.
    """
    instants, now = defaultdict(lambda: ([], [])), None
    for decision in decisions:
        instants[datetime.fromisoformat(decision["at"])][1].append(decision)
    for event in events:
        now = datetime.fromisoformat(event["at"]) if "at" in event else now or min(instants)
        instants[now][0].append(event)
    audit = Audit()
    for now, (its_events, its_decisions) in sorted(instants.items()):
        for event in its_events:
            audit.event(event)
        for decision in its_decisions:
            audit.decision(decision)
            if decision["type"] == "Evict":
                audit.event({"type": "DELETED", "object": audit.pods[decision["pod"]].manifest})
        audit.settled(now.isoformat())
    return audit
