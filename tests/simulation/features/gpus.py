"""Shares and whole GPUs. The world's audit checks the devices of each Bind as it is carried out."""

from tests.simulation.feature import Feature

GPU = "nvidia.com/gpu"


class Gpus(Feature):
    def settings(self):
        return {"profiles": [{"policy": self.rng.choice(["gpu", "gpu", "kubernetes"])}]}

    def shape_node(self, world, node):
        node["status"]["allocatable"][GPU] = self.rng.choice(["0", "1", "2", "4"])

    def shape_pod(self, world, pod):
        roll = self.rng.random()
        if roll < 0.4:
            share = self.rng.choice(["0.25", "0.4", "0.5", "0.75"])
            pod["metadata"].setdefault("annotations", {})["gpu-fraction"] = share
        elif roll < 0.6:
            pod["spec"]["containers"][0]["resources"]["requests"][GPU] = self.rng.choice(["1", "1", "2"])

    def check(self, run):
        for name, node in run.engine.cluster.nodes.items():
            assert node.devices == +run.world.audit.devices[name], name
