"""What an explanation promises is put to a second scheduler, among all the other work that waits."""

from collections import Counter
from unittest import mock

import msgspec
import pytest

from roadstead.explain.dry_run import dry_run
from roadstead.explain.fixes import FixSearch
from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.replay.simulation import Observer, Simulation
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from roadstead.wire import decode_value
from tests.support.questions import CrowdedCluster, RandomCluster, by_identity, events_for
from tests.support.random_manifests import key_of
from tests.support.stepper import Stepper, as_json, deleted


class Starts(Observer):
    """The node of each pod that is bound, and the name of each workload that is admitted."""

    def __init__(self):
        self.nodes = {}

    def decided(self, decisions):
        for each in as_json(decisions):
            if each["type"] == "Bind":
                self.nodes[each["pod"]] = each["node"]
            elif each["type"] == "Admit":
                self.nodes.setdefault(each["workload"], None)


class Backlog:
    """A random cluster that has settled, with plain pods, gangs and queued work still waiting."""

    def __init__(self, seed):
        cluster = RandomCluster(seed) if seed % 4 == 0 else CrowdedCluster(seed)
        self.seed, self.rng, self.objects = seed, cluster.rng, cluster.objects
        for each in self.objects:
            if each["kind"] == "ClusterQueue":
                each["spec"]["queueingStrategy"] = self.rng.choice(["StrictFIFO", "BestEffortFIFO"])
        config = {"queue": {"flushAfterSeconds": 0}, "quota": {"fairSharing": {}} if seed % 5 == 0 else {}}
        self.settings = msgspec.convert(config, Settings)
        # Work that has waited five minutes may have an advance reservation.
        self.pause_seconds = self.rng.choice([60, 60, 400])

        def some(names, **options):
            return [as_ordinary(each) for name in names for each in cluster.pods(name, **options)]

        self.fillers = some(f"filler-{index}" for index in range(10))
        self.asked = some(["asked"], cpus=("1", "3", "3500m", "5"))
        self.late = some(["late-0", "late-1"])
        self.small = some(["small"], cpus=("100m", "500m", "1"))

    def settled(self):
        simulation = Simulation(self.settings)
        for documents in (self.objects + self.fillers, self.asked, self.late):
            send(simulation, documents)
            run(simulation, self.pause_seconds)
        return simulation

    def apply(self, simulation, changes):
        """As a user must: a pod is deleted and created again, unless its change can be a patch."""
        # Patches are for a pod as an API server returns it, with its defaults.
        pods = (as_json(each.manifest) for each in simulation.engine.pods.values())
        manifests = by_identity(self.objects) | by_identity(pods)
        events = [event for change in changes for event in events_for(change, manifests)]
        patched = [
            name
            for each in changes
            if (each["kind"], each["action"]) == ("Pod", "patch")
            for name in each["names"]
        ]
        again = {name for each in changes if each["recreates"] for name in each["names"]}
        pods = [manifests["Pod", name] for name in dict.fromkeys(patched)]
        send(simulation, [deleted(each) for each in pods if key_of(each) in again])
        send(simulation, [each for each in events if each.get("kind") != "Pod"] + pods)


def send(simulation, documents):
    for event in decode_value(list(documents)):
        simulation.apply(event)


def run(simulation, seconds=60):
    """Returns what starts."""
    simulation.observers = [starts := Starts()]
    simulation.run_up_to(simulation.now_ms + seconds * 1000)
    return starts.nodes


def as_ordinary(pod):
    """As explanations assume: it takes longer to stop than a backoff lasts, and nothing replaces it."""
    spec = pod["spec"] | {"terminationGracePeriodSeconds": 12}
    return pod | {"metadata": pod["metadata"] | {"ownerReferences": []}, "spec": spec}


def check_outcome(engine, started, key, node, hindrance, context):
    """Returns which way it went."""
    if hindrance is None:
        assert (started.get(key), key in engine.cluster.placed) == (node, True), (context, started)
        return "runs"
    if hindrance["cause"] in ("overtaken", "contested"):
        assert hindrance["names"], (context, started)
        assert started.keys() >= set(hindrance["names"]), (context, started)
    assert key not in engine.cluster.placed or hindrance["cause"] == "contested", (context, started)
    return hindrance["cause"]


def check_fixes(backlog):
    key, simulation = key_of(backlog.asked[0]), backlog.settled()
    waits = key in simulation.engine.pods
    for number, fix in enumerate(
        as_json(explain_pod(simulation.engine, History(), key).fixes) if waits else ()
    ):
        simulation = backlog.settled() if number else simulation
        backlog.apply(simulation, fix["changes"])
        texts = [change["text"] for change in fix["changes"]]
        context = backlog.seed, texts, fix["message"]
        yield check_outcome(simulation.engine, run(simulation), key, fix["node"], fix["hindrance"], context)
        yield from (text.split()[0] for text in texts)


def check_prospects(backlog):
    """Some pods end and a small one comes, and every waiting pod is asked about before the next cycle."""
    simulation = backlog.settled()
    engine = simulation.engine
    running = [each for each in backlog.fillers if key_of(each) in engine.cluster.placed]
    send(simulation, [*map(deleted, backlog.rng.sample(running, min(len(running), 2))), *backlog.small])
    # The search for fixes takes most of the time, and is not what this is about.
    waiting = sorted(engine.pods.keys() - engine.cluster.placed.keys())
    with mock.patch.object(FixSearch, "run", return_value=[]):
        answers = [as_json(explain_pod(engine, History(), key)) for key in waiting]
    started = run(simulation)
    for answer in answers:
        if answer["prospect"] or answer["summary"].startswith("It would fit"):
            key, node = answer["name"], answer["prospect"] and answer["prospect"]["node"]
            context = backlog.seed, key, answer["summary"]
            yield check_outcome(engine, started, key, node, answer["hindrance"], context)


def check_dry_run(backlog):
    simulation = backlog.settled()
    fates = dry_run(simulation.engine, [event.object for event in decode_value(backlog.small)]).pods
    send(simulation, backlog.small)
    started = run(simulation)
    for fate in fates:
        assert started.get(fate.pod) == fate.node, (backlog.seed, fate, started)
        yield "runs" if fate.node else "strictFifo" if "StrictFIFO" in fate.message else "waits"


def outcomes(check, seeds):
    counts = Counter(outcome for seed in seeds for outcome in check(Backlog(seed)))
    print(check.__name__, len(seeds), dict(counts))
    return counts.keys()


few_and_many = pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)


@few_and_many
def test_after_a_fix_the_pod_runs_where_it_says_or_those_that_it_names_go_first(seeds):
    verbs = {"ask", "add", "delete", "raise", "tolerate", "use"}
    assert outcomes(check_fixes, seeds) >= {"runs", "overtaken", *verbs}


@few_and_many
def test_a_pod_that_is_said_to_fit_runs_there_unless_it_is_told_what_hinders_it(seeds):
    assert outcomes(check_prospects, seeds) >= {"runs", "overtaken", "strictFifo"}


@few_and_many
def test_a_dry_run_foretells_what_becomes_of_its_pods(seeds):
    assert outcomes(check_dry_run, seeds) >= {"runs", "waits"}


@pytest.mark.parametrize("seed", [1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 60))])
def test_trying_the_work_ahead_changes_nothing(seed):
    def outcome(*, asking):
        backlog = Backlog(seed)
        simulation = backlog.settled()
        engine = simulation.engine
        for change in (
            [deleted(backlog.fillers[0])],
            backlog.small,
            [node("more", cpu=4, labels={"metal": "tin"})],
        ):
            send(simulation, change)
            if asking:
                for key in sorted(engine.pods.keys() - engine.cluster.placed.keys())[::2]:
                    explain_pod(engine, History(), key)
                dry_run(engine, [event.object for event in decode_value(backlog.late + backlog.small)])
            yield run(simulation, 5), engine.seq
        yield as_json(engine.checkpoint())

    assert list(outcome(asking=True)) == list(outcome(asking=False))


def test_in_a_hierarchy_the_limit_that_binds_is_named():
    team = "{name: team, resources: {max: {vcore: 2}}, queues: [{name: a}]}"
    tree = f"partitions: [{{name: default, queues: [{{name: root, queues: [{team}]}}]}}]"
    config = manifest("ConfigMap", "yunikorn/yunikorn-configs", data={"queues.yaml": tree})
    stepper = Stepper(node("n", cpu=8), config, pod("p", cpu=3, labels={"queue": "root.team.a"}))
    stepper.run()
    [change] = explain_pod(stepper.engine, History(), "default/p").fixes[0].changes
    assert change.text == "raise the limit on cpu by 1 in root.team"


def test_a_dry_run_meets_the_limit_of_a_queue_that_is_yet_to_be_created_and_leaves_none_behind():
    rules = "[{name: tag, value: namespace, create: true}]"
    tree = f"partitions: [{{placementrules: {rules}, queues: [{{name: root}}]}}]"
    config = manifest("ConfigMap", "yunikorn/yunikorn-configs", data={"queues.yaml": tree})
    shop = manifest("Namespace", "shop", annotations={"yunikorn.apache.org/namespace.max.cpu": "2"})
    stepper = Stepper(node("n", cpu=8), config, shop, pod("shop/p", cpu=3, schedulingGates=[{"name": "x"}]))
    stepper.run()
    fixes = explain_pod(stepper.engine, History(), "shop/p").fixes
    assert "raise the limit on cpu by 1 in root.shop" in [
        change.text for fix in fixes for change in fix.changes
    ]
    assert [queue.name for queue in stepper.engine.quota.queues() if queue.name] == ["root"]
