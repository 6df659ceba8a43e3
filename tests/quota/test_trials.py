"""An imagined workload stands as the real one would."""

from tests.explain.test_fixes import check_fixes


def test_a_queued_pod_that_is_given_another_class_is_tried_at_that_priority():
    changes = [change["text"] for fix in check_fixes(416)["fixes"] for change in fix["changes"]]
    assert any("PriorityClass" in each for each in changes)
