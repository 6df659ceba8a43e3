"""Invalid events among the good ones. Each must reach the rejected queue, whatever breaks meanwhile."""

from tests.simulation.feature import Feature
from tests.support.workloads import pod


class BadEvents(Feature):
    def __init__(self, rng):
        super().__init__(rng)
        self.names = set()

    def act(self, world):
        if self.rng.random() < 0.1:
            name = world.new_name("bad")
            self.names.add(name)
            flaw = self.rng.choice([{"cpu": "lots"}, {"priority": "high"}])
            world.outbox.append({"type": "ADDED", "object": pod(name, "bad", **flaw)})

    def check(self, run):
        reported = {report["event"]["object"]["metadata"]["name"] for report in run.rejections}
        assert self.names - run.world.lost_names <= reported, "a rejection was lost"
