"""Drives a real control plane, and writes down its events and kube-scheduler's verdicts."""

import copy
import json
import re
import time
from datetime import UTC, datetime, timedelta

from tests.support.programs import wait_until
from tests.support.random_manifests import key_of

_START = datetime(2026, 1, 1, tzinfo=UTC)
# kube-scheduler watches each kind on its own, so nothing else orders a change before the next probe.
_SETTLING_SECONDS = 0.25


def collection_of(manifest):
    version, kind, metadata = manifest["apiVersion"], manifest["kind"].lower(), manifest["metadata"]
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return (
        f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{kind}{'es' if kind[-1] == 's' else 's'}"
    )


def path_of(manifest):
    return f"{collection_of(manifest)}/{manifest['metadata']['name']}"


class Recorder:
    """One case. `events` has the objects as the API server stored them, and `expect` each probe's verdict.

    After each probe the events delete it and add a copy on the node that kube-scheduler chose, so that a
    different tie-break does not affect later probes.
    """

    def __init__(self, plane):
        self._plane = plane
        self.events = []
        self.expect = {}
        # By the key in the API server, which for a placed probe is not that of its copy.
        self.running = {}
        self._budgets = []
        self._paths = []
        self._second = 0

    def note(self, change, stored):
        stored = copy.deepcopy(stored)
        for volatile in ("managedFields", "resourceVersion"):
            stored["metadata"].pop(volatile, None)
        stored["metadata"]["creationTimestamp"] = _stamp(0)
        self.events.append({"type": change, "at": _stamp(self._second), "object": stored})

    def add(self, manifest):
        stored = self._create(manifest)
        if "status" in manifest and manifest["kind"] != "Node":
            stored = self._plane.call("PATCH", f"{path_of(stored)}/status", {"status": manifest["status"]})
        self.note("ADDED", stored)
        return stored

    def patch(self, path, change):
        self.note("MODIFIED", self._plane.call("PATCH", path, change))

    def add_running(self, manifest):
        stored = self._mark_running(self._create(manifest))
        self._note_running(key_of(stored), stored)

    def delete_running(self, key):
        self._plane.call("DELETE", f"{_pod_path(key)}?gracePeriodSeconds=0")
        self.note("DELETED", self.running.pop(key))
        self._update_budgets()

    def start_terminating(self, key):
        """With no kubelet, the pod then stays."""
        self._plane.call("DELETE", f"{_pod_path(key)}?gracePeriodSeconds=86400")
        self.running[key]["metadata"]["deletionTimestamp"] = _stamp(self._second + 86400)
        self.note("MODIFIED", self.running[key])

    def add_budget(self, namespace, name, apps, allowance):
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]}
        spec = {"selector": selector, "minAvailable": max(self._healthy(namespace, apps) - allowance, 0)}
        metadata = {"namespace": namespace, "name": name}
        budget = {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": spec,
        }
        self._budgets.append((self.add(budget), apps))
        self._update_budgets()

    def probe(self, manifest):
        self._second += 30
        time.sleep(_SETTLING_SECONDS)
        offset = self._log.stat().st_size
        stored = self.add(manifest)
        name = stored["metadata"]["name"]
        expect = wait_until(lambda: _verdict(self._log, offset, stored), f"a verdict on {name}")
        self.expect[key_of(stored)] = expect
        self._second += 30
        self.note("DELETED", stored)
        if expect["outcome"] == "Unschedulable":
            self._plane.call("DELETE", path_of(stored))
            return
        wait_until(
            lambda: self._plane.call("GET", path_of(stored))["spec"].get("nodeName"), f"{name} to bind"
        )
        if expect["outcome"] == "Preempt":
            expect |= self._note_victims()
        placed = self._mark_running(stored)
        placed["metadata"] |= {"name": f"{name}-placed", "uid": placed["metadata"]["uid"][:-6] + "000000"}
        self._note_running(key_of(stored), placed)

    def clean_up(self):
        for collection in sorted({path.rpartition("/")[0] for path in self._paths}):
            self._plane.call("DELETE", f"{collection}?gracePeriodSeconds=0&propagationPolicy=Background")

    @property
    def _log(self):
        return self._plane.folder / "kube-scheduler.log"

    def _create(self, manifest):
        self._paths.append(path_of(manifest))
        return self._plane.call("POST", collection_of(manifest), manifest)

    def _mark_running(self, stored):
        """Each pod gets a start time of its own, since preemption breaks its last tie on that."""
        ready = [{"type": "Ready", "status": "True"}]
        status = {"phase": "Running", "startTime": _stamp(len(self.events) - 9000), "conditions": ready}
        return self._plane.call("PATCH", f"{path_of(stored)}/status", {"status": status}) | {"status": status}

    def _note_running(self, key, stored):
        self.running[key] = stored
        self.note("ADDED", stored)
        self._update_budgets()

    def _note_victims(self):
        alive = {key_of(pod) for pod in self._plane.call("GET", "/api/v1/pods")["items"]}
        victims = [self.running.pop(key) for key in sorted(self.running.keys() - alive)]
        for victim in victims:
            self.note("DELETED", victim)
        self._update_budgets()
        return {"victims": sorted(map(key_of, victims)), "node": victims[0]["spec"]["nodeName"]}

    def _healthy(self, namespace, apps):
        pods = (pod["metadata"] for pod in self.running.values())
        return sum(pod["namespace"] == namespace and pod["labels"]["app"] in apps for pod in pods)

    def _update_budgets(self):
        """Does the work of the disruption controller, which is not running."""
        for budget, apps in self._budgets:
            healthy, desired = (
                self._healthy(budget["metadata"]["namespace"], apps),
                budget["spec"]["minAvailable"],
            )
            status = {
                "observedGeneration": 1,
                "disruptionsAllowed": max(healthy - desired, 0),
                "currentHealthy": healthy,
                "desiredHealthy": desired,
                "expectedPods": healthy,
            }
            if status != budget["status"]:
                budget["status"] = status
                self.patch(f"{path_of(budget)}/status", {"status": status})


def _verdict(log, offset, pod):
    name = pod["metadata"]["name"]
    with log.open() as text:
        text.seek(offset)
        lines = [line for line in text if line.startswith('{"ts"') and line.endswith("}\n")]
    scores = {}
    for entry in (json.loads(line) for line in lines if f'"name":"{name}"' in line):
        if entry["msg"] == "Plugin scored node for pod":
            scores.setdefault(entry["node"], {})[entry["plugin"]] = entry["score"]
        elif entry["msg"] == "Successfully bound pod to node":
            return {"outcome": "Bind", "scores": scores or {entry["node"]: None}}
        elif entry["msg"] == "Unable to schedule pod; no fit; waiting":
            # The remark on preemption says why it failed, so it is absent if it worked or was an error.
            if "preemption: " not in entry["err"] and "priorityClassName" in pod["spec"]:
                return {"outcome": "Preempt"}
            # Only the first sentence is about the filters.
            message = re.split(r"(?<=\.) ", entry["err"])[0]
            return {"outcome": "Unschedulable", "message": message}
    return None


def _pod_path(key):
    namespace, name = key.split("/")
    return f"/api/v1/namespaces/{namespace}/pods/{name}"


def _stamp(seconds):
    return (_START + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
