"""What a real kubectl's `cluster-info dump` writes for a real API server."""

import pytest

from roadstead.manifests import read_events
from roadstead.replay.run import Run
from roadstead.settings import Settings
from tests.support import workloads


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
