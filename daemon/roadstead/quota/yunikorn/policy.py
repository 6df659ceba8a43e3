"""Where the hierarchy comes from, which pods it owns, and on what terms."""

from collections.abc import Mapping

from msgspec.structs import replace

from roadstead.cluster.changes import Change
from roadstead.model.pod import Pod
from roadstead.quota.amounts import Flavors, demand_of
from roadstead.quota.books import Leaf, Tree
from roadstead.quota.desk import Desk
from roadstead.quota.gangs import gang_role, gang_terms
from roadstead.quota.planner import Planner
from roadstead.quota.policy import Impact, Policy, Service, Surroundings
from roadstead.quota.verdicts import Verdict
from roadstead.quota.workload import ONLY_SET, POD, Obstacle, Terms, Ticket, Workload
from roadstead.quota.yunikorn import attempt, service
from roadstead.quota.yunikorn.candidates import REASON
from roadstead.quota.yunikorn.layout import Layout
from roadstead.quota.yunikorn.marks import Originators, belongs_to_node, is_pinned, queue_named_by
from roadstead.quota.yunikorn.queues import Hierarchy
from roadstead.quota.yunikorn.reading import read_layout
from roadstead.quota.yunikorn.task_groups import (
    APPLICATION,
    GROUP_NAME,
    application_terms,
    application_ticket,
)
from roadstead.wire import InvalidFieldError
from roadstead.wire.errors import quoted
from roadstead_schemas.config_maps import QUEUES_KEY, ConfigMap
from roadstead_schemas.meta import Object

_MOST_NAMED = 20


class YuniKornPolicy(Policy):
    name = "yunikorn"
    kinds = frozenset({"ConfigMap"})
    reasons = frozenset({REASON})

    def __init__(self, surroundings: Surroundings) -> None:
        self._settings = surroundings.settings.yunikorn
        self._preempts = surroundings.settings.preemption.enabled
        self._objects, self._pods = surroundings.objects, surroundings.pods
        self._takes, self._warn = surroundings.takes, surroundings.warn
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
        self._tree = None if self._text is None else Hierarchy(self, _layout_of(self._text))
        return [] if self._tree is None else [self._tree]

    # Pods

    def ticket_for(self, pod: Pod, gang: Ticket | None) -> Ticket | None:
        if self._text is None:
            return None
        self._originators.note(pod)
        queue = queue_named_by(pod)
        if not queue and (belongs_to_node(pod) or not self._takes(pod)):
            return None
        ticket = application_ticket(pod) or gang or Ticket(f"{POD}:{pod.key}", priority=pod.priority)
        return replace(ticket, policy=self.name, queue=queue)

    def forget(self, pod: Pod) -> None:
        self._originators.forget(pod.key)

    def role_of(self, pod: Pod, ticket: Ticket, terms: Terms) -> str:
        if terms.kind == APPLICATION:
            return pod.annotations.get(GROUP_NAME) or ONLY_SET
        return gang_role(pod, ticket)

    def flavors_found(self, leaf: Leaf, pod: Pod, node_labels: Mapping[str, str]) -> Flavors:
        return dict.fromkeys(demand_of(pod), "")

    # Workloads

    def terms_of(self, workload: Workload) -> Terms:
        is_application = workload.key.startswith(f"{APPLICATION}:")
        terms = application_terms(workload) if is_application else gang_terms(workload, self._objects)
        tree, past = self._tree, workload.history
        named = max((each.queue for each in workload.tickets), default=past.ticket.queue)
        if tree is None or (leaf := tree.leaf_for(named)) is None:
            cause = f"there is no leaf queue {quoted(named)}" if named else "it names no queue"
            terms.obstacle = terms.obstacle or Obstacle("queue", f"{cause}, and there is no root.default")
            return terms
        terms.queue = leaf.name
        if past.admitted_to is not None and past.admitted_to not in tree.by_name:
            terms.obstacle = terms.obstacle or Obstacle("queue", f"its queue {past.admitted_to} was removed")
        first = next(iter(workload.members.values()), None)
        if self._preempts and tree.preempts and first is not None and _may_preempt(first.pod):
            terms.patience_ms = leaf.properties.delay_ms
        return terms

    def verdict_on(self, workload: Workload, planner: Planner) -> Verdict:
        return attempt.verdict_on(workload, planner, self._originators)

    def serve(self, tree: Tree, desk: Desk) -> Service:
        assert isinstance(tree, Hierarchy)
        return service.serve(tree, desk, lambda workload: self.verdict_on(workload, desk.planner))

    def _heeds(self, manifest: ConfigMap) -> bool:
        """One that states no namespace has not come through an API server, and so not from a tenant."""
        return manifest.metadata.namespace in ("", self._settings.namespace)

    def _adopt(self, text: str | None) -> None:
        self._text = text
        if text is not None and (ignored := _layout_of(text).ignored):
            more = f", and {len(ignored) - _MOST_NAMED} more" if len(ignored) > _MOST_NAMED else ""
            self._warn(
                f"{QUEUES_KEY}: not honoured, and so ignored: {', '.join(ignored[:_MOST_NAMED])}{more}"
            )


def _layout_of(text: str, path: str = "yunikorn.queues") -> Layout:
    try:
        return read_layout(text)
    except InvalidFieldError as error:
        raise error.under(path) from None


def _may_preempt(pod: Pod) -> bool:
    return pod.spec.preemption_policy != "Never" and not is_pinned(pod)
