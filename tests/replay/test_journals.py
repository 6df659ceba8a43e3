"""Journals written by the real daemon's tasks, in virtual time, as input to replay."""

import asyncio
import json
from contextlib import asynccontextmanager, closing
from pathlib import Path

import msgspec
import pytest

from roadstead.bus import Route
from roadstead.journal import read_journal
from roadstead.journal.files import FileStore
from roadstead.settings import Settings
from roadstead.testing import node, pod
from tests.quota.test_invalid_owners import CLUSTER, ROOMY, job, job_set, pod_of
from tests.replay.test_invalid_objects import queues_file
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.stepper import deleted
from tests.support.virtual_time import run_virtually

JSON = ("--output", "json")
MARCH_FIRST = 1_772_323_200
SECRET = "hunter2-planted"


class Cluster:
    """An executor that confirms each Bind within a second."""

    def __init__(self):
        self.bus = ScriptedBus()
        self.pending = {}

    @asynccontextmanager
    async def scheduled(self, segment_bytes=2**20, **config):
        def wall_clock():
            return MARCH_FIRST + asyncio.get_running_loop().time()

        with closing(FileStore(Path("state"))) as store:
            store.segment_bytes = segment_bytes
            async with running(
                self.bus, msgspec.convert(config, Settings), store=store, wall_clock=wall_clock
            ):
                yield self

    async def at(self, second, *events):
        await asyncio.sleep(second - asyncio.get_running_loop().time())
        self.pending |= {each["metadata"]["name"]: each for each in events if each.get("kind") == "Pod"}
        await self.bus.send(*events)
        for bind in self.bus.published(type="Bind"):
            if manifest := self.pending.pop(bind["pod"].removeprefix("default/"), None):
                await self.bus.send(manifest | {"spec": manifest["spec"] | {"nodeName": bind["node"]}})


def nodes(names, cpu=4):
    return [node(name, cpu=cpu, memory=f"{cpu}Gi") for name in names]


def sized(name, cpu, **fields):
    return pod(name, cpu=cpu, memory=f"{cpu}Gi", **fields)


@pytest.fixture
def incident(replay):
    """Small pods are spread over both nodes, so a large one waits until one of them ends."""

    async def record():
        async with Cluster().scheduled() as cluster:
            await cluster.at(1, *nodes("ab"))
            await cluster.at(60, sized("small-1", 1), sized("small-2", 1))
            await cluster.at(120, sized("large", 4))
            await cluster.at(720, deleted(pod("small-2")))
            await cluster.at(1320, deleted(pod("large")))

    run_virtually(record())


def binds(run):
    return [line[:5] + line.partition("Bind")[2] for line in run.outline if "Bind" in line]


def test_a_journal_replays_as_it_happened(replay, incident):
    assert binds(replay("state", *JSON)) == ["01:00 small-1 a", "01:00 small-2 b", "11:59 large b"]
    assert replay("state").lines[-1] == "0 pods would have fared differently."


def test_another_policy_shows_what_would_have_differed(replay, incident):
    lines = replay("state", "--policy", "binpack").lines
    assert "Longest wait 10m 0s *" in lines
    assert "default/small-2 b a" in lines


def test_binpack_would_have_used_fewer_nodes(replay):
    async def record():
        async with Cluster().scheduled(profiles=[{"policy": "kubernetes"}]) as cluster:
            await cluster.at(1, *nodes("abcdefgh"))
            for index in range(12):
                await cluster.at(10 * (index + 1), sized(f"web-{index}", 1))

    run_virtually(record())
    lines = replay("state", "--policy", "binpack").lines
    assert {"Pods placed 12 12", "Nodes in use, peak 8 3 *"} <= set(lines)


def test_an_exported_incident_fails_its_expectation_until_the_configuration_is_mended(replay, incident):
    assert replay("state", "--since", "30", "--until", "5m", "--export", "incident.jsonl").status == 0
    wanted = [{"type": "Bind", "pod": f"default/{name}"} for name in ("small-1", "small-2", "large")]
    failed = replay("incident.jsonl", "--expect", wanted)
    assert failed.status == 1
    assert "default/large\n- Bind\n+ 2026-03-01T00:02:00" in failed.out

    Path("mended.yaml").write_text("profiles: [{policy: binpack}]")
    assert replay("incident.jsonl", "--expect", wanted, "--config", "mended.yaml").status == 0


def test_any_span_starts_from_the_state_at_that_time(replay):
    async def record():
        cluster = Cluster()
        async with cluster.scheduled(segment_bytes=1):
            await cluster.at(1, *nodes("a"))
            for index in range(1, 6):
                await cluster.at(60 * index, sized(f"web-{index}", 1))
        async with cluster.scheduled():
            await cluster.at(400, deleted(pod("web-1")))

    run_virtually(record())
    assert len(read_journal(Path("state"))) > 3

    def span(*flags):
        events = map(json.loads, replay("state", "--export", "-", *flags).out.splitlines())
        objects = ((each["at"][14:19], each["type"], each["object"]) for each in events)
        return [
            (*when, each["metadata"]["name"], each.get("spec", {}).get("nodeName")) for *when, each in objects
        ]

    assert span("--since", "2026-03-01T00:02:30Z", "--until", "1m") == [
        ("02:30", "ADDED", "a", None),
        ("02:30", "ADDED", "web-1", "a"),
        ("02:30", "ADDED", "web-2", "a"),
        ("03:00", "ADDED", "web-3", None),
    ]
    assert span("--since", "5m30s")[-2:] == [
        ("05:30", "ADDED", "web-5", None),
        ("06:40", "DELETED", "web-1", "a"),
    ]


def stand_by_during_the_second_run():
    """Makes the journal of three runs into that of a replica which led only in the first and the last."""
    _, missed, last = read_journal(Path("state"))
    last.steps_path.replace(missed.steps_path)
    last.snapshot_path.replace(missed.snapshot_path)


def test_what_another_replica_saw_is_caught_up_with(replay):
    async def record():
        cluster = Cluster()
        async with cluster.scheduled():
            await cluster.at(1, *nodes("ab"), sized("old", 4))
        async with cluster.scheduled():
            await cluster.at(60, deleted(pod("old")), *nodes("c"))
        async with cluster.scheduled():
            await cluster.at(120, sized("new", 4))

    run_virtually(record())
    stand_by_during_the_second_run()
    assert binds(replay("state", *JSON)) == ["00:01 old a", "02:00 new a"]
    assert "1 of 3 nodes in use at the end, and 1 at the peak." in replay("state").lines


def test_the_recorded_configuration_is_the_default(replay):
    async def record():
        async with Cluster().scheduled(profiles=[{"policy": "binpack", "schedulerName": "ours"}]) as cluster:
            await cluster.at(1, *nodes("ab"), sized("x", 1), sized("y", 1, schedulerName="ours"))
            await cluster.at(9, sized("foreign", 1, schedulerName="theirs"))

    run_virtually(record())
    assert binds(replay("state", *JSON)) == ["00:01 x a", "00:01 y a"]
    assert binds(replay("state", *JSON, "--policy", "kubernetes")) == ["00:01 x a", "00:01 y b"]


def test_an_eviction_that_another_policy_avoids_leaves_no_trace(replay):
    low = {"owner": "ReplicaSet/low", "priority": 1}

    async def record():
        async with Cluster().scheduled() as cluster:
            await cluster.at(1, *nodes("ab"), sized("low-1", 1, **low), sized("low-2", 1, **low))
            await cluster.at(60, sized("high", 4, priority=9))
            [evict] = cluster.bus.published(type="Evict")
            await cluster.at(61, sized("low-3", 1, **low))
            await cluster.at(90, deleted(pod(evict["pod"])))

    run_virtually(record())
    assert "Evictions 1 1" in replay("state").lines
    assert {"Evictions 1 0 *", "Pods placed 4 3 *"} <= set(replay("state", "--policy", "binpack").lines)


def test_a_refused_bind_is_not_counted_as_placed(replay):
    async def record():
        async with Cluster().scheduled() as cluster:
            await cluster.bus.send(*nodes("a"), sized("web", 1))
            [bind] = cluster.bus.published(type="Bind")
            await cluster.at(30, {"type": "REFUSED", "epoch": bind["epoch"], "seq": bind["seq"]})
            await asyncio.sleep(5)
            assert len(cluster.bus.published(type="Bind")) == 2

    run_virtually(record())
    assert "Pods placed 1 1" in replay("state").lines


def test_a_planted_secret_reaches_no_journal_export_log_or_rejected_message(replay, capfd, caplog):
    container = {"env": [{"name": "KEY", "value": SECRET}], "command": [SECRET], "args": [SECRET]}
    applied = {"kubectl.kubernetes.io/last-applied-configuration": SECRET}
    planted = {"annotations": applied, "spec": {"containers": [container]}}
    controllers = [
        {
            "kind": kind,
            "metadata": {"name": "c", "annotations": applied},
            "spec": {"template": pod("t", **planted)},
        }
        for kind in ("Job", "Deployment", "ReplicaSet", "StatefulSet")
    ]
    cluster = Cluster()

    async def record():
        async with cluster.scheduled(segment_bytes=1):
            await cluster.at(1, *nodes("a"), pod("good", **planted), *controllers)
            await cluster.at(
                5, pod("mistyped", priority="high", **planted), pod("invalid", cpu="x", **planted)
            )
            await cluster.at(9, {"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"key": SECRET}})
            cluster.bus.queues[Route.EVENTS].put(json.dumps(pod("cut", **planted))[:-9].encode(), None)
            await asyncio.sleep(1)

    run_virtually(record())
    rejected = cluster.bus.published(Route.REJECTED)
    segments = read_journal(Path("state"))
    stored = [(each.checkpoint(), list(each.steps()), each.steps_path.read_bytes()) for each in segments]
    export, log = replay("state", "--export", "-").out, "".join(capfd.readouterr()) + caplog.text
    assert len(rejected) == 3
    assert "good" in export
    assert "rejected" in log
    for place in (rejected, stored, export, log):
        assert SECRET not in repr(place)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "1d"], "the journal ends at 2026-03-01T00:22"),
        (["--since", "5m", "--until", "2026-03-01T00:01:00Z"], "--until is before the start"),
        ([[node("extra")]], "a journal is replayed alone"),
    ],
)
def test_an_impossible_request_is_refused(replay, incident, arguments, cause):
    run = replay("state", *arguments)
    assert run.status == 2
    assert cause in run.err


def test_a_damaged_journal_is_named(replay, incident):
    path = read_journal(Path("state"))[0].steps_path
    path.write_bytes(path.read_bytes().replace(b"small-1", b"small-X", 1))
    run = replay("state")
    assert run.status == 2
    assert f"{path}: damaged at byte" in run.err


@pytest.mark.parametrize("bad", [pod("bad", cpu="lots", node="a"), pod("bad", containers="?", node="a")])
@pytest.mark.parametrize("cure", [deleted(pod("bad")), pod("bad", node="a")])
@pytest.mark.parametrize("earlier", [[], [pod("bad", node="a")]])
def test_a_node_is_closed_for_as_long_as_it_ran_an_unreadable_pod(replay, bad, cure, earlier):
    async def record():
        cluster = Cluster()
        async with cluster.scheduled():
            await cluster.at(1, *nodes("a"), sized("early", 1), *earlier)
            await cluster.at(30, {"type": "MODIFIED", "object": bad})
        async with cluster.scheduled():
            await cluster.at(120, sized("late", 1))
            await cluster.at(300, cure)

    run_virtually(record())
    replay("state", "--export", "day.jsonl")
    for arguments in ["state"], ["day.jsonl"]:
        assert [each[:4] + each[5:] for each in binds(replay(*arguments, *JSON))] == [
            "00:0 early a",
            "05:0 late a",
        ]
    # Only the second run's snapshot tells of the pod.
    assert binds(replay("state", "--since", "100s", *JSON)) == ["05:00 late a"]


@pytest.mark.parametrize("is_closed", [True, False])
def test_the_nodes_that_another_replica_closed_or_opened_are_caught_up_with(replay, is_closed):
    bad = {"type": "ADDED", "object": pod("bad", containers="?", node="a")}

    async def record():
        cluster = Cluster()
        async with cluster.scheduled():
            await cluster.at(1, *nodes("a"), *([] if is_closed else [bad]))
        async with cluster.scheduled():
            await cluster.at(60, bad if is_closed else deleted(pod("bad")))
        async with cluster.scheduled():
            await cluster.at(120, sized("new", 1))

    run_virtually(record())
    stand_by_during_the_second_run()
    assert binds(replay("state", *JSON)) == ([] if is_closed else ["02:00 new a"])


HELD = {
    "Job": [job("lots"), pod_of(job())],
    "unreadable Job": [job(parallelism="many"), pod_of(job())],
    "JobSet": [job_set("many"), pod_of(job_set())],
    "JobSet that was valid": [*CLUSTER, job_set(), job_set("many"), pod_of(job_set())],
    "queues.yaml": [queues_file("partitions: 3"), pod("p", labels={"applicationId": "x", "queue": "root.a"})],
}


@pytest.mark.parametrize("case", HELD)
def test_the_pods_that_an_invalid_object_held_back_wait_in_the_replay_too(replay, case):
    async def record():
        async with Cluster().scheduled() as cluster:
            await cluster.at(1, *CLUSTER)
            await cluster.at(30, *HELD[case])
            await cluster.at(60, *ROOMY)
            await cluster.at(120, pod("other"))
            return [each["pod"] for each in cluster.bus.published(type="Bind")]

    recorded = run_virtually(record())
    assert "default/p" not in recorded
    replay("state", "--export", "day.jsonl")
    for arguments in ["state"], ["state", "--since", "100s"], ["day.jsonl"]:
        decisions = replay(*arguments, *JSON).decisions
        assert [each["pod"] for each in decisions if each["type"] == "Bind"] == recorded
        assert "Admit" not in [each["type"] for each in decisions]
