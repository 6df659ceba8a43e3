"""Jobs, and pods that stay, as people are shown them."""

from datetime import datetime

from msgspec import Struct

from roadstead.migration.jobs import Job
from roadstead.migration.stays import Stay
from roadstead.wire.times import time_at

STAYING = "Staying"


class JobView(Struct, frozen=True, kw_only=True, rename="camel"):
    name: str
    pod: str
    phase: str
    reason: str
    message: str
    # What a live job is waiting for, if that is known.
    waits_for: str | None
    strategy: str | None
    beneficiary: str | None
    source: str | None
    destination: str | None
    evicted: bool
    replacement: str | None
    created: datetime


def view_of(job: Job, waits_for: str) -> JobView:
    return JobView(
        name=job.name,
        pod=job.pod,
        phase=job.phase.value,
        reason=job.reason,
        message=job.message,
        waits_for=waits_for if job.is_live and waits_for else None,
        strategy=job.strategy,
        beneficiary=job.beneficiary,
        source=job.source or None,
        destination=job.node or None,
        evicted=job.evicted,
        replacement=job.replacement or None,
        created=time_at(job.created_wall_ms),
    )


def view_of_stay(pod: str, stay: Stay) -> JobView:
    return JobView(
        name=stay.strategy,
        pod=pod,
        phase=STAYING,
        reason=stay.hindrance.cause.value,
        message=f"{stay.complaint}, but {stay.hindrance.text}",
        waits_for=None,
        strategy=stay.strategy,
        beneficiary=None,
        source=stay.node,
        destination=None,
        evicted=False,
        replacement=None,
        created=time_at(stay.since_wall_ms),
    )
