"""What differs from one kind of quota tree to another: its arithmetic, its order and its victims."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import ClassVar, NamedTuple, Protocol, TypeVar

from roadstead.cluster.changes import Change
from roadstead.quota.planner import Planner
from roadstead.quota.preview import Preview
from roadstead.workloads.amounts import Pair
from roadstead.workloads.denials import Awaits
from roadstead.workloads.model import Rank, Workload
from roadstead.workloads.proposals import Ask, Result, SetFlavors
from roadstead.workloads.source import WorkloadSource
from roadstead.workloads.tree import Leaf, Tree
from roadstead_schemas.meta import Object

Service = Generator[Rank, None, None]
FoundT = TypeVar("FoundT")


class Turns(Protocol):
    """A cycle, as a policy serves its tree in it."""

    @property
    def blocks_admission(self) -> bool: ...

    def head(self, leaf: Leaf) -> Workload | None:
        """The workload that is next to be tried."""

    def take(self, leaf: Leaf) -> None:
        """Attempt the head, if there still is one, and commit the result."""

    def assess(self, workload: Workload, find: Callable[[], FoundT]) -> FoundT:
        """Part of an attempt that is made ahead of its turn, so that a bug there is laid to this workload."""

    def attempt(self, workload: Workload, find: Callable[[], Result]) -> Result:
        """Run `find`, and refuse victims that the workload may not take. Nothing is decided yet."""

    def commit(self, workload: Workload, result: Result) -> None:
        """For a head. Unless it is admitted, it is in flight until the cycle finishes."""


class Impact(NamedTuple):
    """What a change to an object calls for."""

    # `configure` is called before anything more is decided.
    reconfigure: bool = False
    # One whose labels have changed.
    namespace: str = ""
    # The workloads whose specs, and the pods whose refs, may have changed.
    workloads: Iterable[str] = ()
    pods: Iterable[str] = ()


class Policy(WorkloadSource):
    """It keeps nothing that cannot be derived from the objects, so it needs no snapshot."""

    # The kinds of object that `impact_of` is asked about.
    kinds: ClassVar[frozenset[str]] = frozenset()
    # The reasons that it gives for preempting.
    reasons: ClassVar[frozenset[str]] = frozenset()

    def check(self, manifest: Object) -> None:
        """Raise InvalidFieldError to reject an object before it is stored."""

    def impact_of(self, change: Change) -> Impact:
        return Impact()

    @abstractmethod
    def configure(self) -> list[Tree]:
        """New and empty trees, from the objects as they now are."""

    @abstractmethod
    def attempt(self, workload: Workload, planner: Planner) -> Result:
        """What could be done for the workload now. Nothing is decided yet."""

    def flavor_choices(self, ask: Ask) -> list[SetFlavors]:
        """Those that it could be admitted with once there is room."""
        return [{name: {} for name in ask.sets}]

    def has_better_share(self, workload: Workload, rival: Workload, planner: Planner) -> bool:
        """Whether past usage puts it before this other workload of its tree."""
        own, other = workload.leaf, rival.leaf
        assert own is not None
        assert other is not None
        apart = (
            pair for pair in zip(own.path[::-1], other.path[::-1], strict=False) if pair[0] is not pair[1]
        )
        past_share = planner.cache.past_share
        return next((past_share(own, ours) < past_share(other, theirs) for ours, theirs in apart), False)

    def is_within_limits(self, workload: Workload) -> bool:
        """Whether an admitted workload keeps to the policy's limits beyond the quota tree."""
        return True

    def reach(
        self, leaf: Leaf, priority: int, awaits: Awaits, pairs: Sequence[Pair], planner: Planner
    ) -> list[float] | None:
        """At least as much of each pair as an attempt could now get in this way. None is nothing at all."""
        return [leaf.available(pair) for pair in pairs] if awaits is Awaits.QUOTA else None

    def preview(self, tree: Tree, planner: Planner) -> Preview:
        """The order of `serve`, for those who only ask."""
        return Preview(planner, self.flavor_choices)

    @abstractmethod
    def serve(self, tree: Tree, turns: Turns, planner: Planner) -> Service:
        """Give the tree's heads their turns, in the policy's order, until it runs dry.

        Before each turn it yields that workload's rank, with no plan open, and is resumed when
        nothing of a better rank waits elsewhere. It may be closed there instead.
        """
