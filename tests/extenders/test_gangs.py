"""No member of a gang is bound until the extenders have accepted a node for enough of them."""

import zlib

import pytest

from roadstead.engine import Answer
from roadstead.testing import Scenario, manifest, node, pod
from tests.quota.test_random_histories import History, Mirrored, holdings
from tests.support.stepper import Stepper, as_json

FPGA = "example.com/fpga"
NODES = [node(name, cpu=2) for name in "abc"]


def member(name, minimum=3, **fields):
    group = "pod-group.scheduling.sigs.k8s.io"
    labels = {f"{group}/name": "g", f"{group}/min-available": str(minimum), "app": name}
    return pod(name, **{"cpu": 2, "labels": labels} | fields)


def allowing(**nodes_by_pod):
    def verb(request):
        allowed = nodes_by_pod.get(request["Pod"]["metadata"]["name"], "abc")
        if allowed is None:
            return {"Error": "out of order"}
        return {"NodeNames": [name for name in request["NodeNames"] if name in allowed]}

    return verb


def play(server, *objects, seconds=600, **extender):
    scenario = Scenario({"extenders": [server.settings(**extender)]})
    scenario.add(*NODES, *objects)
    scenario.run(seconds)
    return scenario


def count(scenario, *kinds):
    return sum(type(each).__name__ in kinds for each in scenario.decisions)


@pytest.mark.filterwarnings("ignore:.*out of order")
@pytest.mark.parametrize("verdict", ["", None], ids=["refused", "error"])
@pytest.mark.parametrize("odd", ["p0", "p2"])
def test_nobody_is_bound_until_the_last_member_is_accepted(serve, odd, verdict):
    server = serve(filter=allowing(**{odd: verdict}))
    scenario = play(server, *(member(f"p{n}") for n in range(3)), seconds=300)
    assert count(scenario, "Bind", "Evict") == 0
    assert 1 < count(scenario, "Admit") <= 12
    server.verbs["filter"] = allowing()
    scenario.run(120)
    assert (len(scenario.placements), count(scenario, "Evict")) == (3, 0)


def test_members_change_places_to_suit_the_extender_and_each_is_asked_about_once(serve):
    server = serve(filter=allowing(p1="ab", p2="a"))
    scenario = play(server, *(member(f"p{n}") for n in range(3)))
    assert (scenario.placements, len(server.calls)) == ({"p0": "c", "p1": "b", "p2": "a"}, 3)


def test_the_minimum_is_enough(serve):
    scenario = play(serve(filter=allowing(p0="")), *(member(f"p{n}", 2) for n in range(3)))
    assert (sorted(scenario.placements), count(scenario, "Evict")) == (["p1", "p2"], 0)


def test_members_that_no_extender_manages_wait_too(serve):
    members = member("p0"), member("p1"), member("p2", resources={FPGA: 1})
    managed = [{"name": FPGA, "ignoredByScheduler": True}]
    scenario = play(serve(filter=allowing(p2="")), *members, managedResources=managed)
    assert count(scenario, "Bind", "Evict") == 0


def test_a_member_may_need_another_beside_it(serve):
    term = {"labelSelector": {"matchLabels": {"app": "p1"}}, "topologyKey": "zone"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    zoned = [node(name, cpu=2, labels={"zone": "z"}) for name in "abc"]
    scenario = play(
        serve(filter=allowing(p0="c")), *zoned, member("p0", 2, affinity=affinity), member("p1", 2)
    )
    assert scenario.placements == {"p0": "c", "p1": "a"}


def test_a_job_waits_for_all_its_pods_to_be_made_and_accepted(serve):
    flavors = [{"name": "std", "resources": [{"name": "cpu", "nominalQuota": 6}]}]
    quota = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
    template = {"spec": {"containers": [{"resources": {"requests": {"cpu": 2}}}]}}
    job = {"parallelism": 2, "template": template}
    server = serve(filter=allowing(p1=""))
    scenario = play(
        server,
        manifest("ResourceFlavor", "std"),
        manifest("ClusterQueue", "q", spec=quota),
        manifest("LocalQueue", "q", spec={"clusterQueue": "q"}),
        pod("p0", cpu=2, owner="Job/train"),
        manifest("Job", "train", labels={"kueue.x-k8s.io/queue-name": "q"}, spec=job),
        seconds=5,
    )
    scenario.add(pod("p1", cpu=2, owner="Job/train"))
    scenario.run(20)
    assert (count(scenario, "Admit"), count(scenario, "Bind")) == (1, 0)
    server.verbs["filter"] = allowing()
    scenario.run(20)
    assert sorted(scenario.placements) == ["p0", "p1"]


@pytest.mark.parametrize("allowed", ["", "a"])
def test_restored_and_recovering_engines_keep_step(serve, allowed):
    scenario = Scenario({"extenders": [serve(filter=allowing(p2=allowed)).settings()]})
    engine = scenario._simulation.engine = Mirrored(scenario._simulation.engine)
    scenario.add(*NODES, *(member(f"p{n}") for n in range(3)))
    for _ in range(5):
        scenario.run(3)
        assert holdings(engine.recovering) == holdings(engine)
        engine.fork()
    assert len(scenario.placements) == (3 if allowed else 0)


@pytest.mark.filterwarnings("ignore:.*is slowed down")
@pytest.mark.parametrize("seed", range(4))
def test_random_histories_settle_when_a_third_of_the_nodes_are_refused(serve, seed):
    def some(request):
        own = request["Pod"]["metadata"]["name"]
        return {
            "NodeNames": [n for n in request["NodeNames"] if zlib.crc32(f"default/{own}{n}".encode()) % 3]
        }

    history = History(seed, extenders=[serve(filter=some).settings()])
    for _ in range(30):
        history.disturb()
        history.run(history.rng.choice([0, 0, 2, 6]), refusals=0.1)
        if history.rng.random() < 0.15:
            history.engine.fork()


def asked(stepper):
    """Every question that can be put with no answer given."""
    engine, questions = stepper.engine, []
    while (cycle := engine.begin()) is not None:
        questions += (new := engine.decide(cycle).questions)
        if not new:
            engine.finish(cycle)
    return questions


def accept(stepper, questions):
    answers = (stepper.engine.answer(Answer(each.cycle, each.pod)) for each in questions)
    return [as_json(each.decisions) for each in answers]


def test_overlapping_cycles_ask_once_and_bind_with_the_last_answer(dead):
    members = [member(f"p{n}", priority=9 - 2 * n) for n in range(3)]
    stepper = Stepper(*NODES, *members, pod("between", priority=6), extenders=[dead])
    questions = [each for each in asked(stepper) if each.pod != "default/between"]
    assert list(map(len, accept(stepper, questions))) == [0, 0, 3]


def test_a_snapshot_between_answers_has_all_asked_again(dead):
    stepper = Stepper(*NODES, *(member(f"p{n}") for n in range(3)), extenders=[dead])
    assert accept(stepper, asked(stepper)[:2]) == [[], []]
    twin = stepper.restored()
    decisions = accept(stepper, asked(stepper))
    assert (accept(twin, asked(twin)), list(map(len, decisions))) == (decisions, [0, 0, 3])


def test_nobody_is_bound_if_a_member_goes_before_the_last_answer(dead):
    stepper = Stepper(*NODES, *(member(f"p{n}") for n in range(3)), extenders=[dead])
    questions = asked(stepper)
    stepper.delete(member("p1"))
    assert accept(stepper, questions) == [[], [], []]
