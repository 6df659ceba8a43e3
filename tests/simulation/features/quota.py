"""Queues, gangs and Jobs. Limits are judged on the true cluster, by arithmetic of the tests' own."""

import asyncio
from collections import Counter

from tests.simulation.feature import Feature
from tests.simulation.world import key_of
from tests.support import workloads
from tests.support.queues import COUNT, FLAVORS, GROUP, QUEUE, RandomQueues

# Long enough for one arrival's consequences to end, and short enough not to look like rest.
_PROBE_SECONDS = 10


class Quota(Feature):
    share = 0.25
    # It has priorities of its own, quota only for CPU, and no room for a moved pod beside its old self.
    excludes = ("preemption", "gpus", "migration")

    def __init__(self, rng):
        super().__init__(rng)
        self.queues = RandomQueues(rng)
        self.fairness = rng.choice([{}, {"fairSharing": {}}])
        # Each gang's size, and the manifest that its pods are copies of.
        self.gangs = {}
        self.probes, self.beneficiaries = set(), set()

    def settings(self):
        return {"quota": {"gangTimeoutSeconds": 4} | self.fairness, "preemption": {"refusalRetrySeconds": 3}}

    def populate(self, world):
        for manifest in self.queues.objects:
            world.put(manifest)

    def shape_node(self, world, node):
        node["metadata"]["labels"]["metal"] = self.rng.choice(FLAVORS)

    def shape_pod(self, world, pod):
        pod["spec"]["priority"] = self.rng.choice([0, 0, 5, 9])
        if self.rng.random() < 0.7:
            pod["metadata"]["labels"][QUEUE] = self.rng.choice(self.queues.names)
            self._ask_only_cpu(pod)

    def act(self, world):
        if self.rng.random() < 0.12:
            self._add_gang(world)
        self._replace_lost_pods(world)

    def carry_out(self, world, decision):
        if decision["type"] == "Bind":
            assert self.queues.overdrawn(self._used(world, decision)) == [], decision
        elif decision["type"] == "Evict" and decision["for"] in self.probes:
            self.beneficiaries.add(decision["for"])
        if decision["type"] == "Evict" and "job" in decision:
            self._suspend(world, decision["job"], suspend=True)
        elif decision.get("kind") == "Job" and (decision["type"] == "Admit" or "reason" in decision):
            self._suspend(world, decision["workload"], suspend=decision["type"] != "Admit")

    def wind_down(self, world):
        """Lone arrivals in a quiet cluster. Each outranks the one before, and all else."""
        self._replace_lost_pods(world)
        for index in (1, 2, 3):
            world.leaving[f"probe {index}"] = asyncio.get_running_loop().call_later(
                (index + 1) * _PROBE_SECONDS, self._probe, world, index
            )

    def check(self, run):
        world = run.world
        set_aside = [key for key, pod in run.engine.pods.items() if pod.spec.scheduling_gates]
        assert set_aside == [], "the engine failed on these"
        for name, (size, pod) in self.gangs.items():
            members = self._members(world, name)
            bound = sum("nodeName" in each["spec"] for each in members)
            assert bound in (0, size), f"gang {name} is left with {bound} of {size} pods bound"
            assert bound or not self._fits(world, pod, size), f"gang {name} waits though it fits"
        for pod in world.all("Pod"):
            if "nodeName" not in pod["spec"] and QUEUE in (labels := pod["metadata"]["labels"]):
                assert "gang" in labels or not self._fits(world, pod, 1), (
                    f"{key_of(pod)} waits though it fits"
                )
        started = {decision["pod"] for decision in run.decisions if decision["type"] == "Bind"}
        assert self.beneficiaries <= started

    def _probe(self, world, index):
        del world.leaving[f"probe {index}"]
        pod = self._template("probe", self.rng.choice(self.queues.names), priority=100 * index)
        pod["metadata"]["name"] = f"probe-{index}"
        self.probes.add(key_of(world.put(pod)))

    def _ask_only_cpu(self, pod):
        pod["spec"]["containers"][0]["resources"]["requests"] = {"cpu": self.rng.choice("112")}

    def _template(self, name, queue, priority):
        pod = workloads.pod(name, "app", priority=priority)
        self._ask_only_cpu(pod)
        pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
        pod["metadata"]["labels"] |= {"gang": name} | ({QUEUE: queue} if queue else {})
        return pod

    def _add_gang(self, world):
        rng, name, size = self.rng, world.new_name("gang"), self.rng.randint(2, 4)
        queue = rng.choice([None, *self.queues.names])
        pod = self._template(name, queue, rng.choice([0, 5, 9]))
        metadata, identity = pod["metadata"], {"name": name, "namespace": "default"}
        spelling = rng.choice(["Kueue", "PodGroup", "Job"] if queue else ["Kueue", "PodGroup"])
        metadata["ownerReferences"] = [{"kind": spelling, "name": name, "controller": True}]
        self.gangs[name] = size, pod
        if spelling == "Kueue":
            metadata["labels"][GROUP], metadata["annotations"] = name, {COUNT: str(size)}
        elif spelling == "PodGroup":
            metadata["labels"]["scheduling.x-k8s.io/pod-group"] = name
            kind = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup"}
            world.put(kind | {"metadata": identity, "spec": {"minMember": size}})
        else:
            spec = {"parallelism": size, "suspend": True, "template": {"spec": pod["spec"]}}
            kind = {"apiVersion": "batch/v1", "kind": "Job"}
            world.put(kind | {"metadata": identity | {"labels": {QUEUE: queue}}, "spec": spec})

    def _suspend(self, world, key, *, suspend):
        """The bridge and the Job controller in one."""
        job = world.get("Job", key)
        if job["spec"]["suspend"] != suspend:
            world.put(job | {"spec": job["spec"] | {"suspend": suspend}})
        self._replace_lost_pods(world)

    def _replace_lost_pods(self, world):
        for name, (size, pod) in self.gangs.items():
            members, job = self._members(world, name), world.get("Job", f"default/{name}")
            wanted = 0 if job and job["spec"]["suspend"] else size
            for surplus in members[wanted:]:
                world.delete(surplus)
            for _ in range(wanted - len(members)):
                world.put(pod | {"metadata": pod["metadata"] | {"name": world.new_name(name)}})

    def _members(self, world, name):
        live = (pod for pod in world.all("Pod") if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in live if pod["metadata"]["labels"].get("gang") == name]

    def _used(self, world, bind=None):
        used = Counter()
        for pod in world.all("Pod"):
            is_bound_now = bind is not None and bind["uid"] == pod["metadata"]["uid"]
            node = world.get("Node", bind["node"] if is_bound_now else pod["spec"].get("nodeName"))
            if node and (queue := pod["metadata"]["labels"].get(QUEUE)):
                used[queue, node["metadata"]["labels"]["metal"]] += _cpus(pod)
        return used

    def _fits(self, world, pod, count):
        """With no blocked head in its way, which is judged only where no queue is strict."""
        queue, audit = pod["metadata"]["labels"].get(QUEUE), world.audit
        if (queue and self.queues.strict) or pod["spec"].keys() - _PLAIN_FIELDS:
            return False
        for flavor in FLAVORS if queue else [None]:
            nodes = [name for name, node in audit.nodes.items() if _takes_all(node, flavor)]
            room = sum(
                (audit.room[name]["cpu"] - audit.used[name]["cpu"]) // (1000 * _cpus(pod)) for name in nodes
            )
            if room >= count and (
                not queue or self.queues.free(queue, flavor, self._used(world)) >= count * _cpus(pod)
            ):
                return True
        return False


_PLAIN_FIELDS = {"containers", "priority", "terminationGracePeriodSeconds"}


def _cpus(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def _takes_all(node, flavor):
    return flavor in (None, node["metadata"]["labels"]["metal"]) and not any(node.get("spec", {}).values())
