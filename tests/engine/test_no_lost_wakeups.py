"""Random events land inside overlapping cycles. The judge shares no code with the engine."""

import random

import pytest

from roadstead.testing import node, pod
from tests.support.audit import Audit
from tests.support.stepper import Stepper, bound


class World:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        queue = {"batchSize": rng.choice([1, 2, 8]), "maxInFlightEvents": rng.choice([3, 1000, 1000])}
        self.stepper, self.audit = Stepper(queue=queue), Audit()
        self.nodes, self.pods = {}, {}
        self.begun, self.decided, self.unconfirmed = [], [], []
        self.made = self.replays = 0

    def send(self, change, manifest):
        self.tell({"type": change, "object": manifest})

    def tell(self, event):
        self.audit.event(event)
        self.stepper.send(event)

    def change_node(self):
        pick, name = self.rng.choice, f"n{self.rng.randrange(4)}"
        if name in self.nodes and self.rng.random() < 0.15:
            self.send("DELETED", self.nodes.pop(name))
            return
        room = {"cpu": pick([2, 4, 6]), "memory": pick(["2Gi", "8Gi"]), "pods": pick([2, 9])}
        marks = {"taints": pick([[], [], ["a"]]), "labels": {"disk": pick(["ssd", "hdd"])}}
        self.nodes[name] = node(name, unschedulable=self.rng.random() < 0.15, **room, **marks)
        self.send("MODIFIED", self.nodes[name])

    def change_pod(self):
        pick, name = self.rng.choice, f"p{self.rng.randrange(14)}"
        known = self.audit.pods.get(f"default/{name}")
        if known and (known.node or self.rng.random() < 0.3):
            self.send("DELETED", self.pods.pop(name))
            return
        self.made += 1
        self.pods[name] = pod(
            name,
            uid=known.uid if known and self.rng.random() < 0.7 else self.made,
            cpu=pick([1, 2, 3, 5]),
            memory=pick(["1Gi", "3Gi"]),
            tolerates=pick([[], ["a"]]),
            nodeSelector=pick([{}, {}, {"disk": "ssd"}]),
            priority=pick([0, 0, 5]),
            preemptionPolicy="Never",
        )
        self.send("MODIFIED", self.pods[name])

    def begin(self):
        if (cycle := self.stepper.engine.begin()) is not None:
            self.begun.append(cycle)

    def decide(self):
        if self.begun:
            self.decided.append(cycle := self.begun.pop(self.rng.randrange(len(self.begun))))
            self.note(self.stepper.decide(cycle))

    def finish(self):
        if self.decided:
            before = self.stepper.queue.incoming["backoff", "ScheduleAttemptFailure"]
            self.stepper.engine.finish(self.decided.pop(self.rng.randrange(len(self.decided))))
            self.replays += self.stepper.queue.incoming["backoff", "ScheduleAttemptFailure"] - before

    def note(self, decisions):
        for decision in decisions:
            self.audit.decision(decision)
        self.unconfirmed += [each for each in decisions if each["type"] == "Bind"]

    def execute(self):
        if not self.unconfirmed:
            return
        bind = self.unconfirmed.pop(0)
        known = self.audit.pods.get(bind["pod"])
        if self.rng.random() < 0.2:
            self.tell({"type": "REFUSED", "epoch": bind["epoch"], "seq": bind["seq"]})
        elif known and known.claim == (bind["epoch"], bind["seq"]):
            self.send("MODIFIED", bound(known.manifest, bind["node"]))

    def wait(self):
        self.stepper.wait(self.rng.choice([0.3, 1, 5]))

    def churn(self, steps):
        moves = [self.change_node, self.change_pod, self.change_pod, self.execute, self.wait]
        for _ in range(steps):
            self.rng.choice([*moves, self.begin, self.decide, self.finish])()

    def settle(self):
        while self.begun or self.decided:
            self.decide()
            self.finish()
        # Long enough for any error backoff, and the flush is off.
        self.stepper.wait(12)
        self.note(self.stepper.run())
        self.audit.settled()


@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_once_events_stop_no_parked_pod_fits_and_no_event_is_stored(first_seed):
    replays = 0
    for seed in range(first_seed, first_seed + 50):
        world = World(seed)
        for _ in range(6):
            world.churn(40)
            world.settle()
            assert world.audit.faults == [], f"seed {seed}"
            assert world.stepper.queue.stored_events == world.stepper.queue.counts()["in-flight"] == 0
        replays += world.replays
    assert replays > 50, "the races under test hardly ever happened"


@pytest.mark.parametrize("seed", range(25))
def test_an_engine_restored_from_a_snapshot_decides_as_the_original_does(seed):
    histories = []
    for restores in (False, True):
        world = World(seed)
        history = []
        world.audit.decision = lambda each, note=world.audit.decision, log=history: (
            log.append(each) or note(each)
        )
        for _ in range(8):
            world.churn(30)
            restored = world.stepper.restored()
            world.stepper = restored if restores else world.stepper
        histories.append(history)
    assert histories[0] == histories[1] != []
