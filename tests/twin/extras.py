"""What a run may have on top of plain pods and nodes. Each dresses those, and makes changes of its own."""

import copy
from typing import ClassVar

from roadstead.testing import manifest
from tests.support import storage
from tests.support.random_manifests import HOST, PREFERRED, REQUIRED, RUNTIME_CLASS, ZONE, ZONES, key_of
from tests.twin.gpus import DEVICES, GPU, MEMORY, MEMORY_LABEL, SHARE, device_count
from tests.twin.rules import FEATURES, compared, containers_of

_VOLUMES, _CLAIMS = [f"v{index}" for index in range(7)], [f"c{index}" for index in range(6)]


class Extra:
    # How often `change` is called, against 34 for all the plain changes together.
    weight = 0
    added_affinity: ClassVar = {}

    def __init__(self, churn):
        self._churn, self._world, self._draw = churn, churn.world, churn.draw

    def dress_node(self, node):
        pass

    def dress_template(self, template):
        pass

    def dress_pod(self, pod):
        pass

    def change(self):
        pass


class Shares(Extra):
    def dress_node(self, node):
        node["status"]["allocatable"][GPU] = self._draw.pick("01224")

    def dress_template(self, template):
        for container in containers_of(template):
            container["resources"].get("limits", {}).pop(GPU, None)
        if self._draw.chance(0.6):
            template["metadata"]["annotations"] = {
                SHARE: self._draw.pick(["0.25", "0.4", "0.5", "0.75", "1"])
            }
        elif self._draw.chance(0.7):
            limits = template["spec"]["containers"][0]["resources"].setdefault("limits", {})
            limits[GPU] = self._draw.pick("112")

    def dress_pod(self, pod):
        if "nodeName" in pod["spec"] and device_count(pod) and self._draw.chance(0.5):
            devices = self._draw.rng.sample("012", device_count(pod))
            pod["metadata"].setdefault("annotations", {})[DEVICES] = ",".join(devices)


class GpuMemory(Shares):
    def dress_node(self, node):
        super().dress_node(node)
        if self._draw.chance(0.8):
            node["metadata"]["labels"][MEMORY_LABEL] = self._draw.pick(["8000", "16000", "24576"])

    def dress_template(self, template):
        super().dress_template(template)
        if "annotations" in template["metadata"] and self._draw.chance(0.7):
            template["metadata"]["annotations"] = {MEMORY: self._draw.pick(["3000", "8000", "10000"])}


class NodeRules(Extra):
    """Declared features, tolerations that compare, and a profile's added affinity."""

    added_affinity: ClassVar = {
        REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [compared(ZONE, "NotIn", ZONES[0])]}]},
        PREFERRED: [{"weight": 30, "preference": {"matchExpressions": [compared(ZONE, "In", ZONES[1])]}}],
    }

    def dress_node(self, node):
        draw = self._draw
        node["status"]["declaredFeatures"] = [name for name in FEATURES if draw.chance(0.5)]
        if draw.chance(0.4):
            node["spec"]["taints"] = [
                {"key": "sla", "value": draw.pick(["1", "5", "9", "x"]), "effect": "NoSchedule"}
            ]

    def dress_template(self, template):
        draw, spec = self._draw, template["spec"]
        if draw.chance(0.4):
            spec["containers"][0]["restartPolicyRules"] = [{"action": "RestartAllContainers"}]
        if draw.chance(0.4):
            spec["containers"][-1]["volumeMounts"] = [{"bindMountOptions": ["noexec"]}]
        if draw.chance(0.7):
            spec["tolerations"] = [
                {"key": "sla", "operator": draw.pick(["Gt", "Lt"]), "value": draw.pick("258")}
            ]


class Volumes(Extra):
    weight = 20

    def __init__(self, churn):
        super().__init__(churn)
        for each in (*self._classes(), *map(self._volume, _VOLUMES), *map(self._claim, _CLAIMS)):
            self._world.put(each)

    def dress_template(self, template):
        template["metadata"]["namespace"] = "red"

    def dress_pod(self, pod):
        claims = self._draw.rng.sample(_CLAIMS, self._draw.pick([0, 1, 1, 1, 2]))
        pod["spec"]["volumes"] = storage.user("", *claims)["spec"]["volumes"]

    def change(self):
        pick = self._draw.pick
        host = pick(self._draw.hosts)
        new = pick(
            [self._volume(pick(_VOLUMES)), self._claim(pick(_CLAIMS))] * 4
            + [storage.attach_limit(host, pick([1, 1, 2])), storage.capacity(host, pick([1, 2]))] * 2
            + [*self._classes(), storage.attachment(pick(_VOLUMES), host)]
            + [manifest("CSIDriver", "disks", spec={"storageCapacity": True})]
        )
        self._churn.put_or_delete(new, 0.2)

    def _classes(self):
        zones = self._draw.pick([(), (), ZONES[:2]])
        return storage.storage_class("local"), storage.storage_class("dynamic", "disks", zones=zones)

    def _traits(self):
        mode = self._draw.pick(["ReadWriteOnce"] * 3 + ["ReadWriteOncePod"])
        return {"of": self._draw.pick(["local", "dynamic"]), "modes": [mode]}

    def _volume(self, name):
        pick = self._draw.pick
        owner = {"claimRef": {"namespace": "red", "name": pick(_CLAIMS)}}
        return storage.volume(
            name,
            pick([1, 2, 3]),
            on=pick([None, (ZONE, pick(ZONES)), (HOST, pick(self._draw.hosts))]),
            driver=pick([None, "disks"]),
            labels=pick([{}, {ZONE: pick(ZONES)}]),
            spec=owner if self._draw.chance(0.2) else {},
            **self._traits(),
        )

    def _claim(self, name):
        bound_to = self._draw.pick([""] * 12 + _VOLUMES)
        return storage.claim(f"red/{name}", self._draw.pick([1, 2]), bound_to=bound_to, **self._traits())


class Drivers(Volumes):
    """A driver that may insist on being installed, and whose capacity a whole zone may share."""

    def __init__(self, churn):
        super().__init__(churn)
        self._world.put(self._driver())
        for zone in ZONES:
            self._world.put(self._capacity(zone))

    def change(self):
        if self._draw.chance(0.8):
            super().change()
        else:
            self._churn.put_or_delete(
                self._draw.pick([self._driver(), self._capacity(self._draw.pick(ZONES))])
            )

    def _traits(self):
        return {"of": "dynamic", "modes": ["ReadWriteOnce"]}

    def _volume(self, name):
        """Few suit a claim, so that most claims are provisioned."""
        made = super()._volume(name)
        return made if self._draw.chance(0.2) else storage.volume(name, driver="disks")

    def _driver(self):
        spec = {"storageCapacity": True, "preventPodSchedulingIfMissing": self._draw.chance(0.4)}
        return manifest("CSIDriver", "disks", spec=spec)

    def _capacity(self, zone):
        return storage.capacity(zone, self._draw.pick([1, 2, 2])) | {
            "nodeTopology": {"matchLabels": {ZONE: zone}}
        }


class Gaps(Extra):
    """Classes that are missing, and pods that cannot be read."""

    weight = 10

    def dress_template(self, template):
        spec = template["spec"]
        if self._draw.chance(0.3):
            spec["priorityClassName"] = f"level-{spec.pop('priority')}"
        if self._draw.chance(0.2):
            spec |= {"runtimeClassName": "sandbox", "overhead": RUNTIME_CLASS["overhead"]["podFixed"]}
        if self._draw.chance(0.04):
            spec["resourceClaims"] = [{"name": "device", "resourceClaimName": "device"}]

    def change(self):
        self._draw.pick([self._change_class, self._spoil, self._mend])()

    def _change_class(self):
        value = self._draw.pick(self._churn.priorities)
        level = manifest("PriorityClass", f"level-{value}", value=value)
        self._churn.put_or_delete(self._draw.pick([level, RUNTIME_CLASS]), 0.9)

    def _spoil(self):
        stranger = self._churn.new_pod(nodeName=self._draw.pick(self._draw.hosts))
        pod = copy.deepcopy(self._draw.pick([stranger] * 3 + list(self._world.pods.values())))
        # The decoder refuses the first, and the engine the second.
        pod["spec"] |= self._draw.pick([{"priority": "high"}, {"overhead": {"cpu": "lots"}}])
        self._world.put_unreadable(pod)

    def _mend(self):
        if self._world.unreadable:
            pod = self._draw.pick(list(self._world.unreadable.values()))
            if (good := self._world.pods.get(key_of(pod))) and self._draw.chance(0.7):
                self._world.put(good)
            else:
                self._world.delete(good or manifest("Pod", key_of(pod)))
