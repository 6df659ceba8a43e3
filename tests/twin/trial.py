"""One seeded run of the engine beside the twin, with events landing between any two of its steps."""

import json
import random
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import replace

import msgspec

from roadstead.engine import Engine, Snapshot
from roadstead.engine.snapshot.current import encode
from roadstead.settings import Settings
from roadstead.wire import InvalidFieldError, decode_body
from roadstead_schemas.decisions import Bind, Evict, Nominate, Unschedulable
from roadstead_schemas.events import Refused
from tests.oracle.check import score_mismatch
from tests.support.random_manifests import HOST, RACK, ZONE, key_of
from tests.twin.churn import Churn
from tests.twin.gpus import share_of
from tests.twin.rules import name_of
from tests.twin.world import World, promises_in

_LISTED_SPREAD = [
    {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"},
    {"topologyKey": RACK, "maxSkew": 2, "whenUnsatisfiable": "ScheduleAnyway"},
    {"topologyKey": HOST, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
]


class LostWakeUpError(AssertionError):
    pass


class Trial:
    """Two engines take the same steps, but one is now and then rebuilt from its snapshot.

    That empties its caches and reorders its rows, so they agree only if neither of those matters.
    """

    def __init__(self, seed, priorities=(0,), extras=()):
        self._rng = rng = random.Random(seed)
        listed = _LISTED_SPREAD if rng.random() < 0.3 else None
        added = {key: terms for extra in extras for key, terms in extra.added_affinity.items()}
        self._settings = _settings(listed, added, batch_size=rng.choice([1, 3, 256]))
        self._steady, self._rebuilt = Engine(self._settings), Engine(self._settings, explain=True)
        self._both("start", "trial", resync=False)
        self._undecided, self._decided, self._victims = [], [], []
        self._evicted, self._evictions_for = set(), Counter()
        self.seen = Counter()
        self._world = World(self._tell, listed, added)
        self._churn = Churn(self._world, rng, priorities, extras)

    def run(self, steps):
        actions = {
            self._churn.step: 40,
            self._begin: 14,
            self._decide: 14,
            self._finish: 14,
            self._carry_out: 10,
            self._wait: 3,
            self._restore: 1,
        }
        for action in self._rng.choices(list(actions), actions.values(), k=steps):
            action()
            self._check_queue(is_new=action in (self._churn.step, self._finish, self._carry_out))
        return self.seen

    def _both(self, step, *arguments, **options):
        return [getattr(engine, step)(*arguments, **options) for engine in (self._steady, self._rebuilt)]

    def _tell(self, change, manifest, *, readable):
        [(_, event)] = decode_body(json.dumps({"type": change, "object": manifest}).encode())
        self.seen["events in flight"] += bool(self._decided)
        for engine in (self._steady, self._rebuilt):
            with nullcontext() if readable else suppress(InvalidFieldError):
                engine.apply(event)

    def _begin(self):
        cycle, same = self._both("begin")
        assert cycle == same
        self._undecided += [] if cycle is None else [cycle]

    def _decide(self):
        if self._undecided:
            self._decided.append(cycle := self._take_any(self._undecided))
            plain, explained = (outcome.decisions for outcome in self._both("decide", cycle))
            assert plain == [
                msgspec.structs.replace(each, scores=None) if type(each) is Bind else each
                for each in explained
            ]
            for decision in explained:
                self._judge(decision)
            world = self._world
            assert world.told_of_a_node <= {*world.nominations, *world.binds}, "room was dropped in silence"

    def _finish(self):
        if self._decided:
            self._both("finish", self._take_any(self._decided))

    def _carry_out(self):
        world = self._world
        if self._victims and (victim := world.pods.get(self._take_any(self._victims))):
            world.delete(victim)
        elif world.binds and self._rng.random() < 0.85:
            world.confirm(self._rng.choice(list(world.binds)))
        elif world.binds:
            bind = world.binds.pop(self._rng.choice(list(world.binds)))
            self._both("apply", Refused(epoch=bind.epoch, seq=bind.seq))

    def _wait(self):
        now_ms = self._steady.elapsed_ms + self._rng.choice([300, 2000])
        self._both("advance", now_ms, now_ms)

    def _restore(self):
        _, snapshot = self._both("checkpoint")
        stored = msgspec.json.decode(encode(snapshot), type=Snapshot)
        self._rebuilt = Engine.restore(self._settings, stored, explain=True)
        self._undecided, self._decided = [], []
        self.seen["restores"] += 1

    def _take_any(self, items):
        return items.pop(self._rng.randrange(len(items)))

    def _judge(self, decision):
        world = self._world
        if isinstance(decision, Unschedulable) and "cannot take this pod" in decision.message:
            assert decision.pod in world.unreadable
            return
        twin, pod = world.twin(), world.pods[decision.pod]
        self.seen[type(decision).__name__] += 1
        match decision:
            case Bind():
                scores = twin.scores(pod)
                best = min(scores, key=lambda name: (-sum(scores[name].values()), name), default=None)
                nominated = world.nominations.pop(decision.pod, None)
                assert decision.node == (nominated.node if nominated and nominated.node in scores else best)
                assert (decision.devices or ()) == twin.devices(pod, world.nodes[decision.node])
                assert promises_in(decision) == twin.promises(pod, world.nodes[decision.node])
                assert score_mismatch(best, decision.scores, scores) is None
                world.binds[decision.pod] = decision
                self.seen.update({plugin for each in scores.values() for plugin in each if each[plugin]})
                self.seen.update(each.action for each in decision.volumes or ())
                self.seen["shares"] += bool(share_of(pod))
            case Unschedulable():
                assert not twin.feasible(pod)
                assert world.nominations or decision.message == twin.message(pod)
                self.seen.update(decision.reasons.keys())
            case Nominate(node=None):
                world.told_of_a_node.remove(decision.pod)
                world.nominations.pop(decision.pod, None)
            case Nominate():
                world.told_of_a_node.add(decision.pod)
                world.nominations[decision.pod] = decision
            case Evict():
                self._victims.append(decision.pod)
                self._evicted.add(decision.pod)
                self._evictions_for[decision.beneficiary] += 1

    def _check_queue(self, *, is_new):
        queues = self._steady.queue, self._rebuilt.queue
        for place in ("active", "backoff", "unschedulable", "in-flight"):
            assert set(queues[0].keys(place)) == set(queues[1].keys(place)), place
        twin = self._world.twin()
        for key in queues[0].keys("unschedulable") if is_new else ():
            if nodes := twin.feasible(self._world.pods[key]):
                raise LostWakeUpError(f"{key} is parked, though it fits {name_of(nodes[0])}")
            # After three rounds of evictions, a pod is paused.
            if key in self._world.nominations and self._evictions_for[key] < 3:
                self._check_nomination(twin, key)

    def _check_nomination(self, twin, key):
        """With the victims gone, nothing on its own node may be in a parked nominee's way."""
        pod, node = self._world.pods[key], self._world.nodes[self._world.nominations[key].node]
        staying = [
            (other, home)
            for other, home in twin.placed
            if key_of(other) not in self._evicted and "deletionTimestamp" not in other["metadata"]
        ]
        if reasons := replace(twin, placed=staying).local_reasons(pod, node):
            raise LostWakeUpError(f"{key} still waits for {name_of(node)}, though: {reasons[0]}")


def _settings(listed_spread, added_affinity, batch_size):
    args = {"defaultingType": "List", "defaultConstraints": listed_spread} if listed_spread else {}
    profile = {
        "plugins": [
            {"name": "PodTopologySpread", "args": args},
            {"name": "NodeAffinity", "args": {"addedAffinity": added_affinity}},
        ]
    }
    queue = {"flushAfterSeconds": 0, "batchSize": batch_size}
    return msgspec.convert({"profiles": [profile], "queue": queue}, Settings)
