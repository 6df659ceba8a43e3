"""Writes the stored journals of a release's format, and runs a daemon on them. They are never written again.

    python -m tests.journal.stored

Those of format 1 were written by release 0.1.0, with its `daemon` and `schemas` in PYTHONPATH.
"""

import asyncio
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from itertools import chain, zip_longest
from pathlib import Path

import msgspec

from roadstead.journal.files import FileStore
from roadstead.journal.records import FORMAT
from roadstead.settings import Settings
from roadstead.testing import manifest
from tests.journal.situations import JOURNALS, QUEUES, situations_in
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.virtual_time import run_virtually

FOLDER = Path(__file__).parent
_WRITTEN = datetime(2026, 1, 1, tzinfo=UTC).timestamp()


def settings_of(journal):
    said = {
        "profiles": [{"policy": "gpu"}],
        "migration": {"intervalSeconds": 1, "strategies": {"defragmentation": {"intervalSeconds": 1}}},
    }
    if journal.endswith("yunikorn"):
        said["yunikorn"] = {"queues": QUEUES}
    if not journal.startswith("format-1"):
        said["backfill"] = {"reserveAfterSeconds": 2}
    return msgspec.convert(said, Settings)


@asynccontextmanager
async def daemon_on(folder, journal, *, seconds_later=0):
    """Yields its bus. Leaving the block is a crash."""
    bus, clock = ScriptedBus(), asyncio.get_running_loop().time
    with closing(FileStore(folder)) as store:
        async with running(
            bus, settings_of(journal), store=store, wall_clock=lambda: _WRITTEN + seconds_later + clock()
        ):
            yield bus


async def send_together(bus, series):
    """The first message of each series, then the second, and so on."""
    for messages in zip_longest(*series, fillvalue=()):
        await bus.send(*chain(*messages))
        await asyncio.sleep(3)


async def write(folder, journal):
    # Each start takes a snapshot.
    for age in ("early", "late"):
        async with daemon_on(folder, journal) as bus:
            await bus.send(manifest("Namespace", "default"))
            await send_together(bus, [each.opening for each in situations_in(journal, age).values()])
    for name in ("lock", "00000001.snapshot", "00000001.steps"):
        (folder / "journal" / name).unlink()


if __name__ == "__main__":
    for journal in (each for each in JOURNALS if each.startswith(f"format-{FORMAT}/")):
        (FOLDER / journal).mkdir(parents=True)
        run_virtually(write(FOLDER / journal, journal))
