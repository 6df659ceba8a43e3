"""What every part of migration works with."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from roadstead.cluster.clock import Clock
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.signals import ClaimDisturbed
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.placement.placer import Placer
from roadstead.preemption.ledger import EvictionLedger
from roadstead.settings.migration import MigrationSettings

# The name of a pod or workload that lacks only nodes, and the pods that must be placed together.
Waiter = tuple[str, Sequence[Pod]]


@dataclass(frozen=True, slots=True)
class MigrationContext:
    settings: MigrationSettings
    cluster: Cluster
    # As last announced, whatever a plan is trying.
    pods: Mapping[str, Pod]
    ledger: EvictionLedger
    outbox: Outbox
    clock: Clock
    placer_for: Callable[[Pod], Placer]
    is_ours: Callable[[Pod], bool]
    # The workloads that lack only nodes, best first, or the one of this name.
    waiting_gangs: Callable[[str | None], Iterable[Waiter]]
    # A running pod as its replacement would have to be placed, or None if that might not get quota.
    successor_of: Callable[[Pod], Pod | None]

    def wake(self, key: str, owner: str = "") -> None:
        """Have the waiting pod with this key try again."""
        if key:
            self.cluster.changes.append(ClaimDisturbed(key, owner))

    def after(self, seconds: float) -> int:
        return self.clock.now_ms + round(seconds * 1000)
