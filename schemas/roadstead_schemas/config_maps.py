"""The one ConfigMap that scheduling reads. Others may hold secrets, so nothing of them is kept."""

from msgspec import field
from msgspec.structs import force_setattr, replace

from roadstead_schemas.meta import Object, Part

QUEUES_CONFIG_MAP = "yunikorn-configs"
QUEUES_KEY = "queues.yaml"


class ConfigMapData(Part, frozen=True):
    queues: str | None = field(default=None, name=QUEUES_KEY)


class ConfigMap(Object, frozen=True):
    """Only the one named `yunikorn-configs` is read, and only its `queues.yaml`."""

    data: ConfigMapData = ConfigMapData()

    def __post_init__(self) -> None:
        # Deployment tools keep copies of the other keys in annotations.
        if self.metadata.annotations:
            force_setattr(self, "metadata", replace(self.metadata, annotations={}))
        if self.metadata.name != QUEUES_CONFIG_MAP:
            force_setattr(self, "data", ConfigMapData())
