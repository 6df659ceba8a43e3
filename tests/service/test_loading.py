"""A snapshot is loaded beside the event loop, on which health checks and heartbeats go on."""

import asyncio
import threading

from roadstead.journal.codec import encode_checkpoint, encode_steps
from roadstead.journal.records import Take
from roadstead.service.standby import Standby
from roadstead.service.state import State
from roadstead.settings import Settings
from roadstead.wire import decode_value
from tests.support.workloads import node


async def add_and_save(state, store, index):
    events = decode_value([node(index)])
    state.take(None, None, list(enumerate(events)))
    await store.append(encode_steps([Take(events)]))
    await store.roll()
    await store.save(await encode_checkpoint(state.checkpoint()))


def test_a_standby_misses_nothing_that_the_leader_saves_while_it_loads():
    async def main():
        leader, standby = State(Settings()), Standby(Settings(), lambda: None)
        copy, is_loading, has_saved = standby.replica.copy, threading.Event(), threading.Event()
        await add_and_save(leader, copy, 1)
        read = copy.checkpoint

        def read_slowly():
            checkpoint = read()
            is_loading.set()
            assert has_saved.wait(60), "the load blocks the event loop"
            return checkpoint

        copy.checkpoint = read_slowly
        catching_up = asyncio.create_task(standby.catch_up())
        await asyncio.to_thread(is_loading.wait)
        await add_and_save(leader, copy, 2)
        has_saved.set()
        await catching_up
        return sorted(standby.follower.state.engine.cluster.nodes)

    assert asyncio.run(main()) == ["node-1", "node-2"]
