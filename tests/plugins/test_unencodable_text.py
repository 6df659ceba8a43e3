"""Text that a plugin has from a file name or the environment may hold lone surrogates."""

import numpy as np
import pytest

from roadstead.plugins import Filter, UnschedulableError
from roadstead.testing import node, pod
from roadstead.wire import InvalidFieldError
from tests.support.outside_plugins import named
from tests.support.stepper import Stepper

GARBLED, SPELLED = "caf\udce9 ✓", "caf\\udce9 ✓"


class ByNode(Filter):
    incurable = frozenset({GARBLED})

    def filter_node(self, pod, node):
        return GARBLED if node.pods else None


class ByArray(Filter):
    def filter(self, pod, nodes):
        yield GARBLED, np.ones(len(nodes), dtype=bool)


class Outright(ByNode):
    def prepare(self, pod):
        raise UnschedulableError(GARBLED)


def stepper_with(plugin):
    objects = node("a"), pod("low", node="a"), pod("high", priority=9)
    return Stepper(*objects, profiles=[{"plugins": [named(plugin)]}])


@pytest.mark.parametrize("plugin", [ByNode, ByArray, Outright])
def test_a_reason_is_spelled_out_in_decisions_and_snapshots(plugin):
    stepper = stepper_with(plugin)

    assert [each["reasons"] for each in stepper.run()] == [{SPELLED: 1}]
    assert stepper.restored().place_of("high") == "unschedulable"


@pytest.mark.parametrize("unfit", [GARBLED, "", 7])
def test_a_name_that_cannot_be_written_down_is_refused(unfit):
    class Misnamed(ByNode):
        name = unfit

    with pytest.raises(InvalidFieldError, match="must have printable text as its `name`"):
        stepper_with(Misnamed)


def test_a_failure_is_spelled_out_as_it_may_reach_a_decision_or_an_answer():
    class Failing(ByNode):
        def prepare(self, pod):
            raise OSError(GARBLED)

    stepper = stepper_with(Failing)
    stepper.run()

    assert f"OSError: {SPELLED}" in stepper.engine.take_warnings()[0]
