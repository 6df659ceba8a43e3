"""An indexed Job under a Topology, on a real control plane, where kube-controller-manager makes its pods."""

from itertools import groupby

from tests.support import racks
from tests.support.kubernetes import our_pod
from tests.support.programs import wait_until
from tests.support.racks import BLOCK, KUEUE, QUEUE, RACK
from tests.support.workloads import node

INDEX = "batch.kubernetes.io/job-completion-index"


def test_an_indexed_jobs_ranks_are_consecutive_within_each_rack(plane, start_roadstead):
    plane.install(KUEUE, "Topology", "topologies", "Cluster")
    plane.install(KUEUE, "ResourceFlavor", "resourceflavors", "Cluster")
    plane.install(KUEUE, "ClusterQueue", "clusterqueues", "Cluster")
    plane.install(KUEUE, "LocalQueue", "localqueues")
    plane.apply(*racks.topology_queue("racked", {"cpu": "100", "memory": "100Gi"}))
    # Neighbours by name are in different racks, and block b0 is too small.
    places = {f"node-{index}": (f"b{int(index > 2)}", f"r{index % 3}") for index in range(12)}
    for index, (name, (block, rack)) in enumerate(places.items()):
        made = node(index, cpus=2)
        made["metadata"]["labels"] |= {BLOCK: block, RACK: rack, racks.HOST: name, "pool": "tas"}
        plane.create(made)
    _, bridge = start_roadstead()

    annotations = racks.request(BLOCK, slices=[(RACK, 4)])
    template = {
        "metadata": {"annotations": annotations},
        "spec": our_pod("", "1", restartPolicy="Never")["spec"],
    }
    spec = {
        "suspend": True,
        "parallelism": 12,
        "completions": 12,
        "completionMode": "Indexed",
        "template": template,
    }
    job = {"metadata": {"name": "ring", "labels": {QUEUE: "racked"}}, "spec": spec}
    plane.call("POST", "/apis/batch/v1/namespaces/default/jobs", job)

    def by_rank():
        bound = [pod for pod in plane.pods() if "nodeName" in pod["spec"]]
        bound.sort(key=lambda pod: int(pod["metadata"]["labels"][INDEX]))
        return bound if len(bound) == 12 else None

    first = wait_until(by_rank, bridge.log)
    runs = [
        (rack, len(list(pods))) for rack, pods in groupby(places[pod["spec"]["nodeName"]] for pod in first)
    ]
    assert runs == [(("b1", "r0"), 4), (("b1", "r1"), 4), (("b1", "r2"), 4)]

    plane.remove_pod(lost := first[5]["metadata"]["name"])
    again = wait_until(
        lambda: (pods := by_rank()) and pods[5]["metadata"]["name"] != lost and pods, bridge.log
    )
    assert [pod["spec"]["nodeName"] for pod in again] == [pod["spec"]["nodeName"] for pod in first]
    plane.call("DELETE", "/apis/batch/v1/namespaces/default/jobs/ring")
