import pytest

from tests.support.programs import reserved_port


@pytest.fixture
def no_broker():
    return f"amqp://127.0.0.1:{reserved_port()}/"
