"""The list of work is held to the order in which the engine then admits that work.

Every workload asks for the same memory, which comes free for one at a time: on nodes, or as quota.
CPU is random, so that shares and borrowing differ.
"""

import random

import pytest

from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.queueing.pausable import at_once
from roadstead.quota import serving_order
from roadstead.testing import manifest, node, pod
from tests.support import hierarchies
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object
from tests.support.stepper import Stepper

SLOT_GI, WORKLOADS, PLENTY = 6, 24, 10_000
CLASSES = {"low": 0, "high": 10}
YUNIKORN_QUEUE = "yunikorn.apache.org/queue"


def listed(engine, start=0, limit=1000, **wanted):
    return at_once(WorkloadListing(engine, Wanted(**wanted)).page(start, limit, lambda: False)).items


class KueueQueues:
    def __init__(self, rng, memory_gi, *, fair=False, by_usage=False):
        self.rng = rng
        self.config = {"quota": {"fairSharing": {}} if fair else {}}
        if by_usage:
            self.config["quota"]["admissionFairSharing"] = {
                "usageHalfLifeSeconds": 600,
                "betweenQueues": fair,
            }
        self.objects = [kueue_object("ResourceFlavor", "plain")]
        self.objects += [manifest("WorkloadPriorityClass", name, value=n) for name, n in CLASSES.items()]
        self.objects += [
            kueue_object("Cohort", "org", resourceGroups=self.quota(PLENTY, memory_gi or PLENTY)),
            kueue_object("Cohort", "lab", parentName="org", resourceGroups=self.quota(6, 0)),
        ]
        self.names = []
        for name in ("a", "b", "c", "d", "hog"):
            spec = {
                "cohortName": "org" if name == "hog" else rng.choice(["org", "lab"]),
                "resourceGroups": self.quota(rng.choice([0, 4, 12]), 0 if memory_gi else PLENTY),
                "queueingStrategy": rng.choice(["StrictFIFO", "BestEffortFIFO"]),
                "fairSharing": {"weight": rng.choice([1, 1, 3])},
            }
            if name == "d" and not memory_gi:
                spec |= {"cohortName": None, "resourceGroups": self.quota(PLENTY, PLENTY)}
            if by_usage:
                spec["admissionScope"] = {"admissionMode": "UsageBasedAdmissionFairSharing"}
            self.objects.append(kueue_object("ClusterQueue", name, namespaceSelector={}, **spec))
            for local in (name, f"{name}2"):
                self.objects.append(kueue_object("LocalQueue", local, clusterQueue=name))
                self.names += [local] * (name != "hog")
        self.hog = {QUEUE: "hog"}

    def quota(self, cpu, memory_gi):
        quotas = [{"name": "cpu", "nominalQuota": cpu}, {"name": "memory", "nominalQuota": f"{memory_gi}Gi"}]
        return [{"coveredResources": ["cpu", "memory"], "flavors": [{"name": "plain", "resources": quotas}]}]

    def labels(self):
        return {
            QUEUE: self.rng.choice(self.names),
            "kueue.x-k8s.io/priority-class": self.rng.choice([*CLASSES]),
        }


class YuniKornQueues:
    def __init__(self, rng, memory_gi):
        self.rng, self.config = rng, {}
        queues = hierarchies.random_queues(rng, maxima=False, depth=2)
        for queue in hierarchies.by_path(queues).values():
            queue["resources"].get("guaranteed", {}).pop("memory", None)
            queue["properties"] |= {
                "application.sort.policy": rng.choice(["fair", "fifo"]),
                "application.sort.priority": rng.choice(["enabled", "disabled"]),
            }
        self.names = [name.replace("root", "root.org") for name in hierarchies.leaves_of(queues)]
        most = {"max": {"memory": f"{memory_gi or PLENTY}Gi"}}
        org = {"name": "org", "resources": most, "queues": [*queues, {"name": "hog"}]}
        self.objects = [hierarchies.config_map(hierarchies.queues_yaml([org]))]
        self.hog = {YUNIKORN_QUEUE: "root.org.hog"}

    def labels(self):
        queue = self.rng.choice(self.names)
        application = self.rng.choice([{}, *({"applicationId": f"{queue}-{n}"} for n in range(2))])
        return {YUNIKORN_QUEUE: queue} | application


POLICIES = {
    "kueue": KueueQueues,
    "fair sharing": lambda *arguments: KueueQueues(*arguments, fair=True),
    "past usage": lambda rng, memory_gi: KueueQueues(rng, memory_gi, fair=rng.random() < 0.5, by_usage=True),
    "yunikorn": YuniKornQueues,
}


def random_work(rng, name, labels):
    """A pod, a gang or a suspended Job."""
    kinds = ["pod", "gang", "job"] if QUEUE in labels else ["pod", "pod", "gang"]
    kind, size = rng.choice(kinds), rng.choice([2, 3])
    spec = {"cpu": rng.randint(1, 5), "priority": rng.choice([0, 0, 10]), "preemptionPolicy": "Never"}
    if kind == "pod":
        return [pod(name, memory=f"{SLOT_GI}Gi", labels=labels, **spec)]
    spec["memory"] = f"{SLOT_GI // size}Gi"
    if kind == "job":
        job = {"suspend": True, "parallelism": size, "template": {"spec": pod("", **spec)["spec"]}}
        return [manifest("Job", name, labels=labels, spec=job)]
    marks = {"labels": labels | {GROUP: name}, "annotations": {COUNT: str(size)}}
    return [pod(f"{name}-{index}", **marks, **spec) for index in range(size)]


def started(decisions):
    """Workloads as they are admitted, and plain pods as they are bound."""
    members = {key for each in decisions if each["type"] == "Admit" for key in each["pods"]}
    starts = (
        each for each in decisions if each["type"] in ("Admit", "Bind") and each.get("pod") not in members
    )
    return [each.get("workload") or each["pod"] for each in starts]


def backlog(seed, policy, lacking):
    """A cluster in which all work waits, and a function that makes room for one more."""
    rng = random.Random(seed)
    queues = POLICIES[policy](rng, SLOT_GI * WORKLOADS if lacking == "quota" else 0)
    stepper = Stepper(*queues.objects, queue={"maxBackoffSeconds": 0}, **queues.config)
    stepper.send(node("old", cpu=PLENTY, memory=f"{PLENTY if lacking == 'quota' else 0}Gi"))
    stepper.send(
        *(pod(f"old-{n}", cpu=rng.randint(1, 6), node="old", labels=queues.labels()) for n in range(5))
    )
    hogs = [pod(f"hog-{n}", memory=f"{SLOT_GI}Gi", node="old", labels=queues.hog) for n in range(WORKLOADS)]
    stepper.send(*hogs * (lacking == "quota"))
    for index in range(WORKLOADS):
        is_plain = lacking == "nodes" and policy != "yunikorn" and rng.random() < 0.25
        stepper.send(*random_work(rng, f"w{index}", {} if is_plain else queues.labels()))
        assert started(stepper.run()) == []
        stepper.wait(rng.choice([0, 0.05]))

    def make_room(index):
        if lacking == "quota":
            stepper.delete(hogs[index])
        else:
            stepper.send(node(f"n{index}", cpu=100, memory=f"{SLOT_GI}Gi"))
        return started(stepper.run())

    return stepper, make_room


@pytest.mark.parametrize("lacking", ["nodes", "quota"])
@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 60))]
)
def test_work_is_admitted_in_the_order_of_the_list(seed, policy, lacking):
    stepper, make_room = backlog(seed, policy, lacking)
    first = listed(stepper.engine, state="waiting")[0].name
    assert make_room(0) == [first]
    # A plain pod queues again at each attempt. From here on the clock stands still, so that moves none.
    rows = listed(stepper.engine, state="waiting")
    assert [make_room(index) for index in range(1, WORKLOADS)] == [[row.name] for row in rows]
    for queue in {row.queue for row in rows} - {None}:
        positions = [row.position for row in rows if row.queue == queue]
        assert positions == list(range(1, len(positions) + 1))


@pytest.mark.parametrize("policy", POLICIES)
def test_filters_and_explain_keep_the_order_and_the_positions(policy):
    engine = backlog(7, policy, "nodes")[0].engine
    rows = listed(engine)
    quota = engine.view.quota
    queued = [row for row in rows if row.queue and row.position]
    assert [quota.view(quota.named(row.name)).position for row in queued] == [row.position for row in queued]
    assert listed(engine, search="default/w") == [row for row in rows if "/w" in row.name]
    assert listed(engine, start=5, limit=7) == rows[5:12]
    for queue in {row.queue for row in rows} - {None}:
        assert listed(engine, queue=queue) == [row for row in rows if row.queue == queue]


@pytest.mark.parametrize("policy", POLICIES)
def test_past_the_bound_on_comparisons_each_queue_keeps_its_own_order(policy, monkeypatch):
    engine = backlog(7, policy, "quota")[0].engine
    exact = [(row.queue, row.position, row.name) for row in listed(engine, state="waiting")]
    monkeypatch.setattr(serving_order, "_MAX_LOOKS", 8)
    merged = [(row.queue, row.position, row.name) for row in listed(engine, state="waiting")]
    assert merged != exact
    assert (merged[:2], sorted(merged)) == (exact[:2], sorted(exact))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10))])
def test_the_engine_may_take_steps_at_every_pause(seed, policy):
    stepper, make_room = backlog(seed, policy, "nodes")
    twin, make_twins_room = backlog(seed, policy, "nodes")
    rng, pages, made = random.Random(seed), [], 0

    def disturb(each):
        queue = kueue_object("ClusterQueue", f"new-{made}")
        each.send(queue) if made % 5 == 3 else each.delete(pod(f"w{made}"), pod(f"w{made + 1}-0"))

    while made < WORKLOADS:
        parts = WorkloadListing(stepper.engine, Wanted()).page(0, 100, lambda: True)
        try:
            while True:
                next(parts)
                if rng.random() < 0.15 and made < WORKLOADS:
                    assert make_room(made) == make_twins_room(made)
                    disturb(stepper), disturb(twin)
                    made += 1
        except StopIteration as end:
            pages.append([row.name for row in end.value.items])
    assert all(len(set(names)) == len(names) > 5 for names in pages)
