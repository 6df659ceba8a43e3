"""Requests to move a pod, and the measured usage that rebalancing reads."""

from datetime import datetime
from typing import ClassVar

from roadstead_schemas.meta import Object, Part, Quantities
from roadstead_schemas.pods import Present


class PodReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str | None = None


class ReservationOptions(Part, frozen=True):
    """Read only to refuse a job that says where its room must be."""

    reservation_ref: Present | None = None
    template: Present | None = None
    preemption_options: Present | None = None


class DeleteOptions(Part, frozen=True):
    """Read only to refuse a job that says how its pod must be stopped."""

    dry_run: tuple[str, ...] = ()
    grace_period_seconds: int | None = None
    preconditions: Present | None = None


class MigrationSpec(Part, frozen=True):
    pod_ref: PodReference | None = None
    mode: str = ""
    ttl: str | int | float | None = None
    paused: bool = False
    reservation_options: ReservationOptions | None = None
    delete_options: DeleteOptions | None = None


class MigrationStatus(Part, frozen=True):
    phase: str = ""


class PodMigrationJob(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("scheduling.koordinator.sh",)
    namespaced: ClassVar[bool] = False

    spec: MigrationSpec = MigrationSpec()
    status: MigrationStatus = MigrationStatus()


class NodeMetrics(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("metrics.k8s.io",)
    namespaced: ClassVar[bool] = False

    timestamp: datetime | None = None
    usage: Quantities = {}


class ContainerMetrics(Part, frozen=True):
    usage: Quantities = {}


class PodMetrics(Object, frozen=True, kw_only=True):
    api_groups: ClassVar[tuple[str, ...]] = ("metrics.k8s.io",)

    timestamp: datetime | None = None
    containers: tuple[ContainerMetrics, ...] = ()


MigrationObject = PodMigrationJob | NodeMetrics | PodMetrics
