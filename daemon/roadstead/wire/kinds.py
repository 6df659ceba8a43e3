"""The kinds of object that the engine reads, and how each object is named."""

from typing import get_args

from roadstead_schemas import AnyObject
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.config_maps import QUEUES_CONFIG_MAPS, ConfigMap
from roadstead_schemas.meta import Object

KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in get_args(AnyObject)}


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def qualified(kind: str, group: str) -> str:
    """As kubectl spells it: `Workload.kueue.x-k8s.io`, or `Pod` in the core group."""
    return f"{kind}.{group}" if group else kind


def is_ours(kind: type[Object], api_version: str) -> bool:
    """Other projects reuse kind names: Longhorn has a Node and Knative a Service."""
    return not api_version or group_of(api_version) in kind.api_groups


def is_private(kind: type[Object], name: object) -> bool:
    """ConfigMaps may hold secrets, so all but YuniKorn's are skipped unread."""
    return kind is ConfigMap and name not in QUEUES_CONFIG_MAPS


def key_of(manifest: Object) -> str:
    """`namespace/name` or `name`; in front, a CustomJob's kind, or the API group if a kind has several."""
    metadata = manifest.metadata
    key = f"{metadata.namespace or 'default'}/{metadata.name}" if manifest.namespaced else metadata.name
    if len(manifest.api_groups) > 1:
        return f"{group_of(manifest.api_version) or manifest.api_groups[0]}:{key}"
    return f"{manifest.job_kind}:{key}" if type(manifest) is CustomJob else key
