"""Asks the extenders about all the members of a starting gang, and then binds enough of them or none.

A workload that has had a false start is also asked about before its admission, if that would need victims.
The answers live only in their cycle, so no snapshot holds one, and after a restart all are asked for again.
"""

from collections.abc import Mapping

from roadstead.cluster.claims import Claim, ClaimKind
from roadstead.engine.assembly import Assembly
from roadstead.engine.cycle import Poll
from roadstead.model.pod import Pod
from roadstead.placement.placer import Opinion
from roadstead.placement.rejection import Rejection
from roadstead.placement.slots import PluginError
from roadstead.queueing.entry import Entry, Place, Verdict
from roadstead.quota.launch import Launch

_NOT_ASKED = "node(s) did not fit when the extenders were asked"

# None for a pod that no extender manages.
Opinions = Mapping[str, Opinion | None]
Results = dict[str, Pod | Rejection]


class Polls:
    def __init__(self, parts: Assembly) -> None:
        self._parts = parts
        self._cluster, self._queue, self._quota = parts.cluster, parts.queue, parts.quota
        self._attempts = parts.attempts

    def open(self, gang: str, entry: Entry) -> Poll | None:
        """None if the entry is to be attempted alone. A poll with nothing to ask can be closed at once."""
        launch = self._quota.launch_of(gang)
        if launch is None or not self._cluster.nodes or not self._attempts.is_wanted(entry):
            return None
        entries = self._entries_of(launch)
        managed = [each.pod for each in entries.values() if self._attempts.extenders_for(each.pod)]
        if not managed:
            return None
        poll = Poll(gang, entries)
        if launch.is_met_by(entries):
            try:
                with self._cluster.plan():
                    self._lift_claims(poll)
                    poll.asked = {pod.key: names for pod in managed if (names := self._candidates(pod))}
            except PluginError as error:
                poll.error = str(error)
        return poll

    def inquiries(self) -> list[tuple[Poll, list[Pod]]]:
        """Polls with no entries, each with the pods to ask about. Victims could make room on any node."""
        return [
            (Poll(gang, {}, dict.fromkeys((pod.key for pod in pods), sorted(self._cluster.nodes))), pods)
            for gang, pods in self._quota.take_inquiries().items()
        ]

    def close(self, poll: Poll) -> None:
        """Once every answer is in. If the members have changed meanwhile, they are polled again."""
        if not poll.entries:
            if not self._warn_of_errors(poll):
                self._quota.answered(poll.gang, {key: poll.answers[key].refusals for key in poll.asked})
            return
        launch = self._quota.launch_of(poll.gang)
        if launch is None or not self._cluster.nodes:
            return
        if poll.entries != self._entries_of(launch):
            return
        results: Results = {}
        if poll.error is None and launch.is_met_by(poll.entries):
            try:
                opinions = self._opinions(poll)
                results = self._search(poll, launch, opinions)
                if launch.is_met_by(placed := _placed(results)):
                    self._bind(poll, placed, opinions)
                    return
            except PluginError as error:
                poll.error = str(error)
        self._put_off(poll, results)

    def _entries_of(self, launch: Launch) -> dict[str, Entry]:
        return {key: self._queue.entries[key] for key in launch.roles if key in self._queue.entries}

    def _candidates(self, pod: Pod) -> list[str]:
        if pod.shape.affinity.required or pod.shape.spread:
            # Where it fits depends on where the other members go.
            return sorted(self._cluster.nodes)
        return sorted(node.name for node in self._parts.profiles.placer_for(pod).feasible(pod))

    def _opinions(self, poll: Poll) -> Opinions:
        """It leaves out the members whose question failed."""
        opinions: dict[str, Opinion | None] = {}
        for key, entry in poll.entries.items():
            answer = poll.answers.get(key)
            unasked = dict.fromkeys(self._cluster.nodes.keys() - poll.asked.get(key, ()), _NOT_ASKED)
            if answer is None:
                opinions[key] = Opinion(unasked, {}) if self._attempts.extenders_for(entry.pod) else None
            elif answer.error is None:
                opinions[key] = Opinion(answer.refusals | unasked, answer.scores)
        return opinions

    def _search(self, poll: Poll, launch: Launch, opinions: Opinions) -> Results:
        """In the room that is held, as far as that was accepted, or else those with least choice first."""
        claims, refused = self._cluster.claims, {k: v.refusals if v else {} for k, v in opinions.items()}
        held = {key: claims[key].pod.node_name for key in opinions if key in claims}
        held = {key: name for key, name in held.items() if name not in refused[key]}
        first = self._try(poll, sorted(opinions, key=lambda key: key not in held), opinions, held)
        if launch.is_met_by(_placed(first)):
            return first
        second = self._try(poll, sorted(opinions, key=lambda key: -len(refused[key])), opinions, {})
        return second if launch.is_met_by(_placed(second)) else first

    def _try(self, poll: Poll, keys: list[str], opinions: Opinions, held: Mapping[str, str]) -> Results:
        results: Results = {}
        with self._cluster.plan():
            self._lift_claims(poll)
            # What the first pass places may be what the others were missing.
            for key in keys * 2:
                if not isinstance(results.get(key), Pod):
                    result = results[key] = self._place(poll.entries[key].pod, opinions[key], held.get(key))
                    if isinstance(result, Pod):
                        self._cluster.claim(Claim(ClaimKind.BINDING, result))
        return results

    def _place(self, pod: Pod, opinion: Opinion | None, held: str | None) -> Pod | Rejection:
        placer, node = self._parts.profiles.placer_for(pod), self._cluster.nodes.get(held or "")
        if node is not None and isinstance(placed := placer.place_on(pod, node), Pod):
            return placed
        return placer.place(pod, opinion)

    def _lift_claims(self, poll: Poll) -> None:
        for entry in poll.entries.values():
            self._attempts.lift_claims(entry.pod)

    def _bind(self, poll: Poll, placed: Mapping[str, Pod], opinions: Opinions) -> None:
        """The members that are left over stay undecided, and so are attempted alone."""
        for key in placed:
            self._attempts.lift_claims(poll.entries[key].pod)
        for key, pod in placed.items():
            self._attempts.bind(poll.entries[key], pod, opinions[key])

    def _warn_of_errors(self, poll: Poll) -> bool:
        errors = [error for error in (poll.error, *(each.error for each in poll.answers.values())) if error]
        for error in errors:
            self._parts.outbox.warn(f"the attempt on {poll.gang.partition(':')[2]} will be retried: {error}")
        return bool(errors)

    def _put_off(self, poll: Poll, results: Results) -> None:
        """Those with no node are rejected. The others keep their room, and back off."""
        self._warn_of_errors(poll)
        for key, entry in poll.entries.items():
            if isinstance(result := results.get(key), Rejection):
                self._attempts.reject(entry, result)
                if entry.place is Place.IN_FLIGHT:
                    entry.rejectors = tuple(result.rejectors)
            else:
                entry.verdict = Verdict.ERROR
            self._quota.attempted(entry)


def _placed(results: Results) -> dict[str, Pod]:
    return {key: result for key, result in results.items() if isinstance(result, Pod)}
