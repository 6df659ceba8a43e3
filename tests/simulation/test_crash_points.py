"""One preemption, with one crash at each point of it in turn."""

import asyncio
import itertools
import random

from tests.simulation.faults import Faults, FaultyDiskLoop
from tests.simulation.harness import Simulation
from tests.simulation.invariants import check_all
from tests.support.virtual_time import run_virtually
from tests.support.workloads import node, pod


class OneCrash(Faults):
    def __init__(self, point):
        super().__init__(random.Random(0))
        self.countdown, self._point = None, point

    def arm(self):
        self.countdown = self._point

    def strikes(self, name, chance):
        if self.countdown is None or not name.startswith("crash"):
            return False
        self.countdown -= 1
        self.struck[name] += self.countdown == -1
        return self.countdown == -1


async def preempt(world, faults):
    for index in range(3):
        world.put(node(index, cpus=4))
        for name in "ab":
            world.put(
                pod(f"{name}{index}", "low", "2", nodeName=f"node-{index}", terminationGracePeriodSeconds=2)
            )
    await asyncio.sleep(2)
    faults.arm()
    world.put(pod("high", "high", "2", priority=100))
    await asyncio.sleep(6)


def test_a_crash_between_evict_and_bind_costs_no_extra_victim(tmp_path):
    for point in itertools.count():
        faults = OneCrash(point)
        simulation = Simulation(0, tmp_path / str(point), only=[], faults=faults, has_standbys=False)
        run = run_virtually(simulation.run(preempt), FaultyDiskLoop)
        check_all(run)
        assert [each["type"] for each in run.decisions if each["type"] in ("Evict", "Bind")] == [
            "Evict",
            "Bind",
        ]
        assert len(run.world.all("Pod")) == 6
        if not run.faults:
            break
    assert point > 20
