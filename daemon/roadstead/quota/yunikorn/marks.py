"""What a pod's labels, annotations and owners mean to YuniKorn."""

from collections import Counter

from roadstead.model.objects import Objects
from roadstead.model.pod import Pod
from roadstead_schemas.meta import NodeSelectorTerm
from roadstead_schemas.policy import PriorityClass

PREFIX = "yunikorn.apache.org/"

_QUEUE, _APPLICATION, _ALLOW = (PREFIX + name for name in ("queue", "app-id", "allow-preemption"))


def queue_named_by(pod: Pod) -> str:
    return (pod.labels.get(_QUEUE) or pod.annotations.get(_QUEUE) or pod.labels.get("queue", "")).lower()


def application_of(pod: Pod) -> str:
    labels = pod.labels
    own = labels.get(_APPLICATION) or pod.annotations.get(_APPLICATION) or labels.get("applicationId")
    return own or labels.get("spark-app-selector", "")


def belongs_to_node(pod: Pod) -> bool:
    return any(owner.kind in ("DaemonSet", "Node") for owner in pod.metadata.owner_references)


def is_pinned(pod: Pod) -> bool:
    return belongs_to_node(pod) or bool(required_node_of(pod))


def required_node_of(pod: Pod) -> str:
    """The one node that its affinity names, if it does. The DaemonSet controller names it in every term."""
    affinity = pod.spec.affinity and pod.spec.affinity.node_affinity
    required = affinity.required if affinity else None
    names = set(map(_node_named_by, required.node_selector_terms if required else ()))
    return names.pop() if len(names) == 1 else ""


def is_driver(pod: Pod) -> bool:
    return pod.labels.get("spark-role") == "driver"


def has_opted_out(pod: Pod, objects: Objects) -> bool:
    allows = pod.annotations.get(_ALLOW)
    if allows is None and (found := objects.get(PriorityClass, pod.spec.priority_class_name)):
        allows = found.metadata.annotations.get(_ALLOW)
    return allows is not None and allows.lower() == "false"


class Originators:
    """Spark's drivers, and the pods that own other pods."""

    def __init__(self) -> None:
        self._owner_of: dict[str, str] = {}
        self._owned: Counter[str] = Counter()

    def __contains__(self, pod: Pod) -> bool:
        return pod.key in self._owned or is_driver(pod)

    def note(self, pod: Pod) -> None:
        self.forget(pod.key)
        if owner := next((each.name for each in pod.metadata.owner_references if each.kind == "Pod"), ""):
            key = self._owner_of[pod.key] = f"{pod.namespace}/{owner}"
            self._owned[key] += 1

    def forget(self, key: str) -> None:
        if (owner := self._owner_of.pop(key, None)) is not None:
            self._owned[owner] -= 1
            if not self._owned[owner]:
                del self._owned[owner]


def _node_named_by(term: NodeSelectorTerm) -> str:
    return next(
        (one.values[0] for one in term.match_fields if one.operator == "In" and len(one.values) == 1), ""
    )
