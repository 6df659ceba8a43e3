"""Gangs that require a domain, in a topology queue of their own or in none."""

from tests.simulation.feature import Feature
from tests.support import racks, workloads
from tests.support.racks import BLOCK, HOST, LEVELS, RACK, RANK

_REQUESTS = [(RACK, ()), (BLOCK, ()), (BLOCK, ((RACK, 2),)), (None, ((HOST, 2),))]


class Topology(Feature):
    share = 0.15
    brings = (("migration", 0.3), ("preemption", 0.3))

    def __init__(self, rng):
        super().__init__(rng)
        # By name: the size, the required level, the slices and the first pod.
        self.gangs = {}

    def settings(self):
        return {"quota": {"gangTimeoutSeconds": 4}} if "quota" not in self.company else {}

    def populate(self, world):
        for manifest in racks.topology_queue("racked", preemption={"withinClusterQueue": "LowerPriority"}):
            if manifest["kind"] == "LocalQueue":
                manifest["metadata"]["namespace"] = "default"
            world.put(manifest)

    def shape_node(self, world, node):
        place = {BLOCK: self.rng.choice("ab"), RACK: self.rng.choice("12"), HOST: node["metadata"]["name"]}
        node["metadata"]["labels"] |= place | {"pool": "tas"}

    def act(self, world):
        if self.rng.random() < 0.12:
            self._add_gang(world)
        self._replace_lost_pods(world)

    def carry_out(self, world, decision):
        if decision["type"] == "Evict":
            self._replace_lost_pods(world)

    def wind_down(self, world):
        self._replace_lost_pods(world)

    def check(self, run):
        for name, (size, required, slices, _) in self.gangs.items():
            paths = [
                (int(pod["metadata"]["labels"][RANK]), tuple(map(node["metadata"]["labels"].get, LEVELS)))
                for pod in self._members(run.world, name)
                if (node := run.world.get("Node", pod["spec"].get("nodeName")))
            ]
            assert list(racks.breaches(paths, size, required, slices)) == [], name

    def _add_gang(self, world):
        rng, name, size = self.rng, world.new_name("racked"), self.rng.choice([2, 4])
        required, slices = rng.choice(_REQUESTS)
        marks = racks.member(
            name, name, size, 0, racks.request(required, slices=slices), rng.choice(["racked", ""])
        )
        pod = workloads.pod(name, "app", priority=rng.choice([0, 5, 9]))
        pod["spec"]["containers"][0]["resources"]["requests"] = {"cpu": "1"}
        pod["spec"]["terminationGracePeriodSeconds"] = rng.choice([0, 1, 3])
        pod["metadata"]["labels"] |= marks["metadata"]["labels"] | {"racked": name}
        pod["metadata"]["annotations"] = marks["metadata"]["annotations"]
        self.gangs[name] = size, required, slices, pod

    def _replace_lost_pods(self, world):
        for name, (size, _, _, pod) in self.gangs.items():
            present = {each["metadata"]["labels"][RANK] for each in self._members(world, name)}
            for rank in sorted(set(map(str, range(size))) - present):
                own = {"name": world.new_name(name), "labels": pod["metadata"]["labels"] | {RANK: rank}}
                world.put(pod | {"metadata": pod["metadata"] | own})

    def _members(self, world, name):
        live = (pod for pod in world.all("Pod") if "deletionTimestamp" not in pod["metadata"])
        return [pod for pod in live if pod["metadata"]["labels"].get("racked") == name]
