"""The room that is being freed for each waiting pod or gang, and held for it meanwhile."""

from msgspec import Struct
from msgspec.structs import replace

from roadstead.migration.context import MigrationContext
from roadstead.migration.cooldowns import Cooldowns
from roadstead.migration.jobs import By, Job, Jobs, Phase
from roadstead.migration.register import Register
from roadstead.migration.reservations import Reservations, hold_key, placeholder
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.model.topology_request import PLANNED
from roadstead.placement.slots import PluginError
from roadstead.queueing.heap import KeyHeap
from roadstead_schemas.decisions import HeldRoom, Migration


class DefragPlan(Struct, frozen=True, gc=False):
    # The waiting pods that are not yet seen bound.
    pods: tuple[str, ...]
    # None while any of its jobs is live.
    lapses_ms: int | None = None
    is_gang: bool = False
    has_evicted: bool = False


class DefragPlans:
    """A plan stands or falls whole: if one move cannot be made, those not yet made are called off."""

    def __init__(
        self,
        context: MigrationContext,
        jobs: Jobs,
        register: Register,
        reservations: Reservations,
        cooldowns: Cooldowns,
    ) -> None:
        self._context = context
        self._jobs = jobs
        self._register = register
        self._reservations = reservations
        self._cooldowns = cooldowns
        self.by_beneficiary: dict[str, DefragPlan] = {}
        self.lapses = KeyHeap()
        self._by_pod: dict[str, str] = {}

    def is_wanted(self, job: Job) -> bool:
        """Whether the waiting pods would still fit the held room, once the moves are made."""
        defrag, cluster = self.by_beneficiary.get(job.beneficiary or ""), self._context.cluster
        held = [self._reservations.held[hold_key(key)].pod for key in defrag.pods] if defrag else []
        waiting = [pod for pod in held if pod.key in cluster.claims]
        if not waiting or any(pod.node_name not in cluster.nodes for pod in waiting):
            return False
        jobs = self._jobs.find(By.BENEFICIARY, job.beneficiary)
        # A pod on the move uses quota twice, so until it has left, the gang may seem to be short of that.
        under_way = any(each.evicted for each in jobs)
        if defrag and defrag.is_gang and not (under_way or self._gang(job.beneficiary or "")):
            return False
        moving = {each.pod for each in jobs if not each.pod_gone}
        with cluster.plan():
            for pod in waiting:
                cluster.release(pod.key)
                for other in list(cluster.nodes[pod.node_name].pods.values()):
                    if other.key in moving or self._context.ledger.is_leaving(other):
                        cluster.remove(other.key)
            return all(self._takes_its_place(pod) for pod in waiting)

    def decided(self, decision: Migration, job: Job | None) -> None:
        if job is None or (name := job.beneficiary) is None:
            return
        if decision.holds:
            self._open(name, decision.holds)
        jobs = self._jobs.find(By.BENEFICIARY, name)
        if job.phase is Phase.PENDING:
            # The limits and pacing may well make its moves one after another.
            expires_ms = self._context.after(self._context.settings.ttl_seconds * (len(jobs) + 1))
            for each in jobs:
                self._jobs.put(replace(each, expires_ms=expires_ms))
        elif not job.is_live and not job.evicted:
            self._dissolve(name)
        elif not jobs and name in self.by_beneficiary:
            lapses_ms = self._context.after(self._context.settings.hold_seconds)
            self.put(name, replace(self.by_beneficiary[name], lapses_ms=lapses_ms))

    def pod_changed(self, key: str, new: Pod | None) -> None:
        if (name := self._by_pod.get(key)) is None:
            return
        defrag = self.by_beneficiary[name]
        if new is None or new.terminating or (new.node_name and defrag.pods == (key,)):
            self._dissolve(name)
        elif new.node_name:
            self._reservations.free(hold_key(key))
            del self._by_pod[key]
            self.put(name, replace(defrag, pods=tuple(each for each in defrag.pods if each != key)))

    def pod_evicted(self, name: str) -> None:
        """A plan is one round of evictions, however its moves are spread over time."""
        if (defrag := self.by_beneficiary.get(name)) is not None and not defrag.has_evicted:
            self.put(name, replace(defrag, has_evicted=True))
            self._context.ledger.count_round(name)

    def drop_lapsed(self) -> None:
        for name in list(self.lapses.pop_due(self._context.clock.now_ms)):
            self._dissolve(name, lapsed=True)

    def put(self, name: str, defrag: DefragPlan) -> None:
        self.by_beneficiary[name] = defrag
        self._by_pod |= dict.fromkeys(defrag.pods, name)
        if defrag.lapses_ms is not None:
            self.lapses.push(name, defrag.lapses_ms)

    def _open(self, name: str, holds: tuple[HeldRoom, ...]) -> None:
        self._dissolve(name)
        gang, keys = self._gang(name), []
        for held in holds:
            if pod := gang.get(held.pod) or self._context.pods.get(held.pod):
                self._dissolve(self._by_pod.get(pod.key, ""))
                self._reservations.hold(
                    placeholder(pod, hold_key(pod.key), held.node, Allocations.of(held)), pod.key, name
                )
                keys.append(pod.key)
        self.put(name, DefragPlan(tuple(keys), is_gang=bool(gang)))

    def _gang(self, name: str) -> dict[str, Pod]:
        """Its pods as they would be placed, if it is a workload that lacks only nodes."""
        return {pod.key: pod for _, pods in self._context.waiting_gangs(name) for pod in pods}

    def _takes_its_place(self, pod: Pod) -> bool:
        cluster = self._context.cluster
        # The plan chose the domains for all the pods together, which one pod alone could not fill.
        planned = replace(pod.on(""), topology=PLANNED)
        try:
            placed = self._context.placer_for(pod).place_on(planned, cluster.nodes[pod.node_name])
        except PluginError:
            return False
        if isinstance(placed, Pod):
            cluster.place(placed)
        return isinstance(placed, Pod)

    def _dissolve(self, name: str, *, lapsed: bool = False) -> None:
        if (defrag := self.by_beneficiary.pop(name, None)) is None:
            return
        self.lapses.discard(name)
        for key in defrag.pods:
            self._reservations.free(hold_key(key))
            if key not in self._context.cluster.placed:
                self._cooldowns.after_failure(key, lapsed=lapsed)
            del self._by_pod[key]
        for job in self._jobs.find(By.BENEFICIARY, name):
            self._register.visit_soon(job)
