"""Storage, nodes and pods come and go at random. A slow twin, written node by node, judges each verdict."""

import random
from collections import Counter

import pytest

from roadstead.testing import manifest, node
from tests.support.stepper import Stepper, bound, short
from tests.support.storage import (
    HOST,
    ZONE,
    attach_limit,
    attachment,
    capacity,
    claim,
    storage_class,
    user,
    volume,
)

NODES, VOLUMES, CLAIMS = ["n0", "n1", "n2", "n3"], [f"v{n}" for n in range(7)], [f"c{n}" for n in range(6)]


def gib(quantity):
    return int(quantity.removesuffix("Gi"))


def size_of(claim):
    return gib(claim["spec"]["resources"]["requests"]["storage"])


def claims_of(pod):
    return [each["name"] for each in pod["spec"]["volumes"]]


def reaches(volume, labels):
    terms = volume["spec"].get("nodeAffinity", {"required": {"nodeSelectorTerms": []}})["required"]
    needs = [term["matchExpressions"][0] for term in terms["nodeSelectorTerms"]]
    return all(labels[each["key"]] in each["values"] for each in needs)


class Twin:
    def __init__(self):
        self.objects = {}
        # By pod: its node, and for each unbound claim a volume's name or None.
        self.placed, self.unconfirmed = {}, {}
        # By claim: a volume's name or None, and the node.
        self.kept = {}

    def of(self, kind):
        return {name: each for (its_kind, name), each in self.objects.items() if its_kind == kind}

    def drop_lapsed_promises(self):
        claims, volumes = self.of("PersistentVolumeClaim"), self.of("PersistentVolume")
        for name, (given, _) in list(self.kept.items()):
            lost = given and (given not in volumes or "claimRef" in volumes[given]["spec"])
            if lost or name not in claims or claims[name]["spec"]["volumeName"]:
                del self.kept[name]

    def promises(self):
        held = [
            (name, given, self.placed[pod][0])
            for pod in self.unconfirmed
            for name, given in self.placed[pod][1].items()
        ]
        return held + [(name, *promise) for name, promise in self.kept.items()]

    def choices(self, pod, node_name):
        """None if the pod does not fit the node."""
        claims, volumes = self.of("PersistentVolumeClaim"), self.of("PersistentVolume")
        labels = self.of("Node")[node_name]["metadata"]["labels"]
        if (
            not set(claims_of(pod)) <= claims.keys()
            or self.is_in_use(pod)
            or self.is_over_limit(pod, node_name)
        ):
            return None
        chosen = {}
        for name in sorted(claims_of(pod), key=lambda each: size_of(claims[each])):
            if named := claims[name]["spec"]["volumeName"]:
                zone = (
                    volumes.get(named, {"metadata": {}})["metadata"].get("labels", {}).get(ZONE, labels[ZONE])
                )
                if named not in volumes or not reaches(volumes[named], labels) or zone != labels[ZONE]:
                    return None
            elif (given := self.volume_for(name, labels, chosen)) is False:
                return None
            else:
                chosen[name] = given
        return chosen

    def volume_for(self, name, labels, chosen):
        claims, volumes = self.of("PersistentVolumeClaim"), self.of("PersistentVolume")
        size, class_name = size_of(claims[name]), claims[name]["spec"]["storageClassName"]
        if class_name not in self.of("StorageClass"):
            return False
        owners = {key: each["spec"].get("claimRef", {}).get("name") for key, each in volumes.items()}
        large = sorted(
            key for key, each in volumes.items() if gib(each["spec"]["capacity"]["storage"]) >= size
        )
        earlier = [(key, "") for key in large if owners[key] == name]
        for given, where in (earlier or [each[1:] for each in self.promises() if each[0] == name])[:1]:
            if given:
                return (
                    given in large
                    and owners[given] in (None, name)
                    and reaches(volumes[given], labels)
                    and given
                )
            return None if where == labels[HOST] and self.provisions(class_name, size, labels) else False
        taken = {*(each[1] for each in self.promises()), *chosen.values()}
        taken |= {each["spec"]["volumeName"] for each in claims.values()}
        for key in sorted(large, key=lambda each: gib(volumes[each]["spec"]["capacity"]["storage"])):
            spec = volumes[key]["spec"]
            suits = (
                spec["storageClassName"] == class_name
                and spec["accessModes"] == claims[name]["spec"]["accessModes"]
            )
            if suits and not owners[key] and key not in taken and reaches(volumes[key], labels):
                return key
        return None if self.provisions(class_name, size, labels) else False

    def provisions(self, class_name, size, labels):
        topologies = self.of("StorageClass")[class_name]["allowedTopologies"]
        allowed = all(labels[ZONE] in each["matchLabelExpressions"][0]["values"] for each in topologies)
        room = self.of("CSIStorageCapacity").get(f"dynamic-{labels[HOST]}", {"capacity": "0Gi"})["capacity"]
        return class_name == "dynamic" and allowed and (not self.of("CSIDriver") or gib(room) >= size)

    def is_in_use(self, pod):
        claims, pods = self.of("PersistentVolumeClaim"), self.of("Pod")
        used = {
            each
            for name, (where, _) in self.placed.items()
            if where in self.of("Node")
            for each in claims_of(pods[name])
        }
        return any(
            claims[each]["spec"]["accessModes"] == ["ReadWriteOncePod"] for each in used & set(claims_of(pod))
        )

    def disks(self, pod):
        for name in set(claims_of(pod)) & self.of("PersistentVolumeClaim").keys():
            spec = self.objects["PersistentVolumeClaim", name]["spec"]
            if known := self.of("PersistentVolume").get(spec["volumeName"]):
                yield from [spec["volumeName"]] if "csi" in known["spec"] else []
            elif spec["storageClassName"] == "dynamic" and "dynamic" in self.of("StorageClass"):
                yield name

    def is_over_limit(self, pod, node_name):
        here = [self.objects["Pod", name] for name, (where, _) in self.placed.items() if where == node_name]
        attached = {disk for each in here for disk in self.disks(each)}
        attached |= {name[:2] for name in self.of("VolumeAttachment") if name.endswith(node_name)}
        limits = [
            each["spec"]["drivers"][0]["allocatable"]["count"]
            for name, each in self.of("CSINode").items()
            if name == node_name
        ]
        new = set(self.disks(pod)) - attached
        return bool(new) and any(len(new | attached) > limit for limit in limits)


class World(Twin):
    def __init__(self, seed):
        super().__init__()
        self.rng, self.stepper, self.seen = random.Random(seed), Stepper(), Counter()

    def draw(self):
        pick, zone = self.rng.choice, self.rng.choice("ab")
        common = {
            "of": pick(["local", "dynamic"]),
            "modes": [pick(["ReadWriteOnce"] * 3 + ["ReadWriteOncePod"])],
        }
        traits = {"on": pick([None, (ZONE, zone), (HOST, pick(NODES))]), "driver": pick([None, "disks"])}
        traits |= {"owner": pick([None] * 20 + CLAIMS), "labels": pick([{}, {}, {ZONE: zone}])}
        return pick(
            [node(pick(NODES), labels={ZONE: zone})] * 2
            + [volume(pick(VOLUMES), pick([1, 2, 3]), **traits, **common)] * 4
            + [claim(pick(CLAIMS), pick([1, 2]), bound_to=pick([""] * 14 + VOLUMES), **common)] * 4
            + [user(f"p{self.rng.randrange(10)}", *self.rng.sample(CLAIMS, pick([1, 1, 2])))] * 6
            + [storage_class("local"), storage_class("dynamic", "disks", zones=pick([(), [zone]]))]
            + [attach_limit(pick(NODES), pick([1, 2])), attachment(pick(VOLUMES), pick(NODES))]
            + [
                capacity(pick(NODES), pick([1, 2])),
                manifest("CSIDriver", "disks", spec={"storageCapacity": True}),
            ]
        )

    def change(self):
        new = self.draw()
        kind, name = identity = new["kind"], new["metadata"]["name"]
        if identity not in self.objects or (kind not in ("Pod", "CSIDriver") and self.rng.random() < 0.7):
            self.objects[identity] = new
            self.stepper.send(new)
            return
        self.stepper.delete(self.objects.pop(identity))
        voided = [pod for pod in self.unconfirmed if self.placed[pod][0] == name] if kind == "Node" else []
        for pod in [name] if kind == "Pod" else voided:
            self.placed.pop(pod, None)
            self.unconfirmed.pop(pod, None)

    def execute(self):
        name = self.rng.choice(sorted(self.unconfirmed))
        bind = self.unconfirmed.pop(name)
        if self.rng.random() < 0.3:
            del self.placed[name]
            self.stepper.refuse(bind)
            return
        self.kept = {key: (given, bind["node"]) for key, given in self.placed[name][1].items()} | self.kept
        self.stepper.send(bound(self.objects["Pod", name], bind["node"]))

    def step(self):
        self.execute() if self.unconfirmed and self.rng.random() < 0.2 else self.change()
        self.drop_lapsed_promises()
        if self.rng.random() < 0.02:
            self.stepper = self.stepper.restored()
        self.stepper.wait(12)
        for decision in self.stepper.run():
            self.seen.update(decision.get("reasons", {}).keys())
            if decision["type"] == "Bind":
                name = short(decision["pod"])
                chosen = {short(each["claim"]): each.get("volume") for each in decision.get("volumes", ())}
                assert chosen == self.choices(self.objects["Pod", name], decision["node"])
                self.placed[name], self.unconfirmed[name] = (decision["node"], chosen), decision
                self.seen.update(each["action"] for each in decision.get("volumes", ()))
        for name, pod in self.of("Pod").items():
            fitting = [
                each
                for each in self.of("Node")
                if name not in self.placed and self.choices(pod, each) is not None
            ]
            assert not fitting, f"{name} still waits"


def check_seeds(seeds):
    seen = Counter()
    for seed in seeds:
        world = World(seed)
        for _ in range(250):
            world.step()
        seen += world.seen
    expected = ["bind", "provision", "free storage", "volume count", "volume zone", "node affinity", "in-use"]
    assert [each for each in expected if not any(each in reason for reason in seen)] == []


def test_binds_are_the_twins_and_no_pod_that_fits_is_left_waiting():
    check_seeds(range(20))


@pytest.mark.slow
def test_the_same_under_many_more_seeds():
    check_seeds(range(20, 200))
