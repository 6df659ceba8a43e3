"""The demo's scenes, in order."""

import time

from roadstead.demo.manifests import manifest, member_of, node, owned_by, pod, queues
from roadstead.demo.stage import Stage
from roadstead_schemas.decisions import Bind, Inadmissible, Migration, Resync, Unschedulable

_BURST_NODES, _BURST_PODS = 1000, 5000


async def tell(stage: Stage) -> None:
    for scene in (_start, _place, _replay_a_missed_event, _admit_a_gang, _preempt, _move, _burst):
        await scene(stage)


async def _start(stage: Stage) -> None:
    stage.say("The daemon starts. It knows nothing yet, so it asks to be told everything.")
    await stage.until(lambda: any(type(decision) is Resync for decision in stage.decisions))


async def _place(stage: Stage) -> None:
    stage.say("Three nodes of 4 CPUs join. Three pods of 3 CPUs arrive, and a small one.")
    await stage.send(node(f"node-{letter}", 4) for letter in "abc")
    web = owned_by("web")
    await stage.send(
        [
            pod("web-1", "3", web),
            pod("backup", "3"),
            pod("crawler", "3", priority=-10),
            pod("web-2", "500m", web),
        ]
    )
    for name in ("web-1", "backup", "crawler", "web-2"):
        await stage.until_decided(Bind, name)


async def _replay_a_missed_event(stage: Stage) -> None:
    stage.say("`report` needs 2 CPUs, which no node has left. The broker is slow to confirm that verdict.")
    with stage.confirmations_held_back():
        await stage.send([pod("report", "2", preemptionPolicy="Never")])
        await stage.until_decided(Unschedulable, "report")
        stage.say("`backup` ends while `report` is still in flight, so no queue holds `report` to wake it.")
        await stage.send([{"type": "DELETED", "object": pod("backup", "3")}])
        await stage.until(lambda: "default/backup" not in stage.daemon.state.engine.pods)
    stage.say("The confirmation comes, and the events that `report` missed are replayed to it.")
    await stage.until_decided(Bind, "report")


async def _admit_a_gang(stage: Stage) -> None:
    stage.say("Two more nodes join. `train` is a gang of two, so its first pod waits, although it would fit.")
    gang = member_of("train", size=2, queue="research")
    await stage.send(
        [node("node-d", 4), node("node-e", 4), *queues({"research": 6}), pod("train-0", "3", gang)]
    )
    await stage.until(lambda: any(type(decision) is Inadmissible for decision in stage.decisions))
    stage.say("The second arrives. The gang gets its quota and its nodes in one plan.")
    await stage.send([pod("train-1", "3", gang)])
    for name in ("train-0", "train-1"):
        await stage.until_decided(Bind, name)


async def _preempt(stage: Stage) -> None:
    stage.say("`checkout` is urgent and no node has room. The least important pod makes way for it.")
    await stage.send([pod("checkout", "3", priority=1000)])
    await stage.until_decided(Bind, "checkout")


async def _move(stage: Stage) -> None:
    stage.say("A node joins, and `web-1` is asked to move. Its new place is held before it is evicted.")
    spec = {"podRef": {"namespace": "default", "name": "web-1"}}
    job = manifest("PodMigrationJob", "move-web", apiVersion="scheduling.koordinator.sh/v1alpha1", spec=spec)
    await stage.send([node("node-f", 4), job])
    await stage.until(lambda: any(type(d) is Migration and d.phase == "Succeeded" for d in stage.decisions))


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
