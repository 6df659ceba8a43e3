"""Reservations: for pods whose estimates prove false, and in a pool that short pods never leave idle."""

import asyncio

from roadstead.cluster.claims import ClaimKind
from tests.simulation.feature import Feature
from tests.support import workloads
from tests.support.queues import QUEUE, kueue_object, queue_objects

_ESTIMATE = "roadstead/estimated-seconds"
_POOL = {"pool": "stream"}
_NODES, _CPUS = 2, 4
_TICK_SECONDS = 0.5
# Of the stream, once the faults are over. It stops sooner when nothing wide waits.
_MOST_SECONDS = 200
_QUEUES = "partitions: [{name: default, queues: [{name: root, queues: [{name: default}, {name: stream}]}]}]"


class Backfill(Feature):
    share = 0.1

    def __init__(self, rng):
        super().__init__(rng)
        self.drawn_policy = rng.choice(["kueue", "kueue", "yunikorn", None])
        self.states_lengths = rng.random() < 0.5
        # Served shortest first, work of unknown length waits for hours, which no seed lasts.
        self.order = rng.choice(["arrival", "shortest"]) if self.states_lengths else "arrival"
        # The pods of each wide workload that has yet to start, and when each running pod ends.
        self.wide, self.ends = {}, {}
        self.stops_at = None
        self.wide_started = 0

    @property
    def policy(self):
        """The other features' arithmetic knows only their own queues."""
        return self.drawn_policy if self.company == {"backfill"} else None

    def settings(self):
        settings = {"backfill": {"reserveAfterSeconds": 1, "horizonSeconds": 20, "order": self.order}}
        if self.policy == "kueue":
            settings["quota"] = {
                "admissionFairSharing": {"usageHalfLifeSeconds": 10, "usageSamplingSeconds": 1}
            }
        return settings | ({"yunikorn": {"queues": _QUEUES}} if self.policy == "yunikorn" else {})

    def populate(self, world):
        if self.policy == "kueue":
            scope = {"admissionMode": "UsageBasedAdmissionFairSharing"}
            world.put(kueue_object("ResourceFlavor", "plain"))
            world.put(kueue_object("LocalQueue", "other", clusterQueue="stream"))
            for manifest in queue_objects("stream", {"plain": _NODES * _CPUS}, admissionScope=scope):
                world.put(manifest)

    def shape_pod(self, world, pod):
        if self.rng.random() < 0.6:
            pod["metadata"].setdefault("annotations", {})[_ESTIMATE] = self.rng.choice(["2", "5", "15"])

    def act(self, world):
        if "yunikorn" in self.company:
            return
        if "stream" not in world.leaving:
            self._tick(world)
        if self.rng.random() < 0.1 and len(self.wide) < 2:
            self._add_wide(world)

    def wind_down(self, world):
        self.stops_at = asyncio.get_running_loop().time() + _MOST_SECONDS
        if "stream" in world.leaving and not self.wide:
            self._add_wide(world)

    def check(self, run):
        assert self.wide == {}, "these starved"
        assert run.engine.parts.backfill.reservations.standing == {}
        assert [
            key for key, claim in run.engine.cluster.claims.items() if claim.kind is ClaimKind.ADVANCE
        ] == []
        assert [key for key, one in run.engine.quota.workloads.by_key.items() if one.has_reservation] == []

    def _tick(self, world):
        loop = asyncio.get_running_loop()
        is_late = self.stops_at is not None and loop.time() > self.stops_at
        self._keep_the_pool(world)
        for name, pods in list(self.wide.items()):
            present = [world.get("Pod", f"default/{pod['metadata']['name']}") for pod in pods]
            if not is_late and all(pod and "nodeName" in pod["spec"] for pod in present):
                del self.wide[name]
                self.wide_started += 1
            for pod in [pod for pod, known in zip(pods, present, strict=True) if known is None]:
                world.put(pod)
        pods = [pod for pod in world.all("Pod") if pod["spec"].get("nodeSelector") == _POOL]
        for pod in pods:
            if "nodeName" in pod["spec"] and pod["metadata"]["labels"]["app"] not in self.wide:
                ends = self.ends.setdefault(pod["metadata"]["uid"], loop.time() + self.rng.uniform(2, 5))
                if ends <= loop.time():
                    world.delete(world.put(pod | {"status": {"phase": "Succeeded"}}))
        goes_on = self.stops_at is None or (self.wide and not is_late)
        waiting = sum(
            "nodeName" not in pod["spec"] and pod["metadata"]["labels"]["app"] == "short" for pod in pods
        )
        for _ in range(3 - waiting if goes_on else 0):
            world.put(self._pod(world.new_name("short"), "short", 1))
        if goes_on or (pods and not is_late):
            world.leaving["stream"] = loop.call_later(_TICK_SECONDS, self._tick, world)
        else:
            del world.leaving["stream"]

    def _keep_the_pool(self, world):
        nodes = [node for node in world.all("Node") if node["metadata"]["labels"].get("pool") == "stream"]
        for _ in range(_NODES - len(nodes)):
            node = workloads.node(int(world.new_name("")[1:]), cpus=_CPUS)
            node["metadata"]["labels"] |= _POOL | {"metal": "none"}
            # Other features' pods may tolerate every taint, and never end. They all ask for memory.
            node["status"]["allocatable"]["memory"] = "0"
            world.put(node | {"spec": {"taints": [{"key": "stream", "effect": "NoSchedule"}]}})
        for node in nodes if self.stops_at else ():
            if node["spec"].get("unschedulable"):
                world.put(node | {"spec": node["spec"] | {"unschedulable": False}})

    def _add_wide(self, world):
        name, size = world.new_name("wide"), self.rng.randint(1, _NODES)
        self.wide[name] = [self._pod(f"{name}-{index}", name, _CPUS) for index in range(size)]
        for pod in self.wide[name] if size > 1 else ():
            pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = name
            if self.policy == "kueue":
                pod["metadata"]["labels"][QUEUE] = "stream"
            elif self.policy == "yunikorn":
                pod["metadata"]["labels"]["queue"] = "root.stream"
        if size > 1:
            group = {
                "apiVersion": "scheduling.x-k8s.io/v1alpha1",
                "kind": "PodGroup",
                "spec": {"minMember": size},
            }
            world.put(group | {"metadata": {"name": name, "namespace": "default"}})
        for pod in self.wide[name]:
            world.put(pod)

    def _pod(self, name, app, cpus):
        pod = workloads.pod(name, app, priority=0, restartPolicy="Never", nodeSelector=_POOL)
        pod["spec"] |= {
            "tolerations": [{"key": "stream", "operator": "Exists"}],
            "terminationGracePeriodSeconds": 0,
        }
        pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": str(cpus)}}
        if self.states_lengths:
            pod["metadata"]["annotations"] = {_ESTIMATE: "7"}
        if self.policy == "kueue":
            pod["metadata"]["labels"][QUEUE] = self.rng.choice(["stream", "other"])
        elif self.policy == "yunikorn":
            pod["metadata"]["labels"]["queue"] = self.rng.choice(["root.stream", "root.default"])
        return pod
