"""A small GPU cluster with long node names, racks, two queues, Jobs that wait and many pods of one app."""

from roadstead.testing import manifest, node, pod
from tests.support import devices
from tests.support.racks import BLOCK, KUEUE, QUEUE, RACK, member, topology

GPU = "nvidia.com/gpu"
NODES = [f"ip-10-0-{1 + at // 2}-{21 + at}.eu-west-1.compute.internal" for at in range(6)]
LONG_AGO = "2020-03-01T23:30:00Z"


def suspended_job(name, queue, pods, gpus, priority_class=None, **fields):
    labels = {QUEUE: queue} | ({"kueue.x-k8s.io/priority-class": priority_class} if priority_class else {})
    container = {"name": "main", "resources": {"limits": {GPU: gpus}}}
    spec = {"suspend": True, "parallelism": pods, "template": {"spec": {"containers": [container]}}}
    return manifest("Job", name, apiVersion="batch/v1", labels=labels, spec=spec, **fields)


def gpu_queue(name, gpus, **limits):
    flavor = {"name": "a100", "resources": [{"name": GPU, "nominalQuota": gpus, **limits}]}
    group = {"coveredResources": [GPU], "flavors": [flavor]}
    spec = {"cohortName": "company", "namespaceSelector": {}, "resourceGroups": [group]}
    return [
        manifest("ResourceFlavor", "a100", apiVersion=KUEUE),
        manifest("ClusterQueue", name, apiVersion=KUEUE, spec=spec),
        manifest("LocalQueue", f"{name}/gpus", apiVersion=KUEUE, spec={"clusterQueue": name}),
    ]


def team_cluster():
    yield topology()
    for at, name in enumerate(NODES):
        # The racks are not in the order of the nodes' names.
        yield node(name, cpu=64, memory="512Gi", gpus=8, labels={BLOCK: "b1", RACK: f"r{3 - at // 2}"})
    yield from [devices.device_class(), devices.resource_slice(NODES[0], [devices.device("nic-0")])]
    yield from [*gpu_queue("vision", 8, borrowingLimit=6), *gpu_queue("speech", 16)]
    yield manifest("WorkloadPriorityClass", "urgent", apiVersion=KUEUE, value=700)
    on_the_first = {"nodeSelector": {"kubernetes.io/hostname": NODES[0]}}
    yield member("vision/tune-0", "tune", 2, 0, {}, "gpus", gpus=6, **on_the_first)
    yield member("vision/tune-1", "tune", 2, 1, {}, "gpus", gpus=6)
    yield suspended_job("vision/sweep", "gpus", 2, 8, metadata={"creationTimestamp": LONG_AGO})
    yield suspended_job("vision/pretrain", "gpus", 4, 8, "urgent")
    yield suspended_job("speech/decode", "gpus", 5, 8)
    # The pod that waits, and the one whose name begins all the others', are the newest.
    yield from (pod(f"shop/web-{at}", cpu=1, node=NODES[1 + at % 3]) for at in [*range(100, 160), 1])
    yield pod("shop/web-199", cpu=100)
    # The victim never leaves, so the last node's room stays held.
    yield pod("batch/crawler", cpu=60, node=NODES[5], terminationGracePeriodSeconds=86_400)
    yield pod("pay/checkout", cpu=60, priority=9, nodeSelector={"kubernetes.io/hostname": NODES[5]})
