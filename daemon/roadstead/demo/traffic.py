"""What keeps the demo's cluster busy after the story, so that the page has something to show."""

import math
import random
from itertools import count

import anyio

from roadstead.demo.manifests import QUEUE, Json, node, pod, queues
from roadstead.demo.stage import Stage
from roadstead.replay.cluster import RUN_SECONDS

_TICK_SECONDS = 0.25
_WAVE_SECONDS = 45
_MAX_WAITING = 200
_TEAM_CPUS = {"research": 1200, "analytics": 800, "ci": 400}


async def keep_busy(stage: Stage) -> None:
    """Runs until cancelled."""
    stage.is_telling = False
    await stage.send([*queues(_TEAM_CPUS), *(node(f"node-{at}", 16, unschedulable=True) for at in (17, 18))])
    await stage.send([pod("too-big", "18"), pod("wants-ssd", "2", nodeSelector={"disk": "ssd"})])
    chance = random.Random(0)
    for tick in count():
        engine = stage.daemon.state.engine
        if len(engine.pods) - len(engine.cluster.placed) < _MAX_WAITING:
            wave = 1 + 0.6 * math.sin(math.tau * tick * _TICK_SECONDS / _WAVE_SECONDS)
            await stage.send(_arrival(f"{tick}-{at}", chance) for at in range(round(10 * wave)))
        await stage.clear_away_finished_pods()
        await anyio.sleep(_TICK_SECONDS)


def _arrival(suffix: str, chance: random.Random) -> Json:
    team = chance.choices(["shop", *_TEAM_CPUS], weights=[14, 2, 3, 1])[0]
    metadata = {
        "labels": {QUEUE: team} if team in _TEAM_CPUS else {},
        "annotations": {RUN_SECONDS: str(chance.randint(10, 60))},
    }
    return pod(f"{team}-{suffix}", str(chance.choice([1, 2, 4, 6, 8, 12])), metadata)
