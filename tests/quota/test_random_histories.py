"""Random queues, gangs, Jobs and faults, with a restored engine and a recovering one kept alongside."""

import random
from collections import Counter

import msgspec
import pytest

from roadstead.engine import Engine, Snapshot
from roadstead.engine.snapshot.current import encode
from roadstead.testing import Scenario, manifest, node, pod
from roadstead.wire import decode_value
from roadstead.workloads.amounts import total
from roadstead_schemas.decisions import Admit, Bind, Evict, Reserve
from tests.support.parked import overlooked
from tests.support.queues import COUNT, FLAVORS, GROUP, QUEUE, RandomQueues, kueue_object
from tests.support.seeds import seeds_or

SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] * (6 <= seed < 15)) for seed in seeds_or("0:15")]
MOVING = {"skipCheckExpectedReplicas": True, "workloadPacingSeconds": 0, "ttlSeconds": 20, "holdSeconds": 20}


class Mirrored:
    """Stands in for the engine. The restored one must decide the same, and the recovering one only adopts."""

    def __init__(self, engine):
        self.engine, self.decided = engine, 0
        self.fork()

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def fork(self):
        stored = encode(self.engine.checkpoint())
        settings = self.engine.parts.settings
        self.restored, self.recovering = (
            Engine.restore(settings, msgspec.json.decode(stored, type=Snapshot)) for _ in range(2)
        )

    def apply(self, event):
        for engine in (self.engine, self.restored, self.recovering):
            engine.apply(event)
        assert overlooked(self.engine) == [], event

    def advance(self, *times):
        for engine in (self.engine, self.restored, self.recovering):
            engine.advance(*times)

    def begin(self):
        cycle = self.engine.begin()
        assert self.restored.begin() == cycle
        self.decided += 1
        assert self.decided < 1500, "it never settles"
        return cycle

    def decide(self, cycle):
        return self.compare(self.engine.decide(cycle), self.restored.decide(cycle))

    def answer(self, answer):
        return self.compare(self.engine.answer(answer), self.restored.answer(answer))

    def compare(self, outcome, restored):
        assert restored == outcome
        for decision in outcome.decisions:
            self.recovering.adopt(decision)
        return outcome

    def finish(self, cycle):
        self.engine.finish(cycle)
        self.restored.finish(cycle)
        assert overlooked(self.engine) == []


def workloads_of(engine):
    return engine.quota.workloads.by_key.values()


def holdings(engine):
    assignments = {
        workload.key: workload.assignments for workload in workloads_of(engine) if workload.assignments
    }
    # No decision records that held room was of no use to a seated pod, so recovery tries it again.
    claims = {
        key: (claim.kind, claim.pod.node_name)
        for key, claim in engine.cluster.claims.items()
        if claim.kind != "hold" or key not in engine.queue.entries
    }
    return assignments, claims, {key: claim.charge for key, claim in engine.quota.cache.claims.items()}


class History:
    def __init__(self, seed, **config):
        self.rng = rng = random.Random(seed)
        self.queues = RandomQueues(rng)
        quota = {"gangTimeoutSeconds": 20, "replacementWaitSeconds": 10**6} | rng.choice(
            [{}, {"fairSharing": {}}]
        )
        queue = {"flushAfterSeconds": 0, "batchSize": rng.choice([1, 3, 256])}
        self.scenario = Scenario(
            {"quota": quota, "queue": queue, "migration": MOVING} | config, manual=["Bind", "Evict"]
        )
        self.engine = self.scenario._simulation.engine = Mirrored(self.scenario._simulation.engine)
        self.names = (f"w{number}" for number in range(10**6))
        self.nodes, self.gangs, self.job_labels, self.handled = [], {}, {}, 0
        self.scenario.add(*self.queues.objects)
        for _ in range(4):
            self.add_node()

    def add_node(self):
        self.nodes.append(next(self.names))
        labels = {"metal": self.rng.choice(FLAVORS)}
        self.scenario.add(node(self.nodes[-1], cpu=self.rng.choice([3, 4, 8]), labels=labels))

    def arrive(self):
        rng, name = self.rng, next(self.names)
        queued = {QUEUE: rng.choice(self.queues.names)} if rng.random() < 0.8 else {}
        fields = {"cpu": rng.choice([1, 1, 2, 3]), "priority": rng.choice([0, 0, 5, 9])}
        fields |= {"terminationGracePeriodSeconds": rng.choice([0, 5]), "runs": rng.choice([None, None, 40])}
        kind, size = rng.choice(["pod", "pod", "group", "minimum", "job", "workload"]), rng.randint(2, 3)
        template = {key: pod(name, **fields)[key] for key in ("metadata", "spec")}
        if kind == "job" and queued:
            spec = {"parallelism": size, "completions": size + rng.randint(0, 1), "template": template}
            self.job_labels[name] = queued
            self.scenario.add(manifest("Job", name, labels=queued, spec=spec))
        elif kind == "workload" and queued:
            sets = [{"count": size, "template": template}]
            self.scenario.add(kueue_object("Workload", name, queueName=queued[QUEUE], podSets=sets))
        elif kind in ("group", "minimum"):
            fields |= {"owner": f"ReplicaSet/{name}", "runs": None, "labels": queued | {GROUP: name}}
            fields["annotations"] = {COUNT: str(size)}
            if kind == "minimum":
                old = "pod-group.scheduling.sigs.k8s.io"
                fields["labels"] = queued | {f"{old}/name": name, f"{old}/min-available": str(size)}
            self.gangs[name] = size, fields
            self.scenario.add(*(pod(f"{name}-{n}", **fields) for n in range(size + (kind == "minimum"))))
        else:
            self.scenario.add(pod(name, labels=queued, owner=rng.choice([None, "ReplicaSet/app"]), **fields))

    def add_group_of_jobs(self):
        """One Job or several, whose pods ask for more than the templates."""
        name, size, queued = (
            next(self.names),
            self.rng.randint(2, 3),
            {QUEUE: self.rng.choice(self.queues.names)},
        )
        fields = {"cpu": self.rng.choice([1, 2]), "priority": self.rng.choice([0, 5, 9])}
        marks = {"scheduling.x-k8s.io/pod-group": name}
        template = {"metadata": {"labels": marks}, "spec": pod(name, **fields | {"cpu": "500m"})["spec"]}
        shared = self.rng.random() < 0.5
        objects = [manifest("PodGroup", name, spec={"minMember": size})]
        for index in range(size if shared else 1):
            job, spec = f"{name}-j{index}", {"parallelism": 1 if shared else size, "template": template}
            self.job_labels[job] = queued
            objects.append(manifest("Job", job, labels=queued, spec=spec))
        fields |= {"owner": f"Job/{name}-j0", "labels": marks | {"job-name": f"{name}-j0"}}
        self.gangs[name] = size, fields
        for event in decode_value(self.rng.sample(objects, len(objects))):
            self.engine.apply(event)
        self.run(0)
        self.scenario.add(*(pod(f"{name}-{n}", **fields) for n in range(size)))

    def disturb(self):
        rng, roll = self.rng, self.rng.random()
        pods = sorted(self.engine.pods)
        if roll < 0.45 or not pods:
            self.arrive()
        elif roll < 0.5:
            self.add_group_of_jobs()
        elif roll < 0.62:
            owned = [
                key for key in pods if self.engine.pods[key].node_name and self.engine.pods[key].controller
            ]
            spec = {"podRef": {"name": rng.choice(owned or pods).partition("/")[2]}, "ttl": "20s"}
            self.scenario.add(manifest("PodMigrationJob", next(self.names), spec=spec))
        elif roll < 0.8:
            self.lose(rng.choice(pods))
        elif roll < 0.88:
            self.add_node()
        elif roll < 0.94 and self.nodes:
            name = self.nodes.pop(rng.randrange(len(self.nodes)))
            self.scenario.delete("Node", name)
            for key in [key for key in pods if self.engine.pods[key].node_name == name]:
                self.lose(key)
        else:
            stop = rng.choice(["Hold", "HoldAndDrain"])
            kind, name = rng.choice(["ClusterQueue", "LocalQueue"]), rng.choice(self.queues.names)
            self.scenario.update(manifest(kind, name, spec={"stopPolicy": stop}))
            self.run(rng.choice([0, 1]), refusals=0.2)
            self.scenario.update(manifest(kind, name, spec={"stopPolicy": "None"}))

    def lose(self, key):
        lost = self.engine.pods[key]
        gang = lost.name.partition("-")[0]
        if self.rng.random() < 0.5:
            self.scenario.update(manifest("Pod", key, status={"phase": "Failed"}))
        else:
            self.scenario.delete("Pod", key)
        if gang in self.gangs and not lost.terminating:
            self.scenario.add(pod(f"{gang}-{next(self.names)}", **self.gangs[gang][1]))

    def run(self, seconds, refusals=0.0):
        for step in [0, *[2] * (seconds // 2)]:
            self.scenario.run(step)
            while decisions := self.scenario.decisions[self.handled :]:
                self.handled += len(decisions)
                if any(isinstance(each, Admit) for each in decisions):
                    assert self.queues.overdrawn(self.used()) == []
                for decision in (each for each in decisions if isinstance(each, Bind | Evict)):
                    refused = self.rng.random() < refusals
                    (self.scenario.refuse if refused else self.scenario.carry_out)(decision)
                self.scenario.run()
        self.check_charges()

    def used(self):
        """By where the pods are, and not by what they were charged."""
        used, cluster = Counter(), self.engine.cluster
        for each in cluster.placed.values():
            job = each.labels.get("job-name")
            labels = self.job_labels[job] if job else each.labels
            if QUEUE in labels and each.node_name in cluster.nodes:
                used[labels[QUEUE], cluster.nodes[each.node_name].labels["metal"]] += (
                    each.requests["cpu"] // 1000
                )
        return used

    def check_charges(self):
        charges = [claim.charge for claim in self.engine.cluster.claims.values() if claim.charge]
        for leaf in self.engine.quota.cache.leaves.values():
            own = [workload for workload in workloads_of(self.engine) if workload.leaf is leaf]
            assigned = (one for workload in own for one in workload.assignments.values())
            claimed = (charge for charge in charges if charge.queue == leaf.name and not charge.source)
            assert +Counter(leaf.usage) == Counter(total(one.usage for one in (*assigned, *claimed)))
            assert {entry[-1] for entry in leaf.admitted} == {one for one in own if one.assignments}
        assert holdings(self.engine.recovering) == holdings(self.engine)

    def check_rest(self):
        assert self.engine.quota.cache.claims == {}
        placed = Counter(name.partition("-")[0] for name in self.scenario.placements)
        assert [name for name, (size, _) in self.gangs.items() if 0 < placed[name] < size] == []
        for workload in workloads_of(self.engine):
            view = self.engine.view.quota.view(workload)
            assert view.state not in ("reserving", "evicting", "in-flight"), view
            tree = workload.leaf.tree
            if view.position and not self.queues.strict & {leaf.name for leaf in tree.leaves}:
                assert view.short, f"it waits though it fits: {view}"


@pytest.mark.parametrize("seed", SEEDS)
def test_it_stays_within_limits_settles_and_survives_restarts(seed):
    history = History(seed)
    for _ in range(40):
        history.disturb()
        if history.rng.random() < 0.6:
            history.run(history.rng.choice([0, 0, 2, 6]), refusals=0.1)
        if history.rng.random() < 0.15:
            history.engine.fork()
    history.run(300)
    decided = history.handled
    history.run(100)
    assert [one for one in history.scenario.decisions[decided:] if not isinstance(one, Reserve)] == []
    history.check_rest()


@pytest.mark.parametrize("seed", SEEDS)
def test_whoever_evicts_in_a_quiet_cluster_is_then_admitted(seed):
    history = History(seed)
    for _ in range(25):
        history.arrive()
        history.run(12)
    history.run(100)
    decisions = history.scenario.decisions
    starts = {
        getattr(each, "workload", None) or each.pod: each.seq
        for each in decisions
        if type(each) in (Admit, Bind)
    }
    let_down = [
        each
        for each in decisions
        if type(each) is Evict and each.beneficiary and starts.get(each.beneficiary, 0) < each.seq
    ]
    assert let_down == []
