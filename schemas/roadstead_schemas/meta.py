"""What all Kubernetes objects share.

The object types declare only the fields that scheduling reads. Decoding drops the rest, which is
why container environments, commands and arguments never reach a journal or a log.
"""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import force_setattr

from roadstead_schemas._manifest_copies import without_copies

Quantity = str | int | float
Quantities = dict[str, Quantity]


class Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True, gc=False):
    """A piece of a Kubernetes object."""


class OwnerReference(Part, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str | None = None
    controller: bool = False


class ObjectMeta(Part, frozen=True):
    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.annotations:
            force_setattr(self, "annotations", without_copies(self.annotations))


class Object(Part, frozen=True, tag_field="kind", tag=True, kw_only=True):
    """A Kubernetes object. Its class name is its `kind`."""

    api_groups: ClassVar[tuple[str, ...]] = ("",)
    namespaced: ClassVar[bool] = True

    api_version: str = ""
    metadata: ObjectMeta


class Condition(Part, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class Requirement(Part, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class LabelSelector(Part, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()


class NodeSelectorTerm(Part, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(Part, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()
