import json
import random
import subprocess
import sys

import pytest

from roadstead.placement.plugins.gpu_fragmentation import GpuFragmentation
from roadstead.testing import Scenario, node, pod
from tests.gpu.fill import replayed
from tests.gpu.fleets import random_node, random_pod
from tests.gpu.twin import Twin
from tests.support.stepper import Stepper

GPU_POLICY = {"profiles": [{"policy": "gpu"}]}


def churn(rng, steps):
    """Lists of events: pods of two priorities come and go, and nodes come, change and go."""
    pods = []
    yield [random_node(rng, f"n{index}") for index in range(8)]
    for step in range(steps):
        roll = rng.random()
        if roll < 0.1:
            yield [random_node(rng, f"n{rng.randrange(8, 1000)}")]
        elif roll < 0.14:
            yield [{"type": "DELETED", "object": node(f"n{rng.randrange(8)}")}]
        elif roll < 0.35 and pods:
            yield [{"type": "DELETED", "object": pods.pop(rng.randrange(len(pods)))}]
        else:
            pods.append(random_pod(rng, f"p{step}", priority=rng.choice([0, 0, 0, 1])))
            yield pods[-1:]


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_and_the_choice_agree_with_the_twin(seed):
    rng, stepper, compared = random.Random(seed), Stepper(**GPU_POLICY), 0
    engine = stepper.engine
    for events in churn(rng, 120):
        stepper.send(*events)
        for key in engine.queue.keys("active")[:1]:
            asking = engine.pods[key]
            placer, twin = engine.parts.profiles.placer_for(asking), Twin(engine.cluster, asking)
            [scorer] = [slot.plugin for slot in placer.scorers if isinstance(slot.plugin, GpuFragmentation)]
            if len(feasible := placer.feasible(asking)):
                losses = {each.name: twin.losses(each) for each in feasible}
                least = [min(by_devices.values()) for by_devices in losses.values()]
                assert scorer.score(scorer.prepare(asking), feasible) / -1024 == pytest.approx(least, abs=0.1)
                placed = placer.place(asking)
                assert losses[placed.node_name][placed.devices] == pytest.approx(min(least), abs=0.1)
                compared += 1
        stepper.run()
    assert compared > 40


@pytest.mark.parametrize("seed", range(3))
def test_a_restored_engine_decides_like_the_one_that_ran_on(seed):
    stepper = Stepper(**GPU_POLICY)
    restored = stepper.restored()
    for step, events in enumerate(churn(random.Random(seed), 250)):
        if step % 40 == 39:
            restored = stepper.restored()
        stepper.send(*events)
        restored.send(*events)
        assert restored.run() == stepper.run()


def test_the_order_in_which_nodes_arrived_changes_nothing():
    rng = random.Random(0)
    nodes = [random_node(rng, f"n{index}") for index in range(40)]
    pods = [random_pod(rng, f"p{index}") for index in range(200)]
    forwards, backwards = (Stepper(*each, *pods, **GPU_POLICY).run() for each in (nodes, nodes[::-1]))
    assert forwards == backwards


def test_a_share_finds_the_one_gap_that_it_fits_among_many():
    scenario = Scenario(policy="gpu")
    scenario.add(node("wide", gpus=32), node("other", gpus=1))
    for device in range(32):
        annotations = {"gpu-fraction": f"0.{60 + device}", "roadstead/devices": str(31 - device)}
        scenario.add(pod(f"old-{device}", node="wide", annotations=annotations))
    scenario.add(pod("new", annotations={"gpu-fraction": "0.4"}))
    [bind] = scenario.run()
    assert (bind.node, bind.devices) == ("wide", (31,))


def test_it_wastes_less_than_half_of_what_binpack_does_on_a_made_up_fleet():
    rng = random.Random(0)
    objects = [random_node(rng, f"n{index}") for index in range(80)]
    objects += [random_pod(rng, f"p{index}") for index in range(400)]
    moments = (f"2026-01-01T00:{second // 60:02}:{second % 60:02}Z" for second in range(len(objects)))
    events = [{"type": "ADDED", "at": at, "object": each} for at, each in zip(moments, objects, strict=True)]
    lines = "\n".join(map(json.dumps, events)).encode()
    gpu, binpack = replayed(lines, "gpu"), replayed(lines, "binpack")
    assert gpu.faults == binpack.faults == []
    assert 100 - gpu.percent < (100 - binpack.percent) / 2


def test_a_cluster_without_gpus_has_no_gpu_state_and_no_gpu_metrics():
    stepper = Stepper(node("a", cpu=1), node("b", cpu=1), pod("web", cpu=1), **GPU_POLICY)
    assert stepper.binds() == {"web": "a"}
    assert "gpus" not in stepper.engine.checkpoint().parts
    assert [each.name for each in stepper.engine.samples() if "gpu" in each.name] == []


def test_the_summary_of_a_replay_gives_allocation_and_fragmentation():
    shares = [pod(f"p{index}", annotations={"gpu-fraction": "0.75"}) for index in range(2)]
    command = [sys.executable, "-m", "roadstead", "replay", "-", "--policy", "gpu"]
    summary = subprocess.check_output(command, input=json.dumps([node("a", gpus=4), *shares]), text=True)
    assert "1.50 allocated (37.50%), 2 untouched, 0.50 left on shared devices." in summary
    assert "no use to the average GPU pod: 0.50 by size." in summary
