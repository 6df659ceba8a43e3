import pytest

from tests.kubernetes.conftest import api_proxy, make_bridge, start_roadstead  # noqa: F401
from tests.kubernetes.test_quota import install  # noqa: F401
from tests.support import kueue
from tests.support.workloads import node, priority_class


@pytest.fixture(scope="package")
def shared_plane():
    with kueue.plane_with_kueues_definitions() as plane:
        plane.create(priority_class("urgent", 1000))
        yield plane


@pytest.fixture
def plane(shared_plane):
    """A real control plane with Kueue's real definitions, one large node and nothing else."""
    kueue.clear(shared_plane)
    shared_plane.create(node(0, cpus=64))
    return shared_plane
