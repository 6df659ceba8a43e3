"""Asks the extenders about all the members of a starting gang, and then binds enough of them or none.

A workload that has had a false start is also asked about before its admission, if that would need victims.
The answers live only in their cycle, so no snapshot holds one, and after a restart all are asked for again.
"""

from roadstead.engine.assembly import Assembly
from roadstead.engine.cycle import ExtenderRound
from roadstead.model.pod import Pod
from roadstead.placement.group import Group, NoRoom
from roadstead.placement.placer import ExtenderResult
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import PodEntry, Verdict
from roadstead.workloads.proposals import Proposal
from roadstead.workloads.start import Start

_NOT_ASKED = "node(s) did not fit when the extenders were asked"


class ExtenderRounds:
    def __init__(self, parts: Assembly) -> None:
        self._parts = parts
        self._cluster, self._queue, self._quota = parts.cluster, parts.queue, parts.quota
        self._attempts, self._commit = parts.attempts, parts.commit

    def open(self, gang: str) -> ExtenderRound | None:
        """None if its members are to be attempted alone. One with nothing to ask can be closed at once."""
        start = self._quota.start_of(gang)
        if start is None or not self._cluster.nodes:
            return None
        entries = self._entries_of(start)
        managed = [entry.pod for entry in entries.values() if self._attempts.extenders_for(entry.pod)]
        if not managed:
            return None
        asking = ExtenderRound(gang, entries)
        if start.is_met_by(entries):
            try:
                with self._cluster.plan():
                    for entry in entries.values():
                        self._cluster.release_claims_of(entry.pod)
                    asking.asked = {pod.key: names for pod in managed if (names := self._candidates(pod))}
            except PluginError as error:
                asking.error = str(error)
        return asking

    def inquiries(self) -> list[tuple[ExtenderRound, list[Pod]]]:
        """Rounds with no entries, each with the pods to ask about. Victims could make room on any node."""
        rounds = []
        for gang, pods in self._quota.take_inquiries().items():
            managed = list(filter(self._attempts.extenders_for, pods))
            asked = dict.fromkeys((pod.key for pod in managed), sorted(self._cluster.nodes))
            rounds.append((ExtenderRound(gang, {}, asked), managed))
        return rounds

    def close(self, asking: ExtenderRound) -> None:
        """Once every answer is in. If the members have changed meanwhile, they are asked about again."""
        if not asking.entries:
            if not self._warn_of_errors(asking):
                self._quota.answered(asking.gang, {key: asking.answers[key].refusals for key in asking.asked})
            return
        start = self._quota.start_of(asking.gang)
        if start is None or not self._cluster.nodes or asking.entries != self._entries_of(start):
            return
        outcome = None
        try:
            group = self._group(asking, start)
            if asking.error is None and group.members and start.is_met_by(asking.entries):
                with self._parts.backfill.reservations.lifted_for(group.members[0][1]):
                    outcome = self._quota.planner.placer.place(group)
        except PluginError as error:
            asking.error = str(error)
        if outcome is None or isinstance(outcome, NoRoom):
            self._put_off(asking, outcome)
            return
        # The members that are left over stay undecided, and so are attempted alone.
        for placement in outcome:
            self._commit.commit(asking.entries[placement.pod.key], Proposal((placement,)))

    def _entries_of(self, start: Start) -> dict[str, PodEntry]:
        return {key: self._queue.entries[key] for key in start.pod_sets if key in self._queue.entries}

    def _candidates(self, pod: Pod) -> list[str]:
        if pod.shape.affinity.required or pod.shape.spread:
            # Where it fits depends on where the other members go.
            return sorted(self._cluster.nodes)
        return self._attempts.feasible(pod)

    def _group(self, asking: ExtenderRound, start: Start) -> Group:
        """It leaves out the members whose question failed."""
        members, results = [], {}
        for key, entry in asking.entries.items():
            answer = asking.answers.get(key)
            if answer is None or answer.error is None:
                members.append((start.pod_sets[key], entry.pod))
                if self._attempts.extenders_for(entry.pod):
                    unasked = dict.fromkeys(
                        self._cluster.nodes.keys() - asking.asked.get(key, ()), _NOT_ASKED
                    )
                    results[key] = (
                        ExtenderResult(answer.refusals | unasked, answer.scores)
                        if answer
                        else ExtenderResult(unasked)
                    )
        return Group(members, start.needed, start.set_sizes, results)

    def _warn_of_errors(self, asking: ExtenderRound) -> bool:
        errors = list(filter(None, (asking.error, *(answer.error for answer in asking.answers.values()))))
        for error in errors:
            self._parts.outbox.warn(
                f"the attempt on {asking.gang.partition(':')[2]} will be retried: {error}"
            )
        return bool(errors)

    def _put_off(self, asking: ExtenderRound, no_room: NoRoom | None) -> None:
        """Those with no node are rejected. The others keep their room, and back off."""
        self._warn_of_errors(asking)
        for key, entry in asking.entries.items():
            rejection = no_room.rejections.get(key) if no_room else None
            if rejection is None:
                entry.verdict = Verdict.ERROR
            else:
                self._commit.reject(entry, rejection)
            self._quota.member_failed(entry)
