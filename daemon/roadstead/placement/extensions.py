"""What built-in plugins can do beyond the public API."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from roadstead.plugins import Array, Mask, Node, Nodes, Pod
from roadstead.queueing.hints import Waiters

StateT = TypeVar("StateT")


class Assigner(ABC, Generic[StateT]):
    """Picks things on the chosen node, such as devices. Scorers come after filters, and overrule them."""

    @abstractmethod
    def assign(self, state: StateT, placed: Pod, node: Node) -> Pod:
        """The placed pod with its picks. They take effect when it is claimed, through that pod."""


class KnowsHolders(ABC, Generic[StateT]):
    """A filter for something that requests do not show, which can tell preemption who has it."""

    @abstractmethod
    def holders(self, state: StateT, node: Node) -> list[Pod]:
        """The pods that hold what the pod could use on this node, wherever they run."""

    @abstractmethod
    def looks_beyond_nodes(self) -> bool:
        """Whether any holder may run on another node."""


class IndexesWaiters(ABC):
    """A filter with a better index of its parked pods than their groups."""

    @abstractmethod
    def waiters(self) -> Waiters: ...


class SeesClaims:
    """A filter that allows for claims itself. For the others, claimants are put on the node on trial."""


class FollowsResources(ABC, Generic[StateT]):
    """A filter that mostly agrees with NodeResourcesFit, which lets preemption rely on that alone."""

    @abstractmethod
    def departs(self, state: StateT, nodes: Nodes) -> Mask:
        """The nodes where, with any of their pods gone, it might refuse what NodeResourcesFit accepts."""


class Estimator(ABC, Generic[StateT]):
    """A scorer with a quick upper bound, which lets a pod of a rare shape skip scoring most nodes exactly."""

    # Far above what single precision can lose on a score of up to 100, and far below one point.
    MARGIN = 0.001

    @abstractmethod
    def ceiling(self, state: StateT) -> Array | None:
        """In a new array: at least the score where the pod fits, and nearly always equal to it."""


class ReadsLoads:
    """A plugin that reads only what a node's pods hold, so their status does not outdate its results."""


class ForSpecialPods:
    """A plugin that skips each pod without host ports, volumes, claims, node features or node rules.

    While a device class serves an extended resource, every pod counts as special.
    """


class PreparesByShape:
    """Its `prepare` reads only the pod's shape, the Node objects and the levels of the claims."""


class ShownOnlyIfUsed:
    """A scorer that is left out of the scores of a pod that it skips."""


class DependsOnArgs(ABC):
    """One of a plugin's classes, which is left out if the arguments give it nothing to do."""

    @abstractmethod
    def is_needed(self) -> bool: ...
