import pytest

from roadstead.testing import Scenario, manifest, node, pod

ZONE = "topology.kubernetes.io/zone"
ALIKE = [node(f"n{index}", cpu=8, memory="32Gi", labels={ZONE: "abc"[index % 3]}) for index in range(12)]
MIXED = ALIKE[:4] + [node(f"m{index}", cpu=2, memory="8Gi") for index in range(12)]


def nodes_used(policy, *objects, **fields):
    scenario = Scenario(policy=policy)
    scenario.add(
        *objects, *(pod(f"p{n}", cpu=1, memory="2Gi", labels={"app": "web"}, **fields) for n in range(24))
    )
    scenario.run()
    assert scenario.waiting == {}
    return len({where for name, where in scenario.placements.items() if name.startswith("p")})


@pytest.mark.parametrize(
    "objects",
    [
        ALIKE,
        [*ALIKE, manifest("Service", "web", spec={"selector": {"app": "web"}})],
        MIXED,
        [*MIXED, *(pod(f"agent{n}", cpu="100m", node=f"m{n}", owner="DaemonSet/agent") for n in range(12))],
    ],
    ids=["alike", "default spread", "mixed sizes", "daemon sets"],
)
def test_binpack_uses_the_fewest_nodes_that_hold_the_pods(objects):
    assert nodes_used("binpack", *objects) == 3 < nodes_used("kubernetes", *objects)


def test_a_pods_own_spread_constraint_still_holds():
    spread = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }
    assert nodes_used("binpack", *ALIKE, topologySpreadConstraints=[spread]) == 12
