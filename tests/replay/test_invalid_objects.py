"""A replay of a dump takes invalid objects as a daemon does. An API server would refuse most of these."""

import asyncio

import msgspec
import pytest

from roadstead.bridge import dump
from roadstead.bridge.live import _sendable
from roadstead.cli.commands.send import _events_in
from roadstead.manifests import ManifestError, read_events
from roadstead.replay.player import Timeline
from roadstead.replay.saving import save_lines
from roadstead.replay.simulation import Simulation
from roadstead.service.state import State
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from roadstead.wire import decode_body, decode_value, key_of
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.stepper import bound

SETTINGS = Settings(take_every_pod=True)
SECRET = "hunter2-planted"
JOB_SETS = {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet"}


def live_engine(announced):
    """That of a daemon to which the bridge has sent these."""
    state = State(SETTINGS)
    state.start("live", resync=False)
    state.take(None, None, decode_body(msgspec.json.Encoder().encode_lines(list(_sendable(announced)))))
    return state.engine


def replayed_engine(path, controllers=True):
    simulation = Simulation(SETTINGS)
    Timeline(read_events([path], print, controllers=controllers)).play(simulation, print)
    return simulation.engine


def held_by(engine):
    return {
        "objects": sorted((type(each).__name__, key_of(each)) for each in engine.cluster.objects),
        "nodes": sorted(engine.cluster.nodes),
        "pods": sorted(engine.pods),
        "closing": engine.parts.intake.save(),
        "rejected": sorted(engine.parts.intake.rejected.by_key),
    }


def first_decisions(engine):
    decisions = engine.decide(engine.begin()).decisions
    return [(type(each).__name__, getattr(each, "message", "")) for each in decisions]


def unreadable(name, **fields):
    made = pod(name, cpu=1, **fields)
    made["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": SECRET}]
    made["spec"]["tolerations"] = 3
    return made


def job(cpu=1, labels=None, **spec):
    return manifest(
        "Job", "train", labels=labels, spec={"template": {"spec": pod("", cpu=cpu)["spec"]}} | spec
    )


def job_set(replicas=1, cpu=1, suspend=False):
    jobs = [{"name": "all", "replicas": replicas, "template": {"spec": job(cpu)["spec"]}}]
    spec = {"replicatedJobs": jobs, "suspend": suspend}
    return manifest("JobSet", "train", labels={QUEUE: "team"}, spec=spec) | JOB_SETS


def queues_file(text):
    metadata = {"name": "yunikorn-configs", "namespace": Settings().yunikorn.namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"queues.yaml": text}}


CLUSTER = [node("a", cpu=4), kueue_object("ResourceFlavor", "std"), *queue_objects("team", {"std": 4})]
WEB = pod("web", cpu=1)
# By the start of the warning.
CASES = {
    "Pod default/bad is invalid: spec.containers[0]": [pod("bad", cpu="lots", node="a")],
    "Pod default/bad is invalid: spec.tolerations": [unreadable("bad", node="a")],
    "Pod default/waits is invalid: spec.containers[0]": [pod("waits", cpu="lots")],
    "Pod default/waits is invalid: spec.tolerations": [unreadable("waits")],
    "Pod default/own is invalid: spec.containers[0]": [job(), pod("own", cpu="lots", owner="Job/train")],
    "Pod default/own is invalid: spec.tolerations": [job(), unreadable("own", owner="Job/train")],
    "Node b is invalid: status": [node("b", cpu="lots")],
    "ClusterQueue odd is invalid: spec.resourceGroups": queue_objects("odd", {"std": "lots"}),
    "ResourceFlavor odd is invalid: spec.nodeLabels": [kueue_object("ResourceFlavor", "odd", nodeLabels=3)],
    "Job default/train is invalid: spec.template": [job("lots", {QUEUE: "team"})],
    "JobSet default/train is invalid: spec.replicatedJobs": [
        job_set("many"),
        pod("own", owner="JobSet/train"),
    ],
    "ConfigMap yunikorn/yunikorn-configs is invalid: data": [queues_file("partitions: 3")],
}


def dumped(path, objects):
    """Returns the warnings."""
    listing, warnings = dump._Listing(), []
    asyncio.run(listing.take(decode_value([*CLUSTER, *objects, WEB])))
    save_lines(listing.lines(SETTINGS, warnings.append), path)
    return warnings


@pytest.fixture
def path(tmp_path):
    return tmp_path / "dump.jsonl"


@pytest.mark.parametrize("warning", CASES)
def test_a_replay_comes_to_the_state_of_a_daemon(path, warning):
    [said] = dumped(path, CASES[warning])
    live, replayed = live_engine(decode_value([*CLUSTER, *CASES[warning], WEB])), replayed_engine(path)
    assert held_by(replayed) == held_by(live)
    assert first_decisions(replayed) == first_decisions(live)
    assert said.startswith(warning)
    assert SECRET not in path.read_text()


@pytest.mark.parametrize("work", [job("lots"), job_set(cpu="lots"), job_set(cpu="lots", suspend=True)])
def test_a_job_whose_template_is_invalid_makes_no_pods(path, work):
    [said] = dumped(path, [work])
    assert "default/train is invalid: " in said
    assert held_by(replayed_engine(path)) == held_by(live_engine(decode_value([*CLUSTER, work, WEB])))


@pytest.mark.parametrize("bad", [pod("bad", cpu="lots", node="a"), unreadable("bad", node="a")])
def test_the_node_stays_closed_in_a_repack_an_export_and_an_override(path, replay, tmp_path, bad):
    dumped(path, [bad])
    replay(path, "--export", exported := tmp_path / "exported.jsonl")
    late = pod("late", cpu=1)
    outcomes = [
        {"type": "ADDED", "at": "2030-01-01T00:00:00Z", "object": late},
        {"type": "MODIFIED", "at": "2030-01-01T00:00:09Z", "object": bound(late, "a")},
    ]
    override = [path, outcomes, "--override", queue_objects("team", {"std": 8})]
    for arguments in [path, "--repack"], [exported], override:
        assert "ran a pod that could not be read" in "\n".join(replay(*arguments).lines)


def test_sending_a_dump_closes_the_nodes_too(path):
    dumped(path, [pod("bad", cpu="lots", node="a"), unreadable("worse", node="b")])
    assert held_by(live_engine(_events_in([path])))["closing"] == {"default/bad": "a", "default/worse": "b"}


def test_an_object_that_has_been_mended_in_the_file_counts(path):
    dumped(path, [pod("mended", cpu="lots")])
    path.write_text(path.read_text().replace("lots", "1"))
    assert "default/mended" in replayed_engine(path).pods


@pytest.mark.parametrize("bad", [pod("bad", cpu="lots"), unreadable("bad"), queues_file("partitions: 3")])
def test_an_invalid_object_with_no_mark_still_ends_the_replay(path, bad):
    save_lines([bad], path)
    with pytest.raises(ManifestError, match=r"dump\.jsonl:1: "):
        replayed_engine(path)


def test_an_override_closes_a_node_only_while_its_pod_is_invalid(replay):
    def at(second, change, made):
        return {"type": change, "at": f"2030-01-01T00:00:{second:02}Z", "object": made}

    bad, late = pod("bad", cpu="lots", node="a"), pod("late", cpu=1)
    day = [at(0, "ADDED", each) for each in (*CLUSTER, WEB)]
    day += [at(1, "MODIFIED", bound(WEB, "a")), at(10, "INVALID", bad), at(20, "ADDED", late)]
    day += [at(30, "DELETED", bad)]
    run = replay(day, "--override", queue_objects("team", {"std": 8}), "--output", "json")
    assert [each for each in run.outline if "Bind" in each] == ["00:00 Bind web a", "00:30 Bind late a"]
