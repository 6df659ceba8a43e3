"""The four volume filters, claim by claim and node by node.

A promise is a volume's name and no node or, for a volume that is to be provisioned, no name and its node.
"""

from dataclasses import dataclass

from tests.support.random_manifests import ZONE
from tests.twin.rules import amount, dig, fits, labels_of, name_of, node_term_matches, requirements

IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)
TOO_MANY = "node(s) exceed max volume count"
OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
NO_MATCH = "node(s) didn't find available persistent volumes to bind"
NO_ROOM = "node(s) did not have enough free storage"
WRONG_ZONE = "node(s) had no available volume zone"
NO_DRIVER = "disks CSI driver is not installed on the node"
UNBOUND = "pod has unbound immediate PersistentVolumeClaims"

CLAIM, VOLUME, CLASS = "PersistentVolumeClaim", "PersistentVolume", "StorageClass"


def claims_of(pod):
    names = (each["persistentVolumeClaim"]["claimName"] for each in pod["spec"].get("volumes", ()))
    return [f"{pod['metadata']['namespace']}/{name}" for name in names]


def is_pending(claim_key, promise, objects):
    """Whether neither the claim nor the volume shows the outcome yet."""
    claim, volume = objects.get((CLAIM, claim_key)), objects.get((VOLUME, promise[0]))
    is_there = not promise[0] or (volume is not None and not _owner(volume))
    return claim is not None and not claim["spec"]["volumeName"] and is_there


@dataclass
class Storage:
    # By kind and key.
    objects: dict
    # Pairs of a pod and its node. A pod whose Bind is not confirmed has its "promises", by claim.
    placed: list
    # The nominated pods that have to be respected, on any node.
    nominated: list
    # By claim: the promises that have outlasted their pod's Bind.
    kept: dict
    nodes: list

    def refusal(self, pod):
        """A reason that holds for every node."""
        for key in claims_of(pod):
            if (CLAIM, key) not in self.objects:
                return f'persistentvolumeclaim "{key.partition("/")[2]}" not found'
        for key in self._unbound(pod):
            if dig(self._class_of(key), "volumeBindingMode") != "WaitForFirstConsumer":
                return UNBOUND
        missing = [name for name in self._bound(pod) if (VOLUME, name) not in self.objects]
        return f'persistentvolume "{missing[0]}" not found' if missing else None

    def reasons(self, pod, node):
        if self._is_in_use(pod):
            return [IN_USE]
        if self._lacks_driver(pod, node):
            return [NO_DRIVER]
        if self._is_over_limit(pod, node):
            return [TOO_MANY]
        bound = [self.objects[VOLUME, name] for name in self._bound(pod)]
        reasons = [] if all(_reaches(volume, node) for volume in bound) else [OUT_OF_REACH]
        if isinstance(choices := self.choices(pod, node), str):
            reasons.append(choices)
        zones = {labels_of(volume).get(ZONE) for volume in bound} - {None, labels_of(node).get(ZONE)}
        return reasons or ([WRONG_ZONE] if zones and ZONE in labels_of(node) else [])

    def choices(self, pod, node):
        """The promise for each unbound claim, or the reason why one cannot be had."""
        here = ("", name_of(node))
        chosen = {key: promise for key in self._unbound(pod) if (promise := self._promise_to(key))}
        for key, promise in chosen.items():
            volume = self.objects.get((VOLUME, promise[0]))
            if promise != here and not (volume and self._may_take(key, volume) and _reaches(volume, node)):
                return NO_MATCH
        for key in self._unbound(pod):
            if key not in chosen:
                name = self._smallest_free(key, node, {name for name, _ in chosen.values()})
                chosen[key] = (name, "") if name else here
        new = []
        for key in (key for key in chosen if chosen[key] == here):
            new += [] if self._promise_to(key) else [key]
            if obstacle := self._obstacle_to_provisioning(key, node, new):
                return obstacle
        return chosen

    def _all(self, kind):
        return [each for (its_kind, _), each in sorted(self.objects.items()) if its_kind == kind]

    def _spec(self, key):
        return self.objects[CLAIM, key]["spec"]

    def _size(self, key):
        return amount("storage", self._spec(key)["resources"]["requests"]["storage"])

    def _class_of(self, key):
        return self.objects.get((CLASS, self._spec(key)["storageClassName"]))

    def _bound(self, pod):
        return [name for key in claims_of(pod) if (name := self._spec(key)["volumeName"])]

    def _unbound(self, pod):
        return sorted((key for key in claims_of(pod) if not self._spec(key)["volumeName"]), key=self._size)

    def _is_in_use(self, pod):
        users = [other for other, _ in self.placed] + self.nominated
        return any(
            "ReadWriteOncePod" in self._spec(key)["accessModes"] and key in claims_of(other)
            for key in claims_of(pod)
            for other in users
        )

    def _disks(self, pod):
        """A volume's name or, until there is one, the claim's key. All are of the one driver."""
        for key in (key for key in claims_of(pod) if (CLAIM, key) in self.objects):
            if volume := self.objects.get((VOLUME, self._spec(key)["volumeName"])):
                yield from [name_of(volume)] if "csi" in volume["spec"] else []
            elif dig(self._class_of(key), "provisioner") == "disks":
                yield key

    def _lacks_driver(self, pod, node):
        insists = dig(self.objects.get(("CSIDriver", "disks")), "spec", "preventPodSchedulingIfMissing")
        return insists and any(self._disks(pod)) and ("CSINode", name_of(node)) not in self.objects

    def _is_over_limit(self, pod, node):
        drivers = dig(self.objects.get(("CSINode", name_of(node))), "spec", "drivers", default=[])
        attached = {disk for other, home in self.placed if home is node for disk in self._disks(other)}
        attached |= {
            each["spec"]["source"]["persistentVolumeName"]
            for each in self._all("VolumeAttachment")
            if each["spec"]["nodeName"] == name_of(node)
        }
        new = set(self._disks(pod)) - attached
        return bool(new) and any(len(new | attached) > each["allocatable"]["count"] for each in drivers)

    def _promises(self):
        """Those that are certain, then those of nominated pods, each as pairs of a claim and a promise."""
        placed = [each for pod, _ in self.placed for each in pod.get("promises", {}).items()]
        return placed + list(self.kept.items()), [
            each for pod in self.nominated for each in pod["promises"].items()
        ]

    def _promise_to(self, key):
        for volume in self._all(VOLUME):
            if _owner(volume) == key and self._may_take(key, volume):
                return name_of(volume), ""
        certain, nominated = ([promise for to, promise in each if to == key] for each in self._promises())
        return min(certain or nominated, default=None)

    def _may_take(self, key, volume):
        return _owner(volume) in (None, key) and _capacity(volume) >= self._size(key)

    def _smallest_free(self, key, node, taken):
        taken |= {name for promises in self._promises() for _, (name, _) in promises}
        taken |= {claim["spec"]["volumeName"] for claim in self._all(CLAIM)}
        for volume in sorted(self._all(VOLUME), key=_capacity):
            if (
                volume["spec"]["storageClassName"] == self._spec(key)["storageClassName"]
                and set(volume["spec"]["accessModes"]) >= set(self._spec(key)["accessModes"])
                and not _owner(volume)
                and name_of(volume) not in taken
                and self._may_take(key, volume)
                and _reaches(volume, node)
            ):
                return name_of(volume)
        return None

    def _obstacle_to_provisioning(self, key, node, new):
        """`new` has the pod's claims so far that are not promised yet, and so need room of their own."""
        storage_class = self._class_of(key)
        zones = [each["matchLabelExpressions"][0]["values"] for each in storage_class["allowedTopologies"]]
        if storage_class["provisioner"] != "disks" or any(labels_of(node).get(ZONE) not in z for z in zones):
            return NO_MATCH
        has_room = ("CSIDriver", "disks") not in self.objects or any(
            fits(requirements(each["nodeTopology"]), labels_of(node))
            and amount("storage", each["capacity"])
            >= (self._promised(each) + sum(map(self._size, new)) if key in new else self._size(key))
            for each in self._all("CSIStorageCapacity")
        )
        return None if has_room else NO_ROOM

    def _promised(self, capacity):
        """The bytes that are yet to be provisioned on the nodes that it serves."""
        served = {
            name_of(node)
            for node in self.nodes
            if fits(requirements(capacity["nodeTopology"]), labels_of(node))
        }
        pairs = {
            (key, name) for promises in self._promises() for key, (_, name) in promises if name in served
        }
        known = [key for key, _ in pairs if (CLAIM, key) in self.objects]
        return sum(
            self._size(key)
            for key in known
            if not self._spec(key)["volumeName"]
            and self._spec(key)["storageClassName"] == capacity["storageClassName"]
        )


def _owner(volume):
    owner = volume["spec"].get("claimRef")
    return owner and f"{owner['namespace']}/{owner['name']}"


def _capacity(volume):
    return amount("storage", volume["spec"]["capacity"]["storage"])


def _reaches(volume, node):
    terms = dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms")
    return terms is None or any(node_term_matches(term, node) for term in terms)
