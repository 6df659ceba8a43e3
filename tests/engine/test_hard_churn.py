"""Random events over preemption, budgets, GPUs, affinity, relists and reused names, all at once."""

import random

import msgspec
import pytest

from roadstead.testing import manifest, node, pod
from roadstead_schemas import Decision
from tests.support.stepper import Stepper, as_json, bound

SEEDS = range(10)


def term(app, key):
    return [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}]


def demands(pick):
    key, app = pick(["zone", "kubernetes.io/hostname"]), pick("xy")
    required = {"requiredDuringSchedulingIgnoredDuringExecution": term(app, key)}
    spread = term(app, key)[0] | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return pick(
        [
            {},
            {},
            {"gpus": pick([1, 2])},
            {"annotations": {"gpu-fraction": pick(["0.3", "0.6"])}},
            {"affinity": {"podAntiAffinity": required}},
            {"affinity": {"podAffinity": required}},
            {"topologySpreadConstraints": [spread]},
            {"spec": {"containers": [{"ports": [{"hostPort": 80}]}]}},
        ]
    )


class World:
    """`follower` only adopts the decisions of `leader`, as recovery does."""

    def __init__(self, seed, *, restores=False):
        self.rng = rng = random.Random(seed)
        config = {
            "preemption": {"minRunSeconds": rng.choice([0, 0, 20])},
            "queue": {"batchSize": rng.choice([1, 8])},
            "profiles": [{"policy": rng.choice(["kubernetes", "binpack", "gpu"])}],
        }
        self.leader, self.follower = Stepper(**config), Stepper(**config)
        self.restores, self.made = restores, 0
        self.nodes, self.pods, self.orders, self.history = {}, {}, [], []

    def send(self, *events):
        self.leader.send(*events)
        self.follower.send(*events)

    def uid(self):
        self.made += 1
        return self.made

    def change_node(self):
        pick, name = self.rng.choice, f"n{self.rng.randrange(3)}"
        old = self.nodes.pop(name, None)
        if old and self.rng.random() < 0.2:
            self.send({"type": "DELETED", "object": old})
            return
        uid = old["metadata"]["uid"] if old and self.rng.random() < 0.8 else self.uid()
        marks = {"labels": {"zone": pick("ab")}, "taints": pick([[], [], [], ["t"]])}
        self.nodes[name] = node(name, uid=uid, cpu=pick([3, 4, 6]), gpus=2, **marks)
        self.send(self.nodes[name])

    def change_pod(self):
        pick, name = self.rng.choice, f"p{self.rng.randrange(12)}"
        old = self.pods.get(f"default/{name}")
        if old and self.rng.random() < 0.3:
            self.send({"type": "DELETED", "object": self.pods.pop(f"default/{name}")})
            return
        if old and self.rng.random() < 0.6:
            edit = pick([{"labels": {"app": pick("xy")}}, {"deletionTimestamp": "1970-01-01T00:00:00Z"}])
            new = old | {"metadata": old["metadata"] | edit}
        else:
            wants = {"cpu": pick([1, 2, 3]), "priority": pick([0, 0, 5, 9]), **demands(pick)}
            home = pick([None] * 6 + list(self.nodes))
            new = pod(name, uid=self.uid(), labels={"app": pick("xy")}, node=home, **wants)
        self.pods[f"default/{name}"] = new
        self.send(new)

    def change_budget(self):
        spec = {"selector": {"matchLabels": {"app": self.rng.choice("xy")}}, "maxUnavailable": 1}
        status = self.rng.choice([{}, {"disruptionsAllowed": 1, "observedGeneration": 1}])
        budget = manifest("PodDisruptionBudget", "b", spec=spec, status=status)
        self.send({"type": self.rng.choice(["ADDED", "ADDED", "DELETED"]), "object": budget})

    def relist(self):
        opening = {"type": "RELIST", "id": "r", "kinds": ["Pod"]}
        self.send(opening, *self.pods.values(), {"type": "SYNCED", "id": "r"})

    def execute(self):
        order = self.orders.pop(0) if self.orders else None
        target = order and self.pods.get(order["pod"])
        if not target or target["metadata"]["uid"] != order["uid"]:
            return
        if self.rng.random() < 0.2:
            self.send({"type": "REFUSED", "epoch": order["epoch"], "seq": order["seq"]})
        elif order["type"] == "Evict":
            self.send({"type": "DELETED", "object": self.pods.pop(order["pod"])})
        elif "nodeName" not in target["spec"]:
            self.pods[order["pod"]] = bound(target, order["node"])
            self.send(self.pods[order["pod"]])

    def wait(self, seconds=None):
        seconds = seconds or self.rng.choice([1, 15, 100])
        self.leader.wait(seconds)
        self.follower.wait(seconds)

    def run(self):
        decisions = self.leader.run()
        for each in decisions:
            self.follower.engine.adopt(msgspec.convert(each, Decision))
        self.history += decisions
        self.orders += [each for each in decisions if each["type"] in ("Bind", "Evict")]
        return decisions

    def churn(self, steps=25):
        moves = [self.change_node, self.change_budget, self.relist, self.wait]
        moves += [self.change_pod, self.execute, self.run] * 4
        for _ in range(steps):
            self.rng.choice(moves)()
        restored = self.leader.restored()
        self.leader = restored if self.restores else self.leader

    def settle(self):
        self.run()
        self.wait(12)
        self.run()


def holdings(engine):
    claims = {key: (c.kind, c.pod.node_name, c.pod.devices) for key, c in engine.cluster.claims.items()}
    placed = {key: (each.node_name, each.devices) for key, each in engine.cluster.placed.items()}
    evictions = {
        key: as_json(each.eviction) for key, each in engine.parts.ledger.records.items() if each.eviction
    }
    return claims, placed, evictions


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restored_engine_decides_as_the_original_does(seed):
    original, restored = World(seed), World(seed, restores=True)
    for _ in range(8):
        original.churn()
        restored.churn()
    assert original.history == restored.history != []


@pytest.mark.parametrize("seed", SEEDS)
def test_an_engine_that_only_adopts_the_decisions_holds_the_same_room(seed):
    world = World(seed)
    for _ in range(8):
        world.churn()
        assert holdings(world.follower.engine) == holdings(world.leader.engine)


@pytest.mark.parametrize("seed", SEEDS)
def test_another_attempt_neither_binds_a_parked_pod_nor_evicts_for_it(seed):
    world = World(seed)
    for _ in range(8):
        world.churn()
        world.settle()
        # A nominated pod looks again only when its victims have left, or are given up on.
        for key in sorted(
            set(world.leader.queue.keys("unschedulable")) - world.leader.engine.cluster.claims.keys()
        ):
            world.leader.queue.activate(key)
        assert [each for each in world.run() if each["type"] in ("Bind", "Evict")] == []
