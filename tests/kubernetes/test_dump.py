"""What `kubectl cluster-info dump` and `roadstead dump` write for a real API server."""

import asyncio
import json
from contextlib import closing

import pytest
import typer
from typer.testing import CliRunner

from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.mirror import Mirror
from roadstead.bridge.preflight import list_once
from roadstead.cli.commands.replay import replay
from roadstead.manifests import read_events
from roadstead.replay.run import Run
from roadstead.settings import Settings
from roadstead.wire import key_of
from tests.replay.test_invalid_objects import held_by, live_engine, replayed_engine
from tests.support import workloads
from tests.support.api_proxy import ApiProxy, answer
from tests.support.daemons import roadstead
from tests.support.kubernetes import SHADOW_ACCOUNT
from tests.support.queues import QUEUE, kueue_object, queue_objects


@pytest.fixture
def dump(plane):
    """A running pod fills one of two nodes, and a ReplicationController has yet to make its pod."""
    template = {"metadata": {"labels": {"app": "web"}}, "spec": workloads.pod("", "web")["spec"]}
    controller = {"apiVersion": "v1", "kind": "ReplicationController", "metadata": {"name": "web"}}
    objects = [
        workloads.pod("running", "db", "16", nodeName="node-0"),
        workloads.pod("pending", "db"),
        controller | {"spec": {"template": template}},
    ]
    for manifest in objects:
        manifest["metadata"]["namespace"] = "dumped"
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "dumped"}}
    plane.apply(namespace, workloads.node(0), workloads.node(1), *objects)
    yield lambda *flags: plane.kubectl("cluster-info", "dump", "--namespaces=dumped,kube-public", *flags)
    plane.kubectl("delete", "replicationcontrollers,pods", "--all", "--force", "--namespace=dumped")


def placements(path):
    tally = Run().tally(read_events([path], print), Settings(), print)
    return {bind.pod: bind.node for bind in tally.binds.values()}


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_dump_is_replayed_from_a_file_or_a_folder(dump, tmp_path, form):
    text = dump(f"--output={form}")
    assert "==== START logs for container main of pod dumped/running" in text
    (tmp_path / "file").write_text(text)
    dump(f"--output={form}", f"--output-directory={tmp_path / 'folder'}")
    expected = {"dumped/pending": "node-1", "dumped/web-00001": "node-1"}
    assert placements(tmp_path / "file") == placements(tmp_path / "folder") == expected


# `roadstead dump`

KUEUE, JOB_SETS = "kueue.x-k8s.io/v1beta2", "jobset.x-k8s.io/v1alpha2"
SECRET = "hunter2-planted"


def in_namespace(api_version, kind, name, labels=None, **fields):
    metadata = {"name": name, "namespace": "sized", "labels": labels or {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def whole_node(**fields):
    """The spec of a pod that leaves no room for another on its node."""
    spec = workloads.pod("", "train", "12", **fields)["spec"]
    spec["containers"][0] |= {"env": [{"name": "KEY", "value": SECRET}], "command": [SECRET]}
    return spec


def definitions(plane):
    return set(plane.kubectl("get", "customresourcedefinitions", "--output=name").split())


@pytest.fixture(scope="module")
def queued_work(shared_plane):
    """Two pods run. Suspended Jobs and a JobSet want 16 more, and their queue lets 12 of those run."""
    plane, labels = shared_plane, {QUEUE: "sized"}
    plane.clear()
    defined = definitions(plane)
    plane.install(JOB_SETS, "JobSet", "jobsets")
    for kind, scope in [
        ("ResourceFlavor", "Cluster"),
        ("ClusterQueue", "Cluster"),
        ("LocalQueue", "Namespaced"),
    ]:
        plane.install(KUEUE, kind, f"{kind.lower()}s", scope)
    template = {"spec": whole_node(restartPolicy="Never")}
    job = {"suspend": True, "parallelism": 4, "completions": 4, "template": template}
    cluster_queue, local_queue = queue_objects("sized", {"sized": 12 * 12})
    [group] = cluster_queue["spec"]["resourceGroups"]
    group["coveredResources"].append("memory")
    group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Ti"})
    selected = {"selector": {"matchLabels": {"app": "old"}}, "replicas": 0}
    old_template = {"metadata": {"labels": {"app": "old"}}, "spec": whole_node()}
    job_set = {"suspend": True, "replicatedJobs": [{"name": "workers", "template": {"spec": job}}]}
    objects = [
        kueue_object("ResourceFlavor", "sized"),
        cluster_queue,
        in_namespace(KUEUE, "LocalQueue", "sized", spec=local_queue["spec"]),
        in_namespace(JOB_SETS, "JobSet", "set", labels, spec=job_set),
        *(in_namespace("v1", "Pod", f"web-{n}", spec=whole_node(nodeName=f"node-{n}")) for n in range(2)),
        *(in_namespace("batch/v1", "Job", f"job-{n}", labels, spec=job) for n in range(3)),
        in_namespace("apps/v1", "Deployment", "old", spec=selected | {"template": old_template}),
        in_namespace("v1", "Secret", "key", stringData={"key": SECRET}),
        in_namespace("v1", "ConfigMap", "settings", data={"key": SECRET}),
        in_namespace("resource.k8s.io/v1", "DeviceClass", "sized", spec={}),
        in_namespace("storage.k8s.io/v1", "StorageClass", "sized", provisioner="example.com/disks"),
    ]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sized"}}
    plane.apply(namespace, *map(workloads.node, range(20)), *objects)
    # As JobSet's controller does, even while the JobSet is suspended.
    uid = plane.call("GET", f"/apis/{JOB_SETS}/namespaces/sized/jobsets/set")["metadata"]["uid"]
    child = in_namespace("batch/v1", "Job", "set-workers-0", spec=job)
    owner = {"apiVersion": JOB_SETS, "kind": "JobSet", "name": "set", "uid": uid, "controller": True}
    child["metadata"]["ownerReferences"] = [owner]
    plane.apply(child)
    yield plane
    everything = json.dumps({"apiVersion": "v1", "kind": "List", "items": [*objects, child]})
    plane.kubectl("delete", "--force", "-f", "-", stdin=everything)
    plane.kubectl("delete", *definitions(plane) - defined)


@pytest.fixture(scope="module")
def dumped(queued_work, tmp_path_factory):
    """By an account that may only read."""
    path = tmp_path_factory.mktemp("dump") / "cluster.jsonl"
    result = roadstead("dump", path, "--kubeconfig", queued_work.kubeconfig_for(SHADOW_ACCOUNT))
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    return path


def repacked(path):
    flags = ["--repack", "--policy", "binpack", "--output", "json-summary"]
    app = typer.Typer()
    app.command()(replay)
    result = CliRunner().invoke(app, [str(path), *flags], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    run = json.loads(result.stdout)["runs"][-1]
    return run["nodesInUse"]["end"], run["podsWaiting"], result.stderr


def test_queued_jobs_count_among_the_nodes_that_are_needed(queued_work, dumped, tmp_path):
    (partial := tmp_path / "partial.json").write_text(
        queued_work.kubectl("get", "nodes,pods", "-A", "-o", "json")
    )
    assert repacked(partial)[0] == 2
    assert repacked(dumped) == (14, 4, "")


def announced_by(plane):
    announced = []

    async def take(events):
        announced.extend(events)

    async def listen():
        async with open_api(Credentials(plane.kubeconfig, None), read_only=True) as api:
            await list_once(api, Mirror(api, take))

    asyncio.run(listen())
    return announced


def test_it_holds_what_the_bridge_announces_and_no_secret(queued_work, dumped):
    events = announced_by(queued_work)
    announced = {(type(each.object), key_of(each.object)) for each in events if hasattr(each, "object")}
    objects = [each.event.object for each in read_events([dumped], print, controllers=False)]
    assert {(type(each), key_of(each)) for each in objects} == announced
    kinds = {type(each).__name__ for each in objects}
    assert kinds >= {"Job", "CustomJob", "ClusterQueue", "LocalQueue", "DeviceClass", "StorageClass"}
    assert SECRET not in dumped.read_text()


@pytest.mark.slow
def test_a_replay_takes_invalid_objects_as_a_daemon_does(queued_work, tmp_path):
    job_set = {"replicatedJobs": [{"name": "workers", "replicas": "many", "template": {"spec": {}}}]}
    broken = [
        queue_objects("broken", {"sized": "lots"})[0],
        kueue_object("ResourceFlavor", "broken", nodeLabels=3),
        in_namespace(JOB_SETS, "JobSet", "broken", {QUEUE: "sized"}, spec=job_set),
    ]
    queued_work.apply(*broken)
    result = roadstead("dump", tmp_path / "dump.jsonl", "--kubeconfig", queued_work.kubeconfig)
    live = live_engine(announced_by(queued_work))
    queued_work.kubectl("delete", "clusterqueues,resourceflavors,jobsets", "broken", "--namespace=sized")
    assert "warning: ClusterQueue broken is invalid: spec.resourceGroups[0]" in result.stderr
    assert "warning: ResourceFlavor broken is invalid: spec.nodeLabels" in result.stderr
    assert "warning: JobSet sized/broken is invalid: spec.replicatedJobs[0]" in result.stderr
    assert held_by(replayed_engine(tmp_path / "dump.jsonl", controllers=False)) == held_by(live)
    assert repacked(tmp_path / "dump.jsonl")[0] == 14


@pytest.mark.slow
def test_a_queue_that_cannot_be_listed_is_warned_of_and_its_jobs_wait(queued_work, tmp_path):
    with closing(ApiProxy(queued_work)) as proxy:
        proxy.spoil(r"/clusterqueues\?", *[answer(403)] * 1000)
        kubeconfig = queued_work.kubeconfig_for(SHADOW_ACCOUNT, server=proxy.url)
        result = roadstead("dump", tmp_path / "dump.jsonl.gz", "--kubeconfig", kubeconfig)
    assert "warning: ClusterQueue.kueue.x-k8s.io cannot be listed" in result.stderr
    assert repacked(tmp_path / "dump.jsonl.gz")[:2] == (2, 16)


@pytest.mark.slow
def test_nothing_is_written_if_the_pods_cannot_be_listed(queued_work, tmp_path):
    with closing(ApiProxy(queued_work)) as proxy:
        proxy.spoil(r"/pods\?", *[answer(403)] * 1000)
        kubeconfig = queued_work.kubeconfig_for(SHADOW_ACCOUNT, server=proxy.url)
        result = roadstead("dump", tmp_path / "dump.jsonl", "--kubeconfig", kubeconfig)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "error: cannot read /api/v1/pods: 403" in result.stderr
