import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

from roadstead.cluster import domains, label_groups, topology_counts
from roadstead.placement.plugins.declared_features import NodeDeclaredFeatures
from roadstead.placement.plugins.gpu_devices import GpuDevices
from roadstead.placement.plugins.node_affinity import AddedNodes, RequiredNodes
from roadstead.placement.plugins.node_ports import NodePorts
from roadstead.placement.plugins.node_unschedulable import NodeUnschedulable
from roadstead.placement.plugins.pod_affinity import RequiredPods
from roadstead.placement.plugins.prerequisites import Prerequisites, UnreadablePods
from roadstead.placement.plugins.resources_fit import ResourcesFit
from roadstead.placement.plugins.spread import HardSpread
from roadstead.placement.plugins.taint_toleration import HardTaints
from roadstead.placement.plugins.volumes.binding import VolumeBinding
from roadstead.placement.plugins.volumes.limits import NodeVolumeLimits
from roadstead.placement.plugins.volumes.restrictions import VolumeRestrictions
from roadstead.placement.plugins.volumes.zone import VolumeZone
from tests.oracle.check import score_mismatch
from tests.oracle.recording import Recording
from tests.support.random_manifests import key_of
from tests.twin import gpus, volumes
from tests.twin.extras import Drivers, Gaps, GpuMemory, NodeRules, Shares, Volumes
from tests.twin.scheduler import CLOSED, NOT_ADDED, SKEWED, UNDECLARED
from tests.twin.trial import LostWakeUpError, Trial
from tests.twin.world import World

STEPS = 400
PRIORITIES = (0, 0, 10, 50)
EXTRAS = (Shares, Volumes, Gaps)
# Starting from these only saves time.
TELLING_SEEDS = {NodeUnschedulable: 12, HardTaints: 8, NodeVolumeLimits: 43}
RECORDED = [
    recording
    for recording in Recording.all_under(Path(__file__).parents[1] / "oracle" / "recordings")
    if recording.name.startswith(("place", "spread"))
]


def run_trials(seeds, priorities=(0,), extras=()):
    seen = Counter()
    for seed in seeds:
        try:
            seen += Trial(seed, priorities, extras).run(STEPS)
        except AssertionError as error:
            error.add_note(f"in Trial({seed}, {priorities}, {[each.__name__ for each in extras]})")
            raise
    return seen


def test_the_engine_equals_its_twin_and_parks_no_pod_that_fits():
    seen = run_trials(range(40))

    exercised = [
        "events in flight",
        "restores",
        "Insufficient cpu",
        "node(s) were unschedulable",
        "node(s) had untolerated taint(s)",
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't have free ports for the requested pod ports",
        SKEWED,
        f"{SKEWED} (missing required label)",
        "node(s) didn't match pod affinity rules",
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
        *("NodeAffinity", "ImageLocality", "PodTopologySpread", "InterPodAffinity"),
    ]
    assert [each for each in exercised if seen[each] < 10] == []


def test_that_holds_among_nominations_and_evictions():
    seen = run_trials(range(100, 130), PRIORITIES)

    assert min(seen["Nominate"], seen["Evict"]) > 10


def test_that_holds_with_gpu_shares():
    seen = run_trials(range(300, 315), PRIORITIES, [Shares])

    assert min(seen[each] for each in ("shares", "Insufficient nvidia.com/gpu", "Nominate")) >= 10


def test_that_holds_with_volumes():
    seen = run_trials(range(400, 425), PRIORITIES, [Volumes])

    exercised = [
        *("bind", "provision", "Nominate", volumes.UNBOUND, volumes.IN_USE, volumes.TOO_MANY),
        *(volumes.OUT_OF_REACH, volumes.NO_MATCH, volumes.NO_ROOM, volumes.WRONG_ZONE),
    ]
    assert [each for each in exercised if seen[each] < 5] == []


@pytest.mark.parametrize(
    ("extra", "exercised"),
    [
        (GpuMemory, [gpus.TOO_SMALL, "Insufficient nvidia.com/gpu", "Bind"]),
        (NodeRules, [NOT_ADDED, UNDECLARED, "node(s) had untolerated taint(s)", "NodeAffinity"]),
        (Drivers, [volumes.NO_DRIVER, volumes.NO_ROOM, "provision"]),
    ],
)
def test_that_holds_with_the_rules_that_kube_scheduler_1_34_lacks(extra, exercised):
    seen = run_trials(range(600, 612), PRIORITIES, [extra])

    assert [name for name in exercised if seen[name] < 5] == []


def test_that_holds_with_missing_classes_and_unreadable_pods():
    seen = run_trials(range(500, 510), PRIORITIES, [Gaps])

    exercised = [CLOSED, "PriorityClass 'level-0' not found", "RuntimeClass 'sandbox' not found"]
    assert [each for each in exercised if seen[each] < 5] == []


def test_that_holds_when_the_caches_have_no_room(monkeypatch):
    monkeypatch.setattr(label_groups, "_MAX_TALLIES", 2)
    monkeypatch.setattr(label_groups, "_MAX_TALLIED_PODS", 6)
    monkeypatch.setattr(domains, "_MAX_RECENT_STEPS", 1)
    for limit in ("_MAX_TOPOLOGIES", "_MAX_TERM_SETS", "_MAX_COUNTS", "_FEW_DOMAINS"):
        monkeypatch.setattr(topology_counts, limit, 2)

    assert run_trials(range(200, 215), PRIORITIES)["Bind"] > 100
    assert run_trials(range(215, 223), PRIORITIES, EXTRAS)["Bind"] > 20


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1000, 3000, 100))
def test_that_holds_under_many_more_seeds(first):
    assert run_trials(range(first, first + 100), PRIORITIES if first % 200 else (0,))["Bind"] > 1000


@pytest.mark.slow
@pytest.mark.parametrize("first", range(3000, 3300, 100))
@pytest.mark.parametrize("extras", [[Shares], [Volumes], [Gaps], EXTRAS, [GpuMemory], [NodeRules], [Drivers]])
def test_the_extras_hold_under_many_more_seeds(first, extras):
    assert run_trials(range(first, first + 100), PRIORITIES if first % 200 else (0,), extras)["Bind"] > 300


@pytest.mark.parametrize(
    ("plugin", "extras"),
    [
        *((each, []) for each in (NodeUnschedulable, HardTaints, RequiredNodes, NodePorts, ResourcesFit)),
        *((each, []) for each in (HardSpread, RequiredPods)),
        *((each, [Volumes]) for each in (VolumeRestrictions, NodeVolumeLimits, VolumeBinding, VolumeZone)),
        *((each, [Gaps]) for each in (Prerequisites, UnreadablePods)),
        (GpuDevices, [Shares]),
        *((plugin, [NodeRules]) for plugin in (AddedNodes, NodeDeclaredFeatures)),
    ],
)
def test_a_filter_that_hears_no_events_is_found_out(plugin, extras, monkeypatch):
    monkeypatch.setattr(plugin, "topics", frozenset())

    with pytest.raises(LostWakeUpError):
        run_trials(range(TELLING_SEEDS.get(plugin, 0), 300), extras=extras)


@pytest.mark.parametrize("recording", RECORDED[::4], ids=str)
def test_the_twin_itself_agrees_with_kube_scheduler(recording):
    world, expected, judged = World(lambda *_, readable: None), recording.expected(), 0
    for line in gzip.decompress(recording.events.read_bytes()).splitlines():
        event = json.loads(line)
        pod = event["object"]
        if event["type"] == "DELETED":
            world.delete(pod)
            continue
        world.put(pod)
        if (expect := expected.get(key_of(pod))) and pod["spec"]["schedulerName"] == "default-scheduler":
            judged += 1
            if expect["outcome"] == "Unschedulable":
                assert world.twin().message(pod) == expect["message"]
            else:
                scores = world.twin().scores(pod)
                best = max(scores, key=lambda name, scores=scores: sum(scores[name].values()))
                assert score_mismatch(best, scores, expect["scores"]) is None
    assert judged
