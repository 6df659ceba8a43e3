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
from roadstead.explain.answers import ObjectChange, Prospect, Victim
from roadstead.explain.patches import patched
from roadstead.model.node import parse_node
from roadstead.model.parser import PodParser
from roadstead.model.pod import Pod
from roadstead.model.topology import HOSTNAME
from roadstead.placement.placer import Placer
from roadstead.workloads.denials import Cause, Denial, Shortfall
from roadstead.workloads.model import Workload
from roadstead.workloads.proposals import Proposal, Result
from roadstead_schemas.nodes import Node

# In one question.
MAX_NEW_PODS = 1000


class Remedy(NamedTuple):
    change: ObjectChange
    # For a change to quota, which is tried on the tree and not through its object.
    quota: Shortfall | None = None
    # For a change to any object but a pod: makes it in the open plan, and gives the subject as it then is.
    make: Callable[["Subject"], "Subject"] | None = None


class Subject(NamedTuple):
    """The pods that wait together: one, or those of a workload. A workload may have none yet."""

    pods: Sequence[Pod]
    workload: Workload | None = None
    # Whether its pods are created now, and so come last among their priority.
    is_new: bool = False

    @property
    def key(self) -> str:
        """In the scheduling queue."""
        return self.workload.queue_key if self.workload else self.pods[0].key


@dataclass(slots=True)
class Trial:
    subject: Subject
    # The pods as they would be placed. It is empty if the attempt fails.
    placed: Sequence[Pod] = ()
    victims: list[Victim] = field(default_factory=list)
    # Whether other pods have to leave first.
    waits: bool = False
    denial: Denial | None = None
    # The pod that found no node, as it has to be placed.
    stuck: Pod | None = None
    # For a workload.
    result: Result | None = None

    @property
    def together(self) -> Sequence[Pod]:
        """The stuck pod, with those that must start when it does."""
        if isinstance(self.result, Denial) and self.result.no_room:
            group = self.result.no_room.group
            return [pod for _, pod in group.members[: group.needed]]
        return [self.stuck] if self.stuck else []

    @property
    def message(self) -> str:
        return self.denial.message if self.denial else ""

    @property
    def refusal_outright(self) -> str:
        """Why a filter refused the stuck pod before it looked at any node, if one did."""
        failure = self.denial and (self.denial.no_room or self.denial)
        rejection = failure.rejection if failure else None
        return next(iter(rejection.reasons)) if rejection and rejection.outright else ""

    def leaves_out(self, key: str) -> bool:
        """Whether this is one of its pods, and only others of them are placed."""
        is_own = any(pod.key == key for pod in self.subject.pods)
        return is_own and bool(self.placed) and all(pod.key != key for pod in self.placed)

    def prospect(self, key: str) -> Prospect:
        own = next((pod for pod in self.placed if pod.key == key), self.placed[0])
        return Prospect(own.node_name, self.victims)


class Trials:
    """For one question, during which the engine takes no step. A plugin's failure is a PluginError."""

    def __init__(self, engine: Engine, has_time: Callable[[], bool] = lambda: True) -> None:
        self.engine, self.cluster = engine, engine.cluster
        self.has_time = has_time
        self.quota = engine.view.quota
        self.parser = PodParser(engine.cluster.objects)

    def placer_for(self, pod: Pod) -> Placer:
        return self.engine.view.placer_for(pod)

    @contextmanager
    def unclaimed(self, *pods: Pod) -> Iterator[None]:
        """A plan in which the room that is held for these pods does not count against them."""
        with self.cluster.plan():
            for pod in pods:
                self.cluster.release_claims_of(pod)
            yield

    @contextmanager
    def crowded(self, trial: Trial, stuck: Pod) -> Iterator[None]:
        """A plan in which those that found nodes, of the pods that must start with this one, are on them."""
        no_room = trial.result.no_room if isinstance(trial.result, Denial) else None
        passing = self.engine.view.without_reservations_passed_by(trial.subject.workload or stuck)
        with passing, self.unclaimed(stuck, *trial.together):
            for placement in no_room.placements if no_room else ():
                # A remedy may have added its node.
                if placement.pod.node_name in self.cluster.nodes:
                    self.cluster.claim(Claim(ClaimKind.BINDING, placement.pod))
            yield

    @contextmanager
    def remedied(self, subject: Subject, remedies: Sequence[Remedy]) -> Iterator[Subject]:
        """A plan in which the changes have been made. It gives the subject as it then is."""
        with self.cluster.plan():
            subject = self._with_patches(subject, [each.change for each in remedies])
            for remedy in remedies:
                self._make(remedy, subject)
                subject = remedy.make(subject) if remedy.make else subject
            yield subject

    def attempt(self, subject: Subject, remedies: Sequence[Remedy] = ()) -> Trial:
        """As if nothing else waited."""
        with self.remedied(subject, remedies) as changed:
            if changed.workload is not None:
                return self.trial_of(changed, self.quota.attempt(changed.workload))
            pod = self.quota.as_admitted(changed.pods[0])
            if gates := pod.spec.scheduling_gates:
                names = ", ".join(gate.name for gate in gates)
                return self.trial_of(changed, Denial(Cause.Gated, detail=names))
            return self.trial_of(changed, self.engine.view.attempt(pod))

    def trial_of(self, subject: Subject, result: Result) -> Trial:
        trial = Trial(subject, result=result if subject.workload else None)
        if isinstance(result, Proposal):
            trial.placed, trial.waits = [placement.pod for placement in result.placements], result.waits
            trial.victims = [
                _victim(victim, reason)
                for who, reason, _ in result.victims
                for victim in ([who] if isinstance(who, Pod) else self.quota.pods_of(who))
            ]
            return trial
        trial.denial = result
        if result.no_room is not None:
            trial.stuck = result.no_room.pod
        elif result.rejection is not None:
            trial.stuck = self.quota.as_admitted(subject.pods[0])
        return trial

    def _with_patches(self, subject: Subject, changes: list[ObjectChange]) -> Subject:
        changes = [each for each in changes if (each.kind, each.action) == ("Pod", "patch")]
        if not changes:
            return subject
        pods = []
        for pod in subject.pods:
            patch = [step for each in changes if pod.key in each.names for step in each.patch]
            pods.append(self.parser.parse(pod.key, patched(pod.manifest, patch)) if patch else pod)
        recreated = {name for each in changes if each.recreates for name in each.names}
        is_new = subject.is_new or all(pod.key in recreated for pod in pods)
        if recreated:
            self.engine.view.reservations.end_on_trial(subject.key)
        ref = self.quota.ref_for(pods[0])
        if ref is None or (subject.workload is None and self.quota.of_pod(pods[0].key)):
            # It needs no admission, or has had it.
            return Subject(pods[:1], is_new=is_new)
        return Subject(pods, self.quota.imagine(ref, pods, newcomer=is_new * (MAX_NEW_PODS + 1)), is_new)

    def _make(self, remedy: Remedy, subject: Subject) -> None:
        change, cluster = remedy.change, self.cluster
        if remedy.quota is not None and subject.workload and (leaf := subject.workload.leaf):
            pair, _, missing = remedy.quota
            if change.action == "configure":
                self.quota.raise_limits(leaf, change.names, pair, missing)
            else:
                self.quota.raise_quota(leaf, pair, missing)
        for name in change.names:
            if change.action == "delete":
                self.quota.remove(name, self.quota.of_pod(name))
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


def _victim(pod: Pod, reason: str) -> Victim:
    return Victim(pod.key, pod.node_name, pod.priority, reason)
