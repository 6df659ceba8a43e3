"""Each suggested fix is applied as events to a second scheduler, which must then place the pod."""

from collections import Counter

import msgspec
import pytest

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.replay.simulation import Simulation
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from roadstead.wire import decode_value
from tests.support.questions import RandomCluster, by_identity, events_for
from tests.support.random_manifests import key_of
from tests.support.stepper import Stepper, as_json

SETTINGS = msgspec.convert({"queue": {"flushAfterSeconds": 0}}, Settings)


def send(simulation, documents):
    for event in decode_value(list(documents)):
        simulation.apply(event)
    simulation.run_out(simulation.now_ms + 120_000)


def settled(cluster, fillers, asked):
    """The fillers that wait are deleted, so that no other pod takes the room that a fix makes."""
    simulation = Simulation(SETTINGS)
    send(simulation, cluster.objects + fillers)
    placed = simulation.engine.cluster.placed
    send(simulation, [{"type": "DELETED", "object": each} for each in fillers if key_of(each) not in placed])
    send(simulation, asked)
    return simulation


def without_owner(filler):
    """Its controller would replace it when it is evicted, and the replacement would wait too."""
    return filler | {"metadata": filler["metadata"] | {"ownerReferences": []}}


def check_fixes(seed):
    cluster = RandomCluster(seed)
    fillers = [without_owner(pod) for index in range(10) for pod in cluster.pods(f"filler-{index}")]
    asked = cluster.pods("asked", cpus=("1", "3", "3500m", "5"))
    key = key_of(asked[0])
    answer = as_json(explain_pod(settled(cluster, fillers, asked).engine, History(), key))
    for fix in answer["fixes"]:
        simulation, manifests = (
            settled(cluster, fillers, asked),
            by_identity(cluster.objects + fillers + asked),
        )
        # Patches are for a pod as an API server returns it, with its defaults.
        manifests |= by_identity(as_json(pod.manifest) for pod in simulation.engine.pods.values())
        send(simulation, [event for change in fix["changes"] for event in events_for(change, manifests)])
        assert key in simulation.engine.cluster.placed, (seed, fix)
        assert simulation.engine.cluster.placed[key].node_name == fix["node"], (seed, fix)
    return answer


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 1000), marks=pytest.mark.slow)])
def test_every_fix_gets_the_pod_placed_where_it_says(seeds):
    answers = [check_fixes(seed) for seed in seeds]
    fixes = [fix for answer in answers for fix in answer["fixes"]]
    verbs = Counter(change["text"].split()[0] for fix in fixes for change in fix["changes"])
    waiting = [answer for answer in answers if answer["state"] == "waiting"]
    print(len(fixes), "fixes for", sum(bool(a["fixes"]) for a in waiting), "of", len(waiting), "pods:", verbs)
    assert [each["summary"] for each in waiting if each["summary"].endswith("..")] == []
    assert {"ask", "add", "delete", "drop", "raise", "remove", "tolerate", "use"} <= verbs.keys()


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
