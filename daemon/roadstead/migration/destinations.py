"""Where a running pod could go, by the scheduler's own filters and scores."""

from collections.abc import Iterable

import numpy as np

from roadstead.cluster.columns import EVERY_ROW, Mask
from roadstead.migration.context import MigrationContext
from roadstead.migration.jobs import Job
from roadstead.migration.reservations import placeholder, reservable, reservation_key
from roadstead.model.pod import Pod


class Destinations:
    def __init__(self, context: MigrationContext) -> None:
        self._cluster = context.cluster
        self._placer_for = context.placer_for
        self._successor_of = context.successor_of

    def anywhere(self) -> Mask:
        return np.ones(len(self._cluster.nodes), dtype=np.bool_)

    def uncordoned(self) -> Mask:
        cordons = self._cluster.table.codes("cordons", lambda node: node.manifest.spec.unschedulable or None)
        return ~cordons.map(bool, EVERY_ROW)

    def feasible(self, pod: Pod) -> Mask:
        """The other nodes that its replacement would fit."""
        passed = ~self.anywhere()
        if self._cluster.nodes and (successor := self._successor_of(pod)):
            with self._cluster.plan():
                passed[self._placer_for(pod).feasible(self._lifted(successor)).rows] = True
        return self._narrowed(pod, passed)

    def best(self, pod: Pod, allowed: Mask, preferred: str = "") -> Pod | None:
        """The pod's placeholder on the preferred node if that will do, and otherwise on the best one."""
        allowed, placer = self._narrowed(pod, allowed.copy()), self._placer_for(pod)
        if not allowed.any() or (successor := self._successor_of(pod)) is None:
            return None
        node = self._cluster.nodes.get(preferred)
        with self._cluster.plan():
            lifted = self._lifted(successor)
            kept = placer.place_on(lifted, node) if node and allowed[node.row] else None
            placed = kept if isinstance(kept, Pod) else placer.place_among(lifted, allowed)
        return placed.on(placed.node_name, reservable(placed.allocations)) if placed else None

    def foresee(self, jobs: Iterable[Job]) -> Mask:
        """Inside a plan, make the cluster look as it will after these moves.

        Returns the nodes that pods leave, whose room only seems to be free.
        """
        cluster, vacated = self._cluster, ~self.anywhere()
        for job in jobs:
            claim = cluster.claims.get(reservation_key(job.pod)) if job.node else None
            if (claim or job.evicted) and not job.pod_gone and job.pod in cluster.placed:
                cluster.remove(job.pod)
                if job.source in cluster.nodes:
                    vacated[cluster.nodes[job.source].row] = True
            if claim is not None:
                cluster.settle(claim.pod)
        return vacated

    def _narrowed(self, pod: Pod, allowed: Mask) -> Mask:
        cluster, barred = self._cluster, [pod.node_name]
        if min(cluster.claim_levels, default=pod.priority) < pod.priority:
            # A pod that has a place must not take the one that victims have died for.
            barred += [
                name
                for name, node in cluster.claimed_nodes.items()
                if any(claim.level < pod.priority for claim in node.claims.values())
            ]
        allowed[[cluster.nodes[name].row for name in barred if name in cluster.nodes]] = False
        return allowed

    def _lifted(self, pod: Pod) -> Pod:
        if pod.key in self._cluster.placed:
            self._cluster.remove(pod.key)
        return placeholder(pod, reservation_key(pod.key))
