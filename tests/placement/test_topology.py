import pytest

from roadstead.testing import Scenario, manifest, node, pod

ZONE = "topology.kubernetes.io/zone"
WEB = {"app": "web"}
OWNERS = {
    "ReplicaSet": {"replicas": 0, "selector": {"matchLabels": WEB}},
    "StatefulSet": {"replicas": 0, "selector": {"matchLabels": WEB}},
    "ReplicationController": {"template": {"metadata": {"labels": WEB}}},
}


def roomy_node_with_peers():
    """By resources alone, a pod would go to `roomy`."""
    scenario = Scenario()
    scenario.add(node("roomy", cpu=64, memory="64Gi"), node("small", cpu=2, memory="2Gi"))
    scenario.add(*(pod(f"peer-{index}", node="roomy", labels=WEB) for index in range(3)))
    return scenario


def home_of(scenario, manifest):
    scenario.add(manifest)
    scenario.run()
    return scenario.placements[manifest["metadata"]["name"]]


@pytest.mark.parametrize("kind", OWNERS)
def test_a_controllers_pods_are_spread_once_the_controller_is_known(kind):
    scenario = roomy_node_with_peers()
    assert home_of(scenario, pod("early", labels=WEB, owner=f"{kind}/web")) == "roomy"

    scenario.add(manifest(kind, "web", spec=OWNERS[kind]))
    assert home_of(scenario, pod("late", labels=WEB, owner=f"{kind}/web")) == "small"


def test_another_projects_kind_of_the_same_name_is_no_owner():
    scenario = roomy_node_with_peers()
    scenario.add(manifest("StatefulSet", "web", spec=OWNERS["StatefulSet"]))
    owner = {"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSet", "name": "web", "controller": True}

    assert home_of(scenario, pod("web", labels=WEB, metadata={"ownerReferences": [owner]})) == "roomy"


def test_a_service_without_a_selector_spreads_nothing():
    scenario = roomy_node_with_peers()
    scenario.add(manifest("Service", "external", spec={"selector": None}))

    assert home_of(scenario, pod("web", labels=WEB)) == "roomy"


def test_a_controller_with_a_bad_selector_is_refused_by_its_path():
    spec = {"replicas": 0, "selector": {"matchExpressions": [{"key": "app", "operator": "Is"}]}}

    with pytest.raises(ValueError, match=r"spec\.selector\.matchExpressions\[0\]\.operator"):
        Scenario().add(manifest("ReplicaSet", "web", spec=spec))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"defaultConstraints": [{"topologyKey": ZONE, "maxSkew": 1}]}, "needs defaultingType: List"),
        ([{"topologyKey": ZONE, "maxSkew": 0}], r"defaultConstraints\[0\]\.maxSkew"),
        ([{"topologyKey": ZONE, "maxSkew": 1, "labelSelector": {}}], "no labelSelector"),
        ([{"topologyKey": ZONE, "maxSkew": 1}, {"topologyKey": ZONE, "maxSkew": 2}], "the same topologyKey"),
        ([{"topologyKey": ZONE, "maxSkew": 1, "minDomain": 2}], "minDomain"),
    ],
)
def test_bad_default_constraints_are_refused_at_the_start(args, cause):
    if isinstance(args, list):
        args = {"defaultingType": "List", "defaultConstraints": args}

    with pytest.raises(ValueError, match=cause):
        Scenario({"profiles": [{"plugins": [{"name": "PodTopologySpread", "args": args}]}]})


@pytest.mark.parametrize(
    ("image", "listed", "home"),
    [
        ("registry:5000/big", "registry:5000/big:latest", "warm"),
        ("big@sha256:0a1b", "big@sha256:0a1b", "warm"),
        ("big:1", "docker.io/library/big:1", "cold"),
    ],
)
def test_an_image_counts_only_under_the_very_name_that_the_node_lists(image, listed, home):
    scenario = Scenario()
    scenario.add(node("cold"), node("warm", status={"images": [{"names": [listed], "sizeBytes": 10**9}]}))

    assert home_of(scenario, pod("web", containers=[{"name": "main", "image": image}])) == home
