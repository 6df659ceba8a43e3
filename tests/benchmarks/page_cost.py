"""What an open page adds to the daemon's CPU time on the `basic` workload.

    python -m tests.benchmarks.page_cost

Rounds with and without the page alternate. The page is opened once the 5,000 nodes are there, and what that
costs is given both apart and added in. Exits with 1 if polling adds a tenth or more.
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from tests.support.browser import chromium
from tests.support.daemons import PipedDaemon
from tests.support.programs import cpu_seconds
from tests.support.workloads import is_to_place, manifests

IDLE_SECONDS = 20


class Cost(NamedTuple):
    total: float
    opening: float
    idle: float


def place(daemon, objects):
    """Returns when every pod among them is bound."""
    left = sum(map(is_to_place, objects))
    with ThreadPoolExecutor() as sender:
        sender.submit(daemon.send, objects)
        while left:
            left -= '"Bind"' in next(daemon.process.stdout)


def measure(objects, browser, idle_seconds=0):
    """CPU seconds from the first event to the last Bind, to open the page, and while idle afterwards."""
    first_pod = next(at for at, each in enumerate(objects) if is_to_place(each))
    with PipedDaemon(stdout=subprocess.PIPE) as daemon:
        started = cpu_seconds(daemon.process.pid)
        place(daemon, objects[: first_pod + 1])
        unopened = cpu_seconds(daemon.process.pid)
        if browser:
            browser.driver.get(daemon.url)
            browser.wait_for("#node", "Pick a node")
        opening = cpu_seconds(daemon.process.pid) - unopened
        place(daemon, objects[first_pod + 1 :])
        placed = cpu_seconds(daemon.process.pid)
        time.sleep(idle_seconds)
        idle = cpu_seconds(daemon.process.pid) - placed
        if browser:
            browser.driver.get("about:blank")
    return Cost(placed - started, opening, idle)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    rounds, objects = parser.parse_args().rounds, list(manifests("basic"))
    with chromium() as browser:
        pairs = [(measure(objects, None), measure(objects, browser)) for _ in range(rounds)]
        idle = measure(objects, browser, IDLE_SECONDS).idle
    for title, costs in zip(("without the page", "with the page"), zip(*pairs, strict=True), strict=True):
        seconds = [cost.total for cost in costs]
        print(
            f"{title}: median {median(seconds):.2f} s of CPU, from {min(seconds):.2f} to {max(seconds):.2f}"
        )
    polling = median((watched.total - watched.opening) / alone.total for alone, watched in pairs) - 1
    both = median(watched.total / alone.total for alone, watched in pairs) - 1
    print(f"opening the page takes {median(watched.opening for _, watched in pairs):.2f} s")
    print(f"polling adds {polling:.1%}, or {both:.1%} with the opening")
    print(f"left open afterwards, it takes {idle / IDLE_SECONDS:.2%} of a core")
    return polling >= 0.1


if __name__ == "__main__":
    sys.exit(main())
