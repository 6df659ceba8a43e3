import pytest

from tests.support.amqp_proxy import AmqpProxy


@pytest.fixture
def proxy(broker):
    proxy = AmqpProxy(broker.port)
    yield proxy
    proxy.close()
