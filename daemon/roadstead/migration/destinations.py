"""Where a running pod could go, by the scheduler's own filters and scores."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.columns import EVERY_ROW, Mask
from roadstead.migration.context import Context
from roadstead.migration.jobs import Job
from roadstead.migration.reservations import reservation_key, stand_in
from roadstead.model.pod import Pod
from roadstead.placement.placer import Opinion

_BARRED = "node(s) would not cure the reason for the move"


class Destinations:
    def __init__(self, context: Context) -> None:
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
        cluster, passed = self._cluster, ~self.anywhere()
        if not cluster.nodes or self._successor_of(pod) is None:
            return passed
        with cluster.plan():
            passed[self._placer_for(pod).feasible(self._lifted(pod)).rows] = True
        barred = [pod.node_name]
        if min(cluster.claim_levels, default=pod.priority) < pod.priority:
            # A pod that has a place must not take the one that victims have died for.
            barred += [
                name
                for name, node in cluster.claimed_nodes.items()
                if any(claim.level < pod.priority for claim in node.claims.values())
            ]
        passed[[cluster.nodes[name].row for name in barred if name in cluster.nodes]] = False
        return passed

    def best(self, pod: Pod, allowed: Mask, preferred: str = "") -> Pod | None:
        """The pod's stand-in on the preferred node if that will do, and otherwise on the best one."""
        cluster, placer = self._cluster, self._placer_for(pod)
        if not allowed.any() or not (allowed := allowed & self.feasible(pod)).any():
            return None
        with cluster.plan():
            lifted = self._lifted(pod)
            if preferred in cluster.nodes and allowed[cluster.nodes[preferred].row]:
                placed: object = placer.place_on(lifted, cluster.nodes[preferred])
            else:
                barred = (cluster.table.states[row].name for row in np.flatnonzero(~allowed).tolist())
                placed = placer.place(lifted, Opinion(dict.fromkeys(barred, _BARRED)))
        return replace(placed, volumes=()) if isinstance(placed, Pod) else None

    def foresee(self, jobs: Iterable[Job]) -> None:
        """Inside a plan, make the cluster look as it will after these moves."""
        cluster = self._cluster
        for job in jobs:
            claim = cluster.claims.get(reservation_key(job.pod)) if job.node else None
            if (claim or job.evicted) and not job.pod_gone and job.pod in cluster.placed:
                self.vacate(cluster.placed[job.pod])
            if claim is not None:
                cluster.settle(claim.pod)

    def vacate(self, pod: Pod) -> None:
        """Inside a plan. The pod no longer counts on its node, but its room is not free until it has left."""
        self._cluster.remove(pod.key)
        self._cluster.claim(Claim(ClaimKind.RESERVATION, replace(pod, key=f"{pod.key}/leaving")))

    def _lifted(self, pod: Pod) -> Pod:
        if pod.key in self._cluster.placed:
            self._cluster.remove(pod.key)
        return stand_in(self._successor_of(pod) or pod, reservation_key(pod.key))
