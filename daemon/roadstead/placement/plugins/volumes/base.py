"""What the volume filters share: the ledger, and hints that go by claim."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, TypeVar

from roadstead.placement.extensions import ForSpecialPods, IndexesWaiters
from roadstead.placement.plugins.volumes.ledger import Multiset, VolumeLedger
from roadstead.placement.plugins.volumes.parsing import claims_of
from roadstead.plugins import Change, Cluster, Filter, Pod, UnschedulableError
from roadstead.queueing.hints import Waiters
from roadstead.wire import key_of

StateT = TypeVar("StateT")

# The claims whose pods a change may help, or ANY_CLAIM.
Helped = Iterable[str] | None
ANY_CLAIM = None


class VolumeFilter(IndexesWaiters, ForSpecialPods, Filter[StateT]):
    def __init__(self, cluster: Cluster, args: Any) -> None:
        super().__init__(cluster, args)
        self.ledger = VolumeLedger.of(cluster)

    @abstractmethod
    def claims_helped(self, change: Change) -> Helped: ...

    def hint(self, pod: Pod, change: Change) -> bool:
        helped = self.claims_helped(change)
        return helped is None or not set(helped).isdisjoint(claims_of(pod))

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return (old.spec.volumes, old.priority, old.uid) != (new.spec.volumes, new.priority, new.uid)

    def waiters(self) -> Waiters:
        return _WaitersByClaim(self)


class _WaitersByClaim:
    def __init__(self, plugin: VolumeFilter[Any]) -> None:
        self._plugin = plugin
        self._claims: dict[str, list[str]] = {}
        self._pods = Multiset[str]()

    def add(self, pod: Pod) -> None:
        self._claims[pod.key] = claims_of(pod)
        for claim in self._claims[pod.key]:
            self._pods.count(claim, pod.key, 1)

    def remove(self, key: str) -> None:
        for claim in self._claims.pop(key):
            self._pods.count(claim, key, -1)

    def helped_by(self, change: Change) -> Iterable[str]:
        helped = self._plugin.claims_helped(change)
        return self._claims if helped is None else [key for claim in helped for key in self._pods[claim]]


def changed_key(change: Change) -> str:
    return key_of(change.new or change.old)


def not_found(kind: str, key: str) -> UnschedulableError:
    return UnschedulableError(f'{kind.lower()} "{key.rpartition("/")[2]}" not found')
