"""What differs from one kind of quota tree to another. All else in this package is shared."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Clock
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.quota.amounts import Flavors
from roadstead.quota.books import Leaf, Tree
from roadstead.quota.verdicts import Verdict
from roadstead.quota.workload import Rank, Terms, Ticket, Workload
from roadstead.settings import Settings
from roadstead_schemas.meta import Object

if TYPE_CHECKING:
    from roadstead.quota.desk import Desk
    from roadstead.quota.planner import Planner

Service = Generator[Rank, None, None]


class Surroundings(NamedTuple):
    settings: Settings
    objects: Objects
    pods: Mapping[str, Pod]
    clock: Clock
    # Whether a pending pod is this scheduler's to place.
    takes: Callable[[Pod], bool]
    warn: Callable[[str], None]


class Impact(NamedTuple):
    """What a change to an object calls for."""

    # `configure` is called before anything more is decided.
    reconfigure: bool = False
    flush: bool = False
    # The workloads whose terms, and the pods whose tickets, may have changed.
    workloads: Iterable[str] = ()
    pods: Iterable[str] = ()


class Policy(ABC):
    """It keeps nothing that cannot be derived from the objects, so it needs no snapshot."""

    # Tickets and snapshots hold it, so it never changes.
    name: ClassVar[str]
    # The kinds of object that `impact_of` is asked about.
    kinds: ClassVar[frozenset[str]] = frozenset()
    # The reasons that it gives for preempting.
    reasons: ClassVar[frozenset[str]] = frozenset()

    def check(self, manifest: Object) -> None:  # noqa: B027
        """Raise InvalidFieldError to reject an object before it is stored."""

    def impact_of(self, change: Change) -> Impact:
        return Impact()

    @abstractmethod
    def configure(self) -> list[Tree]:
        """New and empty trees, from the objects as they now are."""

    @abstractmethod
    def ticket_for(self, pod: Pod, gang: Ticket | None) -> Ticket | None:
        """The pod's ticket, if this policy owns it. `gang` is the one that it would have with no queue.

        Every version of every pod comes here, so saying no must be cheap.
        """

    def forget(self, pod: Pod) -> None:  # noqa: B027
        """The pod, which need not be this policy's, is gone."""

    @abstractmethod
    def terms_of(self, workload: Workload) -> Terms: ...

    @abstractmethod
    def role_of(self, pod: Pod, ticket: Ticket, terms: Terms) -> str:
        """The pod's pod set. All its pods get the same flavors, and may take each other's seats."""

    def workload_key(self, kind: str, name: str) -> str:
        """The key of the workload that a decision names."""
        return f"{kind}:{name}"

    def flavors_found(self, leaf: Leaf, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        """What to charge for a pod that runs without having been admitted."""
        return {}

    def constrain(self, pod: Pod, flavors: Flavors) -> Pod:
        """The pod as it has to be placed."""
        return pod

    @abstractmethod
    def verdict_on(self, workload: Workload, planner: "Planner") -> Verdict:
        """What an attempt would find now. It changes nothing, so explanations use it too."""

    @abstractmethod
    def serve(self, tree: Tree, desk: "Desk") -> Service:
        """Give the tree's waiting workloads their verdicts, in the policy's order, until it runs dry.

        Before each verdict it yields that workload's rank, with no plan open, and is resumed when
        nothing of a better rank waits elsewhere. It may be closed there instead.
        """
