"""How long the list of work keeps the daemon from scheduling, with 20,000 workloads waiting.

    python -m tests.benchmarks.queue_listing [SHAPE]...

The real daemon runs on a bus in memory, and is asked over HTTP. Another task takes every turn of the event
loop that it can get, and the most CPU time between two of its turns is the stall. Each question follows a
change of nodes. Exits with 1 if a first page stalls the daemon for over 50 ms.
"""

import argparse
import asyncio
import gc
import random
import sys
import time

import aiohttp

from roadstead.service import logs, server
from roadstead.service.process import COLLECT_EVERY
from roadstead.service.runtime import run_loop
from roadstead.settings import Settings
from roadstead.settings.quota import FairSharingSettings, QuotaSettings
from roadstead.testing import manifest, node, pod
from roadstead.web.routes import Site, site_routes
from tests.backfill.building import job
from tests.support.hierarchies import config_map, queues_yaml
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.queues import kueue_object, queue_objects

WAITING, NODES, CPUS, QUEUES, MOST_SECONDS = 20_000, 200, 8, 20, 0.05
QUESTIONS = [*[("first page", "")] * 3, ("one name", "search=w199"), ("last page", "cursor=19900")]


def jobs(rng, count, queues, sizes):
    yield kueue_object("ResourceFlavor", "plain")
    for index in range(queues):
        yield from queue_objects(f"q{index}", {"plain": NODES * CPUS // queues}, cohortName="all")
    for index in range(count):
        stated = {"limit": rng.randint(600, 7200), "priority": rng.randrange(5)}
        yield job(f"w{index}", f"q{rng.randrange(queues)}", rng.choice(sizes), **stated)


def yunikorn(rng, count):
    yield config_map(queues_yaml([{"name": f"q{index}"} for index in range(QUEUES)]))
    for index in range(count):
        queue = rng.randrange(QUEUES)
        labels = {"queue": f"root.q{queue}", "applicationId": f"app-{queue}-{rng.randrange(10)}"}
        yield pod(f"w{index}", cpu=CPUS, labels=labels, activeDeadlineSeconds=3600)


def plain(rng, count):
    yield from (manifest("PriorityClass", f"p{n}", value=n, preemptionPolicy="Never") for n in range(5))
    for index in range(count):
        yield pod(f"w{index}", cpu=CPUS, priorityClassName=f"p{rng.randrange(5)}", activeDeadlineSeconds=3600)


# Each has enough more to fill the nodes.
SHAPES = {
    "fair-cohort": lambda rng: jobs(rng, WAITING + NODES * CPUS, QUEUES, [1, 2, 4]),
    "one-queue": lambda rng: jobs(rng, WAITING + NODES * CPUS, 1, [1, 2, 4]),
    "yunikorn": lambda rng: yunikorn(rng, WAITING + NODES),
    "plain-pods": lambda rng: plain(rng, WAITING + NODES),
    "200-large-gangs": lambda rng: jobs(rng, 202, 1, [800]),
}


async def longest_stall(question):
    """With the answer, and the CPU time of the whole question."""
    asking, stalls, before = asyncio.ensure_future(question), [], time.thread_time()
    while not asking.done():
        # It spins only while there is work, or it would take all the time that the pacing leaves.
        await asyncio.sleep(0 if stalls and stalls[-1] > 0.001 else 0.0001)
        stalls.append((now := time.thread_time()) - before)
        before = now
    return max(stalls), sum(each for each in stalls if each > 0.001), asking.result()


async def measure(shape):
    bus, settings = (
        ScriptedBus(),
        Settings(quota=QuotaSettings(fair_sharing=FairSharingSettings(), gang_timeout_seconds=10**6)),
    )
    objects = [*(node(f"n{index}", cpu=CPUS) for index in range(NODES)), *SHAPES[shape](random.Random(1))]
    async with running(bus, settings) as daemon, aiohttp.ClientSession() as session:
        listener = server.listen("127.0.0.1:0")
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/workloads?state=waiting&"
        serving = asyncio.create_task(server.serve(listener, site_routes(daemon, Site("127.0.0.1"))))

        async def ask(query):
            async with session.get(url + query) as response:
                return await response.json()

        async def settle(*events):
            await bus.send(*events)
            while any(map(len, [daemon.state.unsent, daemon.state.flights])) or daemon.state.has_work():
                await asyncio.sleep(0.5)
                await daemon.between_steps()

        for start in range(0, len(objects), 5000):
            await settle(*objects[start : start + 5000])
        del objects
        # What loading has left for the garbage collector is not the list's. Later collections count.
        gc.collect()
        stalls = []
        for index, (title, query) in enumerate(QUESTIONS):
            await settle(node(f"spare-{index}", cpu="1m"))
            stall, spent, page = await longest_stall(ask(query))
            stalls += [] if query else [stall]
            estimated = sum(row["start"] is not None for row in page["items"])
            print(
                f"{shape:16} {title:11} stall {stall * 1000:5.1f} ms of {spent * 1000:4.0f};"
                f" {len(page['items'])} of {page['total']:,} rows, {estimated} reached by estimates",
                flush=True,
            )
        serving.cancel()
    return max(stalls)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    shapes, stalls = parser.parse_args().shapes or SHAPES, []
    logs.configure("error", as_json=False)

    async def run():
        for shape in shapes:
            stalls.append(await measure(shape))  # noqa: PERF401

    run_loop(run, collect_every=COLLECT_EVERY)
    return max(stalls) > MOST_SECONDS


if __name__ == "__main__":
    sys.exit(main())
