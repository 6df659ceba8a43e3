"""The trees of every policy, and what assignments and claims are charged in them."""

from collections.abc import Iterable

from roadstead.cluster.claims import Charge, Claim
from roadstead.cluster.signals import ClaimDisturbed, QuotaChanged
from roadstead.cluster.state import Cluster
from roadstead.queueing.pending import PendingQueue
from roadstead.workloads.amounts import Usage, add_to
from roadstead.workloads.model import Workload, Workloads
from roadstead.workloads.past_usage import PastUsage, weighted
from roadstead.workloads.tree import Leaf, Queue, Tree


class QuotaCache:
    def __init__(self, cluster: Cluster, workloads: Workloads, past_usage: PastUsage | None) -> None:
        self.past_usage = past_usage
        self._cluster = cluster
        self._workloads = workloads
        cluster.charge_indexes.append(self)
        self.trees: dict[str, Tree] = {}
        self.leaves: dict[tuple[str, str], Leaf] = {}
        self.tree_of: dict[PendingQueue, Tree] = {}
        # The trees that are to be served.
        self.awake: dict[Tree, None] = {}
        # The claims that hold quota: all, by the moved pod that still uses it, and by who may take it.
        # Plans do not change these.
        self.claims: dict[str, Claim] = {}
        self.by_source: dict[str, Claim] = {}
        self.by_beneficiary: dict[str, Claim] = {}

    def open(self, trees: Iterable[Tree]) -> None:
        """Start afresh. Every workload has to be entered again."""
        claims = [(claim, claim.charge) for claim in self.claims.values() if claim.charge]
        for claim, charge in claims:
            self.count_claim(claim, charge, -1)
        self.trees = {tree.name: tree for tree in trees}
        self.leaves = {(tree.policy, leaf.name): leaf for tree in self.trees.values() for leaf in tree.leaves}
        self.tree_of = {leaf.pending: leaf.tree for leaf in self.leaves.values()}
        self.awake = {}
        for claim, charge in claims:
            self.count_claim(claim, charge, 1)

    def charge(self, leaf: Leaf, usage: Usage, sign: int) -> None:
        """An open plan undoes it."""
        leaf.charge(usage, sign)
        if self._cluster.is_planning:
            self._cluster.on_rollback(lambda: leaf.charge(usage, -sign))
        elif usage:
            self.note_change(leaf.tree)

    def past_share(self, leaf: Leaf, queue: Queue) -> float:
        """Of the leaf or a queue above it. Zero unless queues are ordered by their past usage."""
        past = self.past_usage
        return weighted(past.of_queue(leaf, queue), queue.weight) if past and past.between_queues else 0

    def note_change(self, tree: Tree) -> None:
        tree.revision += 1
        if tree.pending and self._cluster.changes[-1:] != [signal := QuotaChanged(tree.name)]:
            self._cluster.changes.append(signal)

    def leaf_of(self, charge: Charge) -> Leaf | None:
        return self.leaves.get((charge.policy, charge.queue))

    def open_leaf(self, policy: str, name: str) -> Leaf | None:
        """It is created if need be, and if its policy does that. Whoever stops using it calls `prune`."""
        if (leaf := self.leaves.get((policy, name))) is not None or not name:
            return leaf
        for tree in self.trees.values():
            if tree.policy == policy and (leaf := tree.create_leaf(name)) is not None:
                self.leaves[policy, name], self.tree_of[leaf.pending] = leaf, tree
                break
        return leaf

    def prune(self, leaf: Leaf) -> None:
        if leaf.is_disused and self.leaves.get(key := (leaf.tree.policy, leaf.name)) is leaf:
            del self.leaves[key], self.tree_of[leaf.pending]
            leaf.tree.remove_leaf(leaf)

    def imagine_home(self, workload: Workload) -> None:
        """Give an imagined workload its leaf. One that has to be created for it stays outside the tree."""
        workload.leaf = leaf = self.open_leaf(workload.policy, workload.queue)
        if leaf is not None and leaf.is_disused:
            self.prune(leaf)
            leaf.recount(workload, waits=False)

    def inherited_by(self, workload: Workload) -> dict[str, Claim]:
        """By waiting member, the reservation whose quota a moved pod has left to it."""
        if not self.by_beneficiary:
            return {}
        replacements = self.by_beneficiary.keys() & workload.waiting.keys()
        return {key: self.by_beneficiary[key] for key in sorted(replacements)}

    def count_claim(self, claim: Claim, charge: Charge, sign: int) -> None:
        is_trial = self._cluster.is_planning
        leaf = self.leaf_of(charge) if is_trial else self.open_leaf(charge.policy, charge.queue)
        if leaf is not None and not charge.source:
            leaf.charge(charge.usage, sign)
        if is_trial:
            return
        owner = self._workloads.by_key.get(claim.owner)
        for index, key in (
            (self.claims, claim.pod.key),
            (self.by_source, charge.source),
            (self.by_beneficiary, claim.beneficiary),
            (owner.reserved if owner else {}, claim.pod.key),
        ):
            if key and sign > 0:
                index[key] = claim
            elif key:
                index.pop(key, None)
        if claim.beneficiary:
            self._cluster.changes.append(ClaimDisturbed(claim.beneficiary))
        if leaf is not None:
            add_to(leaf.tree.claimed, {} if charge.source else charge.usage, sign)
            (leaf.tree.reserving.add if owner and owner.reserved else leaf.tree.reserving.discard)(
                claim.owner
            )
            self.note_change(leaf.tree)
            self.prune(leaf)
