"""The packing experiment on Alibaba's 2023 trace, through `roadstead replay`, counted by the audit.

    python -m tests.gpu.fill [--pods default|gpuspec33] [--policy gpu] [--seeds 42:52]

The trace is not part of the project; it is looked for in a `shared` folder beside the checkout.
"""

import argparse
import json
import statistics
import subprocess
import sys
from typing import NamedTuple

from tests.support.audit import GPU, audit_replay
from tests.support.daemons import timed_replay
from tests.trace.test_alibaba_trace import CONVERTER


class Fill(NamedTuple):
    percent: float
    cpu_seconds: float
    faults: list


def replayed(events, policy):
    """The audit of a run on these JSON Lines, which names any pod that waited while it fitted."""
    output, cpu_seconds = timed_replay("-", "--policy", policy, stdin=events)
    audit = audit_replay(map(json.loads, events.splitlines()), map(json.loads, output.splitlines()))
    allocated = sum(use.total() for use in audit.devices.values())
    return Fill(100 * allocated / sum(room[GPU] for room in audit.room.values()), cpu_seconds, audit.faults)


def fill(pods, seed, policy):
    listing = CONVERTER.parents[1] / f"data/alibaba-gpu-2023/openb_pod_list_{pods}.csv"
    command = [sys.executable, CONVERTER, "fill", "--pods", listing, "--seed", str(seed)]
    return replayed(subprocess.check_output(command), policy)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", choices=["default", "gpuspec33"], default="default")
    parser.add_argument("--policy", default="gpu")
    parser.add_argument("--seeds", default="42:52", metavar="FIRST:STOP")
    args = parser.parse_args()
    if CONVERTER is None:
        parser.error("the trace is not beside this checkout")
    runs = []
    for seed in range(*map(int, args.seeds.split(":"))):
        runs.append(run := fill(args.pods, seed, args.policy))
        print(
            f"seed {seed}: {run.percent:.2f}%, {run.cpu_seconds:.1f} s, {len(run.faults)} faults", flush=True
        )
    percents, seconds, faults = zip(*runs, strict=True)
    mean, deviation = statistics.mean(percents), statistics.pstdev(percents)
    print(f"mean {mean:.2f}%, s.d. {deviation:.2f}, {statistics.mean(seconds):.1f} s of CPU")
    return any(faults)


if __name__ == "__main__":
    sys.exit(main())
