"""The objects whose selectors say which pods belong together, and so are spread by default."""

from typing import ClassVar

from roadstead_schemas.meta import LabelSelector, Object, Part


class ServiceSpec(Part, frozen=True):
    selector: dict[str, str] = {}


class Service(Object, frozen=True, kw_only=True):
    spec: ServiceSpec = ServiceSpec()


class TemplateMeta(Part, frozen=True):
    labels: dict[str, str] = {}


class LabelledTemplate(Part, frozen=True):
    metadata: TemplateMeta = TemplateMeta()


class ReplicationControllerSpec(Part, frozen=True):
    selector: dict[str, str] = {}
    # Its labels stand in for a missing selector.
    template: LabelledTemplate = LabelledTemplate()
    replicas: int | None = None


class ReplicationController(Object, frozen=True, kw_only=True):
    spec: ReplicationControllerSpec = ReplicationControllerSpec()


class SetSpec(Part, frozen=True):
    selector: LabelSelector | None = None
    replicas: int | None = None


class ReplicaSet(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("apps",)

    spec: SetSpec = SetSpec()


class StatefulSet(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("apps",)

    spec: SetSpec = SetSpec()


AppsObject = Service | ReplicationController | ReplicaSet | StatefulSet
