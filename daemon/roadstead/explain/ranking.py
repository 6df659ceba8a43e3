"""How a placed pod's node compares with the others."""

from typing import Literal

import numpy as np

from roadstead.engine import Engine
from roadstead.explain.answers import NodeScore, Scores
from roadstead.placement.slots import PluginError

_MAX_RANKED = 5


def scores_of(engine: Engine, key: str, when: Literal["bound", "now"], featured: str = "") -> Scores | None:
    """With the pod lifted off its node. Just after its Bind, that is the state that it was judged in."""
    cluster, placed = engine.cluster, engine.cluster.placed[key]
    if not cluster.nodes:
        return None
    pod = placed.on("")
    placer = engine.view.placer_for(pod)
    with cluster.plan():
        (cluster.release if key in cluster.claims else cluster.remove)(key)
        try:
            table = placer.scores(pod)
        except PluginError:
            return None
    front = [slot.name for slot in placer.scorers if slot.front]
    names = list(table)
    leads = [np.array([-row.get(name, 0) for row in table.values()]) for name in front]
    totals = np.array([sum(row.values()) for row in table.values()]) + sum(leads)
    # The sort is stable and the table is in the order of names, which is how ties are broken.
    ranked = [
        (names[index], int(totals[index])) for index in np.lexsort([-totals, *reversed(leads)]).tolist()
    ]
    nodes = [
        NodeScore(name, rank, total, name == placed.node_name, table[name])
        for rank, (name, total) in enumerate(ranked, 1)
        if rank <= _MAX_RANKED or name in (placed.node_name, featured)
    ]
    return Scores(when, len(table), nodes)


class BindWatch:
    """Scores one pod at the moment of its Bind, in an engine that is being replayed."""

    def __init__(self, key: str, featured: str = "") -> None:
        self._key, self._featured = key, featured
        self.scores: Scores | None = None

    def attach(self, engine: Engine) -> None:
        def on_assumed(key: str) -> None:
            if key == self._key:
                self.scores = scores_of(engine, key, "bound", self._featured)

        engine.queue.on_assumed = on_assumed
