"""Queues, gangs and Jobs. Limits are judged on the true cluster, by arithmetic of the tests' own."""

import asyncio
import copy
from collections import Counter
from fractions import Fraction

from tests.simulation import jobs
from tests.simulation.feature import Feature
from tests.simulation.invariants import histories
from tests.simulation.world import key_of
from tests.support import workloads
from tests.support.audit import GPU
from tests.support.queues import COUNT, FLAVORS, GROUP, QUEUE, RandomQueues, kueue_object

# Long enough for one arrival's consequences to end, and short enough not to look like rest.
_PROBE_SECONDS = 10
# The one flavor of GPUs, which any node has.
_CARD = "card"


class Quota(Feature):
    share = 0.1
    brings = (("migration", 0.25),)

    def __init__(self, rng):
        super().__init__(rng)
        self.queues = RandomQueues(rng, strict=rng.choice(["a", "ab", "d", "d"]))
        self.gpu_queues = _add_gpu_quota(self.queues, rng)
        self.fairness = rng.choice([{}, {"fairSharing": {}}])
        # Each gang's size, and the manifest that its pods are copies of.
        self.gangs = {}
        self.probes, self.beneficiaries = set(), set()
        self.seen = Counter()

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
            self._ask_only_for_quota(pod)

    def act(self, world):
        if self.rng.random() < 0.12:
            self._add_gang(world)
        if "migration" in self.company:
            self._run_services(world)
        self._replace_lost_pods(world)

    def carry_out(self, world, decision):
        self._take_note(world, decision)
        if decision["type"] == "Bind":
            assert self.queues.overdrawn(self._used(world, decision)) == [], decision
            assert self.gpu_queues.overdrawn(self._used_gpus(world, decision)) == [], decision
        elif decision["type"] == "Evict" and decision["for"] in self.probes:
            self.beneficiaries.add(decision["for"])
        if (
            decision.get("resume")
            or decision.get("suspend")
            or (decision["type"] == "Evict" and "job" in decision)
        ):
            jobs.carry_out(world, decision)
            self.seen["a JobSet is admitted"] += (decision["type"], decision.get("kind")) == (
                "Admit",
                "JobSet",
            )
            self._replace_lost_pods(world)
        elif decision["type"] == "Bind":
            # Once it is carried out, a leader's workers are made.
            asyncio.get_running_loop().call_soon(self._replace_lost_pods, world)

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
        # What its victims free may be another queue's own quota, which that queue then reclaims.
        displaced = {one["workload"] for one in run.decisions if one.get("cause") == "Displaced"}
        assert self.beneficiaries <= started | displaced
        for history in histories(run):
            self._no_replacement_lacks_quota(world, history)

    def _take_note(self, world, decision):
        pod = world.get("Pod", decision.get("pod"))
        is_queued = pod is not None and QUEUE in pod["metadata"]["labels"]
        if decision["type"] == "Bind" and is_queued:
            self.seen["a queued pod gets a GPU"] += bool(decision.get("devices"))
        elif decision["type"] == "Inadmissible":
            self.seen["GPU quota is short"] += f"{GPU} in flavor" in decision["message"]
        elif decision["type"] == "Evict" and pod and decision["reason"] == "Preempted":
            gainer = world.get("Pod", decision["for"])
            self.seen["a plain pod preempts a queued one"] += is_queued
            self.seen["a queued pod preempts a plain one"] += (
                bool(gainer) and QUEUE in gainer["metadata"]["labels"]
            )
        elif decision["type"] == "Evict" and is_queued:
            self.seen["quota preempts"] += decision["reason"].startswith("In")

    def _no_replacement_lacks_quota(self, world, history):
        """Judged for the first copy of a queued pod that was moved, until it is admitted or the job ends."""
        moving = {}
        for decision in history:
            if decision["type"] == "Evict" and decision["reason"] == "Migrated":
                heir = world.copies.get((decision["epoch"], decision["seq"]))
                if heir is not None and heir["metadata"]["labels"].get("service"):
                    moving[key_of(heir)] = decision["pod"]
            elif decision["type"] == "Migration" and decision["phase"] not in ("Pending", "Running"):
                moving = {heir: donor for heir, donor in moving.items() if donor != decision["pod"]}
            elif decision["type"] == "Admit" and moving.pop(decision["workload"], None):
                self.seen["a moved pod's replacement is admitted"] += 1
            elif _takes_a_siblings_place(world, decision, moving):
                moving = {}
            elif decision.get("cause") == "Displaced":
                # It lost the node that it had preempted for, and keeps its predecessor's quota.
                continue
            elif decision.get("short") == "quota" and decision["workload"] in moving:
                assert "yet to leave" in decision["message"], f"{decision} replaces a moved pod"
                self.seen["a replacement waits for its predecessor's quota"] += 1

    def _run_services(self, world):
        """Replicas that fill their queues, and jobs that move them."""
        rng, roll = self.rng, self.rng.random()
        running = [
            pod
            for pod in world.all("Pod")
            if "service" in pod["metadata"]["labels"] and "nodeName" in pod["spec"]
        ]
        if roll < 0.1:
            name = world.new_name("service")
            pod = self._template(name, rng.choice(self.queues.names), rng.choice([0, 5]))
            pod["metadata"]["labels"]["service"] = pod["metadata"]["labels"].pop("gang")
            pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": name, "controller": True}]
            for index in range(2):
                world.put(pod | {"metadata": pod["metadata"] | {"name": f"{name}-{index}"}})
        elif roll < 0.3 and running:
            spec = {"podRef": {"name": rng.choice(running)["metadata"]["name"]}, "ttl": "8s"}
            world.put({"kind": "PodMigrationJob", "metadata": {"name": world.new_name("move")}, "spec": spec})

    def _probe(self, world, index):
        del world.leaving[f"probe {index}"]
        pod = self._template("probe", self.rng.choice(self.queues.names), priority=100 * index)
        pod["metadata"]["name"] = f"probe-{index}"
        self.probes.add(key_of(world.put(pod)))

    def _ask_only_for_quota(self, pod):
        resources = pod["spec"]["containers"][0]["resources"]
        gpus = {name: count for name, count in resources["requests"].items() if name == GPU}
        resources["requests"] = {"cpu": self.rng.choice("112")} | gpus

    def _template(self, name, queue, priority):
        pod = workloads.pod(name, "app", priority=priority)
        self._ask_only_for_quota(pod)
        if "gpus" in self.company and self.rng.random() < 0.3:
            pod["spec"]["containers"][0]["resources"]["requests"][GPU] = "1"
        pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
        pod["metadata"]["labels"] |= {"gang": name} | ({QUEUE: queue} if queue else {})
        return pod

    def _add_gang(self, world):
        rng, name, size = self.rng, world.new_name("gang"), self.rng.randint(2, 4)
        queue = rng.choice([None, *self.queues.names])
        pod = self._template(name, queue, rng.choice([0, 5, 9]))
        metadata, identity = pod["metadata"], {"name": name, "namespace": "default"}
        spelling = rng.choice(["Kueue", "PodGroup", "Job", "JobSet"] if queue else ["Kueue", "PodGroup"])
        metadata["ownerReferences"] = [{"kind": spelling, "name": name, "controller": True}]
        self.gangs[name] = size, pod
        if spelling == "Kueue":
            metadata["labels"][GROUP], metadata["annotations"] = name, {COUNT: str(size)}
        elif spelling == "PodGroup":
            metadata["labels"]["scheduling.x-k8s.io/pod-group"] = name
            kind = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup"}
            world.put(kind | {"metadata": identity, "spec": {"minMember": size}})
        else:
            world.put(jobs.job(spelling, identity | {"labels": {QUEUE: queue}}, pod["spec"], size))

    def _replace_lost_pods(self, world):
        for name, (size, pod) in self.gangs.items():
            members = self._members(world, name)
            if job := jobs.named(world, f"default/{name}"):
                jobs.reconcile(world, job, pod, members)
            else:
                for surplus in members[size:]:
                    world.delete(surplus)
                for _ in range(size - len(members)):
                    world.put(pod | {"metadata": pod["metadata"] | {"name": world.new_name(name)}})

    def _members(self, world, name):
        live = (pod for pod in world.all("Pod") if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in live if pod["metadata"]["labels"].get("gang") == name]

    def _used(self, world, bind=None):
        used = Counter()
        for queue, pod, node in _queued_pods(world, bind, self.queues.names):
            used[queue, node["metadata"]["labels"]["metal"]] += _cpus(pod)
        return used

    def _used_gpus(self, world, bind=None):
        used = Counter()
        for queue, pod, _ in _queued_pods(world, bind, self.queues.names):
            used[queue, _CARD] += _gpus(pod)
        return used

    def _shares_a_tree_with_a_strict_queue(self, queue):
        strict, parents = self.queues.strict, self.queues.parents
        return queue in strict or (parents[queue] and any(parents[other] for other in strict))

    def _fits(self, world, pod, count):
        """With no blocked head in its way, which is judged only in a tree with no strict queue."""
        queue, audit = pod["metadata"]["labels"].get(QUEUE), world.audit
        if queue and queue not in self.queues.names:
            return False
        if (queue and self._shares_a_tree_with_a_strict_queue(queue)) or pod["spec"].keys() - _PLAIN_FIELDS:
            return False
        if queue and 0 < count * _gpus(pod) > self.gpu_queues.free(queue, _CARD, self._used_gpus(world)):
            return False
        for flavor in FLAVORS if queue else [None]:
            nodes = [name for name, node in audit.nodes.items() if _takes_all(node, flavor)]
            room = sum(_room_for(pod, audit, name) for name in nodes)
            if room >= count and (
                not queue or self.queues.free(queue, flavor, self._used(world)) >= count * _cpus(pod)
            ):
                return True
        return False


_PLAIN_FIELDS = {"containers", "priority", "terminationGracePeriodSeconds"}


def _takes_a_siblings_place(world, decision, moving):
    """The copies of two pods of one service cannot be told apart."""
    if decision["type"] != "Admit" and decision.get("cause") != "AwaitsMovedPod":
        return False
    key, pods = decision["workload"], world.pods_ever
    services = {pods[other]["metadata"]["labels"]["service"] for other in moving}
    return key in pods and key not in moving and pods[key]["metadata"]["labels"].get("service") in services


def _cpus(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def _gpus(pod):
    whole = pod["spec"]["containers"][0]["resources"]["requests"].get(GPU, 0)
    return Fraction(pod["metadata"].get("annotations", {}).get("gpu-fraction", whole))


def _room_for(pod, audit, node):
    """How many such pods it has room for."""
    by_cpu = (audit.room[node]["cpu"] - audit.used[node]["cpu"]) // (1000 * _cpus(pod))
    if not (gpus := _gpus(pod)):
        return by_cpu
    free = [1000 - audit.devices[node][index] for index in range(audit.room[node][GPU] // 1000)]
    return min(by_cpu, sum(each // (1000 * gpus) for each in free) if gpus < 1 else free.count(1000) // gpus)


def _queued_pods(world, bind, queues):
    """Each with its queue and its node, once the Bind is carried out."""
    for pod in world.all("Pod"):
        is_bound_now = bind is not None and bind["uid"] == pod["metadata"]["uid"]
        node = world.get("Node", bind["node"] if is_bound_now else pod["spec"].get("nodeName"))
        if node and (queue := pod["metadata"]["labels"].get(QUEUE)) in queues:
            yield queue, pod, node


def _add_gpu_quota(queues, rng):
    """Gives the objects a second resource group, and returns the arithmetic for that."""
    gpu_queues = copy.copy(queues)
    gpu_queues.quotas = {
        name: {_CARD: {"nominalQuota": rng.choice([0, 1, 2]) if name in queues.names else 0}}
        for name in queues.parents
    }
    for each in queues.objects:
        if each["kind"] == "ClusterQueue":
            quota = {"name": GPU} | gpu_queues.quotas[each["metadata"]["name"]][_CARD]
            group = {"coveredResources": [GPU], "flavors": [{"name": _CARD, "resources": [quota]}]}
            each["spec"]["resourceGroups"].append(group)
    queues.objects.append(kueue_object("ResourceFlavor", _CARD))
    return gpu_queues


def _takes_all(node, flavor):
    return flavor in (None, node["metadata"]["labels"].get("metal")) and not any(
        node.get("spec", {}).values()
    )
