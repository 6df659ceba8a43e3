"""What a real kubectl prints for a real API server."""

import subprocess
from pathlib import Path

import pytest

from tests.support import workloads
from tests.support.control_plane import control_plane, kubernetes_program
from tests.support.programs import wait_until

ROOT = Path(__file__).parents[2]
JSON = ("--output", "json")

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with control_plane() as plane:
        cache = tmp_path_factory.mktemp("kubectl")
        command = [kubernetes_program("kubectl"), f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={cache}"]
        for index in range(3):
            plane.create(workloads.node(index))
            plane.create(workloads.pod(f"web-{index}", "web", "2", nodeName=f"node-{index}"))
        plane.create(workloads.pod("pending", "web"))
        yield command


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_a_list_of_nodes_and_pods_can_be_rearranged(kubectl, replay, form):
    arguments = ["get", "nodes,pods", "--all-namespaces", "--output", form]
    Path("dump").write_bytes(subprocess.check_output([*kubectl, *arguments]))
    assert [each["pod"] for each in replay("dump", *JSON).decisions] == ["default/pending"]
    assert "Nodes in use at the end 3 1 *" in replay("dump", "--repack", "--policy", "binpack").lines
    moved = replay("dump", "--without-node", f"{workloads.ZONE}=zone-1", *JSON).decisions
    assert {each["pod"] for each in moved} == {"default/pending", "default/web-1"}


def record_watch(kubectl, kind, count):
    command = [*kubectl, "get", kind, "--watch", "--output-watch-events", "--output=json"]
    with Path(kind).open("wb") as file, subprocess.Popen(command, stdout=file) as watch:
        try:
            wait_until(lambda: Path(kind).read_text().count('"ADDED"') == count, lambda: f"{count} {kind}")
        finally:
            watch.terminate()
    return kind


def test_a_recorded_watch_is_read(kubectl, replay):
    run = replay(record_watch(kubectl, "nodes", 3), record_watch(kubectl, "pods", 4), *JSON)
    assert [each["pod"] for each in run.decisions] == ["default/pending"]
