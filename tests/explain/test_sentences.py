"""What `roadstead explain` prints, word for word, where it would be easy to say something false."""

import re
from pathlib import Path

import pytest

from roadstead.cli.reports import print_dry_run, print_explanation
from roadstead.explain.answers import NotFoundError
from roadstead.explain.dry_run import dry_run
from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.testing import Scenario, manifest, node, pod
from roadstead.wire import decode_value
from tests.scenarios import runner
from tests.support.queues import COUNT, GROUP, QUEUE, kueue_object, queue_objects
from tests.support.stepper import Stepper

SCENARIOS = Path(runner.__file__).parent
IN_QUEUE = {QUEUE: "q"}


def cluster(*objects, cpu=4, quota=4, config=None, manual=(), **queue):
    scenario = Scenario(config, manual=manual)
    scenario.add(node("a", cpu=cpu), kueue_object("ResourceFlavor", "std"))
    scenario.add(*queue_objects("q", {"std": quota}, **queue), *objects)
    scenario.run(1)
    return scenario


def job(name, size, cpu=1, **spec):
    template = {"spec": pod("", cpu=cpu, **spec)["spec"]}
    fields = {"parallelism": size, "suspend": True, "template": template}
    return manifest("Job", name, labels=IN_QUEUE, spec=fields)


def explained(scenario, name):
    history = History()
    history.note(scenario.decisions)
    return explain_pod(scenario._simulation.engine, history, f"default/{name}")


@pytest.fixture
def said(capsys):
    def lines(scenario, name):
        print_explanation(explained(scenario, name))
        return capsys.readouterr().out.splitlines()

    return lines


def fixes(scenario, name):
    return {fix.changes[0].text: fix.message for fix in explained(scenario, name).fixes}


def tried(scenario, *pods):
    return dry_run(scenario._simulation.engine, [event.object for event in decode_value(list(pods))])


def test_a_fix_names_the_pod_that_would_take_its_room(said):
    scenario = cluster(pod("busy", cpu=3, node="a"), pod("older", cpu=4), pod("web", cpu=4))
    assert said(scenario, "web")[-8:-3] == [
        "",
        "Changes that were tried, and what each would do",
        "  1. ask for 3 less cpu (1): it would run on a",
        "  2. add 1 node like a: default/older would go first, and leave too little room for it",
        "  3. delete default/busy from a: default/older would go first, and leave too little room for it",
    ]
    hindrances = [
        fix.hindrance and (fix.hindrance.cause, fix.hindrance.names)
        for fix in explained(scenario, "web").fixes
    ]
    assert hindrances == [None, *[("overtaken", ["default/older"])] * 2]
    assert fixes(scenario, "older")["add 1 node like a"] == "it would run on new-node-1"


def test_a_fix_names_the_workload_that_would_take_its_quota():
    scenario = cluster(*(pod(name, cpu=2, labels=IN_QUEUE) for name in ("older", "web")), quota=1)
    assert fixes(scenario, "web")["raise q's quota of cpu in flavor std by 1"] == (
        "default/older would go first, and leave too little quota for it"
    )


def test_the_head_of_a_strict_queue_loses_its_place_by_being_created_again():
    pods = pod("head", cpu=5, labels=IN_QUEUE), pod("next", cpu=3, labels=IN_QUEUE)
    assert fixes(cluster(*pods, cpu=9, queueingStrategy="StrictFIFO"), "head") == {
        "raise q's quota of cpu in flavor std by 1": "it would run on a",
        "ask for 1 less cpu (4)": "it would lose its place by being created again, "
        "so default/next would go first, and leave too little quota for it",
    }


def test_a_pod_that_is_created_again_loses_its_advance_reservation():
    scenario = Scenario()
    scenario.load(Path(__file__).parents[2] / "examples" / "backfill.yaml")
    scenario.run(900)
    assert fixes(scenario, "wide")["ask for 4 less nvidia.com/gpu (4)"] == (
        "it would lose its place by being created again, "
        "so default/long would go first, and leave too little room for it"
    )


def test_behind_a_strict_head_nothing_is_promised(said, capsys):
    pods = pod("head", cpu=5, labels=IN_QUEUE), pod("web", cpu=1, labels=IN_QUEUE)
    scenario = cluster(*pods, queueingStrategy="StrictFIFO")
    why = "the queue q is StrictFIFO, so default/head must be admitted first"
    assert said(scenario, "web")[0] == f"default/web: waiting. It would fit on a, but {why}."
    answer = explained(scenario, "web")
    assert (answer.prospect, answer.hindrance.names, answer.workload.message) == (None, ["default/head"], why)
    print_dry_run(tried(scenario, pod("new", cpu=1, labels=IN_QUEUE)))
    text = capsys.readouterr().out
    assert text.startswith("0 of 1 pod would be placed.\n")
    assert f"default/new: would wait. It would fit on a, but {why}.\n" in text
    assert "It would wait in the queue q.\n" in text
    assert tried(scenario, pod("urgent", cpu=1, labels=IN_QUEUE, priority=9)).pods[0].node == "a"


def test_in_a_dry_run_a_refused_pod_blocks_those_after_it_in_a_strict_queue():
    pods = (pod(name, cpu=cpu, labels=IN_QUEUE) for name, cpu in (("z", 1), ("y", 9), ("x", 1)))
    fates = tried(cluster(queueingStrategy="StrictFIFO"), *pods).pods
    assert [each.node for each in fates] == ["a", None, None]
    assert fates[2].message == "the queue q is StrictFIFO, so default/y must be admitted first"


def test_an_attempt_that_was_never_made_has_reserved_nothing():
    [fate] = tried(cluster(admissionChecks=["budget"]), pod("new", cpu=1, labels=IN_QUEUE)).pods
    assert fate.message == "there is quota for it, but it must also pass its admission checks: 'budget'"


def test_a_pod_whose_bind_failed_is_in_backoff():
    scenario = cluster(pod("web", cpu=1), manual=["Bind"])
    scenario.refuse(scenario.decisions[-1])
    answer = explained(scenario, "web")
    assert answer.summary == "It would fit on a, but it is in backoff, as its last attempt or Bind failed."
    assert answer.prospect is None


def test_when_more_waits_ahead_than_is_tried_nothing_is_promised():
    scenario = cluster(node("big", cpu=500, pods=500))
    scenario.add(*(pod(f"p{number}", cpu=1) for number in range(210)))
    assert explained(scenario, "p150").summary == "It fits on big, and waits only for its turn."
    assert explained(scenario, "p209").summary == (
        "It would fit on big, but more waits ahead of it than could be tried, and that may go first."
    )
    assert not tried(scenario, pod("new", cpu=1)).certain


def test_a_job_is_bound_only_once_all_its_pods_are(said):
    scenario = cluster()
    # Past the reader of files, which would make its pods.
    scenario._simulation.apply(*decode_value([job("train", 2)]))
    scenario.run(1)
    assert (
        said(scenario, "train")[0]
        == "default/train: waiting. It is admitted, and waits for 2 pods to be created."
    )
    claim = {"name": "v", "persistentVolumeClaim": {"claimName": "data"}}
    scenario.add(
        pod("train-0", cpu=1, owner="Job/train"), pod("train-1", cpu=1, owner="Job/train", volumes=[claim])
    )
    scenario.run(1)
    assert said(scenario, "train")[0] == (
        "default/train: waiting. One of its 2 pods has no node. This is about default/train-1. "
        'It cannot be placed: persistentvolumeclaim "data" not found.'
    )
    scenario.delete("Pod", "train-1")
    scenario.add(pod("train-2", cpu=1, owner="Job/train"))
    scenario.run(1)
    assert said(scenario, "train")[0] == "default/train: bound. It has 2 pods on a."


@pytest.mark.parametrize("membership", [{}, {"labels": IN_QUEUE}, {"annotations": {GROUP: "g", COUNT: "1"}}])
@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (
            {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}]},
            'persistentvolumeclaim "x" not found',
        ),
        ({"priorityClassName": "x"}, "PriorityClass 'x' not found"),
        ({"runtimeClassName": "x"}, "RuntimeClass 'x' not found"),
    ],
)
def test_a_missing_claim_or_class_is_no_shortage_of_nodes(said, membership, spec, reason):
    lines = said(cluster(pod("web", cpu=1, **membership, **spec)), "web")
    assert lines[0] == f"default/web: waiting. It cannot be placed: {reason}."
    assert "short" not in "".join(lines)


def test_a_resource_that_its_queue_does_not_cover_is_no_shortage_of_quota():
    assert explained(cluster(pod("web", memory="1Gi", labels=IN_QUEUE)), "web").summary == (
        "No flavor of its queue suits it: ClusterQueue 'q' has no quota for 'memory'."
    )


def test_a_gang_that_lacks_pods_has_no_place_in_its_queue(said):
    member = pod("g-0", cpu=1, labels=IN_QUEUE, annotations={GROUP: "g", COUNT: "3"})
    assert said(cluster(member), "g-0")[:4] == [
        "default/g-0: waiting. Only 1 of the 3 pods that it needs exist.",
        "It has priority 0 and asks for cpu 1.",
        "No start can be estimated, as this kind of wait is not forecast.",
        "Its Workload default/g (3 pods) has no place in the queue q until that changes.",
    ]


def test_a_stopped_queue_gives_no_position(said):
    lines = said(cluster(pod("web", cpu=1, labels=IN_QUEUE), stopPolicy="Hold"), "web")
    assert "It waits in the queue q, which admits nothing for now." in lines


@pytest.mark.parametrize(("namespace", "is_told"), [("default", True), ("other", False)])
def test_only_its_own_namespace_is_searched_for_gated_pods(namespace, is_told):
    member = pod("g-0", cpu=1, annotations={GROUP: "g", COUNT: "3"})
    scenario = cluster(member, pod(f"{namespace}/gated", schedulingGates=[{"name": "hold"}]))
    assert ("scheduling gates" in explained(scenario, "g-0").summary) == is_told


@pytest.mark.parametrize("uids", [("old", "new"), (None, None)])
def test_a_reused_name_is_told_from_the_pod_that_was_evicted(uids):
    old, new = (pod("db-0", cpu=3, uid=uid) for uid in uids)
    scenario = cluster(old)
    scenario.add(pod("urgent", cpu=3, priority=9))
    scenario.run(60)
    assert explained(scenario, "db-0").state == "evicted"
    earlier = "An earlier pod of this name was evicted at 2026-01-01T00:00:01Z from a for default/urgent"
    steps = [
        (lambda: scenario.add(new), "waiting", "The only node cannot take it."),
        (lambda: scenario.delete("Pod", "urgent"), "bound", "It runs on a, by decision"),
        (lambda: scenario.delete("Pod", "db-0"), "gone", "It has finished or been deleted."),
    ]
    for step, state, summary in steps:
        step()
        scenario.run(20)
        answer = explained(scenario, "db-0")
        assert (answer.state, answer.eviction, answer.earlier_eviction.node) == (state, None, "a")
        assert answer.summary.startswith(summary)
        assert answer.summary.endswith(f"{earlier}, under the rule Preempted.")
        assert all(each.seq > answer.earlier_eviction.seq for each in answer.decisions)


def test_an_eviction_that_was_refused_is_not_laid_to_an_earlier_pod():
    scenario = cluster(pod("db-0", cpu=3, node="a"), pod("urgent", cpu=3, priority=9), manual=["Evict"])
    scenario.refuse(scenario.decisions[-1])
    answer = explained(scenario, "db-0")
    assert (answer.state, answer.summary, answer.earlier_eviction) == ("bound", "It runs on a.", None)


def answers_in(file):
    """About all that waits, and every gang, wherever the scenario expects something."""
    found = []

    class Asking(runner.Script):
        def do_expect(self, expectations):
            engine = self.simulation.engine
            workloads = {each.spec.name: each for each in engine.quota.workloads.by_key.values()}
            history = History()
            history.note(self.scenario.decisions)
            for name in sorted(engine.pods.keys() - engine.cluster.placed.keys() | workloads.keys())[:12]:
                found.append(answer := explain_pod(engine, history, name))
                if answer.state == "bound" and name not in engine.pods:
                    members = engine.quota.workloads.named(name).members
                    assert members.keys() <= engine.cluster.placed.keys()
            super().do_expect(expectations)

    for document in runner.yaml_documents(file.read_text()):
        runner.play_one(document, str(file), Asking)
    return found


@pytest.mark.parametrize(
    ("file", "summary"),
    [
        (
            "quota/case-04-backoff",
            "It would fit on n, but it is in backoff until 2026-01-01T00:02:40Z, "
            "as its pods did not get ready in time.",
        ),
        (
            "quota/case-11-held-quota",
            "It would fit on n, but the free quota is held for default/head, "
            "which comes first in the cohort.",
        ),
        (
            "quota/victims",
            "It would fit on n, but nothing is admitted until the pods of default/p-1 "
            "are ready (blockAdmission).",
        ),
        (
            "quota/gang-eviction",
            "It is being evicted, under the rule ClusterQueueStopped, and 2 pods have yet to stop.",
        ),
        ("quota/admission-hold", "ClusterQueue 'shared' admits nothing while Kueue runs."),
        ("quota/jobs", "It has finished."),
        ("quota/gang-across-jobs", "Its pods queue as members of a larger gang, and each has a node."),
        (
            "preemption/evictions",
            "It would fit on a by preempting, but it has preempted in vain, and must wait to preempt again.",
        ),
        (
            "yunikorn/users",
            "A limit is reached: it needs 1 of cpu, and user 'ann' in root.red has 0 left of a limit of 1.",
        ),
    ],
)
def test_a_scenario_has_this_said_of_it(file, summary):
    assert summary in [each.summary for each in answers_in(SCENARIOS / f"{file}.yaml")]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["quota", "yunikorn", "backfill", "preemption", "migration", "gpu"])
def test_every_scenario_is_explained_in_whole_sentences_and_ends_as_if_nobody_had_asked(folder):
    answers = [each for file in sorted((SCENARIOS / folder).glob("*.yaml")) for each in answers_in(file)]
    assert answers
    for answer in answers:
        assert re.fullmatch(r"[A-Z0-9].*[^.?][.?]", answer.summary), answer.summary
        assert not re.search(
            r"It waits, as|^Waiting|unqueued|nodes are short.*not found", answer.summary, re.IGNORECASE
        )
        assert not (answer.prospect and answer.hindrance)


@pytest.mark.parametrize("kind", ["queued Job", "Job", "JobSet", "Workload"])
def test_a_job_of_another_scheduler_is_said_to_be_left_to_it(kind):
    work = job("train", 2, schedulerName="volcano")
    if kind == "Job":
        work["metadata"]["labels"] = {}
    elif kind == "JobSet":
        spec = {"suspend": True, "replicatedJobs": [{"name": "all", "template": {"spec": work["spec"]}}]}
        work |= {"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": kind, "spec": spec}
    elif kind == "Workload":
        sets = [{"name": "main", "count": 2, "template": work["spec"]["template"]}]
        work = kueue_object(kind, "train", queueName="q", podSets=sets)
    stepper = Stepper(
        node("a", cpu=4), kueue_object("ResourceFlavor", "std"), *queue_objects("q", {"std": 4})
    )
    stepper.send(work)
    assert stepper.run() == []
    assert explain_pod(stepper.engine, History(), "default/train").summary == (
        "It is left to the scheduler 'volcano', which its pod template names. "
        "To have it scheduled here, create it again with schedulerName: roadstead."
    )
    with pytest.raises(NotFoundError):
        explain_pod(stepper.engine, History(), "other/train")
