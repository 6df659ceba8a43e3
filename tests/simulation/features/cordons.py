"""Nodes are cordoned and uncordoned while they are in use."""

from tests.simulation.feature import Feature


class Cordons(Feature):
    share = 0.2

    def act(self, world):
        if self.rng.random() < 0.06 and (nodes := world.all("Node")):
            node = self.rng.choice(nodes)
            spec = node.get("spec", {})
            world.cordoned.add(node["metadata"]["name"])
            world.put(node | {"spec": spec | {"unschedulable": not spec.get("unschedulable")}})
