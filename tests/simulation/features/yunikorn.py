"""A hierarchy of queues that win back their guarantees, from victims that are all replaced."""

import asyncio
from collections import defaultdict

from tests.simulation.feature import Feature
from tests.simulation.invariants import histories
from tests.support import workloads
from tests.support.hierarchies import config_map, leaves_of, queues_yaml, random_queues

_SIDES, _STAGES = ("east", "west"), ("stormy", "calm")


class YuniKorn(Feature):
    share = 0.1
    # It takes every pod, and all evictions are to be its own.
    excludes = ("preemption", "quota", "migration")

    def __init__(self, rng):
        super().__init__(rng)
        rivals = [_guaranteed(name, rng.randint(2, 5)) for name in ("red", "blue")]
        rivals += [_guaranteed(f"{side}-{stage}", rng.randint(3, 5)) for side in _SIDES for stage in _STAGES]
        # With no max, whatever fits a node must be placed, which every run is checked for.
        self.queues = [*rivals, {"name": "default"}, *random_queues(rng, maxima=False)]
        self.names = ["red", "blue"] if rng.random() < 0.5 else leaves_of(self.queues[len(rivals) :])
        # The first pod of the line that each pod continues.
        self.lineages = {}

    def settings(self):
        return {"preemption": {"refusalRetrySeconds": 3}}

    def populate(self, world):
        world.put(config_map(queues_yaml(self.queues)))
        self._contest(world, "stormy")

    def shape_pod(self, world, pod):
        # One queue fills the cluster before the others come.
        queue = self.names[0] if len(world.all("Pod")) < 8 else self.rng.choice(self.names)
        _enrol(world, pod, queue)

    def act(self, world):
        if self.rng.random() < 0.03:
            self.rng.shuffle(self.queues)
            world.put(config_map(queues_yaml(self.queues)))

    def wind_down(self, world):
        self._contest(world, "calm")

    def carry_out(self, world, decision):
        if decision["type"] == "Evict":
            pods = [world.get("Pod", decision[field]) for field in ("for", "pod")]
            if all(pods):
                lines = tuple(each["metadata"]["labels"].get("lineage") for each in pods)
                self.lineages[decision["epoch"], decision["seq"]] = lines
        elif decision["type"] == "Bind" and decision["pod"].startswith("default/copy-"):
            _leaves_the_freed_room(world, decision)

    def check(self, run):
        for history in histories(run):
            winners = defaultdict(list)
            for lines in filter(None, (self.lineages.get((each["epoch"], each["seq"])) for each in history)):
                turns = winners[frozenset(lines)]
                turns += [] if turns[-1:] == [lines[0]] else [lines[0]]
                assert len(turns) < 3, f"{lines} take turns to evict each other"

    def _contest(self, world, stage):
        """Two queues each want all of a node of their own, and one of them comes first."""
        node = workloads.node(-1 - _STAGES.index(stage), cpus=8)
        node["metadata"]["labels"]["arena"] = stage
        node.setdefault("spec", {})["taints"] = [{"key": "arena", "effect": "NoSchedule"}]
        world.put(node)
        self._enter(world, "east", stage)
        world.leaving[stage] = asyncio.get_running_loop().call_later(4, self._enter, world, "west", stage)

    def _enter(self, world, side, stage):
        world.leaving.pop(stage, None)
        for cpus in self.rng.choice(["2222", "11222", "3311"]):
            pod = workloads.pod(world.new_name(side), "app", cpus)
            pod["spec"] |= {"nodeSelector": {"arena": stage}, "tolerations": [{"operator": "Exists"}]}
            pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
            _enrol(world, pod, f"{side}-{stage}")
            world.put(pod)


def _guaranteed(name, cpus):
    return {
        "name": name,
        "resources": {"guaranteed": {"vcore": cpus}},
        "properties": {"preemption.delay": "1s"},
    }


def _enrol(world, pod, queue):
    pod["metadata"]["labels"] |= {"queue": queue, "lineage": world.new_name("line")}
    pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "app", "controller": True}]


def _leaves_the_freed_room(world, bind):
    """Once the victims are gone, the node must hold this replacement and all that is nominated to it."""
    node = world.get("Node", bind["node"])
    nominees = _nominees(world, bind) - {bind["uid"]}
    if node is None or not nominees or "repeats" in bind:
        return
    staying = [
        world.audit.pods[f"default/{pod['metadata']['name']}"].requests["cpu"]
        for pod in world.all("Pod")
        if "deletionTimestamp" not in pod["metadata"]
        and (
            pod["spec"].get("nodeName") == bind["node"] or pod["metadata"]["uid"] in {bind["uid"], *nominees}
        )
    ]
    if world.get("Pod", bind["pod"]):
        assert sum(staying) <= world.audit.room[bind["node"]]["cpu"], f"{bind} takes the room of {nominees}"


def _nominees(world, bind):
    nodes = {}
    for decision in world.distinct_decisions.values():
        if decision["seq"] == 1:
            nodes = {}
        if decision["type"] in ("Nominate", "Bind"):
            nodes[decision["uid"]] = decision["node"] if decision["type"] == "Nominate" else None
    return {uid for uid, node in nodes.items() if node == bind["node"]}
