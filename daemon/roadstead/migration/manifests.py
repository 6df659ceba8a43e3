"""Reads PodMigrationJob manifests."""

from datetime import timedelta

from roadstead.migration.jobs import Reason
from roadstead.model.pod import Pod
from roadstead.model.selectors import check_choice
from roadstead.wire import InvalidFieldError
from roadstead.wire.durations import parse_duration
from roadstead.wire.times import unix_ms
from roadstead_schemas.migration import DeleteOptions, PodMigrationJob

EVICT_DIRECTLY = "EvictDirectly"


def check_job(manifest: PodMigrationJob) -> None:
    check_choice(manifest.spec.mode, ("", "ReservationFirst", EVICT_DIRECTLY), "spec.mode")
    ttl_ms(manifest)


def refusal(manifest: PodMigrationJob, pod: Pod) -> tuple[Reason, str] | None:
    """Why the job must fail rather than move this pod, which has the name that it gives."""
    spec, asked, made = manifest.spec, manifest.metadata.creation_timestamp, pod.metadata.creation_timestamp
    names_uid = spec.pod_ref is not None and spec.pod_ref.uid and pod.uid
    if asked and made and unix_ms(made) > unix_ms(asked) and not names_uid:
        return Reason.MISSING_POD, "the pod of that name was made after the job"
    room = spec.reservation_options
    if room and (room.reservation_ref or room.template) and spec.mode != EVICT_DIRECTLY:
        return Reason.FORBIDDEN, "spec.reservationOptions: reservationRef and template are not supported"
    if spec.delete_options not in (None, DeleteOptions()):
        return (
            Reason.FORBIDDEN,
            "spec.deleteOptions: dryRun, gracePeriodSeconds and preconditions are not supported",
        )
    return None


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
