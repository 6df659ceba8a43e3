"""A pod's request, and what an API server would have filled in."""

import pytest

from roadstead.testing import manifest, node, pod
from roadstead.wire import InvalidFieldError
from tests.support.stepper import Stepper

MI = 2**20


def container(sidecar=False, **requests):
    return {"resources": {"requests": requests}} | ({"restartPolicy": "Always"} if sidecar else {})


def parsed(*others, **spec):
    stepper = Stepper(*others, manifest("Pod", "p", spec=spec))
    return stepper.engine.pods["default/p"]


@pytest.mark.parametrize(
    ("init", "cpu"),
    [
        ([], 3000),
        ([container(cpu=5)], 5000),
        ([container(cpu=2), container(cpu=2)], 3000),
        ([container(sidecar=True, cpu=1)], 4000),
        ([container(sidecar=True, cpu=1), container(cpu=5)], 6000),
        ([container(cpu=5), container(sidecar=True, cpu=1)], 5000),
    ],
)
def test_init_containers_run_alone_except_for_the_sidecars_before_them(init, cpu):
    assert parsed(containers=[container(cpu=1), container(cpu=2)], initContainers=init).requests == {
        "cpu": cpu
    }


def test_each_value_rounds_up_to_a_thousandth_and_the_total_to_a_unit():
    both = [container(cpu="0.1m", memory="400m")] * 2
    assert parsed(containers=both).requests == {"cpu": 2, "memory": 1}


def test_pod_level_requests_replace_the_sum_and_overhead_comes_last():
    asked = parsed(
        containers=[container(cpu=1, memory="1Mi", **{"example.com/fpga": 1})],
        resources={"requests": {"cpu": 4, "example.com/fpga": 9}},
        overhead={"cpu": "250m"},
    )
    assert asked.requests == {"cpu": 4250, "memory": MI, "example.com/fpga": 1}


def test_scoring_assumes_a_request_only_where_none_is_stated():
    shape = parsed(containers=[container(cpu=0), container(memory="1Mi")]).shape
    assert shape.requests == {"memory": MI}
    assert shape.scored_requests == {"cpu": 100, "memory": 201 * MI}


def test_with_pod_level_requests_a_resident_is_assumed_only_what_the_whole_pod_lacks():
    shape = parsed(
        containers=[container(memory="1Mi"), container()], resources={"requests": {"cpu": 1}}
    ).shape
    assert shape.scored_requests["memory"] == 201 * MI
    assert (shape.resident_cpu, shape.resident_memory) == (1000, MI)


def test_a_limit_with_no_request_is_the_request():
    resources = {"limits": {"cpu": 2, "memory": "1Mi"}, "requests": {"cpu": 1}}
    assert parsed(containers=[{"resources": resources}]).requests == {"cpu": 1000, "memory": MI}


def test_a_pod_level_limit_serves_only_where_no_container_asks():
    asked = parsed(containers=[container(cpu=1)], resources={"limits": {"cpu": 8, "memory": "1Mi"}})
    assert asked.requests == {"cpu": 1000, "memory": MI}


def test_a_limit_range_fills_in_requests_in_its_own_namespace():
    limits = [{"type": "Container", "default": {"cpu": 2, "memory": "2Mi"}, "defaultRequest": {"cpu": 1}}]
    ours, theirs = (manifest("LimitRange", name, spec={"limits": limits}) for name in ("r", "other/r"))
    assert parsed(ours, containers=[container()]).requests == {"cpu": 1000, "memory": 2 * MI}
    assert parsed(theirs, containers=[container()]).requests == {}


def test_a_limit_range_leaves_alone_a_pod_that_an_api_server_stored():
    limits = manifest("LimitRange", "r", spec={"limits": [{"type": "Container", "default": {"cpu": 2}}]})
    stored = pod("p", uid="1", metadata={"creationTimestamp": "2026-01-01T00:00:00Z"})
    assert Stepper(limits, stored).engine.pods["default/p"].requests == {}


def test_a_pod_waits_for_its_runtime_class_and_then_gains_what_that_adds():
    stepper = Stepper(
        node("plain", cpu=9),
        node("safe", cpu=2, labels={"sandbox": "yes"}, taints=["sandbox"]),
        pod("p", cpu=1, runtimeClassName="kata"),
    )
    assert "RuntimeClass 'kata' not found" in stepper.run()[0]["message"]
    assert stepper.engine.missing_references() == ["RuntimeClass kata"]
    scheduling = {"nodeSelector": {"sandbox": "yes"}, "tolerations": [{"operator": "Exists"}]}
    stepper.send(manifest("RuntimeClass", "kata", overhead={"podFixed": {"cpu": 1}}, scheduling=scheduling))
    assert stepper.binds() == {"p": "safe"}
    assert stepper.used("safe") == 2000


def test_priority_comes_from_the_named_class_the_default_class_or_the_system():
    classes = [
        manifest("PriorityClass", "high", value=9, preemptionPolicy="Never"),
        manifest("PriorityClass", "usual", value=3, globalDefault=True),
    ]
    assert parsed(*classes).priority == 3
    assert parsed(*classes, priority=1).priority == 1
    assert parsed(priorityClassName="system-node-critical").priority == 2_000_001_000
    high = parsed(*classes, priorityClassName="high")
    assert (high.priority, high.spec.preemption_policy) == (9, "Never")


def test_a_pod_waits_for_its_priority_class_and_keeps_the_priority_when_that_goes():
    late, waiting = manifest("PriorityClass", "late", value=7), pod("p", priorityClassName="late")
    stepper = Stepper(node("n"), waiting)
    assert stepper.binds() == {}
    stepper.send(late)
    assert stepper.binds() == {"p": "n"}
    stepper.delete(late)
    stepper.send(pod("p", priorityClassName="late", node="n"))
    assert stepper.engine.pods["default/p"].priority == 7


@pytest.mark.parametrize(
    ("asked", "reason", "held"), [(1, "", 2000), (4, "Deferred", 4000), (4, "Infeasible", 2000)]
)
def test_a_resized_container_holds_the_larger_request_unless_that_is_infeasible(asked, reason, held):
    status = {
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}],
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
    }
    assert Stepper(node("n", cpu=8), pod("p", cpu=asked, node="n", status=status)).used("n") == held


@pytest.mark.parametrize(
    ("asked", "applied", "allocated", "reason", "held"),
    [(1, 3, 1, "", 3000), (1, 1, 3, "", 3000), (4, 2, 2, "Deferred", 4000), (4, 2, 2, "Infeasible", 2000)],
)
@pytest.mark.parametrize("level", ["pod", "container"])
def test_a_resize_holds_what_is_applied_or_allocated(level, asked, applied, allocated, reason, held):
    status = {"resources": {"requests": {"cpu": applied}}, "allocatedResources": {"cpu": allocated}}
    if level == "pod":
        resized = pod("p", node="n", spec={"resources": {"requests": {"cpu": asked}}}, status=status)
    else:
        resized = pod("p", node="n", cpu=asked, status={"containerStatuses": [status | {"name": "main"}]})
    resized["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
    stepper = Stepper(node("n", cpu=8), resized)
    assert stepper.used("n") == stepper.restored().used("n") == held


def test_the_end_of_a_pod_level_shrink_wakes_the_pod_that_fits_then():
    def shrinking(held):
        status = {"resources": {"requests": {"cpu": held}}}
        return pod("old", node="n", spec={"resources": {"requests": {"cpu": 1}}}, status=status)

    stepper = Stepper(node("n", cpu=4), shrinking(3), pod("new", cpu=3))
    assert stepper.binds() == {}
    stepper.send(shrinking(1))
    assert stepper.binds() == {"new": "n"}


def test_a_node_falls_back_on_its_capacity_and_may_have_no_pod_limit():
    roomy = manifest("Node", "n", status={"capacity": {"cpu": 1}})
    assert len(Stepper(roomy, *(pod(f"p{i}", cpu="1m") for i in range(300))).binds()) == 300


def required(**term):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    ("bad", "path"),
    [
        (pod("p", cpu="two"), "spec.containers[0].resources.requests.cpu"),
        (
            pod("p", initContainers=[{"resources": {"limits": {"cpu": "x"}}}]),
            "initContainers[0].resources.limits.cpu",
        ),
        (pod("p", overhead={"memory": "-1"}), "spec.overhead.memory"),
        (pod("p", priority=2**31), "spec.priority"),
        (pod("p", tolerations=[{"operator": "exists"}]), "spec.tolerations[0].operator"),
        (pod("p", affinity=required(matchExpressions=[{"key": "a", "operator": "Is"}])), "[0].operator"),
        (pod("p", affinity=required(matchExpressions=[{"key": "a", "operator": "Gt"}])), "[0].values"),
        (pod("p", containers=[{"ports": [{"hostPort": 70000}]}]), "spec.containers[0].ports[0].hostPort"),
        ({"kind": "Pod", "metadata": {"name": "a/b"}}, "metadata.name"),
        (node("n", cpu="1K"), "status.allocatable.cpu"),
        (node("n", taints=["a:Never"]), "spec.taints[0].effect"),
        (manifest("PriorityClass", "c", value=2**40), "value"),
        (manifest("RuntimeClass", "c", overhead={"podFixed": {"cpu": "x"}}), "overhead.podFixed.cpu"),
    ],
)
def test_an_invalid_object_is_refused_with_its_path(bad, path):
    with pytest.raises(InvalidFieldError) as refusal:
        Stepper(bad)
    assert refusal.value.path.startswith("object.")
    assert refusal.value.path.endswith(path)
