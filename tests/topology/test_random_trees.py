"""Random trees, with preemption, moves, failures and restarts, judged by a brute-force twin.

SEEDS=100:400 runs those seeds instead.
"""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import pytest

from roadstead.testing import Scenario, manifest, pod
from tests.support import racks
from tests.support.racks import BLOCK, HOST, RACK
from tests.support.seeds import seeds_or

STEPS = 14
CONFIG = {
    "quota": {"gangTimeoutSeconds": 5},
    "migration": {
        "workloadPacingSeconds": 0,
        "skipCheckExpectedReplicas": True,
        "holdSeconds": 10,
        "strategies": {"defragmentation": {"intervalSeconds": 5}},
    },
}
REQUESTS = [
    (RACK, ()),
    (RACK, ()),
    (BLOCK, ()),
    (HOST, ()),
    (None, ((RACK, 2),)),
    (BLOCK, ((HOST, 2),)),
    (BLOCK, ((RACK, 3),)),
    (None, ((RACK, 4), (HOST, 2))),
]


class Gang(NamedTuple):
    # In a queue, in none, or a PodGroup with a pod to spare.
    spelling: str
    size: int
    cpu: int
    priority: int
    required: str | None
    slices: tuple
    is_ranked: bool
    is_solitary: bool


class Hall:
    def __init__(self, seed):
        self.rng, self.scenario, self.names = random.Random(seed), Scenario(CONFIG), itertools.count()
        self.nodes, self.closed, self.gangs, self.seen = {}, set(), {}, Counter()
        self.scenario.add(*racks.topology_queue(preemption={"withinClusterQueue": "LowerPriority"}))
        for block in range(self.rng.randint(1, 3)):
            for rack in range(self.rng.randint(1, 3)):
                for _ in range(self.rng.randint(1, 3)):
                    self.add_node(f"b{block}", f"r{rack}")

    def add_node(self, block, rack):
        name, cpu = f"n{next(self.names)}", self.rng.choice([2, 3, 4])
        self.nodes[name] = (block, rack, name), cpu
        self.scenario.add(racks.racked_node(name, block, rack, cpu=cpu))

    def step(self):
        rng, scenario, roll = self.rng, self.scenario, self.rng.random()
        running = sorted(scenario.placements)
        if roll < 0.4 or not running:
            self.add_gang()
        elif roll < 0.55:
            for name in rng.sample(sorted(self.nodes), min(3, len(self.nodes))):
                if self.free()[name] and not scenario.waiting:
                    scenario.add(
                        pod(f"web-{next(self.names)}", cpu=1, node=name, owner="ReplicaSet/web", priority=5)
                    )
        elif roll < 0.67:
            scenario.delete("Pod", rng.choice(running))
        elif roll < 0.77 and len(self.nodes) > 1:
            self.fail_node(scenario.placements[rng.choice(running)])
        elif roll < 0.85:
            target = rng.choice([name for name in running if self.owner(name) == "elastic"] or running)
            scenario.add(
                manifest("PodMigrationJob", f"move-{next(self.names)}", spec={"podRef": {"name": target}})
            )
        elif roll < 0.9:
            self.add_node(*rng.choice(list(self.nodes.values()))[0][:2])
        elif self.gangs:
            del self.gangs[name := rng.choice(sorted(self.gangs))]
            for each in self.members(name):
                scenario.delete("Pod", each)

    def add_gang(self):
        rng, name = self.rng, f"g{next(self.names)}"
        spelling = rng.choice(["queued", "queued", "unqueued", "elastic"])
        required, slices = (BLOCK, ()) if spelling == "elastic" else rng.choice(REQUESTS)
        size = slices[0][1] * rng.randint(1, 2) if slices else rng.randint(2, 5)
        is_solitary = rng.random() < 0.15
        self.gangs[name] = Gang(
            spelling,
            size,
            rng.choice([1, 1, 2]),
            rng.choice([0, 3, 5]),
            required,
            slices,
            rng.random() < 0.7,
            is_solitary,
        )
        if spelling == "elastic":
            self.scenario.add(racks.pod_group(name, size - 1, BLOCK))

    def fail_node(self, name):
        lost = [each for each, node in self.scenario.placements.items() if node == name]
        if self.rng.random() < 0.5:
            self.closed.add(name)
            status = {"conditions": [{"type": "Ready", "status": "False"}]}
            taints = [{"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}]
            self.scenario.update(manifest("Node", name, status=status, spec={"taints": taints}))
        else:
            del self.nodes[name]
            self.scenario.delete("Node", name)
        for each in lost:
            if each in self.scenario.placements:
                self.scenario.delete("Pod", each)

    def make_missing_pods(self):
        for name, gang in self.gangs.items():
            members = self.members(name)
            ranks = set(range(gang.size)) - {int(each.split("-")[1]) for each in members}
            for rank in sorted(ranks)[: max(gang.size - len(members), 0)]:
                self.scenario.add(self.member(name, gang, rank))

    def member(self, name, gang, rank):
        own, fields = f"{name}-{rank}-{next(self.names)}", {"cpu": gang.cpu, "priority": gang.priority}
        fields |= {"labels": {"gang": name}, "terminationGracePeriodSeconds": self.rng.choice([0, 2])}
        if gang.is_solitary:
            apart = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"gang": name}}}]
            fields["affinity"] = {
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}
            }
        if gang.spelling == "elastic":
            return pod(
                own, schedulingGroup={"podGroupName": name}, owner=f"ReplicaSet/{name}-{rank}", **fields
            )
        asks, queue = racks.request(gang.required, slices=gang.slices), "main" * (gang.spelling == "queued")
        return racks.member(own, name, gang.size, rank if gang.is_ranked else None, asks, queue, **fields)

    def members(self, name):
        known = sorted({*self.scenario.placements, *self.scenario.waiting})
        return [each for each in known if each.startswith(f"{name}-")]

    def owner(self, name):
        gang = self.gangs.get(name.partition("-")[0])
        return gang and gang.spelling

    def free(self):
        used = Counter()
        for name, node in self.scenario.placements.items():
            used[node] += gang.cpu if (gang := self.gangs.get(name.partition("-")[0])) else 1
        return {name: (cpu - used[name]) * (name not in self.closed) for name, (_, cpu) in self.nodes.items()}

    def run(self, seconds):
        self.make_missing_pods()
        for decision in self.scenario.run(seconds):
            self.seen[getattr(decision, "reason", "") if type(decision).__name__ == "Evict" else ""] += 1
        placements = self.scenario.placements
        for name, gang in self.gangs.items():
            paths = [
                (int(each.split("-")[1]) if gang.is_ranked else None, self.nodes[placements[each]][0])
                for each in self.members(name)
                if each in placements
            ]
            assert not list(racks.breaches(paths, gang.size, gang.required, gang.slices)), (name, gang)

    def check_that_none_waits_in_vain(self):
        placements, free = self.scenario.placements, self.free()
        for name, gang in self.gangs.items():
            bound = sum(each in placements for each in self.members(name))
            needed = gang.size - (gang.spelling == "elastic")
            assert not 0 < bound < needed, f"{name} is left with {bound} of {needed} pods"
            if not bound:
                room = {
                    path: min(free[path[2]] // gang.cpu, 1 if gang.is_solitary else 9)
                    for path, _ in self.nodes.values()
                }
                assert not racks.can_hold(room, needed, gang.required, gang.slices), (name, gang, room)
                self.seen["waits"] += 1


def play(seed):
    hall = Hall(seed)
    for _ in range(STEPS):
        hall.step()
        for seconds in (0, 1, 2):
            hall.run(seconds)
            if hall.rng.random() < 0.1:
                hall.scenario.restart()
        if hall.rng.random() < 0.4:
            for seconds in (3, 3, 6, 15, 30, 70, 70):
                hall.run(seconds)
            # Room that is held for a move is not free, until the move's time is up.
            for _ in range(5 if hall.scenario.metric("roadstead_reservations") else 0):
                hall.run(70)
            hall.check_that_none_waits_in_vain()
    return hall.seen


def play_all(seeds):
    seen = Counter()
    for seed in seeds:
        try:
            seen += play(seed)
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
    print(dict(seen))
    return seen


def test_no_set_or_slice_spans_two_domains_and_no_gang_waits_in_vain():
    seen = play_all(seeds_or("0:20"))
    assert {"InClusterQueue", "Preempted", "Migrated", "NodeFailures", "waits"} <= seen.keys()


@pytest.mark.parametrize(
    "seed",
    [317, 247, 819],
    ids=["a sliced gang wakes when a victim leaves", "no peer is moved away", "nor are peers moved in turn"],
)
def test_rare_histories(seed):
    assert play(seed)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 1100, 100))
def test_that_holds_over_many_seeds(first):
    play_all(range(first, first + 100))


@pytest.mark.parametrize(
    ("size", "required", "slices", "holds"),
    [
        (3, RACK, (), True),
        (4, RACK, (), False),
        (4, BLOCK, ((RACK, 2),), True),
        (4, None, ((HOST, 2),), False),
    ],
)
def test_the_twin_can_say_either(size, required, slices, holds):
    room = {("b", "r1", "n1"): 2, ("b", "r1", "n2"): 1, ("b", "r2", "n3"): 1, ("b", "r2", "n4"): 1}
    assert racks.can_hold(room, size, required, slices) == holds
