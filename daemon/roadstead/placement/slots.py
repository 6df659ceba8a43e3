"""Plugins as a profile holds them: configured, and blamed by name when they fail."""

import sys
from collections.abc import Callable, Hashable
from traceback import walk_tb
from typing import Any

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.placement.extensions import Assigner, Estimator, IndexesWaiters, SeesClaims
from roadstead.placement.guards import GuardedFilter, GuardedScorer
from roadstead.plugins import Array, Change, Filter, Mask, Node, Nodes, Pod, Reads, Scorer, UnschedulableError
from roadstead.plugins._base import is_built_in
from roadstead.queueing.hints import GroupedWaiters, HasHintKeys, Waiters
from roadstead.wire.text import encodable

# What the levels -1, 0, 1 and 2 are worth in the sum.
_LEVEL_SCORES = np.array([0, 33, 66, 100])
_LARGEST_RAW_SCORE = 2**45
_NOT_PLUGINS = {"roadstead", "numpy", *sys.stdlib_module_names}


class PluginError(Exception):
    def __init__(self, plugin: str, cause: object) -> None:
        super().__init__(
            f"plugin {plugin} failed: {described(cause) if isinstance(cause, Exception) else cause}"
        )


def described(error: Exception) -> str:
    """With the last line of the plugin's own code that it passed through."""
    places = [(frame.f_globals.get("__name__", ""), line) for frame, line in walk_tb(error.__traceback__)]
    own = [
        f" ({module}, line {line})" for module, line in places if module.partition(".")[0] not in _NOT_PLUGINS
    ]
    return encodable(f"{type(error).__name__}: {error}{''.join(own[-1:])}")


class FilterSlot:
    """Also the rejector that the queue knows. A hint that raises counts as yes."""

    def __init__(self, plugin: Filter[Any], profile: str) -> None:
        self.is_guarded = not is_built_in(type(plugin))
        self.plugin = GuardedFilter(plugin) if self.is_guarded else plugin
        # Hears of hints that raise, which fail no attempt.
        self.warn: Callable[[str], None] = lambda _: None
        self.name, self.profile, self.reads = plugin.name, profile, plugin.reads
        self.id = f"{profile}/{plugin.name}/{type(plugin).__name__}"
        self.topics = self.plugin._subscriptions()
        self.assigner = plugin if isinstance(plugin, Assigner) else None
        self.needs_claimants = plugin.reads is not Reads.NODE and not isinstance(plugin, SeesClaims)
        self.waiters: Waiters = (
            plugin.waiters()
            if isinstance(plugin, IndexesWaiters)
            else GroupedWaiters(self._group, self.hint, plugin if isinstance(plugin, HasHintKeys) else None)
        )

    def reasons(self, state: Any, nodes: Nodes) -> list[tuple[str, Mask]]:
        try:
            reasons = list(self.plugin.filter(state, nodes))
            for _, mask in reasons if self.is_guarded else ():
                if mask.dtype != np.bool_ or mask.shape != (len(nodes),):
                    raise TypeError("each mask must be an array of one boolean for each node")
        except Exception as error:
            raise PluginError(self.name, error) from error
        return reasons

    def refuse(self, state: Any, nodes: Nodes, refused: Mask) -> None:
        """Mark the nodes that fail."""
        for _, mask in self.reasons(state, nodes):
            refused |= mask

    def reason(self, state: Any, node: Node) -> str | None:
        try:
            return self.plugin.filter_node(state, node) or None
        except Exception as error:
            raise PluginError(self.name, error) from error

    def is_curable(self, reason: str) -> bool:
        return self.reads is not Reads.NODE and self.plugin._is_curable(reason)

    def hint(self, pod: Pod, change: Change) -> bool:
        try:
            return self.plugin.hint(pod, change)
        except Exception as error:
            self._report(error)
        return True

    def hint_on_update(self, old: Pod, new: Pod) -> bool:
        try:
            return self.plugin.hint_on_update(old, new)
        except Exception as error:
            self._report(error)
        return True

    def _group(self, pod: Pod) -> Hashable:
        try:
            hash(group := self.plugin.hint_group(pod))
        except Exception as error:
            self._report(error)
            return pod.key
        return group

    def _report(self, error: Exception) -> None:
        # The default hints call `prepare`, for which this is an answer.
        if not isinstance(error, UnschedulableError):
            self.warn(f"a hint of plugin {self.name} failed, which counts as yes: {described(error)}")


class ScorerSlot:
    """One scorer's way through the pipeline: map, reduce, cut into levels or scale, weigh."""

    def __init__(
        self, plugin: Scorer[Any], weight: int, front: bool, cuts: tuple[int, int, int] | None
    ) -> None:
        self.is_guarded = not is_built_in(type(plugin))
        self.plugin = GuardedScorer(plugin) if self.is_guarded else plugin
        self.name, self.reads = plugin.name, plugin.reads
        self.weight, self.front, self.cuts = weight, front, cuts
        self.assigner = plugin if isinstance(plugin, Assigner) else None
        self.estimator = plugin if isinstance(plugin, Estimator) else None
        reshaped = front or cuts is not None or plugin.raw or plugin._overrides(Scorer, "normalize")
        # Whether a node's share of the sum is its own score times the weight, whatever the other nodes score.
        self.is_absolute = not reshaped and not self.is_guarded and plugin.reads is not Reads.CLUSTER

    def mapped(self, state: Any, nodes: Nodes) -> Array:
        try:
            scores = np.asarray(self.plugin.score(state, nodes), dtype=np.float64)
        except Exception as error:
            raise PluginError(self.name, error) from error
        if scores.shape != (len(nodes),):
            raise PluginError(self.name, "it must give one score for each node")
        return scores

    def reduced(self, state: Any, scores: Array, feasible: Nodes) -> Array:
        """The weighted scores of the feasible nodes or, for a front scorer, their ranking values."""
        try:
            scores = np.asarray(self.plugin.normalize(state, scores, feasible), dtype=np.float64)
        except Exception as error:
            raise PluginError(self.name, error) from error
        if self.is_guarded:
            self._check(scores, feasible)
        if self.cuts is not None:
            levels = np.searchsorted(self.cuts, scores, side="right")
            scores = levels - 1 if self.front else _LEVEL_SCORES[levels]
        elif self.plugin.raw and not self.front:
            lowest = scores.min()
            scores = floor_divide(100 * (scores - lowest), max(scores.max() - lowest, 1))
        return scores if self.front or self.weight == 1 else scores * self.weight

    def _check(self, scores: Array, feasible: Nodes) -> None:
        unbounded = self.plugin.raw or self.front or self.cuts is not None
        lowest, highest = (-_LARGEST_RAW_SCORE, _LARGEST_RAW_SCORE) if unbounded else (0, 100)
        valid = (scores >= lowest) & (scores <= highest) & (scores == np.floor(scores))
        if scores.shape != (len(feasible),) or not valid.all():
            raise PluginError(self.name, f"it must give each node a whole number from {lowest} to {highest}")
