"""The true cluster, with its producer and its executor."""

import asyncio
import copy
import itertools
import json
from collections import deque

from tests.simulation.feature import BreakOffError, RefusalError
from tests.support import workloads
from tests.support.audit import Audit
from tests.support.daemons import lines_of
from tests.support.random_manifests import key_of


class World:
    """Objects are never changed in place: `put` a changed copy."""

    def __init__(self, rng, faults, features):
        self.rng, self.audit = rng, Audit()
        self._faults, self._features = faults, features
        self._objects, self._kinds = {}, {"Node", "Pod"}
        self._counter = itertools.count(1)
        self.outbox = deque()
        self.message_ids, self.decisions, self.distinct_decisions = [], [], {}
        # The epoch and seq of each decision that was refused.
        self.refused = set()
        # By their pods' app label, the gangs whose group object has a priority.
        self.gang_priorities = {}
        # The replacement that each Evict led to, by the same key.
        self.copies = {}
        self.awaited_relist = None
        self.leaving = {}
        # The nodes that were ever cordoned while in use. A Bind that a cordon has overtaken is refused.
        self.cordoned = set()
        # The last version of every pod that there has been.
        self.pods_ever = {}
        # What has been said since the latest relist, and so may come again without harm.
        self._said, self._sent = [], []
        self._is_cut_off = False
        # With numbers the producer is as the bridge is, and the broker may lose what it has confirmed.
        self.is_numbered = False
        self.number = self._last_seq = self._considered_seq = 0
        self._sent_relist = None
        self.lost_ids, self.lost_names, self._considered = set(), set(), set()

    def all(self, kind):
        return [manifest for (its_kind, _), manifest in self._objects.items() if its_kind == kind]

    def get(self, kind, key):
        return self._objects.get((kind, key))

    def new_name(self, prefix):
        return f"{prefix}-{next(self._counter)}"

    def put(self, manifest):
        manifest = copy.deepcopy(manifest)
        metadata, key = manifest["metadata"], (manifest["kind"], key_of(manifest))
        known = self._objects.get(key)
        metadata["uid"] = known["metadata"]["uid"] if known else self.new_name("uid")
        metadata["resourceVersion"] = str(next(self._counter))
        self._objects[key] = manifest
        self._kinds.add(manifest["kind"])
        if manifest["kind"] == "Pod":
            self.pods_ever[key[1]] = manifest
        self._announce("MODIFIED" if known else "ADDED", manifest)
        return manifest

    def delete(self, manifest):
        if manifest["kind"] == "Node":
            for pod in self.all("Pod"):
                if pod["spec"].get("nodeName") == key_of(manifest):
                    self.delete(pod)
        self._announce("DELETED", self._objects.pop((manifest["kind"], key_of(manifest))))

    def add_node(self):
        node = workloads.node(next(self._counter), cpus=self.rng.choice([2, 4, 8]))
        for feature in self._features:
            feature.shape_node(self, node)
        return self.put(node)

    def add_pod(self, name=None):
        pod = workloads.pod(name or self.new_name("pod"), "app", self.rng.choice(["500m", "1", "2", "3"]))
        pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
        for feature in self._features:
            feature.shape_pod(self, pod)
        return self.put(pod)

    def churn(self):
        pods, nodes, roll = self.all("Pod"), self.all("Node"), self.rng.random()
        if roll < 0.5 or not pods:
            self.add_pod()
        elif roll < 0.8:
            self.delete(gone := self.rng.choice(pods))
            if roll < 0.6 and gone["metadata"]["name"].startswith("pod-"):
                self.add_pod(gone["metadata"]["name"])
        elif roll < 0.88:
            self.put(self.rng.choice(pods))
        elif roll < 0.96 or not nodes:
            self.add_node()
        else:
            self.delete(self.rng.choice(nodes))
        for feature in self._features:
            feature.act(self)
        if self._said and not self._is_cut_off and self._faults.strikes("stale event", 0.1):
            self.outbox.append(self.rng.choice(self._said))
        if self._faults.strikes("broken-off relist", 0.015):
            self.relist(breaks_off=True)
        elif self._faults.strikes("executor restart", 0.3 if self._is_cut_off else 0.015):
            self.relist()

    def relist(self, *, breaks_off=False):
        """One that breaks off leaves the producer silent until the next."""
        self.awaited_relist = relist_id = self.new_name("relist")
        events = [{"type": "RELIST", "id": relist_id, "kinds": sorted(self._kinds)}]
        events += [{"type": "ADDED", "object": manifest} for manifest in self._objects.values()]
        events.append({"type": "SYNCED", "id": relist_id})
        self.outbox += events[: self.rng.randrange(1, len(events))] if breaks_off else events
        self._said, self._is_cut_off = [], breaks_off

    def next_messages(self, most_events, *, with_ids=True, beats=False):
        """What the producer publishes next, each as its body, its id and its position."""
        batch = [self.outbox.popleft() for _ in range(min(len(self.outbox), most_events))]
        if not batch and not (self.is_numbered and beats):
            return []
        message = lines_of(batch).encode(), self.new_name("message") if with_ids else None, self._place(batch)
        if any(event["type"] == "RELIST" for event in batch):
            self._sent = []
        elif with_ids:
            self._sent.append(message)
        self.message_ids += [message[1]] * with_ids
        is_repeating = self._sent and self._faults.strikes("duplicate", 0.1)
        return [message, self.rng.choice(self._sent)] if is_repeating else [message]

    def lose(self, body, message_id):
        self.lost_ids.add(message_id)
        events = map(json.loads, body.splitlines())
        self.lost_names |= {event["object"]["metadata"]["name"] for event in events if "object" in event}

    def _place(self, batch):
        if not self.is_numbered:
            return None
        self.number += 1
        self._sent_relist = [self._sent_relist, *(one["id"] for one in batch if one["type"] == "RELIST")][-1]
        place = {"number": self.number, "after": self.number - 1, "relist": self._sent_relist}
        return json.dumps({"producer": "world", **place})

    def receive(self, deliveries):
        """Lost decisions are still recorded, as by an observer with a queue of its own."""
        for delivery in deliveries:
            is_lost = self.is_numbered and self._faults.strikes("lost decisions", 0.02)
            if self.is_numbered and not is_lost:
                progress = json.loads(delivery.position)
                if (
                    progress["after"] > self._last_seq
                    or progress["after"] == progress["last"] < self._last_seq
                ):
                    self.relist()
                self._last_seq = progress["last"]
            for decision in map(json.loads, delivery.body.splitlines()):
                self.decisions.append(decision)
                self.distinct_decisions.setdefault(key := (decision["epoch"], decision["seq"]), decision)
                if not is_lost and key not in self._considered:
                    self._considered.add(key)
                    self._notice_forgetting(decision)
                    self._consider(decision)

    def _notice_forgetting(self, decision):
        earlier, self._considered_seq = self._considered_seq, decision["seq"]
        if self.is_numbered and decision["seq"] <= earlier and decision["type"] != "Resync":
            self.number += 1
            self.relist()

    @property
    def is_busy(self):
        return bool(self.outbox or self.awaited_relist or self.leaving)

    def _announce(self, change, manifest):
        event = {"type": change, "object": manifest}
        self.audit.event(event)
        for feature in self._features:
            feature.observe(self, change, manifest)
        if not self._is_cut_off:
            self.outbox.append(event)
            self._said.append(event)

    def _consider(self, decision):
        if decision["type"] == "Resync":
            self.relist()
        elif self.awaited_relist:
            self.awaited_relist = None if decision.get("id") == self.awaited_relist else self.awaited_relist
        else:
            for feature in self._features:
                feature.carry_out(self, decision)
            if decision["type"] in ("Bind", "Evict"):
                self._carry_out(decision)

    def _carry_out(self, decision):
        pod = self.get("Pod", decision["pod"])
        if pod is None or pod["metadata"]["uid"] != decision["uid"]:
            self._refuse(decision, "the pod is gone")
        elif decision["type"] == "Evict":
            self._evict(decision, pod)
        elif node := pod["spec"].get("nodeName"):
            assert node == decision["node"], f"{decision} for a pod that runs on {node}"
        elif "deletionTimestamp" in pod["metadata"]:
            self._refuse(decision, "the pod is being deleted")
        elif self._is_closed(decision["node"], pod) or self._faults.strikes("refusal", 0.1):
            self._refuse(decision, "the node said no")
        elif self._is_prepared(decision):
            self.audit.decision({name: value for name, value in decision.items() if name != "repeats"})
            assert not self.audit.faults, self.audit.faults
            self.put(_running(pod, decision))

    def _is_prepared(self, bind):
        try:
            for feature in self._features:
                feature.prepare_bind(self, bind)
        except RefusalError as error:
            self._refuse(bind, str(error))
        except BreakOffError:
            self.relist()
        else:
            return True
        return False

    def strikes(self, fault, chance):
        return self._faults.strikes(fault, chance)

    def _is_closed(self, name, pod):
        node = self.get("Node", name)
        if node is None or {"operator": "Exists"} in pod["spec"].get("tolerations", ()):
            return node is None
        return name in self.cordoned and node["spec"].get("unschedulable")

    def _evict(self, decision, pod):
        uid = pod["metadata"]["uid"]
        if uid in self.leaving:
            return
        if self._faults.strikes("refusal", 0.1):
            self._refuse(decision, "the eviction was denied")
            return
        grace = pod["spec"].get("terminationGracePeriodSeconds", 30)
        self.leaving[uid] = asyncio.get_running_loop().call_later(grace, self._depart, pod)
        self.put(pod | {"metadata": pod["metadata"] | {"deletionTimestamp": decision["at"]}})
        if any(owner.get("controller") for owner in pod["metadata"].get("ownerReferences", ())):
            self.copies[decision["epoch"], decision["seq"]] = self.put(
                _pending_copy(pod, self.new_name("copy"))
            )

    def _depart(self, pod):
        del self.leaving[pod["metadata"]["uid"]]
        if (current := self.get("Pod", key_of(pod))) and current["metadata"]["uid"] == pod["metadata"]["uid"]:
            self.delete(current)

    def _refuse(self, decision, reason):
        for feature in self._features if decision["type"] == "Bind" else ():
            feature.undo_bind(self, decision)
        self.refused.add((decision["epoch"], decision["seq"]))
        self.outbox.append(
            {"type": "REFUSED", "epoch": decision["epoch"], "seq": decision["seq"], "reason": reason}
        )


def _running(pod, bind):
    pod = copy.deepcopy(pod)
    pod["spec"]["nodeName"] = bind["node"]
    pod["status"] = pod.get("status", {}) | {
        "phase": "Running",
        "startTime": bind["at"],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    if bind.get("devices"):
        pod["metadata"].setdefault("annotations", {})["roadstead/devices"] = ",".join(
            map(str, bind["devices"])
        )
    return pod


def _pending_copy(pod, name):
    pod = copy.deepcopy(pod) | {"status": {}}
    pod["metadata"]["name"] = name
    pod["metadata"].get("annotations", {}).pop("roadstead/devices", None)
    pod["spec"].pop("nodeName", None)
    return pod
