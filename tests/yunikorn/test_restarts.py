"""Random queues, rules, limits, gangs, reloads and refusals, beside a restored and a recovering engine."""

import json
import os
import random

import pytest

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Bind, Evict
from tests.quota.test_random_histories import Mirrored, holdings
from tests.support.hierarchies import (
    USERS,
    config_map,
    leaves_of,
    partition_yaml,
    queues_yaml,
    random_access,
    random_queues,
    user_info,
)

PREFIX = "yunikorn.apache.org/"


class History:
    def __init__(self, seed):
        self.rng, self.handled, self.applications = random.Random(seed), 0, []
        queue = {"flushAfterSeconds": 0, "batchSize": self.rng.choice([1, 3, 256])}
        self.scenario = Scenario(
            {"queue": queue, "yunikorn": {"userFrom": "annotation"}}, manual=["Bind", "Evict"]
        )
        self.engine = self.scenario._simulation.engine = Mirrored(self.scenario._simulation.engine)
        self.scenario.add(*(node(f"n{n}", cpu=self.rng.choice([3, 4, 6])) for n in range(3)))
        self.reload()

    def reload(self):
        queues = random_queues(self.rng)
        self.leaves = leaves_of(queues)
        has_rules = self.rng.random() < 0.6
        text = partition_yaml(*random_access(self.rng, queues)) if has_rules else queues_yaml(queues)
        self.scenario.add(config_map(text))

    def disturb(self, name):
        rng, roll = self.rng, self.rng.random()
        fields = {"cpu": rng.choice([1, 1, 2]), "priority": rng.choice([0, 0, 5]), "owner": "ReplicaSet/app"}
        fields |= {"terminationGracePeriodSeconds": rng.choice([0, 5])}
        labels = {"queue": rng.choice(self.leaves), "applicationId": name}
        user = user_info(rng.choice(sorted(USERS)))
        if roll < 0.6 or not self.engine.pods:
            labels["applicationId"] = rng.choice([name, "shared", "other", ""])
            self.scenario.add(pod(name, labels=labels, annotations=user, **fields))
        elif roll < 0.75:
            groups = [{"name": "all", "minMember": 2, "minResource": {"cpu": rng.randint(1, 2)}}]
            marks = {f"{PREFIX}task-group-name": "all", f"{PREFIX}task-groups": json.dumps(groups)} | user
            self.applications.append({"labels": labels, "annotations": marks} | fields)
            count = rng.randint(1, 3)
            self.scenario.add(
                *(pod(f"{name}-{n}", labels=labels, annotations=marks, **fields) for n in range(count))
            )
        elif roll < 0.82 and self.applications:
            self.scenario.add(pod(name, **self.applications[-1]))
        elif roll < 0.96:
            self.scenario.delete("Pod", rng.choice(sorted(self.engine.pods)))
        else:
            self.reload()

    def run(self, seconds, refusals=0.0):
        for step in [0, *[2] * (seconds // 2)]:
            self.scenario.run(step)
            while decisions := self.scenario.decisions[self.handled :]:
                self.handled += len(decisions)
                for decision in (each for each in decisions if isinstance(each, Bind | Evict)):
                    (self.scenario.refuse if self.rng.random() < refusals else self.scenario.carry_out)(
                        decision
                    )
                self.scenario.run()
        assert holdings(self.engine.recovering) == holdings(self.engine)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", "15"))))
def test_restored_and_recovering_engines_keep_step_and_it_comes_to_rest(seed):
    history = History(seed)
    for step in range(40):
        history.disturb(f"w{step}")
        history.run(history.rng.choice([0, 0, 2, 6]), refusals=0.1)
        if history.rng.random() < 0.15:
            history.engine.fork()
    history.run(200)
    decided = history.handled
    history.run(60)
    assert history.scenario.decisions[decided:] == []
    assert not any(tree.reserving for tree in history.engine.quota.cache.trees.values())
