"""An unused ClusterQueue is edited often. Each edit rebuilds every tree, and must disturb no work."""

from itertools import cycle

from tests.simulation.feature import Feature
from tests.support.queues import kueue_object


class QueueEdits(Feature):
    share = 0.15

    def __init__(self, rng):
        super().__init__(rng)
        self._strategies = cycle(["StrictFIFO", "BestEffortFIFO"])

    def act(self, world):
        if self.rng.random() < 0.5:
            strategy = next(self._strategies)
            world.put(kueue_object("ClusterQueue", "unused", namespaceSelector={}, queueingStrategy=strategy))
