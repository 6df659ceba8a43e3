"""Hours by queue and namespace, and sharing by past usage."""

import csv
import io
import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from roadstead.explain.usage import usage_table
from roadstead.testing import Scenario, manifest, node, pod
from roadstead_schemas.decisions import Bind
from tests.backfill.building import admitted, cluster, engine_of, job
from tests.support.daemons import roadstead
from tests.support.queues import QUEUE, kueue_object

HOUR, DAY = 3600, 86_400
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def one_queue(config, **local):
    scenario = cluster(2, {"shared": (2, BY_USAGE)}, config)
    for team in ("red", "blue"):
        scenario.add(kueue_object("LocalQueue", team, clusterQueue="shared", **local.get(team, {})))
    return scenario


def a_cohort(config):
    return cluster(
        2, {"pool": (2, cohort := {"cohortName": "all"}), "red": (0, cohort), "blue": (0, cohort)}, config
    )


def after_reds_day(scenario, *, pause=HOUR):
    """Who is admitted, in order, when red has queued three jobs just before blue."""
    scenario.add(job("yesterday", "red", 2, runs=DAY))
    scenario.run(DAY + pause)
    scenario.restart()
    scenario.add(pod("plug", cpu=2, node="n0", runs=10))
    for team in ("red", "blue"):
        scenario.add(*(job(f"{team}-{n}", team, 2, runs=HOUR) for n in range(3)))
        scenario.run(1)
    return "".join(name[0] for name in admitted(scenario.run(DAY)))


@pytest.mark.parametrize(
    ("make", "quota", "expected"),
    [
        (one_queue, {"admissionFairSharing": {"usageHalfLifeSeconds": DAY}}, "bbbrrr"),
        (one_queue, {"admissionFairSharing": {"usageHalfLifeSeconds": 60}}, "brbrbr"),
        (one_queue, {"admissionFairSharing": {"resourceWeights": {"cpu": 0}}}, "rrrbbb"),
        (a_cohort, {"admissionFairSharing": {"betweenQueues": True}}, "bbbrrr"),
        (a_cohort, {"admissionFairSharing": {"betweenQueues": True}, "fairSharing": {}}, "bbbrrr"),
        (a_cohort, {"admissionFairSharing": {}}, "rrrbbb"),
    ],
)
def test_a_team_that_had_the_cluster_yesterday_yields(make, quota, expected):
    assert after_reds_day(make({"quota": quota})) == expected


def test_a_weight_counts_and_a_queue_that_asks_in_vain_is_named():
    heavy = one_queue({"quota": {"admissionFairSharing": {}}}, red={"fairSharing": {"weight": 1000}})
    assert after_reds_day(heavy) == "brrrbb"
    with pytest.warns(UserWarning, match="ClusterQueue 'shared'.*admissionFairSharing"):
        assert after_reds_day(one_queue({})) == "rrrbbb"


def test_equal_teams_alternate_within_one_cycle():
    scenario = one_queue({"quota": {"admissionFairSharing": {}}})
    scenario.add(*(job(f"{team}-{n}", team) for team in ("red", "blue") for n in range(2)))
    assert sorted(admitted(scenario.run())) == ["blue-0", "red-0"]


def test_a_heavy_users_reservation_yields_to_a_light_user():
    scenario = one_queue({"quota": {"admissionFairSharing": {}}})
    scenario.add(job("first", "red", runs=DAY, limit=DAY))
    scenario.run(1)
    scenario.add(job("wide", "red", 2))
    scenario.run(1)
    scenario.add(job("later", "red", runs=600, limit=600))
    scenario.run(HOUR)
    assert scenario.metric("roadstead_advance_reservations") == 1
    scenario.add(job("red-long", "red", limit=2 * DAY), job("blue-long", "blue", limit=2 * DAY))
    assert admitted(scenario.run(1)) == ["blue-long"]


def test_yunikorns_siblings_can_go_by_past_usage():
    queues = "partitions: [{name: default, queues: [{name: root, queues: [{name: a}, {name: b}]}]}]"
    scenario = Scenario(
        {"yunikorn": {"queues": queues}, "quota": {"admissionFairSharing": {"betweenQueues": True}}}
    )
    scenario.add(node("n0", cpu=1), pod("yesterday", cpu=1, runs=DAY, labels={"queue": "root.a"}))
    scenario.run(DAY + 1)
    scenario.add(
        *(
            pod(f"{team}-{n}", cpu=1, runs=HOUR, labels={"queue": f"root.{team}"})
            for team in "ab"
            for n in (0, 1)
        )
    )
    assert admitted(scenario.run(DAY)) == ["b-0", "b-1", "a-0", "a-1"]


def test_hours_outlast_a_restart_and_follow_a_queue_that_comes_late():
    scenario = Scenario()
    scenario.add(
        node("n0", cpu=8, gpus=2), pod("lab/train", cpu=2, gpus=1, node="n0", labels={QUEUE: "main"})
    )
    scenario.add(kueue_object("ClusterQueue", "research"))
    scenario.add(manifest("LocalQueue", "lab/main", spec={"clusterQueue": "research"}))
    scenario.run(HOUR)
    scenario.restart()
    scenario.run(HOUR)
    scenario.delete("Pod", "lab/train")
    scenario.run(HOUR)
    assert scenario.metric("roadstead_gpu_seconds_total", queue="research", namespace="lab") == 2 * HOUR
    assert scenario.metric("roadstead_cpu_seconds_total") == 4 * HOUR


def test_the_table_equals_an_independent_count(tmp_path):
    rng, pods = random.Random(0), {}
    events = [{"type": "ADDED", "at": NEW_YEAR.isoformat(), "object": node("n0", cpu=16, gpus=4)}]
    queues = "partitions: [{name: default, queues: [{name: root, queues: [{name: a}, {name: b}]}]}]"
    for index in range(60):
        key, queue = f"{rng.choice(['lab', 'web'])}/p{index}", rng.choice(["root.a", "root.b"])
        cpu, gpus, runs = rng.choice([0.5, 3]), rng.choice([0, 0.25, 2]), rng.randrange(60, DAY)
        pods[key] = queue, cpu, gpus, runs
        asks = {"gpus": gpus} if gpus == 2 else {"annotations": {"gpu-fraction": str(gpus)}} if gpus else {}
        made = pod(key, cpu=cpu, runs=runs, labels={"queue": queue}, **asks)
        events.append(
            {"type": "ADDED", "at": (NEW_YEAR + timedelta(hours=index)).isoformat(), "object": made}
        )
    (path := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    (config := tmp_path / "config.yaml").write_text(json.dumps({"yunikorn": {"queues": queues}}))

    scenario, expected = Scenario(config), Counter()
    scenario.load(path)
    scenario.run(30 * DAY)
    first, last = NEW_YEAR + timedelta(days=1), NEW_YEAR + timedelta(days=3)
    for bind in (one for one in scenario.decisions if isinstance(one, Bind)):
        (queue, cpu, gpus, runs), start = pods[bind.pod], datetime.fromisoformat(bind.at)
        hours = (
            max((min(start + timedelta(seconds=runs), last) - max(start, first)).total_seconds(), 0) / HOUR
        )
        expected[queue, bind.pod.partition("/")[0], "gpu_hours"] += gpus * hours
        expected[queue, bind.pod.partition("/")[0], "cpu_hours"] += cpu * hours

    flags = ["--config", str(config), "--from", "2026-01-02", "--to", "2026-01-03", "-o", "csv"]
    result = roadstead("usage", path, *flags)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    found = {
        (row["queue"], row["namespace"], name): float(row[name]) for row in rows for name in list(row)[2:]
    }
    assert len(found) == 8
    assert found == pytest.approx(dict(expected), abs=0.001)


def test_the_default_period_begins_no_earlier_than_what_is_kept():
    scenario = Scenario()
    scenario.add(node("a"))
    table = usage_table(engine_of(scenario), None, (NEW_YEAR - timedelta(days=390)).date())
    assert table.first == (NEW_YEAR - timedelta(days=399)).date()
