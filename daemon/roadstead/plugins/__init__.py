"""The plugin API, which the built-in plugins use too. Public and stable, as far as documented."""

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.columns import Array, Mask
from roadstead.cluster.node_state import NodeState as Node
from roadstead.cluster.state import Cluster
from roadstead.cluster.table import Nodes
from roadstead.model.pod import Pod
from roadstead.plugins._base import Filter, Reads, Scorer, UnschedulableError

__all__ = [
    "Array",
    "Change",
    "Cluster",
    "Filter",
    "Mask",
    "Node",
    "Nodes",
    "Pod",
    "Reads",
    "Scorer",
    "Topic",
    "UnschedulableError",
]
