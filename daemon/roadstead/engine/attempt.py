"""One attempt on a pod or a workload. It changes nothing, so `explain` makes the very same."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from roadstead.backfill.reservations import Reservations
from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.cluster.context import Context
from roadstead.engine.deallocations import Deallocations
from roadstead.engine.profiles import Profiles
from roadstead.model.pod import Pod
from roadstead.model.topology_request import PLANNED
from roadstead.placement.group import Group, NoRoom, Placement, Scores
from roadstead.placement.placer import ExtenderResult, Placer
from roadstead.placement.plugins.devices.ledger import DeviceLedger
from roadstead.placement.rejection import Rejection
from roadstead.placement.slots import PluginError
from roadstead.preemption.ledger import MAX_VAIN_ROUNDS, EvictionLedger
from roadstead.preemption.nominations import Nominations
from roadstead.preemption.priority import REASON, Preemptor, VictimHints, why_preempted
from roadstead.queueing.hints import Rejector
from roadstead.quota.controller import Quota
from roadstead.quota.min_resources import lack_of_min_resources
from roadstead.settings import ExtenderSettings
from roadstead.wire.errors import quoted
from roadstead.workloads.denials import Awaits, Cause, Denial, Need
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal, Result, Victim

# Of admissions that needed victims, for a workload that has been rolled back before it started.
_MAX_FALSE_PREEMPTIONS = 3


class Attempts:
    """A plugin's failure is a PluginError."""

    def __init__(
        self,
        context: Context,
        profiles: Profiles,
        ledger: EvictionLedger,
        nominations: Nominations,
        preemptor: Preemptor,
        victim_hints: VictimHints,
        node_hints: Rejector,
        quota: Quota,
        deallocations: Deallocations,
        reservations: Reservations,
        *,
        explain: bool,
    ) -> None:
        self._cluster, self._extenders = context.cluster, context.settings.extenders
        self._profiles = profiles
        self._ledger, self._nominations, self._preemptor = ledger, nominations, preemptor
        self._victim_hints, self._node_hints = victim_hints, node_hints
        self._quota, self._reservations = quota, reservations
        self.deallocations, self._devices = deallocations, DeviceLedger.of(context.cluster)
        self._explain = explain

    def attempt(self, subject: Pod | Workload, said: ExtenderResult | None = None) -> Result:
        """`said` is the extenders' answer about a pod."""
        if self._reservations.standing:
            find = partial(self._foresee, subject, said)
            return self._reservations.attempt(subject, find, find)
        return self._foresee(subject, said)

    def conclude(self, workload: Workload, find: Callable[[], Result]) -> Result:
        """For an attempt that its policy has begun, and that `find` takes to its end."""

        def vetted() -> Result:
            return self._with_devices_freed(workload, self._vet(workload, find()), None)

        if self._reservations.standing:
            return self._reservations.attempt(workload, vetted, partial(self._foresee, workload, None))
        return vetted()

    def _foresee(self, subject: Pod | Workload, said: ExtenderResult | None) -> Result:
        return self._with_devices_freed(subject, self._attempt(subject, said), said)

    def _with_devices_freed(
        self, subject: Pod | Workload, result: Result, said: ExtenderResult | None
    ) -> Result:
        if isinstance(result, Proposal) and not result.waits:
            return result
        has_room = subject.reserved if isinstance(subject, Workload) else subject.key in self._cluster.claims
        if (has_room or isinstance(result, Proposal)) and (draining := self._devices.draining()):
            # Devices come free a moment after their pods have gone. Nobody is evicted to save that moment.
            with self._cluster.plan():
                self._devices.release_on_paper(draining)
                if isinstance(foreseen := self._attempt(subject, said), Proposal):
                    return replace(foreseen, waits=True, rejection=result.rejection)
        return result

    def _attempt(self, subject: Pod | Workload, said: ExtenderResult | None) -> Result:
        if isinstance(subject, Workload):
            return self._vet(
                subject, self._quota.policies[subject.policy].attempt(subject, self._quota.planner)
            )
        if not self._cluster.nodes:
            return Denial(Cause.NoNodes)
        placer = self._profiles.placer_for(subject)
        if subject.topology is not None:
            return self._join_peers(placer, subject, said)
        if isinstance(placed := self._place(placer, subject, said), Pod):
            return Proposal((Placement("", placed, self.scores(subject, said) if self._explain else None),))
        if not (
            self._cluster.has_preemptors_below(subject.priority) and self._preemptor.may_preempt(subject)
        ):
            return self._preempt(placer, subject, placed, said)
        with self._cluster.plan():
            # A workload that is displaced now need not be bound and then evicted.
            self._cluster.let_yield(subject.priority, lambda _: True)
            if isinstance(displacing := self._place(placer, subject, said), Pod):
                return Proposal((Placement("", displacing),), waits=True, rejection=placed)
            return self._preempt(placer, subject, displacing, said)

    def _vet(self, workload: Workload, result: Result) -> Result:
        """Nobody may be evicted again and again for a workload that then does not start.

        The first time, victims go on trust: an extender that keeps accounts of its own would refuse a node
        that they have yet to leave. After a false start, the extenders must first accept the nodes.
        """
        status = workload.status
        if isinstance(result, Denial):
            if status.false_starts and status.refusals is not None:
                return Denial(Cause.AwaitsExtenders)
            if gates := workload.spec.closed_gates:
                detail = f"{result.detail}; its preemption gate {quoted(gates[0])} is closed"
                return result._replace(about=(*result.about, *gates), detail=detail)
            return result
        if workload.spec.min_resources and (
            lack := lack_of_min_resources(workload, result, self._quota.planner)
        ):
            return lack
        if not result.victims:
            return result
        if self._ledger.is_spent(workload.spec.name):
            return _out_of_tries(MAX_VAIN_ROUNDS)
        if status.false_starts and status.preemptions >= _MAX_FALSE_PREEMPTIONS:
            return _out_of_tries(_MAX_FALSE_PREEMPTIONS)
        is_unasked = status.false_starts and status.refusals is None
        if is_unasked and any(self.extenders_for(placement.pod) for placement in result.placements):
            return Denial(Cause.AwaitsExtenders)
        return result

    def extenders_for(self, pod: Pod) -> tuple[ExtenderSettings, ...]:
        return tuple(
            extender
            for extender in self._extenders
            if not extender.managed_resources
            or any(one.name in pod.requests for one in extender.managed_resources)
        )

    def nodes_to_ask_about(self, pod: Pod) -> list[str]:
        """A pod that keeps evicting in vain goes on only where the extenders accept it beforehand."""
        return sorted(self._cluster.nodes) if self._preemptor.is_slowed(pod) else self.feasible(pod)

    def feasible(self, pod: Pod) -> list[str]:
        if not self._cluster.nodes:
            return []
        with self._reservations.lifted_for(pod):
            self._cluster.release_claims_of(pod)
            return sorted(node.name for node in self._profiles.placer_for(pod).feasible(pod))

    def scores(self, pod: Pod, said: ExtenderResult | None) -> Scores:
        try:
            with self._cluster.plan():
                self._cluster.release_claims_of(pod)
                return self._profiles.placer_for(pod).scores(pod, said)
        except PluginError:
            # With one feasible node the choice asked no scorer, and explaining must not change it.
            return {}

    def _join_peers(self, placer: Placer, pod: Pod, said: ExtenderResult | None) -> Result:
        """An admitted pod takes the place that topology chose for it, or finds another. It evicts nobody."""
        hold = self._cluster.claims.get(pod.key)
        if hold is not None and hold.kind is ClaimKind.HOLD:
            placed = self._take_claim(placer, replace(pod, topology=PLANNED), hold, said)
            if placed is not None:
                return Proposal((Placement("", placed),))
        group = Group([("", pod)], 1, results={pod.key: said} if said else {})
        if isinstance(placements := self._quota.planner.placer.place(group), NoRoom):
            return Denial(Cause.NoRoom, rejection=placements.rejection)
        return Proposal(placements)

    def _take_claim(self, placer: Placer, pod: Pod, claim: Claim, said: ExtenderResult | None) -> Pod | None:
        node = self._cluster.nodes.get(claim.pod.node_name)
        if node is None or (said and node.name in said.refusals):
            return None
        with self._cluster.plan():
            self._cluster.release(claim.pod.key)
            return placed if isinstance(placed := placer.place_on(pod, node), Pod) else None

    def _place(self, placer: Placer, pod: Pod, said: ExtenderResult | None) -> Pod | Rejection:
        held = self._place_in_held_room(placer, pod, said) if self._cluster.claim_levels else None
        return held or placer.place(pod, said)

    def _place_in_held_room(
        self, placer: Placer, pod: Pod, said: ExtenderResult | None
    ) -> Pod | Rejection | None:
        """A pod tries the room that is held for it first, and otherwise is not kept out by its own claim."""
        cluster = self._cluster
        for claim in cluster.claims_open_to(pod):
            if (placed := self._take_claim(placer, pod, claim, said)) is not None:
                return placed
        if pod.key not in cluster.claims:
            return None
        with cluster.plan():
            cluster.release_claims_of(pod)
            return placer.place(pod, said)

    def _preempt(self, placer: Placer, pod: Pod, rejection: Rejection, said: ExtenderResult | None) -> Result:
        if self.deallocations.wanted([pod]):
            return Denial(Cause.NoRoom, rejection=rejection)
        # An extender may refuse the nominated node only until the victims have left.
        curable = placer.curable(rejection, said, but=self._nominations.node_of(pod.key))
        best, obstacles = self._preemptor.plan(placer, pod, curable)
        if best is None:
            rejectors: list[Rejector] = (
                [*obstacles, self._victim_hints] if self._preemptor.may_preempt(pod) else []
            )
            if self._quota.yunikorn.may_clear_node(pod) and curable.any():
                cleared = self._quota.yunikorn.clear_node(pod, self._quota.planner)
                if cleared is not None and not (cleared.victims and self._ledger.is_spent(pod.key)):
                    return replace(cleared, rejection=rejection)
                rejectors.append(self._node_hints)
            return Denial(Cause.NoRoom, rejection=rejection, rejectors=rejectors)
        victims = [
            Victim(victim, REASON, why_preempted(pod.key, pod.priority, victim)) for victim in best.victims
        ]
        return Proposal((Placement("", best.placed),), victims=victims, waits=True, rejection=rejection)


def _out_of_tries(count: int) -> Denial:
    return Denial(Cause.OutOfTries, detail=str(count), needs=[Need(Awaits.LEAVERS, {})])
