"""Where the hierarchy comes from, which pods it owns, and with what spec."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.placement.slots import ScorerSlot
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Turns
from roadstead.quota.yunikorn import service
from roadstead.quota.yunikorn.accounts import Entry, LeafAccounts, counted
from roadstead.quota.yunikorn.attempt import Attempt, charged_for
from roadstead.quota.yunikorn.candidates import REASON
from roadstead.quota.yunikorn.layout import Layout, Submitter
from roadstead.quota.yunikorn.marks import (
    Originators,
    belongs_to_node,
    is_pinned,
    queue_named_by,
    required_node_of,
)
from roadstead.quota.yunikorn.namespaces import NO_TERMS, terms_of
from roadstead.quota.yunikorn.node_order import scorer_for
from roadstead.quota.yunikorn.preview import HierarchyPreview
from roadstead.quota.yunikorn.queues import Hierarchy, LeafQueue
from roadstead.quota.yunikorn.required_node import clear_required_node
from roadstead.quota.yunikorn.rules import Submission, leaf_for
from roadstead.quota.yunikorn.sources import Source, check_config_map, chosen_source, layout_at
from roadstead.quota.yunikorn.submitters import USER_INFO, Submitters, application_named_by
from roadstead.quota.yunikorn.task_groups import (
    APPLICATION,
    GROUP_NAME,
    application_ref,
    application_spec,
)
from roadstead.wire import key_of
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Flavors, Pair, demand_of
from roadstead.workloads.denials import Awaits, Cause, Denial
from roadstead.workloads.kinds.pod_group import gang_pod_set, gang_spec
from roadstead.workloads.model import ONLY_SET, POD, Workload, WorkloadSpec
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Tree
from roadstead_schemas.config_maps import QUEUES_KEY, ConfigMap
from roadstead_schemas.meta import Object
from roadstead_schemas.policy import Namespace

_MAX_NAMED = 20


class YuniKornPolicy(Policy):
    name = "yunikorn"
    kinds = frozenset({"ConfigMap", "Namespace"})
    reasons = frozenset({REASON})

    def __init__(
        self, context: Context, takes: Callable[[Pod], bool], lead_scores: Callable[[ScorerSlot | None], None]
    ) -> None:
        self._settings = context.settings.yunikorn
        self._preempts = context.settings.preemption.enabled
        self._cluster, self._objects, self._pods = context.cluster, context.cluster.objects, context.pods
        self._takes, self._warn, self._lead_scores = takes, context.outbox.warn, lead_scores
        self._originators = Originators()
        self._submitters = Submitters(by_namespace=self._settings.user_from == "namespace")
        self._tree: Hierarchy | None = None
        self._source = Source()
        self._layout: Layout | None = None
        self._adopt(chosen_source((), self._settings.queues))

    # The hierarchy

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, ConfigMap) and self._heeds(manifest):
            check_config_map(manifest, self._objects.get(ConfigMap, key_of(manifest)))

    def impact_of(self, change: Change) -> Impact:
        if change.topic == "Namespace":
            return Impact(
                reconfigure=self._layout is not None and terms_of(change.old) != terms_of(change.new)
            )
        if change.new is not None and not self._heeds(change.new):
            its, ours = quoted(change.new.metadata.namespace), quoted(self._settings.namespace)
            self._warn(f"the ConfigMap in namespace {its} is ignored, as yunikorn.namespace is {ours}")
        maps = filter(self._heeds, self._objects.of(ConfigMap).values())
        old, new = self._source, chosen_source(maps, self._settings.queues)
        if new == old:
            return Impact()
        self._adopt(new)
        return Impact(reconfigure=True, pods=sorted(self._pods) if None in (old.text, new.text) else ())

    def configure(self) -> list[Tree]:
        if self._layout is None:
            self._tree = None
            return []
        terms = {name: terms_of(each) for name, each in self._objects.of(Namespace).items()}
        self._tree = Hierarchy(
            self.name,
            self._layout,
            {name: each for name, each in terms.items() if each != NO_TERMS},
            unique_applications=self._source.unique_applications,
        )
        return [self._tree]

    # Pods

    def note(self, key: str, pod: Pod | None) -> Sequence[str]:
        """Before a pod's ref is asked for, and when it has gone. Returns the pods whose refs that changes."""
        if self._layout is None and pod is not None:
            return ()
        return self._submitters.note(key, pod if pod and self._owns(pod) else None)

    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        if self._layout is None:
            return None
        self._originators.note(pod)
        return self._ref_of(pod, application_ref(pod) or gang) if self._owns(pod) else None

    def forget(self, pod: Pod) -> None:
        self._originators.forget(pod.key)

    def pod_set_of(self, pod: Pod, ref: WorkloadRef, spec: WorkloadSpec) -> str:
        if spec.kind == APPLICATION:
            return pod.annotations.get(GROUP_NAME) or ONLY_SET
        return gang_pod_set(pod, ref)

    def flavors_found(self, workload: Workload, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        return dict.fromkeys(demand_of(pod), "")

    def may_clear_node(self, pod: Pod) -> bool:
        """Whether it is a DaemonSet's pod that may evict others from its one node."""
        if self._layout is None or not self._preempts or pod.spec.preemption_policy == "Never":
            return False
        return belongs_to_node(pod) and bool(required_node_of(pod))

    def clear_node(self, pod: Pod, planner: Planner, pod_set: str = "") -> Proposal | None:
        assert self._layout is not None
        return clear_required_node(
            pod_set, pod, planner, self._originators, takes_equals=self._layout.preempts
        )

    # Workloads

    def spec_of(self, workload: Workload) -> WorkloadSpec:
        is_application = workload.key.startswith(f"{APPLICATION}:")
        spec = application_spec(workload) if is_application else gang_spec(workload, self._objects)
        if (tree := self._tree) is None or self._source.fault:
            fault = self._source.fault
            missing = Denial(Cause.InvalidQueues, (fault,)) if fault else Denial(Cause.NoDefaultQueue)
            spec.obstacle = spec.obstacle or missing
            return spec
        ref, terms = workload.status.ref, tree.namespaces.get(workload.namespace, NO_TERMS)
        named = max((each.queue for each in workload.refs), default=ref.queue)
        submission = Submission(
            named, Submitter(ref.user, ref.groups), workload.namespace, terms.parent_queue
        )
        if isinstance(name := leaf_for(submission, tree.layout), Denial):
            spec.obstacle = spec.obstacle or name
            return spec
        spec.queue, template = name, tree.template_for(name)
        if terms.fault and template is not None:
            spec.obstacle = spec.obstacle or Denial(Cause.InvalidNamespaceQuota, (terms.fault,))
        held = workload.admission.queue if workload.admission else None
        if held is not None and held not in tree.by_name and tree.template_for(held) is None:
            spec.obstacle = spec.obstacle or Denial(Cause.QueueRemoved, (held,))
        first = next(iter(workload.members.values()), None)
        if self._preempts and tree.layout.preempts and first is not None and _may_preempt(first.pod):
            spec.patience_ms = (template or tree.layout.queues[name]).properties.delay_ms
        return spec

    def attempt(self, workload: Workload, planner: Planner) -> Result:
        with planner.trial(workload):
            attempt = Attempt(workload, planner, self._originators)
            with counted(self._held_by_claims(planner)):
                if (denial := attempt.over_limit()) is not None:
                    return denial
            result = attempt.without_victims()
            if isinstance(result, Proposal) or result.cause is Cause.AwaitsMovedPod:
                return result
            if workload.is_lone and self.may_clear_node(pod := attempt.ask.pods[0]):
                return attempt.on_required_node(result, lambda: self.clear_node(pod, planner, ONLY_SET))
            return attempt.with_victims(result)

    def flavor_choices(self, ask: Ask) -> list[SetFlavors]:
        leaf = ask.workload.leaf
        assert isinstance(leaf, LeafQueue)
        return [charged_for(ask, leaf)]

    def is_within_limits(self, workload: Workload) -> bool:
        leaf = workload.leaf
        assert isinstance(leaf, LeafQueue)
        return not leaf.limits.is_exceeded(leaf.entry_for(workload.status.ref, workload.usage))

    def reach(
        self, leaf: Leaf, priority: int, awaits: Awaits, pairs: Sequence[Pair], planner: Planner
    ) -> list[float] | None:
        assert isinstance(leaf, LeafQueue)
        if pairs and pairs[0][0]:
            # In place of a flavor, these have the account whose limit was reached.
            with counted(self._held_by_claims(planner)):
                return [leaf.limits.room(pair) for pair in pairs]
        if awaits is not Awaits.VICTIMS:
            return super().reach(leaf, priority, awaits, pairs, planner)
        # Victims bring it no further than its guarantee, which pods that are leaving may yet enlarge.
        bounds = {} if planner.ledger.records else leaf.guaranteed
        return [-leaf.excess(pair) if pair in bounds else inf for pair in pairs]

    def preview(self, tree: Tree, planner: Planner) -> HierarchyPreview:
        assert isinstance(tree, Hierarchy)
        return HierarchyPreview(tree, planner, self.flavor_choices)

    def serve(self, tree: Tree, turns: Turns, planner: Planner) -> Service:
        assert isinstance(tree, Hierarchy)
        return service.serve(tree, turns, planner.cache)

    def _owns(self, pod: Pod) -> bool:
        return bool(queue_named_by(pod)) or (self._takes(pod) and not belongs_to_node(pod))

    def _ref_of(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef:
        ref = gang or WorkloadRef(f"{POD}:{pod.namespace}/{pod.name}", priority=pod.priority)
        (user, groups), queue = self._submitters.origin_of(pod)
        application = application_named_by(pod)
        return replace(ref, policy=self.name, queue=queue, application=application, user=user, groups=groups)

    def _held_by_claims(self, planner: Planner) -> list[tuple[LeafAccounts, Entry]]:
        """For preemptors and moved pods' replacements. A trial leaves the workload's own out."""
        entries = []
        for key in planner.cache.claims if self._tree and self._tree.has_limits else ():
            claim = self._cluster.claims.get(key)
            if claim is None or claim.charge is None or claim.charge.source:
                continue
            if isinstance(leaf := planner.cache.leaf_of(claim.charge), LeafQueue):
                owner = planner.workloads.by_key.get(claim.owner)
                ref = owner.status.ref if owner else self._ref_of(claim.pod, None)
                entries.append((leaf.limits, leaf.entry_for(ref, dict(claim.charge.usage))))
        return entries

    def _heeds(self, manifest: ConfigMap) -> bool:
        """One that states no namespace has not come through an API server, and so not from a tenant."""
        return manifest.metadata.namespace in ("", self._settings.namespace)

    def _adopt(self, source: Source) -> None:
        self._source = source
        self._layout = layout = None if source.text is None else layout_at("yunikorn.queues", source.text)
        self._lead_scores(scorer_for(layout.node_order if layout else None, self._cluster))
        if layout is None:
            return
        if ignored := layout.ignored:
            more = f", and {len(ignored) - _MAX_NAMED} more" if len(ignored) > _MAX_NAMED else ""
            self._warn(f"{QUEUES_KEY}: not honoured, and so ignored: {', '.join(ignored[:_MAX_NAMED])}{more}")
        if layout.tells_users_apart and self._settings.user_from is None:
            self._warn(
                f"{QUEUES_KEY} depends on who submits a pod, and a pod's {USER_INFO} can be forged unless an "
                "admission controller guards it; set yunikorn.userFrom to annotation if one does, "
                "or else to namespace"
            )


def _may_preempt(pod: Pod) -> bool:
    return pod.spec.preemption_policy != "Never" and not is_pinned(pod)
