"""GPUs one by one: a share needs room on one device, and a whole GPU an untouched one."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from roadstead.cluster.devices import spare, tightest
from roadstead.model.quantity import GPU
from roadstead.placement.extensions import Assigner, FollowsResources, SeesClaims
from roadstead.plugins import Change, Filter, Mask, Node, Nodes, Pod, Reads, Topic
from roadstead.queueing.hints import Cued, Cues

_REASON = f"Insufficient {GPU}"


class GpuNeed(NamedTuple):
    whole: int
    share: int
    # The lowest level of claim that the pod respects.
    level: int


class GpuDevices(Filter[GpuNeed], Assigner[GpuNeed], FollowsResources[GpuNeed], SeesClaims, Cued):
    reads = Reads.NODE_AND_PODS
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_ALLOCATABLE, Topic.POD_DELETED})

    def prepare(self, pod: Pod) -> GpuNeed | None:
        if not pod.gpu_share and not pod.shape.gpus:
            return None
        return GpuNeed(pod.shape.gpus, pod.gpu_share, self.cluster.level_against(pod.priority))

    def filter(self, state: GpuNeed, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        untouched, largest_share = nodes.amounts(
            ("gpus", state.level), lambda node: _spare(node, state.level)
        )
        yield _REASON, (untouched < state.whole) | (largest_share < state.share)

    def filter_node(self, state: GpuNeed, node: Node) -> str | None:
        untouched, largest_share = _spare(node, state.level)
        return _REASON if untouched < state.whole or largest_share < state.share else None

    def hint(self, pod: Pod, change: Change) -> bool:
        return _may_free_gpus(change) and super().hint(pod, change)

    def cues_awaited(self, pod: Pod) -> Cues:
        return (GPU,)

    def cues_given(self, change: Change) -> Cues:
        return (GPU,) if _may_free_gpus(change) else ()

    def departs(self, state: GpuNeed, nodes: Nodes) -> Mask:
        return (nodes.column("gpu shares", _has_shares) > 0) | bool(state.share)

    def assign(self, state: GpuNeed, placed: Pod, node: Node) -> Pod:
        return replace(placed, devices=tightest(placed, node.device_use(state.level), node.allocatable[GPU]))


def _may_free_gpus(change: Change) -> bool:
    return change.topic != Topic.POD_DELETED or bool(change.old.gpu_share or change.old.shape.gpus)


def _spare(node: Node, level: int) -> tuple[int, int]:
    return spare(node.device_use(level), node.allocatable.get(GPU, 0))


def _has_shares(node: Node) -> bool:
    return any(pod.gpu_share for pod in (*node.pods.values(), *(claim.pod for claim in node.claims.values())))
