"""Carries out decisions: side by side, but in order for each pod and each job.

A *command* changes what runs. It stands only as long as the relist that it followed, since the daemon
issues it again after the next. A *note* only informs. It is never issued again, so it outlives relists.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup

from roadstead.bridge import commands
from roadstead.bridge.api import path_to
from roadstead.bridge.caller import Caller, FailedError, Slots, WithdrawnError
from roadstead.bridge.jobs import Jobs
from roadstead.bridge.lanes import Lanes
from roadstead.bridge.listing import Sink
from roadstead.bridge.migration_status import write_migration_status
from roadstead.bridge.nodes import Nodes
from roadstead.bridge.pending import PendingPods
from roadstead.bridge.pod_status import (
    SCHEDULED,
    Document,
    change_status,
    condition_of,
    with_condition,
    with_nomination,
)
from roadstead.bridge.recorder import Notice, Recorder
from roadstead.bridge.redaction import Redactor
from roadstead.bridge.resource_claims import deallocate, release_claims, reserve_claims
from roadstead.bridge.volumes import bind_volumes
from roadstead.samples import Sample
from roadstead.service import logs
from roadstead.service.meters import single
from roadstead.workloads.denials import SCALING_UP
from roadstead.workloads.store import KUEUE_GATES
from roadstead_schemas import Decision
from roadstead_schemas.decisions import (
    Admit,
    Bind,
    Deallocate,
    Evict,
    Inadmissible,
    Migration,
    Nominate,
    Unschedulable,
)
from roadstead_schemas.events import Refused

# A move is voluntary, so disruption budgets may veto it. They are only a preference for any other Evict.
_MIGRATED = "Migrated"
_NOTE_TRIES = 6
# The API server forgets an Event after an hour.
_REMINDER_SECONDS = 1800

Command = Bind | Evict | Admit | Inadmissible
Stands = Callable[[], bool]


class Executor:
    """`report` takes the refusals. `admission_hold` says why nothing may be admitted now, if so."""

    def __init__(
        self,
        tasks: TaskGroup,
        slots: Slots,
        pending: PendingPods,
        nodes: Nodes,
        jobs: Jobs,
        names: Sequence[str],
        report: Sink,
        admission_hold: Callable[[], str | None],
    ) -> None:
        self._slots = slots
        self._pending = pending
        self._nodes = nodes
        self._jobs = jobs
        self._names = names
        self._report = report
        self._informer = Caller(slots, tries=_NOTE_TRIES)
        self._admission_hold = admission_hold
        self.redactor = Redactor(pending)
        self._recorder = Recorder(slots.api, names[0], self.redactor)
        # The newest Bind of each pod that has one under way.
        self._binds: dict[str, Bind] = {}
        self._outcomes: Counter[tuple[str, str]] = Counter()
        self.lanes = Lanes(slots)
        tasks.start_soon(self.lanes.run)
        tasks.start_soon(self._recorder.run)
        tasks.start_soon(self._remind)

    @property
    def recorder(self) -> Recorder:
        return self._recorder

    def command(self, decision: Decision, stands: Stands) -> None:
        """Carries out whatever in the decision is a command."""
        match decision:
            case Bind():
                self._binds[decision.pod] = decision
                self._add(decision.pod, decision, partial(self._bind, decision, stands))
            case Evict():
                lane = f"{decision.job_kind} {decision.job}" if decision.job else decision.pod
                self._add(lane, decision, partial(self._evict, decision, Caller(self._slots, stands)))
            case Deallocate():
                self._add(decision.pod, decision, partial(deallocate, Caller(self._slots, stands), decision))
            case Admit(resume=True) | Inadmissible(resume=True) | Inadmissible(suspend=True):
                # Kueue suspends a job that it has not admitted, and the daemon would resume it each time.
                caller = Caller(self._slots, lambda: stands() and not self._admission_hold(), _NOTE_TRIES)
                lane = f"{decision.kind} {decision.workload}"
                self._add(lane, decision, partial(self._set_job, decision, caller))

    def note(self, decision: Decision) -> list[asyncio.Event]:
        """Writes whatever in the decision is a note. Each of the events is set when a part is done."""
        if type(decision) is Bind:
            return []
        occasion = f"{decision.epoch} {decision.seq}"
        parts: list[tuple[str, Callable[[], Awaitable[None]]]] = []
        match decision:
            case Unschedulable():
                notice = Notice(decision.pod, decision.uid, "FailedScheduling", decision.message, occasion)
                parts.append((decision.pod, partial(self._explain, notice, "Unschedulable")))
            case Nominate():
                parts.append((decision.pod, partial(self._nominate, decision)))
            case Inadmissible():
                # Cluster autoscalers add nodes for the reason Unschedulable, and no node would cure this.
                reason = "QuotaShort" if decision.short in ("quota", "nodes") else "Inadmissible"
                for key in decision.pods if decision.cause not in SCALING_UP else ():
                    notice = Notice(key, None, "FailedScheduling", decision.message, occasion)
                    parts.append((key, partial(self._explain, notice, reason)))
                self._tell_job(decision, "Evicted" if decision.reason else "Pending", decision.message)
            case Migration(job_uid=str()):
                write = partial(write_migration_status, self._informer, decision)
                parts.append((f"PodMigrationJob {decision.job}", write))
        endings = [asyncio.Event() for _ in parts]
        for (lane, work), ended in zip(parts, endings, strict=True):
            self._add(lane, decision, work, ended)
        return endings

    async def settle(self) -> None:
        """Waits for the writes of withdrawn commands, so that the next list shows what they did."""
        await self._slots.until_writes_end()

    async def drain(self) -> None:
        await self.lanes.until_backlog_is_at_most(0)
        await self._recorder.until_written()

    def samples(self) -> Iterator[Sample]:
        meaning, labels = "Decisions carried out, failed or withdrawn.", ("type", "outcome")
        yield Sample("roadstead_bridge_decisions_total", "counter", meaning, labels, self._outcomes)
        yield single("bridge_backlog", "gauge", "Decisions being carried out.", self.lanes.backlog)
        yield single("bridge_dropped_events_total", "counter", "Events not written.", self._recorder.dropped)

    def _add(
        self,
        lane: str,
        decision: Decision,
        work: Callable[[], Awaitable[None]],
        ended: asyncio.Event | None = None,
    ) -> None:
        self.lanes.add(lane, partial(self._run, decision, work, ended))

    async def _run(
        self, decision: Decision, work: Callable[[], Awaitable[None]], ended: asyncio.Event | None
    ) -> None:
        kind, outcome = type(decision).__name__, "done"
        try:
            await work()
        except WithdrawnError:
            outcome = "withdrawn"
        except FailedError as error:
            outcome = "failed"
            subject = getattr(decision, "pod", None) or getattr(decision, "workload", None)
            logs.warning("a decision failed", type=kind, seq=decision.seq, subject=subject, reason=str(error))
            if isinstance(decision, Bind | Evict | Deallocate):
                await self._report([Refused(epoch=decision.epoch, seq=decision.seq, reason=str(error))])
        self._outcomes[kind, outcome] += 1
        if ended is not None:
            ended.set()

    async def _bind(self, bind: Bind, stands: Stands) -> None:
        caller = Caller(self._slots, lambda: self._binds.get(bind.pod) is bind and stands())
        _require_uid(bind)
        try:
            await self._prepare(bind, caller)
            # The node may go while volumes or the server are awaited, and the daemon then voids the Bind.
            await commands.bind_pod(
                Caller(self._slots, lambda: caller.stands() and bind.node in self._nodes), bind
            )
        except FailedError as error:
            # An earlier try may have worked. A refusal would then free room that is in use.
            pod = await caller.get(path_to("pods", bind.pod), bind.uid)
            if pod is None or not pod["spec"].get("nodeName"):
                if pod is not None:
                    note = f"Binding to {bind.node} failed: {error}"
                    self._recorder.post(Notice(bind.pod, bind.uid, "FailedScheduling", note, note))
                await release_claims(caller, bind)
                raise
            if pod["spec"]["nodeName"] != bind.node:
                raise WithdrawnError from None
        finally:
            if self._binds.get(bind.pod) is bind:
                del self._binds[bind.pod]
        note = f"Successfully assigned {bind.pod} to {bind.node}"
        self._recorder.post_unredacted(Notice(bind.pod, bind.uid, "Scheduled", note))

    async def _prepare(self, bind: Bind, caller: Caller) -> None:
        pod = self._pending.get(bind.pod)
        if not caller.stands():
            raise WithdrawnError
        if pod is None or pod.metadata.uid != bind.uid:
            raise FailedError("the pod is not waiting for a node")
        if pod.spec.scheduler_name and pod.spec.scheduler_name not in self._names:
            raise FailedError(f"this bridge serves {', '.join(self._names)}, not {pod.spec.scheduler_name}")
        if bind.node not in self._nodes:
            # The server takes a Binding to any name, and Kubernetes then deletes the pod.
            raise FailedError(f"the API server has no node {bind.node}")
        if gates := [gate.name for gate in pod.spec.scheduling_gates if gate.name in KUEUE_GATES]:
            if hold := self._admission_hold():
                raise FailedError(f"Kueue's gate stays while {hold}")
            await commands.lift_gates(caller, bind, gates)
        if bind.tolerations:
            await commands.add_tolerations(caller, bind, pod)
        if bind.volumes:
            await bind_volumes(caller, bind)
        if bind.resource_claims:
            await reserve_claims(caller, bind)

    async def _evict(self, evict: Evict, caller: Caller) -> None:
        _require_uid(evict)
        note = (
            evict.message or f"{evict.reason} for {evict.beneficiary or 'no other pod'} on node {evict.node}"
        )
        # Now, while the pod that it makes room for is still waiting and its uid is known.
        note = self.redactor.redact(note, evict.pod)
        try:
            if evict.job:
                await self._jobs.suspend_for(caller, evict, evict.job)
            elif evict.reason == _MIGRATED:
                await commands.request_eviction(caller, evict)
            else:
                await commands.delete_pod(caller, evict, f"{self._names[0]}: {note}")
        except FailedError:
            pod = await caller.get(path_to("pods", evict.pod), evict.uid)
            if pod is not None and "deletionTimestamp" not in pod["metadata"]:
                raise
        self._recorder.post(Notice(evict.pod, evict.uid, evict.reason, note))

    async def _set_job(self, decision: Admit | Inadmissible, caller: Caller) -> None:
        _require_uid(decision)
        if isinstance(decision, Inadmissible) and decision.suspend:
            await self._jobs.suspend(caller, decision)
        elif await self._jobs.resume(caller, decision) and isinstance(decision, Admit):
            self._tell_job(decision, "Admitted", f"Admitted by queue {decision.queue}")

    def _tell_job(self, decision: Admit | Inadmissible, reason: str, note: str) -> None:
        if (resource := self._jobs.resource_of(decision.kind)) is not None:
            about = f"{decision.epoch} {decision.seq}", resource.kind, resource.api_version
            self._recorder.post(Notice(self._jobs.owner_of(decision), decision.uid, reason, note, *about))

    async def _explain(self, notice: Notice, reason: str) -> None:
        message = self.redactor.redact(notice.note, notice.subject)

        def change(pod: Document) -> Document:
            return with_condition(pod, SCHEDULED, "False", reason, message)

        if (pod := await self._waiting_pod(notice.subject, notice.uid)) and change(pod):
            self._recorder.post(notice._replace(uid=pod["metadata"]["uid"]))
            await change_status(self._informer, notice.subject, pod, change)

    async def _nominate(self, nominate: Nominate) -> None:
        if pod := await self._waiting_pod(nominate.pod, nominate.uid):
            await change_status(
                self._informer, nominate.pod, pod, partial(with_nomination, node=nominate.node)
            )

    async def _waiting_pod(self, key: str, uid: str | None) -> Document | None:
        pod: Document | None = await self._informer.get(path_to("pods", key), uid)
        return (
            pod
            if pod and not pod["spec"].get("nodeName") and pod["spec"]["schedulerName"] in self._names
            else None
        )

    async def _remind(self) -> None:
        """The daemon says only once why a pod waits, and `kubectl describe` must go on showing it."""
        while True:
            await anyio.sleep(_REMINDER_SECONDS)
            for key in [key for key, pod in self._pending.items() if pod.spec.scheduler_name in self._names]:
                with suppress(FailedError):
                    pod = await self._waiting_pod(key, None)
                    if pod and (message := condition_of(pod, SCHEDULED).get("message")):
                        uid, occasion = pod["metadata"]["uid"], str(time.time())
                        self._recorder.post(Notice(key, uid, "FailedScheduling", message, occasion))


def _require_uid(decision: Command) -> None:
    if not decision.uid:
        raise FailedError("it names no uid, so it is not about an object of this API server")
