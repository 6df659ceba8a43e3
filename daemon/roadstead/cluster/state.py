"""The cluster: the only place where nodes, placed pods and claims change."""

from collections import Counter
from collections.abc import Callable, Collection
from typing import Protocol, TypeVar, cast

from msgspec.structs import replace

from roadstead.cluster.changes import NODE_CORDONED, Change, Topic, node_topics, pod_topics
from roadstead.cluster.claims import ABOVE_ALL_CLAIMS, Charge, Claim, ClaimKind
from roadstead.cluster.gpu_mix import GpuMix
from roadstead.cluster.node_state import ABSENT, NodeState
from roadstead.cluster.plan import Plan
from roadstead.cluster.signals import Event
from roadstead.cluster.table import NodeTable
from roadstead.model.node import Node
from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead.model.quantity import Amounts
from roadstead.model.shape import LOWEST_PRIORITY

# Looking a member up on its enum is slow.
_BINDING = ClaimKind.BINDING


class PodIndex(Protocol):
    """An index of the pods on present nodes. It is told of trials and of their undoing alike.

    When a node's row changes, its pods are taken out of the old row and put into the new. It is not
    told of a version that changes only status or annotations.
    """

    def count(self, pod: Pod, node: NodeState, sign: int) -> None: ...


IndexT = TypeVar("IndexT", bound=PodIndex)


class ChargeIndex(Protocol):
    """Counts the quota that claims hold. It is told of trials and of their undoing alike."""

    def count_claim(self, claim: Claim, charge: Charge, sign: int) -> None: ...


class HoldIndex(Protocol):
    """Counts the resource claims' devices that are held for pods. It is told of trials too."""

    def count_hold(self, claim: Claim, sign: int) -> None: ...


class Cluster:
    def __init__(self) -> None:
        self.table = NodeTable()
        self.objects = Objects()
        self.gpu_mix = GpuMix()
        self.nodes: dict[str, NodeState] = {}
        self.absent_nodes: dict[str, NodeState] = {}
        # Pods that are bound, or whose Bind is not confirmed yet.
        self.placed: dict[str, Pod] = {}
        self.placed_priorities: Counter[int] = Counter()
        self.claims: dict[str, Claim] = {}
        # Indexes of the claims that are not bindings.
        self.claim_levels: Counter[int] = Counter()
        self._preemptor_priorities: Counter[int] = Counter()
        self.claimed_nodes: dict[str, NodeState] = {}
        self.claims_with_anti_affinity = 0
        self._by_beneficiary: dict[str, set[str]] = {}
        # What has happened since the engine last offered it to the waiting pods.
        self.changes: list[Event] = []
        self.indexes: list[PodIndex] = []
        self.charge_indexes: list[ChargeIndex] = []
        self.hold_indexes: list[HoldIndex] = []
        # On how many nodes a device class serves each extended resource.
        self.served: Counter[str] = Counter()
        self.unreadable_pods = 0
        self._plans: list[Plan] = []

    def index_of(self, kind: Callable[["Cluster"], IndexT]) -> IndexT:
        """The one index of this class. The first call makes it, and must come before any pod does."""
        for index in self.indexes:
            if type(index) is kind:
                return cast(IndexT, index)
        self.indexes.append(made := kind(self))
        return made

    def plan(self) -> Plan:
        return Plan(self._plans, self.changes)

    @property
    def is_planning(self) -> bool:
        return bool(self._plans)

    @property
    def effort(self) -> int:
        """It grows with each pod or claim that comes or goes, on trial or for real, whatever is cached."""
        return self.table.loads.end

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Lets state that is kept elsewhere take part in the open plan, if there is one."""
        if self._plans:
            self._plans[-1].undo.append(undo)

    def find(self, node_name: str) -> NodeState | None:
        """The node's state, if it is present or anything is held on it."""
        return self.nodes.get(node_name) or self.absent_nodes.get(node_name)

    def state_of(self, node_name: str) -> NodeState:
        """The node's state, whether it is present or not."""
        state = self.find(node_name)
        if state is None:
            state = self.absent_nodes[node_name] = NodeState(node_name)
        return state

    def pods_on(self, node_name: str) -> Collection[Pod]:
        """Whether the node is present or not."""
        state = self.find(node_name)
        return state.pods.values() if state else ()

    def put_node(self, name: str, node: Node) -> None:
        if (state := self.nodes.get(name)) is None:
            state = self.nodes[name] = self.state_of(name)
            del self.absent_nodes[name]
            state.describe(node)
            self.table.append(state)
            self._count_all(state, 1)
            self.changes.append(Change(Topic.NODE_ADDED, name, None, node))
            return
        old, topics = state.node, list(node_topics(state.node, node))
        state.describe(node)
        if topics:
            self.table.note_edit(state)
        self.changes += [Change(topic, name, old, node) for topic in topics]

    def drop_node(self, name: str) -> None:
        """Its pods stay until they are deleted. Its claims are their owners' to release."""
        state, last = self.nodes.pop(name), self.table.states[-1]
        self.changes.append(Change(Topic.NODE_DELETED, name, state.node, None))
        self._count_all(state, -1)
        if last is not state:
            self._count_all(last, -1)
        self.table.remove(state)
        if last is not state:
            self._count_all(last, 1)
        state.describe()
        self.serve(state, {})
        self.absent_nodes[name] = state
        self._note_load(state)

    def serve(self, state: NodeState, amounts: Amounts) -> None:
        """Have device classes serve these extended resources, but for those that the node has itself."""
        own = state.node.allocatable
        served = {name: amount for name, amount in amounts.items() if not own.get(name)}
        if served == state.served:
            return
        self.served -= Counter(state.served.keys())
        self.served += Counter(served.keys())
        state.served = served
        state.describe(state.node)
        if state.row != ABSENT:
            self.table.note_edit(state)
            self.changes.append(Change(Topic.NODE_ALLOCATABLE, state.name, state.node, state.node))

    def touch(self, node_name: str) -> None:
        """Have columns redo this node, because something about its pods changed other than what they hold."""
        if (state := self.nodes.get(node_name)) is not None:
            self.table.touches.note(state.row)

    def count_unreadable(self, node_name: str, sign: int) -> None:
        state = self.state_of(node_name)
        state.unreadable += sign
        self.unreadable_pods += sign
        self.table.note_edit(state)
        self._note_load(state)
        if state.row != ABSENT:
            topic = NODE_CORDONED if state.unreadable else Topic.NODE_OTHER
            self.changes.append(Change(topic, node_name, state.node, state.node))

    def place(self, pod: Pod) -> None:
        """Count the pod on its node, in place of any other version of it."""
        old = self.placed.get(pod.key)
        if old is not None and not _holds_the_same(old, pod):
            self.remove(pod.key)
            old = None
        if old is None:
            self._add(pod)
            self.changes.append(Change(Topic.POD_ADDED, pod.node_name, None, pod))
            if self._plans:
                self.on_rollback(lambda: self._subtract(pod))
            return
        self._swap(old, pod)
        for topic in pod_topics(old, pod):
            self.changes.append(Change(topic, pod.node_name, old, pod))
        if self._plans:
            self.on_rollback(lambda: self._swap(pod, old))

    def remove(self, key: str) -> None:
        pod = self.placed[key]
        self._subtract(pod)
        self.changes.append(Change(Topic.POD_DELETED, pod.node_name, pod, None))
        if self._plans:
            self.on_rollback(lambda: self._add(pod))

    def claim(self, claim: Claim) -> None:
        """Hold room, in place of any other claim of the same pod."""
        old = self.claims.get(claim.pod.key)
        if old is not None and not _renews(old, claim):
            self.release(claim.pod.key)
        self._set_claim(claim.pod.key, claim)
        if claim.kind is _BINDING:
            self.place(claim.pod)

    def recharge(self, key: str, charge: Charge | None) -> None:
        """Change the quota that the claim holds, and nothing else."""
        self._set_claim(key, replace(self.claims[key], charge=charge))

    def release(self, key: str) -> None:
        """Give back all that the claim holds."""
        claim = self.claims[key]
        self._set_claim(key, None)
        if claim.kind is _BINDING:
            self.remove(key)
        else:
            self.changes.append(Change(Topic.POD_DELETED, claim.pod.node_name, claim.pod, None))

    def settle(self, pod: Pod) -> None:
        """The pod was seen bound. That ends its claim, and wins over it if the nodes differ."""
        claim = self.claims.get(pod.key)
        if claim is not None and claim.kind is _BINDING:
            self._set_claim(pod.key, None)
        elif claim is not None:
            self.release(pod.key)
        self.place(pod)

    def has_lost_its_room(self, pod: Pod) -> bool:
        """For a pod whose Bind is undone: whether a preemptor has been promised that room meanwhile."""
        node = None if pod.key in self.placed else self.claimed_nodes.get(pod.node_name)
        if node is None or all(
            node.room(name, LOWEST_PRIORITY) >= amount for name, amount in pod.shape.demand
        ):
            return False
        return any(one.awaits_victims and one.pod.priority > pod.priority for one in node.claims.values())

    def claims_open_to(self, pod: Pod) -> list[Claim]:
        """The room that is held for this pod: its own claim, then the reservations that it may take."""
        own = [self.claims[pod.key]] if pod.key in self.claims else []
        if not self._by_beneficiary:
            return own
        return own + [self.claims[key] for key in sorted(self._by_beneficiary.get(pod.key, ()))]

    def release_claims_of(self, pod: Pod) -> list[Claim]:
        """So that what is held for the pod does not count against it."""
        claims = self.claims_open_to(pod)
        for claim in claims:
            self.release(claim.pod.key)
        return claims

    def has_preemptors_below(self, priority: int) -> bool:
        return min(self._preemptor_priorities, default=priority) < priority

    def let_yield(self, priority: int, yields: Callable[[Pod], bool]) -> None:
        """Until the open plan is undone, this says which preemptors' claims yield to the priority."""
        for node in list(self.claimed_nodes.values()) if self.has_preemptors_below(priority) else ():
            for claim in [one for one in node.claims.values() if one.awaits_victims]:
                if claim.pod.priority < priority and yields(claim.pod) != (claim.level < priority):
                    self._set_claim(claim.pod.key, replace(claim, yields=claim.level >= priority))

    def level_against(self, priority: int) -> int:
        """The lowest level of claim that this priority respects. Pods with the same see the same room."""
        if not self.claim_levels:
            return ABOVE_ALL_CLAIMS
        return min((level for level in self.claim_levels if level >= priority), default=ABOVE_ALL_CLAIMS)

    def has_pods_below(self, priority: int) -> bool:
        return bool(self.placed_priorities) and min(self.placed_priorities) < priority

    def _set_claim(self, key: str, claim: Claim | None) -> None:
        old = self.claims.pop(key, None)
        if old is not None and old.kind is not _BINDING:
            self._index_claim(old, -1)
        if claim is not None:
            self.claims[key] = claim
            if claim.kind is not _BINDING:
                self._index_claim(claim, 1)
        if self._plans:
            self.on_rollback(lambda: self._set_claim(key, old))

    def _index_claim(self, claim: Claim, sign: int) -> None:
        key, state = claim.pod.key, self.state_of(claim.pod.node_name)
        _tally(self.claim_levels, claim.level, sign)
        if claim.awaits_victims:
            _tally(self._preemptor_priorities, claim.pod.priority, sign)
        self.claims_with_anti_affinity += sign * bool(claim.pod.shape.anti_affinity.required)
        if sign > 0:
            state.claims[key] = claim
            self.claimed_nodes[state.name] = state
        else:
            del state.claims[key]
            if not state.claims:
                del self.claimed_nodes[state.name]
        if (beneficiary := claim.beneficiary) is not None:
            self._by_beneficiary[beneficiary] = self._by_beneficiary.get(beneficiary, set()) ^ {key}
            if not self._by_beneficiary[beneficiary]:
                del self._by_beneficiary[beneficiary]
        for hold_index in self.hold_indexes if claim.pod.allocations.resource_claims else ():
            hold_index.count_hold(claim, sign)
        if claim.charge is not None:
            for index in self.charge_indexes:
                index.count_claim(claim, claim.charge, sign)
        self._note_load(state)

    def _add(self, pod: Pod) -> None:
        state = self.state_of(pod.node_name)
        self.placed[pod.key] = pod
        self.placed_priorities[pod.priority] += 1
        state.add(pod)
        self._count(pod, state, 1)
        self._note_load(state)

    def _subtract(self, pod: Pod) -> None:
        state = self.state_of(pod.node_name)
        del self.placed[pod.key]
        _tally(self.placed_priorities, pod.priority, -1)
        state.remove(pod)
        self._count(pod, state, -1)
        self._note_load(state)

    def _swap(self, old: Pod, new: Pod) -> None:
        if _is_mere_update(old, new):
            self.placed[new.key] = self.state_of(new.node_name).pods[new.key] = new
            self.touch(new.node_name)
        else:
            self._subtract(old)
            self._add(new)

    def _count(self, pod: Pod, state: NodeState, sign: int) -> None:
        if state.row != ABSENT:
            for index in self.indexes:
                index.count(pod, state, sign)

    def _count_all(self, state: NodeState, sign: int) -> None:
        for pod in state.pods.values():
            self._count(pod, state, sign)

    def _note_load(self, state: NodeState) -> None:
        if state.row != ABSENT:
            self.table.loads.note(state.row)
            self.table.touches.note(state.row)
        elif not (state.pods or state.claims or state.unreadable):
            del self.absent_nodes[state.name]


def _holds_the_same(old: Pod, new: Pod) -> bool:
    """Whether the versions differ only as a running pod can: in requests, metadata and status."""
    if old.node_name != new.node_name or old.allocations != new.allocations:
        return False
    if old.gpu_share != new.gpu_share or old.gpu_memory_mib != new.gpu_memory_mib:
        return False
    before, after = old.shape, new.shape
    return before is after or (
        (before.spec.priority, before.ports, before.affinity, before.anti_affinity, before.spec.volumes)
        == (after.spec.priority, after.ports, after.affinity, after.anti_affinity, after.spec.volumes)
    )


def _renews(old: Claim, new: Claim) -> bool:
    return old.kind is new.kind and _holds_the_same(old.pod, new.pod) and _is_mere_update(old.pod, new.pod)


def _is_mere_update(old: Pod, new: Pod) -> bool:
    """For two versions that hold the same."""
    return (
        old.shape.same_as(new.shape)
        and old.labels == new.labels
        and (old.metadata.deletion_timestamp is None) == (new.metadata.deletion_timestamp is None)
    )


def _tally(counts: Counter[int], key: int, sign: int) -> None:
    counts[key] += sign
    if not counts[key]:
        del counts[key]
