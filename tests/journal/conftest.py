import asyncio
from contextlib import closing

import pytest

from roadstead.journal.files import FileStore
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.virtual_time import run_virtually
from tests.support.workloads import node, pod


@pytest.fixture(scope="session")
def recorded_files(tmp_path_factory):
    """The files of a journal with several segments, by name."""
    folder = tmp_path_factory.mktemp("recorded")

    async def record(store):
        bus = ScriptedBus()
        async with running(bus, store=store):
            await bus.send(node(0, cpus=8), node(1, cpus=8))
            for index in range(20):
                store.segment_bytes = 1000 if index < 16 else 10**9
                await bus.send(pod(f"pod-{index}", "web", "1"), message_id=f"m{index}")
            await asyncio.sleep(2)

    with closing(FileStore(folder)) as store:
        run_virtually(record(store))
    return {path.name: path.read_bytes() for path in sorted((folder / "journal").iterdir())}


@pytest.fixture
def journal(recorded_files, tmp_path):
    """The journal's folder in the state directory `tmp_path`."""
    (tmp_path / "journal").mkdir()
    for name, data in recorded_files.items():
        (tmp_path / "journal" / name).write_bytes(data)
    return tmp_path / "journal"
