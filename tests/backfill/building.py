"""Queues and Jobs for the tests of reservations, estimates and usage."""

from roadstead.testing import Scenario, manifest, node
from roadstead_schemas.decisions import Admit, Reserve
from tests.support.queues import QUEUE, kueue_object, queue_objects

LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"


def cluster(cpus, queues, config=None, *, nodes=1):
    """`queues` gives each one's quota, or that and more of its spec."""
    scenario = Scenario({"queue": {"flushAfterSeconds": 0}} | (config or {}))
    scenario.add(
        *(node(f"n{index}", cpu=cpus) for index in range(nodes)), kueue_object("ResourceFlavor", "plain")
    )
    for name, stated in queues.items():
        quota, spec = stated if isinstance(stated, tuple) else (stated, {})
        scenario.add(*queue_objects(name, {"plain": quota}, **spec))
    return scenario


def job(name, queue, pods=1, *, cpu=1, runs=None, limit=None, **pod_spec):
    container = {"name": "main", "resources": {"requests": {"cpu": cpu}}}
    template = {
        "metadata": {
            "labels": {"app": name},
            "annotations": {"roadstead/run-seconds": str(runs)} if runs else {},
        },
        "spec": {"containers": [container], "restartPolicy": "Never"} | pod_spec,
    }
    spec = {"suspend": True, "parallelism": pods, "completions": pods, "template": template}
    return manifest("Job", name, labels={QUEUE: queue} | ({LIMIT: str(limit)} if limit else {}), spec=spec)


def admitted(decisions):
    return [one.workload.removeprefix("default/") for one in decisions if isinstance(one, Admit)]


def reserved(decisions):
    return [one for one in decisions if isinstance(one, Reserve)]


def engine_of(scenario):
    return scenario._simulation.engine
