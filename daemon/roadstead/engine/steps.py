"""The engine's steps. The same steps give the same decisions, in any process and under any hash seed."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from roadstead.cluster.clock import Deadline
from roadstead.engine.admission import AdmissionCycle
from roadstead.engine.assembly import Assembly
from roadstead.engine.cycle import Answer, Cycle, Outcome, Question
from roadstead.engine.extender_rounds import ExtenderRounds
from roadstead.engine.metrics import queue_samples
from roadstead.engine.references import missing_references
from roadstead.engine.snapshot.current import FORMAT, Manifests, Snapshot
from roadstead.engine.snapshot.format1 import upgraded
from roadstead.engine.view import View
from roadstead.model.pod import Pod
from roadstead.placement.placer import ExtenderResult
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Place, PodEntry, Verdict
from roadstead.samples import Sample
from roadstead.settings import Settings
from roadstead.wire import Input, InvalidFieldError, Skipped, Unreadable, key_of
from roadstead.wire.positions import Notice, Position, Reconnected
from roadstead.workloads.denials import Cause, Denial
from roadstead.workloads.proposals import Result
from roadstead_schemas import Decision
from roadstead_schemas.events import Added, Deleted, Modified, Refused, Relist, Synced

# A cycle takes on no more attempts once it has done this much, in the units of `Cluster.effort`. That is
# a fraction of a second, after which the driver has its turn. One unit also buys a look at so many nodes.
_MAX_EFFORT = 10_000
_NODES_PER_UNIT, _NODES_PER_UNIT_WITH_PLUGINS = 250, 16
# So many cycles for the controllers with no news from outside, within a second, can only be a loop.
_MAX_IDLE_CYCLES = 1000
_NOT_ASKED = "node(s) became free while the extenders were being asked"


class Engine:
    """Decisions come only from `decide` and `answer`, which is what lets recovery skip those two.

    Bad settings make the constructor raise InvalidFieldError.
    """

    def __init__(self, settings: Settings, *, explain: bool = False) -> None:
        self.parts = parts = Assembly(settings, explain=explain)
        self.cluster, self.queue, self.quota = parts.cluster, parts.queue, parts.quota
        self.pods: Mapping[str, Pod] = parts.pods
        self.view = View(parts)
        self._rounds = ExtenderRounds(parts)
        self._idle_cycles = 0
        self._cycles: dict[int, Cycle] = {}
        self._last_cycle = 0

    # Steps

    def start(self, epoch: str, *, resync: bool) -> None:
        """Begin a run. The configuration may be new, so every parked pod gets another attempt."""
        self.parts.outbox.epoch = epoch
        self.parts.relists.owes_resync |= resync
        self._finish_all()
        for key in self.queue.keys(Place.UNSCHEDULABLE):
            self.queue.activate(key)
        self.quota.requeue()

    def apply(self, event: Input | Notice) -> None:
        """Raises InvalidFieldError for an invalid object, which has been noted as unreadable by then."""
        intake = self.parts.intake
        self._note_news()
        try:
            match event:
                case Added() | Modified():
                    intake.put(event)
                case Deleted():
                    intake.delete(event)
                case Refused():
                    for controller in self.parts.controllers:
                        controller.refused(event)
                case Relist():
                    intake.begin_relist(event)
                case Synced():
                    intake.end_relist(event)
                case Position():
                    self.parts.relists.hear(event)
                case Reconnected():
                    self.parts.relists.producers.reconnected()
                case Unreadable(remains=Added() as remains):
                    intake.put(remains, InvalidFieldError(event.path, event.cause))
                case Skipped():
                    intake.skip(event.kind)
        finally:
            self.parts.spread_changes()

    def advance(self, elapsed_ms: int, wall_ms: int) -> None:
        clock = self.parts.clock
        passed_ms = max(elapsed_ms - clock.elapsed_ms, 0)
        clock.elapsed_ms += passed_ms
        clock.wall_ms = wall_ms
        if not self.parts.relists.blocks_decisions:
            if (clock.now_ms + passed_ms) // 1000 != clock.now_ms // 1000:
                self._note_news()
            clock.now_ms += passed_ms
            self.queue.run_timers()

    def begin(self) -> int | None:
        """Pop a batch, which is in flight until `finish`. Workloads join it when it is decided."""
        if not self.has_work:
            return None
        entries: list[PodEntry] = []
        room = 0 if self.parts.relists.blocks_decisions else self._batch_size()
        while len(entries) < room and (entry := self.queue.pop()):
            entries.append(entry)
            if self.parts.settings.extenders and self._ends_batch(entry):
                break
        if entries and (gang := self._gang_of(entries[-1])):
            while self._gang_of(self.queue.head()) == gang and (entry := self.queue.pop()):
                entries.append(entry)
        self._last_cycle += 1
        self._cycles[self._last_cycle] = Cycle(entries)
        return self._last_cycle

    def decide(self, cycle_id: int) -> Outcome:
        cycle, questions = self._cycles.get(cycle_id), []
        if cycle is not None and not cycle.decided:
            cycle.decided, self.parts.commit.subject = True, None
            if self.parts.relists.issue_news():
                for controller in self.parts.controllers:
                    controller.repeat()
                self.parts.spread_changes()
            if not self.parts.relists.blocks_decisions:
                self._run_controllers()
                questions = self._attempt_in_order(cycle_id, cycle)
        return Outcome(self.parts.outbox.take_decisions(), questions)

    def answer(self, answer: Answer) -> Outcome:
        cycle = self._cycles.get(answer.cycle)
        asking = cycle.asking.pop(answer.pod, None) if cycle else None
        if asking is not None and not self.parts.relists.blocks_decisions:
            self._resume(*asking, answer)
            self.parts.spread_changes()
        if cycle is not None:
            self._count_in(cycle, answer)
        return Outcome(self.parts.outbox.take_decisions(), [])

    def finish(self, cycle_id: int) -> None:
        """End the flights. Each rejected pod and workload has the events that it missed replayed to it."""
        if (cycle := self._cycles.pop(cycle_id, None)) is not None:
            self.queue.finish([*cycle.entries, *cycle.workloads])

    def adopt(self, decision: Decision) -> None:
        """Take a recorded decision as a fact, in place of deciding."""
        self.parts.outbox.seq = decision.seq
        for controller in self.parts.controllers:
            controller.adopt(decision)
        self.parts.spread_changes()

    def checkpoint(self) -> Snapshot:
        """A step like the others, because it ends all flights so that no snapshot has to hold one."""
        self._finish_all()
        parts = self.parts
        self.quota.act()
        parts.spread_changes()
        parts.backfill.settle()
        parts.spread_changes()
        self.quota.requeue()
        self._note_news()
        objects: list[Any] = [*self.cluster.objects, *(node.manifest for node in self.cluster.nodes.values())]
        saved = {controller.name: controller.save() for controller in parts.controllers}
        return Snapshot(
            format=FORMAT,
            now_ms=parts.clock.now_ms,
            elapsed_ms=parts.clock.elapsed_ms,
            wall_ms=parts.clock.wall_ms,
            epoch=parts.outbox.epoch,
            seq=parts.outbox.seq,
            cycles=self._last_cycle,
            pops=self.queue.cycle_count,
            arrivals=self.queue.arrivals,
            objects=Manifests(objects, list(parts.pods.values())),
            queue=self.queue.save(),
            parts={name: part for name, part in saved.items() if part is not None},
        )

    @classmethod
    def restore(cls, settings: Settings, snapshot: Snapshot, *, explain: bool = False) -> Self:
        engine, snapshot = (
            cls(settings, explain=explain),
            upgraded(snapshot) if snapshot.format == 1 else snapshot,
        )
        parts, clock = engine.parts, engine.parts.clock
        clock.now_ms, clock.elapsed_ms, clock.wall_ms = snapshot.now_ms, snapshot.elapsed_ms, snapshot.wall_ms
        parts.outbox.epoch, parts.outbox.seq = snapshot.epoch, snapshot.seq
        engine._last_cycle, engine.queue.cycle_count = snapshot.cycles, snapshot.pops
        engine.quota.begin_restore()
        for manifest in snapshot.objects:
            try:
                parts.intake.store(key_of(manifest), manifest, fill_defaults=False)
            except InvalidFieldError as error:
                # The settings, or this version, are stricter than those that stored it.
                parts.outbox.warn(f"{type(manifest).__name__} {key_of(manifest)} is left out: {error}")
                parts.intake.keep_invalid(key_of(manifest), manifest, error)
            parts.spread_changes()
        for controller in parts.controllers:
            if controller.name in snapshot.parts:
                controller.load(snapshot.parts[controller.name])
                parts.spread_changes()
        engine.quota.end_restore()
        parts.spread_changes()
        parts.backfill.end_restore()
        parts.spread_changes()
        engine.quota.requeue()
        # A pending pod that is being deleted leaves the queue at its next attempt, and must not come back.
        listed = {each.key for each in snapshot.queue}
        for key in [key for key, pod in parts.pods.items() if pod.terminating and key not in listed]:
            engine.queue.remove(key)
        # The queue's versions, in which admitted pods are held to their flavors.
        queued = {key: entry.pod for key, entry in engine.queue.entries.items()}
        engine.queue.load(snapshot.queue, queued, snapshot.arrivals)
        return engine

    # Questions that change nothing

    @property
    def elapsed_ms(self) -> int:
        return self.parts.clock.elapsed_ms

    @property
    def seq(self) -> int:
        return self.parts.outbox.seq

    @property
    def has_work(self) -> bool:
        if self.parts.relists.has_news:
            return True
        if self.parts.relists.blocks_decisions:
            return False
        if self.queue.poppable or self.quota.has_work:
            return True
        return any(each.at_ms <= self.parts.clock.now_ms for each in self._deadlines())

    def next_deadline(self, *, periodic: bool = True) -> Deadline | None:
        """In elapsed time. It is periodic only if all are. Without `periodic`, those are left out."""
        if self.parts.relists.blocks_decisions:
            return self.parts.relists.idle_deadline()
        deadlines = [*self.queue.deadlines(), *self._deadlines()]
        if not periodic:
            deadlines = [each for each in deadlines if not each.periodic]
        if not deadlines:
            return None
        paused_ms = self.parts.clock.elapsed_ms - self.parts.clock.now_ms
        return Deadline(min(deadlines).at_ms + paused_ms, all(each.periodic for each in deadlines))

    def source_of(self, kind: str, key: str) -> str | None:
        version = self.parts.versions.known[kind].get(key)
        return version.source if version else None

    def unready_reason(self) -> str | None:
        return self.parts.relists.unready_reason()

    def take_warnings(self) -> list[str]:
        return self.parts.outbox.take_warnings()

    def missing_references(self) -> list[str]:
        return missing_references(self.pods.values(), self.cluster, self.quota)

    def samples(self) -> Iterator[Sample]:
        yield from queue_samples(self.queue, self.cluster, len(self.parts.bindings.unconfirmed))
        for controller in self.parts.controllers:
            yield from controller.samples()

    def _deadlines(self) -> list[Deadline]:
        deadlines = [deadline for controller in self.parts.timed if (deadline := controller.deadline())]
        if self._idle_cycles < _MAX_IDLE_CYCLES:
            return deadlines
        resumes_ms = (self.parts.clock.now_ms // 1000 + 1) * 1000
        return [Deadline(resumes_ms, periodic=True) if one.at_ms < resumes_ms else one for one in deadlines]

    def _note_news(self) -> None:
        self._idle_cycles = 0
        self.queue.idle_rejections.clear()

    def _batch_size(self) -> int:
        per_unit = (
            _NODES_PER_UNIT_WITH_PLUGINS if self.parts.profiles.has_outside_plugins else _NODES_PER_UNIT
        )
        return min(
            self.parts.settings.queue.batch_size, _MAX_EFFORT // (1 + len(self.cluster.nodes) // per_unit) + 1
        )

    def _run_controllers(self) -> None:
        if self._idle_cycles >= _MAX_IDLE_CYCLES:
            return
        acted = False
        for controller in self.parts.timed:
            if (deadline := controller.deadline()) and deadline.at_ms <= self.parts.clock.now_ms:
                acted = True
                controller.act()
                self.parts.spread_changes()
        self._idle_cycles += acted

    def _attempt_in_order(self, cycle_id: int, cycle: Cycle) -> list[Question]:
        """Merges the batch with the workloads by priority. Pods left undecided go back to the queue."""
        questions, cluster = [], self.cluster
        cycle.attempts_left = max(self._batch_size(), len(cycle.entries))
        cycle.effort_limit = cluster.effort + _MAX_EFFORT
        admission = AdmissionCycle(self.parts, cycle)
        for entry in list(cycle.entries):
            admission.serve_before(entry)
            if not cycle.has_room(cluster.effort):
                break
            cycle.attempts_left -= 1
            if self._is_wanted(entry):
                questions += self._attempt(cycle_id, cycle, entry)
                self.parts.spread_changes()
        else:
            # What comes after the next batch's first pod waits for that batch.
            head = self.queue.head()
            admission.serve_before(head if head and head.place is Place.ACTIVE else None)
        admission.close()
        for asking, pods in self._rounds.inquiries():
            cycle.rounds[asking.gang] = asking
            questions += [self._question(cycle_id, pod, asking.asked[pod.key]) for pod in pods]
        return questions

    def _is_wanted(self, entry: PodEntry) -> bool:
        if not self.queue.holds(entry) or entry.pod.shape.spec.scheduling_gates:
            return False
        if entry.pod.metadata.deletion_timestamp is not None:
            entry.verdict = Verdict.SKIPPED
        return entry.verdict is Verdict.UNDECIDED

    def _attempt(self, cycle_id: int, cycle: Cycle, entry: PodEntry) -> list[Question]:
        parts, pod = self.parts, entry.pod
        parts.commit.subject = pod
        try:
            if parts.settings.extenders and (questions := self._ask(cycle_id, cycle, entry)) is not None:
                return questions
            result = parts.attempts.attempt(pod)
        except PluginError as error:
            result = Denial(Cause.Failed, detail=str(error))
        parts.commit.commit(entry, result)
        return []

    def _ask(self, cycle_id: int, cycle: Cycle, entry: PodEntry) -> list[Question] | None:
        """None if the attempt need not wait for the extenders."""
        if gang := self._gang_of(entry):
            if host := next((one for one in self._cycles.values() if gang in one.rounds), None):
                # Its flight lasts until its gang has been answered for.
                if host is not cycle:
                    cycle.entries.remove(entry)
                    host.entries.append(entry)
                return []
            if asking := self._rounds.open(gang):
                if asking.asked:
                    cycle.rounds[gang] = asking
                else:
                    self._rounds.close(asking)
                return [
                    self._question(cycle_id, asking.entries[key].pod, names)
                    for key, names in asking.asked.items()
                ]
        attempts = self.parts.attempts
        if attempts.extenders_for(entry.pod) and (names := attempts.nodes_to_ask_about(entry.pod)):
            cycle.asking[entry.key] = entry, frozenset(names)
            return [self._question(cycle_id, entry.pod, names)]
        return None

    def _resume(self, entry: PodEntry, asked: frozenset[str], answer: Answer) -> None:
        """The cluster has moved on meanwhile, so the nodes that were accepted are filtered again."""
        if not self._is_wanted(entry):
            return
        attempts, self.parts.commit.subject = self.parts.attempts, entry.pod
        result: Result = Denial(Cause.Failed, detail=answer.error or "")
        unasked: dict[str, str] = {}
        try:
            if answer.error is None:
                unasked = dict.fromkeys(set(attempts.feasible(entry.pod)) - asked, _NOT_ASKED)
                result = attempts.attempt(entry.pod, ExtenderResult(answer.refusals | unasked, answer.scores))
        except PluginError as error:
            result = Denial(Cause.Failed, detail=str(error))
        if result.rejection is None or not unasked:
            self.parts.commit.commit(entry, result)

    def _gang_of(self, entry: PodEntry | None) -> str | None:
        """The starting gang that it belongs to, if there are extenders to ask."""
        return self.quota.starting_gang(entry.pod.key) if entry and self.parts.settings.extenders else None

    def _count_in(self, cycle: Cycle, answer: Answer) -> None:
        for asking in [each for each in cycle.rounds.values() if answer.pod in each.asked]:
            asking.answers[answer.pod] = answer
            if len(asking.answers) == len(asking.asked):
                del cycle.rounds[asking.gang]
                if not self.parts.relists.blocks_decisions:
                    self._rounds.close(asking)
                    self.parts.spread_changes()

    def _ends_batch(self, last: PodEntry) -> bool:
        """A cycle lasts until its last answer, so a pod that waits for extenders shares it with no other."""
        return any(self.parts.attempts.extenders_for(each.pod) for each in (last, self.queue.head()) if each)

    def _question(self, cycle_id: int, pod: Pod, names: list[str]) -> Question:
        nodes = tuple(self.cluster.nodes[name].manifest for name in names)
        return Question(cycle_id, pod.key, pod.manifest, nodes, self.parts.attempts.extenders_for(pod))

    def _finish_all(self) -> None:
        for cycle_id in list(self._cycles):
            self.finish(cycle_id)
