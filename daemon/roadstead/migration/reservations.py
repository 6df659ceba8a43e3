"""Room that a placeholder holds until one named pod, its beneficiary, takes it."""

from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.signals import Moved
from roadstead.migration.context import MigrationContext
from roadstead.model.allocations import NO_ALLOCATIONS, Allocations
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.preemption.nominations import WAKING_TOPICS
from roadstead_schemas import pods


def reservation_key(pod_key: str) -> str:
    """For the room that a moved pod goes to. No real pod has a second slash in its key."""
    return f"{pod_key}/reserved"


def hold_key(pod_key: str) -> str:
    """For the room that moves free for a waiting pod."""
    return f"{pod_key}/held"


def reservable(allocations: Allocations) -> Allocations:
    """Volumes are chosen only when the beneficiary is placed."""
    return replace(allocations, volumes=())


def placeholder(pod: Pod, key: str, node_name: str = "", allocations: Allocations = NO_ALLOCATIONS) -> Pod:
    return replace(pod.on(node_name, reservable(allocations)), key=key)


class SavedReservation(Struct, frozen=True):
    key: str
    manifest: pods.Pod
    node: str
    allocations: Allocations
    beneficiary: str | None
    claimed: bool


class Reservations:
    """A reservation outlives its beneficiary's Bind, so that it gets the room back if that is refused."""

    def __init__(self, context: MigrationContext) -> None:
        self._cluster = context.cluster
        self._pods = context.pods
        self._wake = context.wake
        self.held: dict[str, Claim] = {}
        self._by_beneficiary: dict[str, str] = {}

    def hold(self, placed: Pod, beneficiary: str | None = None, owner: str = "") -> None:
        """In place of any reservation with the same key."""
        self._forget(placed.key)
        self.held[placed.key] = Claim(ClaimKind.RESERVATION, placed, owner, beneficiary)
        if beneficiary is not None:
            self._by_beneficiary[beneficiary] = placed.key
        self._follow_beneficiary(placed.key)

    def set_beneficiary(self, key: str, beneficiary: str | None) -> None:
        if key in self.held:
            self.hold(self.held[key].pod, beneficiary)

    def hand_on(self, evicted: Pod) -> None:
        """From now on the pod's reservation holds its quota too."""
        if (key := reservation_key(evicted.key)) in self.held:
            self._cluster.changes.append(Moved(evicted, key))

    def free(self, key: str) -> None:
        self._forget(key)
        self.lift(key)

    def lift(self, key: str) -> None:
        """Take the claim away, as a plan does to see what its beneficiary would."""
        if key in self._cluster.claims:
            self._cluster.release(key)

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.POD_ADDED or change.topic is Topic.POD_DELETED:
            pod: Pod = change.new or change.old
            # A beneficiary that only stands in for a gang's future pod gives its room to that pod, not back.
            if (
                pod.key in self._by_beneficiary
                and pod.key in self._pods
                and not self._cluster.has_lost_its_room(pod)
            ):
                self._follow_beneficiary(self._by_beneficiary[pod.key])
        if change.topic in WAKING_TOPICS:
            self.wake_beneficiaries(change.node_name)

    def wake_beneficiaries(self, node_name: str) -> None:
        """Hints see their room as taken, and so would leave them asleep."""
        if (node := self._cluster.claimed_nodes.get(node_name)) is not None:
            for key, owner in sorted(
                (one.beneficiary, one.owner) for one in node.claims.values() if one.beneficiary
            ):
                self._wake(key, owner)

    def save(self) -> list[SavedReservation]:
        claims = self._cluster.claims
        return [
            SavedReservation(
                key, pod.on("").manifest, pod.node_name, pod.allocations, claim.beneficiary, key in claims
            )
            for key, claim in sorted(self.held.items())
            for pod in [claim.pod]
        ]

    def load(self, saved: list[SavedReservation], owners: dict[str, str]) -> None:
        """`owners` is by beneficiary."""
        parser = PodParser(self._cluster.objects)
        for one in saved:
            pod = placeholder(
                parser.parse(one.key, one.manifest, fill_defaults=False), one.key, one.node, one.allocations
            )
            claim = self.held[one.key] = Claim(
                ClaimKind.RESERVATION, pod, owners.get(one.beneficiary or "", ""), one.beneficiary
            )
            if one.beneficiary is not None:
                self._by_beneficiary[one.beneficiary] = one.key
            if one.claimed:
                self._cluster.claim(claim)

    def _follow_beneficiary(self, key: str) -> None:
        claim = self.held[key]
        beneficiary = self._cluster.placed.get(claim.beneficiary or "")
        if beneficiary is None:
            # Whatever else changes, the quota that it has been left stays with it.
            standing = self._cluster.claims.get(key)
            self._cluster.claim(replace(claim, charge=standing and standing.charge))
        else:
            self.held[key] = replace(
                claim, pod=placeholder(beneficiary, key, beneficiary.node_name, beneficiary.allocations)
            )
            self.lift(key)

    def _forget(self, key: str) -> None:
        claim = self.held.pop(key, None)
        if claim is not None and claim.beneficiary is not None:
            del self._by_beneficiary[claim.beneficiary]
