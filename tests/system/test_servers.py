"""What the other tests rely on when they start servers side by side."""

import socket

from tests.support.programs import is_listening, reserved_port


def test_a_reserved_port_goes_to_nobody_else_but_a_server_can_take_it():
    ports = [reserved_port() for _ in range(50)]
    for _ in range(5000):
        with socket.create_server(("127.0.0.1", 0)) as stranger:
            assert stranger.getsockname()[1] not in ports
    assert not is_listening(ports[0])
    with socket.create_server(("127.0.0.1", ports[0])):
        assert is_listening(ports[0])
