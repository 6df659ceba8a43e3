"""Pods that strategies leave alone for now, and the nodes that they do not send a pod back to."""

from msgspec import Struct

from roadstead.cluster.columns import Mask
from roadstead.migration.context import MigrationContext
from roadstead.model.pod import Pod

_ROUNDS_AFTER_FAILURE = 3
_MAX_LAPSES = 2
_MAX_DOUBLINGS = 16


class Cooldown(Struct, frozen=True, array_like=True, gc=False):
    until_ms: int
    # The cluster's generation when the pod was moved. None after a move that failed.
    generation: int | None
    # How often room was made for the pod, and it did not take that.
    lapses: int = 0


class Cooldowns:
    """The measure keeps moves from undoing each other. This keeps them from chasing other pods' load.

    A moved pod is not moved again for balance until the cluster changes for some other reason. While its
    workload stays the same, it rests twice as long after each move, and is not sent back to where it was.
    """

    def __init__(self, context: MigrationContext) -> None:
        self._context = context
        self.by_pod: dict[str, Cooldown] = {}
        # It grows with each change that no move has caused.
        self.generation = 0
        # By workload and pod, the nodes that the pod and those that it replaced were moved from.
        self.left: dict[str, dict[str, tuple[str, ...]]] = {}

    def left_by(self, pod: Pod) -> tuple[str, ...]:
        return self.left.get(pod.controller_key or pod.key, {}).get(pod.key, ())

    def onward(self, pod: Pod, nodes: Mask) -> Mask:
        """These nodes, without those that it has left."""
        known, nodes = self._context.cluster.nodes, nodes.copy()
        nodes[[known[name].row for name in self.left_by(pod) if name in known]] = False
        return nodes

    def after_move(self, key: str, workload: str | None, left: tuple[str, ...]) -> None:
        rest_seconds = self._context.settings.rest_seconds * 2 ** min(max(len(left) - 1, 0), _MAX_DOUBLINGS)
        self.by_pod[key] = Cooldown(self._context.after(rest_seconds), self.generation)
        if left:
            self.left.setdefault(workload or key, {})[key] = left

    def pod_went(self, pod: Pod) -> None:
        self.by_pod.pop(pod.key, None)
        workload = pod.controller_key or pod.key
        if self.left.get(workload, {}).pop(pod.key, None) and not self.left[workload]:
            del self.left[workload]

    def workload_changed(self, pod: Pod) -> None:
        """This pod came or went for some other reason than a move."""
        self.generation += 1
        self.left.pop(pod.controller_key or pod.key, None)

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
