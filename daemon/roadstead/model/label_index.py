"""Finds the pods of a namespace that a selector matches, without a look at the others."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from roadstead.model.pod import Pod
from roadstead.model.selectors import Selector, matches

# The keys of pods, by a label's key and then by its value.
_ByLabel = defaultdict[str, defaultdict[str, set[str]]]


class LabelIndex:
    """A namespace's labels are indexed when it is first asked about."""

    def __init__(self, pods: Iterable[Pod]) -> None:
        # The labels of each pod.
        self._by_namespace: defaultdict[str, dict[str, Mapping[str, str]]] = defaultdict(dict)
        self._by_label: dict[str, _ByLabel] = {}
        for pod in pods:
            self._by_namespace[pod.namespace][pod.key] = pod.labels

    def add(self, pod: Pod) -> None:
        self._by_namespace[pod.namespace][pod.key] = pod.labels
        if pod.namespace in self._by_label:
            _file(self._by_label[pod.namespace], {pod.key: pod.labels})

    def remove(self, pod: Pod) -> None:
        labels = self._by_namespace[pod.namespace].pop(pod.key)
        if not self._by_namespace[pod.namespace]:
            del self._by_namespace[pod.namespace]
            self._by_label.pop(pod.namespace, None)
        elif (by_label := self._by_label.get(pod.namespace)) is not None:
            for label, value in labels.items():
                by_label[label][value].remove(pod.key)
                if not by_label[label][value]:
                    del by_label[label][value]
                if not by_label[label]:
                    del by_label[label]

    def matching(self, namespace: str, selector: Selector) -> set[str]:
        """Only the pods that meet the selector's rarest `In` or `Exists` are looked at."""
        if (pods := self._by_namespace.get(namespace)) is None:
            return set()
        if namespace not in self._by_label:
            _file(self._by_label.setdefault(namespace, defaultdict(lambda: defaultdict(set))), pods)
        options: list[Collection[Collection[str]]] = [[pods]]
        for requirement in selector:
            by_value: Mapping[str, set[str]] = self._by_label[namespace].get(requirement.key) or {}
            if requirement.operator == "In":
                options.append([by_value[value] for value in requirement.values if value in by_value])
            elif requirement.operator == "Exists":
                options.append(by_value.values())
        fewest = min(options, key=lambda groups: sum(map(len, groups)))
        return {key for group in fewest for key in group if matches(selector, pods[key])}


def _file(by_label: _ByLabel, pods: Mapping[str, Mapping[str, str]]) -> None:
    for key, labels in pods.items():
        for label in labels:
            by_label[label][labels[label]].add(key)
