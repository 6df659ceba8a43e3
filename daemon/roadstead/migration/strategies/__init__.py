"""Internal. The strategies that propose moves, in the order in which they get their turn."""

from collections.abc import Callable
from functools import partial
from typing import Any

from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import Jobs
from roadstead.migration.preferences import Preferences
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.strategies.load import LowNodeLoad
from roadstead.migration.strategies.neighbours import AntiAffinity, Duplicates
from roadstead.migration.strategies.node_rules import Drain, NodeAffinity, NodeTaints, PreferredNodeAffinity
from roadstead.migration.strategies.restarts import TooManyRestarts
from roadstead.migration.strategies.spread import TopologySpread
from roadstead.migration.strategies.utilization import HighNodeUtilization, LowNodeUtilization
from roadstead.migration.workloads import Workloads

URGENT = frozenset(each.name for each in (Drain, NodeTaints, NodeAffinity, AntiAffinity))


def configured_strategies(
    context: MigrationContext, jobs: Jobs, workloads: Workloads, preferences: Preferences
) -> list[Strategy[Any]]:
    chosen = context.settings.strategies
    known: list[tuple[Any, Callable[[MigrationContext, Any], Strategy[Any]]]] = [
        (chosen.drain, Drain),
        (chosen.node_taints, NodeTaints),
        (chosen.node_affinity, NodeAffinity),
        (chosen.pod_anti_affinity, AntiAffinity),
        (chosen.too_many_restarts, TooManyRestarts),
        (chosen.preferred_node_affinity, PreferredNodeAffinity),
        (chosen.topology_spread, partial(TopologySpread, preferences=preferences)),
        (chosen.duplicates, partial(Duplicates, workloads=workloads)),
        (chosen.low_node_load, partial(LowNodeLoad, jobs=jobs)),
        (chosen.low_node_utilization, LowNodeUtilization),
        (chosen.high_node_utilization, partial(HighNodeUtilization, jobs=jobs)),
    ]
    return [build(context, settings) for settings, build in known if settings is not None]
