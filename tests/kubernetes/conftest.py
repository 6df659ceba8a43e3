import pytest

from tests.support.api_proxy import ApiProxy
from tests.support.kubernetes import LIVE_ACCOUNT, BridgeProcess, kubernetes
from tests.support.programs import reserved_port


@pytest.fixture(scope="package")
def shared_plane():
    with kubernetes(audited=True) as plane:
        plane.start_controllers("job", "persistentvolume-binder")
        yield plane


@pytest.fixture
def plane(shared_plane):
    """A real control plane, with no nodes and no pods."""
    shared_plane.clear()
    return shared_plane


@pytest.fixture
def api_proxy(plane):
    proxy = ApiProxy(plane)
    yield proxy
    proxy.close()


@pytest.fixture
def kube_scheduler(plane):
    process = plane.start_scheduler(percentageOfNodesToScore=100)
    yield
    process.kill()


@pytest.fixture
def make_bridge(request, plane, cluster, tmp_path):
    """Makes bridges that are yet to be started, and hold only the roles of deploy/kubernetes."""
    made = []

    def make(*flags, account=LIVE_ACCOUNT, server=None, url=None):
        if account == LIVE_ACCOUNT:
            flags += "--amqp-url", url or request.getfixturevalue("broker").url, "--cluster", cluster
        kubeconfig = plane.kubeconfig_for(account, server=server)
        made.append(BridgeProcess(tmp_path / f"bridge-{len(made)}", kubeconfig, *flags))
        return made[-1]

    yield make
    for bridge in made:
        if bridge.process:
            bridge.kill()
            print(bridge.log())


@pytest.fixture
def make_replica(plane, make_daemon):
    """Makes one-process schedulers that are yet to be started. Nothing listens at their broker's address."""
    plane.call("DELETE", "/apis/coordination.k8s.io/v1/namespaces/roadstead/leases")

    def make(*flags, server=None):
        kubeconfig = plane.kubeconfig_for(LIVE_ACCOUNT, server=server)
        flags += "--kubeconfig", kubeconfig, "--lease", "roadstead/roadstead"
        return make_daemon(*flags, url=f"amqp://127.0.0.1:{reserved_port()}/")

    return make


@pytest.fixture
def start_roadstead(make_daemon, make_bridge):
    def start(*daemon_flags, waits=True):
        daemon = make_daemon(*daemon_flags).launch()
        return daemon, make_bridge().start() if waits else make_bridge().launch()

    return start
