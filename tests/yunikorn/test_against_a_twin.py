"""On random trees, the victims, the queues of pods and the pods that may run are those of a slow twin."""

import os
import random
from collections import Counter

from roadstead.quota.yunikorn.candidates import Candidates
from roadstead.quota.yunikorn.marks import Originators
from roadstead.quota.yunikorn.reach import Reach
from roadstead.testing import Scenario, node, pod
from roadstead.workloads.amounts import demand_of
from roadstead_schemas.decisions import Admit, Evict
from tests.support.hierarchies import (
    USERS,
    config_map,
    leaves_of,
    partition_yaml,
    queues_yaml,
    random_access,
    random_queues,
    user_info,
)
from tests.yunikorn.limits_twin import LimitsTwin, Submitted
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
    assert preemptions > len(SEEDS) / 20


def submitted(rng, name, leaves):
    """An application's pods have one user and name one queue, as its oldest pod speaks for the rest."""
    user, queue = rng.choice(sorted(USERS)), rng.choice([*leaves[:3], "", "q", "new", "root.new.deep"])
    application = f"{user}-{queue}-{rng.randint(1, 2)}" if rng.random() < 0.8 else ""
    namespace = rng.choice(["q", "qq", "shop"])
    return Submitted(
        f"{namespace}/{name}", namespace, queue, user, USERS[user], application, rng.randint(1, 2)
    )


def test_exactly_the_pods_run_that_the_twins_rules_and_limits_allow():
    seen = Counter()
    for seed in SEEDS[: len(SEEDS) // 4]:
        rng = random.Random(seed)
        queues = random_queues(rng) + [{"name": "default"}] * (rng.random() < 0.5)
        root, rules = random_access(rng, queues)
        settings = {"yunikorn": {"queues": partition_yaml(root, rules), "userFrom": "annotation"}}
        scenario = Scenario(settings | {"preemption": {"enabled": False}, "queue": {"flushAfterSeconds": 0}})
        scenario.add(node("n", cpu=999))
        twin, waiting, running = LimitsTwin(root, rules), {}, {}
        for step in range(8):
            for n in range(4):
                kin = rng.choice([None, *waiting.values()][:3])
                new = submitted(rng, f"p{step}-{n}", leaves_of(queues))
                new = kin._replace(name=f"{kin.namespace}/p{step}-{n}", vcore=new.vcore) if kin else new
                labels = {"queue": new.queue, "applicationId": new.application}
                scenario.add(pod(new.name, cpu=new.vcore, labels=labels, annotations=user_info(new.user)))
                waiting[new.name] = new
            for name in rng.sample(sorted(running), len(running) // 3):
                scenario.delete("Pod", running.pop(name).name)
            for admit in (each for each in scenario.run() if isinstance(each, Admit)):
                new = waiting.pop(admit.workload)
                assert admit.queue == twin.leaf_of(new), f"seed {seed}, {new}"
                assert twin.may_run(new, running.values()), f"seed {seed}, {new}"
                running[new.name] = new
                seen["in the file" if admit.queue in twin.queues else "created"] += 1
            for left in waiting.values():
                assert not twin.may_run(left, running.values()), f"seed {seed}, {left}"
                seen["limited" if twin.leaf_of(left) else "in no queue"] += 1
        for name in (*waiting, *running):
            scenario.delete("Pod", name)
        scenario.run()
        [tree] = [one for one in scenario._simulation.engine.quota.cache.trees.values() if one.policy]
        assert {queue.name for queue in tree.root.walk()} == twin.queues.keys(), seed
        assert not any(queue.accounts.used for queue in tree.root.walk()), seed
    assert len(seen) == 4
    assert min(seen.values()) > len(SEEDS) / 2
