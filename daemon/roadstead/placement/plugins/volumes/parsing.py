"""Volumes, claims and classes, parsed once. A claim goes by `namespace/name`."""

from collections.abc import Mapping
from typing import NamedTuple

from roadstead.model.defaults import passed_api_server
from roadstead.model.quantity import at_least_zero, parse_thousandths
from roadstead.model.selectors import (
    NodeRule,
    NodeTerm,
    Selector,
    check_choice,
    matches,
    parse_node_rule,
    parse_selector,
)
from roadstead.plugins import Pod
from roadstead.wire import InvalidFieldError, key_of
from roadstead_schemas.meta import Quantity, Requirement
from roadstead_schemas.storage import (
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    PersistentVolumeSpec,
    StorageClass,
)

ONE_POD_ONLY = "ReadWriteOncePod"
WAIT_FOR_CONSUMER = "WaitForFirstConsumer"

_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", ONE_POD_ONLY)
_VOLUME_MODES = ("", "Filesystem", "Block")
_OLD_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_LARGEST_SIZE = 2**63 - 1
# The drivers that have taken over from the disk types built into Kubernetes.
_SUCCESSORS = {
    "kubernetes.io/aws-ebs": ("aws_elastic_block_store", "ebs.csi.aws.com"),
    "kubernetes.io/azure-disk": ("azure_disk", "disk.csi.azure.com"),
    "kubernetes.io/cinder": ("cinder", "cinder.csi.openstack.org"),
    "kubernetes.io/gce-pd": ("gce_persistent_disk", "pd.csi.storage.gke.io"),
    "kubernetes.io/portworx-volume": ("portworx_volume", "pxd.portworx.com"),
}


class Offer(NamedTuple):
    """All that decides which claims and nodes a volume suits."""

    size: int
    access_modes: frozenset[str]
    # The volume mode and the attributes class, which a claim must share.
    form: tuple[str, str]
    labels: Mapping[str, str]
    # None if every node can reach it.
    reach: NodeRule | None


class Wish(NamedTuple):
    """What a claim asks of a volume, apart from its size."""

    access_modes: frozenset[str]
    form: tuple[str, str]
    selector: Selector

    def is_met_by(self, offer: Offer) -> bool:
        suits = self.form == offer.form and self.access_modes <= offer.access_modes
        return suits and matches(self.selector, offer.labels)


class Volume(NamedTuple):
    name: str
    class_name: str
    offer: Offer
    driver: str
    # The claim that it names, if any.
    owner: str
    owner_uid: str | None
    # False once it is released, failed or being deleted.
    usable: bool

    @property
    def available(self) -> bool:
        return self.usable and not self.owner


class VolumeClaim(NamedTuple):
    key: str
    manifest: PersistentVolumeClaim
    # None asks for the default class.
    class_name: str | None
    size: int
    wish: Wish
    volume_name: str
    bound: bool
    selected_node: str


class Capacity(NamedTuple):
    """What can be provisioned for some nodes: the largest volume, and all volumes together."""

    size: int
    total: int
    reach: NodeRule


def claims_of(pod: Pod) -> list[str]:
    """Each of the pod's claims once, its ephemeral ones included."""
    if not pod.shape.spec.volumes:
        return []
    names = (
        volume.persistent_volume_claim.claim_name
        if volume.persistent_volume_claim
        else f"{pod.name}-{volume.name}"
        for volume in pod.spec.volumes
        if volume.persistent_volume_claim or volume.ephemeral
    )
    return [f"{pod.namespace}/{name}" for name in dict.fromkeys(names)]


def parse_volume(manifest: PersistentVolume) -> Volume:
    metadata, spec = manifest.metadata, manifest.spec
    offer = Offer(
        _size(spec.capacity.get("storage", 0), "spec.capacity.storage"),
        _access_modes(spec.access_modes),
        _form(spec.volume_mode, spec.volume_attributes_class_name),
        metadata.labels,
        parse_node_rule({}, spec.node_affinity.required, "spec.nodeAffinity.required"),
    )
    owner = spec.claim_ref
    return Volume(
        metadata.name,
        metadata.annotations.get(_OLD_CLASS_ANNOTATION, spec.storage_class_name),
        offer,
        _driver(spec),
        f"{owner.namespace or 'default'}/{owner.name}" if owner and owner.name else "",
        owner.uid if owner else None,
        metadata.deletion_timestamp is None
        and manifest.status.phase in (("", "Pending", "Available", "Bound") if owner else ("", "Available")),
    )


def parse_claim(manifest: PersistentVolumeClaim) -> VolumeClaim:
    metadata, spec = manifest.metadata, manifest.spec
    class_name = metadata.annotations.get(_OLD_CLASS_ANNOTATION, spec.storage_class_name)
    # Where there is no API server, no controller fills in the default class or completes a binding.
    controlled = passed_api_server(metadata)
    completed = not controlled or _BIND_COMPLETED in metadata.annotations or manifest.status.phase == "Bound"
    wish = Wish(
        _access_modes(spec.access_modes),
        _form(spec.volume_mode, spec.volume_attributes_class_name),
        parse_selector(spec.selector, "spec.selector") or (),
    )
    return VolumeClaim(
        key_of(manifest),
        manifest,
        "" if class_name is None and controlled else class_name,
        _size(spec.resources.requests.get("storage", 0), "spec.resources.requests.storage"),
        wish,
        spec.volume_name,
        bool(spec.volume_name) and completed,
        metadata.annotations.get(_SELECTED_NODE, ""),
    )


def parse_capacity(manifest: CSIStorageCapacity) -> Capacity:
    size = total = _size(manifest.capacity or 0, "capacity")
    if manifest.maximum_volume_size is not None:
        size = _size(at_least_zero(manifest.maximum_volume_size), "maximumVolumeSize")
        total = _LARGEST_SIZE if manifest.capacity is None else max(total, size)
    selector = parse_selector(manifest.node_topology, "nodeTopology")
    return Capacity(size, total, NodeRule((), ()) if selector is None else NodeRule(selector, None))


def check_class(manifest: StorageClass) -> None:
    check_choice(manifest.volume_binding_mode, ("", "Immediate", WAIT_FOR_CONSUMER), "volumeBindingMode")


def allowed_nodes(storage_class: StorageClass) -> NodeRule:
    terms = tuple(
        NodeTerm(
            tuple(
                Requirement(key=label.key, operator="In", values=label.values)
                for label in term.match_label_expressions
            )
        )
        for term in storage_class.allowed_topologies
    )
    return NodeRule((), terms or None)


def driver_of(storage_class: StorageClass) -> str:
    provisioner = storage_class.provisioner
    return _SUCCESSORS[provisioner][1] if provisioner in _SUCCESSORS else provisioner


def _driver(spec: PersistentVolumeSpec) -> str:
    if spec.csi is not None:
        return spec.csi.driver
    return next((driver for field, driver in _SUCCESSORS.values() if getattr(spec, field) is not None), "")


def _size(quantity: Quantity, path: str) -> int:
    try:
        return min(-(-parse_thousandths(quantity) // 1000), _LARGEST_SIZE)
    except InvalidFieldError as error:
        raise error.under(path) from None


def _access_modes(modes: tuple[str, ...]) -> frozenset[str]:
    for index, mode in enumerate(modes):
        check_choice(mode, _ACCESS_MODES, f"spec.accessModes[{index}]")
    return frozenset(modes)


def _form(volume_mode: str, attributes_class: str) -> tuple[str, str]:
    check_choice(volume_mode, _VOLUME_MODES, "spec.volumeMode")
    return volume_mode or "Filesystem", attributes_class
