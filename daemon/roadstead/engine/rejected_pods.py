"""Tells the owner of a pending pod that its manifest was rejected, since no attempt will."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from roadstead.cluster.clock import Deadline
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.engine.profiles import Profiles
from roadstead.queueing.queue import SchedulingQueue
from roadstead.wire import InvalidFieldError
from roadstead.workloads.kinds import declared
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Unschedulable
from roadstead_schemas.pods import Named, Pod

# The scheduling gate of a pod whose attempt breaks the engine.
SET_ASIDE = Named(name=declared.SET_ASIDE)


class _Rejection(Struct, frozen=True):
    uid: str | None
    message: str


class _Saved(Struct, frozen=True):
    rejections: dict[str, _Rejection]
    untold: list[str]


class RejectedPods(Controller):
    """`on_told` adopts each decision for the attempts, which then tell their own reason again."""

    name = "rejected-pods"

    def __init__(
        self, profiles: Profiles, outbox: Outbox, queue: SchedulingQueue, on_told: Callable[[Decision], None]
    ) -> None:
        self._profiles = profiles
        self._outbox = outbox
        self._queue = queue
        self._on_told = on_told
        self.by_key: dict[str, _Rejection] = {}
        self._untold: set[str] = set()

    def note(self, key: str, manifest: Pod, fault: InvalidFieldError | None) -> None:
        """Takes the pod's newest version, and what is wrong with it."""
        spec, metadata = manifest.spec, manifest.metadata
        if SET_ASIDE in spec.scheduling_gates:
            fault = InvalidFieldError("", "trying to place it trips a bug in the scheduler")
        is_ours = self._profiles.answers_to(spec.scheduler_name)
        if fault is None or spec.node_name or metadata.deletion_timestamp or not is_ours:
            if key in self.by_key:
                # Only an attempt can replace what its owner was told.
                self._queue.activate(key)
            self.forget(key)
            return
        message = f"the scheduler cannot take this pod: {str(fault).removeprefix('object.')}"
        if self.by_key.get(key) != (rejection := _Rejection(metadata.uid, message)):
            self.by_key[key] = rejection
            self._untold.add(key)

    def forget(self, key: str) -> None:
        self.by_key.pop(key, None)
        self._untold.discard(key)

    def deadline(self) -> Deadline | None:
        return Deadline(0) if self._untold else None

    def act(self) -> None:
        for key in sorted(self._untold):
            rejection = self.by_key[key]
            decision = self._outbox.issue(
                Unschedulable, pod=key, uid=rejection.uid, message=rejection.message, reasons={}
            )
            self.adopt(decision)
            self._on_told(decision)

    def adopt(self, decision: Decision) -> None:
        if self._untold and isinstance(decision, Unschedulable):
            rejection = self.by_key.get(decision.pod)
            if rejection is not None and rejection.message == decision.message:
                self._untold.discard(decision.pod)

    def save(self) -> _Saved | None:
        return _Saved(dict(self.by_key), sorted(self._untold)) if self.by_key else None

    def load(self, saved: Any) -> None:
        state = msgspec.convert(saved, _Saved)
        self.by_key, self._untold = dict(state.rejections), set(state.untold)
