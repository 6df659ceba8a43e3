"""The demo's scenes, in order."""

import time
from typing import Any

from roadstead.demo.stage import Stage
from roadstead_schemas.decisions import Bind, Resync, Unschedulable

Json = dict[str, Any]

_BURST_NODES, _BURST_PODS = 1000, 5000


def node(name: str, cpus: int) -> Json:
    room = {"cpu": str(cpus), "memory": f"{4 * cpus}Gi", "pods": "110"}
    return {"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": room}}


def pod(name: str, cpu: str) -> Json:
    container = {"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    return {"kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}}


async def tell(stage: Stage) -> None:
    async with stage.running():
        for scene in (_start, _place, _replay_a_missed_event, _burst):
            await scene(stage)


async def _start(stage: Stage) -> None:
    stage.say("The daemon starts. It knows nothing yet, so it asks to be told everything.")
    await stage.until(lambda: any(type(decision) is Resync for decision in stage.decisions))


async def _place(stage: Stage) -> None:
    stage.say("Three nodes of 4 CPUs join, and three pods of 3 CPUs arrive.")
    pods = ["web", "api", "backup"]
    await stage.send([*(node(f"node-{letter}", 4) for letter in "abc"), *(pod(name, "3") for name in pods)])
    for name in pods:
        await stage.until_decided(Bind, name)


async def _replay_a_missed_event(stage: Stage) -> None:
    stage.say("`report` needs 2 CPUs, which no node has left. The broker is slow to confirm that verdict.")
    with stage.confirmations_held_back():
        await stage.send([pod("report", "2")])
        await stage.until_decided(Unschedulable, "report")
        stage.say("`backup` ends while `report` is still in flight, so no queue holds `report` to wake it.")
        await stage.send([{"type": "DELETED", "object": pod("backup", "3")}])
        await stage.until(lambda: "default/backup" not in stage.daemon.state.engine.pods)
    stage.say("The confirmation comes, and the events that `report` missed are replayed to it.")
    await stage.until_decided(Bind, "report")


async def _burst(stage: Stage) -> None:
    stage.say(f"{_BURST_NODES:,} more nodes join, and {_BURST_PODS:,} pods arrive at once.")
    stage.is_showing_decisions = False
    await stage.send(node(f"node-{index}", 16) for index in range(_BURST_NODES))
    before, started = len(stage.decisions), time.perf_counter()
    await stage.send(pod(f"job-{index}", "500m") for index in range(_BURST_PODS))
    await stage.until(lambda: len(stage.decisions) >= before + _BURST_PODS)
    nodes = [decision.node for decision in stage.decisions[before:] if isinstance(decision, Bind)]
    seconds = time.perf_counter() - started
    stage.say(
        f"{len(nodes):,} were bound to {len(set(nodes)):,} nodes in {seconds:.1f} s, simulation included."
    )
