"""The two kinds of plugin. Each has an array form and a per-node form, and a subclass needs only one."""

from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
from msgspec import Struct

from roadstead.cluster.changes import NODE_TOPICS, POD_TOPICS, Change
from roadstead.cluster.columns import Array, Mask, Rows
from roadstead.cluster.node_state import NodeState
from roadstead.cluster.state import Cluster
from roadstead.cluster.table import Nodes, NodeTable
from roadstead.model.pod import Pod

StateT = TypeVar("StateT")


class Reads(Enum):
    """What a result for one node depends on, besides the state that `prepare` gave.

    Either of the first two is a promise that lets results be cached and shared by pods with equal
    states, which must then be hashable, and that gives a filter exact hints for nothing.
    """

    NODE = auto()
    NODE_AND_PODS = auto()
    CLUSTER = auto()


class UnschedulableError(Exception):
    """Raised by a filter's `prepare` when no node can do. The text is the reason that users see."""


class NoArgs(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class OwnNodes(Nodes):
    """Nodes for one plugin. Its rows are listed, which makes each array a copy. Its columns are its own."""

    __slots__ = ("_owner",)

    def __init__(self, table: NodeTable, rows: Rows, owner: object) -> None:
        super().__init__(table, np.arange(len(table.states)) if isinstance(rows, slice) else rows)
        self._owner = owner

    def where(self, mask: Mask) -> Nodes:
        return OwnNodes(self.table, super().where(mask).rows, self._owner)

    def column(self, key: Hashable, read: Callable[[NodeState], float]) -> Array:
        return super().column((id(self._owner), key), read)


class Plugin(Generic[StateT]):
    name: ClassVar[str]
    reads: ClassVar[Reads] = Reads.CLUSTER
    # The type that the configuration's `args` are checked against and converted to.
    Args: ClassVar[type] = NoArgs

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __init__(self, cluster: Cluster, args: Any) -> None:
        self.cluster = cluster
        self.args = args

    def prepare(self, pod: Pod) -> StateT | None:
        """What the other methods need to know of the pod, or None to skip it. By default, the pod."""
        return cast(StateT, pod)

    def _only(self, node: NodeState) -> Nodes:
        nodes = Nodes(self.cluster.table, np.array([node.row]))
        return nodes if is_built_in(type(self)) else self._own(nodes)

    def _own(self, nodes: Nodes) -> Nodes:
        return OwnNodes(nodes.table, nodes.rows, self)

    def _overrides(self, base: type, method: str) -> bool:
        return getattr(type(self), method) is not getattr(base, method)


class Filter(Plugin[StateT]):
    # The changes that `hint` is asked about. None is all that the filter reads.
    topics: ClassVar[frozenset[str] | None] = None
    # The reasons that no eviction can cure. All are, for a filter that reads only the node.
    incurable: ClassVar[frozenset[str]] = frozenset()

    def filter(self, state: StateT, nodes: Nodes) -> Iterable[tuple[str, Mask]]:
        """Each reason for refusing, with the nodes that it applies to."""
        if not self._overrides(Filter, "filter_node"):
            raise NotImplementedError("a filter needs `filter` or `filter_node`")
        codes: dict[str | None, int] = {None: 0}
        given = (checked_reason(self.filter_node(state, node)) for node in nodes)
        coded = np.array([codes.setdefault(reason, len(codes)) for reason in given], dtype=np.intp)
        return [(reason, coded == codes[reason]) for reason in sorted(filter(None, codes))]

    def filter_node(self, state: StateT, node: NodeState) -> str | None:
        """A reason for refusing this node, or None."""
        return next((reason for reason, refused in self.filter(state, self._only(node)) if refused[0]), None)

    def hint(self, pod: Pod, change: Change) -> bool:
        """Whether the change may help a pod that this filter refused. When in doubt, say yes."""
        if self.reads is Reads.CLUSTER or (state := self.prepare(pod)) is None:
            return True
        node = self.cluster.nodes.get(change.node_name)
        if node is None:
            return False
        if self.reads is Reads.NODE_AND_PODS:
            return self.filter_node(state, node) is None or self._has_victims(pod, node)
        return self.filter_node(state, node) is None and not self._passed_before(state, change)

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        """Whether a change to the refused pod's own spec, labels or annotations may help it."""
        if self.reads is Reads.CLUSTER or old.priority != new.priority:
            return True
        return self.prepare(old) != self.prepare(new)

    def hint_group(self, pod: Pod) -> Hashable:
        """Pods with equal groups get the same answer from `hint`, so only one of them is asked about."""
        if self.reads is Reads.CLUSTER:
            return pod.key if self._overrides(Filter, "hint") else None
        return self.prepare(pod), pod.priority

    def _subscriptions(self) -> frozenset[str] | None:
        if self.topics is not None or self.reads is Reads.CLUSTER:
            return self.topics
        return NODE_TOPICS if self.reads is Reads.NODE else NODE_TOPICS | POD_TOPICS

    def _is_curable(self, reason: str) -> bool:
        return reason not in self.incurable

    def _has_victims(self, pod: Pod, node: NodeState) -> bool:
        if not self.cluster.has_pods_below(pod.priority):
            return False
        return any(other.priority < pod.priority for other in node.pods.values())

    def _passed_before(self, state: StateT, change: Change) -> bool:
        # The old version has no row, so only the per-node form can judge it.
        if (
            change.old is None
            or change.topic not in NODE_TOPICS
            or not self._overrides(Filter, "filter_node")
        ):
            return False
        return self.filter_node(state, NodeState(change.node_name, change.old)) is None


class Scorer(Plugin[StateT]):
    # A raw score is any integer, and is scaled between the candidates' extremes. Others are 0 to 100.
    raw: ClassVar[bool] = False
    # Defaults for the configuration's settings of the same names.
    weight: ClassVar[int] = 1
    front: ClassVar[bool] = False
    cuts: ClassVar[tuple[int, int, int] | None] = None
    # What every node scores when `prepare` skips the pod.
    skipped_score: ClassVar[int] = 0

    def score(self, state: StateT, nodes: Nodes) -> Array:
        """A whole number for each node. With a caching promise, that includes nodes the pod does not fit."""
        if not self._overrides(Scorer, "score_node"):
            raise NotImplementedError("a scorer needs `score` or `score_node`")
        return np.array([self.score_node(state, node) for node in nodes], dtype=np.float64)

    def score_node(self, state: StateT, node: NodeState) -> int:
        return int(self.score(state, self._only(node))[0])

    def normalize(self, state: StateT, scores: Array, nodes: Nodes) -> Array:
        """Turns the scores of all the nodes that the pod fits into final ones, in a new array."""
        return scores


def is_built_in(plugin: type) -> bool:
    return plugin.__module__.startswith("roadstead.")


def checked_reason(reason: object) -> str | None:
    """True and False are refused, because either could be taken to mean that the node passes."""
    if reason is not None and not isinstance(reason, str):
        raise TypeError(f"a reason for refusing must be text, or None to accept, not {type(reason).__name__}")
    return str(reason) if reason else None
