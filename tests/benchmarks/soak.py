"""The daemon's memory and journal while a million pods come and go, 10,000 running at a time.

python -m tests.benchmarks.soak [--pods 1000000] [--journal-max-mib 128]
"""

import argparse
import json
import subprocess
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.support.daemons import ROADSTEAD, lines_of
from tests.support.stepper import bound
from tests.support.workloads import node, pod

NODES, BATCH, RUNNING_BATCHES, SAMPLES = 5000, 500, 20, 10


def resident_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def journal_mib(folder):
    """Newest first, so that a file and the one that was deleted to make room for it never both count."""
    size = 0
    for path in sorted(Path(folder).glob("journal/*"), reverse=True):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size / 2**20


def batch_of(first):
    """Each batch is a new app with a new shape, so that every cache has to forget."""
    pods = {
        f"default/pod-{i}": pod(f"pod-{i}", f"app-{first}", memory=f"{10**8 + first}")
        for i in range(first, first + BATCH)
    }
    for key, each in pods.items():
        each["metadata"]["uid"] = f"uid-of-{key}"
    return pods


def soak(daemon, folder, total):
    def send(change, manifests):
        daemon.stdin.write(lines_of({"type": change, "object": each} for each in manifests))
        daemon.stdin.flush()

    running, largest = deque(), 0
    send("ADDED", map(node, range(NODES)))
    with ThreadPoolExecutor(1) as writer:
        for first in range(0, total, BATCH):
            pending, placed = batch_of(first), []
            writer.submit(send, "ADDED", list(pending.values()))
            while pending:
                decision = json.loads(daemon.stdout.readline())
                if decision["type"] == "Bind":
                    placed.append(bound(pending.pop(decision["pod"]), decision["node"]))
            writer.submit(send, "MODIFIED", placed)
            running.append(placed)
            if len(running) > RUNNING_BATCHES:
                writer.submit(send, "DELETED", running.popleft())
            largest = max(largest, journal_mib(folder))
            if (first + BATCH) % (total // SAMPLES) == 0:
                print(f"| {first + BATCH:,} | {resident_mib(daemon.pid):.0f} | {largest:.3f} |", flush=True)
    return largest


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pods", type=int, default=1_000_000)
    parser.add_argument("--journal-max-mib", default="128")
    arguments = parser.parse_args()
    print("| Pods so far | Resident MiB | Largest journal so far, MiB |\n|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        flags = [
            "--state-dir",
            folder,
            "--journal-max-mib",
            arguments.journal_max_mib,
            "--log-level",
            "warning",
        ]
        command = [*ROADSTEAD, "run", "--bus", "stdio", *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as daemon:
            largest = soak(daemon, folder, arguments.pods)
    assert largest <= int(arguments.journal_max_mib), "the journal passed its cap"


if __name__ == "__main__":
    main()
