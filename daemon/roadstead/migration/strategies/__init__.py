"""Internal. The strategies that propose moves, in the order in which they get their turn."""

from collections.abc import Callable
from typing import Any

from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import Jobs
from roadstead.migration.strategies.base import Strategy
from roadstead.migration.strategies.load import LowNodeLoad
from roadstead.migration.strategies.neighbours import AntiAffinity, Duplicates
from roadstead.migration.strategies.node_rules import Drain, NodeAffinity, NodeTaints
from roadstead.migration.strategies.spread import TopologySpread
from roadstead.migration.strategies.utilization import HighNodeUtilization, LowNodeUtilization
from roadstead.migration.workloads import Workloads


def configured_strategies(context: MigrationContext, jobs: Jobs, workloads: Workloads) -> list[Strategy[Any]]:
    chosen = context.settings.strategies
    known: list[tuple[Any, Callable[[MigrationContext, Any], Strategy[Any]]]] = [
        (chosen.drain, Drain),
        (chosen.node_taints, NodeTaints),
        (chosen.node_affinity, NodeAffinity),
        (chosen.pod_anti_affinity, AntiAffinity),
        (chosen.topology_spread, TopologySpread),
        (chosen.duplicates, lambda context, settings: Duplicates(context, settings, workloads)),
        (chosen.low_node_load, lambda context, settings: LowNodeLoad(context, settings, jobs)),
        (chosen.low_node_utilization, LowNodeUtilization),
        (chosen.high_node_utilization, HighNodeUtilization),
    ]
    return [build(context, settings) for settings, build in known if settings is not None]
