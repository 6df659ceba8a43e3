"""Which jobs and pods Kueue's queues manage, though they may name none."""

from roadstead.cluster.changes import Change
from roadstead.model.objects import Objects
from roadstead.model.pod_query import namespace_labels
from roadstead.model.selectors import matches, parse_selector
from roadstead.settings.quota import QuotaSettings
from roadstead.workloads.model import POD
from roadstead_schemas import kueue
from roadstead_schemas.policy import Namespace

DEFAULT_QUEUE = "default"

_SYSTEM_NAMESPACES = ("kube-system", "kueue-system")
# Kueue manages these through their pods, so each turns on the integration for all pods.
_POD_FRAMEWORKS = frozenset({"pod", "deployment", "statefulset", "leaderworkerset"})


class Scope:
    def __init__(self, objects: Objects, settings: QuotaSettings) -> None:
        self._objects = objects
        self._takes_all = settings.manage_jobs_without_queue_name
        self._selector = parse_selector(settings.managed_jobs_namespace_selector, "")
        self._kinds = None
        if settings.frameworks is not None:
            self._kinds = {name.rpartition("/")[2].lower() for name in settings.frameworks}
            self._kinds |= {POD.lower()} if self._kinds & _POD_FRAMEWORKS else set()
        # Those that have a LocalQueue called `default`.
        self._defaulting: set[str] = set()

    def selects(self, namespace: str) -> bool:
        """Elsewhere, a queue's name on a job or pod means nothing."""
        if self._selector is None:
            return True
        return matches(self._selector, namespace_labels(namespace, self._objects.get(Namespace, namespace)))

    def implied_queue(self, namespace: str, kind: str) -> str | None:
        """For work that names none: empty if it must wait for a name, and None if it needs no queue."""
        has_default = namespace in self._defaulting
        if not (has_default or self._takes_all) or not (self._kinds is None or kind.lower() in self._kinds):
            return None
        if not self.selects(namespace) or (self._selector is None and namespace in _SYSTEM_NAMESPACES):
            return None
        return DEFAULT_QUEUE if has_default else ""

    def moved_by(self, change: Change) -> str | None:
        """The namespace, if any, for which this change to an object may alter the answers."""
        old, new = change.old, change.new
        manifest = new or old
        if isinstance(manifest, kueue.LocalQueue) and manifest.metadata.name == DEFAULT_QUEUE:
            namespace = manifest.metadata.namespace or "default"
            (self._defaulting.add if new else self._defaulting.discard)(namespace)
            return None if old and new else namespace
        if isinstance(manifest, Namespace) and self._selector:
            name = manifest.metadata.name
            before, after = (matches(self._selector, namespace_labels(name, each)) for each in (old, new))
            return None if before == after else name
        return None
