"""Stands between the engine and a plugin that is not built in.

The plugin gets arrays of its own, so nothing that it writes to is shared, and what it returns is checked.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from roadstead.plugins import Array, Change, Filter, Mask, Node, Nodes, Pod, Reads, Scorer, UnschedulableError
from roadstead.plugins._base import Plugin, checked_reason
from roadstead.wire.text import encodable

ResultT = TypeVar("ResultT")


class _Guard(Plugin[Any]):
    def __init__(self, inner: Plugin[Any], *settings: str) -> None:
        super().__init__(inner.cluster, inner.args)
        for setting in ("name", "reads", *settings):
            setattr(self, setting, getattr(inner, setting))


class GuardedFilter(_Guard, Filter[Any]):
    def __init__(self, inner: Filter[Any]) -> None:
        super().__init__(inner, "topics")
        self._inner = inner
        vars(self)["incurable"] = frozenset(encodable(str(reason)) for reason in inner.incurable)

    def prepare(self, pod: Pod) -> Any:
        try:
            return _state_for(self._inner, pod)
        except UnschedulableError as error:
            raise UnschedulableError(encodable(str(error))) from error

    def filter(self, state: Any, nodes: Nodes) -> Iterable[tuple[str, Mask]]:
        def collect() -> list[tuple[str, Mask]]:
            given = self._inner.filter(state, self._inner._own(nodes))
            if isinstance(given, np.ndarray):
                raise TypeError("`filter` must yield pairs of a reason and the nodes that it refuses")
            # Copied one by one, as a generator may use the same array again.
            return [(reason, np.array(refused)) for reason, refused in given or ()]

        reasons = contained(collect) if len(nodes) else []
        return [(_reason(reason) or f"node(s) were refused by {self.name}", mask) for reason, mask in reasons]

    def filter_node(self, state: Any, node: Node) -> str | None:
        if not self._inner._overrides(Filter, "filter_node"):
            return super().filter_node(state, node)
        return _reason(contained(self._inner.filter_node, state, node))

    def hint(self, pod: Pod, change: Change) -> bool:
        return _unless_no(contained(self._inner.hint, pod, change))

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        return _unless_no(contained(self._inner.hint_on_update, old, new))

    def hint_group(self, pod: Pod) -> Hashable:
        # A hint of the plugin's own may read anything of the pod.
        return pod.key if self._inner._overrides(Filter, "hint") else contained(self._inner.hint_group, pod)


class _Unprepared(NamedTuple):
    error: Exception


class GuardedScorer(_Guard, Scorer[Any]):
    def __init__(self, inner: Scorer[Any]) -> None:
        super().__init__(inner, "raw", "skipped_score")
        self._inner = inner

    def prepare(self, pod: Pod) -> Any:
        try:
            return _state_for(self._inner, pod)
        except Exception as error:
            # It counts only if scoring does, which takes two nodes to choose from.
            return _Unprepared(error)

    def score(self, state: Any, nodes: Nodes) -> Array:
        if isinstance(state, _Unprepared):
            raise state.error
        return contained(self._inner.score, state, self._inner._own(nodes))

    def normalize(self, state: Any, scores: Array, nodes: Nodes) -> Array:
        return contained(self._inner.normalize, state, scores.copy(), self._inner._own(nodes))


def contained(call: Callable[..., ResultT], *arguments: Any) -> ResultT:
    """A plugin that calls `sys.exit` has failed, and must not end the process."""
    try:
        return call(*arguments)
    except SystemExit as error:
        raise RuntimeError("it tried to exit").with_traceback(error.__traceback__) from None


def _state_for(plugin: Plugin[Any], pod: Pod) -> Any:
    state = contained(plugin.prepare, pod)
    if plugin.reads is not Reads.CLUSTER:
        try:
            hash(state)
        except TypeError:
            raise TypeError("with a caching promise, `prepare` must give a hashable state") from None
    return state


def _reason(given: object) -> str | None:
    reason = checked_reason(given)
    return reason and encodable(reason)


def _unless_no(answer: object) -> bool:
    """A hint that forgets to return is in doubt."""
    return answer is None or bool(answer)
