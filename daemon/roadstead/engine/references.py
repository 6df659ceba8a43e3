"""Objects that pods refer to but that nobody has announced."""

from collections.abc import Iterable, Iterator

from roadstead.cluster.state import Cluster
from roadstead.model.defaults import passed_api_server
from roadstead.model.pod import Pod
from roadstead.placement.plugins.volumes.ledger import VolumeLedger
from roadstead.quota.controller import Quota
from roadstead_schemas.policy import RuntimeClass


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
    runtime = spec.runtime_class_name
    if runtime and not passed_api_server(pod.metadata) and not cluster.objects.get(RuntimeClass, runtime):
        yield f"RuntimeClass {runtime}"
    yield from VolumeLedger.of(cluster).missing_for(pod)
