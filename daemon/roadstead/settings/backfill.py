"""The settings of reservations and backfill."""

from typing import Annotated, Literal

from msgspec import Meta

from roadstead.settings.base import Seconds, Section


class BackfillSettings(Section, frozen=True, kw_only=True):
    reservations: bool = True
    reserve_after_seconds: Seconds = 300
    # Nothing is reserved further ahead than this.
    horizon_seconds: Annotated[float, Meta(gt=0, le=1e9)] = 7 * 86_400
    order: Literal["arrival", "shortest"] = "arrival"
