"""Volumes, the claims on them, and what storage drivers say of themselves."""

from typing import ClassVar

from roadstead_schemas.meta import LabelSelector, NodeSelector, Object, Part, Quantities, Quantity
from roadstead_schemas.pods import CsiSource, Present

_STORAGE_GROUP = ("storage.k8s.io",)


class Phase(Part, frozen=True):
    phase: str = ""


class ClaimReference(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str | None = None


class VolumeNodeAffinity(Part, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(Part, frozen=True):
    capacity: Quantities = {}
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    csi: CsiSource | None = None
    aws_elastic_block_store: Present | None = None
    azure_disk: Present | None = None
    cinder: Present | None = None
    gce_persistent_disk: Present | None = None
    portworx_volume: Present | None = None


class PersistentVolume(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False

    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: Phase = Phase()


class VolumeResources(Part, frozen=True):
    requests: Quantities = {}


class PersistentVolumeClaimSpec(Part, frozen=True):
    resources: VolumeResources = VolumeResources()
    access_modes: tuple[str, ...] = ()
    # Null asks for the default class, and the empty name for none.
    storage_class_name: str | None = None
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    volume_name: str = ""
    selector: LabelSelector | None = None


class PersistentVolumeClaim(Object, frozen=True, kw_only=True):
    spec: PersistentVolumeClaimSpec = PersistentVolumeClaimSpec()
    status: Phase = Phase()


class TopologyLabel(Part, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Part, frozen=True):
    match_label_expressions: tuple[TopologyLabel, ...] = ()


class StorageClass(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _STORAGE_GROUP
    namespaced: ClassVar[bool] = False

    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class AttachLimit(Part, frozen=True):
    count: int | None = None


class NodeDriver(Part, frozen=True):
    name: str
    allocatable: AttachLimit = AttachLimit()


class CSINodeSpec(Part, frozen=True):
    drivers: tuple[NodeDriver, ...] = ()


class CSINode(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _STORAGE_GROUP
    namespaced: ClassVar[bool] = False

    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Part, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _STORAGE_GROUP
    namespaced: ClassVar[bool] = False

    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _STORAGE_GROUP

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(Part, frozen=True):
    persistent_volume_name: str = ""


class VolumeAttachmentSpec(Part, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = _STORAGE_GROUP
    namespaced: ClassVar[bool] = False

    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()


StorageObject = (
    PersistentVolume
    | PersistentVolumeClaim
    | StorageClass
    | CSINode
    | CSIDriver
    | CSIStorageCapacity
    | VolumeAttachment
)
