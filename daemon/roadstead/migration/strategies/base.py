"""What a strategy is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.context import MigrationContext
from roadstead.migration.destinations import Destinations
from roadstead.migration.measure import Gauge, Term
from roadstead.migration.scope import Scope
from roadstead.migration.turn import Aim, Turn
from roadstead.model.pod import Pod
from roadstead.settings.migration import LoadSettings, ScopedSettings

SettingsT = TypeVar("SettingsT", bound=ScopedSettings | LoadSettings)


class Strategy(ABC, Generic[SettingsT]):
    # Its key in the settings. Decisions and snapshots carry it, so it never changes.
    name: ClassVar[str]
    # The term of the measure that its moves lower, unless they lower an earlier one.
    term: ClassVar[Term]
    urgent: ClassVar[bool] = False

    def __init__(self, context: MigrationContext, settings: SettingsT) -> None:
        self.context = context
        self.cluster = context.cluster
        self.nodes = context.cluster.table.everything
        self.settings = settings
        self.dry_run = settings.dry_run
        self.scope = Scope(context.cluster, settings.scope, f"migration.strategies.{self.name}.scope")
        self.aim = Aim(self.term, self.scope, self.urgent)
        # For a strategy that acts only on what it has seen several rounds in a row.
        self.streaks: dict[str, int] = {}

    @abstractmethod
    def propose(self, turn: Turn) -> None: ...

    @abstractmethod
    def cures(self, pod: Pod) -> Mask | None:
        """The nodes where the pod would be better off, or None if it has no reason to move.

        It is asked again just before the eviction.
        """

    def gauge(self) -> Gauge | None:
        """For its term, good for one round. None if it needs none: no later strategy can raise the term."""
        return None

    def is_counting(self) -> bool:
        """Whether a later round may differ from this one although nothing changes."""
        return False

    def uncordoned(self) -> Mask:
        return Destinations(self.context).uncordoned()

    def by_name(self, chosen: Mask) -> list[NodeState]:
        states = self.cluster.table.states
        return sorted((states[row] for row in np.flatnonzero(chosen).tolist()), key=lambda node: node.name)
