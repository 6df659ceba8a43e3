"""The two ConfigMaps that scheduling reads. Others may hold secrets, so nothing of them is kept."""

from msgspec import field
from msgspec.structs import force_setattr, replace

from roadstead_schemas.meta import Object, Part

QUEUES_CONFIG_MAP = "yunikorn-configs"
# The later overrules the earlier.
QUEUES_CONFIG_MAPS = ("yunikorn-defaults", QUEUES_CONFIG_MAP)
QUEUES_KEY = "queues.yaml"
COMPRESSED_QUEUES_KEY = "queues.yaml.gz"
POLICY_GROUP_KEY = "service.policyGroup"


class ConfigMapData(Part, frozen=True):
    queues: str | None = field(default=None, name=QUEUES_KEY)
    policy_group: str | None = field(default=None, name=POLICY_GROUP_KEY)
    unique_app_ids: str | None = field(default=None, name="admissionController.filtering.generateUniqueAppId")


class ConfigMapBinaryData(Part, frozen=True):
    # In base64.
    queues: str | None = field(default=None, name=COMPRESSED_QUEUES_KEY)


class ConfigMap(Object, frozen=True):
    """Only `yunikorn-configs` and `yunikorn-defaults` are read, and only what they say of the queues."""

    data: ConfigMapData = ConfigMapData()
    binary_data: ConfigMapBinaryData = ConfigMapBinaryData()

    def __post_init__(self) -> None:
        # Deployment tools keep copies of the other keys in annotations.
        if self.metadata.annotations:
            force_setattr(self, "metadata", replace(self.metadata, annotations={}))
        if self.metadata.name not in QUEUES_CONFIG_MAPS:
            force_setattr(self, "data", ConfigMapData())
            force_setattr(self, "binary_data", ConfigMapBinaryData())
