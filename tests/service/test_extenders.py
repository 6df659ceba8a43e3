"""The daemon's part in asking extenders. Their protocol is tested elsewhere."""

import asyncio
from contextlib import closing

import pytest

from roadstead.engine import Answer
from roadstead.extenders import Extenders
from roadstead.journal import read_journal
from roadstead.journal.files import FileStore
from roadstead.service.loop import MAX_CYCLES_IN_FLIGHT
from roadstead.service.verification import verify
from roadstead.settings import ExtenderSettings, Settings
from tests.support.memory_daemon import ScriptedBus, cut, in_virtual_time, running
from tests.support.workloads import node, pod

SETTINGS = Settings(extenders=(ExtenderSettings(url_prefix="http://127.0.0.1:1", filter_verb="filter"),))


@pytest.fixture(autouse=True)
def _extender(monkeypatch):
    async def ask(_, question):
        await asyncio.sleep(60 if "slow" in question.pod else 0.01)
        return Answer(question.cycle, question.pod, refusals={"node-0": "no"})

    monkeypatch.setattr(Extenders, "ask", ask)


@in_virtual_time
async def test_slow_answers_hold_up_no_other_pod_and_are_journalled(tmp_path):
    bus, slow = ScriptedBus(), MAX_CYCLES_IN_FLIGHT + 1
    with closing(FileStore(tmp_path)) as store:
        async with running(bus, SETTINGS, store=store):
            await bus.send(node(0), node(1))
            for index in range(slow):
                await bus.send(pod(f"slow-{index}", "web"), pod(f"quick-{index}", "web"))
            assert len(bus.published(type="Bind", node="node-1")) == slow
            await asyncio.sleep(61)
    assert len(bus.published(type="Bind", node="node-1")) == 2 * slow
    assert sum(span.decisions for span in verify(read_journal(tmp_path))) == 2 * slow + 1


@pytest.mark.parametrize("upset", ["lost link", "snapshot"])
@in_virtual_time
async def test_a_question_outlives(upset, tmp_path):
    bus = ScriptedBus()
    with closing(FileStore(tmp_path)) as store:
        async with running(bus, SETTINGS, store=store) as daemon:
            if upset == "lost link":
                bus.at["acked events"] = cut
            else:
                store.segment_bytes = 200
            await bus.send(node(0), node(1), pod("slow", "web"), message_id="m")
            await asyncio.sleep(1)
            store.segment_bytes = 10**6
            await asyncio.sleep(65)
            assert daemon.state.engine.queue.cycle_count == (1 if upset == "lost link" else 2)
    assert [bind["node"] for bind in bus.published(type="Bind")] == ["node-1"]
    assert list(verify(read_journal(tmp_path)))
