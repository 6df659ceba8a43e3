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
from roadstead.model.quantity import GPU
from roadstead.model.topology_request import PLANNED
from roadstead.placement.group import Group
from roadstead.placement.placer import Placer
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.slots import PluginError
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.controller import Quota
from roadstead.topology.demands import keeps_domains
from roadstead.workloads.model import Workload
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Synced


class OvertakenBinds(Controller):
    name = "overtaken_binds"

    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        bindings: Bindings,
        quota: Quota,
        placer_for: Callable[[Pod], Placer],
        spread_changes: Callable[[], None],
    ) -> None:
        self._cluster, self._queue, self._bindings, self._quota = cluster, queue, bindings, quota
        self._placer_for, self._spread_changes = placer_for, spread_changes
        self._devices = DeviceLedger.of(cluster)

    def repeat(self) -> None:
        if not (unconfirmed := self._bindings.unconfirmed):
            return
        # The relist may have changed the flavors.
        self._quota.act()
        self._spread_changes()
        gangs = self._under_topology()
        for key in list(unconfirmed):
            if self._has_lost_devices(self._cluster.placed[key]) or self._lacks_tolerations(key):
                self._bindings.undo(key, failed=False)
        for key in self._refused():
            self._bindings.undo(key, failed=False)
        for workload, pods in gangs.items():
            for pod in self._without_their_domain(workload, pods):
                self._bindings.undo(pod.key, failed=False)
        # The controllers that repeat or adopt after this one must know of it.
        self._spread_changes()

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Synced):
            self.repeat()

    def _has_lost_devices(self, pod: Pod) -> bool:
        node = self._cluster.state_of(pod.node_name)
        installed = node.allocatable.get(GPU, 0)
        if any(index >= installed or node.devices.get(index, 0) > WHOLE_GPU for index in pod.devices):
            return True
        claims = {f"{pod.namespace}/{each.name}": each.allocation for each in pod.allocations.resource_claims}
        return any(
            self._devices.is_overdrawn(key, allocation, ABOVE_ALL_CLAIMS)
            or self._devices.is_withdrawn(key, allocation, node)
            for key, allocation in claims.items()
        )

    def _lacks_tolerations(self, key: str) -> bool:
        """Whether its flavors have gained one, which the filters would count on and the Bind does not add."""
        entry = self._queue.entries.get(key)
        given = self._cluster.placed[key].spec.tolerations + self._bindings.unconfirmed[key].bind.tolerations
        return entry is not None and any(each not in given for each in entry.pod.spec.tolerations)

    def _under_topology(self) -> dict[Workload, list[Pod]]:
        gangs: dict[Workload, list[Pod]] = {}
        for key in self._bindings.unconfirmed:
            entry, workload = self._queue.entries.get(key), self._quota.workloads.of_pod.get(key)
            if entry is not None and entry.pod.topology is not None and workload is not None:
                gangs.setdefault(workload, []).append(entry.pod)
        return gangs

    def _without_their_domain(self, workload: Workload, pods: list[Pod]) -> list[Pod]:
        """Of the workload's Binds that still stand, all or none."""
        left = [pod for pod in pods if pod.key in self._bindings.unconfirmed]
        # The rest would tie it to a domain that may be too small now, and be evicted when it is rolled back.
        is_broken = len(left) < len(pods) and not workload.running
        if is_broken and Group([("", pod) for pod in pods], len(pods)).needs_a_domain:
            return left
        return left if left and not keeps_domains(self._cluster, left) else []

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
