"""What follows an attempt that found quota: admission checks, and asking an autoscaler for nodes."""

from collections.abc import Iterator, Mapping, Sequence

from roadstead.model.pod import Pod
from roadstead.quota.kueue.admission_checks import merged
from roadstead.quota.kueue.queues import ClusterQueue
from roadstead.quota.planner import Planner
from roadstead.wire.errors import quoted
from roadstead.wire.updates import update_in
from roadstead.workloads.amounts import Flavors, total
from roadstead.workloads.denials import Cause, Denial, Prospect
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Ask, Proposal, Result, SetFlavors
from roadstead_schemas import kueue
from roadstead_schemas.decisions import PodSetUpdate


class Prospects:
    """It changes nothing."""

    def __init__(
        self, workload: Workload, planner: Planner, flavors: Mapping[str, kueue.ResourceFlavor]
    ) -> None:
        assert isinstance(workload.leaf, ClusterQueue)
        self._workload, self._leaf = workload, workload.leaf
        self._planner, self._flavors = planner, flavors

    def of_proposal(self, proposal: Proposal) -> Result:
        flavors = proposal.flavors or {}
        if not self._suits_its_pods(flavors):
            return Denial(Cause.OtherFlavor)
        if proposal.waits or self._workload.spec.ready_checks.issuperset(checks := self._checks_on(flavors)):
            return proposal
        pods: dict[str, list[Pod]] = {}
        for placement in proposal.placements:
            pods.setdefault(placement.pod_set, []).append(placement.pod)
        return _awaiting(checks, Prospect(pods, flavors, {}))

    def of_no_room(self, denial: Denial, ask: Ask, options: Sequence[SetFlavors]) -> Denial:
        """Quota has room for the ask with each of the `options`, and nodes have with none."""
        workload, scale_ups = self._workload, self._planner.scale_ups

        def may_ask(flavors: SetFlavors) -> bool:
            with scale_ups.others_charged(workload, usage := ask.usage(flavors)) as has_room:
                return has_room(usage)

        options = sorted(options, key=lambda flavors: not self._suits_its_pods(flavors))
        fitting = (one for one in options if self._checks_on(one) or may_ask(one))
        if (flavors := next(fitting, None)) is None:
            usage, *alternatives = map(ask.usage, options)
            prospect = Prospect(ask.sets, options[0], usage, alternatives=alternatives)
            return denial._replace(cause=Cause.NoScaleUp, prospect=prospect)
        if not self._suits_its_pods(flavors):
            return Denial(Cause.OtherFlavor)
        updates = {name: self._update(name, each) for name, each in flavors.items()}
        if checks := self._checks_on(flavors):
            # A check may be what brings the nodes, so quota is reserved without them.
            prospect = Prospect(ask.sets, flavors, {}, updates)
            if not workload.spec.ready_checks.issuperset(checks):
                return _awaiting(checks, prospect)
            return denial._replace(cause=Cause.NoRoomAfterChecks, prospect=prospect)
        pods, usage = {name: list(each) for name, each in ask.sets.items()}, ask.usage(flavors)
        with scale_ups.others_charged(workload, usage) as has_room:
            for name, pod in self._spare_pods(ask):
                if name in flavors and has_room(
                    more := total([usage, workload.usage_of(pod, flavors[name])])
                ):
                    pods[name].append(pod)
                    usage = more
        return denial._replace(prospect=Prospect(pods, flavors, usage, updates))

    def _spare_pods(self, ask: Ask) -> Iterator[tuple[str, Pod]]:
        """Those that it could use beyond the least that it needs."""
        workload, needed = self._workload, {pod.key for pod in ask.pods}
        if workload.spec.sets and not workload.assignments:
            most = self._planner.asks(workload)[0].sets
            yield from (
                (name, pod) for name, pods in most.items() for pod in pods[len(ask.sets.get(name, ())) :]
            )
        elif workload.spec.most is None:
            yield from ((one.pod_set, one.pod) for key, one in workload.waiting.items() if key not in needed)

    def _checks_on(self, flavors: SetFlavors) -> tuple[str, ...]:
        """More pods of an admitted workload are not checked."""
        return self._leaf.checks_on(flavors) if self._leaf.checks and not self._workload.assignments else ()

    def _update(self, pod_set: str, flavors: Flavors) -> PodSetUpdate:
        update = self._workload.spec.updates.get(pod_set, PodSetUpdate())
        for name in dict.fromkeys(flavors.values()):
            spec = self._flavors[name].spec
            update = merged(update, PodSetUpdate(spec.node_labels, spec.tolerations))
        return update

    def _suits_its_pods(self, flavors: SetFlavors) -> bool:
        """Whether any selector that was added to them for an autoscaler is true of these flavors' nodes."""
        workload = self._workload
        if not workload.spec.is_suspendable or workload.assignments:
            return True
        made = (
            (one.pod_set, update_in(one.pod.annotations).node_selector) for one in workload.waiting.values()
        )
        return all(
            selector.items() <= self._update(name, flavors[name]).node_selector.items()
            for name, selector in (*workload.spec.added_selectors.items(), *made)
            if selector and name in flavors
        )


def _awaiting(checks: tuple[str, ...], prospect: Prospect) -> Denial:
    return Denial(Cause.AwaitsChecks, checks, ", ".join(map(quoted, checks)), prospect=prospect)
