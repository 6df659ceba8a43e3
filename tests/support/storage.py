"""Short ways to write storage manifests. Sizes are in GiB."""

from roadstead.testing import manifest, pod
from tests.support.random_manifests import HOST, ZONE


def storage_class(name, provisioner="kubernetes.io/no-provisioner", *, zones=(), **fields):
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else []
    fields = {"volumeBindingMode": "WaitForFirstConsumer"} | fields
    return manifest("StorageClass", name, provisioner=provisioner, allowedTopologies=topologies, **fields)


def volume(
    name, size=10, *, on=None, of="local", modes=("ReadWriteOnce",), owner=None, driver=None, **fields
):
    """`on` is a label and the values that a node must have for it."""
    spec = {"capacity": {"storage": f"{size}Gi"}, "storageClassName": of, "accessModes": list(modes)}
    if on:
        term = {"matchExpressions": [{"key": on[0], "operator": "In", "values": list(on[1:])}]}
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    if owner:
        spec["claimRef"] = {"namespace": "default", "name": owner}
    if driver:
        spec["csi"] = {"driver": driver}
    return manifest("PersistentVolume", name, spec=spec | fields.pop("spec", {}), **fields)


def claim(name, size=1, *, of="local", modes=("ReadWriteOnce",), bound_to="", **fields):
    spec = {"resources": {"requests": {"storage": f"{size}Gi"}}, "accessModes": list(modes)}
    spec |= {"storageClassName": of, "volumeName": bound_to}
    return manifest("PersistentVolumeClaim", name, spec=spec | fields.pop("spec", {}), **fields)


def user(name, *claims, **fields):
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": each}} for each in claims]
    return pod(name, volumes=volumes, **fields)


def attach_limit(node, count, driver="disks"):
    return manifest("CSINode", node, spec={"drivers": [{"name": driver, "allocatable": {"count": count}}]})


def attachment(volume_name, node, driver="disks"):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return manifest("VolumeAttachment", f"{volume_name}-{node}", spec=spec)


def capacity(node, size, of="dynamic"):
    fields = {"storageClassName": of, "nodeTopology": {"matchLabels": {HOST: node}}, "capacity": f"{size}Gi"}
    return manifest("CSIStorageCapacity", f"{of}-{node}", **fields)
