"""How the daemon's CPU time for each pod, and its peak memory, grow with the cluster.

python -m tests.benchmarks.scaling [NAME ...] [--scale 10]
"""

import argparse

from tests.benchmarks.versus_kube import measure_roadstead
from tests.support import workloads


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=workloads.NAMES)
    parser.add_argument("--scale", type=float, default=10)
    arguments = parser.parse_args()
    print(
        f"| Workload | µs a pod | at scale {arguments.scale:g} | Ratio | Peak MiB | at that scale | Ratio |"
    )
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name in arguments.workloads:
        small, large = (
            measure_roadstead(list(workloads.manifests(name, each))) for each in (1, arguments.scale)
        )
        cpu = f"{1e6 / small.rate:,.0f} | {1e6 / large.rate:,.0f} | {small.rate / large.rate:.1f}"
        memory = f"{small.peak_mib:.0f} | {large.peak_mib:.0f} | {large.peak_mib / small.peak_mib:.1f}"
        print(f"| {name} | {cpu} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
