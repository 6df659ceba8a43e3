"""Random sets of strategies, over steady workloads, while unrelated pods come and go. Run more with SEEDS."""

import random
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations, permutations

import pytest

from roadstead.migration.cooldowns import Cooldowns
from roadstead.testing import Scenario, manifest, node, pod
from roadstead_schemas.decisions import Evict, Migration
from tests.simulation.features.migration import STRATEGIES
from tests.support.seeds import seeds_or
from tests.support.workloads import HOST, ZONE

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
MENDING = ("drain", "nodeTaints", "nodeAffinity", "podAntiAffinity")
BALANCING = sorted(STRATEGIES.keys() - {*MENDING, "tooManyRestarts", "defragmentation"})
PHASES, PHASE_SECONDS = 4, 180
# The churn repeats, so a workload that has been left alone for this many turns of it is at rest.
QUIET_TURNS, MOST_TURNS = 3, 20


class App:
    def __init__(self, name, rng):
        self.name, self.cpu = name, rng.choice([1, 1, 2])
        self.spread = {key: rng.choice([1, 1, 2]) for key in (ZONE, HOST) if rng.random() < 0.4}
        self.zone = rng.choice([None, None, None, "a", "b"])
        # An app that it likes or dislikes on its node, and by how much.
        self.other, self.liking = f"app{rng.randrange(3)}", rng.choice([0, 0, 0, -100, -10, 20])

    def pod(self, name, node_name):
        own, affinity = {"matchLabels": {"app": self.name}}, {}
        spread = [
            {"topologyKey": key, "maxSkew": skew, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": own}
            for key, skew in self.spread.items()
        ]
        if self.zone:
            term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [self.zone]}]}
            affinity["nodeAffinity"] = {PREFERRED: [{"weight": 30, "preference": term}]}
        if self.liking:
            term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": self.other}}}
            kind = "podAffinity" if self.liking > 0 else "podAntiAffinity"
            affinity[kind] = {PREFERRED: [{"weight": abs(self.liking), "podAffinityTerm": term}]}
        about = {"owner": f"ReplicaSet/{self.name}", "labels": {"app": self.name}, "node": node_name}
        return pod(name, cpu=self.cpu, affinity=affinity, topologySpreadConstraints=spread, **about)


class Run:
    """It follows each replica through its replacements, and judges each eviction as it comes."""

    def __init__(self, seed, churn_cpus, visitors_owner=None):
        rng = random.Random(seed)
        self.chosen = rng.sample(BALANCING, rng.randint(2, len(BALANCING))) + rng.sample(MENDING, 2)
        settings = {"restSeconds": 0, "workloadPacingSeconds": 0, "maxMigratingPerNode": rng.choice([1, 2])}
        strategies = {name: STRATEGIES[name] for name in self.chosen}
        self.scenario = Scenario({"migration": settings | {"strategies": strategies}})
        self.zones = {f"n{index}": rng.choice("aabc") for index in range(rng.randint(3, 6))}
        self.apps = [App(f"app{index}", rng) for index in range(3)]
        self.replicas = {
            f"{app.name}-{index}": app for app in self.apps for index in range(rng.randint(2, 5))
        }
        crowded = [*self.zones, "n0", "n0", "n1"]
        self.places = {name: rng.choice(crowded) for name in self.replicas}
        self.scenario.add(*(node(name, cpu=16, labels={ZONE: zone}) for name, zone in self.zones.items()))
        self.scenario.add(*(app.pod(name, self.places[name]) for name, app in self.replicas.items()))
        self.churn = [(rng.choice(list(self.zones)), rng.choice(churn_cpus)) for _ in range(PHASES)]
        self.destinations, self.left, self.moves = {}, set(), Counter()
        self.may_return, self.visitors_owner = False, visitors_owner

    def settle(self):
        quiet = 0
        for _ in range(MOST_TURNS):
            before = self.moves.total()
            for node_name, cpu in self.churn:
                self.scenario.add(pod("visitor", cpu=cpu, node=node_name, owner=self.visitors_owner))
                for _ in range(PHASE_SECONDS // 60):
                    self._report_usage(cpu)
                    for decision in self.scenario.run(60):
                        self._judge(decision)
                self.scenario.delete("Pod", "visitor")
            quiet = quiet + 1 if self.moves.total() == before else 0
            if quiet == QUIET_TURNS:
                return self.moves
        raise AssertionError(f"moves go on under {self.chosen}: {self.moves}")

    def _report_usage(self, visitor_cpu):
        used = Counter()
        for name, node_name in self.scenario.placements.items() if "lowNodeLoad" in self.chosen else ():
            cpu = visitor_cpu if name == "visitor" else self.replicas[first_name(name)].cpu
            used[node_name] += cpu
            self.scenario.add(manifest("PodMetrics", name, containers=[{"usage": {"cpu": cpu}}]))
        now = self.scenario._simulation.engine.view.clock.wall_ms
        for name in self.zones if used else ():
            self.scenario.add(manifest("NodeMetrics", name, timestamp=stamp(now), usage={"cpu": used[name]}))

    def _judge(self, decision):
        if isinstance(decision, Migration):
            self.destinations[decision.job] = decision.node
        elif isinstance(decision, Evict):
            replica, target = first_name(decision.pod), self.destinations[decision.beneficiary]
            assert self.places[replica] == decision.node
            before = self._measure()
            self.left.add((replica, decision.node))
            self.places[replica] = target
            strategy = decision.beneficiary.partition("-")[0]
            self.moves[strategy] += 1
            assert self._measure() <= before, decision
            assert self._measure() < before or strategy.startswith(("low", "high")), decision
            assert self.may_return or (replica, target) not in self.left, decision

    def _measure(self):
        """The terms that do not depend on other pods, worked out from nothing but their definitions."""
        apps, places = self.replicas, self.places
        liking = sum(30 for name, app in apps.items() if self.zones[places[name]] == app.zone)
        for one, other in permutations(apps, 2):
            if places[one] == places[other] and apps[one].other == apps[other].name:
                liking += apps[one].liking
        skew = 0
        for app in self.apps:
            for key, most in app.spread.items():
                domain_of = self.zones if key == ZONE else {name: name for name in self.zones}
                counts = Counter(domain_of[places[name]] for name in apps if apps[name] is app)
                domains = set(domain_of.values())
                excess = sum(max(abs(counts[a] - counts[b]) - most, 0) for a, b in combinations(domains, 2))
                skew += excess * (2**24 // len(domains))
        pairs = sum(apps[a] is apps[b] and places[a] == places[b] for a, b in combinations(apps, 2))
        return -liking, skew, pairs * ("duplicates" in self.chosen)


def first_name(key):
    return "-".join(key.removeprefix("default/").split("-")[:2])


def stamp(unix_ms):
    return datetime.fromtimestamp(unix_ms / 1000, UTC).isoformat()


@pytest.mark.parametrize("seed", seeds_or("0:6"))
def test_moves_stop_and_no_pod_returns_though_the_load_wanders(seed):
    Run(seed, churn_cpus=[1, 6, 9, 12]).settle()


@pytest.mark.parametrize("seed", seeds_or("0:6"))
def test_the_measure_alone_ends_moves_among_small_visitors(seed, monkeypatch):
    monkeypatch.setattr(Cooldowns, "onward", lambda self, pod, nodes: nodes)
    # Any other visitor keeps its node in use, which changes the term for packing.
    run = Run(seed, churn_cpus=[0], visitors_owner="DaemonSet/agent")
    run.may_return = True
    run.settle()


@pytest.mark.slow
def test_every_balancing_strategy_moves_pods_in_these_runs():
    moves = sum((Run(seed, churn_cpus=[1, 6, 9, 12]).settle() for seed in range(100, 140)), Counter())
    assert sorted(moves) == BALANCING
