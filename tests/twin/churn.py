"""A small cluster of plain manifests, in which things come, change and go at random."""

import copy
from itertools import count

from tests.support.random_manifests import (
    APPS,
    NAMESPACES,
    RUNTIME_CLASS,
    RandomManifests,
    key_of,
    named,
)
from tests.twin.scheduler import Twin

_NODE_NAMES = [f"n{index}" for index in range(7)]
_MOST_PODS = 22
_RULES = [
    "topologySpreadConstraints",
    "podAffinity",
    "podAntiAffinity",
    "ports",
    "nodeAffinity",
    "nodeSelector",
]


class World:
    """`tell` is called with the type and the object of each event."""

    def __init__(self, tell, listed_spread=None):
        self._tell = tell
        self._listed_spread = listed_spread
        self.nodes, self.pods, self.others = {}, {}, {}
        # For each pod that is not seen bound yet: its Bind, or the node that it is nominated to.
        self.binds, self.nominations = {}, {}

    def put(self, manifest):
        holder, key = self._place_of(manifest)
        holder[key] = manifest
        self._tell("MODIFIED", manifest)

    def delete(self, manifest):
        holder, key = self._place_of(manifest)
        del holder[key]
        self.binds = {pod: bind for pod, bind in self.binds.items() if key not in (pod, bind.node)}
        self.nominations.pop(key, None)
        self._tell("DELETED", manifest)

    def confirm(self, key):
        pod = self.pods[key]
        self.put(named(pod, pod["metadata"]["name"], nodeName=self.binds.pop(key).node))

    def twin(self):
        homes = {key: pod["spec"].get("nodeName") for key, pod in self.pods.items()}
        homes |= {key: bind.node for key, bind in self.binds.items()}
        placed, nominated = self._pairs(homes), self._pairs(self.nominations)
        return Twin(
            list(self.nodes.values()), placed, nominated, list(self.others.values()), self._listed_spread
        )

    def _pairs(self, homes):
        return [(self.pods[key], self.nodes[name]) for key, name in homes.items() if name in self.nodes]

    def _place_of(self, manifest):
        holder = {"Node": self.nodes, "Pod": self.pods}.get(manifest["kind"])
        if holder is None:
            return self.others, (manifest["kind"], key_of(manifest))
        return holder, key_of(manifest)


class Churn:
    def __init__(self, world, rng, priorities):
        self._world = world
        self._priorities = priorities
        self._draw = draw = RandomManifests(rng, APPS[:3])
        self._numbers = count()
        world.put(RUNTIME_CLASS)
        for name in _NODE_NAMES[:4]:
            world.put(self._node(name))
        # Some runs are short of room, and in others only the pods' rules keep them waiting.
        self._cpus = draw.pick([["100m"], ["100m"], ["100m", "0.5", "1"], ["1", "1500m"]])
        self._theme = draw.pick([*_RULES[:5], *_RULES[:3], None])
        self._templates = [self._template() for _ in range(4)]
        self._changes = {
            self._add_pod: 9,
            self._delete_pod: 4,
            self._change_pod: 6,
            self._add_or_delete_node: 3,
            self._change_node: 7,
            self._change_namespace: 2,
            self._change_owners: 3,
        }

    def step(self):
        self._draw.rng.choices(list(self._changes), self._changes.values())[0]()

    def _template(self):
        """Most pods have the run's theme and few other rules, so that it is what keeps them waiting."""
        draw = self._draw
        template = draw.pod(self._cpus, 0.9 if self._theme else 0.3)
        spec = template["spec"]
        spec["priority"] = draw.pick(self._priorities)
        for holder in (spec, spec.get("affinity", {}), spec["containers"][0]) if self._theme else ():
            for rule in _RULES:
                if rule != self._theme and draw.chance(0.85):
                    holder.pop(rule, None)
        if self._theme:
            spec.pop("initContainers", None)
            template["metadata"]["namespace"] = draw.pick(["red", "red", "red", "blue"])
        for constraint in spec.get("topologySpreadConstraints", ()):
            if draw.chance(0.6):
                own_app = {"matchLabels": {"app": template["metadata"]["labels"]["app"]}}
                constraint |= {"whenUnsatisfiable": "DoNotSchedule", "maxSkew": 1, "labelSelector": own_app}
                constraint["minDomains"] = draw.pick([1, 1, 3, 4])
        return template

    def _node(self, name):
        node = self._draw.node(name, small=True)
        node["spec"]["unschedulable"] = self._draw.chance(0.12)
        return node

    def _add_pod(self):
        draw = self._draw
        if len(self._world.pods) >= _MOST_PODS:
            self._delete_pod()
        template = draw.pick(self._templates) if draw.chance(0.75) else self._template()
        home = {"nodeName": draw.pick(_NODE_NAMES)} if draw.chance(0.2) else {}
        self._world.put(named(template, f"p{next(self._numbers)}", **home))

    def _delete_pod(self):
        if self._world.pods:
            self._world.delete(self._draw.pick(list(self._world.pods.values())))

    def _change_pod(self):
        draw = self._draw
        if not self._world.pods:
            return
        pod = copy.deepcopy(draw.pick(list(self._world.pods.values())))
        metadata, spec = pod["metadata"], pod["spec"]
        match draw.pick(["labels", "labels", "requests", "standing"]):
            case "labels":
                metadata["labels"] = draw.pod_labels()
            case "requests":
                spec["containers"][0]["resources"] = {"requests": {"cpu": "5m"}}
            case "standing" if "nodeName" in spec:
                metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
            case "standing":
                spec["tolerations"] = spec.get("tolerations", []) + draw.tolerations()
        self._world.put(pod)

    def _add_or_delete_node(self):
        name = self._draw.pick(_NODE_NAMES)
        if name in self._world.nodes:
            self._world.delete(self._world.nodes[name])
        else:
            self._world.put(self._node(name))

    def _change_node(self):
        draw = self._draw
        if not self._world.nodes:
            return
        name = draw.pick(list(self._world.nodes))
        node, fresh = copy.deepcopy(self._world.nodes[name]), self._node(name)
        part = draw.pick(["labels", "labels", "spec", "status"])
        if part == "labels":
            labels, new = node["metadata"]["labels"], fresh["metadata"]["labels"]
            key = draw.pick(sorted(labels | new))
            labels.pop(key, None)
            labels |= {key: new[key]} if key in new else {}
        else:
            node[part] = fresh[part]
        self._world.put(node)

    def _change_namespace(self):
        self._put_or_delete(self._draw.namespace(self._draw.pick(NAMESPACES)))

    def _change_owners(self):
        draw = self._draw
        self._put_or_delete(
            draw.pick([draw.service, draw.owner])(draw.pick(["red", "red", "blue"]), draw.pick(draw.apps))
        )

    def _put_or_delete(self, manifest):
        if (manifest["kind"], key_of(manifest)) in self._world.others and self._draw.chance(0.4):
            self._world.delete(manifest)
        else:
            self._world.put(manifest)
