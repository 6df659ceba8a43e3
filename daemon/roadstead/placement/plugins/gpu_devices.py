"""GPUs one by one: a share needs room on one device, and a whole GPU an untouched one."""

from collections.abc import Iterator
from typing import NamedTuple

from roadstead.cluster.changes import changed_label_keys
from roadstead.cluster.devices import spare, tightest
from roadstead.model.gpus import MEMORY_LABEL
from roadstead.model.pod import WHOLE_GPU
from roadstead.model.quantity import GPU
from roadstead.placement.extensions import Assigner, FollowsResources, SeesClaims
from roadstead.plugins import Change, Filter, Mask, Node, Nodes, Pod, Reads, Topic
from roadstead.queueing.hints import HasHintKeys, HintKeys

_REASON = f"Insufficient {GPU}"
_TOO_SMALL = "node(s) had no GPU that is labelled with that much memory"


class GpuNeed(NamedTuple):
    whole: int
    share: int
    # In place of a share.
    memory_mib: int
    # The lowest level of claim that the pod respects.
    level: int


class GpuDevices(Filter[GpuNeed], Assigner[GpuNeed], FollowsResources[GpuNeed], SeesClaims, HasHintKeys):
    reads = Reads.NODE_AND_PODS
    topics = frozenset({Topic.NODE_ADDED, Topic.NODE_ALLOCATABLE, Topic.NODE_LABELS, Topic.POD_DELETED})
    incurable = frozenset({_TOO_SMALL})
    # False if the profile's NodeResourcesFit ignores the resource.
    checks_whole_gpus = True

    def prepare(self, pod: Pod) -> GpuNeed | None:
        if not pod.gpu_share and not (pod.shape.gpus and self.checks_whole_gpus):
            return None
        share = 0 if pod.gpu_memory_mib else pod.gpu_share
        return GpuNeed(pod.shape.gpus, share, pod.gpu_memory_mib, self.cluster.level_against(pod.priority))

    def filter(self, state: GpuNeed, nodes: Nodes) -> Iterator[tuple[str, Mask]]:
        untouched, largest_share = nodes.amounts(
            ("gpus", state.level), lambda node: _spare(node, state.level)
        )
        if not state.memory_mib:
            yield _REASON, (untouched < state.whole) | (largest_share < state.share)
            return
        device_mib = nodes.column("gpu memory", lambda node: node.device_mib)
        yield _TOO_SMALL, (too_small := device_mib < state.memory_mib)
        yield _REASON, ~too_small & (largest_share * device_mib < WHOLE_GPU * state.memory_mib)

    def filter_node(self, state: GpuNeed, node: Node) -> str | None:
        untouched, largest_share = _spare(node, state.level)
        if not state.memory_mib:
            return _REASON if untouched < state.whole or largest_share < state.share else None
        if node.device_mib < state.memory_mib:
            return _TOO_SMALL
        return _REASON if largest_share * node.device_mib < WHOLE_GPU * state.memory_mib else None

    def hint(self, pod: Pod, change: Change) -> bool:
        return _may_free_gpus(change) and super().hint(pod, change)

    def keys_awaited(self, pod: Pod) -> HintKeys:
        return (GPU,)

    def keys_given(self, change: Change) -> HintKeys:
        return (GPU,) if _may_free_gpus(change) else ()

    def departs(self, state: GpuNeed, nodes: Nodes) -> Mask:
        return (nodes.column("gpu shares", _has_shares) > 0) | (not state.whole)

    def assign(self, state: GpuNeed, placed: Pod, node: Node) -> Pod:
        use = node.device_use(state.level)
        return placed.given(devices=tightest(placed, use, node.allocatable[GPU], node.device_mib))


def _may_free_gpus(change: Change) -> bool:
    if change.topic == Topic.NODE_LABELS:
        return MEMORY_LABEL in changed_label_keys(change.old, change.new)
    return change.topic != Topic.POD_DELETED or bool(change.old.gpu_share or change.old.shape.gpus)


def _spare(node: Node, level: int) -> tuple[int, int]:
    untouched, largest_share = spare(node.device_use(level), node.allocatable.get(GPU, 0))
    # A GPU that a device class serves reaches a pod only through a claim, and a share by annotation has none.
    return untouched, 0 if GPU in node.served else largest_share


def _has_shares(node: Node) -> bool:
    return any(pod.gpu_share for pod in (*node.pods.values(), *(claim.pod for claim in node.claims.values())))
