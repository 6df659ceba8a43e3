"""Why a pod that a strategy would move is still where it is."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct


class Cause(StrEnum):
    PROTECTED = "Protected"
    RESTING = "Resting"
    LIMIT = "Limit"
    DISRUPTION_BUDGET = "DisruptionBudget"
    QUOTA = "Quota"
    NO_DESTINATION = "NoDestination"
    NO_IMPROVEMENT = "NoImprovement"
    NO_METRICS = "NoMetrics"
    DRY_RUN = "DryRun"


class Hindrance(NamedTuple):
    cause: Cause
    # A clause that can follow "but".
    text: str


class Stay(Struct, frozen=True, array_like=True, gc=False):
    """As the latest round found it. It is for people, and no decision depends on it."""

    strategy: str
    node: str
    # Why the strategy would move the pod.
    complaint: str
    hindrance: Hindrance
    since_wall_ms: int
