"""Objects that pods refer to but that nobody has announced."""

from collections.abc import Iterable, Iterator

from roadstead.cluster.state import Cluster
from roadstead.model.defaults import lacks_runtime_class
from roadstead.model.pod import Pod
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.plugins.volumes.ledger import VolumeLedger
from roadstead.quota.controller import Quota


def missing_references(pods: Iterable[Pod], cluster: Cluster, quota: Quota) -> list[str]:
    return sorted(
        {missing for pod in pods for missing in _missing(pod, cluster)}.union(quota.missing_references())
    )


def _missing(pod: Pod, cluster: Cluster) -> Iterator[str]:
    spec = pod.spec
    if pod.node_name and pod.node_name not in cluster.nodes:
        yield f"Node {pod.node_name}"
    if pod.shape.lacks_priority:
        yield f"PriorityClass {spec.priority_class_name}"
    if lacks_runtime_class(spec, pod.metadata, cluster.objects):
        yield f"RuntimeClass {spec.runtime_class_name}"
    yield from VolumeLedger.of(cluster).missing_for(pod)
    yield from DeviceLedger.of(cluster).missing_for(pod)
