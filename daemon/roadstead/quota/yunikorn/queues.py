"""YuniKorn's queues, as nodes of the shared quota tree: those of the file, and those that rules create."""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

from roadstead.queueing.entry import WorkloadEntry
from roadstead.queueing.pending import PendingQueue
from roadstead.quota.yunikorn.accounts import Accounts, Entry, LeafAccounts
from roadstead.quota.yunikorn.applications import Applications
from roadstead.quota.yunikorn.layout import APPLICATIONS, Layout, QueueLayout
from roadstead.quota.yunikorn.namespaces import NamespaceTerms, with_terms
from roadstead.workloads.amounts import Usage, demand_of
from roadstead.workloads.denials import Cause
from roadstead.workloads.model import Workload
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Ordering, Queue, Recount, Tree


class Branch(Queue):
    """Any queue of the hierarchy."""

    path: tuple["Branch", ...]
    parent: "Branch | None"
    is_created = False

    def describe(self, layout: QueueLayout) -> None:
        self.layout, self.properties = layout, layout.properties
        self.guaranteed, self.ceiling = dict(layout.guaranteed), dict(layout.ceiling)
        self.accounts = Accounts(self.name, layout.limits)
        # What the workloads that wait below it ask for, as of the last `Hierarchy.count_demand`.
        self.demand: Counter[str] = Counter()

    def lift(self, priority: int) -> int:
        """A priority inside this queue, as it is seen from outside."""
        return self.properties.offset + (0 if self.properties.priority_fence else priority)


class LeafQueue(Branch, Leaf):
    tree: "Hierarchy"

    def __init__(self, name: str, parent: Queue | None) -> None:
        super().__init__(name, parent, _Backlog(self))
        # Its workloads, the entries of those that run, and how many are of each namespace that has terms.
        self._workloads: dict[str, Workload] = {}
        self._entries: dict[str, Entry] = {}
        self._namespaces: Counter[str] = Counter()
        # By application, the workloads that were last told of a limit, and by workload that application.
        self._refused: dict[str, set[str]] = {}
        self._refused_in: dict[str, str] = {}

    def describe(self, layout: QueueLayout) -> None:
        super().describe(layout)
        self.limits = LeafAccounts([queue.accounts for queue in self.path])
        self.applications = Applications(layout.properties, layout.guaranteed)

    @property
    def is_disused(self) -> bool:
        return self.is_created and not self._workloads and not any(self.usage.values())

    def enlist(self, listing: tuple[Any, ...]) -> None:
        super().enlist(listing)
        self.tree.occupied[self] = None

    def delist(self, listing: tuple[Any, ...]) -> None:
        super().delist(listing)
        if not self.admitted:
            self.tree.occupied.pop(self, None)

    def entry_for(self, ref: WorkloadRef, usage: Usage) -> Entry:
        return Entry(self.limits.accounts_of(ref), self.tree.application_of(ref), usage)

    def ordering_of(self, workload: Workload) -> Ordering:
        rank, likeness = self.applications.rank_of(workload), None
        if self.tree.has_limits:
            accounts, application, _ = self.entry_for(workload.status.ref, {})
            likeness = accounts, self.limits.counts_applications(accounts) and application
        return self.ordering_by(rank, likeness)

    def ordering_by(self, rank: tuple[Any, ...], likeness: Hashable = None) -> Ordering:
        """`rank` is its application's."""
        return (
            Ordering((), rank, likeness)
            if self.properties.sorts_by_priority
            else Ordering(rank, (), likeness)
        )

    def recount(self, workload: Workload, *, waits: bool) -> Recount:
        ref, is_here = workload.status.ref, workload.leaf is self
        application = self.tree.application_of(ref)
        has_new_limits = self._note_presence(workload, is_here=is_here)
        # By age, a pod that names no application stands for itself.
        is_ranked = is_here and bool(ref.application or self.properties.sorts_fairly)
        keys = self.applications.note(workload, application if is_ranked else None, waits=waits)
        has_moved = False
        if self.tree.has_limits:
            was_running = self.limits.is_running(application)
            has_moved = self._enter(workload, is_running=is_here and bool(workload.assignments))
            self._note_refusal(workload, application, waits=waits)
            if not was_running and self.limits.is_running(application):
                keys += sorted(self._refused.get(application, ()))
        # Whether a pod's application matters to its verdict may have changed too.
        keys += sorted(self._workloads) if has_new_limits else ()
        others = [self._workloads[key] for key in dict.fromkeys(keys) if key != workload.key]
        return Recount(others, has_moved or has_new_limits)

    def _note_presence(self, workload: Workload, *, is_here: bool) -> bool:
        """Returns whether the limits have changed. A created queue's follow its workloads' namespaces."""
        if is_here == (workload.key in self._workloads):
            return False
        if is_here:
            self._workloads[workload.key] = workload
        else:
            del self._workloads[workload.key]
        if not self.is_created or workload.namespace not in self.tree.namespaces:
            return False
        before = len(self._namespaces)
        self._namespaces += Counter({workload.namespace: 1 if is_here else -1})
        if len(self._namespaces) == before:
            return False
        layout = with_terms(self.layout, map(self.tree.namespaces.__getitem__, self._namespaces))
        self.guaranteed, self.ceiling = dict(layout.guaranteed), dict(layout.ceiling)
        self.accounts.limits = layout.limits
        return True

    def _enter(self, workload: Workload, *, is_running: bool) -> bool:
        """Returns whether what it runs has passed to another account or application."""
        old = self._entries.pop(workload.key, None)
        new = self.entry_for(workload.status.ref, dict(workload.usage)) if is_running else None
        if new is not None:
            self._entries[workload.key] = new
        for entry, sign in ((new, 1), (old, -1)) if new != old else ():
            if entry is not None:
                self.limits.count(entry, sign)
        return bool(old and new and old._replace(usage=new.usage) != new)

    def _note_refusal(self, workload: Workload, application: str, *, waits: bool) -> None:
        """One that waits for its application to be let in must try again when that runs."""
        if (old := self._refused_in.pop(workload.key, None)) is not None:
            self._refused[old].remove(workload.key)
            if not self._refused[old]:
                del self._refused[old]
        told = workload.status.reported
        if waits and told and told.cause == Cause.LimitReached.name and told.about[-1] == APPLICATIONS:
            self._refused_in[workload.key] = application
            self._refused.setdefault(application, set()).add(workload.key)


class Hierarchy(Tree):
    """It knows which leaves are in use, so that idle ones cost nothing. Those indexes have no order."""

    def __init__(
        self,
        policy: str,
        layout: Layout,
        namespaces: Mapping[str, NamespaceTerms],
        *,
        unique_applications: bool,
    ) -> None:
        super().__init__(policy, _grow(layout.root, None))
        self.layout, self.namespaces, self._unique_applications = layout, namespaces, unique_applications
        # A created leaf may have the name of a created parent, so the two kinds are kept apart.
        self.by_name = {leaf.name: leaf for leaf in self.leaves if isinstance(leaf, LeafQueue)}
        self._parents = {one.name: one for one in self.root.walk() if type(one) is Branch}
        layouts = [one for queue in layout.queues.values() for one in (queue, queue.template) if one]
        layouts += [with_terms(QueueLayout(""), [terms]) for terms in namespaces.values()]
        self.has_limits = any(one.limits for one in layouts)
        resources = {resource for one in layouts for _, resource in (*one.guaranteed, *one.ceiling)}
        resources |= {resource for one in layouts for most in one.limits.values() for resource in most}
        self.limited_resources = sorted(resources - {APPLICATIONS})
        self.occupied: dict[LeafQueue, None] = {}
        self.awaited: dict[LeafQueue, None] = {}
        # The workloads whose demand may have changed, and what the others were counted with.
        self.uncounted: dict[tuple[LeafQueue, str], None] = {}
        self.counted: dict[tuple[LeafQueue, str], Counter[str]] = {}

    def application_of(self, ref: WorkloadRef) -> str:
        namespace = ref.key.partition(":")[2].partition("/")[0]
        return (
            ref.key if self._unique_applications and not ref.application else f"{namespace}/{ref.application}"
        )

    def template_for(self, name: str) -> QueueLayout | None:
        """If a leaf of this name can be created."""
        nearest = self.layout.nearest(name)
        is_free = name.startswith("root.") and nearest.name != name
        return nearest.template if is_free and self.layout.creates_queues else None

    def create_leaf(self, name: str) -> Leaf | None:
        if (template := self.template_for(name)) is None:
            return None
        leaf = self.by_name[name] = LeafQueue(name, self._parent_of(name))
        _describe_created(leaf, template)
        leaf.tree = self
        self.leaves.append(leaf)
        return leaf

    def remove_leaf(self, leaf: Leaf) -> None:
        self.leaves.remove(leaf)
        queue: Branch = self.by_name.pop(leaf.name)
        while queue.is_created and not queue.children and queue.parent is not None:
            queue.parent.children.remove(queue)
            if not isinstance(queue, Leaf):
                del self._parents[queue.name]
            queue = queue.parent

    def count_demand(self) -> None:
        for leaf, key in self.uncounted:
            before, after = self.counted.pop((leaf, key), Counter()), Counter[str]()
            if (entry := leaf.pending.entries.get(key)) is not None:
                self.counted[leaf, key] = after = waiting_demand(entry.workload)
            for queue in leaf.path:
                queue.demand.update(after)
                queue.demand.subtract(before)
        self.uncounted.clear()

    def _parent_of(self, child: str) -> Branch:
        name = child.rpartition(".")[0]
        if name not in self._parents:
            above = self._parent_of(name)
            self._parents[name] = Branch(name, above)
            _describe_created(self._parents[name], QueueLayout("", properties=above.properties.inherited()))
        return self._parents[name]


class _Backlog(PendingQueue):
    def __init__(self, leaf: LeafQueue) -> None:
        super().__init__()
        self._leaf = leaf

    def add(self, entry: WorkloadEntry) -> None:
        super().add(entry)
        self._leaf.tree.awaited[self._leaf] = self._leaf.tree.uncounted[self._leaf, entry.key] = None

    def remove(self, entry: WorkloadEntry) -> None:
        super().remove(entry)
        leaf, tree, key = self._leaf, self._leaf.tree, entry.key
        if (leaf, key) in tree.counted:
            tree.uncounted[leaf, key] = None
        else:
            tree.uncounted.pop((leaf, key), None)
        if not self:
            del tree.awaited[leaf]


def waiting_demand(workload: Workload) -> Counter[str]:
    demand = Counter[str]()
    for member in workload.waiting.values():
        demand.update(demand_of(member.pod))
    return demand


def _grow(layout: QueueLayout, parent: Branch | None) -> Branch:
    queue = LeafQueue(layout.name, parent) if layout.children is None else Branch(layout.name, parent)
    queue.describe(layout)
    for child in layout.children or ():
        _grow(child, queue)
    return queue


def _describe_created(queue: Branch, layout: QueueLayout) -> None:
    """Created queues follow those of the file by name, so that a restart lists them in the same order."""
    queue.is_created = True
    queue.describe(layout)
    assert queue.parent is not None
    siblings = queue.parent.children
    insort(siblings, siblings.pop(), key=_position)


def _position(queue: Queue) -> tuple[str, bool]:
    is_created = isinstance(queue, Branch) and queue.is_created
    return (queue.name, isinstance(queue, Leaf)) if is_created else ("", False)
