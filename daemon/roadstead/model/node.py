"""One version of a node."""

from msgspec import Struct

from roadstead.model.defaults import passed_api_server
from roadstead.model.quantity import PODS, Amounts, parse_amounts
from roadstead.model.taints import check_taints
from roadstead_schemas import nodes

_NO_POD_LIMIT = 2**31


class Node(Struct, frozen=True, eq=False, gc=False):
    manifest: nodes.Node
    allocatable: Amounts

    @property
    def limits_pods(self) -> bool:
        return self.allocatable.get(PODS) != _NO_POD_LIMIT


def parse_node(manifest: nodes.Node) -> Node:
    # An effect that only a later Kubernetes knows repels, as NoSchedule does.
    if manifest.spec.taints and not passed_api_server(manifest.metadata):
        check_taints(manifest.spec.taints, "spec.taints")
    status = manifest.status
    if status.allocatable:
        allocatable = parse_amounts(status.allocatable, "status.allocatable")
    else:
        allocatable = parse_amounts(status.capacity, "status.capacity")
    if PODS not in allocatable:
        allocatable |= parse_amounts({PODS: status.capacity.get(PODS, _NO_POD_LIMIT)}, "status.capacity")
    return Node(manifest, allocatable)
