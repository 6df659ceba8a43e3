import asyncio
import os
import stat
import time
import zlib
from contextlib import closing

import pytest
from msgspec.structs import replace

from roadstead.engine.snapshot.current import encode
from roadstead.journal import DamagedJournalError, JournalError, read_journal, records
from roadstead.journal.codec import decode_checkpoint, encode_checkpoint
from roadstead.journal.files import FileStore, Retention
from roadstead.journal.store import MemoryStore
from roadstead.journal.writer import Writer
from roadstead.service.state import State
from roadstead.service.verification import verify
from roadstead.settings import Settings
from roadstead.wire import decode_value
from tests.support import workloads
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.workloads import node, pod


def test_a_second_daemon_and_another_cluster_are_kept_out(tmp_path):
    with closing(FileStore(tmp_path, "east")), pytest.raises(JournalError, match="another daemon"):
        FileStore(tmp_path, "east")
    with pytest.raises(JournalError, match="belongs to cluster east"):
        FileStore(tmp_path, "west")


@in_virtual_time
async def test_only_the_owner_can_read_it(tmp_path):
    with closing(FileStore(tmp_path / "state")) as store:
        async with running(ScriptedBus(), store=store):
            modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {0o700, 0o600}


@in_virtual_time
async def test_it_stays_within_its_cap_and_what_is_left_verifies(tmp_path):
    bus, sizes = ScriptedBus(), []
    with closing(FileStore(tmp_path, retention=Retention(max_bytes=140_000))) as store:
        async with running(bus, store=store):
            await bus.send(node(0))
            for index in range(420):
                await bus.send(
                    pod(f"pod-{index}", "web"), {"type": "DELETED", "object": pod(f"pod-{index - 1}", "")}
                )
                sizes.append(sum(path.stat().st_size for path in tmp_path.glob("journal/*")))
    assert 70_000 < max(sizes) <= 140_000
    segments = read_journal(tmp_path)
    assert segments[0].number > 10
    assert sum(span.decisions for span in verify(segments) if not span.excuse) > 50


@in_virtual_time
async def test_a_burst_between_two_snapshots_stays_within_the_cap(tmp_path):
    sizes = []
    with closing(FileStore(tmp_path, retention=Retention(max_bytes=100_000))) as store:
        for appends in [3] * 10 + [20]:
            await store.roll()
            await store.save(b"s" * 1000)
            for _ in range(appends):
                await store.append(b"x" * 4000)
                sizes.append(sum(path.stat().st_size for path in tmp_path.glob("journal/*")))
    assert 95_000 < max(sizes) <= 100_000


@in_virtual_time
async def test_room_that_is_freed_by_hand_is_used_again(tmp_path):
    async def write_spans(store, count):
        for _ in range(count):
            await store.roll()
            await store.save(b"s" * 100)
            await store.append(b"x" * 1000)

    with closing(FileStore(tmp_path, retention=Retention(max_bytes=10_000))) as store:
        await write_spans(store, 10)
        for path in sorted(tmp_path.glob("journal/0*"))[:-2]:
            path.unlink()
        await write_spans(store, 10)
    assert len(read_journal(tmp_path)) == 8


def test_a_segment_that_is_pruned_during_verification_is_unchecked(journal):
    segments = read_journal(journal)
    for path in journal.glob("00000001.*"):
        path.unlink()
    first, *rest = verify(segments)
    assert "deleted" in first.excuse
    assert rest
    assert not any(span.excuse for span in rest)


@in_virtual_time
async def test_segments_are_deleted_once_they_are_older_than_the_retention(journal):
    for name, days in (("00000001.steps", 9), ("00000002.steps", 6)):
        os.utime(journal / name, (time.time() - days * 24 * 3600,) * 2)
    with closing(FileStore(journal.parent)) as store:
        async with running(ScriptedBus(), store=store):
            assert read_journal(journal)[0].number == 2


@in_virtual_time
async def test_a_segment_whose_snapshot_was_never_finished_is_recovered_and_verified(journal):
    latest = max(journal.glob("*.snapshot"))
    latest.rename(latest.with_suffix(".snapshot.new"))
    with closing(FileStore(journal.parent)) as store:
        async with running(ScriptedBus(), store=store) as daemon:
            assert (len(daemon.state.engine.pods), daemon.state.engine.seq) == (20, 21)
    assert not any(span.excuse for span in verify(read_journal(journal)))
    assert not list(journal.glob("*.new"))


class SlowStore(MemoryStore):
    is_full = False

    async def append(self, block):
        await asyncio.sleep(1)
        if self.is_full:
            raise JournalError("full")
        await super().append(block)


@in_virtual_time
async def test_those_who_wait_together_share_one_write():
    writer = Writer(store := SlowStore())

    async def commit(seq):
        writer.record(records.Confirm(seq))
        await writer.sync()
        assert records.Confirm(seq) in store.steps()

    await asyncio.gather(*map(commit, range(50)))
    assert len(store.span) == 2


@in_virtual_time
async def test_after_a_failed_write_nothing_is_called_durable():
    writer = Writer(store := SlowStore())
    writer.record(records.Confirm(1))
    for store.is_full in (True, False):
        with pytest.raises(JournalError):
            await writer.sync()


@in_virtual_time
async def test_a_large_checkpoint_is_encoded_in_turns_and_misses_later_steps():
    state = State(Settings())
    state.start("epoch", resync=False)
    state.take(None, None, list(enumerate(decode_value(list(workloads.manifests("basic", 0.2))))))
    state.conclude(cycle := state.begin(), state.attempt(cycle))
    checkpoint = state.checkpoint()
    expected = decode_checkpoint(zlib.compress(encode(checkpoint)), "")

    encoding, turns = asyncio.create_task(encode_checkpoint(checkpoint)), 0
    while not encoding.done():
        state.take(None, None, [(1, *decode_value({"type": "DELETED", "object": pod(f"pod-{turns}", "")}))])
        state.conclude(cycle := state.begin() or 0, state.attempt(cycle))
        turns += 1
        await asyncio.sleep(0)
    assert turns > 8
    assert decode_checkpoint(encoding.result(), "") == expected


@in_virtual_time
async def test_large_parts_of_a_snapshot_come_back_whole():
    texts = [f'line\n{index}, "quoted",' for index in range(5000)]
    parts = {"list": texts, "nested": {"map": {text: [text] for text in texts}, "text": "".join(texts)}}
    checkpoint = State(Settings()).checkpoint()
    checkpoint = replace(checkpoint, engine=replace(checkpoint.engine, parts=parts))
    for stored in (await encode_checkpoint(checkpoint), zlib.compress(encode(checkpoint))):
        assert decode_checkpoint(stored, "").engine.parts == parts


@pytest.mark.parametrize("lost", [1, 4, 20])
def test_a_snapshot_that_is_cut_short_is_damaged_though_its_text_is_whole(lost):
    stored = zlib.compress(encode(State(Settings()).checkpoint()))
    with pytest.raises(DamagedJournalError, match="here: unreadable snapshot"):
        decode_checkpoint(stored[:-lost], "here")


@pytest.mark.parametrize("objects", [{}, 5, "", None])
def test_a_snapshot_whose_objects_are_no_list_is_not_taken_for_an_empty_cluster(objects):
    checkpoint = State(Settings()).checkpoint()
    stored = zlib.compress(encode(replace(checkpoint, engine=replace(checkpoint.engine, objects=objects))))
    with pytest.raises(DamagedJournalError, match="here: unreadable snapshot"):
        decode_checkpoint(stored, "here")
