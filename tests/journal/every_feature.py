"""Writes a small journal that uses every feature. Each released format has one, which is never rewritten.

python -m tests.journal.every_feature tests/journal/format-N
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from roadstead.testing import manifest, node, pod
from tests.support.daemons import ROADSTEAD, lines_of
from tests.support.storage import claim, storage_class, user, volume

YUNIKORN = """
partitions:
  - name: default
    queues: [{name: root, queues: [{name: default}, {name: small, resources: {max: {vcore: 1}}}]}]
"""
QUEUED = {"kueue.x-k8s.io/queue-name": "main"}


def pool(name, count=1, **room):
    """Each feature has nodes of its own."""
    return [node(f"{name}-{index}", labels={"pool": name}, **room) for index in range(count)]


def within(name, made):
    return made | {"spec": made["spec"] | {"nodeSelector": {"pool": name}}}


def in_the_snapshot():
    quotas = [{"name": "standard", "resources": [{"name": "cpu", "nominalQuota": 2}]}]
    queue = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": quotas}]}
    gang = {"labels": {"scheduling.x-k8s.io/pod-group": "pair"}}
    budget = {"spec": {"selector": {"matchLabels": {"app": "low"}}}, "status": {"disruptionsAllowed": 1}}
    return [
        *pool("preempt", cpu=2),
        manifest("PriorityClass", "high", value=9),
        manifest("PodDisruptionBudget", "low", **budget),
        pod("low", cpu=2, node="preempt-0", uid="low", labels={"app": "low"}),
        # A DaemonSet's pod stays outside the YuniKorn tree that comes later, and so keeps its nomination.
        within("preempt", pod("high", cpu=2, priorityClassName="high", owner="DaemonSet/high")),
        *pool("gpu", cpu=8, gpus=1),
        within("gpu", pod("share", annotations={"gpu-fraction": "0.75"})),
        *pool("disk"),
        storage_class("local"),
        volume("v"),
        claim("c"),
        within("disk", user("stateful", "c")),
        *pool("quota", cpu=8),
        manifest("Namespace", "default"),
        manifest("ResourceFlavor", "standard"),
        manifest("ClusterQueue", "research", spec=queue),
        manifest("LocalQueue", "main", spec={"clusterQueue": "research"}),
        within("quota", pod("admitted", cpu=2, labels=QUEUED)),
        within("quota", pod("queued", cpu=2, labels=QUEUED)),
        manifest("PodGroup", "pair", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": 2}),
        within("quota", pod("pair-0", cpu=1, **gang)),
        *pool("move", 2, cpu=1),
        within(
            "move",
            pod(
                "mover",
                cpu=1,
                node="move-0",
                owner="ReplicaSet/mover",
                annotations={"descheduler.alpha.kubernetes.io/evict": "true"},
            ),
        ),
        manifest("PodMigrationJob", "move", spec={"podRef": {"namespace": "default", "name": "mover"}}),
        pod("gated", schedulingGates=[{"name": "hold"}]),
        within("late", pod("parked")),
        *pool("closed"),
        pod("unreadable", node="closed-0", containers="?"),
        {"type": "DELETED", "object": pod("buried", uid="buried")},
    ]


def in_the_steps():
    return [
        manifest("ConfigMap", "yunikorn/yunikorn-configs", data={"queues.yaml": YUNIKORN}),
        *pool("tree", cpu=8),
        *(within("tree", pod(f"capped-{index}", cpu=1, labels={"queue": "small"})) for index in range(2)),
    ]


def run_daemon(state_dir, events, *, until=None):
    """Its decisions, once the input has ended. It ends after a decision with the fields `until`."""
    command = [*ROADSTEAD, "run", "--bus", "stdio", "--policy", "gpu", "--state-dir", state_dir]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as daemon:
            daemon.stdin.write(lines_of(events))
            daemon.stdin.flush()
            decisions = []
            while until and not any(until.items() <= each.items() for each in decisions):
                decisions.append(json.loads(daemon.stdout.readline()))
            daemon.stdin.close()
            decisions += map(json.loads, daemon.stdout)
        log.seek(0)
        assert daemon.returncode == 0, log.read().decode()
    return decisions


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for decision in run_daemon(folder, in_the_snapshot(), until={"reason": "Migrated"}) + run_daemon(
        folder, in_the_steps()
    ):
        print(json.dumps(decision))
    (folder / "journal/lock").unlink()
