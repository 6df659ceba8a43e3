"""Pods that strategies leave alone for now, which is why moves come to an end."""

from msgspec import Struct

from roadstead.migration.context import MigrationContext

_ROUNDS_AFTER_FAILURE = 3
_MAX_LAPSES = 2


class Cooldown(Struct, frozen=True, array_like=True, gc=False):
    until_ms: int
    # The cluster's generation when the pod was moved. None after a move that failed.
    generation: int | None
    # How often room was made for the pod, and it did not take that.
    lapses: int = 0


class Cooldowns:
    """A moved pod is not moved again for balance until the cluster changes for some other reason.

    So strategies that disagree cannot pass it back and forth.
    """

    def __init__(self, context: MigrationContext) -> None:
        self._context = context
        self.by_pod: dict[str, Cooldown] = {}
        # It grows with each change that no move has caused.
        self.generation = 0

    def after_move(self, key: str) -> None:
        self.by_pod[key] = Cooldown(self._context.after(self._context.settings.rest_seconds), self.generation)

    def after_failure(self, key: str, *, lapsed: bool = False) -> None:
        if key in self._context.pods:
            lapses = lapsed + (self.by_pod[key].lapses if key in self.by_pod else 0)
            pause_seconds = _ROUNDS_AFTER_FAILURE * self._context.settings.interval_seconds
            self.by_pod[key] = Cooldown(self._context.after(pause_seconds), None, lapses)

    def is_past_help(self, key: str) -> bool:
        """Something that moves cannot cure, such as an extender, keeps this waiting pod off its node."""
        return key in self.by_pod and self.by_pod[key].lapses >= _MAX_LAPSES

    def is_cooling_down(self, key: str, *, urgent: bool) -> bool:
        cooldown = self.by_pod.get(key)
        if cooldown is None or (urgent and cooldown.generation is not None):
            return False
        return cooldown.until_ms > self._context.clock.now_ms or cooldown.generation == self.generation
