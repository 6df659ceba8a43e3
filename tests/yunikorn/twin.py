"""Who may be a victim, worked out the slow way from the plain configuration and a list of pods."""

from typing import NamedTuple

from tests.support.hierarchies import by_path


class Plain(NamedTuple):
    name: str
    queue: str
    priority: int
    # `vcore` in cores, and `memory` in Gi.
    requests: dict
    pinned: bool = False
    terminating: bool = False


class Twin:
    def __init__(self, queues, running):
        self.queues, self.running = {"root": {"queues": queues}} | by_path(queues), running

    def victims(self, ask):
        values, top = self.climb(ask)
        return {
            pod.name
            for leaf, threshold, is_open in self.descend(top, values[top], False, values)
            for pod in self.running
            if pod.queue == leaf
            and leaf != ask.queue
            and not self.is_disabled(leaf)
            and (not (left := self.remaining(leaf, ask)) or any(amount < 0 for amount in left.values()))
            and pod.requests.keys() & ask.requests.keys()
            and not (pod.pinned or pod.terminating)
            and (is_open or pod.priority <= threshold)
        }

    def climb(self, ask):
        value, values = ask.priority, {}
        for path in upward(ask.queue):
            value = self.offset(path) if self.is_fence(path, "priority") else value + self.offset(path)
            values[path] = value
            wanted = self.usage(path, "vcore", leavers=True) + ask.requests.get("vcore", 0)
            maxima = [self.limit(each, "max").get("vcore", 10**9) for each in upward(path)]
            if self.is_fence(path, "preemption") or ("vcore" in ask.requests and wanted > min(maxima)):
                break
        return values, path

    def descend(self, path, threshold, is_open, values):
        if "queues" not in self.queues[path]:
            yield path, threshold, is_open
        for child in (f"{path}.{each['name']}" for each in self.queues[path].get("queues", ())):
            if child in values:
                yield from self.descend(child, values[child], is_open, values)
            elif not self.is_fence(child, "priority"):
                yield from self.descend(child, threshold - self.offset(child), is_open, values)
            elif self.offset(child) <= threshold:
                yield from self.descend(child, threshold, True, values)

    def remaining(self, leaf, ask):
        ignored = upward(ask.queue)[1:] if self.limit(ask.queue, "guaranteed") else []
        left = {}
        for path in (each for each in upward(leaf) if each not in ignored):
            for kind, amount in self.limit(path, "guaranteed").items():
                left[kind] = min(left.get(kind, 10**9), amount - self.usage(path, kind, leavers=False))
        return left

    def usage(self, path, kind, *, leavers):
        inside = (pod for pod in self.running if path in upward(pod.queue))
        return sum(pod.requests.get(kind, 0) for pod in inside if leavers or not pod.terminating)

    def limit(self, path, which):
        given = self.queues[path].get("resources", {}).get(which, {})
        return {kind: int(str(amount).removesuffix("Gi")) for kind, amount in given.items()}

    def property(self, path, key):
        return self.queues[path].get("properties", {}).get(key)

    def offset(self, path):
        return int(self.property(path, "priority.offset") or 0)

    def is_fence(self, path, kind):
        return self.property(path, f"{kind}.policy") == "fence"

    def is_disabled(self, leaf):
        policies = (self.property(path, "preemption.policy") for path in upward(leaf))
        return next(filter(None, policies), None) == "disabled"


def upward(path):
    names = path.split(".")
    return [".".join(names[:length]) for length in range(len(names), 0, -1)]
