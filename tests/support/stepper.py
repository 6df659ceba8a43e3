"""Drives the engine one step at a time, with no simulated cluster behind it."""

import msgspec

from roadstead.engine import Engine, Snapshot
from roadstead.engine.snapshot.current import encode
from roadstead.settings import Settings
from roadstead.wire import decode_value


def as_json(value):
    return msgspec.json.decode(encode(value))


def deleted(manifest):
    return {"type": "DELETED", "object": manifest}


def bound(manifest, node):
    return manifest | {"spec": manifest["spec"] | {"nodeName": node}}


class Stepper:
    """Decisions come back as the dictionaries that an executor would read. The periodic flush is off."""

    def __init__(self, *objects, **config):
        config["queue"] = {"flushAfterSeconds": 0} | config.get("queue", {})
        self.settings = msgspec.convert(config, Settings)
        self.engine = Engine(self.settings)
        self.engine.start("e1", resync=False)
        self.send(*objects)

    @property
    def queue(self):
        return self.engine.queue

    def send(self, *documents):
        for event in decode_value(list(documents)):
            self.engine.apply(event)

    def delete(self, *objects):
        self.send(*map(deleted, objects))

    def refuse(self, decision):
        self.send({"type": "REFUSED", "epoch": decision["epoch"], "seq": decision["seq"]})

    def wait(self, seconds):
        elapsed_ms = self.engine.elapsed_ms + round(seconds * 1000)
        self.engine.advance(elapsed_ms, elapsed_ms)

    def decide(self, cycle):
        return as_json(self.engine.decide(cycle).decisions)

    def run(self):
        decisions = []
        for _ in range(1000):
            if (cycle := self.engine.begin()) is None:
                return decisions
            decisions += self.decide(cycle)
            self.engine.finish(cycle)
        raise AssertionError("the engine never settles")

    def binds(self):
        return {short(each["pod"]): each["node"] for each in self.run() if each["type"] == "Bind"}

    def place_of(self, name):
        return self.queue.place_of(f"default/{name}")

    def used(self, node, resource="cpu"):
        return self.engine.cluster.nodes[node].used.get(resource, 0)

    def restored(self):
        """A second engine, made from a snapshot that has been through JSON."""
        twin = Stepper.__new__(Stepper)
        snapshot = msgspec.json.decode(encode(self.engine.checkpoint()), type=Snapshot)
        twin.settings, twin.engine = self.settings, Engine.restore(self.settings, snapshot)
        return twin


def short(key):
    return key.removeprefix("default/")
