"""What the lists say of workloads, nodes, pods and quota."""

import gc

import pytest

from roadstead.cli.status_report import print_queues
from roadstead.explain import listings
from roadstead.explain.history import History
from roadstead.explain.node import node_details
from roadstead.explain.pods import explain_pod
from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.queueing.pausable import at_once
from roadstead.testing import manifest, node, pod
from roadstead.web.tenants import Tenant
from roadstead.wire import InvalidFieldError
from tests.backfill.building import cluster, engine_of, job
from tests.support import devices
from tests.support.hierarchies import config_map, queues_yaml
from tests.support.questions import queue
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object
from tests.support.stepper import Stepper, as_json

PRIORITY = "kueue.x-k8s.io/priority-class"


def page(engine, has_time=lambda: True, sees=lambda _: True, **wanted):
    return at_once(WorkloadListing(engine, Wanted(**wanted), sees).page(0, 100, has_time))


def names(engine, **wanted):
    return [row.name.removeprefix("default/") for row in page(engine, **wanted).items]


@pytest.fixture(scope="module")
def busy():
    strict = {"queueingStrategy": "StrictFIFO"}
    scenario = cluster(6, {"a": (4, {"cohortName": "lab"}), "b": (0, strict | {"cohortName": "lab"})})
    scenario.add(manifest("WorkloadPriorityClass", "urgent", value=500), job("runs", "a", 4, limit=1000))
    scenario.run(10)
    late = job("train-10", "a", 2, cpu=2, limit=100)
    late["metadata"]["labels"][PRIORITY] = "urgent"
    for each in (
        job("train-1", "a", 3, limit=100),
        job("head", "b", 4),
        job("behind", "b"),
        late,
        pod("queued", cpu=1, labels={QUEUE: "a", PRIORITY: "urgent"}, activeDeadlineSeconds=50),
        pod("plain", cpu=3),
        pod("gated", cpu=1, schedulingGates=[{"name": "example.com/hold"}]),
        pod("half", cpu=1, labels={GROUP: "pair"}, annotations={COUNT: "2"}),
        pod("red/lost", cpu=1, labels={QUEUE: "typo"}),
        pod("web", cpu=1),
    ):
        scenario.add(each)
        scenario.run(1)
    return engine_of(scenario)


def test_every_kind_of_work_is_listed_with_its_place_and_reason(busy):
    assert [
        (row.name, row.kind, row.queue, row.position, row.priority, row.size, row.reason)
        for row in page(busy).items
    ] == [
        ("default/train-10", "Job", "a", 1, 500, 2, "InsufficientQuota"),
        ("default/queued", "Pod", "a", 2, 500, 1, "InsufficientQuota"),
        ("default/train-1", "Job", "a", 3, 0, 3, "InsufficientQuota"),
        ("default/head", "Job", "b", 1, 0, 4, "InsufficientQuota"),
        ("default/behind", "Job", "b", 2, 0, 1, "StrictFIFO"),
        ("default/plain", "Pod", None, 1, 0, 1, "NoRoom"),
        ("default/gated", "Pod", None, None, 0, 1, "Gated"),
        ("default/pair", "Workload", None, None, 0, 2, "TooFewPods"),
        ("red/lost", "Pod", None, None, 0, 1, "NotFound"),
        ("default/runs", "Job", "a", None, 0, 4, ""),
    ]


def test_a_row_has_amounts_times_and_the_estimate_that_explain_gives(busy):
    row = page(busy).items[0]
    assert as_json(row) | {"start": None} == {
        "name": "default/train-10",
        "kind": "Job",
        "queue": "a",
        "localQueue": "a",
        "state": "waiting",
        "priority": 500,
        "size": 2,
        "requests": {"cpu": 4},
        "created": "2026-01-01T00:00:13Z",
        "admitted": None,
        "position": 1,
        "reason": "InsufficientQuota",
        "message": "quota is short: cpu in flavor 'plain' (4 wanted, 0 free)",
        "start": None,
    }
    assert as_json(row.start.at) == "2026-01-01T00:16:40Z"
    for row in page(busy, state="waiting").items:
        assert row.start == explain_pod(busy, History(), row.name).start


def test_estimates_that_the_time_does_not_reach_are_left_out(busy):
    starts = [row.start for row in page(busy, has_time=lambda: False).items]
    assert starts[0].at is not None
    assert starts[4] is None


def test_a_listing_leaves_nothing_for_the_garbage_collector(busy):
    """The daemon seldom collects old objects, and a collection stalls it."""
    page(busy)
    gc.collect()
    for _ in range(2):
        at_once(WorkloadListing(busy, Wanted()).page(0, 1, lambda: False))
    assert gc.collect() == 0


def test_filters(busy):
    assert names(busy, queue="b") == ["head", "behind"]
    assert names(busy, queue="lab", state="running") == ["runs"]
    assert len(names(busy, queue="lab", state="waiting")) == 5
    assert names(busy, queue="typo") == names(busy, namespace="red") == ["red/lost"]
    assert names(busy, queue="none") == names(busy, namespace="re") == []
    assert names(busy, search="TRAIN") == ["train-10", "train-1"]


@pytest.mark.parametrize("search", ["train-1", "default/Train-1"])
def test_an_exact_name_comes_first_and_keeps_its_position(busy, search):
    rows = page(busy, search=search).items
    assert [(row.name, row.position) for row in rows] == [("default/train-1", 3), ("default/train-10", 1)]


def test_a_tenant_gets_only_its_own_work_and_count(busy):
    own = page(busy, sees=Tenant(frozenset({"red"})).sees)
    assert (own.total, [row.name for row in own.items]) == (1, ["red/lost"])


def test_a_queued_pod_has_its_workloads_priority(busy):
    assert listings.pod_page(busy, History(), 0, 10, "queued", "").items[0].priority == 500


def test_pods_and_nodes_are_found_by_exact_name_first_and_pods_by_node():
    pods = [pod("web-10", node="a"), pod("old-web-1", node="ba"), pod("web-1", node="a")]
    engine = Stepper(node("ba"), node("0a"), node("a"), node("c"), *pods).engine

    def found(search="", start=0, **more):
        rows = listings.pod_page(engine, History(), start, 2, search, "", **more).items
        return [row.name.removeprefix("default/") for row in rows]

    assert found("web-1") + found("web-1", 2) == ["web-1", "web-10", "old-web-1"]
    assert found("default/WEB-1") == ["web-1", "web-10"]
    assert (found(node="ba"), found(node="nowhere")) == (["old-web-1"], [])
    nodes = listings.node_columns(engine, 0, 2, ["cpu"], search="A")
    assert (nodes.names, nodes.pods, nodes.total, nodes.next) == (["a", "0a"], [2, 0], 3, "2")
    assert listings.node_columns(engine, 0, 2, ["cpu"], search="z").total == 0


def test_nodes_are_grouped_by_a_level_of_a_topology_or_a_tier():
    homes = {"a": ("b1", "r1"), "b": ("b2", "r1"), "c": ("b2", "r2")}
    nodes = [node(name, labels={"block": block, "x.io/rack": rack}) for name, (block, rack) in homes.items()]
    hall = kueue_object("Topology", "hall", levels=[{"nodeLabel": "block"}, {"nodeLabel": "x.io/rack"}])
    members = [{"type": "Node", "selector": {"exactMatch": {"name": name}}} for name in "cd"]
    leaf = manifest("HyperNode", "s0", spec={"tier": 1, "members": members})
    engine = Stepper(*nodes, node("d"), hall, leaf).engine

    def grouped(level):
        return listings.node_columns(engine, 0, 10, ["cpu"], level=level).labels

    assert grouped("hall/block") == ["b1", "b2", "b2", None]
    assert grouped("hall/x.io/rack") == ["b1/r1", "b2/r1", "r2", None]
    assert grouped("HyperNodes/tier 1") == [None, None, "s0", "s0"]
    assert [each.name for each in node_details(engine, History(), "c").domains] == ["b2", "r2", "s0"]
    with pytest.raises(InvalidFieldError, match=r"hall/block, hall/x\.io/rack, HyperNodes/tier 1"):
        grouped("hall/row")


def test_a_node_has_its_pods_the_holders_of_its_gpus_and_its_claims():
    stepper = Stepper(node("g", cpu=4, gpus=3, taints=["gpu=yes:PreferNoSchedule"]), *queue("team", 9))
    stepper.send(pod("blue/half", cpu=3, annotations={"gpu-fraction": "0.5"}))
    stepper.send(pod("member", cpu=1, labels={QUEUE: "team"}, priority=20))
    stepper.run()
    stepper.send(pod("urgent", cpu=2, gpus=1, priority=9))
    stepper.run()
    answer = as_json(node_details(stepper.engine, History(), "g"))
    assert answer["taints"] == [{"key": "gpu", "value": "yes", "effect": "PreferNoSchedule"}]
    assert [tuple(each.values()) for each in answer["resources"]] == [
        ("cpu", 4, 4, 2),
        ("nvidia.com/gpu", 3, 0.5, 1),
    ]
    assert [tuple(each.values()) for each in answer["pods"]] == [
        ("blue/half", "evicted", 0, None, None, {"cpu": 3, "nvidia.com/gpu": 0.5}),
        ("default/member", "bound", 20, "default/member", "team", {"cpu": 1}),
    ]
    holders = [
        [(one["pod"], one["share"], one["held"]) for one in each["holders"]] for each in answer["devices"]
    ]
    assert holders == [[("blue/half", 0.5, False), ("default/urgent", 1, True)], [], []]
    assert answer["claims"] == [
        {
            "kind": "nomination",
            "for": "default/urgent",
            "priority": 9,
            "requests": {"cpu": 2, "nvidia.com/gpu": 1},
        }
    ]
    tenant = Tenant(frozenset({"default"}))
    shown = tenant.view_of(node_details(stepper.engine, History(), "g", tenant.sees))
    assert (len(shown["pods"]), shown["hiddenPods"], "blue" in str(shown)) == (1, 1, False)


def test_room_that_is_held_for_a_jobs_pods_names_the_job():
    stepper = Stepper(node("a", cpu=4), *queue("team", 9), job("train", "team", 2))
    stepper.run()
    claims = node_details(stepper.engine, History(), "a").claims
    assert [(each.kind, each.beneficiary) for each in claims] == [("hold", "default/train")] * 2


def test_a_node_has_the_devices_of_its_slices_with_their_claims_and_pods():
    claim = devices.device_object("ResourceClaim", "mine", devices=devices.asking())
    user = pod("user", resourceClaims=[{"name": "main", "resourceClaimName": "mine"}])
    stepper = Stepper(node("a", cpu=1), devices.device_class(), devices.resource_slice("a", 2), claim, user)
    stepper.run()
    holder = {"pod": "default/user", "resourceClaim": "default/mine", "share": None, "held": False}
    assert as_json(node_details(stepper.engine, History(), "a").devices) == [
        {"name": "gpu-0", "driver": devices.DRIVER, "pool": "a", "holders": [holder]},
        {"name": "gpu-1", "driver": devices.DRIVER, "pool": "a", "holders": []},
    ]


def quotas(stepper):
    stepper.run()
    rows = listings.queue_page(stepper.engine, 0, 10).items
    cpus = ((row.name, each) for row in rows for each in row.quotas if each.resource == "cpu")
    return {name: (each.used, each.borrowed, each.limit) for name, each in cpus}


def test_a_kueue_queue_has_what_it_borrows_and_the_most_that_it_could_use():
    stepper = Stepper(
        node("a", cpu=99),
        *queue("oak", 2, cohort="wood"),
        *queue("elm", 6, limits={"lendingLimit": 4, "borrowingLimit": 1}, cohort="wood"),
        pod("p", cpu=5, labels={QUEUE: "oak"}),
        pod("q", cpu=3, labels={QUEUE: "elm"}),
    )
    assert quotas(stepper) == {"wood": (8, 0, 8), "elm": (3, 0, 7), "oak": (5, 3, 6)}


def test_a_yunikorn_queue_with_only_a_max_has_a_limit_and_borrows_nothing(capsys):
    capped = {"name": "capped", "resources": {"max": {"vcore": 6}}, "queues": [{"name": "leaf"}]}
    sure = {"name": "sure", "resources": {"guaranteed": {"vcore": 1}}}
    pods = [pod(name, cpu=4, labels={"queue": f"root.{name}"}) for name in ("capped.leaf", "sure")]
    stepper = Stepper(node("a", cpu=99), config_map(queues_yaml([capped, sure])), *pods)
    assert quotas(stepper) == {
        "root": (8, None, None),
        "root.capped": (4, None, 6),
        "root.capped.leaf": (4, None, 6),
        "root.sure": (4, 3, None),
    }
    print_queues(listings.queue_page(stepper.engine, 0, 10).items)
    lines = [line.split()[4:] for line in capsys.readouterr().out.splitlines() if "root.capped " in line]
    assert lines == [["cpu", "4", "-", "-", "6", "2"]]
