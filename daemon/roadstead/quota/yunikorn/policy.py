"""Where the hierarchy comes from, which pods it owns, and with what spec."""

from collections.abc import Callable, Mapping, Sequence
from math import inf

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.cluster.context import Context
from roadstead.model.pod import Pod
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Turns
from roadstead.quota.yunikorn import attempt, service
from roadstead.quota.yunikorn.candidates import REASON
from roadstead.quota.yunikorn.layout import Layout
from roadstead.quota.yunikorn.marks import Originators, belongs_to_node, is_pinned, queue_named_by
from roadstead.quota.yunikorn.queues import Hierarchy
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.quota.yunikorn.task_groups import (
    APPLICATION,
    GROUP_NAME,
    application_ref,
    application_spec,
)
from roadstead.wire import InvalidFieldError
from roadstead.wire.errors import quoted
from roadstead.workloads.amounts import Flavors, Pair, demand_of
from roadstead.workloads.denials import Awaits, Cause, Denial
from roadstead.workloads.kinds.pod_group import gang_pod_set, gang_spec
from roadstead.workloads.model import ONLY_SET, POD, Workload, WorkloadSpec
from roadstead.workloads.proposals import Result
from roadstead.workloads.status import WorkloadRef
from roadstead.workloads.tree import Leaf, Tree
from roadstead_schemas.config_maps import QUEUES_KEY, ConfigMap
from roadstead_schemas.meta import Object

_MAX_NAMED = 20


class YuniKornPolicy(Policy):
    name = "yunikorn"
    kinds = frozenset({"ConfigMap"})
    reasons = frozenset({REASON})

    def __init__(self, context: Context, takes: Callable[[Pod], bool]) -> None:
        self._settings = context.settings.yunikorn
        self._preempts = context.settings.preemption.enabled
        self._objects, self._pods = context.cluster.objects, context.pods
        self._takes, self._warn = takes, context.outbox.warn
        self._originators = Originators()
        self._tree: Hierarchy | None = None
        self._text: str | None = None
        self._adopt(self._settings.queues)

    # The hierarchy

    def check(self, manifest: Object) -> None:
        if isinstance(manifest, ConfigMap) and self._heeds(manifest) and manifest.data.queues:
            _layout_of(manifest.data.queues, f"data.{QUEUES_KEY}")

    def impact_of(self, change: Change) -> Impact:
        if change.new is not None and not self._heeds(change.new):
            its, ours = quoted(change.new.metadata.namespace), quoted(self._settings.namespace)
            self._warn(f"the ConfigMap in namespace {its} is ignored, as yunikorn.namespace is {ours}")
        maps = [
            each for each in self._objects.of(ConfigMap).values() if self._heeds(each) and each.data.queues
        ]
        chosen = max(maps, key=lambda each: each.metadata.namespace, default=None)
        old, new = self._text, self._settings.queues if chosen is None else chosen.data.queues
        if new == old:
            return Impact()
        self._adopt(new)
        return Impact(reconfigure=True, pods=sorted(self._pods) if old is None or new is None else ())

    def configure(self) -> list[Tree]:
        self._tree = None if self._text is None else Hierarchy(self.name, _layout_of(self._text))
        return [] if self._tree is None else [self._tree]

    # Pods

    def ref_for(self, pod: Pod, gang: WorkloadRef | None) -> WorkloadRef | None:
        if self._text is None:
            return None
        self._originators.note(pod)
        queue = queue_named_by(pod)
        if not queue and (belongs_to_node(pod) or not self._takes(pod)):
            return None
        ref = application_ref(pod) or gang or WorkloadRef(f"{POD}:{pod.key}", priority=pod.priority)
        return replace(ref, policy=self.name, queue=queue)

    def forget(self, pod: Pod) -> None:
        self._originators.forget(pod.key)

    def pod_set_of(self, pod: Pod, ref: WorkloadRef, spec: WorkloadSpec) -> str:
        if spec.kind == APPLICATION:
            return pod.annotations.get(GROUP_NAME) or ONLY_SET
        return gang_pod_set(pod, ref)

    def flavors_found(self, workload: Workload, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        return dict.fromkeys(demand_of(pod), "")

    # Workloads

    def spec_of(self, workload: Workload) -> WorkloadSpec:
        is_application = workload.key.startswith(f"{APPLICATION}:")
        spec = application_spec(workload) if is_application else gang_spec(workload, self._objects)
        tree, status = self._tree, workload.status
        named = max((each.queue for each in workload.refs), default=status.ref.queue)
        if tree is None or (leaf := tree.leaf_for(named)) is None:
            missing = Denial(Cause.NoLeafQueue, (named,)) if named else Denial(Cause.NoDefaultQueue)
            spec.obstacle = spec.obstacle or missing
            return spec
        spec.queue = leaf.name
        if (
            (admission := workload.admission)
            and admission.queue is not None
            and admission.queue not in tree.by_name
        ):
            spec.obstacle = spec.obstacle or Denial(Cause.QueueRemoved, (admission.queue,))
        first = next(iter(workload.members.values()), None)
        if self._preempts and tree.preempts and first is not None and _may_preempt(first.pod):
            spec.patience_ms = leaf.properties.delay_ms
        return spec

    def attempt(self, workload: Workload, planner: Planner) -> Result:
        return attempt.attempt(workload, planner, self._originators)

    def reach(
        self, leaf: Leaf, priority: int, awaits: Awaits, pairs: Sequence[Pair], planner: Planner
    ) -> list[float] | None:
        if awaits is not Awaits.VICTIMS:
            return super().reach(leaf, priority, awaits, pairs, planner)
        # Victims bring it no further than its guarantee, which pods that are leaving may yet enlarge.
        bounds = {} if planner.ledger.records else leaf.guaranteed
        return [-leaf.excess(pair) if pair in bounds else inf for pair in pairs]

    def serve(self, tree: Tree, turns: Turns, planner: Planner) -> Service:
        assert isinstance(tree, Hierarchy)
        return service.serve(tree, turns)

    def _heeds(self, manifest: ConfigMap) -> bool:
        """One that states no namespace has not come through an API server, and so not from a tenant."""
        return manifest.metadata.namespace in ("", self._settings.namespace)

    def _adopt(self, text: str | None) -> None:
        self._text = text
        if text is not None and (ignored := _layout_of(text).ignored):
            more = f", and {len(ignored) - _MAX_NAMED} more" if len(ignored) > _MAX_NAMED else ""
            self._warn(f"{QUEUES_KEY}: not honoured, and so ignored: {', '.join(ignored[:_MAX_NAMED])}{more}")


def _layout_of(text: str, path: str = "yunikorn.queues") -> Layout:
    try:
        return read_layout(text)
    except InvalidFieldError as error:
        raise error.under(path) from None


def _may_preempt(pod: Pod) -> bool:
    return pod.spec.preemption_policy != "Never" and not is_pinned(pod)
