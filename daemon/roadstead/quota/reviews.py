"""What happens to workloads apart from attempts: stops, timeouts, rollbacks and others' evictions."""

from roadstead.cluster.changes import Change
from roadstead.cluster.claims import ClaimKind
from roadstead.cluster.clock import Clock
from roadstead.cluster.state import Cluster
from roadstead.cluster.succession import HANDED_ON, MOVED
from roadstead.model.pod import Pod
from roadstead.preemption.ledger import VICTIM_EVICTED, VICTIM_STAYS, EvictionLedger, Standing
from roadstead.queueing.entry import Entry, Verdict
from roadstead.queueing.queue import SchedulingQueue
from roadstead.quota.agenda import Agenda, has_untold_surplus, obstacle_of, untold
from roadstead.quota.desk import Desk
from roadstead.quota.records import GIVEN_UP, NOT_READY, ROLLED_BACK, SURPLUS, Records
from roadstead.quota.roster import Roster
from roadstead.quota.seating import Seating
from roadstead.quota.verdicts import Denial
from roadstead.quota.workload import JOB, POD, Bequest, Workload

_LONG_AGO_MS = -(2**53)


class Reviews:
    def __init__(
        self,
        cluster: Cluster,
        queue: SchedulingQueue,
        roster: Roster,
        seating: Seating,
        agenda: Agenda,
        records: Records,
        desk: Desk,
        ledger: EvictionLedger,
        clock: Clock,
    ) -> None:
        self._cluster = cluster
        self._queue = queue
        self._roster = roster
        self._seating = seating
        self._agenda = agenda
        self._records = records
        self._desk = desk
        self._ledger = ledger
        self._clock = clock

    # While deciding

    def review(self, workload: Workload) -> None:
        past = workload.history
        if self._is_due(self._agenda.expiry_ms(workload)):
            self._roster.drop(workload)
            return
        if self._is_due(past.not_before_ms):
            past.not_before_ms = None
        past.overdue |= self._is_due(self._agenda.overdue_ms(workload))
        if past.owes_evictions:
            self._finish_eviction(workload)
        elif workload.seats and not past.evicted:
            self._review_admission(workload)
        elif past.owes_admit:
            self._desk.repeat_admit(workload)
        if news := untold(workload, obstacle_of(workload)):
            self._desk.tell(workload, Denial(*news))
        if has_untold_surplus(workload):
            message = f"its group, {workload.terms.name}, has all the pods that it may have"
            for pod in [each.pod for key, each in workload.waiting.items() if key not in past.told_surplus]:
                about = {"workload": pod.key, "kind": POD, "uid": pod.uid}
                self._desk.issue_denial(workload, [pod], short=SURPLUS, message=message, **about)
        self._desk.follow_up(workload)

    def repeat(self, workload: Workload) -> None:
        """A restarted executor has skipped what came before, and only a Job needs anything of it."""
        past, terms = workload.history, workload.terms
        if terms.kind != JOB or not terms.declared:
            return
        if (past.admit_seq or terms.is_part) and not past.evicted and terms.suspended:
            self._desk.repeat_admit(workload)
        elif past.revoked_seq and not (terms.suspended or terms.is_part):
            pods = [member.pod for member in workload.members.values()]
            fields = {"reason": past.revoked_for, "repeats": past.revoked_seq}
            self._desk.issue_denial(workload, pods, message="its admission was taken back", **fields)

    def attempted(self, workload: Workload, entry: Entry) -> None:
        """A member that has a seat has failed to get a node."""
        past, key = workload.history, entry.pod.key
        past.settled = False
        if entry.verdict is Verdict.REJECTED:
            self._seating.drop_hold(key)
            # A new pod of a Job may only be waiting for something that is made with it, such as a volume.
            if past.unlaunched and not workload.terms.sets and not self._may_yet_start(workload):
                past.short_since_ms = _LONG_AGO_MS
        self._roster.follow_up(workload)

    # At any time

    def bind_undone(self, workload: Workload, placed: Pod, *, failed: bool) -> None:
        workload.history.settled = False
        if placed.key not in workload.seats:
            self._seating.wait(workload, workload.members[placed.key])
        elif workload.history.evicted or workload.seats[placed.key].inferred:
            self._seating.take(workload, placed.key)
        elif (
            failed
            and max(len(workload.running), 1) < workload.terms.size
            and placed.node_name in self._cluster.nodes
        ):
            self._seating.hold(workload, placed, placed.node_name, placed.devices)
        self._roster.follow_up(workload)

    def node_deleted(self, name: str) -> None:
        node = self._cluster.absent_nodes.get(name)
        for key in sorted(node.claims) if node else ():
            workload = self._seating.stand_ins.get(key) or self._roster.of_pod.get(key)
            if workload is not None and self._cluster.claims[key].kind is ClaimKind.HOLD:
                self._seating.drop_hold(key)
                workload.history.settled = False
                self._roster.follow_up(workload)

    def follow_reservation(self, change: Change) -> None:
        """Keep a bequest in step with the claim that it belongs to."""
        bequests, key = self._seating.bequests, (change.new or change.old).key
        if change.topic == HANDED_ON and (donor := self._roster.of_pod.get(change.old.key)):
            bequests.open(key, donor, change.old.key)
        if (bequest := bequests.by_claim.get(key)) is None:
            return
        claim = self._cluster.claims.get(key)
        heir = (claim.heir if claim else None) or ""
        workload = self._roster.of_pod.get(heir)
        if claim is None or (workload is not None and heir in workload.seats):
            self._replace_bequest(bequest, None)
        elif heir != bequest.heir:
            self._replace_bequest(bequest, bequest._replace(heir=heir))

    def standing_changed(self, workload: Workload, change: Change) -> None:
        """The ledger has news of one of its pods, which any policy may have evicted."""
        past, pod = workload.history, change.new
        if pod.key not in workload.seats:
            return
        standing = self._ledger.standing(pod)
        bequest = self._seating.bequests.by_donor.get(pod.key)
        if bequest is not None and change.topic == VICTIM_STAYS and standing is not Standing.STUCK:
            self._replace_bequest(bequest, None)
        if standing is Standing.STUCK:
            self._seating.take(workload, pod.key)
        elif standing is Standing.LEAVING:
            evicted = change.topic == VICTIM_EVICTED
            breaks = evicted and change.old.reason != MOVED and not past.evicted
            if (workload.is_lone and not past.evicted) or (breaks and self._falls_apart(workload, [])):
                self._records.doom(workload, change.old.reason if evicted else "Deleted")
        elif past.evicted and workload.is_lone and not workload.terms.drain:
            past.evicted = ""
            self._seating.relist(workload)
        elif past.evicted and standing is Standing.EVICTABLE:
            past.owes_evictions = True
        if workload.leaf is not None and change.topic != VICTIM_EVICTED:
            self._desk.planner.books.flush(workload.leaf.tree)
        self._roster.follow_up(workload)

    def companions(self, victims: list[Pod]) -> list[Pod] | None:
        """The victims, and the rest of each gang that they would take below its minimum."""
        by_workload: dict[Workload, list[Pod]] = {}
        for victim in victims:
            workload = self._roster.of_pod.get(victim.key)
            if workload is not None and not workload.is_lone:
                by_workload.setdefault(workload, []).append(victim)
        whole = {victim.key: victim for victim in victims}
        for workload, lost in by_workload.items():
            for pod in self._desk.planner.pods_of(workload) if self._falls_apart(workload, lost) else ():
                standing = self._ledger.standing(pod)
                if standing is Standing.PROTECTED:
                    return None
                if standing is Standing.EVICTABLE:
                    whole.setdefault(pod.key, pod)
        return list(whole.values())

    def _replace_bequest(self, old: Bequest, new: Bequest | None) -> None:
        self._seating.bequests.close(old)
        if new is not None:
            self._seating.bequests.put(new)
        for each in filter(None, (old, new)):
            if (workload := self._roster.of_pod.get(each.heir)) is not None:
                self._roster.follow_up(workload)

    def _falls_apart(self, workload: Workload, lost: list[Pod]) -> bool:
        gone = {pod.key for pod in lost}
        staying = [pod for pod in self._desk.planner.pods_of(workload) if pod.key not in gone]
        leaving = (Standing.LEAVING, Standing.STUCK)
        return sum(self._ledger.standing(pod) not in leaving for pod in staying) < workload.terms.size

    def _review_admission(self, workload: Workload) -> None:
        past, terms = workload.history, workload.terms
        if terms.drain:
            cause = terms.obstacle or terms.notice
            self._desk.evict(workload, terms.drain, None, cause.message if cause else terms.drain)
        elif self._is_due(self._agenda.readiness_ms(workload)):
            reason = GIVEN_UP if self._records.exceeds_limit(workload) else NOT_READY
            message = f"only {len(workload.ready)} of its {terms.size} pod(s) got ready in time"
            self._desk.evict(workload, reason, None, message)
        elif self._is_due(self._agenda.rollback_ms(workload)):
            present = sum(map(self._has_room, workload.seats))
            if terms.holds_lapse and workload.vacancies:
                past.lapsed = True
                self._roster.restate(workload)
            elif present >= terms.size:
                past.settled = True
            else:
                message = f"only {present} of the {terms.size} pod(s) that it needs have a node"
                self._desk.evict(workload, ROLLED_BACK, None, message)
        elif past.owes_admit:
            self._desk.repeat_admit(workload)

    def _finish_eviction(self, workload: Workload) -> None:
        past, message = workload.history, f"{workload.terms.name} is evicted as a whole"
        if not past.revoked and not workload.is_lone:
            self._desk.evict(workload, past.evicted, None, message)
            return
        for pod in self._desk.planner.pods_of(workload):
            if self._ledger.standing(pod) is Standing.EVICTABLE:
                self._ledger.evict(pod, past.evicted, None, message)
        past.owes_evictions = False

    def _may_yet_start(self, workload: Workload) -> bool:
        """Whether enough members have a node, have room held, or have yet to be refused one."""
        cluster, entries, spare = (
            self._cluster,
            self._queue.entries,
            len(workload.seats) - workload.terms.size,
        )
        for key in workload.seats:
            if key not in cluster.placed and key not in cluster.claims and key in entries:
                spare -= entries[key].reported is not None
        return spare >= 0

    def _has_room(self, holder: str) -> bool:
        """Room that is held for a pod whose Binds keep being refused does not count."""
        entry = self._queue.entries.get(holder)
        failing = entry is not None and entry.errors > 0
        return holder in self._cluster.placed or (holder in self._cluster.claims and not failing)

    def _is_due(self, time_ms: int | None) -> bool:
        return time_ms is not None and time_ms <= self._clock.now_ms
