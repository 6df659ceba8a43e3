"""Replays a job log in the Standard Workload Format, and prints its waits beside those of EASY backfilling.

    python -m tests.backfill.job_log LOG.swf.gz [--no-limits] [--config FILE] [--jobs N]

A processor is a node, a job is a gang of one-CPU pods, and a user is a namespace. A job that ran past its
limit is cut there, and one with no run time, limit or possible width is left out.
"""

import argparse
import gzip
import json
import re
from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from roadstead.testing import manifest, node, pod
from tests.support.daemons import lines_of, timed_replay
from tests.support.queues import QUEUE, kueue_object, queue_objects

START = datetime(2026, 1, 1, tzinfo=UTC)


class Job(NamedTuple):
    """Its times are in seconds."""

    name: str
    namespace: str
    arrival: int
    width: int
    duration: int
    limit: int


def read_log(path):
    """The number of processors, and the jobs."""
    text = gzip.decompress(path.read_bytes()).decode("latin-1")
    processors, jobs = int(re.search(r"MaxProcs:\s*(\d+)", text)[1]), []
    for line in re.findall(r"^ *\d.*", text, re.MULTILINE):
        number, arrival, _, ran, given, _, _, asked, limit, _, _, user, *_ = map(
            int, map(float, line.split())
        )
        width, duration = asked if asked > 0 else given, min(ran, limit)
        if duration > 0 and 1 <= width <= processors:
            jobs.append(Job(f"j{number}", f"user-{max(user, 0)}", arrival, width, duration, limit))
    return processors, jobs


def events_of(processors, jobs, with_limits):
    yield from (node(f"node-{index}", cpu=1) for index in range(processors))
    cluster_queue, local_queue = queue_objects("machine", {"plain": processors})
    yield from (kueue_object("ResourceFlavor", "plain"), cluster_queue)
    for namespace in sorted({job.namespace for job in jobs}):
        yield manifest("Namespace", namespace)
        yield local_queue | {"metadata": {"name": "machine", "namespace": namespace}}
    for job in jobs:
        at = f"{START + timedelta(seconds=job.arrival):%FT%TZ}"
        limit = {"kueue.x-k8s.io/max-exec-time-seconds": str(job.limit)} if with_limits else {}
        annotations = {"roadstead/run-seconds": str(job.duration)}
        template = {"metadata": {"annotations": annotations}, "spec": pod("", cpu=1)["spec"]}
        spec = {"suspend": True, "parallelism": job.width, "completions": job.width, "template": template}
        made = manifest("Job", job.name, labels={QUEUE: "machine"} | limit, spec=spec)
        made["metadata"] |= {"namespace": job.namespace, "creationTimestamp": at}
        yield {"type": "ADDED", "at": at, "object": made}


def replayed_starts(events, flags):
    """A job starts with its last Bind."""
    output, _ = timed_replay("-", *flags, stdin=lines_of(events).encode())
    binds = (each for each in map(json.loads, output.splitlines()) if each["type"] == "Bind")
    return {
        re.search(r"/(j\d+)", bind["pod"])[1]: (datetime.fromisoformat(bind["at"]) - START).total_seconds()
        for bind in binds
    }


def easy_starts(processors, jobs):
    """In order of arrival, but a job may pass the first that waits if by the limits it cannot delay it."""
    starts, coming, line, running = {}, deque(jobs), [], []

    def free_at(time):
        return processors - sum(job.width for job in running if starts[job.name] + job.limit > time)

    while coming or line:
        ends = [starts[job.name] + job.duration for job in running]
        now = min([*ends, coming[0].arrival] if coming else ends)
        running = [job for job, end in zip(running, ends, strict=True) if end > now]
        while coming and coming[0].arrival <= now:
            line.append(coming.popleft())
        head = promised = None
        for job in list(line):
            if job.width > free_at(now):
                if head is None:
                    limits = (starts[each.name] + each.limit for each in running)
                    head, promised = job, min(time for time in limits if free_at(time) >= job.width)
            elif head is None or now + job.limit <= promised or free_at(promised) >= head.width + job.width:
                starts[job.name] = now
                running.append(job)
                line.remove(job)
    return starts


def summary(jobs, starts):
    waits = {job: starts[job.name] - job.arrival for job in jobs}
    slowdown = mean(max((wait + job.duration) / max(job.duration, 10), 1) for job, wait in waits.items())
    return f"mean slowdown {slowdown:.1f}, longest wait {max(waits.values()) / 3600:.1f} h"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("--no-limits", action="store_true", help="state no limits to Roadstead")
    parser.add_argument("--config", metavar="FILE")
    parser.add_argument("--jobs", type=int, metavar="N", help="take only the first N")
    args = parser.parse_args()
    processors, jobs = read_log(args.log)
    jobs = jobs[: args.jobs]
    print(f"{len(jobs):,} jobs on {processors:,} processors")
    print(f"EASY: {summary(jobs, easy_starts(processors, jobs))}", flush=True)
    events = events_of(processors, jobs, not args.no_limits)
    flags = ["--config", args.config] if args.config else []
    print(f"Roadstead: {summary(jobs, replayed_starts(events, flags))}")


if __name__ == "__main__":
    main()
