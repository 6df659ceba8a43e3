"""Hold Roadstead's decisions against those recorded from kube-scheduler.

    python -m tests.oracle.check FOLDER [--only place]

Each case is replayed twice. With explanations, the feasible nodes and every plugin's score must be
equal; without them, the decisions must be the same. A wrong eviction can spoil the later probes of
its case, so mend a case's first mismatch first.
"""

import argparse
import sys
import warnings
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from roadstead.config import load_settings
from roadstead.manifests import read_events
from roadstead.replay.player import Timeline
from roadstead.replay.simulation import Observer, Simulation
from roadstead_schemas.decisions import Bind, Evict, Unschedulable
from tests.oracle.recording import CONFIG, Recording


def faults_in(recording):
    """For each probe, how we disagree, or None."""
    expected, events = recording.expected(), list(read_events([recording.events], warnings.warn))
    plain, explained = _replay(events, explain=False), _replay(events, explain=True)
    shared_fault = next((f"stray {each}" for each in plain if _probe_of(each) not in (None, *expected)), None)
    if plain != [replace(each, scores=None) if isinstance(each, Bind) else each for each in explained]:
        shared_fault = "explaining changed the decisions"
    return {pod: mismatch(pod, expect, explained) or shared_fault for pod, expect in expected.items()}


def mismatch(pod, expect, decisions):
    actions = [each for each in decisions if _probe_of(each) == pod]
    victims = sorted({each.pod for each in actions if isinstance(each, Evict)})
    binds = [each for each in actions if isinstance(each, Bind)]
    if victims != expect.get("victims", []):
        return f"evicts {victims}, expected {expect.get('victims', [])}"
    if expect["outcome"] == "Unschedulable":
        said = next(
            (each.message for each in decisions if type(each) is Unschedulable and each.pod == pod), ""
        )
        agrees = not binds and said.startswith(expect["message"])
        return None if agrees else f"got {binds or said!r}, expected {expect['message']!r}"
    if len(binds) != 1 or actions[-1] is not binds[0]:
        return f"must be bound once, after any evictions, but got {actions}"
    if expect["outcome"] == "Preempt":
        return (
            None
            if binds[0].node == expect["node"]
            else f"bound to {binds[0].node}, expected {expect['node']}"
        )
    return score_mismatch(binds[0].node, binds[0].scores, expect["scores"])


def score_mismatch(chosen, scores, expected):
    """kube-scheduler does not score a lone feasible node, and leaves out the plugins that it skips."""
    if scores.keys() != expected.keys():
        return f"feasible nodes {sorted(scores)}, expected {sorted(expected)}"
    for node, by_plugin in expected.items():
        if by_plugin is not None and _nonzero(scores[node]) != _nonzero(by_plugin):
            return f"{node} scores {_nonzero(scores[node])}, expected {_nonzero(by_plugin)}"
    totals = {node: sum((by_plugin or {}).values()) for node, by_plugin in expected.items()}
    if totals.get(chosen) != max(totals.values()):
        return f"bound to {chosen}, which is not a best node of {totals}"
    return None


class _Log(Observer):
    def __init__(self):
        self.decisions = []

    def decided(self, decisions):
        self.decisions += decisions


@cache
def _settings():
    loaded = load_settings(CONFIG, policy=None, scheduler_name=None, warn=warnings.warn)
    return replace(loaded, take_every_pod=True)


def _replay(events, *, explain):
    timeline = Timeline(events)
    simulation = Simulation(_settings(), start_ms=timeline.start_ms, explain=explain)
    simulation.observers.append(log := _Log())
    timeline.play(simulation, warnings.warn)
    simulation.run_out()
    return log.decisions


def _probe_of(decision):
    """The pod that a Bind or an Evict is for."""
    return (
        decision.pod
        if isinstance(decision, Bind)
        else decision.beneficiary
        if isinstance(decision, Evict)
        else None
    )


def _nonzero(scores):
    return {plugin: score for plugin, score in sorted(scores.items()) if score}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a prefix of the case names: place, preempt, place-007")
    args = parser.parse_args()
    agreements = []
    for recording in Recording.all_under(args.folder):
        if recording.name.startswith(args.only):
            for pod, fault in faults_in(recording).items():
                agreements.append(fault is None)
                if fault:
                    print(f"{recording} {pod}: {fault}")
    print(f"{sum(agreements)} of {len(agreements)} probes agree with kube-scheduler")
    return 0 if agreements and all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
