"""Kueue's finalizers, which nothing else removes once its controller has gone.

Each stays for as long as Kueue would keep it, so that Kueue finds it again after a roll-back.
"""

from collections.abc import Iterable

from roadstead.bridge.caller import Caller
from roadstead.bridge.status.writes import patch
from roadstead.model.pod import FINISHED_PHASES
from roadstead.workloads.kinds.declared import is_finished
from roadstead_schemas.kueue import ClusterQueue, ResourceFlavor, Workload
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.pods import Pod

KUEUE_FINALIZERS = frozenset({"kueue.x-k8s.io/managed", "kueue.x-k8s.io/resource-in-use"})


def awaits_release(manifest: Object) -> bool:
    metadata = manifest.metadata
    if KUEUE_FINALIZERS.isdisjoint(metadata.finalizers):
        return False
    if isinstance(manifest, Pod) and manifest.status.phase in FINISHED_PHASES:
        return True
    return metadata.deletion_timestamp is not None or (
        isinstance(manifest, Workload) and is_finished(manifest)
    )


def is_named(manifest: Object, users: Iterable[Object]) -> bool:
    """Whether a ClusterQueue still names this flavor, or a flavor this Topology."""
    named: set[tuple[str, str]] = set()
    for user in users:
        if isinstance(user, ClusterQueue):
            groups = user.spec.resource_groups
            named |= {("ResourceFlavor", flavor.name) for group in groups for flavor in group.flavors}
        elif isinstance(user, ResourceFlavor):
            named.add(("Topology", user.spec.topology_name))
    return (type(manifest).__name__, manifest.metadata.name) in named


async def release(caller: Caller, path: str, metadata: ObjectMeta) -> None:
    kept = [name for name in metadata.finalizers if name not in KUEUE_FINALIZERS]
    seen = {"metadata": {"resourceVersion": metadata.resource_version}}
    await patch(caller, path, seen, {"metadata": {"finalizers": kept}})
