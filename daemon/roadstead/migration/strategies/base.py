"""What a strategy is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from roadstead.cluster.columns import Mask
from roadstead.cluster.node_state import NodeState
from roadstead.migration.context import MigrationContext
from roadstead.migration.destinations import Destinations
from roadstead.migration.survey import Survey
from roadstead.model.pod import Pod
from roadstead.settings.migration import LoadSettings, StrategySettings

SettingsT = TypeVar("SettingsT", bound=StrategySettings | LoadSettings)


class Strategy(ABC, Generic[SettingsT]):
    # Its key in the settings. Decisions and snapshots carry it, so it never changes.
    name: ClassVar[str]
    # An urgent strategy mends a broken rule, and may move a pod that has only just been moved.
    urgent: ClassVar[bool] = False

    def __init__(self, context: MigrationContext, settings: SettingsT) -> None:
        self.context = context
        self.cluster = context.cluster
        self.nodes = context.cluster.table.everything
        self.settings = settings
        self.dry_run = settings.dry_run
        # For a strategy that acts only on what it has seen several rounds in a row.
        self.streaks: dict[str, int] = {}

    @abstractmethod
    def propose(self, survey: Survey) -> None: ...

    @abstractmethod
    def cures(self, pod: Pod) -> Mask | None:
        """The nodes where the pod would have no reason to move, or None if it has none where it is.

        It is asked again just before the eviction.
        """

    def is_counting(self) -> bool:
        """Whether a later round may differ from this one although nothing changes."""
        return False

    def uncordoned(self) -> Mask:
        return Destinations(self.context).uncordoned()

    def by_name(self, chosen: Mask) -> list[NodeState]:
        states = self.cluster.table.states
        return sorted((states[row] for row in np.flatnonzero(chosen).tolist()), key=lambda node: node.name)
