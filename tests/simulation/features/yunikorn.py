"""Queues that win back their guarantees from victims that are all replaced, and users who have limits."""

import asyncio
import json
from collections import defaultdict

from tests.simulation.evictions import no_eviction_loop
from tests.simulation.feature import Feature
from tests.simulation.invariants import histories
from tests.support import workloads
from tests.support.hierarchies import config_map, leaves_of, queues_yaml, random_queues, user_info

_SIDES, _STAGES = ("east", "west"), ("stormy", "calm")
_ARENA_CPUS, _USER_CPUS = 8, 4
# Pods that name no queue get one for their user.
_RULES = [
    {"name": "provided"},
    {"name": "user", "create": True, "parent": {"name": "fixed", "value": "users"}},
]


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
        self.names += [""] * rng.randint(0, 2)
        self.guarantees = {each["name"]: 1000 * each["resources"]["guaranteed"]["vcore"] for each in rivals}
        # They are lifted in the end, for the same reason.
        self.limits = [{"users": ["*"], "maxresources": {"vcore": _USER_CPUS}}]
        # The first pod of the line that each pod continues.
        self.lineages = {}

    def settings(self):
        return {"preemption": {"refusalRetrySeconds": 3}, "yunikorn": {"userFrom": "annotation"}}

    def populate(self, world):
        self._announce(world)
        self._contest(world, "stormy")

    def shape_pod(self, world, pod):
        # One queue fills the cluster before the others come.
        queue = self.names[0] if len(world.all("Pod")) < 8 else self.rng.choice(self.names)
        _enrol(world, pod, queue)
        pod["metadata"].setdefault("annotations", {}).update(user_info(self.rng.choice(["ann", "bob"])))

    def act(self, world):
        if self.rng.random() < 0.03:
            self.rng.shuffle(self.queues)
            self._announce(world)

    def wind_down(self, world):
        self.limits = []
        self._announce(world)
        self._contest(world, "calm")

    def carry_out(self, world, decision):
        if decision["type"] == "Evict":
            pods = [world.get("Pod", decision[field]) for field in ("for", "pod")]
            if all(pods):
                lines = tuple(each["metadata"]["labels"].get("lineage") for each in pods)
                self.lineages[decision["epoch"], decision["seq"]] = lines
        elif decision["type"] == "Bind":
            if decision["pod"].startswith("default/copy-"):
                _leaves_the_freed_room(world, decision)
            for user in ("ann", "bob") if self.limits else ():
                own = [
                    pod
                    for pod in _pods_in(world, "")
                    if user_info(user).items() <= pod["metadata"]["annotations"].items()
                ]
                assert _cpus_in_use(world, own) <= 1000 * _USER_CPUS, f"{user} is over the limit"

    def check(self, run):
        for stage in _STAGES:
            self._check_guarantees(run.world, stage)
        for history in histories(run):
            no_eviction_loop(history)
            winners = defaultdict(list)
            for lines in filter(None, (self.lineages.get((each["epoch"], each["seq"])) for each in history)):
                turns = winners[frozenset(lines)]
                turns += [] if turns[-1:] == [lines[0]] else [lines[0]]
                assert len(turns) < 3, f"{lines} take turns to evict each other"

    def _announce(self, world):
        users = {"name": "users", "parent": True, "limits": self.limits}
        world.put(config_map(queues_yaml([*self.queues, users], placementrules=_RULES)))

    def _check_guarantees(self, world, stage):
        """No pod waits that its queue's guarantee covers, if it would fit beside its rival's guarantee."""
        nodes = [
            one["metadata"]["name"]
            for one in world.all("Node")
            if one["metadata"]["labels"].get("arena") == stage
        ]
        if not nodes or nodes[0] in world.cordoned:
            return
        queues = [f"{side}-{stage}" for side in _SIDES]
        used = {queue: _cpus_in_use(world, _pods_in(world, queue)) for queue in queues}
        # Another feature's pod may tolerate every taint, and take some of the node.
        room = 1000 * _ARENA_CPUS - max(0, world.audit.used[nodes[0]]["cpu"] - sum(used.values()))
        for own, rival in (queues, queues[::-1]):
            owed = min(self.guarantees[own], room - min(used[rival], self.guarantees[rival]))
            for least in _asks(world, _pods_in(world, own)):
                assert used[own] + least > owed, f"{own} has {used[own]} and is owed {owed}"

    def _contest(self, world, stage):
        """Two queues each want all of a node of their own, and one of them comes first."""
        node = workloads.node(-1 - _STAGES.index(stage), cpus=_ARENA_CPUS)
        node["metadata"]["labels"]["arena"] = stage
        node.setdefault("spec", {})["taints"] = [{"key": "arena", "effect": "NoSchedule"}]
        world.put(node)
        self._enter(world, "east", stage)
        world.leaving[stage] = asyncio.get_running_loop().call_later(4, self._enter, world, "west", stage)

    def _enter(self, world, side, stage):
        world.leaving.pop(stage, None)
        sizes = self.rng.choice(["2222", "11222", "3311", *(["8", "71", "44"] if side == "east" else ())])
        is_gang = sizes == "44"
        for cpus in sizes:
            pod = workloads.pod(world.new_name(side), "app", cpus)
            pod["spec"] |= {"nodeSelector": {"arena": stage}, "tolerations": [{"operator": "Exists"}]}
            pod["spec"]["terminationGracePeriodSeconds"] = self.rng.choice([0, 1, 3])
            _enrol(world, pod, f"{side}-{stage}")
            if is_gang:
                pod["metadata"]["labels"]["applicationId"] = stage
                pod["metadata"]["annotations"] = _gang(stage)
            world.put(pod)


def _guaranteed(name, cpus):
    return {
        "name": name,
        "resources": {"guaranteed": {"vcore": cpus}},
        "properties": {"preemption.delay": "1s"},
    }


def _gang(stage):
    return {
        "yunikorn.apache.org/task-group-name": "all",
        "yunikorn.apache.org/task-groups": json.dumps(
            [
                {
                    "name": "all",
                    "minMember": 2,
                    "minResource": {"cpu": 4},
                    "tolerations": [{"operator": "Exists"}],
                    "nodeSelector": {"arena": stage},
                }
            ]
        ),
    }


def _enrol(world, pod, queue):
    pod["metadata"]["labels"] |= {"queue": queue, "lineage": world.new_name("line")}
    pod["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "app", "controller": True}]


def _pods_in(world, queue):
    return [pod for pod in world.all("Pod") if pod["metadata"]["labels"].get("queue") == queue]


def _cpus_of(world, pod):
    return world.audit.pods[f"default/{pod['metadata']['name']}"].requests["cpu"]


def _cpus_in_use(world, pods):
    return sum(_cpus_of(world, pod) for pod in pods if "nodeName" in pod["spec"])


def _asks(world, pods):
    """A gang is larger than any guarantee."""
    lone = (pod for pod in pods if "applicationId" not in pod["metadata"]["labels"])
    return [_cpus_of(world, pod) for pod in lone if "nodeName" not in pod["spec"]]


def _leaves_the_freed_room(world, bind):
    """Once the victims are gone, the node must hold this replacement and all that is nominated to it."""
    node = world.get("Node", bind["node"])
    nominees = _nominees(world, bind) - {bind["uid"]}
    if node is None or not nominees or "repeats" in bind:
        return
    staying = [
        _cpus_of(world, pod)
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
