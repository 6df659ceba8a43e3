"""Records the real daemon beside a stand-in for the bridge, the Job controller and the kubelets.

It shares no code with replay's simulated cluster. It leaves a journal in `state`, and all that it sent, with
times, in `day.jsonl`.
"""

import asyncio
import heapq
import json
import math
from contextlib import closing
from copy import deepcopy
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec

from roadstead.bus import Route
from roadstead.journal.files import FileStore
from roadstead.settings import Settings
from roadstead.testing import manifest, pod
from tests.support.daemons import lines_of
from tests.support.memory_daemon import ScriptedBus, running
from tests.support.queues import QUEUE
from tests.support.virtual_time import run_virtually

MARCH_FIRST = 1_772_323_200
_LATENCY_SECONDS = 0.01


def job(name, runs, *, queue="team", cpu=2, parallelism=1, **pod_fields):
    """`runs` has the seconds of each pod in turn, which only the stand-in knows. One below zero fails."""
    template = {"spec": pod(name, cpu=cpu, terminationGracePeriodSeconds=0, **pod_fields)["spec"]}
    completions = sum(seconds > 0 for seconds in runs)
    spec = {"suspend": True, "parallelism": parallelism, "completions": completions, "template": template}
    return manifest("Job", name, labels={QUEUE: queue}, spec=spec) | {"apiVersion": "batch/v1", "runs": runs}


def record(script, until=None, **config):
    """`script` maps a second to the events of that second. A pod may have `runs`, as a job has.

    `{"suspend": NAME}` suspends a job by hand. Without `until`, the recording ends with the last of its work.
    """
    day = _Day()
    for second, events in script.items():
        for event in events:
            day.later(second, day.submit, event)
    run_virtually(day.run(until, msgspec.convert(config, Settings)))
    Path("day.jsonl").write_text("".join(json.dumps(each) + "\n" for each in day.sent))


def _now():
    return asyncio.get_running_loop().time()


def _time():
    return datetime.fromtimestamp(MARCH_FIRST + _now(), UTC).isoformat()


class _Day:
    def __init__(self):
        self.bus, self.sent = ScriptedBus(), []
        self.jobs, self.pods, self.runs, self.made = {}, {}, {}, {}
        self._agenda, self._numbers, self._answered = [], count(1), 0

    def later(self, second, action, *arguments):
        heapq.heappush(self._agenda, (second, next(self._numbers), action, arguments))

    async def run(self, until, settings):
        if until is not None:
            self.later(until, self.send, manifest("Namespace", "last"))
        with closing(FileStore(Path("state"))) as store:
            async with running(self.bus, settings, store=store, wall_clock=lambda: MARCH_FIRST + _now()):
                while self._agenda and self._agenda[0][0] <= (until or math.inf):
                    await asyncio.sleep(self._agenda[0][0] - _now())
                    while self._agenda and self._agenda[0][0] <= _now() + 1e-6:
                        _, _, action, arguments = heapq.heappop(self._agenda)
                        action(*arguments)
                    await self._answer()

    def send(self, subject, change="MODIFIED"):
        event = subject if "type" in subject else {"type": change, "object": deepcopy(subject)}
        self.sent.append(event | {"at": _time()})
        self.bus.queues[Route.EVENTS].put(lines_of([event]).encode(), None)

    def submit(self, event):
        if event.get("type") == "DELETED" and event["object"]["kind"] == "Job":
            self._delete_job(self.jobs[event["object"]["metadata"]["name"]])
            return
        if "suspend" in event:
            self._suspend(self.jobs[event["suspend"]])
            return
        if "runs" in (event := deepcopy(event)):
            uid, name = f"uid-{next(self._numbers)}", event["metadata"]["name"]
            event["metadata"] |= {"namespace": "default", "uid": uid, "creationTimestamp": _time()}
            self.runs[uid] = event.pop("runs")
            (self.jobs if event["kind"] == "Job" else self.pods)[name] = event
        self.send(event, "ADDED")

    async def _answer(self):
        while True:
            await asyncio.sleep(_LATENCY_SECONDS)
            if not (decisions := self.bus.published()[self._answered :]):
                return
            self._answered += len(decisions)
            for decision in decisions:
                name = decision.get("pod", decision.get("workload", "")).removeprefix("default/")
                if decision["type"] == "Bind":
                    self._bind(self.pods[name], decision["node"])
                elif decision.get("resume"):
                    self._resume(self.jobs[name], decision)
                elif decision.get("job") or decision.get("suspend"):
                    self._suspend(self.jobs[(decision.get("job") or name).removeprefix("default/")])

    def _resume(self, owner, decision):
        if not owner["spec"]["suspend"]:
            return
        template, owner["spec"]["suspend"] = owner["spec"]["template"], False
        if (size := decision.get("counts", {}).get("main", 0)) and size < owner["spec"]["parallelism"]:
            owner["metadata"]["annotations"]["roadstead/parallelism"] = str(owner["spec"]["parallelism"])
            owner["spec"]["parallelism"] = size
        if selector := decision.get("updates", {}).get("main", {}).get("nodeSelector"):
            template["spec"]["nodeSelector"] = selector
            template["metadata"] = {
                "annotations": {"roadstead/added": json.dumps({"nodeSelector": selector})}
            }
        self.send(owner)
        self._make_pods(owner)

    def _suspend(self, owner):
        owner["spec"]["suspend"] = True
        self.send(owner)
        for each in reversed(self._pods_of(owner)):
            self.runs[owner["metadata"]["uid"]].insert(0, self.runs[each["metadata"]["uid"]])
            self.send(self.pods.pop(each["metadata"]["name"]), "DELETED")

    def _delete_job(self, owner):
        if self.jobs.get(owner["metadata"]["name"]) is owner:
            self.send(self.jobs.pop(owner["metadata"]["name"]), "DELETED")
            for each in self._pods_of(owner):
                self.send(self.pods.pop(each["metadata"]["name"]), "DELETED")

    def _make_pods(self, owner):
        metadata, spec = owner["metadata"], owner["spec"]
        left = spec["completions"] - owner.get("status", {}).get("succeeded", 0)
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        while len(self._pods_of(owner)) < min(spec["parallelism"], left):
            number = self.made[metadata["name"]] = self.made.get(metadata["name"], 0) + 1
            name, uid = f"{metadata['name']}-{number}", f"uid-{next(self._numbers)}"
            made = self.pods[name] = {"kind": "Pod"} | deepcopy(spec["template"])
            owners = [reference | {"name": metadata["name"], "uid": metadata["uid"]}]
            made["metadata"] = made.get("metadata", {}) | {
                "name": name,
                "uid": uid,
                "ownerReferences": owners,
            }
            self.runs[uid] = self.runs[metadata["uid"]].pop(0)
            self.send(made, "ADDED")

    def _pods_of(self, owner):
        uid = owner["metadata"]["uid"]
        owned = (each for each in self.pods.values() if "ownerReferences" in each["metadata"])
        return [each for each in owned if each["metadata"]["ownerReferences"][0]["uid"] == uid]

    def _bind(self, bound, node):
        bound["spec"]["nodeName"], bound["status"] = node, {"phase": "Running", "startTime": _time()}
        self.send(bound)
        self.later(_now() + abs(self.runs[bound["metadata"]["uid"]]), self._end, bound)

    def _end(self, ended):
        if self.pods.pop(ended["metadata"]["name"], None) is None:
            return
        has_failed = self.runs[ended["metadata"]["uid"]] < 0
        self.send(ended | {"status": {"phase": "Failed" if has_failed else "Succeeded"}})
        for reference in ended["metadata"].get("ownerReferences", ()):
            owner = self.jobs[reference["name"]]
            status = owner.setdefault("status", {})
            status["succeeded"] = status.get("succeeded", 0) + (not has_failed)
            if status["succeeded"] == owner["spec"]["completions"]:
                status["conditions"] = [{"type": "Complete", "status": "True"}]
                # As `ttlSecondsAfterFinished` does.
                self.later(_now() + 5, self._delete_job, owner)
            self.send(owner)
            self._make_pods(owner)
