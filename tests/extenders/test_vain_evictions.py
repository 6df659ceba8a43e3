"""Nobody is evicted again and again for a beneficiary that the extenders will not let start."""

import pytest

from roadstead.testing import Scenario, manifest, node, pod
from roadstead_schemas.decisions import Admit, Evict, Inadmissible
from tests.quota.test_random_histories import Mirrored, holdings
from tests.support.hierarchies import config_map, queues_yaml
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object, queue_objects

NODES = "abcdef"
KUEUE = [
    kueue_object("ResourceFlavor", "std"),
    *queue_objects("q", {"std": 12}, preemption={"withinClusterQueue": "LowerPriority"}),
]
OWED = {"name": "owed", "resources": {"guaranteed": {"vcore": 4}}, "properties": {"preemption.delay": "1s"}}


def fillers(labels=None):
    fields = {"cpu": 2, "owner": "ReplicaSet/low", "labels": labels, "terminationGracePeriodSeconds": 1}
    return [pod(f"low-{name}", node=name, **fields) for name in NODES]


def big(name="big", **fields):
    return pod(name, cpu=2, priority=9, **fields)


def gang(labels):
    return [big(f"big-{n}", labels={GROUP: "big"} | labels, annotations={COUNT: "2"}) for n in range(2)]


JOB = {"parallelism": 2, "template": {"spec": big()["spec"]}}
# Each with the number of its pods.
CASES = {
    "free gang": (2, [*fillers(), *gang({})]),
    "queued gang": (2, [*KUEUE, *fillers({QUEUE: "q"}), *gang({QUEUE: "q"})]),
    "queued pod": (1, [*KUEUE, *fillers({QUEUE: "q"}), big(labels={QUEUE: "q"})]),
    "job": (2, [*KUEUE, *fillers({QUEUE: "q"}), manifest("Job", "big", labels={QUEUE: "q"}, spec=JOB)]),
    "guarantee": (
        1,
        [config_map(queues_yaml([OWED, {"name": "default"}])), *fillers(), big(labels={"queue": "owed"})],
    ),
}


def letting_big_onto(allowed):
    def verb(request):
        if not request["Pod"]["metadata"]["name"].startswith("big"):
            return {"NodeNames": request["NodeNames"]}
        if allowed is None:
            return {"Error": "out of order"}
        return {"NodeNames": [name for name in request["NodeNames"] if name in allowed]}

    return verb


def start(server, objects):
    scenario = Scenario({"extenders": [server.settings()]})
    scenario.add(*(node(name, cpu=2) for name in NODES), *objects)
    return scenario


def count(scenario, kind):
    return sum(isinstance(each, kind) for each in scenario.decisions)


def nodes_of_big(scenario):
    return sorted(node for name, node in scenario.placements.items() if name.startswith("big"))


@pytest.mark.filterwarnings("ignore:.*out of order")
@pytest.mark.parametrize("allowed", ["", None], ids=["refused", "error"])
@pytest.mark.parametrize("case", CASES)
def test_it_evicts_once_and_next_only_where_it_is_accepted(serve, case, allowed):
    size, objects = CASES[case]
    server = serve(filter=letting_big_onto(allowed))
    scenario = start(server, objects)
    scenario.run(400)
    assert (count(scenario, Evict), nodes_of_big(scenario)) == (size, [])
    told = [each for each in scenario.decisions if isinstance(each, Inadmissible) and each.short == "start"]
    assert ["extenders" in each.message for each in told] == [True]
    server.verbs["filter"] = letting_big_onto("cd"[:size])
    scenario.run(90)
    assert (count(scenario, Evict), nodes_of_big(scenario)) == (2 * size, list("cd"[:size]))


def test_restored_and_recovering_engines_keep_step(serve):
    scenario = start(serve(filter=letting_big_onto("cd")), CASES["queued gang"][1])
    engine = scenario._simulation.engine = Mirrored(scenario._simulation.engine)
    for _ in range(12):
        scenario.run(0.5)
        assert holdings(engine.recovering) == holdings(engine)
        engine.fork()
    assert nodes_of_big(scenario) == ["c", "d"]


@pytest.mark.parametrize("rivals", [[], fillers()], ids=["free nodes", "full nodes"])
def test_a_replay_ends_though_the_gang_is_refused_for_ever(serve, rivals):
    scenario = start(serve(filter=letting_big_onto("")), [*rivals, *gang({})])
    simulation = scenario._simulation
    simulation.run_out(simulation.start_ms + 900_000)
    assert count(scenario, Admit) > 0
    assert simulation.now_ms - simulation.start_ms < 900_000


@pytest.mark.parametrize("queue", [{}, {QUEUE: "q"}], ids=["plain", "queued"])
def test_defragmentation_stops_making_room_that_is_never_taken(serve, queue):
    moving = {"strategies": {"defragmentation": {}}, "skipCheckExpectedReplicas": True, "holdSeconds": 10}
    scenario = Scenario({"extenders": [serve(filter=letting_big_onto("")).settings()], "migration": moving})
    scenario.add(node("a", cpu=2), node("b", cpu=2), *KUEUE, pod("big", cpu=2, labels=queue))
    for turn in range(6):
        for name in list(scenario.placements):
            scenario.delete("Pod", name)
        scenario.add(*(pod(f"{n}{turn}", cpu=1, node=n, owner=f"ReplicaSet/{n}{turn}") for n in "ab"))
        scenario.run(300)
    assert 0 < count(scenario, Evict) <= 2


@pytest.mark.filterwarnings("ignore:.*is slowed down")
def test_a_plain_pod_that_has_been_slowed_down_evicts_only_where_it_is_accepted(serve):
    server = serve(filter=letting_big_onto(""))
    scenario = start(server, [*fillers(), big()])
    scenario.run(1500)
    assert count(scenario, Evict) == 3
    server.verbs["filter"] = letting_big_onto("e")
    scenario.run(400)
    assert nodes_of_big(scenario) == ["e"]
