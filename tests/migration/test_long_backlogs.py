"""Defragmentation takes several rounds to get through many waiting pods, and the first is held back."""

from roadstead.testing import manifest, node, pod
from tests.support.stepper import Stepper

MOVING = {"strategies": {"defragmentation": {"intervalSeconds": 1}}, "skipCheckExpectedReplicas": True}


def test_rounds_go_on_for_the_one_that_is_held_back_but_only_as_periodic_work():
    budget = {"selector": {"matchLabels": {"app": "web"}}, "minAvailable": 2}
    stepper = Stepper(
        *(node(name, cpu=2) for name in "ab"),
        *(pod(name, cpu=1, node=name, owner="ReplicaSet/web", labels={"app": "web"}) for name in "ab"),
        manifest("PodDisruptionBudget", "web", spec=budget),
        pod("held-back", cpu=2),
        *(pod(f"hopeless-{n}", cpu=3 + n) for n in range(20)),
        migration=MOVING,
    )
    deadlines = []
    for _ in range(20):
        stepper.run()
        deadlines.append(stepper.engine.next_deadline())
        stepper.wait(1)
    assert [each and each.periodic for each in deadlines[10:]] == [True] * 10
