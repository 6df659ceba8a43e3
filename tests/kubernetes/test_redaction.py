"""What is left of a message that the bridge writes to the namespace `red`."""

import pytest

from roadstead.bridge.pending import PendingPods
from roadstead.bridge.redaction import Redactor
from roadstead.wire import decode_value
from roadstead_schemas.events import Synced

HIDDEN = "a workload of another namespace"


@pytest.mark.parametrize("is_listed", [True, False])
@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("2024/7", HIDDEN),
        ("preempted for 0/3, whose priority", f"preempted for {HIDDEN}, whose priority"),
        ("red/own+blue/secret", HIDDEN),
        ("blue/first+secret", HIDDEN),
        ("owner=blue/secret", HIDDEN),
        ("job/blue/secret", HIDDEN),
        ("see `blue/secret`.", f"see `{HIDDEN}`."),
        ("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.", None),
        ("ReplicaSet/red/web, red/a+b and red/blue/held", None),
    ],
)
def test_a_name_is_hidden_however_it_is_spelt(text, shown, is_listed):
    redactor = Redactor(PendingPods())
    for name in ("red", "blue", "2024", "0") if is_listed else ():
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        redactor.observe([*decode_value(namespace), Synced(id="a")])
    assert redactor.redact(text, "red/web") == (shown or text)
