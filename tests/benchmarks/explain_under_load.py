"""How long `explain` takes at 5,000 nodes while the daemon places the basic workload.

python -m tests.benchmarks.explain_under_load
"""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

from roadstead.testing import pod
from tests.support.daemons import ROADSTEAD, lines_of
from tests.support.programs import is_listening, reserved_port, wait_until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def main():
    events = subprocess.check_output([sys.executable, "-m", "tests.support.workloads", "basic"], text=True)
    lines, port = events.splitlines(keepends=True), reserved_port()
    nodes, pods = (
        [each for each in lines if '"Node"' in each],
        [each for each in lines if '"Node"' not in each],
    )

    def get(route):
        with DIRECT.open(f"http://127.0.0.1:{port}/api/v1/{route}", timeout=60) as response:
            return json.load(response)

    command = [*ROADSTEAD, "run", "--bus", "stdio", "--http", f"127.0.0.1:{port}", "--log-level", "error"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as daemon:

        def send(text):
            daemon.stdin.write(text)
            daemon.stdin.flush()

        wait_until(lambda: is_listening(port), "the daemon")
        send("".join(nodes) + lines_of([pod("stuck", cpu=17, memory="1Gi")]))
        wait_until(lambda: get("status")["waiting"]["parked"], "the pod to park")
        seconds = []
        with ThreadPoolExecutor() as pool:
            pool.submit(send, "".join(pods))
            while get("status")["placed"] < len(pods):
                started = time.perf_counter()
                answer = get("explain?pod=default/stuck")
                seconds.append(time.perf_counter() - started)
                assert answer["nodes"]["total"] == len(nodes)
                assert answer["fixes"]
    median, longest = statistics.median(seconds), max(seconds)
    print(f"{len(seconds)} answers while {len(pods):,} pods were placed on {len(nodes):,} nodes")
    print(f"median {median * 1000:.0f} ms, longest {longest * 1000:.0f} ms")


if __name__ == "__main__":
    main()
