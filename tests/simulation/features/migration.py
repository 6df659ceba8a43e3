"""Migration jobs and strategies. Each eviction is judged on what the journal says was known at the time."""

import asyncio
import json
from collections import Counter

import msgspec

from roadstead.engine import Engine
from roadstead.journal import records
from roadstead.journal.reading import segments_in
from roadstead.service.verification import _take
from roadstead.wire import key_of
from tests.simulation.feature import Feature
from tests.simulation.invariants import histories, split_at_restores
from tests.support import workloads
from tests.support.move_audit import LIVE, MoveAudit, Sight
from tests.support.workloads import HOST, ZONE

STRATEGIES = {
    "drain": {},
    "nodeTaints": {},
    "nodeAffinity": {},
    "podAntiAffinity": {},
    "tooManyRestarts": {"podRestartThreshold": 3},
    "preferredNodeAffinity": {},
    "topologySpread": {"includeSoftConstraints": True},
    "duplicates": {},
    "lowNodeLoad": {
        "lowThresholds": {"cpu": 30},
        "highThresholds": {"cpu": 70},
        "consecutiveAbnormalities": 2,
    },
    "lowNodeUtilization": {"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 70}},
    "highNodeUtilization": {"thresholds": {"cpu": 40}},
    "defragmentation": {"intervalSeconds": 1, "maxMoves": 3, "moveHigherPriority": True},
}
RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
# Longer than every pause in the settings, so that a move that is merely due has begun by then.
_CALM_SECONDS = 20


class Migration(Feature):
    share = 0.08

    def __init__(self, rng):
        super().__init__(rng)
        chosen = rng.sample(sorted(STRATEGIES), min(rng.choice([1, 2, 4]), len(STRATEGIES)))
        self._settings = {
            "strategies": {name: STRATEGIES[name] for name in chosen},
            "intervalSeconds": 1,
            "ttlSeconds": 8,
            "holdSeconds": 5,
            "restSeconds": 2,
            "maxMigratingGlobally": rng.choice([2, 5]),
            "maxMigratingPerNode": rng.choice([1, 2]),
            "maxMigratingPerWorkload": rng.choice([1, 2]),
            "maxUnavailablePerWorkload": rng.choice([2, 3]),
            "evictionsPerSecond": rng.choice([2, 10]),
            "workloadPacingSeconds": rng.choice([0, 2]),
            "skipCheckExpectedReplicas": True,
        }
        self.judged, self.landings = Counter(), Counter()

    def settings(self):
        return {"migration": self._settings, "preemption": {"refusalRetrySeconds": 5}}

    def shape_node(self, world, node):
        node["metadata"]["labels"] |= {ZONE: self.rng.choice("ab"), "kind": "new"}
        usage = {"cpu": self.rng.choice(["200m", "1"])}
        world.put({"kind": "NodeMetrics", "metadata": {"name": node["metadata"]["name"]}, "usage": usage})

    def act(self, world):
        roll, running = self.rng.random(), [pod for pod in world.all("Pod") if pod["spec"].get("nodeName")]
        if roll < 0.12:
            self._add_troubled_node(world, self.rng.choice(sorted(self._settings["strategies"])))
        elif roll < 0.18:
            world.add_node()
        elif roll < 0.3 and running:
            spec = {"podRef": {"name": self.rng.choice(running)["metadata"]["name"]}, "ttl": "8s"}
            world.put({"kind": "PodMigrationJob", "metadata": {"name": world.new_name("move")}, "spec": spec})
        elif roll < 0.33 and (jobs := world.all("PodMigrationJob")):
            world.delete(self.rng.choice(jobs))

    def wind_down(self, world):
        """A job that waits makes no decisions, so the world is kept busy until the jobs have long ended."""
        world.leaving.pop("moves", None)
        phases, seen = {}, len(world.decisions)
        for decision in split_at_restores(world.distinct_decisions.values())[-1]:
            if decision["type"] == "Migration":
                phases[decision["job"]] = decision["phase"]

        def look_again():
            if len(world.decisions) > seen or any(phase in LIVE for phase in phases.values()):
                self.wind_down(world)
            else:
                del world.leaving["moves"]

        world.leaving["moves"] = asyncio.get_running_loop().call_later(_CALM_SECONDS, look_again)

    def check(self, run):
        assert [claim for claim in run.engine.cluster.claims.values() if claim.kind == "reservation"] == []

    def check_journals(self, run):
        sights = dict(_sights(run))
        for history in histories(run):
            audit = MoveAudit(self._settings, run.world.refused)
            for decision in history:
                audit.decision(decision, sights.get((decision["epoch"], decision["seq"])))
            self.judged += audit.judged
            self.landings += audit.landings
        assert audit.live == {}

    def _add_troubled_node(self, world, trouble):
        """It is announced after its pods, and is troubled from the start, so no Bind is overtaken."""
        app, count = world.new_name("app"), self.rng.choice([2, 3, 4])
        node = workloads.node(int(app.partition("-")[2]), cpus=16 if trouble == "highNodeUtilization" else 4)
        name, own = node["metadata"]["name"], {"labelSelector": {"matchLabels": {"app": app}}}
        node["metadata"]["labels"][ZONE] = self.rng.choice("ab")
        node["spec"] = {
            "drain": {"unschedulable": True},
            "nodeTaints": {"taints": [{"key": "retiring", "effect": "NoSchedule"}]},
        }.get(trouble, {})
        repelling = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
        new = {"weight": 1, "preference": {"matchExpressions": [{"key": "kind", "operator": "Exists"}]}}
        spec = {
            "preferredNodeAffinity": {
                "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [new]}}
            },
            "nodeAffinity": {"nodeSelector": {"kind": "new"}},
            "podAntiAffinity": {"affinity": {"podAntiAffinity": repelling}},
            "topologySpread": {"topologySpreadConstraints": [own | {"topologyKey": ZONE, "maxSkew": 1}]},
        }.get(trouble, {})
        for index in range(count):
            cpu = "500m" if trouble == "defragmentation" else "1"
            pod = workloads.pod(f"{app}-{index}", app, cpu, nodeName=name, priority=0, **spec)
            pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
            pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": app, "controller": True}]
            if self.rng.random() < 0.1:
                pod["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
            restarts = [{"name": "main", "restartCount": 5}] * (trouble == "tooManyRestarts")
            world.put(pod | {"status": RUNNING | {"containerStatuses": restarts}})
            usage = [{"usage": {"cpu": "500m"}}]
            world.put({"kind": "PodMetrics", "metadata": {"name": f"{app}-{index}"}, "containers": usage})
        if self.rng.random() < 0.5:
            budget = {"selector": own["labelSelector"], "minAvailable": count - self.rng.choice([0, 1, 1])}
            world.put({"kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": budget})
        world.put({"kind": "NodeMetrics", "metadata": {"name": name}, "usage": {"cpu": "3500m"}})
        world.put(node)
        if trouble == "defragmentation":
            world.put(workloads.pod(world.new_name("big"), "big", "4", priority=0))


def _sights(run):
    """What was known at each decision to start a move or to evict, by its epoch and seq."""
    for folder in run.state_dirs:
        engine = None
        for segment in segments_in(folder / "journal"):
            steps = list(segment.steps())
            if checkpoint := segment.checkpoint():
                engine = Engine.restore(checkpoint.recorded_settings(), checkpoint.engine)
            for step in steps if engine else ():
                decisions = step.decisions if isinstance(step, records.Decide) else ()
                if any(getattr(each, "reason", "") == "Migrated" or _starts(each) for each in decisions):
                    sight = _sight_of(engine)
                    yield from (((each.epoch, each.seq), sight) for each in decisions)
                # The journals are verified elsewhere, and adopting is much quicker than deciding.
                for decision in decisions:
                    engine.adopt(decision)
                if isinstance(step, records.Take | records.Advance | records.Start):
                    _take(engine, step, str(folder))


def _starts(decision):
    return getattr(decision, "phase", "") == "Running"


def _sight_of(engine):
    cluster = engine.cluster
    manifests = [
        *cluster.objects,
        *(each.manifest for each in (*cluster.nodes.values(), *engine.pods.values())),
    ]
    return Sight(
        {(type(each).__name__, key_of(each)): json.loads(msgspec.json.encode(each)) for each in manifests},
        {key: pod.node_name for key, pod in cluster.placed.items()},
        {key for key, pod in cluster.placed.items() if engine.parts.ledger.is_leaving(pod)},
    )
