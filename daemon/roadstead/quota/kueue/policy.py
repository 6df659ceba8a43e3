"""Which pods Kueue's queues own, with what spec, and what a flavor asks of them."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.model.defaults import DEFAULTING_KINDS, priority_class
from roadstead.model.pod import Pod
from roadstead.model.quantity import parse_thousandths
from roadstead.placement.likeness import likeness_of
from roadstead.quota.kueue import candidates, checks
from roadstead.quota.kueue.admission_checks import apply_checks
from roadstead.quota.kueue.attempt import Attempt
from roadstead.quota.kueue.device_charges import DeviceCharges
from roadstead.quota.kueue.flavors import possible_flavors
from roadstead.quota.kueue.owners import OWNER_KINDS, PRIORITY_CLASS, Heritage, Owners, workload_names
from roadstead.quota.kueue.preview import CohortPreview
from roadstead.quota.kueue.queues import ClusterQueue, build_roots
from roadstead.quota.kueue.reach import Reaches
from roadstead.quota.kueue.records import Records
from roadstead.quota.kueue.resources import ResourceRules
from roadstead.quota.kueue.rounds import Round
from roadstead.quota.kueue.scope import Scope
from roadstead.quota.kueue.shared_groups import SharedGroups
from roadstead.quota.kueue.split_groups import SplitGroups
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Turns
from roadstead.settings.job_kinds import job_kinds
from roadstead.settings.quota import ResourceSettings
from roadstead.wire import InvalidFieldError
from roadstead.wire.invalid_owners import problem_of
from roadstead.wire.reports import recorded_key
from roadstead.workloads.amounts import Flavors, Pair
from roadstead.workloads.denials import Awaits, Cause, Denial
from roadstead.workloads.kinds.declared import (
    QUEUE_NAME,
    Declared,
    Part,
    apply_time_limit,
    apply_workload,
    await_pods,
)
from roadstead.workloads.kinds.pod_group import gang_pod_set, gang_spec, not_honoured
from roadstead.workloads.kinds.terms import source_of
from roadstead.workloads.model import ONLY_SET, POD, PodSet, Workload, WorkloadSpec
from roadstead.workloads.past_usage import PastUsage, local_queue_of, weighted
from roadstead.workloads.proposals import Ask, Result, SetFlavors
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Tree
from roadstead.workloads.updates import constrained
from roadstead_schemas import kueue
from roadstead_schemas.batch import CustomJob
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
_OF_DEVICES = ("DeviceClass", "ResourceSlice")
_POD_SET_LABEL = "kueue.x-k8s.io/podset"
_ORPHAN = Heritage()


class KueuePolicy(Policy):
    name = "kueue"
    api_group = kueue.KUEUE
    kinds = frozenset(
        {*_CONFIGURING, *_DEFAULTING, *OWNER_KINDS, *_OF_DEVICES, "Workload", "PodGroup", "Namespace"}
    )
    reasons = frozenset(
        {candidates.WITHIN_QUEUE, candidates.RECLAMATION, candidates.WHILE_BORROWING, candidates.FAIR_SHARING}
    )

    def __init__(
        self,
        context: Context,
        takes: Callable[[Pod], bool],
        past_usage: PastUsage | None,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self._past_usage = past_usage
        self._settings = context.settings.quota
        self._objects = objects = context.cluster.objects
        self._takes, self._warn = takes, warn or context.outbox.warn
        self._scope = Scope(objects, self._settings)
        kinds = job_kinds(context.settings.job_kinds)
        self._owners = Owners(objects, context.pods, kinds, self._scope, self._takes_job)
        resources = self._settings.resources
        self._devices = DeviceCharges(context.cluster, resources.device_class_mappings)
        self._resources = None if resources == ResourceSettings() else ResourceRules(resources, self._devices)
        self._records = Records()
        self._declared = Declared(objects, kinds)
        self._split_groups = SplitGroups(self._warn)
        self._shared_groups = SharedGroups(objects)
        self._leaves: dict[str, ClusterQueue] = {}
        self._reaches: dict[Tree, Reaches] = {}
        self._flavors = objects.of(kueue.ResourceFlavor)

    # Objects

    def check(self, manifest: Object) -> None:
        if not (_is_foreign(manifest) or _is_record(manifest)):
            checks.check(manifest)
            self._declared.check(manifest)

    def impact_of(self, change: Change) -> Impact:
        old, new = change.old, change.new
        if change.topic in _OF_DEVICES:
            is_mapped = change.topic == "DeviceClass" and self._settings.resources.device_class_mappings
            return Impact(reconfigure=bool(is_mapped) or self._devices.reads_slices)
        if namespace := self._scope.moved_by(change):
            impact = self._with_groups(*self._owners.scope_changed(namespace))
            return impact._replace(reconfigure=change.topic == "LocalQueue", namespace=namespace)
        if change.topic in OWNER_KINDS:
            return self._with_groups(*self._owners.owner_changed(change))
        if change.topic == "Namespace":
            return Impact(
                namespace=""
                if old and new and old.metadata.labels == new.metadata.labels
                else (new or old).metadata.name
            )
        if change.topic in _DEFAULTING:
            self._declared.forget_defaults()
            return Impact(reconfigure=True)
        if change.topic == "PodGroup" or _is_foreign(new or old):
            return self._impact_on_jobs(self._shared_groups.source_changed(source_of(change) or ""), [], [])
        if isinstance(new, kueue.AdmissionHold):
            self._warn(f"no ClusterQueue admits anything while {new.reason or new.metadata.name}")
        ignored_in = partial(checks.ignored_fields, keeps_usage=self._past_usage is not None)
        ignored = ignored_in(new) if new and not _is_record(new) else []
        if ignored and (old is None or ignored_in(old) != ignored):
            self._warn(not_honoured(new, ignored))
        if change.topic == "Workload":
            workloads, pods = self._owners.workload_changed(change)
            return self._with_groups(workloads + self._records.workload_changed(change), pods)
        return Impact(reconfigure=not (old and new and _substance(old) == _substance(new)))

    def configure(self) -> list[Tree]:
        self._devices.forget_devices()
        trees = [Tree(self.name, root) for root in build_roots(self._objects)]
        leaves = (leaf for tree in trees for leaf in tree.leaves if isinstance(leaf, ClusterQueue))
        self._leaves = {leaf.name: leaf for leaf in leaves}
        for leaf in self._leaves.values() if self._past_usage else ():
            if checks.shares_by_usage(leaf.spec):
                leaf.pending.usage_of = self._usage_of_local_queue
        self._reaches = {tree: Reaches(tree, fair=self._settings.fair_sharing is not None) for tree in trees}
        return trees

    # Pods

    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        heritage = self._heritage(pod) if self._owners.matter else _ORPHAN
        if self._objects.unlisted and not heritage.identity and (ref := self._awaiting_owner(pod)):
            return ref
        queue = pod.labels.get(QUEUE_NAME) or heritage.queue
        if not heritage.identity and not (queue and self._scope.selects(pod.namespace)):
            implied = self._scope.implied_queue(pod.namespace, POD)
            if implied is None or not self._takes(pod):
                return None
            queue = implied
        named = pod.labels.get(PRIORITY_CLASS) or heritage.priority_class
        if (group := self._shared_groups.group_of(heritage.identity)) is not None:
            gang = gang or replace(group, priority=pod.priority)
            queue, named = _queue_and_class(self._owners.queued_job(heritage.identity))
            queue = queue or self._owners.implied_queue(heritage.identity)
        elif heritage.identity and (gang is None or gang.key != heritage.identity):
            gang = WorkloadRef(heritage.identity, priority=pod.priority, exact=True)
        ref = gang or WorkloadRef(f"{POD}:{pod.key}", priority=pod.priority)
        return replace(ref, policy=self.name, queue=queue, priority_class=named)

    def forget(self, pod: Pod) -> None:
        self._owners.forget(pod.key)

    def pod_set_of(self, pod: Pod, ref: WorkloadRef, spec: WorkloadSpec) -> str:
        if not spec.sets:
            return gang_pod_set(pod, ref)
        named = pod.labels.get(_POD_SET_LABEL) or gang_pod_set(pod, ref)

        def distance(each: PodSet) -> tuple[int, ...]:
            template = each.template
            unlike = likeness_of(template) != likeness_of(pod), template.requests != pod.requests
            shared = len(template.labels) if template.labels.items() <= pod.labels.items() else -1
            return each.name != named, -shared, *unlike

        return min(spec.sets, key=distance).name

    def flavors_found(self, workload: Workload, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        """In each group, the first flavor that describes the pod's node, or else the first."""
        leaf, found = workload.leaf, {}
        assert isinstance(leaf, ClusterQueue)
        for resource in workload.spec.demand_of(pod):
            if (group := leaf.group_of.get(resource)) is not None:
                known = (self._flavors[each.name] for each in group.flavors if each.name in self._flavors)
                fitting = (each for each in known if each.spec.node_labels.items() <= node_labels.items())
                found[resource] = next((each.metadata.name for each in fitting), group.flavors[0].name)
        return found

    def topology_of(self, flavors: Flavors) -> str:
        known = (self._flavors[name] for name in flavors.values() if name in self._flavors)
        return next((each.spec.topology_name for each in known if each.spec.topology_name), "")

    def constrain(self, pod: Pod, flavors: Flavors) -> Pod:
        labels: tuple[tuple[str, str], ...] = ()
        tolerations: tuple[Toleration, ...] = ()
        for name in dict.fromkeys(flavors.values()):
            if (flavor := self._flavors.get(name)) is not None:
                labels += tuple(flavor.spec.node_labels.items())
                tolerations += flavor.spec.tolerations
        if not (labels or tolerations or pod.shape.spec.scheduling_gates):
            return pod
        return replace(pod, shape=constrained(pod.shape, labels, tolerations))

    # Workloads

    def workload_key(self, kind: str, name: str) -> str:
        return (self._owners.identity_of(name) if kind == "Workload" else None) or f"{kind}:{name}"

    def spec_of(self, workload: Workload) -> WorkloadSpec:
        ref = workload.status.ref
        queue, named = ref.queue, ref.priority_class
        job = self._owners.queued_job(workload.key) if self._owners.matter else None
        manifest = self._owners.declaration(workload.key) if self._owners.matter else None
        spec = self._own_spec(workload, job, manifest)
        self._split_groups.note(workload, spec, is_known=workload.key in self._shared_groups.parts)
        if job is not None:
            queue, named = _queue_and_class(job)
        first = next(iter(workload.members.values()), None)
        apply_time_limit(spec, job.metadata.labels if job else first.pod.labels if first else {})
        if self._shared_groups.group_of(workload.key) is not None:
            spec.sets, spec.size, spec.most, spec.is_part = (), 0, 0, spec.declared
        if manifest is not None:
            queue, spec.declaration = queue or manifest.spec.queue_name, manifest.metadata.name
            named = "" if manifest.spec.priority is not None else self._class_of(manifest, spec) or named
            apply_workload(spec, manifest)
            if spec.declared and job is None and manifest.metadata.owner_references:
                await_pods(spec, workload)
        elif (record := self._records.find(workload.key, spec.uid)) is not None and not spec.is_part:
            # In a record, these two only repeat what the job says.
            stated = replace(record.spec, priority=None, maximum_execution_time_seconds=None)
            apply_workload(spec, replace(record, spec=stated))
        if named:
            found = self._objects.get(kueue.WorkloadPriorityClass, named)
            spec.priority = found.value if found else None
            if found is None:
                _lacks(spec, "WorkloadPriorityClass", named)
        self._find_queue(spec, workload, queue or self._owners.implied_queue(workload.key))
        leaf = self._leaves.get((workload.admission and workload.admission.queue) or spec.queue)
        if (
            leaf is not None
            and leaf.checks
            and (shown := manifest or self._records.find(workload.key, spec.uid))
        ):
            apply_checks(spec, shown, leaf)
        self._devices.check(spec, workload)
        spec.must_get_ready = self._settings.wait_for_pods_ready is not None
        return spec

    def attempt(self, workload: Workload, planner: Planner) -> Result:
        return self._attempt(workload, planner).result()

    def flavor_choices(self, ask: Ask) -> list[SetFlavors]:
        leaf = ask.workload.leaf
        assert isinstance(leaf, ClusterQueue)
        return possible_flavors(leaf, self._flavors, ask) if leaf.selects(ask.workload.namespace) else []

    def has_better_share(self, workload: Workload, rival: Workload, planner: Planner) -> bool:
        leaf = workload.leaf
        if leaf is rival.leaf:
            usage_of = leaf.pending.usage_of if leaf else None
            return bool(usage_of and usage_of(local_queue_of(workload)) < usage_of(local_queue_of(rival)))
        return super().has_better_share(workload, rival, planner)

    def reach(
        self, leaf: Leaf, priority: int, awaits: Awaits, pairs: Sequence[Pair], planner: Planner
    ) -> list[float] | None:
        assert isinstance(leaf, ClusterQueue)
        if not leaf.preempts:
            return super().reach(leaf, priority, awaits, pairs, planner)
        return self._reaches[leaf.tree].of(leaf, priority, awaits, pairs, planner)

    def preview(self, tree: Tree, planner: Planner) -> CohortPreview:
        fair = self._settings.fair_sharing is not None
        return CohortPreview(tree, planner, self.flavor_choices, self._flavors, fair=fair)

    def serve(self, tree: Tree, turns: Turns, planner: Planner) -> Service:
        fair = self._settings.fair_sharing is not None
        while not turns.blocks_admission:
            round_ = Round(tree, turns, lambda one: self._attempt(one, planner), planner.cache, fair=fair)
            if not (yield from round_.run()):
                return

    def _usage_of_local_queue(self, key: str) -> float:
        assert self._past_usage is not None
        local = self._objects.get(kueue.LocalQueue, key)
        weight = Fraction(parse_thousandths(local.spec.fair_sharing.weight), 1000) if local else Fraction(1)
        return weighted(self._past_usage.of_local_queue(key), weight)

    def _with_groups(self, workloads: list[str], pods: list[str]) -> Impact:
        jobs = [job for key in workloads for job in self._shared_groups.job_changed(key, self._part_of(key))]
        return self._impact_on_jobs(jobs, workloads, pods)

    def _impact_on_jobs(self, jobs: list[str], workloads: list[str], pods: list[str]) -> Impact:
        if jobs:
            workloads = list(dict.fromkeys(workloads + jobs))
            pods = sorted({*pods, *self._owners.pods_under(jobs)})
        return Impact(workloads=workloads, pods=pods)

    def _part_of(self, identity: str) -> Part | None:
        job = self._owners.labelled_job(identity)
        try:
            return None if job is None else self._declared.part_played_by(job)
        except InvalidFieldError:
            # Its spec will say what is wrong.
            return None

    def _takes_job(self, job: CustomJob) -> bool:
        """An invalid job may have pods of ours, which must not pass the queue that is implied for it."""
        templates = (self._declared.job_template(job, each) for each in job.spec.pod_sets)
        try:
            return bool(problem_of(job)) or any(map(self._takes, templates))
        except InvalidFieldError:
            return True

    def _attempt(self, workload: Workload, planner: Planner) -> Attempt:
        return Attempt(workload, planner, self._flavors, self._settings.fair_sharing)

    def _awaiting_owner(self, pod: Pod) -> WorkloadRef | None:
        """So that a job that cannot be read does not pass its queue."""
        if pod.node_name or not self._objects.in_namespace(kueue.LocalQueue, pod.namespace):
            return None
        if (kind := self._owners.unlisted_owner(pod)) is None:
            return None
        return WorkloadRef(f"{POD}:{pod.key}", self.name, source=f"{kind.kind} {kind.group}:")

    def _heritage(self, pod: Pod) -> Heritage:
        owners = self._owners
        owners.note(pod)
        for name in workload_names(pod):
            if identity := owners.identity_of(f"{pod.namespace}/{name}"):
                return Heritage(identity)
        own = f"{POD}:{pod.key}"
        return Heritage(own) if owners.declaration(own) else owners.heritage(pod)

    def _own_spec(
        self, workload: Workload, job: CustomJob | None, manifest: kueue.Workload | None
    ) -> WorkloadSpec:
        """From the job, or the Workload object, or else the pods."""
        status = workload.status
        made_for_pods = manifest and any(each.kind == POD for each in manifest.metadata.owner_references)
        problem = None
        try:
            if job is not None:
                spec = self._declared.job_spec(job, workload)
                # A policy may give the pods our name. A set that has another's is held room for all the same.
                pods = chain(
                    (one.template for one in spec.sets), (one.pod for one in workload.members.values())
                )
                if not (status.revocation or any(map(self._takes, pods))):
                    spec.declared, spec.obstacle = False, Denial(Cause.OtherScheduler)
                return spec
            if manifest is not None and not made_for_pods:
                spec = self._declared.workload_spec(manifest, status)
                if not all(self._takes(each.template) for each in spec.sets):
                    spec.declared, spec.obstacle = False, Denial(Cause.OtherScheduler)
                return spec
        except InvalidFieldError as error:
            problem = Denial(Cause.InvalidGroup, (str(error),))
        spec = gang_spec(workload, self._objects)
        spec.obstacle = problem or spec.obstacle
        if status.ref.fast and workload.members and not spec.obstacle:
            first = next(iter(workload.members.values()))
            spec.sets = (PodSet(ONLY_SET, first.pod.on(""), spec.size),)
        return spec

    def _class_of(self, manifest: kueue.Workload, spec: WorkloadSpec) -> str:
        """The WorkloadPriorityClass that it names. A plain PriorityClass is applied at once."""
        stated, reference = manifest.spec, manifest.spec.priority_class_ref
        name = reference.name if reference else stated.priority_class_name
        if not name or (reference.kind if reference else stated.priority_class_source).lower().endswith(
            "workloadpriorityclass"
        ):
            return name
        found = priority_class(self._objects, name)
        spec.priority = found.value if found else None
        if found is None:
            _lacks(spec, "PriorityClass", name)
        return ""

    def _find_queue(self, spec: WorkloadSpec, workload: Workload, queue: str) -> None:
        if any(not name.startswith(f"{workload.namespace}/") for name in workload.status.ref.links):
            spec.obstacle = Denial(
                Cause.InvalidGroup, ("linked gangs in a LocalQueue must share a namespace",)
            )
        key, spec.local_queue = f"{workload.namespace}/{queue}", queue
        local = self._objects.get(kueue.LocalQueue, key)
        if not queue:
            spec.obstacle = spec.obstacle or Denial(Cause.NoLocalQueue)
        elif local is None:
            _lacks(spec, "LocalQueue", key)
        else:
            spec.queue = local.spec.cluster_queue
            if local.spec.stop_policy != "None":
                spec.obstacle = spec.obstacle or Denial(
                    Cause.QueueStopped, ("LocalQueue", key, local.spec.stop_policy)
                )
            if local.spec.stop_policy == "HoldAndDrain":
                spec.drain = spec.drain or "LocalQueueStopped"
        leaf = self._leaves.get((workload.admission and workload.admission.queue) or spec.queue)
        if leaf is not None and self._resources is not None:
            spec.demand_of = partial(self._resources.demand_of, leaf.group_of)
        if leaf is None and spec.queue:
            _lacks(spec, "ClusterQueue", spec.queue)
        elif leaf is not None and leaf.flaw:
            spec.notice = leaf.flaw
            spec.missing += tuple(f"ResourceFlavor {name}" for name in leaf.missing_flavors)
            spec.missing += tuple(f"Topology {name}" for name in leaf.missing_topologies)
            if leaf.spec.stop_policy == "HoldAndDrain":
                spec.drain = spec.drain or "ClusterQueueStopped"


def _queue_and_class(job: CustomJob | None) -> tuple[str, str]:
    labels = job.metadata.labels if job else {}
    return labels.get(QUEUE_NAME, ""), labels.get(PRIORITY_CLASS, "")


def _lacks(spec: WorkloadSpec, kind: str, name: str) -> None:
    spec.missing += (f"{kind} {name}",)
    spec.obstacle = spec.obstacle or Denial(Cause.NotFound, (kind, name))


def _is_foreign(manifest: Object) -> bool:
    return isinstance(manifest, kueue.Workload) and manifest.api_version.startswith(f"{KUBERNETES}/")


def _is_record(manifest: Object) -> bool:
    return isinstance(manifest, kueue.Workload) and bool(recorded_key(manifest.metadata))


def _substance(manifest: Object) -> object:
    """Without what changes whenever a status is written."""
    return replace(manifest, metadata=ObjectMeta(deletion_timestamp=manifest.metadata.deletion_timestamp))
