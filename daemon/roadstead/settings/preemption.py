"""Settings for preemption and for the evictions of every policy."""

from roadstead.settings.base import Seconds, Section


class PreemptionSettings(Section, frozen=True, kw_only=True):
    enabled: bool = True
    # How long a pod must have run before it can be a victim.
    min_run_seconds: Seconds = 0
    # How long after its grace period a victim that is still there is given up on.
    victim_timeout_seconds: Seconds = 120
    # How long a pod whose eviction was refused is left alone.
    refusal_retry_seconds: Seconds = 30
