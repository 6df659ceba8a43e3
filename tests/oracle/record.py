"""Record what a real kube-scheduler decides on seeded random clusters.

    python -m tests.oracle.record FOLDER --seed 7 --cases 60

Of every six cases, two are about placement at large, two about preemption, one about the policies of
spread constraints and one about bound volumes.
"""

import argparse
import random
from pathlib import Path

import yaml

from tests.oracle.recorder import Recorder, collection_of
from tests.oracle.recording import CONFIG, Recording
from tests.support.control_plane import control_plane
from tests.support.random_manifests import (
    APPS,
    HOST,
    NAMESPACES,
    RACK,
    RUNTIME_CLASS,
    ZONE,
    ZONES,
    RandomManifests,
    named,
)

_PRIORITIES = {"spot": -10, "low": 10, "mid": 500, "high": 9000, "polite": 20000}
_DRIVER = "disk.example.com"
_SETTINGS = yaml.safe_load(CONFIG.read_text())
_PROFILES = [profile["schedulerName"] for profile in _SETTINGS["profiles"]]


def place(recorder, draw, prefix):
    _add_nodes(recorder, draw, prefix, draw.rng.randint(5, 13), small=False)
    for namespace in ("red", "blue"):
        for app in APPS:
            for make, probability in ((draw.service, 0.3), (draw.owner, 0.7)):
                if draw.chance(probability):
                    recorder.add(make(namespace, app))
    for index, host in enumerate(draw.rng.choices(draw.hosts, k=draw.rng.randint(0, 24))):
        template = draw.pod(["50m", "250m", "0.5", "1"], 0.14)
        recorder.add_running(named(template, f"{prefix}-run{index}", nodeName=host))
    templates = [draw.pod(["100m", "0.5", "1", "2", "3500m"], 0.25) for _ in range(5)]
    for index in range(16):
        profile = draw.pick(_PROFILES[:1] + _PROFILES)
        recorder.probe(named(draw.pick(templates), f"{prefix}-probe{index}", schedulerName=profile))
        _disturb(recorder, draw)
        if recorder.running and draw.chance(0.15):
            recorder.start_terminating(draw.pick(sorted(recorder.running)))


def spread(recorder, draw, prefix):
    """Many nodes are tainted or fail the pods' node selector, so it matters which of them are counted."""
    for index in range(draw.rng.randint(8, 12)):
        node = draw.node(f"{prefix}-n{index}", small=False)
        node["spec"]["taints"] = [{"key": "spot", "effect": "NoSchedule"}] if draw.chance(0.35) else []
        recorder.add(node)

    def member(**spec):
        template = draw.pod(["50m"], 0)
        template["metadata"] = {"namespace": "red", "labels": {"app": "web", "rev": draw.pick("12")}}
        return template | {"spec": template["spec"] | spec}

    for index, host in enumerate(draw.rng.choices(draw.hosts, k=14)):
        recorder.add_running(named(member(nodeName=host), f"{prefix}-run{index}"))
    for index in range(16):
        keys = draw.rng.sample([ZONE, RACK, HOST], draw.pick([1, 1, 2]))
        constraints = [draw.spread("web", key) for key in keys]
        template = member(
            nodeSelector={"disk": draw.pick(["ssd", "hdd"])}, topologySpreadConstraints=constraints
        )
        recorder.probe(named(template, f"{prefix}-probe{index}"))


def preempt(recorder, draw, prefix):
    _add_nodes(recorder, draw, prefix, draw.rng.randint(5, 9), small=True)
    for index, host in enumerate(draw.hosts * 4):
        rank = draw.pick(["spot", "low", "low", "mid", "mid", "high"])
        template = _ownerless(draw.pod(["500m", "800m", "1"], 0.06))
        recorder.add_running(named(template, f"{prefix}-run{index}", nodeName=host, priorityClassName=rank))
    for index, namespace in enumerate(["red", "red", "red", "blue"]):
        apps = draw.rng.sample(APPS, draw.pick([1, 2, 3]))
        recorder.add_budget(namespace, f"budget{index}", apps, allowance=draw.pick([0, 1, 1, 2, 3]))
    templates = [_ownerless(draw.pod(["1", "1500m", "2"], 0.14)) for _ in range(5)]
    for index in range(9):
        rank = draw.pick(["low", "mid", "high", "high", "high", "polite"])
        recorder.probe(named(draw.pick(templates), f"{prefix}-probe{index}", priorityClassName=rank))
        _disturb(recorder, draw)


def volumes(recorder, draw, prefix):
    _add_nodes(recorder, draw, prefix, draw.rng.randint(5, 9), small=False)
    for host in draw.hosts:
        if draw.chance(0.7):
            driver = {"name": _DRIVER, "nodeID": host, "allocatable": {"count": draw.pick([1, 2, 3])}}
            recorder.add(
                _manifest("storage.k8s.io/v1", "CSINode", {"name": host}, spec={"drivers": [driver]})
            )
    claims = [_add_bound_claim(recorder, draw, f"{prefix}-disk{index}") for index in range(12)]
    for index in range(16):
        template = draw.pod(["100m", "0.5"], 0.05)
        template["metadata"]["namespace"] = "red"
        chosen = draw.rng.sample([*claims, "absent"], draw.pick([1, 1, 2]))
        mounted = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in chosen]
        recorder.probe(named(template, f"{prefix}-probe{index}", volumes=mounted))
        _disturb(recorder, draw)


def _ownerless(template):
    """A replay replaces a victim that has an owner, which this control plane does not."""
    template["metadata"].pop("ownerReferences", None)
    return template


def _add_nodes(recorder, draw, prefix, count, *, small):
    for index in range(count):
        recorder.add(draw.node(f"{prefix}-n{index}", small=small))


def _add_bound_claim(recorder, draw, name):
    modes, size = [draw.pick(["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"])], {"storage": "1Gi"}
    bound, metadata = {"phase": "Bound"}, {"name": name}
    spec = {
        "accessModes": modes,
        "capacity": size,
        "claimRef": {"namespace": "red", "name": name},
        "csi": {"driver": _DRIVER, "volumeHandle": name},
    }
    if draw.chance(0.5):
        term = draw.node_term()
        spec["nodeAffinity"] = (
            {"required": {"nodeSelectorTerms": [term]}} if "matchExpressions" in term else None
        )
    if draw.chance(0.4):
        metadata["labels"] = {ZONE: "__".join(draw.rng.sample(ZONES, draw.pick([1, 2])))}
    recorder.add(_manifest("v1", "PersistentVolume", metadata, spec=spec, status=bound))
    metadata = {"namespace": "red", "name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    spec = {"accessModes": modes, "resources": {"requests": size}, "volumeName": name}
    recorder.add(_manifest("v1", "PersistentVolumeClaim", metadata, spec=spec, status=bound))
    return name


def _disturb(recorder, draw):
    if draw.chance(0.15):
        change = {
            "metadata": {"labels": {ZONE: draw.pick(["z1", "z2", "z4"])}},
            "spec": {"taints": draw.taints()},
        }
        recorder.patch(f"/api/v1/nodes/{draw.pick(draw.hosts)}", change)
    if draw.chance(0.1):
        _relabel_namespace(recorder, draw, draw.pick(NAMESPACES))
    if recorder.running and draw.chance(0.15):
        recorder.delete_running(draw.pick(sorted(recorder.running)))


def _relabel_namespace(recorder, draw, name):
    recorder.patch(f"/api/v1/namespaces/{name}", draw.namespace(name))


def _manifest(api_version, kind, metadata, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def _classes():
    yield RUNTIME_CLASS
    for name, value in _PRIORITIES.items():
        policy = "Never" if name == "polite" else "PreemptLowerPriority"
        yield _manifest(
            "scheduling.k8s.io/v1", "PriorityClass", {"name": name}, value=value, preemptionPolicy=policy
        )


def record(folder, seed, count):
    """Yields each recording as it is written."""
    cases = (place, place, preempt, spread, volumes, preempt)
    with control_plane() as plane:
        plane.start_scheduler(verbosity=10, **_SETTINGS)
        classes = [plane.call("POST", collection_of(each), each) for each in _classes()]
        for name in NAMESPACES:
            plane.create(_manifest("v1", "Namespace", {"name": name}))
        for index in range(count):
            recorder, draw = Recorder(plane), RandomManifests(random.Random(f"{seed}/{index}"))
            for stored in classes:
                recorder.note("ADDED", stored)
            for name in NAMESPACES:
                _relabel_namespace(recorder, draw, name)
            case = cases[index % len(cases)]
            case(recorder, draw, f"k{index}")
            recorder.clean_up()
            recording = Recording(folder, f"{case.__name__}-{index:03}")
            recording.write(recorder.events, recorder.expect)
            yield recording


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--cases", type=int, default=60)
    args = parser.parse_args()
    for recording in record(args.folder, args.seed, args.cases):
        print(recording, *(expect["outcome"][0] for expect in recording.expected().values()), flush=True)


if __name__ == "__main__":
    main()
