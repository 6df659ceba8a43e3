"""What each of quota's decisions does to the state. Deciding and recovery both come through here."""

from collections import Counter
from collections.abc import Mapping

from roadstead.cluster.clock import Clock
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.quota.agenda import gist_of
from roadstead.quota.amounts import usage_of
from roadstead.quota.planner import stand_in
from roadstead.quota.policy import Policy
from roadstead.quota.roster import Roster
from roadstead.quota.seating import Seating
from roadstead.quota.workload import POD, Seat, Workload
from roadstead.settings.quota import PodsReadySettings, QuotaSettings
from roadstead_schemas.decisions import Admit, HeldSeat, Inadmissible, Nominate

ROLLED_BACK, NOT_READY, GIVEN_UP = "GangIncomplete", "PodsReadyTimeout", "RequeuingLimitExceeded"
VICTIMS, SURPLUS = "victims", "seats"

_LONGEST_PAUSE_MS = 60_000


class Records:
    def __init__(
        self,
        settings: QuotaSettings,
        cluster: Cluster,
        policies: Mapping[str, Policy],
        roster: Roster,
        seating: Seating,
        clock: Clock,
    ) -> None:
        self._requeuing = (settings.wait_for_pods_ready or PodsReadySettings()).requeuing_strategy
        self._cluster = cluster
        self._policies = policies
        self._roster = roster
        self._seating = seating
        self._clock = clock

    def adopt(self, decision: Admit | Inadmissible) -> None:
        workload = self._subject_of(decision)
        if workload is None:
            return
        if isinstance(decision, Admit):
            self.admit(workload, decision)
        else:
            self.deny(workload, decision)
        self._roster.follow_up(workload)

    def admit(self, workload: Workload, admit: Admit) -> None:
        past = workload.history
        if admit.repeats is not None or workload.terms.is_part:
            past.owes_admit = False
            return
        if past.evicted:
            # Only recovery gets here, which does not see the moment when a victim is given up as stuck.
            for holder in list(workload.seats):
                self._seating.take(workload, holder)
        seats = self._seats(workload, admit.pods, admit.held, admit.flavors)
        if not workload.seats and seats:
            past.admit_seq, past.admitted_ms = admit.seq, self._clock.wall_ms
            past.unlaunched = max(workload.terms.size, 1)
            past.preemptions += bool(workload.reserved)
        past.admitted_to = admit.queue or ""
        past.told, past.revoked_seq, past.settled, past.not_before_ms = "", 0, False, None
        past.vetoes = None
        for holder, seat in seats.items():
            self._seating.give(workload, holder, seat)
        self._seating.reserve(workload, {})
        self._hold(workload, admit.held)

    def deny(self, workload: Workload, denial: Inadmissible) -> None:
        past = workload.history
        if denial.repeats is not None:
            return
        if denial.short == SURPLUS:
            past.told_surplus += denial.pods
        elif denial.reason:
            past.revoked, past.revoked_seq, past.revoked_for, past.told = True, denial.seq, denial.reason, ""
            self._back_off(workload, denial.reason)
            self.doom(workload, denial.reason)
            if past.not_before_ms is not None and workload.leaf is not None:
                # It may be queued for a further member, and only one that enters afresh is held back.
                workload.leaf.pending.remove(workload.key)
        else:
            past.told = gist_of(denial.short, denial.message)
            reserves = denial.short == VICTIMS
            seats = self._seats(workload, denial.pods, denial.held, denial.flavors) if reserves else {}
            if reserves:
                past.not_before_ms = None
            self._seating.reserve(workload, seats)
            self._hold(workload, denial.held)

    def nominate(self, workload: Workload, nomination: Nominate) -> None:
        """This room yields to no priority, or a workload that could not preempt would take what was freed."""
        key = nomination.pod
        if nomination.node is not None and key in workload.reserved:
            self._seating.hold(workload, workload.members[key].pod, nomination.node, nomination.devices or ())

    def doom(self, workload: Workload, reason: str) -> None:
        """It keeps only the seats of pods that have nodes, and each of those until its pod has gone."""
        past = workload.history
        past.evicted, past.owes_evictions, past.owes_admit = reason, not workload.is_lone, False
        self._seating.reserve(workload, {})
        bequests = self._seating.bequests
        for key in () if workload.is_lone else sorted(bequests.by_donor.keys() & workload.seats.keys()):
            bequests.close(bequests.by_donor[key])
        for holder in [key for key in workload.seats if key not in self._cluster.placed]:
            self._seating.take(workload, holder)
        if reason == ROLLED_BACK:
            self._roster.note_true_size(workload)
        if workload.seats:
            self._seating.relist(workload)
        else:
            past.evicted, past.owes_evictions, past.revoked = "", False, False

    def await_consent(self, workload: Workload) -> None:
        """No decision records this, so after a restart the extenders are simply asked again."""
        past = workload.history
        past.vetoes, past.not_before_ms, past.retries_idly = (
            None,
            self._clock.now_ms + _LONGEST_PAUSE_MS,
            True,
        )

    def take_answers(self, workload: Workload, vetoes: dict[str, dict[str, str]]) -> None:
        past = workload.history
        if past.retries_idly and past.not_before_ms is not None:
            past.vetoes, past.not_before_ms = vetoes, None
            self._roster.follow_up(workload)

    def exceeds_limit(self, workload: Workload) -> bool:
        """Whether one more timeout would be too many."""
        limit = self._requeuing.backoff_limit_count
        return limit is not None and workload.history.timeouts >= limit

    def _back_off(self, workload: Workload, reason: str) -> None:
        past, strategy, now = workload.history, self._requeuing, self._clock.now_ms
        past.retries_idly = False
        if reason == GIVEN_UP:
            past.deactivated, past.timeouts = True, 0
        elif reason == NOT_READY:
            seconds = min(
                strategy.backoff_base_seconds * 2 ** min(past.timeouts, 62), strategy.backoff_max_seconds
            )
            past.timeouts += 1
            past.not_before_ms = now + round(seconds * 1000)
            if strategy.timestamp == "Eviction":
                past.queued_ms = self._clock.wall_ms
        elif reason == ROLLED_BACK:
            past.false_starts += past.unlaunched > 0
            if past.rollbacks:
                pause_ms = min(500 << min(past.rollbacks, 10), _LONGEST_PAUSE_MS)
                past.not_before_ms = now + pause_ms
                past.retries_idly = past.false_starts > 1 and pause_ms == _LONGEST_PAUSE_MS
            past.rollbacks += 1

    def _subject_of(self, decision: Admit | Inadmissible) -> Workload | None:
        roster = self._roster
        if decision.pods or decision.kind == POD:
            return roster.of_pod.get(decision.pods[0] if decision.pods else decision.workload)
        keys = (policy.workload_key(decision.kind, decision.workload) for policy in self._policies.values())
        return next((roster.workloads[key] for key in keys if key in roster.workloads), None)

    def _seats(
        self,
        workload: Workload,
        pods: tuple[str, ...],
        held: tuple[HeldSeat, ...],
        flavors: Mapping[str, Mapping[str, str]],
    ) -> dict[str, Seat]:
        members = [workload.waiting[key] for key in pods if key in workload.waiting]
        holders = [(member.role, member.pod) for member in members]
        holders += [(room.pod_set, pod) for room, pod in self._holders(workload, held) if room.pod is None]
        # Another version may have named the pod sets differently.
        fallback = next(iter(flavors.values()), {})
        chosen = {role: flavors.get(role, fallback) for role, _ in holders}
        return {pod.key: Seat(role, chosen[role], usage_of(pod, chosen[role])) for role, pod in holders}

    def _hold(self, workload: Workload, held: tuple[HeldSeat, ...]) -> None:
        for room, pod in self._holders(workload, held):
            self._seating.hold(workload, pod, room.node, room.devices)

    def _holders(self, workload: Workload, held: tuple[HeldSeat, ...]) -> list[tuple[HeldSeat, Pod]]:
        templates = {each.name: each.template for each in workload.terms.sets} if held else {}
        counts: Counter[str] = Counter()
        holders = []
        for room in held:
            if room.pod in workload.members:
                holders.append((room, workload.members[room.pod].pod))
            elif room.pod is None and room.pod_set in templates:
                key = workload.stand_in_key(f"{room.pod_set}-{counts[room.pod_set]}")
                counts[room.pod_set] += 1
                holders.append((room, stand_in(templates[room.pod_set], key)))
        return holders
