"""What a crash leaves is cut. Anything else is reported, and never read as a shorter journal."""

from contextlib import closing, suppress

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from roadstead.journal import DamagedJournalError, JournalError, read_journal
from roadstead.journal.files import FileStore
from roadstead.journal.frames import HEADING, SEAL, frame, read_frames
from roadstead.journal.stream import Replica, entry
from roadstead.service.verification import DifferenceError, verify
from tests.support.daemons import roadstead
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running
from tests.support.virtual_time import run_virtually

mangling = settings(
    max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def read_whole(folder):
    return [(segment.checkpoint(), list(segment.steps())) for segment in read_journal(folder)]


def last_file(journal):
    return max(journal.glob("*.steps"))


def test_a_tail_torn_at_any_byte_costs_only_the_last_frame(journal):
    path = last_file(journal)
    data, whole = path.read_bytes(), read_frames(path, may_be_open=True).payloads
    for kept in range(len(data) - len(frame(whole[-1])), len(data)):
        for left_by_a_power_cut in (b"", bytes(len(data) - kept)):
            path.write_bytes(data[:kept] + left_by_a_power_cut)
            assert read_frames(path, may_be_open=True).payloads == whole[:-1]


@in_virtual_time
async def test_a_daemon_cuts_the_torn_tail_and_goes_on(journal):
    with last_file(journal).open("ab") as file:
        file.write(frame(b"[]" * 100)[:-7])
    with closing(FileStore(journal.parent)) as store:
        async with running(ScriptedBus(), store=store) as daemon:
            assert len(daemon.state.engine.pods) == 20
    assert sum(span.decisions for span in verify(read_journal(journal))) == 21


@mangling
@given(st.data())
def test_a_changed_byte_anywhere_is_reported(journal, recorded_files, data):
    name = data.draw(st.sampled_from([name for name in recorded_files if name[0].isdigit()]))
    content = bytearray(recorded_files[name])
    position = data.draw(st.integers(0, len(content) - 1))
    content[position] = data.draw(st.integers(1, 255).filter(lambda byte: byte != content[position]))
    (journal / name).write_bytes(content)
    try:
        with pytest.raises(DamagedJournalError, match=name):
            read_whole(journal)
    finally:
        (journal / name).write_bytes(recorded_files[name])


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=5,
)


def mangle(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 9)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = mangle(value[key], data)
        return value
    return data.draw(json_values)


@mangling
@given(st.data())
def test_mangled_steps_under_a_good_checksum_give_a_clear_error_or_none(journal, recorded_files, data):
    path = last_file(journal)
    path.write_bytes(recorded_files[path.name])
    blocks = mangle(
        [msgspec.json.decode(each) for each in read_frames(path, may_be_open=True).payloads], data
    )
    blocks = blocks if isinstance(blocks, list) else [blocks]
    path.write_bytes(HEADING + b"".join(frame(msgspec.json.encode(block)) for block in blocks))
    with suppress(JournalError, DifferenceError):
        assert list(verify(read_journal(journal)[-1:]))


@mangling
@given(st.binary(min_size=1, max_size=60), st.integers(0, 200))
def test_a_mangled_stream_entry_is_reported_or_does_not_count(junk, position):
    whole = entry("steps", "claim", 1, b'[{"step":"checkpointed"}]')
    replica = Replica()

    async def read():
        await replica.read(entry("claim", "claim"), 0)
        await replica.read(whole[:position] + junk + whole[position:], 1)

    with suppress(DamagedJournalError):
        run_virtually(read())
    assert len(list(replica.copy.steps())) <= 1


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("00000002.steps", None, "00000002.steps: is missing"),
        ("00000002.steps", lambda data: data.removesuffix(SEAL), "00000002.steps: cut short"),
        ("00000002.snapshot", lambda data: data[:-30], "00000002.snapshot: damaged"),
        ("00000002.snapshot", lambda _: HEADING + frame(b"junk") + SEAL, "unreadable snapshot"),
        ("00000001.snapshot", lambda data: data.replace(b"journal 2", b"journal 3"), "use a newer release"),
    ],
)
def test_lost_and_newer_files_are_named(journal, name, change, cause):
    if change:
        (journal / name).write_bytes(change((journal / name).read_bytes()))
    else:
        (journal / name).unlink()
    with pytest.raises(DamagedJournalError, match=cause):
        read_whole(journal)


def test_steps_without_any_snapshot_are_not_taken_for_an_empty_journal(journal):
    for path in journal.glob("*.snapshot"):
        path.unlink()
    with pytest.raises(DamagedJournalError, match="no snapshot"):
        FileStore(journal.parent)


@pytest.mark.parametrize("command", [["verify"], ["run", "--bus", "stdio", "--state-dir"]])
def test_damage_stops_a_command_and_is_left_as_it_was_found(journal, command):
    path = last_file(journal)
    path.write_bytes(damaged := path.read_bytes().replace(b"pod-18", b"pod-81", 1))
    result = roadstead(*command, journal.parent)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{path}: damaged at byte" in result.stderr
    assert path.read_bytes() == damaged
