"""Random Kueue configurations, and their arithmetic done slowly, with no code from the product."""

from collections import Counter

QUEUE, GROUP = "kueue.x-k8s.io/queue-name", "kueue.x-k8s.io/pod-group-name"
COUNT = "kueue.x-k8s.io/pod-group-total-count"
FLAVORS = ("gold", "tin")


def kueue_object(kind, name, **spec):
    metadata = {"name": name} | ({"namespace": "default"} if kind in ("LocalQueue", "Workload") else {})
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def cpu_quota(by_flavor):
    """Each value is a flavor's nominal quota, or all its fields."""
    quotas = {name: q if isinstance(q, dict) else {"nominalQuota": q} for name, q in by_flavor.items()}
    flavors = [{"name": name, "resources": [{"name": "cpu"} | quota]} for name, quota in quotas.items()]
    return [{"coveredResources": ["cpu"], "flavors": flavors}]


def queue_objects(name, by_flavor, **spec):
    """A ClusterQueue, and a LocalQueue of the same name."""
    spec = {"namespaceSelector": {}, "resourceGroups": cpu_quota(by_flavor)} | spec
    return [kueue_object("ClusterQueue", name, **spec), kueue_object("LocalQueue", name, clusterQueue=name)]


class RandomQueues:
    """Four queues under two levels of cohorts. A node's flavor is in its label `metal`."""

    def __init__(self, rng, strict=None):
        self.names = ["a", "b", "c", "d"]
        self.parents = {"org": None, "lab": "org"} | {name: rng.choice(["lab", "org"]) for name in self.names}
        self.parents["d"] = rng.choice(["org", None])
        self.quotas = {name: {each: self._quota(rng, name) for each in FLAVORS} for name in self.parents}
        self.strict = set(strict or (name for name in self.names if rng.random() < 0.15))
        self.objects = [kueue_object("ResourceFlavor", each, nodeLabels={"metal": each}) for each in FLAVORS]
        for name in ("org", "lab"):
            groups = cpu_quota(self.quotas[name])
            self.objects.append(
                kueue_object("Cohort", name, parentName=self.parents[name], resourceGroups=groups)
            )
        for name in self.names:
            self.objects += queue_objects(name, self.quotas[name], **self._policies(rng, name))

    def free(self, name, flavor, used):
        """In CPUs. `used` is by queue and flavor."""
        total, usage, quota = (
            self._total(name, flavor),
            self._used(name, flavor, used),
            self.quotas[name][flavor],
        )
        if self.parents[name] is None:
            return total - usage
        free = max(0, self._kept(name, flavor) - usage) + self.free(self.parents[name], flavor, used)
        return min(free, total + quota["borrowingLimit"] - usage) if "borrowingLimit" in quota else free

    def overdrawn(self, used):
        return [pair for pair, amount in used.items() if amount and self.free(*pair, used) < 0]

    def _quota(self, rng, name):
        quota = {"nominalQuota": rng.choice([0, 2, 3, 5] if name in self.names else [0, 0, 2])}
        if self.parents[name] and rng.random() < 0.3:
            quota["borrowingLimit"] = rng.randint(0, 4)
        if self.parents[name] and rng.random() < 0.3:
            quota["lendingLimit"] = rng.randint(0, quota["nominalQuota"])
        return quota

    def _policies(self, rng, name):
        preemption = {
            "withinClusterQueue": rng.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
            "reclaimWithinCohort": rng.choice(["Never", "LowerPriority", "Any", "Any"]),
        }
        if preemption["reclaimWithinCohort"] != "Never" and rng.random() < 0.3:
            preemption["borrowWithinCohort"] = {"policy": "LowerPriority"}
        choices = ["MayStopSearch", "TryNextFlavor"]
        return {
            "cohortName": self.parents[name],
            "preemption": preemption,
            "queueingStrategy": "StrictFIFO" if name in self.strict else "BestEffortFIFO",
            "flavorFungibility": {
                "whenCanBorrow": rng.choice(choices),
                "whenCanPreempt": rng.choice(choices),
            },
            "fairSharing": {"weight": rng.choice([0, 1, 1, 2])},
        }

    def _children(self, name):
        return [child for child, parent in self.parents.items() if parent == name]

    def _total(self, name, flavor):
        lent = sum(self._total(each, flavor) - self._kept(each, flavor) for each in self._children(name))
        return self.quotas[name][flavor]["nominalQuota"] + lent

    def _kept(self, name, flavor):
        limit = self.quotas[name][flavor].get("lendingLimit")
        return 0 if limit is None else max(0, self._total(name, flavor) - limit)

    def _used(self, name, flavor, used):
        passed = (self._used(each, flavor, used) - self._kept(each, flavor) for each in self._children(name))
        return Counter(used)[name, flavor] + sum(max(0, amount) for amount in passed)
