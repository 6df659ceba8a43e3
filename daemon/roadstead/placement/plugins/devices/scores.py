"""Scores for pods with claims: Kubernetes' own for `firstAvailable`, and ours for packing."""

from typing import Any

import numpy as np

from roadstead.cluster.columns import floor_divide
from roadstead.placement.extensions import ForSpecialPods, ShownOnlyIfUsed
from roadstead.placement.plugins.devices.asks import Ask, Asks
from roadstead.placement.plugins.devices.offers import Candidate
from roadstead.placement.plugins.devices.plugin import DevicesArgs
from roadstead.placement.plugins.devices.search import Search
from roadstead.plugins import Array, Cluster, Node, Nodes, Pod, Reads, Scorer, UnschedulableError

# Losses are in thousandths of a device. Each device that is left free on the node counts a little.
_PER_FREE_DEVICE, _MAX_FREE_DEVICES = 4, 128
# A node that loses this much more than the best one scores 50.
_HALF_SCORE_LOSS = 50
# More than any loss, so that packing never costs a pod an earlier alternative.
_PER_PREFERENCE = 2**20


class _DeviceScorer(Scorer[Ask], ForSpecialPods, ShownOnlyIfUsed):
    reads = Reads.NODE_AND_PODS
    asks: Asks

    def prepare(self, pod: Pod) -> Ask | None:
        try:
            return self.asks.of(pod)
        except UnschedulableError:
            return None

    def _picks(self, state: Ask, node: Node) -> list[list[Candidate]]:
        return [] if isinstance(outcome := self.asks.outcome(state, node), str) else outcome


class PreferredDevices(_DeviceScorer):
    name = "DynamicResources"
    weight = 2
    Args = DevicesArgs

    def __init__(self, cluster: Cluster, args: DevicesArgs) -> None:
        super().__init__(cluster, args)
        self.asks = Asks(cluster, tight=args.device_order == "Tightest")

    def prepare(self, pod: Pod) -> Ask | None:
        ask = super().prepare(pod) if pod.shape.spec.resource_claims else None
        return (
            ask if ask and (ask.preference or any(each.has_preferences for each in ask.need.wishes)) else None
        )

    def score_node(self, state: Ask, node: Node) -> int:
        return state.preference + _preference(self._picks(state, node))

    def normalize(self, state: Ask, scores: Array, nodes: Nodes) -> Array:
        return floor_divide(100 * scores, max(int(scores.max()), 1))


class DevicePacking(_DeviceScorer):
    """A share or a part goes where it leaves the least of its device, and all else to the fullest node."""

    def __init__(self, cluster: Cluster, args: Any) -> None:
        super().__init__(cluster, args)
        self.asks = Asks(cluster, tight=True)

    def score_node(self, state: Ask, node: Node) -> int:
        by_claim = self._picks(state, node)
        search = Search(self.asks.inventory.offer(node), self.asks.need_on(state, node))
        picks = [pick for some in by_claim for pick in some]
        free = {each.device for pick in picks for each in search.open_to(pick.request)}
        loss = round(1000 * sum(map(search.leftover, picks))) + _PER_FREE_DEVICE * min(
            len(free), _MAX_FREE_DEVICES
        )
        return _PER_PREFERENCE * _preference(by_claim) - loss

    def normalize(self, state: Ask, scores: Array, nodes: Nodes) -> Array:
        """Only the least loss scores 100, however close the next is."""
        return floor_divide(np.array(100.0 * _HALF_SCORE_LOSS), _HALF_SCORE_LOSS + scores.max() - scores)


def _preference(by_claim: list[list[Candidate]]) -> int:
    return sum(request.preference for picks in by_claim for request in {pick.request for pick in picks})
