"""The search for the smallest changes that let a pod run.

A failed attempt suggests sets of remedies. A set that leads to another kind of failure, as when a gate
hid a lack of quota, is built upon. One that works is cut down until each of its changes is needed. It is
then tried once more after the work that waits ahead, which may take what it frees.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice

import numpy as np

from roadstead.cluster.node_state import NodeState
from roadstead.explain.answers import Fix
from roadstead.explain.cluster_remedies import add_nodes, clear_room, raise_quota, uncordon
from roadstead.explain.hindrances import hindrance_of
from roadstead.explain.obstacles import Group, Obstacles, shortages
from roadstead.explain.pod_remedies import PodRemedies
from roadstead.explain.rivals import Rivals
from roadstead.explain.summaries import fix_outcome
from roadstead.explain.topology_remedies import wider_levels
from roadstead.explain.trials import Remedy, Subject, Trial, Trials
from roadstead.explain.turns import Freed, take_turn
from roadstead.model.pod import WHOLE_GPU, Pod
from roadstead.model.quantity import GPU
from roadstead.placement.plugins.node_unschedulable import NodeUnschedulable
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.workloads.denials import Denial, Shortfall
from roadstead_schemas.policy import PriorityClass

_MAX_FIXES = 6
_MAX_GROUPS = 6
_MAX_CLASSES = 8
_MAX_NODES_CLEARED = 4

Remedies = list[Remedy]


class FixSearch:
    def __init__(self, trials: Trials, rivals: Rivals, subject: Subject, key: str) -> None:
        self._trials, self._rivals, self._subject, self._key = trials, rivals, subject, key
        self._tried: dict[tuple[str, ...], Trial] = {}
        self._found: dict[frozenset[str], Fix] = {}
        self._judged: set[frozenset[str]] = set()
        self._has_reservation = subject.key in trials.engine.view.reservations.standing
        self.complete = True

    def run(self, failure: Trial) -> list[Fix]:
        self._explore([], failure)
        found = self._found
        # A fix that contains a smaller one is worth showing only if it is surer, or spares victims.
        minimal = [
            fix
            for texts, fix in found.items()
            if not any(other < texts and _merit(found[other]) <= _merit(fix) for other in found)
        ]
        return sorted(minimal, key=_size)[:_MAX_FIXES]

    def _explore(self, made: Remedies, failure: Trial) -> None:
        for proposal in self._proposals(failure):
            if not self._trials.has_time():
                self.complete = False
                return
            if proposal and _texts(made + proposal) not in self._tried:
                trial = self._try(made + proposal)
                if trial.placed:
                    self._keep(made + proposal, trial)
                elif _stage(trial) > _stage(failure):
                    self._explore(made + proposal, trial)

    def _try(self, remedies: Remedies) -> Trial:
        if (texts := _texts(remedies)) not in self._tried:
            self._tried[texts] = self._trials.attempt(self._subject, remedies)
        return self._tried[texts]

    def _keep(self, remedies: Remedies, trial: Trial) -> None:
        for remedy in list(remedies) if len(remedies) > 1 else ():
            if not self._trials.has_time():
                self.complete = False
                break
            rest = [each for each in remedies if each is not remedy]
            if rest and (less := self._try(rest)).placed and len(less.victims) <= len(trial.victims):
                remedies, trial = rest, less
        if (texts := frozenset(_texts(remedies))) not in self._judged:
            self._judged.add(texts)
            if (fix := self._in_its_turn(remedies, trial)) is not None:
                self._found[texts] = fix

    def _in_its_turn(self, remedies: Remedies, alone: Trial) -> Fix | None:
        """None if it would still wait, and not because others would start."""
        with self._trials.remedied(self._subject, remedies) as subject:
            turn = take_turn(self._rivals, subject, self._freed_by(remedies))
        hindrance = hindrance_of(self._trials, turn, self._key)
        if hindrance is not None and hindrance.cause in ("strictFifo", "quotaHeld", "members"):
            return None
        if hindrance is None and not turn.is_placed:
            return None
        trial = turn.trial if turn.trial and turn.is_placed else alone
        prospect, changes = trial.prospect(self._key), [each.change for each in remedies]
        loses_place = subject.is_new and not self._subject.is_new
        message = fix_outcome(self._trials, trial, self._key, hindrance, loses_place=loses_place)
        return Fix(changes, prospect.node, prospect.victims, hindrance, message)

    def _freed_by(self, remedies: Remedies) -> Freed:
        freed = Freed(0)
        for each in remedies:
            if each.quota is not None:
                freed |= Freed.QUOTA
            if each.change.kind == "Node" or each.change.action == "delete":
                freed |= Freed.ROOM
            # A pod that is created again gives up the room that was reserved for it.
            if each.change.recreates and self._has_reservation:
                freed |= Freed.ROOM
        return freed

    def _lets_it_run(self, remedies: Remedies) -> bool:
        fix = self._found.get(frozenset(_texts(remedies)))
        return fix is not None and not _is_doubtful(fix)

    def _proposals(self, failure: Trial) -> Iterator[Remedies]:
        denial, workload = failure.result, failure.subject.workload
        if failure.stuck is not None:
            for remedy in wider_levels(self._trials.cluster, failure):
                yield [remedy]
                if self._lets_it_run([remedy]):
                    break
            yield from self._for_nodes(failure, failure.stuck)
        elif workload is None and failure.subject.pods[0].spec.scheduling_gates:
            yield [PodRemedies(failure.subject.pods).ungate()]
        elif isinstance(denial, Denial) and workload is not None and workload.leaf is not None:
            for flavor in dict.fromkeys(each.pair[0] for each in denial.shortfalls):
                short = [each for each in denial.shortfalls if each.pair[0] == flavor]
                yield [raise_quota(workload.leaf, each) for each in short]
                yield self._within_quota(failure.subject, short)

    def _within_quota(self, subject: Subject, shortfalls: list[Shortfall]) -> Remedies:
        if not subject.pods or not (pods := self._like(subject, subject.pods[0].key)):
            return []
        remedies: Remedies = []
        for (_, resource), _, missing in shortfalls:
            each_less = -(-missing // (len(pods) * (WHOLE_GPU if resource == GPU else 1)))
            remedies += PodRemedies(pods).shrink(resource, pods[0].requests.get(resource, 0) - each_less)
        return remedies

    def _for_nodes(self, failure: Trial, stuck: Pod) -> Iterator[Remedies]:
        trials, pods = self._trials, self._like(failure.subject, stuck.key)
        together = failure.together
        if not trials.cluster.nodes:
            return
        with trials.crowded(failure, stuck):
            groups = Obstacles(trials.cluster, trials.placer_for(stuck), stuck).groups[:_MAX_GROUPS]
        for group in groups:
            node = trials.cluster.table.states[group.rows[0]]
            rules = self._against_rules(group, node, pods)
            yield rules + self._against_shortage(group, node, stuck, pods, len(together))
            # With its rules out of the way it may preempt, or find the node empty.
            yield rules
            if len(together) == 1:
                yield self._cleared(group, stuck)
            yield self._more_nodes(node, len(together))
        for higher in self._higher_classes(stuck) if pods else ():
            proposal = [PodRemedies(pods).promote(higher)]
            yield proposal
            if self._lets_it_run(proposal):
                return

    def _against_rules(self, group: Group, node: NodeState, pods: Sequence[Pod]) -> Remedies:
        remedies: dict[str, Remedy] = {}
        for slot, _ in group.blockers:
            if isinstance(slot.plugin, NodeUnschedulable):
                remedies[""] = uncordon(node)
            elif pods:
                remedies |= {each.change.text: each for each in PodRemedies(pods).relax(slot, node)}
        return list(remedies.values())

    def _against_shortage(
        self, group: Group, node: NodeState, stuck: Pod, pods: Sequence[Pod], count: int
    ) -> Remedies:
        fit = next((slot.plugin for slot, _ in group.blockers if isinstance(slot.plugin, ResourcesFit)), None)
        if fit is None or not pods:
            return []
        with self._without_own_reservation(stuck), self._trials.unclaimed(stuck):
            targets = {resource: free for resource, _, free in shortages(fit, stuck, node)}
        if count > 1:
            free = self._trials.cluster.table.everything.free
            targets = {name: _equal_share(free(name)[group.rows], count) for name in stuck.requests}
        return [each for name, most in targets.items() for each in PodRemedies(pods).shrink(name, most)]

    def _cleared(self, group: Group, stuck: Pod) -> Remedies:
        if not all(slot.is_curable(reason) for slot, reason in group.blockers):
            return []
        nodes = [self._trials.cluster.table.states[row] for row in group.rows[:_MAX_NODES_CLEARED]]
        with self._without_own_reservation(stuck):
            options = [each for node in nodes for each in clear_room(self._trials, stuck, node)]
        return sorted(options, key=lambda each: len(each.change.names))[:1]

    def _without_own_reservation(self, stuck: Pod) -> AbstractContextManager[None]:
        """Nor any other that it may pass."""
        return self._trials.engine.view.without_reservations_passed_by(self._subject.workload or stuck)

    def _more_nodes(self, like: NodeState, most: int) -> Remedies:
        """One for each pod, or the fewest that a bisection shows to be enough."""
        trials, failing = self._trials, 0
        if most > 1 and not self._try([add_nodes(trials, like, most)]).placed:
            return []
        while most - failing > 1 and trials.has_time():
            middle = (failing + most) // 2
            works = self._try([add_nodes(trials, like, middle)]).placed
            failing, most = (failing, middle) if works else (middle, most)
        remedies = [add_nodes(trials, like, most)]
        self._tried.pop(_texts(remedies), None)
        return remedies

    def _higher_classes(self, pod: Pod) -> Iterator[PriorityClass]:
        """The lowest first. Those that Kubernetes keeps for itself are left out."""
        classes = self._trials.cluster.objects.of(PriorityClass).items()
        higher = [
            (each.value, name, each)
            for name, each in classes
            if each.value > pod.priority and not name.startswith("system-")
        ]
        return (each for *_, each in islice(sorted(higher), _MAX_CLASSES))

    def _like(self, subject: Subject, key: str) -> list[Pod]:
        """The pods that one patch suits. There are none if an object states what they ask for."""
        own = next((pod for pod in subject.pods if pod.key == key), None)
        if own is None or (subject.workload is not None and subject.workload.spec.sets):
            return []
        return [pod for pod in subject.pods if pod.shape.same_as(own.shape)]


def _equal_share(free: np.ndarray, count: int) -> int:
    """The most that each of so many pods can have of these nodes' room."""
    fits, too_much = 0, int(free.max()) + 1
    while too_much - fits > 1:
        middle = (fits + too_much) // 2
        fits, too_much = (middle, too_much) if (free // middle).sum() >= count else (fits, middle)
    return fits


def _stage(trial: Trial) -> int:
    """How far an attempt got: to its gates, to its queue or to the nodes."""
    return 2 if trial.stuck else 1 if trial.result else 0


def _texts(remedies: Remedies) -> tuple[str, ...]:
    return tuple(each.change.text for each in remedies)


def _is_doubtful(fix: Fix) -> bool:
    return fix.hindrance is not None and fix.hindrance.cause in ("overtaken", "contested", "untried")


def _merit(fix: Fix) -> tuple[bool, int]:
    return _is_doubtful(fix), len(fix.victims)


def _size(fix: Fix) -> tuple[bool, int, int, int]:
    """What lets it run comes first, then what stops no pod, has the fewest changes, and buys no nodes."""
    deleted = sum(len(each.names) for each in fix.changes if each.action == "delete")
    added = sum(len(each.names) for each in fix.changes if each.action == "create")
    return _is_doubtful(fix), len(fix.victims) + deleted, len(fix.changes), added
