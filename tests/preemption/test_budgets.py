"""Which pods a disruption budget covers, and which of them it guards."""

import random

import pytest

from roadstead.preemption import budgets
from roadstead.testing import Scenario, manifest, node, pod
from tests.support.stepper import Stepper
from tests.twin.rules import fits, requirements

UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}


def budget(name, selector, **fields):
    return manifest(
        "PodDisruptionBudget", name, spec={"selector": selector} | fields.pop("spec", {}), **fields
    )


@pytest.mark.parametrize("seed", range(5))
def test_members_are_those_that_a_look_at_every_pod_would_find(seed):
    rng, stepper, known = random.Random(seed), Stepper(), {"Pod": {}, "PodDisruptionBudget": {}}

    def requirement():
        operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        return {
            "key": rng.choice("ab"),
            "operator": operator,
            "values": rng.sample("xyz", 2) * ("In" in operator),
        }

    for _ in range(300):
        key = f"{rng.choice(['red', 'blue'])}/{rng.randrange(4)}"
        labels = {label: rng.choice("xyz") for label in "ab" if rng.random() < 0.6}
        selector = rng.choice(
            [None, *({"matchExpressions": [requirement() for _ in range(n)]} for n in range(3))]
        )
        made = pod(key, labels=labels) if rng.random() < 0.7 else budget(key, selector)
        if rng.random() < 0.4:
            stepper.delete(made)
            known[made["kind"]].pop(key, None)
        else:
            stepper.send(made)
            known[made["kind"]][key] = labels if made["kind"] == "Pod" else requirements(selector)
        for key, labels in known["Pod"].items():
            covering = stepper.engine.parts.ledger.budgets.covering(stepper.engine.pods[key])
            assert {found.key for found in covering} == {
                name
                for name, listed in known["PodDisruptionBudget"].items()
                if name[0] == key[0] and fits(listed, labels)
            }


def test_a_budget_and_a_pod_are_matched_only_against_what_shares_a_label(monkeypatch):
    stepper = Stepper(*(pod(f"p{index}", labels={"app": f"a{index}"}) for index in range(200)))
    asked = []
    monkeypatch.setattr("roadstead.model.label_index.matches", lambda *pair: asked.append(pair) or True)
    monkeypatch.setattr(budgets.PodQuery, "matches", lambda *pair: asked.append(pair) or True)
    stepper.send(*(budget(f"b{index}", {"matchLabels": {"app": f"a{index}"}}) for index in range(200)))
    stepper.send(pod("late", labels={"app": "a7"}))
    assert len(asked) == 201


@pytest.mark.parametrize("has_status", [False, True])
@pytest.mark.parametrize(
    ("policy", "desired", "status", "moves"),
    [
        ("AlwaysAllow", 3, UNREADY, True),
        ("AlwaysAllow", 3, {}, False),
        ("", 2, UNREADY, True),
        ("IfHealthyBudget", 3, UNREADY, False),
        ("IfHealthyBudget", 3, UNREADY | {"phase": "Pending"}, True),
        ("FromALaterVersion", 2, UNREADY, False),
    ],
)
def test_a_pod_that_is_not_ready_moves_when_the_eviction_api_would_let_it(
    policy, desired, status, moves, has_status
):
    fields = {"spec": {"minAvailable": desired, "unhealthyPodEvictionPolicy": policy}}
    if has_status:
        counts = {"currentHealthy": 2 if status else 3, "desiredHealthy": desired}
        fields["status"] = counts | {"disruptionsAllowed": 0, "expectedPods": 3}
    scenario = Scenario({"migration": {}})
    scenario.add(node("n1"), node("n2"), budget("web", {}, **fields))
    scenario.add(
        *(pod(f"web-{n}", node="n1", owner="ReplicaSet/web", status={} if n else status) for n in range(3))
    )
    scenario.add(manifest("PodMigrationJob", "move", spec={"podRef": {"name": "web-0"}}))
    assert ("Evict" in [type(decision).__name__ for decision in scenario.run()]) is moves
