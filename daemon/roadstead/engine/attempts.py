"""One attempt to place one pod, from its entry in the queue to its verdict."""

from collections.abc import Iterable

from roadstead.cluster.changes import Change, Topic
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.engine.bindings import Bindings
from roadstead.engine.cycle import Answer
from roadstead.engine.metrics import AttemptMetrics
from roadstead.engine.profiles import Profiles
from roadstead.model.pod import Pod
from roadstead.placement.placer import Opinion, Placer
from roadstead.placement.rejection import Rejection
from roadstead.placement.slots import PluginError
from roadstead.preemption.preemptor import Preemptor
from roadstead.queueing.entry import Entry, Verdict
from roadstead.queueing.queue import SchedulingQueue
from roadstead.readings import Reading
from roadstead.settings import ExtenderSettings, Settings
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Unschedulable

_NO_NODES = "no nodes available to schedule pods"
_NOT_ASKED = "node(s) became free while the extenders were being asked"


class Attempts(Controller):
    name = "attempts"
    topics = frozenset({Topic.NODE_ADDED})

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        queue: SchedulingQueue,
        profiles: Profiles,
        bindings: Bindings,
        preemptor: Preemptor,
        outbox: Outbox,
        metrics: AttemptMetrics,
        *,
        explain: bool,
    ) -> None:
        self._extenders = settings.extenders
        self._cluster = cluster
        self._queue = queue
        self._profiles = profiles
        self._bindings = bindings
        self._preemptor = preemptor
        self._outbox = outbox
        self._metrics = metrics
        self._explain = explain
        for slot in profiles.rejectors():
            slot.warn = outbox.warn

    def run(self, entry: Entry) -> list[str]:
        """Give the entry its verdict, or return the nodes that the extenders must be asked about first."""
        if not self.is_wanted(entry):
            return []
        try:
            if self._extenders and self.extenders_for(entry.pod) and (names := self._to_ask(entry.pod)):
                return names
            self._decide(entry, None)
        except PluginError as error:
            self._fail(entry, str(error))
        return []

    def resume(self, entry: Entry, asked: frozenset[str], answer: Answer) -> None:
        """The cluster has moved on meanwhile, so the nodes that were accepted are filtered again."""
        if not self.is_wanted(entry):
            return
        if answer.error is not None:
            self._fail(entry, answer.error)
            return
        try:
            unasked = dict.fromkeys(set(self._feasible(entry.pod)) - asked, _NOT_ASKED)
            self._decide(entry, Opinion(answer.refusals | unasked, answer.scores))
        except PluginError as error:
            self._fail(entry, str(error))

    def bind(self, entry: Entry, placed: Pod, opinion: Opinion | None) -> None:
        self._bindings.bind(placed, self._scores(entry.pod, opinion) if self._explain else None)
        self._conclude(entry, Verdict.BOUND)

    def reject(self, entry: Entry, rejection: Rejection) -> None:
        self._conclude(entry, Verdict.REJECTED)
        self._report(entry, rejection.message, rejection.reasons)

    def extenders_for(self, pod: Pod) -> tuple[ExtenderSettings, ...]:
        return tuple(
            extender
            for extender in self._extenders
            if not extender.managed_resources
            or any(each.name in pod.requests for each in extender.managed_resources)
        )

    def cluster_changed(self, change: Change) -> None:
        # Having no nodes is an error, which no hint cures, but its delay is pointless once there is one.
        if len(self._cluster.nodes) == 1:
            for key, entry in self._queue.entries.items():
                if entry.reported == (_NO_NODES,):
                    self._queue.activate(key)

    def adopt(self, decision: Decision) -> None:
        if isinstance(decision, Unschedulable) and (entry := self._queue.entries.get(decision.pod)):
            entry.reported = _kinds_of_reason(decision.message, decision.reasons)

    def readings(self) -> Iterable[Reading]:
        return self._metrics.readings()

    def is_wanted(self, entry: Entry) -> bool:
        if not self._queue.holds(entry) or entry.pod.shape.spec.scheduling_gates:
            return False
        if entry.pod.metadata.deletion_timestamp is not None:
            entry.verdict = Verdict.SKIPPED
        return entry.verdict is Verdict.UNDECIDED

    def _to_ask(self, pod: Pod) -> list[str]:
        """A pod that keeps evicting in vain goes on only where the extenders accept it beforehand."""
        return sorted(self._cluster.nodes) if self._preemptor.is_slowed(pod) else self._feasible(pod)

    def _spare_refused(self, pod: Pod, rejection: Rejection, opinion: Opinion) -> None:
        """Not its nominated node, which an extender may refuse only until the victims have left."""
        nodes, nominated = self._cluster.nodes, self._preemptor.nominations.node_of(pod.key)
        refused = (opinion.refusals.keys() & nodes.keys()) - {nominated}
        rejection.curable[[nodes[name].row for name in refused if name]] = False

    def _feasible(self, pod: Pod) -> list[str]:
        if not self._cluster.nodes:
            return []
        with self._cluster.plan():
            self.lift_claims(pod)
            return sorted(node.name for node in self._profiles.placer_for(pod).feasible(pod))

    def _decide(self, entry: Entry, opinion: Opinion | None) -> None:
        pod = entry.pod
        placer = self._profiles.placer_for(pod)
        if not self._cluster.nodes:
            self._conclude(entry, Verdict.ERROR)
            self._report(entry, _NO_NODES, {})
            return
        result = self._place_in_held_room(placer, pod, opinion) if self._cluster.claim_levels else None
        result = result or placer.place(pod, opinion)
        if isinstance(result, Pod):
            self.bind(entry, result, opinion)
        elif _NOT_ASKED not in result.reasons:
            if opinion is not None:
                self._spare_refused(pod, result, opinion)
            search = self._preemptor.plan(placer, pod, result)
            self.reject(entry, result)
            entry.rejectors = tuple(
                dict.fromkeys([*result.rejectors, *self._preemptor.carry_out(pod, search)])
            )

    def _place_in_held_room(
        self, placer: Placer, pod: Pod, opinion: Opinion | None
    ) -> Pod | Rejection | None:
        """A pod tries the room that is held for it first, and otherwise is not kept out by its own claim."""
        for claim in self._cluster.claims_open_to(pod):
            node = self._cluster.nodes.get(claim.pod.node_name)
            if node is None or (opinion and node.name in opinion.refusals):
                continue
            with self._cluster.plan() as plan:
                self._cluster.release(claim.pod.key)
                if isinstance(placed := placer.place_on(pod, node), Pod):
                    plan.commit()
                    return placed
        if pod.key not in self._cluster.claims:
            return None
        with self._cluster.plan():
            self.lift_claims(pod)
            return placer.place(pod, opinion)

    def lift_claims(self, pod: Pod) -> None:
        for claim in self._cluster.claims_open_to(pod):
            self._cluster.release(claim.pod.key)

    def _scores(self, pod: Pod, opinion: Opinion | None) -> dict[str, dict[str, int]]:
        try:
            with self._cluster.plan():
                self.lift_claims(pod)
                return self._profiles.placer_for(pod).scores(pod, opinion)
        except PluginError:
            # With one feasible node the choice asked no scorer, and explaining must not change it.
            return {}

    def _fail(self, entry: Entry, message: str) -> None:
        self._conclude(entry, Verdict.ERROR)
        self._outbox.warn(f"the attempt on pod {entry.pod.key} will be retried: {message}")

    def _conclude(self, entry: Entry, verdict: Verdict) -> None:
        entry.verdict = verdict
        if verdict is Verdict.ERROR:
            self._preemptor.nominations.withdraw(entry.pod)
        self._metrics.count(entry, self._profiles.placer_for(entry.pod).name)

    def _report(self, entry: Entry, message: str, reasons: dict[str, int]) -> None:
        if entry.reported != _kinds_of_reason(message, reasons):
            about = {"pod": entry.pod.key, "uid": entry.pod.uid}
            self.adopt(
                self._outbox.issue(
                    Unschedulable, message=message, reasons=dict(sorted(reasons.items())), **about
                )
            )


def _kinds_of_reason(message: str, reasons: dict[str, int]) -> tuple[str, ...]:
    return tuple(sorted(reasons)) or (message,)
