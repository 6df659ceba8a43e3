"""A cluster of plain manifests, and what the engine's decisions have added to it."""

from tests.support.random_manifests import key_of, named
from tests.twin import gpus, volumes
from tests.twin.rules import dig, name_of
from tests.twin.scheduler import Twin


class World:
    """`tell` is called with the type and the object of each event, and whether the engine can read it."""

    def __init__(self, tell, listed_spread=None, added=None):
        self._tell = tell
        self._listed_spread = listed_spread
        self._added = added or {}
        self.nodes, self.pods, self.others = {}, {}, {}
        # For each pod that is not seen bound yet: its Bind, or its Nominate.
        self.binds, self.nominations = {}, {}
        # The pending pods whose last Nominate named a node, whether or not the room is still held.
        self.told_of_a_node = set()
        # By pod: the devices that it runs on, and a newer version that could not be read.
        self._devices, self.unreadable = {}, {}
        self._kept_promises = {}

    def put(self, manifest):
        holder, key = self._place_of(manifest)
        holder[key] = manifest
        if holder is self.pods:
            self.unreadable.pop(key, None)
            self._note_devices(key, manifest)
            if manifest["spec"].get("schedulingGates"):
                self.nominations.pop(key, None)
        self._follow_up()
        self._tell("MODIFIED", manifest, readable=True)

    def put_unreadable(self, pod):
        self.unreadable[key_of(pod)] = pod
        self._tell("MODIFIED", pod, readable=False)

    def delete(self, manifest):
        holder, key = self._place_of(manifest)
        for each in (holder, self.nominations, self._devices, self.unreadable):
            each.pop(key, None)
        self.told_of_a_node.discard(key)
        self.binds = {pod: bind for pod, bind in self.binds.items() if key not in (pod, bind.node)}
        self._follow_up()
        self._tell("DELETED", manifest, readable=True)

    def confirm(self, key):
        pod, bind = self.pods[key], self.binds.pop(key)
        self.told_of_a_node.discard(key)
        self._devices[key] = bind.devices or ()
        self._kept_promises = promises_in(bind) | self._kept_promises
        self.put(named(pod, name_of(pod), nodeName=bind.node))

    def twin(self):
        running = [self._running(key) for key, pod in self.pods.items() if "nodeName" in pod["spec"]]
        placed = running + [self._as_decided(bind) for bind in self.binds.values()]
        return Twin(
            list(self.nodes.values()),
            [(pod, self.nodes[name]) for pod, name in placed if name in self.nodes],
            [(pod, self.nodes.get(name)) for pod, name in map(self._as_decided, self.nominations.values())],
            self.others,
            self._listed_spread,
            {pod["spec"].get("nodeName") for pod in self.unreadable.values()},
            self._kept_promises,
            self._added,
        )

    def _running(self, key):
        return self.pods[key] | {"devices": self._devices[key]}, self.pods[key]["spec"]["nodeName"]

    def _as_decided(self, decision):
        given = {"devices": decision.devices or (), "promises": promises_in(decision)}
        return self.pods[decision.pod] | given, decision.node

    def _note_devices(self, key, pod):
        home = pod["spec"].get("nodeName")
        if listed := home and dig(pod, "metadata", "annotations", gpus.DEVICES):
            self._devices[key] = tuple(map(int, listed.split(",")))
        elif home and key not in self._devices:
            placed = [*map(self._running, self._devices), *map(self._as_decided, self.binds.values())]
            use = gpus.use_by((other for other, name in placed if name == home), self.nodes.get(home))
            self._devices[key] = gpus.lowest_free(pod, use, self.nodes.get(home))

    def _follow_up(self):
        """A promise lapses for good, and a priority is given for good."""
        self._kept_promises = {
            claim: promise
            for claim, promise in self._kept_promises.items()
            if volumes.is_pending(claim, promise, self.others)
        }
        for key, pod in self.pods.items():
            found = self.others.get(("PriorityClass", pod["spec"].get("priorityClassName")))
            if found and "priority" not in pod["spec"]:
                self.pods[key] = named(pod, name_of(pod), priority=found["value"])

    def _place_of(self, manifest):
        holder = {"Node": self.nodes, "Pod": self.pods}.get(manifest["kind"])
        if holder is None:
            return self.others, (manifest["kind"], key_of(manifest))
        return holder, key_of(manifest)


def promises_in(decision):
    return {
        each.claim: (each.volume, "") if each.volume else ("", decision.node)
        for each in decision.volumes or ()
    }
