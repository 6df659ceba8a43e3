import pytest

from tests.support.kubernetes import empty_kubernetes
from tests.support.releases import MUTATING_POLICIES, Container
from tests.support.workloads import node


@pytest.fixture(scope="module")
def plane():
    """A real control plane with one node, on which nothing is installed."""
    with empty_kubernetes(*MUTATING_POLICIES, audited=True) as plane:
        plane.create(node(0))
        yield plane


@pytest.fixture
def launch(plane, tmp_path):
    """Starts a release's container. Those of one name share their volumes."""
    made = []

    def launch(release, owner="statefulset/roadstead", *, name="first", environment=None):
        made.append(Container(tmp_path / name, release, owner, environment).launch())
        return made[-1]

    yield launch
    for container in made:
        container.kill()
        print(container.log())
    # Or the next test would wait for a killed leader's to run out.
    for namespace in {each.release.namespace for each in made}:
        plane.call("DELETE", f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")
