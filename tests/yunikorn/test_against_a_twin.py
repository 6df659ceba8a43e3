"""On random trees, the victims are those of a slow twin."""

import os
import random

from roadstead.quota.yunikorn.candidates import Candidates
from roadstead.quota.yunikorn.marks import Originators
from roadstead.quota.yunikorn.reach import Reach
from roadstead.testing import Scenario, node, pod
from roadstead.workloads.amounts import demand_of
from roadstead_schemas.decisions import Evict
from tests.support.hierarchies import config_map, leaves_of, queues_yaml, random_queues
from tests.yunikorn.twin import Plain, Twin

SEEDS = range(int(os.environ.get("TREES", "120")))


def random_pod(rng, name, leaves, oddity=0.0):
    requests = {kind: rng.randint(1, 2) for kind in rng.choice([["vcore"], ["memory"], ["vcore", "memory"]])}
    odd = rng.random() < oddity, rng.random() < oddity
    return Plain(name, rng.choice(leaves), rng.choice([-4, 0, 0, 1, 5]), requests, *odd)


def manifest_of(plain, **fields):
    memory = plain.requests.get("memory")
    fields |= {"cpu": plain.requests.get("vcore"), "memory": memory and f"{memory}Gi"}
    fields |= {"owner": "DaemonSet/agent"} if plain.pinned else {}
    fields |= {"metadata": {"deletionTimestamp": "2026-01-01T00:10:00Z"}} if plain.terminating else {}
    return pod(plain.name, priority=plain.priority, labels={"queue": plain.queue}, **fields)


def full_cluster(rng):
    queues = random_queues(rng)
    running = [random_pod(rng, f"p{n}", leaves_of(queues), oddity=0.1) for n in range(rng.randint(4, 20))]
    cpu, memory = (sum(each.requests.get(kind, 0) for each in running) for kind in ("vcore", "memory"))
    scenario = Scenario()
    scenario.add(config_map(queues_yaml(queues)), node("n", cpu=cpu, memory=f"{memory}Gi"))
    scenario.add(*(manifest_of(each, node="n", terminationGracePeriodSeconds=600) for each in running))
    return scenario, Twin(queues, running), leaves_of(queues)


def eligible(scenario, name):
    planner = scenario._simulation.engine.quota.planner
    workload = planner.workloads.of_pod[f"default/{name}"]
    [asking] = planner.asks(workload)[-1].pods
    usage = {("", resource): amount for resource, amount in demand_of(asking).items()}
    with planner.trial(workload):
        candidates = Candidates(Reach(workload.leaf, workload.priority, usage), usage, planner, Originators())
        return {each.pod.name for each in candidates.everywhere()}


def test_the_eligible_victims_are_the_twins():
    some = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        scenario, twin, leaves = full_cluster(rng)
        asks = [random_pod(rng, f"ask{n}", leaves) for n in range(6)]
        scenario.add(*map(manifest_of, asks))
        scenario.run()
        for ask in asks:
            assert eligible(scenario, ask.name) == twin.victims(ask), f"seed {seed}, {ask}"
            some += bool(twin.victims(ask))
    assert some > len(SEEDS)


def test_each_eviction_keeps_the_rules_of_the_guarantees():
    preemptions = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        scenario, twin, leaves = full_cluster(rng)
        ask = random_pod(rng, "ask", leaves)
        scenario.add(manifest_of(ask))
        allowed = twin.victims(ask)
        evicted = [each.pod.removeprefix("default/") for each in scenario.run(3) if isinstance(each, Evict)]
        victims = [next(each for each in twin.running if each.name == name) for name in evicted]
        for victim in victims:
            left = twin.remaining(victim.queue, ask)
            assert victim.name in allowed, seed
            assert not left or any(left.get(kind, 0) < 0 for kind in ask.requests), seed
            twin.running.remove(victim)
        if victims:
            preemptions += 1
            left = twin.remaining(ask.queue, ask)
            assert left, seed
            for kind, amount in left.items():
                assert ask.requests.get(kind, amount) <= amount, seed
                assert sum(victim.requests.get(kind, 0) for victim in victims) <= amount or not any(
                    kind in victim.requests for victim in victims
                ), seed
    assert preemptions > len(SEEDS) / 20
