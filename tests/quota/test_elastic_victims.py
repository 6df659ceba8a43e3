"""A gang that borrows only for members above its minimum would take all back if a borrower evicted it."""

import pytest

from roadstead.testing import Scenario, node, pod
from roadstead_schemas.decisions import Evict
from tests.support.queues import QUEUE, kueue_object, queue_objects

OLD = "pod-group.scheduling.sigs.k8s.io"
BORROWS = {"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}}


@pytest.mark.parametrize("quota", [{}, {"fairSharing": {}}], ids=["classic", "fair"])
@pytest.mark.parametrize(("minimum", "evicted"), [(3, 0), (4, 4)])
def test_a_borrower_evicts_it_only_if_it_borrows_for_its_minimum_too(quota, minimum, evicted):
    scenario = Scenario({"quota": quota})
    scenario.add(node("n", cpu=4), kueue_object("ResourceFlavor", "std"))
    scenario.add(*queue_objects("a", {"std": 3}, cohortName="c", preemption={"reclaimWithinCohort": "Any"}))
    scenario.add(
        *queue_objects("b", {"std": 1}, cohortName="c", preemption=BORROWS, fairSharing={"weight": 9})
    )
    labels = {QUEUE: "a", f"{OLD}/name": "g", f"{OLD}/min-available": str(minimum)}
    scenario.add(*(pod(f"g-{n}", cpu=1, owner="ReplicaSet/g", labels=labels) for n in range(4)))
    scenario.run()
    scenario.add(pod("rival", cpu=2, priority=9, owner="ReplicaSet/rival", labels={QUEUE: "b"}))
    scenario.run(300)
    assert sum(isinstance(each, Evict) for each in scenario.decisions) == evicted
