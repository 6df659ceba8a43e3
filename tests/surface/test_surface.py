"""What works with one release works with every later one."""

import pytest

from tests.surface.listing import facts, released


@pytest.fixture(scope="module")
def current():
    return facts()


def test_nothing_that_was_released_is_gone_or_changed(current):
    broken = sorted(released() - current)
    assert not broken, "users rely on these:\n" + "\n".join(broken)


def test_nothing_becomes_public_by_accident(current):
    new = sorted(current - released())
    assert not new, "to promise these for good, run `python -m tests.surface.listing`:\n" + "\n".join(new)
