"""Nodes."""

from typing import ClassVar

from roadstead_schemas.meta import Object, Part, Quantities


class Taint(Part, frozen=True):
    key: str
    effect: str
    value: str = ""


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeCondition(Part, frozen=True):
    type: str = ""
    status: str = ""


class Image(Part, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeStatus(Part, frozen=True):
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[NodeCondition, ...] = ()
    images: tuple[Image, ...] = ()
    declared_features: tuple[str, ...] = ()


class Node(Object, frozen=True, kw_only=True):
    namespaced: ClassVar[bool] = False

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()
