import json

import pytest

from roadstead.manifests import ManifestError, read_events
from roadstead.testing import Scenario, manifest, node, pod
from roadstead_schemas.events import Deleted
from roadstead_schemas.pods import Pod
from tests.support.storage import claim, storage_class, volume

TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": pod("x", cpu=1)["spec"]}


def controller(kind, status=None, labels=None, **spec):
    return manifest(kind, "team/web", labels=labels, spec={"template": TEMPLATE} | spec, status=status)


def lines(*documents):
    return "\n".join(map(json.dumps, documents))


def pods(located):
    """Their names, with a minus for a deletion."""
    events = [each.event for each in located if isinstance(getattr(each.event, "object", None), Pod)]
    return [("-" if isinstance(event, Deleted) else "") + event.object.metadata.name for event in events]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (controller("Deployment"), ["web-00001"]),
        (controller("Deployment", replicas=0), []),
        (controller("ReplicaSet", replicas="2"), ["web-00001", "web-00002"]),
        (
            controller("ReplicationController", replicas=2, selector={"app": "web"}),
            ["web-00001", "web-00002"],
        ),
        (controller("StatefulSet", replicas=2, ordinals={"start": 5}), ["web-5", "web-6"]),
        (controller("Job", parallelism=5, completions=2), ["web-00001", "web-00002"]),
        (controller("Job", {"succeeded": 4}, parallelism=3, completions=5), ["web-00001"]),
        (controller("Job", {"failedIndexes": "0,2-4"}, parallelism=3, completions=5), ["web-00001"]),
        (controller("Job", {"conditions": [{"type": "Failed", "status": "True"}]}), []),
        (controller("Job", suspend=True), []),
        (controller("Job", labels={"kueue.x-k8s.io/queue-name": "q"}, suspend=True), ["web-00001"]),
        (controller("Job") | {"apiVersion": "batch.volcano.sh/v1alpha1"}, []),
    ],
)
def test_a_controller_becomes_its_pods(read, document, expected):
    assert pods(read(lines(document))) == expected


def test_a_deployments_pod_has_its_template_namespace_and_owner(read):
    made = read(lines(controller("Deployment")))[-1].event.object
    assert (made.metadata.namespace, made.metadata.labels) == ("team", {"app": "web"})
    assert made.spec.containers[0].resources.requests == {"cpu": 1}
    [owner] = made.metadata.owner_references
    assert (owner.kind, owner.name, owner.controller) == ("ReplicaSet", "web", True)


@pytest.mark.parametrize("step", [1, -1], ids=["pods last", "pods first"])
@pytest.mark.parametrize(
    ("kind", "owner"),
    [
        ("Job", "Job/web"),
        ("ReplicationController", "ReplicationController/web"),
        ("Deployment", "ReplicaSet/web-5d8f7c"),
    ],
)
def test_no_pods_are_made_when_the_input_holds_them(read, kind, owner, step):
    files = [lines(controller(kind)), lines(pod("team/real", owner=owner))][::step]
    assert pods(read(*files)) == ["real"]


def test_controllers_that_want_too_many_pods_in_all_are_refused_before_any_is_made(read):
    huge = [
        controller(kind, replicas=10**6) for kind in ("Deployment", "Deployment", "ReplicaSet", "StatefulSet")
    ]
    with pytest.raises(ManifestError, match=r"^input:4: StatefulSet web: spec: .* more than 2,000,000 pods"):
        read(lines(*huge))


def test_pods_in_another_namespace_do_not_count(read):
    assert pods(read(lines(controller("Job"), pod("real", owner="Job/web")))) == ["web-00001", "real"]


def test_a_deployment_leaves_its_pods_to_its_replica_set(read):
    replica_set = manifest("ReplicaSet", "team/other", owner="Deployment/web", spec={"template": TEMPLATE})
    assert pods(read(lines(controller("Deployment"), replica_set))) == ["other-00001"]


def test_pods_follow_scaling_new_templates_and_deletion(read):
    changed = controller("Deployment", template={"spec": pod("x", cpu=2)["spec"]})
    history = [controller("Deployment", replicas=count) for count in (1, 2, 2, 1)]
    located = read(lines(*history, changed, {"type": "DELETED", "object": changed}))
    assert pods(located) == ["web-00001", "web-00002", "-web-00002", "-web-00001", "web-00003", "-web-00003"]


def test_a_daemon_set_follows_the_nodes_that_it_may_run_on(read):
    linux = {"labels": {"os": "linux"}}
    located = read(
        lines(
            node("early", **linux),
            node("windows"),
            node("tainted", taints=["gpu"], **linux),
            controller("DaemonSet", template={"spec": {"nodeSelector": {"os": "linux"}}}),
            node("cordoned", taints=["node.kubernetes.io/unschedulable"], **linux),
            {"type": "DELETED", "object": node("early")},
        )
    )
    assert pods(located) == ["web-early", "web-cordoned", "-web-early"]
    [term] = located[-1].event.object.spec.affinity.node_affinity.required.node_selector_terms
    assert term.match_fields[0].values == ("early",)


def test_controllers_without_pods_share_one_warning(read, warnings):
    read(lines(*(manifest("StatefulSet", name) for name in "abc")))
    assert warnings == ["no pods are made for StatefulSet default/a and 2 more, with no `spec.template`"]


def test_controllers_can_be_left_alone(tmp_path, warnings):
    (tmp_path / "job.json").write_text(lines(controller("Job")))
    assert pods(read_events([tmp_path], warnings.append, controllers=False)) == []


@pytest.mark.parametrize("replicas", ["many", -1, 10**9])
def test_a_bad_replica_count_is_refused_at_its_line(read, replicas):
    with pytest.raises(ManifestError, match=r"^input:4: Deployment web: spec\.replicas: expected `int`"):
        read(f"kind: Deployment\nmetadata: {{name: web}}\nspec:\n  replicas: {replicas}\n")


def test_a_stateful_sets_pods_get_their_claims_unless_the_input_has_them():
    template = {"metadata": {"name": "data"}, "spec": claim("any")["spec"]}
    scenario = Scenario()
    scenario.add(node("a"), storage_class("local"), volume("only"))
    scenario.add(controller("StatefulSet", replicas=2, volumeClaimTemplates=[template], template={}))
    bind, refusal = scenario.run()
    assert [(each.claim, each.volume) for each in bind.volumes] == [("team/data-web-0", "only")]
    assert (refusal.pod, list(refusal.reasons)) == (
        "team/web-1",
        ["node(s) didn't find available persistent volumes to bind"],
    )

    scenario = Scenario()
    given = claim("team/data-web-0", size=999)
    scenario.add(node("a"), storage_class("local"), volume("only"), given)
    scenario.add(controller("StatefulSet", volumeClaimTemplates=[template], template={}))
    assert [type(each).__name__ for each in scenario.run()] == ["Unschedulable"]


def test_a_jobs_workload_does_not_stand_in_for_its_pods():
    scenario = Scenario()
    workload = manifest(
        "Workload", "team/job-web", owner="Job/web", spec={"podSets": [{"template": TEMPLATE}]}
    )
    scenario.add(node("a", cpu=1), workload, controller("Job"))
    assert "team/web-00001" in scenario._simulation.engine.pods
