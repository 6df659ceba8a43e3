"""Each spelling of a request, what is said when it cannot be met, and what happens after admission."""

from collections import Counter

import pytest

from roadstead.testing import Scenario, manifest, pod
from tests.support import racks
from tests.support.racks import BLOCK, HOST, PREFIX, QUEUE, RACK, gang, request
from tests.support.stepper import Stepper

PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
DEFRAGMENTS = {"migration": {"workloadPacingSeconds": 0, "strategies": {"defragmentation": {}}}}


def nodes(cpu=1, **sizes):
    """Rack `a` has the nodes a1, a2 and so on, all in one block."""
    names = [(rack, f"{rack}{n}") for rack, size in sizes.items() for n in range(1, size + 1)]
    return [racks.racked_node(name, "hall", rack, cpu=cpu) for rack, name in names]


def hall(*objects, config=None, **queue):
    scenario = Scenario(config)
    scenario.add(*racks.topology_queue(**queue), *objects)
    return scenario


def homes(scenario, prefix):
    return [home for name, home in sorted(scenario.placements.items()) if name.startswith(prefix)]


def decided(scenario, kind):
    return [each for each in scenario.decisions if type(each).__name__ == kind]


def last_said(scenario):
    scenario.run()
    return (decided(scenario, "Inadmissible") or decided(scenario, "Unschedulable"))[-1].message


def job(name, size, annotations, queue="main", **spec):
    template = {"metadata": {"annotations": annotations}, "spec": pod("", cpu=1)["spec"]}
    spec |= {"parallelism": size, "completions": size, "suspend": bool(queue), "template": template}
    return manifest("Job", name, apiVersion="batch/v1", labels={QUEUE: queue} if queue else {}, spec=spec)


def hypernode(name, tier, kind, **selector):
    spec = {"tier": tier, "tierName": f"level{tier}", "members": [{"type": kind, "selector": selector}]}
    return manifest("HyperNode", name, apiVersion="topology.volcano.sh/v1alpha1", spec=spec)


HYPERNODES = [
    hypernode("leaf-a", 1, "Node", regexMatch={"pattern": "^a"}),
    hypernode("leaf-b", 1, "Node", labelMatch={"matchLabels": {RACK: "b"}}),
    hypernode("leaf-c", 1, "Node", exactMatch={"name": "c1"}),
    hypernode("spine", 2, "HyperNode", regexMatch={"pattern": "leaf-[bc]"}),
]


def volcano(size, **spec):
    group = manifest(
        "PodGroup", "v", apiVersion="scheduling.volcano.sh/v1beta1", spec=spec | {"minMember": size}
    )
    marks = {"annotations": {"scheduling.k8s.io/group-name": "v"}}
    return [group, *(pod(f"v-{n}", cpu=1, labels={"part": str(n // 2)}, **marks) for n in range(size))]


@pytest.mark.parametrize(
    ("size", "network", "expected"),
    [
        (2, {"highestTierAllowed": 2}, ["a1", "a2"]),
        (4, {"highestTierAllowed": 2}, ["b1", "b2", "b3", "c1"]),
        (4, {"highestTierName": "level2"}, ["b1", "b2", "b3", "c1"]),
        (4, {"highestTierAllowed": 1}, []),
        (5, {}, []),
        (3, {"mode": "soft"}, ["b1", "b2", "b3"]),
        (7, {"mode": "soft"}, ["a1", "a2", "b1", "b2", "b3", "c1", "d1"]),
    ],
)
def test_volcano_takes_the_lowest_tier_that_holds_the_gang(size, network, expected):
    scenario = hall(*nodes(a=2, b=3, c=1, d=1), *HYPERNODES, *volcano(size, networkTopology=network))
    scenario.run()
    assert sorted(homes(scenario, "v-")) == expected


def test_each_of_volcanos_subgroups_has_a_hypernode():
    policy = {"name": "pairs", "matchLabelKeys": ["part"], "networkTopology": {"highestTierAllowed": 1}}
    scenario = hall(*nodes(a=2, b=3, c=1), *HYPERNODES, *volcano(4, subGroupPolicy=[policy]))
    scenario.run()
    assert [home[0] for home in homes(scenario, "v-")] == ["a", "a", "b", "b"]


def test_a_hard_request_waits_for_its_hypernodes():
    scenario = hall(*nodes(a=2), *volcano(2, networkTopology={"highestTierAllowed": 1}))
    assert last_said(scenario) == "it requires one HyperNode of tier 1 or lower, and there is none"
    scenario.add(*HYPERNODES)
    scenario.run()
    assert homes(scenario, "v-") == ["a1", "a2"]


def grouped(name, size, **fields):
    return [
        pod(f"{name}-{n}", **{"cpu": 1} | fields, schedulingGroup={"podGroupName": name}) for n in range(size)
    ]


def test_a_pod_groups_spare_pods_join_its_domain_or_wait():
    scenario = hall(*nodes(a=2, b=3), racks.pod_group("g", 2, RACK), *grouped("g", 5))
    scenario.run()
    assert homes(scenario, "g-") == ["b1", "b2", "b3"]
    scenario.add(racks.racked_node("b4", "hall", "b", cpu=1))
    scenario.run(20)
    assert homes(scenario, "g-") == ["b1", "b2", "b3", "b4"]


def test_unlike_pods_share_their_pod_groups_domain():
    members = [*grouped("g", 2), pod("g-big", cpu=2, schedulingGroup={"podGroupName": "g"})]
    scenario = hall(*nodes(a=5), *nodes(2, b=1, c=2), racks.pod_group("g", 3, RACK), *members)
    scenario.run()
    assert [home[0] for home in homes(scenario, "g-")] == ["c"] * 3


def composite(policy):
    spec = {"schedulingPolicy": policy, "schedulingConstraints": {"topology": [{"key": RACK}]}}
    children = [racks.pod_group(name, 2, HOST) for name in "xy"]
    for child in children:
        child["spec"]["parentCompositePodGroupName"] = "both"
    parent = manifest("CompositePodGroup", "both", apiVersion="scheduling.k8s.io/v1alpha3", spec=spec)
    return [*nodes(3, a=1, b=2), parent, *children, *grouped("x", 2), *grouped("y", 2)]


def test_a_composite_gang_has_a_domain_and_each_child_one_inside_it():
    scenario = hall(*composite({"gang": {"minGroupCount": 2}}))
    scenario.run()
    assert homes(scenario, "") == ["b1", "b1", "b2", "b2"]


def test_a_composite_whose_children_start_apart_is_refused():
    scenario = hall(*composite({"basic": {}}))
    assert "its children do not all start together" in last_said(scenario)
    assert scenario.placements == {}


@pytest.mark.parametrize(
    "make",
    [lambda: gang("g", 2, request(RACK), queue="", cpu=1), lambda: [pod("g-0", annotations=request(RACK))]],
)
def test_with_no_topology_to_go_by_it_waits_and_says_so(make):
    scenario = Scenario()
    scenario.add(*nodes(a=1, b=2), *make())
    assert f"it requires topology level '{RACK}', which no Topology has" in last_said(scenario)
    scenario.add(racks.topology())
    scenario.run(20)
    assert not scenario.waiting


def test_a_job_that_is_no_gang_is_not_scattered():
    scenario = hall(*nodes(a=1, b=2), job("j", 2, request(RACK), queue=""))
    assert "must share a rack with its peers, but names no queue or gang" in last_said(scenario)
    assert scenario.placements == {}


def test_pods_that_kueue_has_placed_go_by_their_selectors():
    placed = request(RACK) | {f"{PREFIX}workload": "w"}
    scenario = Scenario({"quota": {"mode": "external"}})
    scenario.add(*nodes(a=2), pod("p", owner="Job/j", annotations=placed, nodeSelector={HOST: "a2"}))
    scenario.run()
    assert scenario.placements == {"p": "a2"}


@pytest.mark.parametrize(
    ("cpu", "size", "annotations", "expected"),
    [
        (1, 4, request(RACK), "nodes are short: it needs 4 nodes in one rack; b has 3"),
        (2, 7, request(RACK), "nodes are short: it needs room for 7 pods in one rack; b has room for 6"),
        (1, 6, request(BLOCK, slices=[(RACK, 2)]), "in one block, in slices of 2 to a rack; hall has 4"),
        (1, 7, request(preferred=RACK), "only 6 of the 7 pods that must start together fit"),
        (1, 3, request(BLOCK, slices=[(RACK, 2)]), "its 3 pod(s) do not make whole slices of 2"),
        (1, 2, request(RACK, slices=[(BLOCK, 2)]), f"level '{BLOCK}' is not within its own, '{RACK}'"),
        (1, 6, request(slices=[(RACK, 3), (HOST, 2)]), "has a size of 2, which does not divide 3"),
        (1, 2, request(RACK, BLOCK), "only one of"),
        (1, 2, {f"{PREFIX}podset-slice-size": "2"}, "must be given together"),
        (1, 2, {f"{PREFIX}podset-slice-required-topology-constraints": "[{"}, "is not a list of topology"),
        (1, 2, request(RACK) | {f"{PREFIX}podset-group-name": "7"}, "which is not a name"),
        (1, 2, request(RACK) | {f"{PREFIX}podset-group-name": "g"}, "needs two pod sets"),
        (1, 2, request("row"), "flavor 'tas' has no topology level 'row'"),
    ],
)
def test_a_refusal_says_what_is_nearest_or_wrong(cpu, size, annotations, expected):
    assert expected in last_said(hall(*nodes(cpu, a=2, b=3, c=1), job("j", size, annotations)))


def test_a_queue_whose_topology_is_missing_admits_nothing():
    scenario = hall(*nodes(a=2), job("j", 2, {}))
    scenario.delete("Topology", "hall")
    assert "Topology 'hall' not found" in last_said(scenario)


def test_gangs_that_differ_only_in_their_level_are_not_refused_together():
    scenario = hall(*nodes(a=1, b=1), job("tight", 2, request(RACK)), job("wide", 2, request(BLOCK)))
    scenario.run()
    assert sorted(homes(scenario, "wide")) == ["a1", "b1"]


def test_a_filter_that_counting_cannot_foresee_leads_to_another_rack():
    shares = gang("g", 4, request(RACK) | {"gpu-fraction": "0.5"})
    machines = [racks.racked_node(name, "hall", name[0], gpus=1) for name in ("a1", "b1", "b2")]
    scenario = hall(*machines, *shares, quotas={"nvidia.com/gpu": "9"})
    scenario.run()
    assert homes(scenario, "g-") == ["b1", "b1", "b2", "b2"]


def indexed(rank, name=None):
    labels = {"batch.kubernetes.io/job-completion-index": str(rank)}
    return pod(name or f"j-{rank}", cpu=1, owner="Job/j", labels=labels, annotations=request(BLOCK))


@pytest.mark.parametrize("early", [[], [2], [3, 0]])
def test_ranks_are_in_order_whenever_their_pods_come(early):
    stepper = Stepper(
        *racks.topology_queue(), *nodes(a=2, b=2), job("j", 4, request(BLOCK)), *map(indexed, early)
    )
    binds = stepper.binds()
    for rank in (1, 3, 2, 0):
        if rank not in early:
            (stepper := stepper.restored()).send(indexed(rank))
            binds |= stepper.binds()
    assert [binds[f"j-{rank}"] for rank in range(4)] == ["a1", "a2", "b1", "b2"]


def test_a_vacated_place_is_held_for_the_replacement_through_a_restart():
    scenario = hall(*nodes(a=2), *gang("g", 2, request(RACK), cpu=1))
    scenario.run()
    scenario.add(pod("rival", cpu=1))
    scenario.delete("Pod", "g-0")
    scenario.run(5)
    scenario.restart()
    scenario.run(5)
    scenario.add(racks.member("g-again", "g", 2, 0, request(RACK), cpu=1))
    scenario.run()
    assert scenario.placements == {"g-again": "a1", "g-1": "a2"}


@pytest.mark.parametrize(("spare", "expected"), [(1, []), (0, ["NodeFailures"])])
def test_a_failed_nodes_pod_is_replaced_in_its_rack_or_the_gang_goes(spare, expected):
    scenario = hall(*nodes(a=2 + spare, b=5), *gang("g", 2, request(RACK), cpu=1))
    scenario.run()
    scenario.delete("Pod", "g-0")
    scenario.update(manifest("Node", "a1", status={"conditions": [{"type": "Ready", "status": "Unknown"}]}))
    scenario.add(racks.member("g-again", "g", 2, 0, request(RACK), cpu=1))
    scenario.run(1)
    assert [each.reason for each in decided(scenario, "Evict")] == expected
    assert scenario.placements.get("g-again") == ("a3" if spare else None)


def occupants(queue, **on):
    """For each node, the priority and the CPUs of each of its pods. The last to be listed is the newest."""
    labels = {QUEUE: queue} if queue else {}
    return [
        pod(f"old-{name}-{n}", cpu=cpu, priority=priority, node=name, labels=labels, owner="ReplicaSet/old")
        for name, pods in on.items()
        for n, (priority, cpu) in enumerate(pods)
    ]


@pytest.mark.parametrize("queue", ["main", ""])
@pytest.mark.parametrize(
    ("a", "b", "cleared"),
    [([(0, 2)], [(0, 1), (0, 1)], "a"), ([(0, 1), (0, 1)], [(0, 2)], "b"), ([(3, 2)], [(0, 1), (0, 1)], "b")],
)
def test_preemption_clears_the_domain_that_costs_least(queue, a, b, cleared):
    scenario = hall(*nodes(2, a=2, b=2), *occupants(queue, a1=a, a2=a, b1=b, b2=b), **PREEMPTS)
    scenario.run()
    scenario.add(*gang("g", 2, request(RACK), queue=queue, cpu=2, priority=9))
    scenario.run(60)
    assert {each.node[0] for each in decided(scenario, "Evict")} == {cleared}
    assert homes(scenario, "g-") == [f"{cleared}1", f"{cleared}2"]


def test_nobody_is_evicted_for_a_preference():
    scenario = hall(*nodes(a=2, b=1), *occupants("main", a1=[(0, 1)]), **PREEMPTS)
    scenario.add(*gang("g", 2, request(preferred=RACK), cpu=1, priority=9))
    scenario.run(60)
    assert (homes(scenario, "g-"), decided(scenario, "Evict")) == (["a2", "b1"], [])


@pytest.mark.parametrize("asked", [request(RACK), request(slices=[(RACK, 2)])], ids=["whole", "sliced"])
def test_defragmentation_clears_the_domain_that_takes_the_fewest_moves(asked):
    one, two = [(0, 1)], [(0, 1), (0, 1)]
    running = occupants("", a1=two, a2=one, b1=one, b2=one, c1=one)
    scenario = hall(*nodes(4, a=2, b=2, c=1), *running, job("j", 2, asked), config=DEFRAGMENTS)
    scenario.update(manifest("Job", "j", spec={"template": {"spec": pod("", cpu=4)["spec"]}}))
    scenario.run(600)
    assert Counter(each.node for each in decided(scenario, "Evict")) == {"b1": 1, "b2": 1}
    assert homes(scenario, "j-") == ["b1", "b2"]


@pytest.mark.parametrize(("spare", "expected"), [(1, "b4"), (0, "b1")])
def test_a_member_moves_only_within_its_domain(spare, expected):
    members = grouped("g", 3, owner="ReplicaSet/g")
    scenario = hall(*nodes(b=3 + spare), racks.pod_group("g", 2, RACK), *members)
    scenario.run()
    scenario.add(*nodes(8, a=1), manifest("PodMigrationJob", "move", spec={"podRef": {"name": "g-0"}}))
    scenario.run(600)
    assert sorted(homes(scenario, "g")) == sorted(["b2", "b3", expected])


def custom_job(api_version, kind, spec):
    return manifest(kind, "j", apiVersion=api_version, labels={QUEUE: "main"}, spec=spec)


def test_a_jobsets_jobs_each_have_a_rack():
    template = job("", 2, request(BLOCK, slices=[(RACK, 2)]), completionMode="Indexed")["spec"]
    replicated = {"name": "workers", "replicas": 2, "template": {"spec": template}}
    jobset = custom_job(
        "jobset.x-k8s.io/v1alpha2", "JobSet", {"suspend": True, "replicatedJobs": [replicated]}
    )
    scenario = hall(*nodes(a=3, b=1, c=2), jobset)
    scenario.run(1)
    assert homes(scenario, "j") == ["a1", "a2", "c1", "c2"]


def test_each_group_of_a_leaderworkerset_has_a_rack():
    template = job("", 1, request(RACK) | {f"{PREFIX}podset-group-name": "serve"})["spec"]["template"]
    spec = {
        "replicas": 2,
        "leaderWorkerTemplate": {"size": 3, "leaderTemplate": template, "workerTemplate": template},
    }
    scenario = hall(*nodes(a=2, b=4, c=3), custom_job("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec))
    scenario.run(1)
    assert homes(scenario, "j-leader") == ["c1", "b1"]
    assert homes(scenario, "j-worker") == ["c2", "c3", "b2", "b3"]


@pytest.mark.parametrize(
    ("invalid", "expected"),
    [
        (racks.topology(levels=[]), "spec.levels: has 0"),
        (racks.topology(levels=[RACK, RACK]), r"levels\[1\].nodeLabel: .* is listed twice"),
        (racks.topology(levels=[HOST, RACK]), "may only be the last level"),
        (hypernode("h", 1, "Node", regexMatch={"pattern": "("}), "is not a regular expression"),
        (hypernode("h", 1, "Node"), "needs one of exactMatch"),
        (volcano(1, networkTopology={"mode": "firm"})[0], "networkTopology.mode"),
        (racks.pod_group("g", 1, ""), r"topology\[0\].key: is missing"),
        (manifest("ResourceFlavor", "f", spec={"topologyName": "hall"}), "spec.nodeLabels"),
    ],
)
def test_an_invalid_object_is_rejected_by_its_field(invalid, expected):
    with pytest.raises(ValueError, match=expected):
        Scenario().add(invalid)


def test_the_pods_of_a_sliced_gang_are_told_what_the_nodes_lack():
    scenario = hall(*nodes(a=1, b=1), *racks.gang("g", 2, request(BLOCK, slices=[(RACK, 2)]), cpu=2))
    scenario.run()
    assert [each.reasons for each in decided(scenario, "Unschedulable")] == [{"Insufficient cpu": 2}] * 2


def test_the_binds_of_a_gang_in_one_rack_are_repeated_after_a_relist():
    stepper = Stepper(*racks.topology_queue(), *nodes(a=2), *racks.gang("g", 2, request(RACK), cpu=1))
    first = [each["seq"] for each in stepper.run() if each["type"] == "Bind"]
    stepper.send({"type": "RELIST", "id": "r", "kinds": []}, {"type": "SYNCED", "id": "r"})
    assert len(first) == 2
    assert [each.get("repeats") for each in stepper.run() if each["type"] == "Bind"] == first
