"""Which pods Kueue's queues own, on what terms, and what a flavor asks of them."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.model.defaults import DEFAULTING_KINDS, priority_class
from roadstead.model.pod import Pod
from roadstead.model.selectors import NodeRule, equal_to
from roadstead.model.shape import Shape
from roadstead.quota.amounts import Flavors, demand_of
from roadstead.quota.books import Leaf, Tree
from roadstead.quota.desk import Desk
from roadstead.quota.gangs import gang_role, gang_terms, not_honoured, source_of
from roadstead.quota.kueue import candidates, checks
from roadstead.quota.kueue.attempt import Attempt
from roadstead.quota.kueue.declared import Declared, apply_workload
from roadstead.quota.kueue.owners import (
    OWNER_KINDS,
    PRIORITY_CLASS,
    QUEUE_NAME,
    Heritage,
    Owners,
    workload_names,
)
from roadstead.quota.kueue.queues import ClusterQueue, build_roots
from roadstead.quota.kueue.rounds import Round
from roadstead.quota.kueue.shared_groups import Part, SharedGroups
from roadstead.quota.kueue.split_groups import SplitGroups
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Surroundings
from roadstead.quota.roles import likeness_of
from roadstead.quota.verdicts import Verdict
from roadstead.quota.workload import ONLY_SET, POD, Obstacle, PodSet, Terms, Ticket, Workload
from roadstead.wire import InvalidFieldError
from roadstead.wire.errors import quoted
from roadstead_schemas import kueue
from roadstead_schemas.batch import Job
from roadstead_schemas.gangs import KUBERNETES
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.pods import Toleration

_CONFIGURING = (
    "ClusterQueue",
    "Cohort",
    "LocalQueue",
    "ResourceFlavor",
    "WorkloadPriorityClass",
    "AdmissionHold",
)
_DEFAULTING = tuple(kind.__name__ for kind in DEFAULTING_KINDS)
_POD_SET_LABEL = "kueue.x-k8s.io/podset"
_ORPHAN = Heritage()


class KueuePolicy(Policy):
    name = "kueue"
    kinds = frozenset({*_CONFIGURING, *_DEFAULTING, *OWNER_KINDS, "Workload", "PodGroup", "Namespace"})
    reasons = frozenset(
        {candidates.WITHIN_QUEUE, candidates.RECLAMATION, candidates.WHILE_BORROWING, candidates.FAIR_SHARING}
    )

    def __init__(self, surroundings: Surroundings) -> None:
        self._settings = surroundings.settings.quota
        self._objects = surroundings.objects
        self._takes, self._warn = surroundings.takes, surroundings.warn
        self._owners = Owners(surroundings.objects, surroundings.pods)
        self._declared = Declared(surroundings.objects)
        self._split_groups = SplitGroups(surroundings.warn)
        self._shared_groups = SharedGroups(surroundings.objects)
        self._leaves: dict[str, ClusterQueue] = {}
        self._flavors = surroundings.objects.of(kueue.ResourceFlavor)

    # Objects

    def check(self, manifest: Object) -> None:
        if not _is_foreign(manifest):
            checks.check(manifest)
            self._declared.check(manifest)

    def impact_of(self, change: Change) -> Impact:
        old, new = change.old, change.new
        if change.topic in OWNER_KINDS:
            return self._with_groups(*self._owners.owner_changed(change))
        if change.topic == "Namespace":
            return Impact(flush=not (old and new and old.metadata.labels == new.metadata.labels))
        if change.topic in _DEFAULTING:
            self._declared.parser.forget_defaults()
            return Impact(reconfigure=True)
        if change.topic == "PodGroup" or _is_foreign(new or old):
            return self._impact_on_jobs(self._shared_groups.source_changed(source_of(change) or ""), [], [])
        if isinstance(new, kueue.AdmissionHold):
            self._warn(f"no ClusterQueue admits anything while {new.reason or new.metadata.name}")
        ignored = checks.ignored_fields(new) if new else []
        if ignored and (old is None or checks.ignored_fields(old) != ignored):
            self._warn(not_honoured(new, ignored))
        if change.topic == "Workload":
            return self._with_groups(*self._owners.workload_changed(change))
        return Impact(reconfigure=not (old and new and _substance(old) == _substance(new)))

    def configure(self) -> list[Tree]:
        trees = [Tree(self, root) for root in build_roots(self._objects)]
        leaves = (leaf for tree in trees for leaf in tree.leaves if isinstance(leaf, ClusterQueue))
        self._leaves = {leaf.name: leaf for leaf in leaves}
        return trees

    # Pods

    def ticket_for(self, pod: Pod, gang: Ticket | None) -> Ticket | None:
        heritage = self._heritage(pod) if self._owners.matter else _ORPHAN
        queue = pod.labels.get(QUEUE_NAME) or heritage.queue
        if not queue and not heritage.identity:
            return None
        named = pod.labels.get(PRIORITY_CLASS) or heritage.priority_class
        if (group := self._shared_groups.group_of(heritage.identity)) is not None:
            gang = gang or replace(group, priority=pod.priority)
            queue, named = _queue_and_class(self._owners.queued_job(heritage.identity))
        elif heritage.identity and (gang is None or gang.key != heritage.identity):
            gang = Ticket(heritage.identity, priority=pod.priority, exact=True)
        ticket = gang or Ticket(f"{POD}:{pod.key}", priority=pod.priority)
        return replace(ticket, policy=self.name, queue=queue, priority_class=named)

    def forget(self, pod: Pod) -> None:
        self._owners.forget(pod.key)

    def role_of(self, pod: Pod, ticket: Ticket, terms: Terms) -> str:
        if not terms.sets:
            return gang_role(pod, ticket)
        named = pod.labels.get(_POD_SET_LABEL) or gang_role(pod, ticket)

        def distance(each: PodSet) -> tuple[bool, ...]:
            template = each.template
            unlike = likeness_of(template) != likeness_of(pod), template.requests != pod.requests
            return each.name != named, not template.labels.items() <= pod.labels.items(), *unlike

        return min(terms.sets, key=distance).name

    def flavors_found(self, leaf: Leaf, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        """In each group, the first flavor that describes the pod's node, or else the first."""
        assert isinstance(leaf, ClusterQueue)
        found = {}
        for resource in demand_of(pod):
            if (group := leaf.group_of.get(resource)) is not None:
                known = (self._flavors[each.name] for each in group.flavors if each.name in self._flavors)
                fitting = (each for each in known if each.spec.node_labels.items() <= node_labels.items())
                found[resource] = next((each.metadata.name for each in fitting), group.flavors[0].name)
        return found

    def constrain(self, pod: Pod, flavors: Flavors) -> Pod:
        labels: tuple[tuple[str, str], ...] = ()
        tolerations: tuple[Toleration, ...] = ()
        for name in dict.fromkeys(flavors.values()):
            if (flavor := self._flavors.get(name)) is not None:
                labels += tuple(flavor.spec.node_labels.items())
                tolerations += flavor.spec.tolerations
        if not (labels or tolerations or pod.shape.spec.scheduling_gates):
            return pod
        return replace(pod, shape=_constrained(pod.shape, labels, tolerations))

    # Workloads

    def workload_key(self, kind: str, name: str) -> str:
        return (self._owners.identity_of(name) if kind == "Workload" else None) or f"{kind}:{name}"

    def terms_of(self, workload: Workload) -> Terms:
        ticket = workload.history.ticket
        queue, named = ticket.queue, ticket.priority_class
        job = self._owners.queued_job(workload.key) if self._owners.matter else None
        manifest = self._owners.declaration(workload.key) if self._owners.matter else None
        terms = self._own_terms(workload, job, manifest)
        self._split_groups.note(workload, terms, is_known=workload.key in self._shared_groups.parts)
        if job is not None:
            queue, named = _queue_and_class(job)
        if self._shared_groups.group_of(workload.key) is not None:
            terms.sets, terms.size, terms.most, terms.is_part = (), 0, 0, terms.declared
        if manifest is not None:
            queue = queue or manifest.spec.queue_name
            named = "" if manifest.spec.priority is not None else self._class_of(manifest, terms) or named
            apply_workload(terms, manifest)
        if named:
            found = self._objects.get(kueue.WorkloadPriorityClass, named)
            terms.priority = found.value if found else None
            if found is None:
                _lacks(terms, "WorkloadPriorityClass", named)
        self._find_queue(terms, workload, queue)
        terms.must_get_ready = self._settings.wait_for_pods_ready is not None
        return terms

    def verdict_on(self, workload: Workload, planner: Planner) -> Verdict:
        attempt = self._attempt(workload, planner)
        return attempt.barred() or attempt.verdict()

    def serve(self, tree: Tree, desk: Desk) -> Service:
        fair = self._settings.fair_sharing is not None
        while not desk.blocks_admission:
            one = Round(tree, desk, lambda workload: self._attempt(workload, desk.planner), fair=fair)
            yield from one.run()
            if not one.progressed:
                return

    def _with_groups(self, workloads: list[str], pods: list[str]) -> Impact:
        jobs = [job for key in workloads for job in self._shared_groups.job_changed(key, self._part_of(key))]
        return self._impact_on_jobs(jobs, workloads, pods)

    def _impact_on_jobs(self, jobs: list[str], workloads: list[str], pods: list[str]) -> Impact:
        if jobs:
            workloads = list(dict.fromkeys(workloads + jobs))
            pods = sorted({*pods, *self._owners.pods_under(jobs, descend=False)})
        return Impact(workloads=workloads, pods=pods)

    def _part_of(self, identity: str) -> Part | None:
        job = self._owners.labelled_job(identity)
        try:
            return None if job is None else self._declared.part_played_by(job)
        except InvalidFieldError:
            # Its terms will say what is wrong.
            return None

    def _attempt(self, workload: Workload, planner: Planner) -> Attempt:
        return Attempt(workload, planner, self._flavors, self._settings.fair_sharing)

    def _heritage(self, pod: Pod) -> Heritage:
        owners = self._owners
        owners.note(pod)
        for name in workload_names(pod):
            if identity := owners.identity_of(f"{pod.namespace}/{name}"):
                return Heritage(identity)
        own = f"{POD}:{pod.key}"
        return Heritage(own) if owners.declaration(own) else owners.heritage(pod)

    def _own_terms(self, workload: Workload, job: Job | None, manifest: kueue.Workload | None) -> Terms:
        """From the Job, or the Workload object, or else the pods."""
        past = workload.history
        made_for_pods = manifest and any(each.kind == POD for each in manifest.metadata.owner_references)
        problem = None
        try:
            if (source := job or (None if made_for_pods else manifest)) is not None:
                terms = self._declared.terms(source, past)
                if not all(self._takes(each.template) for each in terms.sets):
                    terms.declared, terms.obstacle = False, Obstacle("", "its pods are another scheduler's")
                return terms
        except InvalidFieldError as error:
            problem = Obstacle("members", str(error))
        terms = gang_terms(workload, self._objects)
        terms.obstacle = problem or terms.obstacle
        if past.ticket.fast and workload.members and not terms.obstacle:
            first = next(iter(workload.members.values()))
            terms.sets = (PodSet(ONLY_SET, replace(first.pod, node_name="", devices=()), terms.size),)
        return terms

    def _class_of(self, manifest: kueue.Workload, terms: Terms) -> str:
        """The WorkloadPriorityClass that it names. A plain PriorityClass is applied at once."""
        spec, reference = manifest.spec, manifest.spec.priority_class_ref
        name = reference.name if reference else spec.priority_class_name
        if not name or (reference.kind if reference else spec.priority_class_source).lower().endswith(
            "workloadpriorityclass"
        ):
            return name
        found = priority_class(self._objects, name)
        terms.priority = found.value if found else None
        if found is None:
            _lacks(terms, "PriorityClass", name)
        return ""

    def _find_queue(self, terms: Terms, workload: Workload, queue: str) -> None:
        key = f"{workload.namespace}/{queue}"
        local = self._objects.get(kueue.LocalQueue, key)
        if not queue:
            terms.obstacle = terms.obstacle or Obstacle("queue", "it names no LocalQueue")
        elif local is None:
            _lacks(terms, "LocalQueue", key)
        else:
            terms.queue = local.spec.cluster_queue
            if local.spec.stop_policy != "None":
                message = f"LocalQueue {quoted(key)} is stopped ({local.spec.stop_policy})"
                terms.obstacle = terms.obstacle or Obstacle("queue", message)
            if local.spec.stop_policy == "HoldAndDrain":
                terms.drain = terms.drain or "LocalQueueStopped"
        leaf = self._leaves.get(workload.history.admitted_to or terms.queue)
        if leaf is None and terms.queue:
            _lacks(terms, "ClusterQueue", terms.queue)
        elif leaf is not None and leaf.flaw:
            terms.notice = Obstacle("queue", leaf.flaw)
            terms.missing += tuple(f"ResourceFlavor {name}" for name in leaf.missing_flavors)
            if leaf.spec.stop_policy == "HoldAndDrain":
                terms.drain = terms.drain or "ClusterQueueStopped"


@lru_cache(maxsize=4096)
def _constrained(
    shape: Shape, labels: tuple[tuple[str, str], ...], tolerations: tuple[Toleration, ...]
) -> Shape:
    """Kueue's scheduling gate goes too, since admission is what lifts it."""
    spec = shape.spec
    shape = Shape(replace(spec, tolerations=spec.tolerations + tolerations, scheduling_gates=()))
    # Not merged into the node selector, where one flavor's label would silently replace another's.
    selector = tuple(requirement for key, value in labels for requirement in equal_to({key: value}))
    if selector:
        rule = shape.node_rule or NodeRule((), None)
        shape.spec = replace(shape.spec, node_selector=spec.node_selector | dict(labels))
        shape.node_rule = rule._replace(selector=rule.selector + selector)
    return shape


def _queue_and_class(job: Job | None) -> tuple[str, str]:
    labels = job.metadata.labels if job else {}
    return labels.get(QUEUE_NAME, ""), labels.get(PRIORITY_CLASS, "")


def _lacks(terms: Terms, kind: str, name: str) -> None:
    terms.missing += (f"{kind} {name}",)
    terms.obstacle = terms.obstacle or Obstacle("queue", f"{kind} {quoted(name)} not found")


def _is_foreign(manifest: Object) -> bool:
    return isinstance(manifest, kueue.Workload) and manifest.api_version.startswith(f"{KUBERNETES}/")


def _substance(manifest: Object) -> object:
    """Without what changes whenever a status is written."""
    return replace(manifest, metadata=ObjectMeta(deletion_timestamp=manifest.metadata.deletion_timestamp))
