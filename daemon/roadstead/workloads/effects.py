"""What each decision about a workload does to it. Deciding and recovery both come through here."""

from collections.abc import Iterator

from roadstead.cluster.claims import Charge
from roadstead.cluster.state import Cluster
from roadstead.model.allocations import Allocations
from roadstead.model.pod import Pod
from roadstead.workloads.denials import RESERVING, Short
from roadstead.workloads.lifecycle import ROLLED_BACK
from roadstead.workloads.memberships import vacant_ranks
from roadstead.workloads.model import POD, PodAssignment, Workload
from roadstead.workloads.status import Step
from roadstead.workloads.store import WorkloadStore
from roadstead_schemas.decisions import Admit, HeldSeat, Inadmissible, Nominate


class Effects:
    def __init__(self, cluster: Cluster, store: WorkloadStore) -> None:
        self._cluster = cluster
        self._store = store
        self._lifecycle, self._assignments = store.lifecycle, store.assignments

    def adopt(self, decision: Admit | Inadmissible | Nominate) -> None:
        if (workload := self._subject_of(decision)) is None:
            return
        if isinstance(decision, Admit):
            # One that was made under another quota mode counts for nothing, and its pods are found running.
            if bool(decision.queue) == bool(workload.policy) or workload.spec.is_part:
                self.admit(workload, decision)
        elif isinstance(decision, Inadmissible):
            self.deny(workload, decision)
        else:
            self.nominate(workload, decision)
        self._store.follow_up(workload)

    def admit(self, workload: Workload, admit: Admit) -> None:
        if admit.repeats is not None or workload.spec.is_part:
            self._lifecycle.admit_repeated(workload)
            return
        # Only recovery finds it evicting, as it does not see the moment when a victim is given up as stuck.
        for key in list(workload.assignments) if workload.is_evicting else ():
            self._assignments.take(workload, key)
        named = list(self._pods_in(workload, admit))
        if named:
            if admit.counts:
                self._store.resize(workload, admit.counts)
            if not workload.assignments:
                precedence = self._store.precedence_of(workload) if workload.reserved else None
                self._lifecycle.set_precedence(workload, precedence)
            self._lifecycle.admit(workload, admit)
        for pod_set, pod in named:
            flavors = admit.flavors.get(pod_set, {})
            self._assignments.give(
                workload, pod.key, PodAssignment(pod_set, flavors, workload.usage_of(pod, flavors))
            )
        self._assignments.end_reservation(workload)
        for _, pod in named:
            if pod.node_name:
                if pod.key not in workload.members:
                    # No Bind will end a reservation that was made for a placeholder.
                    self._cluster.release_claims_of(pod)
                self._assignments.hold(workload, pod)

    def deny(self, workload: Workload, denial: Inadmissible) -> None:
        if denial.repeats is not None:
            return
        if denial.suspend:
            self._lifecycle.expect_suspension(workload)
        if denial.reason:
            self._lifecycle.revoke(workload, denial)
            self.mark_evicted(workload, denial.reason, Step.EVICT_PODS)
            return
        self._lifecycle.report(workload, denial)
        if denial.suspend:
            self._store.learn_size(workload)
        if denial.short == Short.VICTIMS or denial.cause in RESERVING:
            self._reserve(workload, denial)
        elif denial.short != Short.SEATS:
            self._assignments.end_reservation(workload)

    def nominate(self, workload: Workload, nomination: Nominate) -> None:
        if nomination.node is not None and nomination.pod in workload.reserved:
            pod = workload.members[nomination.pod].pod
            self._assignments.hold(workload, pod.on(nomination.node, Allocations.of(nomination)))

    def mark_evicted(self, workload: Workload, reason: str, step: Step) -> None:
        """It keeps only the assignments of pods that have nodes, and each of those until its pod has gone."""
        assignments, moved = self._assignments, self._store.cache.by_source
        self._lifecycle.mark_evicted(workload, reason, Step.AWAIT_PODS if workload.is_lone else step)
        assignments.end_reservation(workload)
        for key in (
            sorted(moved.keys() & workload.assignments.keys()) if moved and not workload.is_lone else ()
        ):
            assignments.discharge(moved[key])
        for key in [key for key in workload.assignments if key not in self._cluster.placed]:
            assignments.take(workload, key)
        if reason == ROLLED_BACK:
            self._store.learn_size(workload)
        assignments.relist(workload)

    def _reserve(self, workload: Workload, denial: Inadmissible) -> None:
        """A member's claim has its quota at once, and its node when the Nominate follows."""
        named = {pod.key: (pod_set, pod) for pod_set, pod in self._pods_in(workload, denial)}
        self._assignments.end_reservation(workload, keep=named)
        self._lifecycle.set_precedence(workload, self._store.precedence_of(workload))
        for key, (pod_set, pod) in named.items():
            flavors, held = denial.flavors.get(pod_set, {}), self._cluster.claims.get(key)
            charge = Charge(
                workload.policy, workload.queue, pod_set, flavors, workload.usage_of(pod, flavors)
            )
            self._assignments.hold(workload, held.pod if held and not pod.node_name else pod, charge)

    def _subject_of(self, decision: Admit | Inadmissible | Nominate) -> Workload | None:
        workloads = self._store.workloads
        if isinstance(decision, Nominate):
            return workloads.of_pod.get(decision.pod)
        if decision.pods or decision.kind == POD:
            return workloads.of_pod.get(decision.pods[0] if decision.pods else decision.workload)
        keys = (
            source.workload_key(decision.kind, decision.workload) for source in self._store.sources.values()
        )
        return next((workloads.by_key[key] for key in keys if key in workloads.by_key), None)

    def _pods_in(self, workload: Workload, decision: Admit | Inadmissible) -> Iterator[tuple[str, Pod]]:
        """Members and placeholders, each after its pod set. Those that room is held for name their nodes."""
        rooms = {room.pod: room for room in decision.held}
        members = list(filter(None, map(workload.waiting.get, decision.pods)))
        for member in members:
            key = member.pod.key
            yield member.pod_set, _in_room(member.pod, rooms[key]) if key in rooms else member.pod
        sets = {pod_set.name: pod_set for pod_set in workload.spec.sets}
        ranks = {
            name: vacant_ranks(workload, name, [one.pod for one in members if one.pod_set == name])
            for name in sets
        }
        for room in decision.held:
            if room.pod is None and (name := room.pod_set) in sets:
                yield name, _in_room(workload.placeholder(sets[name], next(ranks[name])), room)


def _in_room(pod: Pod, room: HeldSeat) -> Pod:
    return pod.on(room.node, Allocations.of(room))
