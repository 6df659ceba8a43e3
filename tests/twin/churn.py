"""Makes things come, change and go at random in a small world."""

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
from tests.twin.gpus import GPU

_NODE_NAMES = [f"n{index}" for index in range(7)]
_MAX_PODS = 22
_RULES = [
    "topologySpreadConstraints",
    "podAffinity",
    "podAntiAffinity",
    "ports",
    "nodeAffinity",
    "nodeSelector",
]
# A theme that leaves it to the extras to keep pods waiting.
_NO_RULE = "none"


class Churn:
    def __init__(self, world, rng, priorities, extras):
        self.world = world
        self.priorities = priorities
        self.draw = draw = RandomManifests(rng, APPS[:3])
        self._numbers = count()
        world.put(RUNTIME_CLASS)
        draw.hosts += _NODE_NAMES
        self._extras = [extra(self) for extra in extras]
        for name in _NODE_NAMES[:4]:
            world.put(self._node(name))
        # Some runs are short of room, and in others only the pods' rules keep them waiting.
        self._cpus = draw.pick([["100m"], ["100m"], ["100m", "0.5", "1"], ["1", "1500m"]])
        self._theme = draw.pick([*_RULES[:5], *_RULES[:3], None, *[_NO_RULE] * 6 * len(extras)])
        self._templates = [self._template() for _ in range(4)]
        self._changes = {
            self._add_pod: 9,
            self._delete_pod: 4,
            self._change_pod: 6,
            self._add_or_delete_node: 3,
            self._change_node: 7,
            self._change_namespace: 2,
            self._change_owners: 3,
        } | {extra.change: extra.weight for extra in self._extras}

    def step(self):
        self.draw.rng.choices(list(self._changes), self._changes.values())[0]()

    def new_pod(self, **spec):
        template = self.draw.pick(self._templates) if self.draw.chance(0.75) else self._template()
        pod = copy.deepcopy(named(template, f"p{next(self._numbers)}", **spec))
        for extra in self._extras:
            extra.dress_pod(pod)
        return pod

    def put_or_delete(self, manifest, chance_of_deleting=0.4):
        if (manifest["kind"], key_of(manifest)) in self.world.others and self.draw.chance(chance_of_deleting):
            self.world.delete(manifest)
        else:
            self.world.put(manifest)

    def _template(self):
        """Most pods have the run's theme and few other rules, so that it is what keeps them waiting."""
        draw = self.draw
        template = draw.pod(self._cpus, 0.9 if self._theme else 0.3)
        spec = template["spec"]
        spec["priority"] = draw.pick(self.priorities)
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
        for extra in self._extras:
            extra.dress_template(template)
        return template

    def _node(self, name):
        node = self.draw.node(name, small=True)
        node["spec"]["unschedulable"] = self.draw.chance(0.12)
        for extra in self._extras:
            extra.dress_node(node)
        return node

    def _add_pod(self):
        draw = self.draw
        if len(self.world.pods) >= _MAX_PODS:
            self._delete_pod()
        home = {"nodeName": draw.pick(_NODE_NAMES)} if draw.chance(0.2) else {}
        self.world.put(self.new_pod(**home))

    def _delete_pod(self):
        if self.world.pods:
            self.world.delete(self.draw.pick(list(self.world.pods.values())))

    def _change_pod(self):
        draw = self.draw
        if not self.world.pods:
            return
        # Nominated pods are few, and have the most to lose.
        keys = [*self.world.pods, *list(self.world.nominations) * 3]
        pod = copy.deepcopy(self.world.pods[draw.pick(keys)])
        metadata, spec = pod["metadata"], pod["spec"]
        match draw.pick(["labels", "labels", "requests", "standing", "gates"]):
            case "labels":
                metadata["labels"] = draw.pod_labels()
            case "requests":
                limits = spec["containers"][0]["resources"].get("limits", {})
                gpus = {GPU: limits[GPU]} if GPU in limits else {}
                spec["containers"][0]["resources"] = {"requests": {"cpu": "5m"}, "limits": gpus}
            case "gates" if "nodeName" not in spec:
                spec["schedulingGates"] = [] if spec.get("schedulingGates") else [{"name": "wait"}]
            case "standing" if "nodeName" in spec:
                metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
            case "standing":
                spec["tolerations"] = spec.get("tolerations", []) + draw.tolerations()
        self.world.put(pod)

    def _add_or_delete_node(self):
        name = self.draw.pick(_NODE_NAMES)
        if name in self.world.nodes:
            self.world.delete(self.world.nodes[name])
        else:
            self.world.put(self._node(name))

    def _change_node(self):
        draw = self.draw
        if not self.world.nodes:
            return
        name = draw.pick(list(self.world.nodes))
        node, fresh = copy.deepcopy(self.world.nodes[name]), self._node(name)
        part = draw.pick(["labels", "labels", "spec", "status"])
        if part == "labels":
            labels, new = node["metadata"]["labels"], fresh["metadata"]["labels"]
            key = draw.pick(sorted(labels | new))
            labels.pop(key, None)
            labels |= {key: new[key]} if key in new else {}
        else:
            node[part] = fresh[part]
        self.world.put(node)

    def _change_namespace(self):
        self.put_or_delete(self.draw.namespace(self.draw.pick(NAMESPACES)))

    def _change_owners(self):
        draw = self.draw
        self.put_or_delete(
            draw.pick([draw.service, draw.owner])(draw.pick(["red", "red", "blue"]), draw.pick(draw.apps))
        )
