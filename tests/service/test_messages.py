"""What goes into one message, in either direction."""

import json

import msgspec
import pytest

from roadstead.bus import Route
from roadstead.journal.files import FileStore
from roadstead.service.messages import decisions_message, report_message
from roadstead.settings import Settings
from roadstead.testing import manifest
from roadstead_schemas import Rejected
from roadstead_schemas.decisions import Admit, Bind, Unschedulable
from tests.support.daemons import lines_of, roadstead
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.workloads import node, pod

STAMP = {"epoch": "e", "seq": 1, "at": ""}
LIMIT = 2**24


def unschedulable(nodes):
    reasons = {f"node-{index} has a reason of its own": 1 for index in range(nodes)}
    return Unschedulable(pod="default/web", uid=None, message=", ".join(reasons), reasons=reasons, **STAMP)


def test_large_decisions_are_spread_over_messages_and_stay_whole():
    body, count = decisions_message([unschedulable(5000)] * 100, LIMIT)
    assert len(body) <= 2**20
    assert msgspec.json.Decoder(Unschedulable).decode_lines(body) == [unschedulable(5000)] * count != []


@pytest.mark.parametrize(
    "decision",
    [unschedulable(500), Admit(workload="default/w", queue="q", pods=("p",) * 9000, flavors={}, **STAMP)],
    ids=["reasons", "pods"],
)
def test_a_decision_over_the_limit_keeps_all_but_part_of_what_informs(decision):
    body, count = decisions_message([decision, decision], 10_000)
    assert (count, 2500 < len(body) <= 10_000) == (1, True)
    kept, whole = json.loads(body), json.loads(msgspec.json.encode(decision))
    assert {name for name in whole if kept[name] != whole[name]} <= {"message", "reasons", "pods"}


def test_a_decision_whose_names_are_over_the_limit_blocks_no_other():
    assert decisions_message([Bind(pod="p" * 2000, uid=None, node="n", **STAMP)], 1000) == (b"", 1)


def test_a_rejection_over_the_limit_loses_its_event():
    rejection = Rejected(path="object", cause="bad", event={"name": "x" * 2000})
    assert json.loads(report_message(rejection, 1000)) == {"path": "object", "cause": "bad"}


@pytest.mark.parametrize(("size", "is_refused"), [(17 * 2**20, True), (2**24 - 500, False)])
def test_a_long_line_in_a_pipe_takes_no_neighbour_with_it(size, is_refused):
    pods = [pod(f"pod-{index}", "web") for index in range(10)]
    long = {"kind": "Other", "padding": "x" * size}
    result = roadstead("run", "--bus", "stdio", stdin=lines_of([node(0), long, *pods]) + "bad\n")
    assert result.stdout.count('"Bind"') == len(pods)
    rejected = [entry["line"] for entry in map(json.loads, result.stderr.splitlines()) if "cause" in entry]
    assert rejected == [2] * is_refused + [13]


@pytest.mark.parametrize("is_read", [False, True])
@in_virtual_time
async def test_usage_is_asked_for_and_journalled_only_if_a_strategy_reads_it(tmp_path, is_read):
    strategies = {"lowNodeLoad": {"highThresholds": {"cpu": 80}}} if is_read else {}
    settings = msgspec.convert({"migration": {"strategies": strategies}}, Settings)
    bus, store = ScriptedBus(), FileStore(tmp_path)
    async with running(bus, settings, store=store):
        await bus.send(manifest("PodMetrics", "web"), manifest("NodeMetrics", "n"))
    store.close()
    journal = b"".join(path.read_bytes() for path in tmp_path.glob("journal/*.steps"))
    assert (b"PodMetrics" in journal, b"NodeMetrics" in journal) == (is_read, is_read)
    assert ("reads_usage" in bus.queues[Route.DECISIONS].waiting[0].position) == is_read
