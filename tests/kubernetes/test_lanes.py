"""Lanes share few workers, and still no lane waits for another."""

import asyncio
from functools import partial

from roadstead.bridge.api import Reply
from roadstead.bridge.caller import Caller, Slots
from roadstead.bridge.lanes import Lanes

SLOTS = 4


class Server:
    def __init__(self):
        self.paths, self.under_way, self.most_at_once = [], 0, 0

    async def request(self, method, path, *_):
        self.under_way += 1
        self.most_at_once = max(self.most_at_once, self.under_way)
        await asyncio.sleep(0.001)
        self.under_way -= 1
        self.paths.append(path)
        return Reply(200, b"{}")


def play(script):
    async def run():
        lanes = Lanes(slots := Slots(server, SLOTS))
        running = asyncio.create_task(lanes.run())
        await asyncio.wait_for(script(lanes, partial(Caller(slots).call, "POST")), 30)
        running.cancel()

    server = Server()
    asyncio.run(run())
    return server


def test_a_burst_fills_every_slot_with_few_tasks_and_keeps_each_lanes_order():
    tasks = set()

    async def script(lanes, post):
        async def work(path):
            tasks.add(asyncio.current_task())
            await post(path)

        for step in range(2):
            for key in range(100):
                lanes.add(str(key), partial(work, (key, step)))
        await lanes.until_backlog_is_at_most(0)

    server = play(script)
    assert sorted(server.paths, key=lambda path: path[0]) == [(k, s) for k in range(100) for s in range(2)]
    assert server.most_at_once == SLOTS
    assert len(tasks) < 20


def test_lanes_that_wait_without_a_slot_hold_up_no_other():
    async def script(lanes, post):
        for key in range(3 * SLOTS):
            lanes.add(str(key), asyncio.Event().wait)
        lanes.add("web", partial(post, "web"))
        await lanes.until_backlog_is_at_most(3 * SLOTS)

    assert play(script).paths == ["web"]


def test_lanes_that_never_stop_asking_hold_up_no_other():
    async def script(lanes, post):
        async def poll():
            await asyncio.sleep(0.2)
            while True:
                await post("claim")

        for key in range(2 * SLOTS):
            lanes.add(str(key), poll)
        await asyncio.sleep(0.4)
        lanes.add("web", partial(post, "web"))
        await lanes.until_backlog_is_at_most(2 * SLOTS)

    assert "web" in play(script).paths
