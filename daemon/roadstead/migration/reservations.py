"""Room that a stand-in holds until one named pod, its heir, takes it."""

from msgspec import Struct
from msgspec.structs import replace

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.succession import HANDED_ON, HEIR_CHANGED
from roadstead.migration.context import Context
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


def stand_in(pod: Pod, key: str, node_name: str = "", devices: tuple[int, ...] = ()) -> Pod:
    return replace(pod, key=key, node_name=node_name, devices=devices, volumes=())


class SavedReservation(Struct, frozen=True):
    key: str
    manifest: pods.Pod
    node: str
    devices: tuple[int, ...]
    heir: str | None
    claimed: bool


class Reservations:
    """A reservation outlives its heir's Bind, so that it gets the room back if that is refused."""

    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._pods = context.pods
        self._wake = context.wake
        self.held: dict[str, Claim] = {}
        self._by_heir: dict[str, str] = {}

    def hold(self, placed: Pod, heir: str | None = None) -> None:
        """In place of any reservation with the same key."""
        self._forget(placed.key)
        self.held[placed.key] = Claim(ClaimKind.RESERVATION, placed, heir)
        if heir is not None:
            self._by_heir[heir] = placed.key
        self._follow_heir(placed.key)

    def bequeath(self, key: str, heir: str | None) -> None:
        if key in self.held:
            self.hold(self.held[key].pod, heir)
            self._announce(HEIR_CHANGED, key, None)

    def hand_on(self, evicted: Pod) -> None:
        """From now on the pod's reservation holds its quota too."""
        if (key := reservation_key(evicted.key)) in self.held:
            self._announce(HANDED_ON, key, evicted)

    def free(self, key: str) -> None:
        self._forget(key)
        self.lift(key)

    def lift(self, key: str) -> None:
        """Take the claim away, as a plan does to see what its heir would."""
        if key in self._cluster.claims:
            self._cluster.release(key)

    def cluster_changed(self, change: Change) -> None:
        if change.topic is Topic.POD_ADDED or change.topic is Topic.POD_DELETED:
            pod: Pod = change.new or change.old
            # An heir that only stands in for a gang's future pod gives its room to that pod, not back.
            if pod.key in self._by_heir and pod.key in self._pods:
                self._follow_heir(self._by_heir[pod.key])
        # Hints see the room as taken, so they would leave its heir asleep.
        node = self._cluster.claimed_nodes.get(change.node_name)
        if node is not None and change.topic in WAKING_TOPICS:
            for heir in sorted(claim.heir for claim in node.claims.values() if claim.heir):
                self._wake(heir)

    def save(self) -> list[SavedReservation]:
        claims = self._cluster.claims
        return [
            SavedReservation(key, pod.on("").manifest, pod.node_name, pod.devices, claim.heir, key in claims)
            for key, claim in sorted(self.held.items())
            for pod in [claim.pod]
        ]

    def load(self, saved: list[SavedReservation]) -> None:
        parser = PodParser(self._cluster.objects)
        for each in saved:
            pod = parser.parse(each.key, each.manifest, fill_defaults=False)
            claim = Claim(ClaimKind.RESERVATION, stand_in(pod, each.key, each.node, each.devices), each.heir)
            self.held[each.key] = claim
            if each.heir is not None:
                self._by_heir[each.heir] = each.key
            if each.claimed:
                self._cluster.claim(claim)

    def _announce(self, topic: str, key: str, old: Pod | None) -> None:
        room = self.held[key].pod
        self._cluster.changes.append(Change(topic, room.node_name, old, room))

    def _follow_heir(self, key: str) -> None:
        claim = self.held[key]
        heir = self._cluster.placed.get(claim.heir or "")
        if heir is None:
            self._cluster.claim(claim)
        else:
            self.held[key] = replace(claim, pod=stand_in(heir, key, heir.node_name, heir.devices))
            self.lift(key)

    def _forget(self, key: str) -> None:
        claim = self.held.pop(key, None)
        if claim is not None and claim.heir is not None:
            del self._by_heir[claim.heir]
