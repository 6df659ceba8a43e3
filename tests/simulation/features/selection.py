"""Node selectors, taints and cordons. They only ever loosen, so a Bind cannot be overtaken by one."""

from tests.simulation.feature import Feature


class Selection(Feature):
    def shape_node(self, world, node):
        node["metadata"]["labels"]["disk"] = self.rng.choice(["ssd", "hdd"])
        taint = {"key": "dedicated", "effect": "NoSchedule"}
        node["spec"] = self.rng.choice([{}, {}, {"taints": [taint]}, {"unschedulable": True}])

    def shape_pod(self, world, pod):
        if self.rng.random() < 0.3:
            pod["spec"]["nodeSelector"] = {"disk": self.rng.choice(["ssd", "hdd"])}
        if self.rng.random() < 0.3:
            pod["spec"]["tolerations"] = [{"key": "dedicated", "operator": "Exists"}]

    def act(self, world):
        # The backfill pool keeps its taint, or pods that never end would fill it.
        shared = [node for node in world.all("Node") if node["metadata"]["labels"].get("pool") != "stream"]
        if self.rng.random() < 0.1 and (closed := [node for node in shared if node.get("spec")]):
            world.put(self.rng.choice(closed) | {"spec": {}})
