"""The daemon under seeded faults.

SEEDS=5000:9000 runs those seeds instead, SEEDS=17 only that one, and FEATURES=a,b only those features.
"""

import os
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.simulation.harness import simulate
from tests.simulation.invariants import check_all
from tests.support.seeds import seeds_or

SEEDS = seeds_or("0:200")
ONLY = os.environ["FEATURES"].split(",") if "FEATURES" in os.environ else None
BATCH, QUICK = 20, 40

STAGES = [
    "before a write",
    "after a write",
    "publish decisions",
    "confirm decisions",
    "ack events",
    "acked events",
]
FAULTS = [
    *(f"crash at {stage}" for stage in [*STAGES, "publish journal", "confirm journal"]),
    *("crash within a write", "lost state directory", "disconnect", "zombie", "full decisions queue"),
    *("duplicate", "stale event", "refusal", "broken-off relist", "executor restart"),
    *("lost message", "expired messages", "lost decisions", "old journal", "binding broken off", "reload"),
]


@contextmanager
def folder_for(seed):
    # A crash is simulated, so nothing is gained by waiting for a real disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        try:
            yield Path(folder)
        except Exception as error:
            error.add_note(f"seed {seed}; run the test again with SEEDS={seed}")
            raise


def _marks(first):
    return [pytest.mark.slow] * (first >= QUICK and "SEEDS" not in os.environ)


def run_checked(seed):
    with folder_for(seed) as folder:
        check_all(run := simulate(seed, folder, ONLY))
    return run


@pytest.mark.parametrize("first", [pytest.param(first, marks=_marks(first)) for first in SEEDS[::BATCH]])
def test_nothing_is_lost_or_done_twice(first):
    for seed in range(first, min(first + BATCH, SEEDS.stop)):
        run_checked(seed)


def test_every_fault_strikes_in_the_first_seeds():
    struck = Counter()
    for seed in range(100):
        struck += run_checked(seed).faults
        if all(struck[fault] for fault in FAULTS):
            return
    pytest.fail(f"never struck: {[fault for fault in FAULTS if not struck[fault]]}")


def test_a_seed_always_gives_the_same_run():
    first, second = ([each | {"epoch": ""} for each in run_checked(1).world.decisions] for _ in range(2))
    assert first == second
