"""How a part of the engine with state of its own joins in the engine's steps."""

from collections.abc import Iterable
from typing import Any, ClassVar

from roadstead.cluster.changes import Change
from roadstead.cluster.clock import Deadline
from roadstead.cluster.signals import Signal
from roadstead.model.pod import Pod
from roadstead.samples import Sample
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Evict
from roadstead_schemas.events import Refused
from roadstead_schemas.meta import Object


class Controller:
    """The engine calls only the methods that a subclass overrides.

    Only `act` may issue decisions. Recovery never calls it, but passes what it issued to `adopt`, so
    each decision's effect on the state belongs in one method that both of them call.
    """

    # Names its part of a snapshot, so it never changes.
    name: ClassVar[str]
    # The changes that `cluster_changed` is called with. None is all that hints see.
    topics: ClassVar[frozenset[str] | None] = None

    def check(self, manifest: Object) -> None:
        """Raise InvalidFieldError to reject an object other than a pod or node, before it is stored."""

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Any pod came, changed or went. A pod that finished goes in a last version with that phase."""

    def cluster_changed(self, change: Change) -> None:
        """Called outside plans."""

    def signalled(self, signal: Signal) -> None:
        """Called outside plans."""

    def disowns(self, eviction: Evict) -> bool:
        """Whether the eviction is one of ours that has lost its purpose, and so is not repeated."""
        return False

    def refused(self, refusal: Refused) -> None:
        """Undo the decision if it is one of ours and is not confirmed."""

    def deadline(self) -> Deadline | None:
        """When `act` is next wanted, on the clock's `now_ms`. It is asked often, so it must be cheap."""
        return None

    def act(self) -> None:
        """Called at the start of a cycle once the deadline has come. It must move the deadline on."""

    def repeat(self) -> None:
        """A relist has ended: issue again what is still needed and is not confirmed."""

    def adopt(self, decision: Decision) -> None:
        """Take a recorded decision as a fact."""

    def save(self) -> Any:
        """All that affects decisions, in a form that msgspec encodes and that nothing mutates later."""

    def load(self, saved: Any) -> None:
        """The reverse, once all objects are back. `saved` is ready for `msgspec.convert`."""

    def samples(self) -> Iterable[Sample]:
        return ()
