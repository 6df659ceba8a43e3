"""A recorded Bind stands, although its pod would need an admission under the new release or settings."""

import asyncio
from contextlib import asynccontextmanager, closing

import msgspec
import pytest

from roadstead.journal.files import FileStore
from roadstead.settings import Settings
from roadstead.testing import manifest, node, pod
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running

RELIST = [{"type": "RELIST", "id": "r", "kinds": []}, {"type": "SYNCED", "id": "r"}]
QUEUED = {"kueue.x-k8s.io/queue-name": "default"}
GANG = {"scheduling.x-k8s.io/pod-group": "train"}


def cluster(quota):
    flavor = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": quota}]}
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}
    return [
        *(node(name, cpu=8) for name in "abc"),
        manifest("ResourceFlavor", "any"),
        manifest("ClusterQueue", "all", spec=spec),
        manifest("LocalQueue", "default", spec={"clusterQueue": "all"}),
        manifest("PodGroup", "train", apiVersion="scheduling.x-k8s.io/v1alpha1", spec={"minMember": 2}),
    ]


@asynccontextmanager
async def daemon_on(folder, **quota):
    bus = ScriptedBus()
    with closing(FileStore(folder)) as store:
        async with running(bus, msgspec.convert({"quota": quota}, Settings), store=store):
            yield bus


def decided_after(last, bus):
    """Earlier decisions go out again, unchanged, if their confirms were not journalled."""
    return [each for each in bus.published() if each["seq"] > last["seq"]]


@pytest.mark.parametrize("quota", [2, 6])
@pytest.mark.parametrize(
    ("before", "labels"),
    [
        ({"frameworks": []}, {}),
        ({"frameworks": []}, GANG),
        ({"mode": "external"}, QUEUED),
        ({"mode": "external"}, QUEUED | GANG),
    ],
)
@in_virtual_time
async def test_open_binds_are_charged_and_not_decided_again(tmp_path, before, labels, quota):
    async with daemon_on(tmp_path, **before) as bus:
        await bus.send(*cluster(quota), *(pod(name, cpu=3, labels=labels) for name in ("p", "q")))
        binds = bus.published(type="Bind")
    assert len(binds) == 2

    async with daemon_on(tmp_path) as bus:
        await bus.send(pod("rival", cpu=1, labels=QUEUED))
        await asyncio.sleep(15)
        said = [(each["type"], each.get("workload")) for each in decided_after(binds[-1], bus)]
        assert said == [("Inadmissible", "default/rival")]
        await bus.send(*RELIST)
    again = [each for each in decided_after(binds[-1], bus) if each["type"] == "Bind"]
    assert [(each["pod"], each["node"], each["repeats"]) for each in again] == [
        (each["pod"], each["node"], each["seq"]) for each in binds
    ]


@in_virtual_time
async def test_a_pod_whose_bind_is_then_refused_waits_for_its_admission(tmp_path):
    async with daemon_on(tmp_path, frameworks=[]) as bus:
        await bus.send(*cluster(2), pod("p", cpu=3))
        [bind] = bus.published(type="Bind")

    async with daemon_on(tmp_path) as bus:
        await bus.send({"type": "REFUSED", "epoch": bind["epoch"], "seq": bind["seq"]})
        await asyncio.sleep(15)
    said = [(each["type"], each.get("short")) for each in decided_after(bind, bus)]
    assert said == [("Inadmissible", "quota")]
