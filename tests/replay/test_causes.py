"""What is kept of a recording when it is run under another policy."""

from contextlib import suppress

import pytest

from roadstead.engine import Engine
from roadstead.replay.causes import Causes
from roadstead.settings import Settings
from roadstead.testing import node, pod
from roadstead.wire import InvalidFieldError, decode_value
from roadstead_schemas.decisions import Evict
from tests.support.stepper import deleted

OWNED = {"owner": "ReplicaSet/web"}
TERMINATING = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
EVICT = Evict(epoch="e", seq=1, at="", pod="default/web", uid=None, node="a", reason="x", beneficiary=None)


def causes_of(history):
    """`history` maps a second to an event or a decision. Gives `second Change name [node] [run time]`."""
    engine = Engine(Settings())
    causes, now = Causes(engine, 0), 0
    for second, happening in history.items():
        causes.time_passes((second - now) * 1000)
        now = second
        if isinstance(happening, Evict):
            causes.decided([happening])
            continue
        for event in decode_value(happening):
            with suppress(InvalidFieldError):
                engine.apply(event)
                causes.applied(event)
    return [outline(event) for event in causes.events()]


def outline(event):
    manifest, words = event.object, [f"{event.at.timestamp():g}", type(event).__name__]
    words += [manifest.metadata.name, getattr(manifest.spec, "node_name", "")]
    return " ".join(filter(None, [*words, manifest.metadata.annotations.get("roadstead/run-seconds")]))


@pytest.mark.parametrize("end", [deleted(pod("web")), pod("web", node="a", status={"phase": "Failed"})])
def test_a_confirmation_goes_and_the_end_becomes_a_run_time(end):
    history = {1: pod("web"), 10: pod("web", node="a"), 60: pod("web", node="a", **TERMINATING), 70: end}
    assert causes_of(history) == ["1 Added web 60.0"]


def test_an_edit_is_kept_without_the_node():
    history = {1: pod("web"), 2: pod("web", node="a"), 3: pod("web", node="a", labels={"tier": "gold"})}
    assert causes_of(history) == ["1 Added web", "3 Modified web"]


def test_a_pod_that_never_ran_is_deleted_at_the_same_time():
    assert causes_of({1: pod("web"), 9: deleted(pod("web"))}) == ["1 Added web", "9 Deleted web"]


def test_another_schedulers_pod_appears_once_it_is_bound():
    theirs = {"schedulerName": "other"}
    history = {1: pod("web", **theirs), 2: pod("web", node="a", **theirs), 9: deleted(pod("web"))}
    assert causes_of(history) == ["2 Added web a", "9 Deleted web a"]


def test_a_victim_runs_on():
    history = {
        1: pod("web", node="a"),
        2: EVICT,
        3: pod("web", node="a", **TERMINATING),
        9: deleted(pod("web")),
    }
    assert causes_of(history) == ["1 Added web a"]


def test_a_pod_whose_eviction_was_refused_ends_in_its_own_time():
    refusal = {"type": "REFUSED", "epoch": "e", "seq": 1}
    history = {1: pod("web", node="a", **OWNED), 2: EVICT, 3: refusal, 4: pod("new", **OWNED)}
    assert causes_of(history | {9: deleted(pod("web"))}) == [
        "1 Added web a",
        "4 Added new",
        "9 Deleted web a",
    ]


@pytest.mark.parametrize(("owner", "run_time"), [("ReplicaSet/web", 130.0), ("Job/web", 100.0)])
def test_a_replacement_is_folded_into_its_victim(owner, run_time):
    history = {
        1: pod("web", owner=owner),
        10: pod("web", node="a", owner=owner),
        39: EVICT,
        40: pod("copy", owner=owner),
        45: pod("extra", owner=owner),
        50: pod("copy", node="b", owner=owner),
        70: deleted(pod("web")),
        150: deleted(pod("copy")),
    }
    assert causes_of(history) == [f"1 Added web {run_time}", "45 Added extra"]


def test_a_victim_that_ran_from_the_start_ends_with_its_replacement():
    history = {1: pod("web", uid="1", node="a", **OWNED), 2: EVICT, 3: pod("web", uid="2", **OWNED)}
    history |= {4: pod("web", uid="2", node="b", **OWNED), 9: deleted(pod("web", uid="2"))}
    assert causes_of(history) == ["1 Added web a", "9 Deleted web a"]


def test_stale_invalid_and_empty_updates_go():
    def version(number, cpu):
        return node("a", cpu=cpu, metadata={"resourceVersion": str(number)})

    history = {1: version(5, 1), 2: version(4, 2), 3: version(6, 1), 4: version(7, "x"), 5: version(8, 2)}
    assert causes_of(history) == ["1 Added a", "5 Modified a"]


def test_a_relist_happens_at_its_end_and_its_sweep_becomes_deletions():
    history = {
        1: [node("a"), node("b"), pod("old", node="b")],
        2: {"type": "RELIST", "id": "r", "kinds": ["Node", "Pod"]},
        3: [pod("web"), node("a")],
        8: {"type": "SYNCED", "id": "r"},
        9: node("c"),
    }
    assert causes_of(history)[3:] == ["8 Added web", "8 Deleted old b", "8 Deleted b", "9 Added c"]
