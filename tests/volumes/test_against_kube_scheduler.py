"""Claims that wait for their pod, put to a real kube-scheduler and to the engine.

With no volume controller, kube-scheduler's pods stay as our unconfirmed Binds do: chosen for, but not bound.
Each pod is held to one node, since ties there are random.
"""

import random
from collections import Counter

import pytest

from roadstead.testing import manifest, node
from tests.support.control_plane import control_plane
from tests.support.programs import wait_until
from tests.support.stepper import Stepper
from tests.support.storage import HOST, ZONE, attach_limit, capacity, claim, storage_class, user, volume

STORAGE = "/apis/storage.k8s.io/v1"
PATHS = {
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/default/pods",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/namespaces/default/persistentvolumeclaims",
    "StorageClass": f"{STORAGE}/storageclasses",
    "CSIDriver": f"{STORAGE}/csidrivers",
    "CSINode": f"{STORAGE}/csinodes",
    "CSIStorageCapacity": f"{STORAGE}/namespaces/default/csistoragecapacities",
}
NODES = [f"n{index}" for index in range(6)]


def storage(rng):
    yield from (storage_class("local"), storage_class("dynamic", "disks", zones="ab"))
    yield manifest("CSIDriver", "disks", spec={"storageCapacity": True})
    for index, name in enumerate(NODES):
        yield node(name, cpu=8, pods=99, labels={ZONE: "abc"[index % 3]})
        # Only each volume's size is limited, since kube-scheduler does not add the claims up.
        yield capacity(name, 10**6) | {"maximumVolumeSize": f"{rng.choice([5, 20, 99])}Gi"}
        limit = attach_limit(name, rng.choice([2, 9]))
        limit["spec"]["drivers"][0]["nodeID"] = name
        yield limit
    for size in range(1, 41):
        reach = rng.choice([None, (ZONE, rng.choice("abc")), (HOST, rng.choice(NODES))])
        traits = {"of": rng.choice(["local", "local", "dynamic"]), "labels": {"tier": rng.choice("xy")}}
        yield volume(
            f"v{size}", size, on=reach, spec={"csi": {"driver": "disks", "volumeHandle": str(size)}}, **traits
        )
    for index, size in enumerate(rng.sample(range(1, 400), 240)):
        selector = {"selector": {"matchLabels": {"tier": "x"}}} if rng.random() < 0.2 else {}
        yield claim(f"c{index}", size / 8, of=rng.choice(["local", "dynamic", "dynamic"]), spec=selector)


def create(plane, each):
    path = PATHS[each["kind"]]
    made = plane.call("POST", path, each | {"apiVersion": "storage.k8s.io/v1" if STORAGE in path else "v1"})
    if each["kind"] == "PersistentVolume":
        return plane.call(
            "PATCH", f"{path}/{each['metadata']['name']}/status", {"status": {"phase": "Available"}}
        )
    return made


def outcome(plane, name, claims):
    """kube-scheduler's message, or its choices once it has made them all."""
    for condition in plane.call("GET", f"{PATHS['Pod']}/{name}")["status"].get("conditions", ()):
        return condition["message"].partition(". ")[0].removesuffix(".") + "."
    volumes = plane.call("GET", PATHS["PersistentVolume"])["items"]
    given = {each["spec"].get("claimRef", {}).get("name"): each["metadata"]["name"] for each in volumes}
    for each in claims:
        annotations = plane.call("GET", f"{PATHS['PersistentVolumeClaim']}/{each}")["metadata"].get(
            "annotations", {}
        )
        given |= {each: None} if "volume.kubernetes.io/selected-node" in annotations else {}
    return given.keys() >= set(claims) and {f"default/{each}": given[each] for each in claims}


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
def test_messages_and_choices_are_kube_schedulers(seed):
    rng, seen = random.Random(seed), Counter()
    with control_plane() as plane:
        stepper = Stepper(*[create(plane, each) for each in storage(rng)], takeEveryPod=True)
        plane.start_scheduler()
        for index in range(80):
            name, claims = f"p{index}", [f"c{3 * index + n}" for n in range(rng.choice([1, 1, 2, 3]))]
            spec = {"containers": [{"image": "none"}]}
            made = create(plane, user(name, *claims, nodeSelector={HOST: rng.choice(NODES)}, spec=spec))
            theirs = wait_until(lambda name=name, claims=claims: outcome(plane, name, claims), name)
            stepper.send(made)
            [ours] = stepper.run()
            seen.update([*ours.get("reasons", ()), *(each["action"] for each in ours.get("volumes", ()))])
            if ours["type"] == "Bind":
                assert {each["claim"]: each.get("volume") for each in ours["volumes"]} == theirs
            else:
                assert ours["message"] == theirs
                plane.call("DELETE", f"{PATHS['Pod']}/{name}")
                stepper.delete(made)
    expected = ["bind", "provision", "persistent volumes to bind", "free storage", "volume count"]
    assert [each for each in expected if not any(each in reason for reason in seen)] == []
