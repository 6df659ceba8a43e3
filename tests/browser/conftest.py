import pytest

from tests.browser.hands import Finger, Keyboard, Mouse
from tests.browser.team import team_cluster
from tests.support.browser import chromium
from tests.support.daemons import PipedDaemon


@pytest.fixture(scope="session")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    """Fails a test whose page threw an error or broke its Content-Security-Policy."""
    yield shared_browser
    shared_browser.driver.get("about:blank")
    shared_browser.stop_emulating()
    assert shared_browser.take_errors() == []


@pytest.fixture(
    params=[pytest.param(Mouse, marks=pytest.mark.slow), Keyboard, Finger], ids=["mouse", "keyboard", "touch"]
)
def hand(request, browser):
    """The mouse shares most of its events with the finger, so it is left to the long run."""
    return request.param(browser)


@pytest.fixture(scope="session")
def team():
    """A daemon with the team's cluster. A test may add pods that ask for nothing, in its own namespace."""
    with PipedDaemon() as daemon:
        daemon.send(team_cluster())
        yield daemon
