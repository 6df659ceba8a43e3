import socket

import pytest


@pytest.fixture
def no_broker():
    """The URL of a port that the test holds, and that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"amqp://127.0.0.1:{held.getsockname()[1]}/"
