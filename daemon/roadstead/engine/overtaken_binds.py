"""After a relist, undoes each Bind that its node no longer allows, so that it is not repeated.

While the executor was away, others may have filled, closed or relabelled the node, or taken its devices.
"""

from collections.abc import Callable

from msgspec.structs import replace

from roadstead.cluster.claims import ABOVE_ALL_CLAIMS, Claim
from roadstead.cluster.controller import Controller
from roadstead.cluster.state import Cluster
from roadstead.engine.bindings import Bindings
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.topology_request import PLANNED
from roadstead.placement.placer import Placer
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.slots import PluginError
from roadstead.queueing.queue import SchedulingQueue
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Synced


class OvertakenBinds(Controller):
    name = "overtaken_binds"

    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        bindings: Bindings,
        placer_for: Callable[[Pod], Placer],
        spread_changes: Callable[[], None],
    ) -> None:
        self._cluster, self._queue, self._bindings = cluster, queue, bindings
        self._placer_for, self._spread_changes = placer_for, spread_changes
        self._devices = DeviceLedger.of(cluster)

    def repeat(self) -> None:
        unconfirmed = self._bindings.unconfirmed
        for key in list(unconfirmed):
            if self._has_lost_devices(self._cluster.placed[key]):
                self._bindings.undo(key, failed=False)
        for key in self._refused() if unconfirmed else ():
            self._bindings.undo(key, failed=False)
        # The controllers that repeat or adopt after this one must know of it.
        self._spread_changes()

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Synced):
            self.repeat()

    def _has_lost_devices(self, pod: Pod) -> bool:
        node = self._cluster.state_of(pod.node_name)
        return any(node.devices.get(index, 0) > WHOLE_GPU for index in pod.devices) or any(
            self._devices.is_overdrawn(f"{pod.namespace}/{each.name}", each.allocation, ABOVE_ALL_CLAIMS)
            for each in (pod.allocations.resource_claims if self._devices.claims else ())
        )

    def _refused(self) -> list[str]:
        """They are checked in the order in which they were made. No claim counts that came after them."""
        cluster = self._cluster
        oldest_first = sorted(self._bindings.unconfirmed.values(), key=lambda each: each.bind.seq)
        claims = [cluster.claims[each.bind.pod] for each in oldest_first]
        refused = []
        with cluster.plan():
            for key in list(cluster.claims):
                cluster.release(key)
            for claim in claims:
                if self._still_fits(claim):
                    cluster.claim(claim)
                else:
                    refused.append(claim.pod.key)
        return refused

    def _still_fits(self, claim: Claim) -> bool:
        # The queue's version is held to its flavors.
        entry, node = self._queue.entries.get(claim.pod.key), self._cluster.nodes.get(claim.pod.node_name)
        pod = entry.pod if entry else claim.pod.on("")
        if pod.topology is not None:
            pod = replace(pod, topology=PLANNED)
        try:
            return node is not None and self._placer_for(pod).refusal(pod, node) is None
        except PluginError:
            return False
