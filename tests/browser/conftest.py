import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="session")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    """Fails a test whose page threw an error or broke its Content-Security-Policy."""
    yield shared_browser
    shared_browser.driver.get("about:blank")
    assert shared_browser.take_errors() == []
