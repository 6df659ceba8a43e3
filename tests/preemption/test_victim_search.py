"""The search, with its arrays, bounds and caches, against trying every node by the book."""

import random
from collections import Counter

import pytest

from roadstead.testing import manifest, node, pod
from tests.support.stepper import Stepper, short

SIZES = {"cpu": [0, 1, 1, 2, 3], "gpus": [0, 0, 0, 1]}


class Lab:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        # Past 2**46 the arrays give way to trials.
        self.unit = rng.choice([1, 1, 1, 2**50])
        self.nodes = {
            f"n{i}": {"cpu": rng.choice([4, 6]), "memory": 6, "gpus": 2, "pods": 5} for i in range(6)
        }
        self.running, self.allowances = {}, {}
        self.stepper = Stepper(
            *(node(name, **room | {"memory": str(6 * self.unit)}) for name, room in self.nodes.items())
        )

    def invent(self, priorities):
        pick = self.rng.choice
        asks = {name: pick(sizes) for name, sizes in SIZES.items()} | {"memory": pick([0, 1, 2]), "pods": 1}
        start = pick([None, *range(1, 5)])
        return asks | {
            "priority": pick(priorities),
            "port": pick([0, 0, 0, 80]),
            "app": pick("abc"),
            "start": start,
        }

    def manifest(self, name, it, **fields):
        made = pod(name, cpu=it["cpu"], gpus=it["gpus"], memory=str(it["memory"] * self.unit), **fields)
        made["spec"]["priority"] = it["priority"]
        made["spec"]["containers"][0]["ports"] = [{"hostPort": it["port"]}]
        made["metadata"]["labels"] = {"app": it["app"]}
        return made | {"status": {"startTime": it["start"] and f"202{it['start']}-01-01T00:00:00Z"}}

    def fits(self, it, others, node_name):
        room = self.nodes[node_name]
        if it["port"] and any(other["port"] for other in others):
            return False
        return all(
            not it[name] or it[name] + sum(other[name] for other in others) <= room[name] for name in room
        )

    def churn(self, round_number):
        for name in self.rng.sample(sorted(self.running), len(self.running) // 5):
            self.stepper.delete(pod(name))
            del self.running[name]
        for index in range(25):
            it = self.invent([-5, 0, 0, 3, 7]) | {"node": self.rng.choice(sorted(self.nodes))}
            if self.fits(it, self.residents(it["node"]).values(), it["node"]):
                self.running[name := f"r{round_number}-{index}"] = it
                self.stepper.send(self.manifest(name, it, node=it["node"]))
        app = self.rng.choice("ab")
        self.allowances[app] = self.rng.choice([0, 1, 2])
        status = {"observedGeneration": 1, "disruptionsAllowed": self.allowances[app]}
        spec = {"selector": {"matchLabels": {"app": app}}}
        self.stepper.send(manifest("PodDisruptionBudget", app, spec=spec, status=status))

    def residents(self, node_name):
        return {name: it for name, it in self.running.items() if it["node"] == node_name}

    def by_the_book(self, it, node_name):
        residents = self.residents(node_name)
        lower = [name for name, other in residents.items() if other["priority"] < it["priority"]]
        kept = [other for name, other in residents.items() if name not in lower]
        if not lower or not self.fits(it, kept, node_name):
            return None
        lower.sort(key=lambda name: (-residents[name]["priority"], residents[name]["start"] or 9, name))
        spent, guarded = Counter(), []
        for name in lower:
            app = residents[name]["app"]
            spent[app] += 1
            guarded += [name] * (spent[app] > self.allowances.get(app, 99))
        victims = []
        for name in guarded + [name for name in lower if name not in guarded]:
            if self.fits(it, [*kept, residents[name]], node_name):
                kept.append(residents[name])
            else:
                victims.append(name)
        priorities = [residents[name]["priority"] for name in victims]
        earliest = min(
            residents[v]["start"] or 9 for v in victims if residents[v]["priority"] == max(priorities)
        )
        total = sum(priority + 2**31 for priority in priorities)
        return len({*victims} & {*guarded}), max(priorities), total, -earliest, node_name, sorted(victims)

    def searched(self, it):
        self.stepper.send(self.manifest("probe", it))
        parts, probe = self.stepper.engine.parts, self.stepper.engine.pods["default/probe"]
        placer = parts.profiles.placer_for(probe)
        best = parts.preemptor.plan(placer, probe, placer.curable(placer.place(probe), None)).best
        self.stepper.delete(pod("probe"))
        return best and (best.placed.node_name, sorted(short(victim.key) for victim in best.victims))


@pytest.mark.parametrize("seed", range(30))
def test_the_search_finds_what_trying_every_node_finds(seed):
    lab, preemptions = Lab(seed), 0
    for round_number in range(6):
        lab.churn(round_number)
        for _ in range(15):
            it = lab.invent([0, 2, 3, 9, 9]) | {"cpu": lab.rng.choice([2, 3, 4, 6])}
            if not any(lab.fits(it, lab.residents(name).values(), name) for name in lab.nodes):
                best = min(filter(None, (lab.by_the_book(it, name) for name in lab.nodes)), default=None)
                assert lab.searched(it) == (best and best[-2:])
                preemptions += best is not None
    assert preemptions >= 5


def test_a_node_with_more_pods_than_the_arrays_hold_is_still_considered():
    crowd = [pod(f"p{i:03}", cpu="10m", node="crowded") for i in range(200)]
    others = [node("crowded", cpu=2), node("plain", cpu=2), pod("big", cpu=2, node="plain", priority=1)]
    decisions = Stepper(*others, *crowd, pod("high", cpu="20m", priority=9)).run()
    assert [short(each["pod"]) for each in decisions if each["type"] == "Evict"] == ["p198", "p199"]
