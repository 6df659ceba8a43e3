"""Arguments and variables are bytes, and need not be UTF-8."""

import pytest

from tests.support.daemons import roadstead

GARBLED = "caf\udce9"


@pytest.mark.parametrize(
    ("arguments", "environment", "place"),
    [
        (["run", "--bus", "stdio", "--cluster", GARBLED], {}, "--cluster"),
        (["run", "--bus", "stdio"], {"ROADSTEAD_SCHEDULER_NAME": GARBLED}, "--scheduler-name"),
        (["declare"], {"ROADSTEAD_AMQP_PASSWORD": GARBLED}, "ROADSTEAD_AMQP_PASSWORD"),
    ],
)
def test_it_is_refused_by_name_and_not_shown(arguments, environment, place, no_broker):
    result = roadstead(*arguments, "--amqp-url", no_broker, environment=environment)

    assert (result.returncode, result.stderr) == (2, f"error: {place}: is not UTF-8 text\n")
