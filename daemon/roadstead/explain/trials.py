"""Attempts that are made for real, by the code that decides, in a plan that is always rolled back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.engine import Engine
from roadstead.explain.answers import Change, Prospect, Victim
from roadstead.explain.patches import patched
from roadstead.model.node import parse_node
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.model.topology import HOSTNAME
from roadstead.placement.placer import Placer
from roadstead.preemption.preemptor import REASON
from roadstead.quota.planner import NO_NODES
from roadstead.quota.trials import QuotaTrials
from roadstead.quota.verdicts import Denial, Grant, Shortfall
from roadstead.quota.workload import Workload
from roadstead_schemas.nodes import Node


class Remedy(NamedTuple):
    change: Change
    # For a change to quota, which is tried on the tree and not through its object.
    quota: Shortfall | None = None


class Subject(NamedTuple):
    """The pods that wait together: one, or those of a workload. A workload may have none yet."""

    pods: Sequence[Pod]
    workload: Workload | None = None


@dataclass(slots=True)
class Result:
    subject: Subject
    # The pods as they would be placed. It is empty if the attempt fails.
    placed: Sequence[Pod] = ()
    victims: list[Victim] = field(default_factory=list)
    # Whether other pods have to leave first.
    waits: bool = False
    message: str = ""
    # The pod that found no node, as it has to be placed.
    stuck: Pod | None = None
    verdict: Grant | Denial | None = None

    @property
    def together(self) -> Sequence[Pod]:
        """The stuck pod, with those that must start when it does."""
        if isinstance(self.verdict, Denial) and self.verdict.no_room:
            return self.verdict.no_room.together
        return [self.stuck] if self.stuck else []

    def prospect(self, key: str) -> Prospect:
        own = next((pod for pod in self.placed if pod.key == key), self.placed[0])
        return Prospect(own.node_name, self.victims)


class Trials:
    """For one question, during which the engine takes no step. A plugin's failure is a PluginError."""

    def __init__(self, engine: Engine, has_time: Callable[[], bool] = lambda: True) -> None:
        self.engine, self.cluster = engine, engine.cluster
        self.has_time = has_time
        self.quota = QuotaTrials(engine.quota, engine.pods, engine.parts.clock.wall_ms)
        self.parser = PodParser(engine.cluster.objects)

    def placer_for(self, pod: Pod) -> Placer:
        return self.engine.parts.profiles.placer_for(pod)

    @contextmanager
    def unclaimed(self, *pods: Pod) -> Iterator[None]:
        """A plan in which the room that is held for these pods does not count against them."""
        with self.cluster.plan():
            for pod in pods:
                for claim in self.cluster.claims_open_to(pod):
                    self.cluster.release(claim.pod.key)
            yield

    @contextmanager
    def crowded(self, together: Sequence[Pod], stuck: Pod) -> Iterator[None]:
        """A plan in which as many as fit of the pods that must start with this one are placed."""
        with self.unclaimed(*together):
            for pod in together if self.cluster.nodes else ():
                if pod.key != stuck.key and isinstance(placed := self.placer_for(pod).place(pod), Pod):
                    self.cluster.claim(Claim(ClaimKind.BINDING, placed))
            yield

    def attempt(self, subject: Subject, remedies: Sequence[Remedy] = ()) -> Result:
        with self.cluster.plan():
            subject = self._with_patches(subject, [each.change for each in remedies])
            for remedy in remedies:
                self._make(remedy, subject)
            if subject.workload is None:
                return self._attempt_pod(subject)
            return self._attempt_workload(subject, subject.workload)

    def _with_patches(self, subject: Subject, changes: list[Change]) -> Subject:
        changes = [each for each in changes if (each.kind, each.action) == ("Pod", "patch")]
        if not changes:
            return subject
        pods = []
        for pod in subject.pods:
            patch = [step for each in changes if pod.key in each.names for step in each.patch]
            pods.append(self.parser.parse(pod.key, patched(pod.manifest, patch)) if patch else pod)
        ticket = self.quota.ticket_for(pods[0])
        if ticket is None or (subject.workload is None and self.quota.of_pod(pods[0].key)):
            # It needs no admission, or has had it.
            return Subject(pods[:1])
        return Subject(pods, self.quota.imagine(ticket, pods))

    def _make(self, remedy: Remedy, subject: Subject) -> None:
        change, cluster = remedy.change, self.cluster
        if remedy.quota is not None and subject.workload and subject.workload.leaf:
            self.quota.raise_quota(subject.workload.leaf, remedy.quota.pair, remedy.quota.missing)
        for name in change.names:
            if change.action == "delete":
                cluster.remove(name)
            elif change.action == "create":
                manifest = msgspec.convert(change.manifest, Node)
                metadata = replace(
                    manifest.metadata, name=name, labels=manifest.metadata.labels | {HOSTNAME: name}
                )
                cluster.put_node(name, parse_node(replace(manifest, metadata=metadata)))
                cluster.on_rollback(partial(cluster.drop_node, name))
            elif change.kind == "Node":
                old = cluster.nodes[name].node
                cluster.put_node(name, parse_node(patched(old.manifest, change.patch)))
                cluster.on_rollback(partial(cluster.put_node, name, old))

    def _attempt_pod(self, subject: Subject) -> Result:
        pod = self.quota.as_admitted(subject.pods[0])
        if gates := pod.spec.scheduling_gates:
            return Result(
                subject, message=f"it has scheduling gates: {', '.join(each.name for each in gates)}"
            )
        if not self.cluster.nodes:
            return Result(subject, message=NO_NODES)
        placer = self.placer_for(pod)
        held = [self.cluster.nodes.get(claim.pod.node_name) for claim in self.cluster.claims_open_to(pod)]
        with self.unclaimed(pod):
            for node in filter(None, held):
                if isinstance(placed := placer.place_on(pod, node), Pod):
                    return Result(subject, [placed])
            outcome = placer.place(pod)
        if isinstance(outcome, Pod):
            return Result(subject, [outcome])
        best = self.engine.parts.preemptor.plan(placer, pod, outcome).best
        if best is None:
            return Result(subject, message=outcome.message, stuck=pod)
        victims = [_victim(each, REASON) for each in best.victims]
        return Result(subject, [best.placed], victims, waits=True, stuck=pod)

    def _attempt_workload(self, subject: Subject, workload: Workload) -> Result:
        verdict = self.quota.verdict(workload)
        if isinstance(verdict, Denial):
            stuck = verdict.no_room.pod if verdict.no_room else None
            return Result(subject, message=verdict.message, stuck=stuck, verdict=verdict)
        victims = [
            _victim(pod, reason)
            for who, reason, _ in verdict.victims
            for pod in ([who] if isinstance(who, Pod) else self.quota.pods_of(who))
        ]
        return Result(
            subject, [spot.placed for spot in verdict.spots], victims, verdict.waits, verdict=verdict
        )


def _victim(pod: Pod, reason: str) -> Victim:
    return Victim(pod.key, pod.node_name, pod.priority, reason)
