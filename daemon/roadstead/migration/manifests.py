"""Reads PodMigrationJob manifests."""

from collections.abc import Callable
from datetime import timedelta

from roadstead.model.selectors import check_choice
from roadstead.wire import InvalidFieldError
from roadstead.wire.durations import parse_duration
from roadstead_schemas.migration import PodMigrationJob

EVICT_DIRECTLY = "EvictDirectly"


def check_job(manifest: PodMigrationJob, warn: Callable[[str], None]) -> None:
    check_choice(manifest.spec.mode, ("", "ReservationFirst", EVICT_DIRECTLY), "spec.mode")
    ttl_ms(manifest)
    options = manifest.spec.reservation_options
    if options and (options.reservation_ref or options.template or options.preemption_options):
        warn(f"PodMigrationJob {manifest.metadata.name}: spec.reservationOptions is not honoured")


def ttl_ms(manifest: PodMigrationJob) -> int:
    """Zero if it has none."""
    try:
        return parse_duration(str(manifest.spec.ttl or 0).strip()) // timedelta(milliseconds=1)
    except ValueError as error:
        raise InvalidFieldError("spec.ttl", str(error)) from None


def pod_key(manifest: PodMigrationJob) -> str:
    """Empty if it names no pod."""
    reference = manifest.spec.pod_ref
    return f"{reference.namespace or 'default'}/{reference.name}" if reference and reference.name else ""
