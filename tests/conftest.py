import signal
import uuid

import pytest

from tests.support.daemons import DaemonProcess, Peer
from tests.support.rabbitmq import brokers

# A shell starts background jobs with SIGINT ignored, which the commands that tests interrupt would inherit.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def broker():
    """One RabbitMQ for all tests that leave it running; `cluster` keeps them apart."""
    with brokers() as [node]:
        yield node


@pytest.fixture(autouse=True)
def broker_outlives_the_test(request):
    """If the shared broker dies, the test fails with its last words, and it is started again."""
    yield
    if "broker" in request.fixturenames and not (broker := request.getfixturevalue("broker")).is_running:
        last_words = broker.log()[-3000:]
        try:
            broker.kill()
            broker.start()
        finally:
            pytest.fail(f"RabbitMQ ended by itself:\n{last_words}", pytrace=False)


@pytest.fixture
def cluster():
    return f"test-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def peer(broker, cluster):
    peer = Peer(broker.url, cluster)
    yield peer
    peer.connection.close()


@pytest.fixture
def make_daemon(request, cluster, tmp_path):
    """Makes daemons that are yet to be started, on the shared broker unless given another URL."""
    made = []

    def make(*flags, url=None, environment=None):
        url = url or request.getfixturevalue("broker").url
        folder = tmp_path / f"daemon-{len(made)}"
        made.append(DaemonProcess(folder, url, cluster, *flags, environment=environment))
        return made[-1]

    yield make
    for daemon in made:
        if daemon.process:
            daemon.kill()
