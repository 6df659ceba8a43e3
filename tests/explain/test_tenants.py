"""What is left of an answer once other namespaces' names are hidden."""

import pytest

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.testing import node
from roadstead.web.tenants import Tenant
from tests.support.stepper import Stepper
from tests.support.storage import capacity, claim, storage_class, user

RED = Tenant(frozenset({"red"}))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("2024/7", "(hidden)"),
        ("preempted for 0/3, whose priority", "preempted for (hidden), whose priority"),
        ("red/own+blue/secret", "(hidden)"),
        ("blue/first+secret", "(hidden)"),
        ("owner=blue/secret", "(hidden)"),
        ("delete blue/a.b.c.", "delete (hidden)."),
        ("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.", None),
        ("ReplicaSet/red/web, red/a+b and red/web/held", None),
    ],
)
def test_a_name_is_hidden_however_it_is_spelt(text, shown):
    assert RED.view_of(text) == (shown or text)


def test_a_wake_does_not_name_the_claim_of_anothers_pod():
    theirs = claim("secret-scratch", of="dynamic")
    theirs["metadata"]["namespace"] = "blue"
    storage = storage_class("local"), capacity("a", 1), claim("data"), theirs
    stepper = Stepper(node("a", cpu=1), *storage, user("waits", "data"))
    stepper.run()
    stepper.delete(theirs)
    answer = Tenant(frozenset({"default"})).view_of(explain_pod(stepper.engine, History(), "default/waits"))
    assert [wake["subject"] for wake in answer["wakes"]] == ["(hidden)"]
