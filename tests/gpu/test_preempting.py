import random

import pytest

from roadstead.testing import Scenario, node, pod

SHARES = [100, 250, 400, 500, 750]


def share_pod(name, milli, priority, node_name=None, device=None):
    annotations = {"gpu-fraction": str(milli / 1000)} | (
        {"roadstead/devices": str(device)} if node_name else {}
    )
    return pod(name, priority=priority, node=node_name, annotations=annotations)


def crowded_devices(rng):
    """For each node and device, the size and priority of each of its pods, by name."""
    devices = {(name, device): {} for name in "abc" for device in range(2)}
    for index in range(40):
        pods, milli = rng.choice(list(devices.values())), rng.choice(SHARES)
        if milli + sum(size for size, _ in pods.values()) <= 1000:
            pods[f"p{index}"] = milli, rng.choice([0, 1, 2, 9])
    return devices


@pytest.mark.parametrize("policy", ["kubernetes", "gpu"])
def test_a_share_preempts_whenever_it_can_and_evicts_nobody_in_vain(policy):
    outcomes = set()
    for seed in range(60):
        rng, scenario = random.Random(seed), Scenario(policy=policy)
        devices, wanted = crowded_devices(rng), rng.choice([500, 750, 1000])
        scenario.add(*(node(name, gpus=2) for name in "abc"))
        for place, pods in devices.items():
            scenario.add(*(share_pod(name, *each, *place) for name, each in pods.items()))
        scenario.add(share_pod("high", wanted, 5))
        decisions = scenario.run(60)
        binds = [each for each in decisions if type(each).__name__ == "Bind"]
        victims = {each.pod.removeprefix("default/") for each in decisions if type(each).__name__ == "Evict"}

        fixed = [sum(size for size, priority in pods.values() if priority > 5) for pods in devices.values()]
        assert len(binds) == (min(fixed) + wanted <= 1000), seed
        chosen = devices[binds[0].node, *binds[0].devices] if binds else {}
        assert victims <= chosen.keys(), seed
        left = 1000 - wanted - sum(size for name, (size, _) in chosen.items() if name not in victims)
        assert left >= 0, seed
        assert all(chosen[name][0] > left and chosen[name][1] < 5 for name in victims), seed
        outcomes.add((bool(binds), bool(victims)))
    assert outcomes >= {(True, True), (False, False)}
