"""The pods and nodes that one strategy is confined to. Forcing a pod does not widen it."""

from roadstead.cluster.columns import Mask
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.model.selectors import matches, parse_selector
from roadstead.settings.migration import ScopeSettings


class Scope:
    def __init__(self, cluster: Cluster, settings: ScopeSettings, path: str) -> None:
        self._cluster = cluster
        self._namespaces = settings.namespaces
        self._selectors = [
            parse_selector(each, f"{path}.labelSelectors[{index}]")
            for index, each in enumerate(settings.label_selectors)
        ]
        self._nodes = parse_selector(settings.nodes, f"{path}.nodes") or ()
        self._destinations = parse_selector(settings.destinations, f"{path}.destinations") or ()

    def selects(self, pod: Pod) -> bool:
        """Wherever it runs."""
        is_chosen = not self._selectors or any(matches(each, pod.labels) for each in self._selectors)
        return is_chosen and self._namespaces.admit(pod.namespace)

    def objection(self, pod: Pod) -> str | None:
        """Why the pod stays, as the end of a sentence about it."""
        if not self.selects(pod):
            return "is left out by the strategy (scope.namespaces, scope.labelSelectors)"
        node = self._cluster.nodes.get(pod.node_name)
        if node is not None and not matches(self._nodes, node.labels):
            return "is on a node that the strategy leaves out (scope.nodes)"
        return None

    def nodes(self) -> Mask:
        return self._cluster.table.everything.matching(self._nodes)

    def destinations(self) -> Mask:
        return self._cluster.table.everything.matching(self._destinations)
