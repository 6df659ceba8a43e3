"""Judges migrations from their decisions and from raw manifests, with no accounting from the product."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from tests.support.audit import Audit, requests_of, selects, thousandths, tolerates
from tests.support.workloads import HOST, ZONE

LIVE = ("Pending", "Running")


@dataclass
class Sight:
    """The manifests that the scheduler had been told of when it decided, by kind and key."""

    objects: dict
    # The node of each pod that runs or has a Bind.
    placed: dict
    # The pods that are evicted or terminating.
    leaving: set


@dataclass
class Move:
    latest: dict
    manifest: dict | None = None
    eviction: dict | None = None
    # Whether a pod that may be its replacement has been given a node.
    replaced: bool = False


def owner_of(pod):
    return next((owner["name"] for owner in pod["metadata"].get("ownerReferences", ())), None)


def cpu_of(pod):
    return requests_of(pod["spec"])["cpu"]


def is_healthy(pod):
    is_ready = {"type": "Ready", "status": "True"} in pod.get("status", {}).get("conditions", ())
    return is_ready and "deletionTimestamp" not in pod["metadata"]


class MoveAudit:
    """Give it one history's decisions in order. `settings` is the `migration` section, with every limit."""

    def __init__(self, settings, refused):
        self._settings, self._refused = settings, set(refused)
        self.live = {}
        self.judged = Counter()
        # By whether the replacement is on the reserved node.
        self.landings = Counter()
        self._holds = {}
        self._evictions = []

    def decision(self, decision, sight):
        """`sight` is None where it is not known, and then only the limits are checked."""
        if decision["type"] == "Migration":
            self._progress(decision, sight)
        elif decision["type"] == "Bind" and "repeats" not in decision:
            for move in self.live.values():
                move.replaced |= move.eviction is not None
        elif decision["type"] == "Evict" and decision["reason"] == "Migrated" and "repeats" not in decision:
            [move] = [each for each in self._running() if each.latest["pod"] == decision["pod"]]
            assert move.latest["node"] not in (None, decision["node"]), f"{decision} has no destination"
            self._check_pace(move, decision)
            if sight is not None:
                self._check_eviction(move, sight)
            move.eviction, move.replaced = decision, False
        elif decision["type"] == "Evict" and "repeats" in decision and not self._stands(decision):
            # To refuse a repeat is to refuse the original.
            originals = (move.eviction for move in self.live.values() if move.eviction)
            self._refused |= {
                (one["epoch"], one["seq"]) for one in originals if one["pod"] == decision["pod"]
            }

    def _progress(self, decision, sight):
        if decision["phase"] not in LIVE:
            move = self.live.pop(decision["job"], None)
            if decision["reason"] == "BoundPodReady":
                self.landings[decision["node"] == move.latest["node"]] += 1
            return
        move = self.live.setdefault(decision["job"], Move(decision))
        move.latest = decision
        if "holds" in decision:
            self._holds[decision["for"]] = decision["holds"]
        if decision["phase"] == "Running":
            move.manifest = move.manifest or (sight and sight.objects["Pod", decision["pod"]])
            running, settings = self._running(), self._settings
            assert len(running) <= settings["maxMigratingGlobally"], decision
            sources = Counter(each.latest["from"] for each in running if "from" in each.latest)
            assert max(sources.values(), default=0) <= settings["maxMigratingPerNode"], decision
            owners = Counter(owner_of(each.manifest) for each in running if each.manifest)
            assert max(owners.values(), default=0) <= settings["maxMigratingPerWorkload"], decision

    def _running(self):
        return [move for move in self.live.values() if move.latest["phase"] == "Running"]

    def _stands(self, eviction):
        return eviction is not None and (eviction["epoch"], eviction["seq"]) not in self._refused

    def _check_pace(self, move, eviction):
        settings, now = self._settings, datetime.fromisoformat(eviction["at"]).timestamp()
        owner = move.manifest and owner_of(move.manifest)
        for earlier, then, its_owner in self._evictions:
            pause = 1 / settings["evictionsPerSecond"]
            if owner and owner == its_owner and self._stands(earlier):
                pause = max(pause, settings["workloadPacingSeconds"] / settings["maxMigratingPerWorkload"])
            assert now - then > pause - 0.005, f"{eviction} comes too soon after {earlier}"
        self._evictions.append((eviction, now, owner))

    def _check_eviction(self, move, sight):
        job = move.latest
        pod = sight.objects["Pod", job["pod"]]
        assert "cluster-autoscaler.kubernetes.io/safe-to-evict" not in pod["metadata"].get("annotations", {})
        others = [each for each in self.live.values() if each is not move]
        leaving = {each.latest["pod"] for each in others if self._stands(each.eviction)}
        pods = {key: manifest for (kind, key), manifest in sight.objects.items() if kind == "Pod"}
        reserved = [
            (each.manifest, each.latest["node"])
            for each in others
            if each.manifest and each.latest["node"] and not each.replaced
        ]
        audit = _audit_of(sight, [(pods[key], node) for key, node in sight.placed.items()] + reserved)
        assert not (objection := _objection(audit, pod, job["node"])), f"{job}: {objection}"

        healthy = [each for key, each in pods.items() if key not in leaving and is_healthy(each)]
        for budget in (each for (kind, _), each in sight.objects.items() if kind == "PodDisruptionBudget"):
            wanted = budget["spec"]["selector"]["matchLabels"].items()
            if wanted <= pod["metadata"]["labels"].items():
                covered = sum(wanted <= each["metadata"]["labels"].items() for each in healthy)
                assert covered > budget["spec"]["minAvailable"], f"{job} breaks {budget}"
        kin = [each for each in pods.values() if owner_of(each) == owner_of(pod) and each is not pod]
        unavailable = sum(
            not is_healthy(each) and "deletionTimestamp" not in each["metadata"] for each in kin
        )
        assert unavailable < self._settings["maxUnavailablePerWorkload"], job

        strategy = job.get("strategy")
        # With other moves under way, counts depend on which pods are taken for whose replacements.
        if strategy and (strategy not in _COUNTING or not any(each.eviction for each in others)):
            cure = _Cure(job, pod, pods, sight, self._settings["strategies"][strategy])
            movers = {
                each.latest["pod"] for each in self.live.values() if each.latest.get("for") == job.get("for")
            }
            arguments = (self._holds[job["for"]], movers) if "for" in job else ()
            if strategy == "highNodeUtilization":
                arguments = ({node for _, node in reserved},)
            assert getattr(cure, strategy.lower())(*arguments), f"{job} does not cure its reason"
            self.judged[strategy] += 1
        self.judged["manifest"] += strategy is None


_COUNTING = ("podAntiAffinity", "topologySpread", "duplicates", "lowNodeUtilization", "highNodeUtilization")


class _Cure:
    """For each strategy, whether the reason holds at the source and would not at the destination."""

    def __init__(self, job, pod, pods, sight, settings):
        self._pod, self._pods, self._sight, self._settings = pod, pods, sight, settings
        self._key = job["pod"]
        self._ends = [sight.objects.get(("Node", job[end])) for end in ("from", "node")]
        self._staying = [
            (pods[key], sight.objects["Node", node])
            for key, node in sight.placed.items()
            if "deletionTimestamp" not in pods[key]["metadata"] and ("Node", node) in sight.objects
        ]

    def drain(self):
        return [bool(node.get("spec", {}).get("unschedulable")) for node in self._ends] == [True, False]

    def nodetaints(self):
        tainted = [{"spec": {"taints": node.get("spec", {}).get("taints", [])}} for node in self._ends]
        return [tolerates(self._pod["spec"], node) for node in tainted] == [False, True]

    def nodeaffinity(self):
        return [selects(self._pod["spec"], node) for node in self._ends] == [False, True]

    def toomanyrestarts(self):
        [container] = self._pod["status"]["containerStatuses"]
        return container["restartCount"] >= self._settings["podRestartThreshold"]

    def preferrednodeaffinity(self):
        return ["kind" in node["metadata"]["labels"] for node in self._ends] == [False, True]

    def podantiaffinity(self):
        here, there = self._counts(HOST, lambda pod: pod["metadata"]["labels"]["app"])
        return here > 1 and there == 0

    def topologyspread(self):
        here, there = self._counts(ZONE, lambda pod: pod["metadata"]["labels"]["app"])
        return here - there > 1

    def duplicates(self):
        here, there = self._counts(HOST, owner_of)
        return here - there > 1

    def lownodeutilization(self):
        (here, there), target = self._ends, self._settings["targetThresholds"]["cpu"]
        return self._requested(here) > target >= self._requested(there, cpu_of(self._pod))

    def highnodeutilization(self, other_destinations):
        here, there = self._ends
        is_in_use = there["metadata"]["name"] in {*self._sight.placed.values(), *other_destinations}
        return self._requested(here) <= self._settings["thresholds"]["cpu"] and is_in_use

    def lownodeload(self):
        [container] = self._sight.objects["PodMetrics", self._key]["containers"]
        here, there = (
            thousandths(self._sight.objects["NodeMetrics", node["metadata"]["name"]]["usage"]["cpu"])
            for node in self._ends
        )
        there += thousandths(container["usage"]["cpu"])
        high = self._settings["highThresholds"]["cpu"]
        return _percent(here, self._ends[0]) > high >= _percent(there, self._ends[1])

    def defragmentation(self, holds, movers):
        stay = [
            (self._pods[key], node)
            for key, node in self._sight.placed.items()
            if key not in movers and key not in self._sight.leaving
        ]
        audit = _audit_of(self._sight, stay)
        waiting = [held for held in holds if held["pod"] not in self._sight.placed]
        return waiting and not any(
            _objection(audit, self._pod_or_template(each["pod"]), each["node"]) for each in waiting
        )

    def _pod_or_template(self, key):
        if not (placeholder := re.fullmatch(r"(\w+):(.+)#(.+)-\d+", key)):
            return self._pods[key]
        kind, job, pod_set = placeholder.groups()
        if kind == "Job":
            template = self._sight.objects[kind, job]["spec"]["template"]
        else:
            pod_sets = self._sight.objects["CustomJob", f"{kind}:{job}"]["spec"]["podSets"]
            template = next(each["template"] for each in pod_sets if each["name"] == pod_set)
        return template | {"kind": "Pod", "metadata": {"name": "placeholder", "namespace": "default"}}

    def _counts(self, label, kind_of):
        return [
            sum(
                kind_of(pod) == kind_of(self._pod)
                and node["metadata"]["labels"][label] == end["metadata"]["labels"][label]
                for pod, node in self._staying
            )
            for end in self._ends
        ]

    def _requested(self, node, more=0):
        name = node["metadata"]["name"]
        return _percent(
            more + sum(cpu_of(self._pods[k]) for k, n in self._sight.placed.items() if n == name), node
        )


def _percent(cpu, node):
    return 100 * cpu / thousandths(node["status"]["allocatable"]["cpu"])


def _audit_of(sight, placed):
    audit = Audit()
    for (kind, _), manifest in sight.objects.items():
        if kind == "Node":
            audit.event({"type": "ADDED", "object": manifest})
    for pod, node in placed:
        audit.used[node].update(requests_of(pod["spec"]))
    return audit


def _objection(audit, pod, node):
    audit.event({"type": "ADDED", "object": pod | {"spec": pod["spec"] | {"nodeName": ""}}})
    return audit.objection(audit.pods[f"default/{pod['metadata']['name']}"], node)
