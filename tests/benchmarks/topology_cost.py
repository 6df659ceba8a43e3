"""The CPU time that replaying the spread and affinity workloads takes, as a multiple of the basic one's.

python -m tests.benchmarks.topology_cost
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support import workloads
from tests.support.daemons import timed_replay

ROUNDS = 3
LIMIT = 4


def main():
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"{name}.jsonl") for name in ("basic", "spread", "affinity")}
        for name, path in paths.items():
            path.write_text("".join(json.dumps(event) + "\n" for event in workloads.events(name)))
        rounds = [{name: timed_replay(path)[1] for name, path in paths.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in paths}
    for name, seconds in best.items():
        print(f"{name:9}{seconds:5.2f} s  {seconds / best['basic']:.1f} times basic")
    return int(max(best.values()) > LIMIT * best["basic"])


if __name__ == "__main__":
    sys.exit(main())
