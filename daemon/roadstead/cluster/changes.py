"""What happened to the cluster, in the terms that queueing hints subscribe to.

The values are kube-scheduler's event labels. A change to any other object has its kind as its topic.
"""

from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import Any

from msgspec import Struct

from roadstead.model.node import Node
from roadstead.model.pod import Pod


class Topic(StrEnum):
    NODE_ADDED = "NodeAdd"
    NODE_DELETED = "NodeDelete"
    NODE_ALLOCATABLE = "NodeUpdateNodeAllocatable"
    NODE_LABELS = "NodeUpdateNodeLabel"
    NODE_TAINTS = "NodeUpdateNodeTaint"
    NODE_CONDITIONS = "NodeUpdateNodeCondition"
    NODE_ANNOTATIONS = "NodeUpdateNodeAnnotation"
    NODE_OTHER = "NodeUpdate"
    POD_ADDED = "AssignedPodAdd"
    POD_DELETED = "AssignedPodDelete"
    POD_LABELS = "AssignedPodUpdatePodLabel"
    POD_SHRUNK = "AssignedPodUpdatePodScaleDown"
    POD_TERMINATING = "AssignedPodUpdatePodTerminating"
    POD_OTHER = "AssignedPodUpdate"


NODE_TOPICS = frozenset(topic for topic in Topic if topic.name.startswith("NODE_"))
POD_TOPICS = frozenset(Topic) - NODE_TOPICS
# It can help no pod, so it is outside the topics that filters subscribe to.
NODE_CORDONED = "NodeCordoned"
# `Objects.unlisted` has changed.
UNLISTED_CHANGED = "UnlistedKindsChange"
# More may be had of the devices that claims are allocated: on this node or, with none, on several.
DEVICES_CHANGED = "DevicesChange"


class Change(Struct, frozen=True, gc=False):
    """`old` and `new` are pods, nodes or manifests, as the topic says, or None."""

    topic: str
    node_name: str
    old: Any
    new: Any


def node_topics(old: Node, new: Node) -> Iterator[str]:
    """A heartbeat gives none."""
    before, after = old.manifest, new.manifest
    if old.allocatable != new.allocatable:
        yield Topic.NODE_ALLOCATABLE
    if before.metadata.labels != after.metadata.labels:
        yield Topic.NODE_LABELS
    if before.spec.taints != after.spec.taints or before.spec.unschedulable > after.spec.unschedulable:
        yield Topic.NODE_TAINTS
    if before.spec.unschedulable < after.spec.unschedulable:
        yield NODE_CORDONED
    if before.status.conditions != after.status.conditions:
        yield Topic.NODE_CONDITIONS
    if before.metadata.annotations != after.metadata.annotations:
        yield Topic.NODE_ANNOTATIONS
    if (before.status.images, before.status.declared_features) != (
        after.status.images,
        after.status.declared_features,
    ):
        yield Topic.NODE_OTHER


@lru_cache(maxsize=1)
def changed_label_keys(old: Node, new: Node) -> frozenset[str]:
    before, after = old.manifest.metadata.labels, new.manifest.metadata.labels
    return frozenset([key for key in before | after if before.get(key) != after.get(key)])


def pod_topics(old: Pod, new: Pod) -> Iterator[Topic]:
    """For two versions of a pod that differ at most in their requests, metadata and status."""
    if old.labels != new.labels:
        yield Topic.POD_LABELS
    if old.shape is not new.shape and any(
        new.requests.get(name, 0) < was for name, was in old.requests.items()
    ):
        yield Topic.POD_SHRUNK
    if old.metadata.deletion_timestamp is None and new.terminating:
        yield Topic.POD_TERMINATING
    if old.status != new.status or old.metadata.annotations != new.metadata.annotations:
        yield Topic.POD_OTHER
