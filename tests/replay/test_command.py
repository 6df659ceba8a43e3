import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from roadstead.replay.moments import spell_duration
from roadstead.testing import manifest, node, pod
from tests.support import workloads
from tests.support.audit import audit_replay
from tests.support.queues import QUEUE, kueue_object, queue_objects

EXAMPLES = Path(__file__).parents[2] / "examples"
JSON = ("--output", "json")


def at(second, manifest, change="ADDED"):
    return {"type": change, "at": f"2026-03-01T00:{second // 60:02}:{second % 60:02}Z", "object": manifest}


ONE_AFTER_ANOTHER = [at(0, node("a", cpu=1)), *(pod(f"job-{n}", cpu=1, runs=100) for n in (1, 2, 3))]


def test_all_events_of_an_instant_come_before_its_cycles(replay):
    events = [at(5, pod("gone", cpu=1)), pod("web", cpu=1), at(5, pod("gone"), "DELETED"), node("a", cpu=1)]
    assert replay(events, *JSON).outline == ["00:05 Bind web a"]


def test_untimed_events_at_the_start_are_scheduled_first(replay):
    events = [node("small", cpu=1), pod("web", cpu=1), at(5, node("large", cpu=8))]
    assert replay(events, *JSON).outline == ["00:05 Bind web small"]


def test_a_dump_is_replayed_at_the_time_of_its_newest_object(replay):
    events = [node("a"), pod("web", metadata={"creationTimestamp": "2031-05-06T07:08:09Z"})]
    assert replay(events, *JSON).decisions[0]["at"] == "2031-05-06T07:08:09Z"


def test_the_clock_never_goes_back(replay):
    run = replay([at(9, node("a")), at(3, pod("web"))], *JSON)
    assert run.outline == ["00:09 Bind web a"]
    assert "events-0.jsonl:2: `at` goes back" in run.err


def test_the_clock_jumps_to_each_pods_end(replay):
    binds = [line for line in replay(ONE_AFTER_ANOTHER, *JSON).outline if "Bind" in line]
    assert binds == ["00:00 Bind job-1 a", "01:40 Bind job-2 a", "03:20 Bind job-3 a"]


def test_a_job_runs_in_waves_until_it_is_complete(replay):
    job = manifest("Job", "job", spec={"parallelism": 2, "completions": 5, "template": pod("x", runs=60)})
    times = [line.split()[0] for line in replay([node("a"), job], *JSON).outline]
    assert times == ["00:00", "00:00", "01:00", "01:00", "02:00"]


@pytest.mark.parametrize(("version", "binds"), [("7", 2), (None, 0)], ids=["from a cluster", "by hand"])
def test_a_suspended_job_that_has_only_finished_pods_makes_the_rest(replay, version, binds):
    spec = {"suspend": True, "parallelism": 2, "completions": 3, "template": pod("t", cpu=1)}
    metadata = {"labels": {QUEUE: "team"}, "resourceVersion": version}
    job = manifest("Job", "job", metadata=metadata, spec=spec, status={"succeeded": 1})
    done = pod("done", node="a", owner="Job/job", status={"phase": "Succeeded"})
    cluster = [node("a", cpu=4), kueue_object("ResourceFlavor", "std"), *queue_objects("team", {"std": 4})]
    assert sum("Bind" in line for line in replay([*cluster, job, done], "--output", "json").outline) == binds


@pytest.mark.parametrize(
    ("until", "binds"), [("99.9", 1), ("1m40s", 2), ("2026-03-01T00:02:00Z", 2), ("1d", 4)]
)
def test_until_ends_the_run(replay, until, binds):
    run = replay([*ONE_AFTER_ANOTHER, at(600, pod("late"))], *JSON, "--until", until)
    assert sum("Bind" in line for line in run.outline) == binds


@pytest.mark.parametrize("nodes", [[], [node("a", cpu=1)]], ids=["error retries", "flushes"])
def test_a_pod_that_never_fits_does_not_keep_the_run_going(replay, nodes):
    assert replay([*nodes, pod("big", cpu=2)], *JSON).outline == ["00:00 Unschedulable big"]


@pytest.mark.parametrize("cycle_time", ["0", "1"])
@pytest.mark.parametrize("nodes", [[], [node("a", cpu=1)]], ids=["error retries", "flushes"])
def test_an_idle_millennium_takes_no_time(replay, nodes, cycle_time):
    late = at(0, node("b", cpu=2)) | {"at": "3026-03-01T00:00:00Z"}
    run = replay([at(0, pod("big", cpu=2)), *nodes, late], *JSON, "--cycle-time", cycle_time)
    assert (run.decisions[-1]["at"], run.decisions[-1]["node"]) == (late["at"], "b")


@pytest.mark.parametrize("start", ["0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"])
def test_times_at_the_ends_of_the_calendar_do_not_overflow(replay, start):
    victim = pod("low", cpu=1, node="a", terminationGracePeriodSeconds=10**17)
    events = [at(0, node("a", cpu=1)) | {"at": start}, victim, pod("high", cpu=1, priority=9)]
    assert "Evict" in [decision["type"] for decision in replay(events, *JSON).decisions]


@pytest.mark.parametrize(("cycle_time", "bound"), [("0", "00:05"), ("10", "00:10")])
def test_an_event_inside_a_cycle_is_replayed_at_its_finish(replay, tmp_path, cycle_time, bound):
    (tmp_path / "config.yaml").write_text("queue: {flushAfterSeconds: 0}")
    run = replay(EXAMPLES / "node-arrives.yaml", *JSON, "--cycle-time", cycle_time, "--config", "config.yaml")
    assert run.outline == ["00:00 Unschedulable web", f"{bound} Bind web large"]


def test_every_pending_pod_is_taken_whatever_its_scheduler(replay):
    assert replay([node("a"), pod("web", schedulerName="volcano")], *JSON).outline == ["00:00 Bind web a"]


def test_explain_adds_the_scores_of_feasible_nodes(replay):
    events = [node("a", cpu=4), node("b", cpu=8), node("tiny", cpu=1), pod("web", cpu=2)]
    [bind] = replay(events, *JSON, "--explain").decisions
    assert bind["scores"].keys() == {"a", "b"}
    assert "scores" not in replay(events, *JSON).decisions[0]
    assert "b (scores: b " in replay(events, "--explain").out


def test_the_summary_tells_what_happened(replay):
    lines = replay(EXAMPLES / "small-cluster.yaml").lines
    assert "default/train-00003 gpu-1" in lines
    assert "0/3 nodes are available: 1 node(s) had untolerated taint(s), 2 Insufficient cpu." in lines
    assert "nvidia.com/gpu 2 0.0% 75.0% 100.0%" in lines
    assert lines[-3:] == [
        "7 pods placed, 1 waiting, 0 evicted, over 20m.",
        "2 of 3 nodes in use at the end, and 3 at the peak.",
        "Placed pods waited 0s at the median, 10m at the 95th percentile, 10m at most.",
    ]


def test_names_cannot_drive_the_terminal(replay):
    run = replay([node("a\x1b[2J"), pod("web\x07"), pod("big\x1b[2J", cpu=9, priorityClassName="\x1b[2J")])
    assert "a\\x1b[2J" in run.out
    assert not {"\x1b", "\x07"} & set(run.out + run.err)


def test_absent_references_are_warned_of(replay):
    run = replay([node("a"), pod("web", priorityClassName="high"), pod("old", node="gone")], *JSON)
    assert "warning: PriorityClass high is referred to" in run.err
    assert "warning: Node gone is referred to" in run.err


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        ("cpu: 1500m", "cpu: lots", ":40: Pod web-00001: spec.containers[0].resources.requests"),
        ('"600"', "soon", ":49: Pod train-00001: metadata.annotations.roadstead/run-seconds: 'soon' is not"),
        ("effect: NoSchedule", "effect: Never", ":24: Node gpu-1: spec.taints[0].effect: 'Never' is not"),
    ],
)
def test_an_invalid_value_is_traced_to_its_line(replay, good, bad, message):
    run = replay("-", stdin=(EXAMPLES / "small-cluster.yaml").read_text().replace(good, bad))
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith(f"error: <stdin>{message}")


@pytest.mark.parametrize(
    "flags",
    [
        ("--until", "noon"),
        ("--until", "2020-01-01"),
        ("--cycle-time", "-1"),
        ("--cycle-time", "nan"),
        ("--policy", "absent"),
        ("--config", "absent.yaml"),
    ],
)
def test_a_bad_flag_is_named(replay, flags):
    run = replay([node("a")], *flags)
    assert run.status == 2
    assert flags[1] in run.err


def test_durations_are_spelled_in_their_two_largest_units():
    spelled = [spell_duration(ms) for ms in (0, 250, 60_000, 61_500, 9_000_000, 90_061_000)]
    assert spelled == ["0s", "0.25s", "1m", "1m1s", "2h30m", "1d1h"]


def test_the_same_input_gives_the_same_bytes_under_any_hash_seed():
    events = list(workloads.events("mixed", scale=0.03))
    command = [sys.executable, "-m", "roadstead", "replay", "-", *JSON]
    text = "\n".join(map(json.dumps, events)).encode()
    first, second = (
        subprocess.run(command, input=text, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True)
        for seed in "12"
    )
    assert first.stdout == second.stdout
    assert first.stderr.endswith(b"replayed 450 events: 300 Bind\n")
    assert audit_replay(events, map(json.loads, first.stdout.splitlines())).faults == []
