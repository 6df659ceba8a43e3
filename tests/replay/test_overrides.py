"""`--override`: what another quota would have done."""

import json
import random
import shutil
from pathlib import Path

import pytest
import yaml

from roadstead.testing import manifest, node, pod
from tests.replay.recorded_day import job, record
from tests.support.queues import QUEUE, kueue_object, queue_objects
from tests.support.stepper import deleted

EXAMPLES = Path(__file__).parents[2] / "examples"
FLAVOR = kueue_object("ResourceFlavor", "std")
SUMMARY = ("--output", "json-summary")
RECORDINGS = pytest.mark.parametrize("source", ["state", "day.jsonl"])


def quota(cpus, **spec):
    return queue_objects("team", {"std": cpus}, **spec)[:1]


def cluster(cpus, **spec):
    return [node("a", cpu=16), FLAVOR, *queue_objects("team", {"std": cpus}, **spec)]


def queued(name, **fields):
    return pod(name, cpu=2, labels={QUEUE: "team"}, **fields)


def at(second, event):
    event = event if "type" in event else {"type": "ADDED", "object": event}
    return event | {"at": f"2026-03-01T00:{second // 60:02}:{second % 60:02}Z"}


def starts(run):
    """Each pod's Bind, to the second."""
    binds = (each for each in run.decisions if each["type"] == "Bind")
    seconds = {each["pod"]: 60 * int(each["at"][14:16]) + float(each["at"][17:-1]) for each in binds}
    return {name.removeprefix("default/"): round(second) for name, second in seconds.items()}


def starts_under(replay, source, *objects):
    return starts(replay(source, "--override", list(objects), "--output", "json"))


def figures(run, *names, queue="team"):
    """For each run, these figures of the queue."""
    [summary] = run.decisions
    rows = [next(one for one in each["queues"] if one["queue"] == queue) for each in summary["runs"]]
    return [tuple(round(row[name], 0 if "Seconds" in name else 2) for name in names) for row in rows]


THREE_PODS = [at(0, each) for each in (*cluster(2), *(queued(f"p{n}", runs=600) for n in range(3)))]


# Files


def test_the_two_runs_are_compared_by_queue_and_by_pod(replay):
    lines = replay(THREE_PODS, "--override", quota(4)).lines
    assert "ClusterQueue team replaced" in lines
    assert "By queue (kubernetes -> kubernetes + events-2.jsonl)" in lines
    assert "team 3 0 0 10m -> 0s 20m -> 10m 0.0 1.0" in lines
    assert "default/p2 -10m waited 20m, on a waited 10m, on a" in lines


def test_the_summary_in_json(replay):
    [summary] = replay(THREE_PODS, "--override", quota(0), *SUMMARY).decisions
    assert summary["overrides"] == [{"kind": "ClusterQueue", "name": "team", "effect": "replaced"}]
    assert summary["runs"][1] == {
        "name": "kubernetes + events-2.jsonl",
        "start": "2026-03-01T00:00:00Z",
        "end": "2026-03-01T00:30:00Z",
        "podsPlaced": 0,
        "podsWaiting": 3,
        "podsEvicted": 0,
        "suspendedJobsWaiting": 0,
        "medianWaitSeconds": 0,
        "p95WaitSeconds": 0,
        "longestWaitSeconds": 0,
        "nodesInUse": {"end": 0, "mean": 0, "peak": 0},
        "queues": [
            {
                "queue": "team",
                "admitted": 0,
                "stillWaiting": 3,
                "podsEvicted": 0,
                "gpuHours": 0,
                "cpuHours": 0,
            }
            | {"medianWaitSeconds": 1800, "p95WaitSeconds": 1800, "longestWaitSeconds": 1800}
        ],
    }
    assert summary["pods"][0] == {
        "pod": "default/p0",
        "waitChangeSeconds": 1800,
        "before": {"outcome": "placed", "node": "a", "waitSeconds": 0},
        "after": {"outcome": "waiting", "node": None, "waitSeconds": 1800},
    }


RELIST = {
    "type": "RELIST",
    "id": "r",
    "source": "bridge",
    "kinds": ["ClusterQueue"],
    "exclusive": ["ClusterQueue"],
}


@pytest.mark.parametrize(
    "later",
    [
        quota(0),
        [deleted(*quota(2))],
        [RELIST, {"type": "SYNCED", "id": "r"}],
        [RELIST, {"type": "ADDED", "source": "bridge", "object": quota(2)[0]}, {"type": "SYNCED", "id": "r"}],
    ],
    ids=["update", "deletion", "sweep", "relist"],
)
def test_nothing_in_the_input_undoes_an_override(replay, later):
    # The pods have no time of their own, and so come with the event before them.
    events = [*(at(0, each) for each in cluster(2)), at(60, later[0]), *later[1:], queued("x"), queued("y")]
    [got] = quota(4)
    got["metadata"] |= {"uid": "another", "resourceVersion": "1", "creationTimestamp": "2031-01-01T00:00:00Z"}
    assert starts_under(replay, events, got) == {"x": 60, "y": 60}


def test_an_object_can_be_added_or_kept_away(replay):
    lender = queue_objects("idle", {"std": 4}, cohortName="all")[0]
    assert starts_under(replay, THREE_PODS, *quota(2, cohortName="all"), lender) == dict.fromkeys(
        ["p0", "p1", "p2"], 0
    )
    lines = replay(THREE_PODS, "--override", [lender, deleted(node("a"))]).lines
    assert {"ClusterQueue idle added", "Node a removed", "Pods placed 3 0 *"} <= set(lines)


def test_an_export_has_the_overrides(replay):
    assert replay(THREE_PODS, "--override", quota(4), "--export", "new.jsonl").status == 0
    assert starts(replay("new.jsonl", "--output", "json")) == {"p0": 0, "p1": 0, "p2": 600}


@pytest.mark.parametrize("form", ["bare", "ConfigMap", "ConfigMap without a namespace"])
def test_yunikorns_queues_are_overridden(replay, form):
    config_map = next(yaml.safe_load_all((EXAMPLES / "yunikorn.yaml").read_text()))
    queues = config_map["data"]["queues.yaml"] = config_map["data"]["queues.yaml"].replace(
        "vcore: 2", "vcore: 1"
    )
    if "without" in form:
        del config_map["metadata"]["namespace"]
    Path("new.yaml").write_text(queues if form == "bare" else yaml.dump(config_map))
    run = replay(EXAMPLES / "yunikorn.yaml", "--override", "new.yaml", *SUMMARY)
    assert figures(run, "admitted", "podsEvicted", queue="root.shop") == [(2, 1), (1, 0)]


@pytest.mark.parametrize(
    ("objects", "flags", "cause"),
    [
        ([queued("extra")], [], ":1: Pod extra: work cannot be overridden"),
        ([at(5, *quota(4))], [], ":1: an override is an object or its deletion, with no time"),
        ([manifest("Secret", "s")], [], "holds no object that scheduling reads"),
        (quota("lots"), [], ":1: ClusterQueue team: spec.resourceGroups[0]"),
        (quota(4), ["--quota", "external"], "add --quota builtin"),
        (
            [manifest("ConfigMap", "shop/yunikorn-configs")],
            [],
            "only the ConfigMaps in the namespace yunikorn",
        ),
        ([{"partitions": [{"queues": [{"name": "root", "oops": 1}]}]}], [], "oops"),
    ],
)
def test_a_useless_override_is_refused(replay, objects, flags, cause):
    run = replay(THREE_PODS, "--override", objects, *flags)
    assert (run.status, run.out) == (2, "")
    assert "error: events-2.jsonl" in run.err
    assert cause in run.err


def test_an_override_that_changes_nothing_is_warned_of(replay):
    assert "--override changes nothing" in replay(THREE_PODS, "--override", quota(2)).err


DAY = [*THREE_PODS, at(900, queued("late", runs=60))]


@pytest.mark.parametrize(
    ("arguments", "file"),
    [([DAY, quota(4)], 1), ([DAY, quota(4), "--until", "60"], 1), ([quota(4), DAY], 0)],
    ids=["after", "beyond the end", "before"],
)
def test_a_quota_that_is_only_named_beside_a_day_gets_the_flag_to_use(replay, arguments, file):
    run = replay(*arguments)
    assert run.status == 0
    assert run.err.endswith(f"give it as --override events-{file}.jsonl\n")


@pytest.mark.parametrize(
    "files",
    [[THREE_PODS, quota(4)], [cluster(2), DAY[4:]], [DAY, [at(300, *quota(4))]], [DAY, [node("b")]]],
    ids=["at the start", "a starting state", "with a time", "no quota"],
)
def test_other_uses_of_several_files_get_no_warning(replay, files):
    assert replay(*files).err == ""


def test_pods_behind_a_strict_queues_head_are_told_of_quota(replay):
    lines = replay([*cluster(2, queueingStrategy="StrictFIFO"), *map(queued, "wxyz")]).lines
    reason = lines[lines.index("default/y, default/z") + 1]
    assert reason.startswith("behind default/x in the StrictFIFO queue team: quota is short: cpu")


def test_a_gated_pod_in_a_stopped_queue_is_told_of_the_queue(replay):
    gates = [{"name": "kueue.x-k8s.io/admission"}]
    run = replay([*cluster(2, stopPolicy="Hold"), queued("x", schedulingGates=gates), queued("y")])
    assert run.lines[:3] == ["Waiting", "default/x, default/y", "ClusterQueue 'team' is stopped (Hold)"]


# Recordings


@RECORDINGS
def test_jobs_start_when_the_new_quota_lets_them_and_run_as_long_as_they_did(replay, source):
    jobs = [job("a", [600]), job("b", [100, -20, 300]), job("c", [50])]
    record({1: cluster(2), 60: jobs, 300: quota(2, queueingStrategy="StrictFIFO")}, until=1200)
    assert starts_under(replay, source, *quota(4)) == {
        "a-1": 60,
        "b-1": 60,
        "b-2": 160,
        "b-3": 180,
        "c-1": 480,
    }
    run = replay(source, "--override", quota(4), *SUMMARY)
    hours = round(2 * (600 + 420 + 50) / 3600, 2)
    assert figures(run, "admitted", "longestWaitSeconds", "cpuHours") == [(3, 1020, hours), (3, 420, hours)]


@RECORDINGS
def test_a_job_that_starts_later_outlives_its_recorded_end(replay, source):
    script = {1: cluster(8), 60: [job("a", [600]), job("b", [100, 200, 30], cpu=1, parallelism=2)]}
    # A second job takes the name of the first, which is long gone in the recording.
    record(script | {400: [job("b", [70])], 500: [queued("lone") | {"runs": 10}]}, until=1200)
    expected = {"a-1": 60, "b-1": 660, "b-2": 660, "b-3": 760, "b-4": 860, "lone": 930}
    assert starts_under(replay, source, *quota(2)) == expected


@RECORDINGS
def test_a_job_that_never_started_runs_to_the_end_with_a_warning(replay, source):
    record({1: cluster(2), 2: [job("first", [1])], 60: [job("wide", [1, 1], parallelism=2)]}, until=1860)
    run = replay(source, "--override", quota(4))
    assert {"team 1 -> 2 1 -> 0 0 0s 30m -> 0s 0.0 0.0 -> 2.0", "Suspended jobs left waiting 1 0 *"} <= set(
        run.lines
    )
    assert "default/wide-00001 -30m still waiting after 30m waited 0s, on a" in run.lines
    assert "no run time for default/wide-00001, default/wide-00002" in run.err


@RECORDINGS
def test_a_job_that_was_cancelled_while_it_waited_goes_at_the_same_time(replay, source):
    script = {1: cluster(2), 60: [job("big", [1], cpu=4)], 120: [job("next", [100], cpu=2)]}
    record(script | {300: [deleted(job("big", []))]}, until=900)
    assert starts_under(replay, source, *quota(4)) == {"big-00001": 60, "next-1": 300}


PREEMPTING = {"preemption": {"withinClusterQueue": "LowerPriority"}}
LOW_THEN_HIGH = {60: [job("low", [600])], 120: [job("high", [100], priority=9)]}


@RECORDINGS
def test_a_job_that_the_new_quota_spares_runs_once(replay, source):
    record({1: cluster(2, **PREEMPTING)} | LOW_THEN_HIGH, until=1200)
    run = replay(source, "--override", quota(4, **PREEMPTING), *SUMMARY)
    assert figures(run, "podsEvicted", "cpuHours") == [(1, round(760 / 1800, 2)), (0, round(700 / 1800, 2))]


@pytest.mark.parametrize("since", ["0", "90"], ids=["admitted in the span", "running at its start"])
def test_a_job_that_only_the_new_quota_evicts_is_suspended_and_starts_again(replay, since):
    record({1: cluster(4, **PREEMPTING)} | LOW_THEN_HIGH | {130: [job("last", [5], priority=-1)]}, until=1200)
    started = starts(replay("state", "--since", since, "--override", quota(2, **PREEMPTING), "-o", "json"))
    assert started.items() >= {"high-1": 120, "low-1-r1": 220, "last-1": 820}.items()


@pytest.mark.parametrize(("old", "new", "last_start"), [(4, 6, 60), (6, 4, 160)])
def test_a_job_that_may_start_in_part_gets_as_many_pods_as_the_new_quota_has(replay, old, new, last_start):
    wide = job("wide", [100, 200, 50], parallelism=3)
    wide["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": "1"}
    record({1: cluster(old), 60: [wide]}, until=400)
    assert starts_under(replay, "state", *quota(new)) == {"wide-1": 60, "wide-2": 60, "wide-3": last_start}


def test_a_job_that_was_suspended_by_hand_runs_as_long_as_it_had(replay):
    record(
        {1: cluster(4), 60: [job("held", [600])], 70: [job("next", [9])], 160: [{"suspend": "held"}]},
        until=300,
    )
    assert starts_under(replay, "state", *quota(2)) == {"held-1": 60, "next-1": 160}


def random_day(rng):
    def runs():
        return [rng.choice([1, 1, 1, -1]) * rng.randrange(30, 600) for _ in range(rng.randrange(3))] + [77]

    return {
        second: [
            job(f"j{second}", runs(), cpu=rng.randint(1, 2), parallelism=rng.randint(1, 2), priority=rank)
        ]
        for second, rank in zip(rng.sample(range(10, 1500, 7), 8), rng.sample(range(8), 8), strict=True)
    }


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 26))])
def test_the_answer_is_what_really_happens_under_the_other_quota(replay, seed):
    rng = random.Random(seed)
    day, (old, new) = random_day(rng), rng.sample([4, 6, 9], 2)
    rules = PREEMPTING if seed % 2 else {}
    names = "admitted", "podsEvicted", "medianWaitSeconds", "longestWaitSeconds", "cpuHours"
    record({1: cluster(new, **rules)} | day, until=4000)
    truth = figures(replay("state", *SUMMARY), *names)[0]
    shutil.rmtree("state")
    record({1: cluster(old, **rules)} | day, until=4000)
    for source in ("state", "day.jsonl"):
        answer = figures(replay(source, "--override", quota(new, **rules), *SUMMARY), *names)[1]
        assert answer == pytest.approx(truth, rel=0.01)


def test_a_job_is_not_held_to_the_flavor_that_it_got(replay):
    nodes = [node(name, cpu=4, labels={"pool": name}) for name in ("old", "new")]
    flavors = [kueue_object("ResourceFlavor", name, nodeLabels={"pool": name}) for name in ("old", "new")]
    # It is resumed to ask for nodes, with the selector of its flavor.
    record({1: [*flavors, *queue_objects("team", {"old": 2})], 60: [job("a", [60])], 70: nodes}, until=300)
    assert '"nodeSelector": {"pool": "old"}' in Path("day.jsonl").read_text()
    lines = replay("state", "--override", queue_objects("team", {"new": 2})).lines
    assert "default/a-1 old new" in lines


def test_a_journal_of_jobs_and_its_export_replay_as_it_happened(replay):
    jobs = [job("a", [600]), job("b", [100, -20, 300, 40], cpu=1, parallelism=2), job("never", [1], cpu=3)]
    record({1: cluster(2), 60: jobs}, until=1200)
    run = replay("state", *SUMMARY)
    assert run.decisions[0]["pods"] == []
    recorded, replayed = figures(run, "admitted", "stillWaiting", "medianWaitSeconds", "cpuHours")
    assert recorded == replayed == (2, 1, 320, round(1660 / 3600, 2))
    assert "Job default/never" in replay("state").lines
    assert replay("state", "--export", "export.jsonl").status == 0
    assert starts(replay("export.jsonl", "-o", "json")) == starts(replay("state", "-o", "json"))


def test_a_recorded_update_does_not_bring_back_a_pod_that_ended_earlier(replay):
    bound = queued("second", node="a")
    events = [*(at(0, each) for each in (*cluster(2), queued("first"), queued("second")))]
    events += [at(1, queued("first", node="a")), at(600, deleted(pod("first"))), at(600, bound)]
    events += [at(650, queued("second", node="a", annotations={"note": "x"})), at(700, deleted(bound))]
    run = replay(events, "--override", quota(4), "--output", "json")
    assert [line for line in run.outline if "Bind" in line] == ["00:00 Bind first a", "00:00 Bind second a"]


def test_a_job_set_makes_its_later_stage_as_long_after_its_start(replay):
    def job_set(suspend, **status):
        stages = [
            {"name": name, "template": {"spec": {"template": pod("t", cpu=1)}}}
            for name in ("prepare", "train")
        ]
        spec = {"suspend": suspend, "replicatedJobs": stages}
        made = manifest("JobSet", "set", labels={QUEUE: "team"}, spec=spec, status=status)
        return made | {"apiVersion": "jobset.x-k8s.io/v1alpha2"}

    def stage(name, first, last):
        labels = {"jobset.sigs.k8s.io/jobset-name": "set", "jobset.sigs.k8s.io/replicatedjob-name": name}
        fields = {"cpu": 1, "labels": labels, "owner": f"Job/set-{name}"}
        done = pod(name, node="a", status={"phase": "Succeeded"}, **fields)
        return [at(first, pod(name, **fields)), at(first, pod(name, node="a", **fields)), at(last, done)]

    events = [*(at(0, each) for each in (*cluster(0), job_set(True), queued("next"))), at(600, *quota(2))]
    events += [at(600, job_set(False)), *stage("prepare", 600, 660), *stage("train", 670, 900)]
    events += [at(900, job_set(False, conditions=[{"type": "Completed", "status": "True"}]))]
    assert starts_under(replay, events, *quota(2)) == {"prepare": 0, "train": 70, "next": 300}


def test_a_workloads_recorded_admission_gives_it_no_quota(replay):
    sets = [{"name": "main", "count": 1, "template": pod("t", cpu=2)}]
    workload = kueue_object("Workload", "w", queueName="team", podSets=sets)
    admission = {"clusterQueue": "team", "podSetAssignments": [{"name": "main", "flavors": {"cpu": "std"}}]}
    member = {"cpu": 2, "annotations": {"kueue.x-k8s.io/workload": "w"}}
    events = [
        *(at(0, each) for each in (*cluster(2), workload)),
        at(5, workload | {"status": {"admission": admission}}),
    ]
    events += [at(6, pod("m", **member)), at(7, pod("m", node="a", **member))]
    assert starts_under(replay, events, *quota(1)) == {}


def test_a_journal_of_format_1_takes_overrides(replay):
    def placed_under(journal, override):
        run = replay(journal, "--override", override, *SUMMARY)
        return {
            each["pod"]
            for each in run.decisions[0]["pods"]
            if (each["after"] or {}).get("outcome") == "placed"
        }

    stored = Path(__file__).parents[1] / "journal/format-1"
    events = [
        json.loads(line)["object"] for line in replay(stored / "kueue", "--export", "-").out.splitlines()
    ]
    queue = next(
        each for each in events if each["kind"] == "ClusterQueue" and each["metadata"]["name"] == "bind-late"
    )
    queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"] = 100
    assert "default/bind-late.next" in placed_under(stored / "kueue", [queue])
    Path("queues.yaml").write_text("partitions: [{queues: [{name: root, queues: [{name: capped-late}]}]}]")
    assert "default/capped-late.next" in placed_under(stored / "yunikorn", "queues.yaml")


def test_a_journal_with_a_further_file_says_what_to_type(replay):
    record({1: cluster(2)})
    assert "give --override events-1.jsonl" in replay("state", quota(4)).err
