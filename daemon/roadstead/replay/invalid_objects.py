"""How a recording's causes carry what its daemon had rejected, and yet was bound by."""

from roadstead.quota.yunikorn.sources import check_config_map
from roadstead.replay.jobs import SIMULATED_JOB
from roadstead.wire import InvalidFieldError
from roadstead.wire.invalid_owners import may_queue_pods, problem_of
from roadstead_schemas.config_maps import ConfigMap
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.pods import Container, Pod, PodSpec, Resources

_UNKNOWN_SIZE = (Container(name="main", resources=Resources(requests={"cpu": "unknown"})),)


def closing_pod(key: str, node_name: str) -> Pod:
    """An invalid pod that closes the node, since a journal does not keep the one that did.

    No real pod can have its name, so the replay stays free to place and end that pod's last good version.
    """
    namespace, _, name = key.partition("/")
    metadata = ObjectMeta(name=f"{name}:unreadable", namespace=namespace)
    return Pod(metadata=metadata, spec=PodSpec(node_name=node_name, containers=_UNKNOWN_SIZE))


def is_invalid(manifest: Object) -> bool:
    """For an object among the causes: whether the replay must go on past it, and make no pods for it."""
    if isinstance(manifest, Pod):
        return manifest.spec.containers == _UNKNOWN_SIZE
    if isinstance(manifest, ConfigMap):
        try:
            check_config_map(manifest, None)
        except InvalidFieldError:
            return True
    is_simulated = SIMULATED_JOB in manifest.metadata.annotations
    return may_queue_pods(manifest) and bool(problem_of(manifest)) and not is_simulated
