"""What must hold of every run. The world itself checks each Bind for room as it carries it out."""

import json
from collections import Counter, defaultdict

from roadstead.journal import records
from roadstead.journal.reading import segments_in
from roadstead.service.verification import verify
from tests.simulation.world import key_of

_MAX_DECISIONS_AT_ONCE = 12


def check_all(run, *, replays=True):
    """The checks that replay the journals cost twice as much as the run itself."""
    for check in (
        no_event_is_lost,
        no_message_is_applied_twice_or_never,
        no_decision_has_two_contents,
        no_decision_is_skipped,
        no_pod_has_two_live_binds,
        nothing_is_decided_across_a_gap,
        all_that_fits_is_placed,
        nothing_spins,
        *[the_journals_verify] * replays,
    ):
        check(run)
    for feature in run.features.values():
        feature.check(run)
        if replays:
            feature.check_journals(run)


def no_event_is_lost(run):
    pods = {
        key_of(pod): (pod["metadata"]["uid"], pod["spec"].get("nodeName", "")) for pod in run.world.all("Pod")
    }
    assert {key: (pod.uid, pod.node_name) for key, pod in run.engine.pods.items()} == pods
    assert set(run.engine.cluster.nodes) == set(map(key_of, run.world.all("Node")))
    assert run.engine.queue.stored_events == 0


def no_message_is_applied_twice_or_never(run):
    journals = [_ids_in_stream(run.stream)] if run.stream else list(map(_ids_in_files, run.state_dirs))
    for ids in journals:
        assert [each for each, count in Counter(ids).items() if each and count > 1] == []
    # The last heartbeat may be on its way.
    sent = run.world.message_ids[: -1 if run.world.is_numbered else None]
    assert set(sent) - run.world.lost_ids <= {each for ids in journals for each in ids}


def _ids_in_files(state_dir):
    steps = (step for segment in segments_in(state_dir / "journal") for step in segment.steps())
    return [step.message_id for step in steps if isinstance(step, records.Take)]


def _ids_in_stream(entries):
    ids, claim, block = [], None, b""
    for entry in entries:
        heading, payload = entry.body.split(b"\n", 1)
        heading = json.loads(heading)
        if heading["kind"] == "claim":
            claim, block = heading["claim"], b""
        elif heading["kind"] == "steps" and heading["claim"] == claim:
            block += payload
            if not heading["more"]:
                ids += [step.get("message_id") for step in json.loads(block)]
                block = b""
    return ids


def no_decision_has_two_contents(run):
    first = {}
    for decision in run.world.decisions:
        assert first.setdefault((decision["epoch"], decision["seq"]), decision) == decision


def histories(run):
    return split_at_restores(run.decisions)


def split_at_restores(decisions):
    """The decisions, split wherever a daemon started empty or on an old journal, whose past it shares."""
    split = [[]]
    for decision in decisions:
        if decision["seq"] <= len(split[-1]):
            split.append(split[-1][: decision["seq"] - 1])
        split[-1].append(decision)
    return split


def no_decision_is_skipped(run):
    assert len(histories(run)) <= (1 if run.stream else len(run.state_dirs))
    for history in histories(run):
        assert [decision["seq"] for decision in history] == list(range(1, len(history) + 1))
    assert run.decisions[-1]["seq"] == run.engine.seq


def no_pod_has_two_live_binds(run):
    has_forgotten = len(run.state_dirs) > 1
    for history in histories(run):
        binds = defaultdict(list)
        # A relist voids every open Bind after a gap, and else those that a cordon or a forgotten Bind has
        # overtaken. The world checks that no pod is bound twice.
        synced = [decision["seq"] for decision in history if decision["type"] == "Synced"]
        for bind in (decision for decision in history if decision["type"] == "Bind"):
            for earlier in binds[bind["uid"]][-1:]:
                is_void = (earlier["epoch"], earlier["seq"]) in run.world.refused
                is_void |= not run.world.get("Node", earlier["node"])
                if run.world.is_numbered or has_forgotten or earlier["node"] in run.world.cordoned:
                    is_void |= any(earlier["seq"] < seq < bind["seq"] for seq in synced)
                is_repeat = (bind.get("repeats"), bind["node"]) == (earlier["seq"], earlier["node"])
                assert is_void or is_repeat, (earlier, bind)
            binds[bind["uid"]].append(bind)


def nothing_is_decided_across_a_gap(run):
    for history in histories(run):
        has_gap = False
        for decision in history:
            if decision["type"] == "Resync":
                has_gap |= "were lost" in decision["reason"]
            else:
                assert not has_gap or decision["type"] == "Synced", decision
                has_gap = False


def nothing_spins(run):
    """Nothing in these runs has cause to be decided about so often in one instant."""
    subjects = Counter(
        (one["epoch"], one["at"], subject)
        for one in run.decisions
        if (subject := one["job"] if one["type"] == "Migration" else one.get("pod") or one.get("workload"))
    )
    assert [subject for subject, count in subjects.items() if count > _MAX_DECISIONS_AT_ONCE] == []


def all_that_fits_is_placed(run):
    assert run.world.audit.settled() == []


def the_journals_verify(run):
    spans = [span for folder in run.state_dirs for span in verify(segments_in(folder / "journal"))]
    assert [span.excuse for span in spans if span.excuse] == []
    assert sum(span.decisions for span in spans) >= (1 if run.stream else len(run.decisions))
