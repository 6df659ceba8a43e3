"""Gangs of several parts, each with its own minimum, in every spelling. Their objects may come last."""

import json
from collections import Counter
from typing import NamedTuple

from tests.simulation.feature import Feature
from tests.support import workloads

_KOORDINATOR = "gang.scheduling.koordinator.sh/"
_NATIVE = "scheduling.k8s.io/v1beta1"
_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "gangs"},
    "value": 7,
}


class _Part(NamedTuple):
    name: str
    minimum: int
    count: int
    pod: dict


class LinkedGangs(Feature):
    share = 0.1
    excludes = ("yunikorn",)

    def __init__(self, rng):
        super().__init__(rng)
        # For each gang, the parts that start together, and those that come after them.
        self.gangs = []
        self.late = []

    def settings(self):
        return {} if "quota" in self.company else {"quota": {"gangTimeoutSeconds": 4}}

    def populate(self, world):
        world.put(_CLASS)

    def act(self, world):
        if self.late:
            world.put(self.late.pop())
        if self.rng.random() < 0.08:
            self._add_gang(world)
        self._replace_lost_pods(world)

    def wind_down(self, world):
        while self.late:
            world.put(self.late.pop())
        self._replace_lost_pods(world)

    def check(self, run):
        world = run.world
        for needed, further in self.gangs:
            bound = {
                part.name: sum("nodeName" in one["spec"] for one in _members(world, part))
                for part in needed + further
            }
            has_started = any(bound[part.name] for part in needed)
            for part in needed + further:
                may_be_empty = part in further or not has_started
                assert bound[part.name] >= part.minimum or (may_be_empty and not bound[part.name]), (
                    part[:3],
                    bound,
                )
            for parts in [[part] for part in further] if has_started else [needed]:
                wanted = sum(part.minimum for part in parts)
                assert bound[parts[0].name] or _free_cpus(world) < wanted, f"{bound} waits though it fits"

    def _add_gang(self, world):
        rng, name = self.rng, world.new_name("joint")
        spell = rng.choice([_koordinator, _composite, _composite, _volcano, _kai])
        parts = []
        for letter in "abc"[: 3 if spell is _composite else 2]:
            pod, minimum = workloads.pod(name, "app", "1", priority=0), rng.randint(1, 2)
            pod["spec"]["terminationGracePeriodSeconds"] = rng.choice([0, 1])
            pod["metadata"] |= {
                "labels": {"app": name, "group-part": f"{name}{letter}"},
                "annotations": {},
                "ownerReferences": [{"kind": "PodGroup", "name": name, "controller": True}],
            }
            parts.append(_Part(f"{name}{letter}", minimum, minimum + rng.randint(0, 1), pod))
        for manifest in spell(name, parts, rng):
            if manifest["spec"].get("priority") or manifest["spec"].get("priorityClassName"):
                world.gang_priorities[name] = _CLASS["value"]
            if rng.random() < 0.3:
                self.late.append(manifest)
            else:
                world.put(manifest)
        self.gangs.append((parts[:2], parts[2:]))

    def _replace_lost_pods(self, world):
        for part in (part for needed, further in self.gangs for part in needed + further):
            for _ in range(part.count - len(_members(world, part))):
                world.put(part.pod | {"metadata": part.pod["metadata"] | {"name": world.new_name(part.name)}})


def _object(api_version, name, kind="PodGroup", **spec):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": "default"},
        "spec": spec,
    }


def _koordinator(name, parts, rng):
    """The first by annotations alone, and the second by the older PodGroup."""
    first, second = parts
    links = {f"{_KOORDINATOR}groups": json.dumps([f"default/{part.name}" for part in parts])}
    own = {f"{_KOORDINATOR}name": first.name, f"{_KOORDINATOR}min-available": str(first.minimum)}
    first.pod["metadata"]["annotations"] |= own | links
    second.pod["metadata"]["labels"]["pod-group.scheduling.sigs.k8s.io"] = second.name
    group = _object("scheduling.sigs.k8s.io/v1alpha1", second.name, minMember=second.minimum)
    group["metadata"]["annotations"] = links
    yield group


def _composite(name, parts, rng):
    policy = {"gang": {"minGroupCount": 2}}
    yield _object(_NATIVE, name, "CompositePodGroup", schedulingPolicy=policy, priority=rng.choice([0, 7]))
    for part in parts:
        part.pod["spec"]["schedulingGroup"] = {"podGroupName": part.name}
        yield _object(
            _NATIVE,
            part.name,
            parentCompositePodGroupName=name,
            schedulingPolicy={"gang": {"minCount": part.minimum}},
            disruptionMode={rng.choice(["single", "all"]): {}},
        )


def _volcano(name, parts, rng):
    for part in parts:
        part.pod["metadata"]["annotations"] |= {
            "scheduling.k8s.io/group-name": name,
            "volcano.sh/task-spec": part.name,
        }
    minimums = Counter({part.name: part.minimum for part in parts})
    yield _object(
        "scheduling.volcano.sh/v1beta1",
        name,
        minMember=minimums.total(),
        minTaskMember=dict(minimums),
        minResources={"cpu": minimums.total(), "memory": "1Gi"},
        priorityClassName=rng.choice(["", "gangs"]),
    )


def _kai(name, parts, rng):
    for part in parts:
        part.pod["metadata"]["annotations"]["pod-group-name"] = name
        part.pod["metadata"]["labels"]["kai.scheduler/subgroup-name"] = part.name
    subgroups = [{"name": part.name, "minMember": part.minimum} for part in parts]
    yield _object("scheduling.run.ai/v2alpha2", name, subGroups=subgroups)


def _members(world, part):
    live = (pod for pod in world.all("Pod") if "deletionTimestamp" not in pod["metadata"])
    return [pod for pod in live if pod["metadata"].get("labels", {}).get("group-part") == part.name]


def _free_cpus(world):
    audit = world.audit
    open_nodes = (name for name, node in audit.nodes.items() if not any(node.get("spec", {}).values()))
    open_nodes = (name for name in open_nodes if audit.room[name]["memory"])
    return sum((audit.room[name]["cpu"] - audit.used[name]["cpu"]) // 1000 for name in open_nodes)
