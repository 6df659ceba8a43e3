import json
from pathlib import Path

import pytest

from roadstead.testing import node, pod

EVENTS = [node("a", cpu=1), pod("first", cpu=1, runs=60), pod("second", cpu=1)]
BY_HAND = [
    {"type": "Unschedulable", "pod": "default/second"},
    {"type": "Bind", "pod": "default/second", "at": "2026-01-01T01:01:00+01:00"},
    {"type": "Bind", "pod": "default/first", "node": "a"},
]


def test_update_saves_what_expect_then_accepts(replay):
    assert "no such file" in replay(EVENTS, "--expect", "saved.jsonl").err
    assert replay(EVENTS, "--expect", "saved.jsonl", "--update").out == "Saved 3 decisions in saved.jsonl.\n"
    assert "seq" not in Path("saved.jsonl").read_text()
    run = replay(EVENTS, "--expect", "saved.jsonl")
    assert (run.status, run.out) == (0, "3 decisions, as expected in saved.jsonl.\n")


def test_a_difference_is_shown_pod_by_pod(replay):
    replay(EVENTS, "--expect", "saved.jsonl", "--update")
    run = replay([*EVENTS, node("b", cpu=1)], "--expect", "saved.jsonl")
    assert run.status == 1
    assert run.out.splitlines()[2:-1] == [
        "default/second",
        "- 2026-01-01T00:00:00Z Unschedulable: 0/1 nodes are available: 1 Insufficient cpu.",
        "- 2026-01-01T00:01:00Z Bind on a",
        "+ 2026-01-01T00:00:00Z Bind on b",
    ]


def test_with_json_output_the_diff_stays_off_standard_output(replay):
    run = replay(EVENTS, "--expect", BY_HAND[:2], "--output", "json")
    assert (run.status, len(list(map(json.loads, run.out.splitlines())))) == (1, 3)
    assert "+ 2026-01-01T00:00:00Z Bind on a" in run.err


def test_numbering_wording_and_a_live_daemons_times_are_ignored(replay):
    live = {"epoch": "9f2c", "seq": 70, "at": "2030-01-01T00:00:00Z", "message": "other", "reasons": {"x": 9}}
    saved = [decision | live for decision in replay(EVENTS, "--output", "json").decisions]
    housekeeping = [{"type": "Resync", "reason": "empty"}, saved[0] | {"repeats": 70}]
    assert replay(EVENTS, "--expect", housekeeping + saved).status == 0


@pytest.mark.parametrize(
    ("saved", "status"),
    [
        (BY_HAND, 0),
        (BY_HAND[1:], 1),
        (BY_HAND[::-1], 1),
        ([*BY_HAND, BY_HAND[2]], 1),
        ([*BY_HAND, {"type": "Bind", "pod": "default/third"}], 1),
        ([*BY_HAND[:2], BY_HAND[2] | {"node": "b"}], 1),
        ([*BY_HAND[:2], BY_HAND[2] | {"at": "2026-01-01T00:00:01Z"}], 1),
        ([], 1),
    ],
)
def test_only_what_is_written_is_compared_but_every_decision_counts(replay, saved, status):
    assert replay(EVENTS, "--expect", saved).status == status


def test_a_field_that_differs_is_shown(replay):
    run = replay(EVENTS, "--expect", [*BY_HAND[:2], BY_HAND[2] | {"devices": [1]}])
    assert "- Bind on a devices=[1]\n+ 2026-01-01T00:00:00Z Bind on a devices=null\n" in run.out


@pytest.mark.parametrize("bad", [node("a"), {"type": "Bind"}, {"type": "Bind", "pod": "p", "at": "noon"}, 3])
def test_a_bad_expectation_is_refused_at_its_line(replay, bad):
    run = replay(EVENTS, "--expect", [BY_HAND[0], bad])
    assert run.status == 2
    assert run.err.startswith("error: events-2.jsonl:2: ")


def test_bad_input_leaves_the_saved_decisions_alone(replay):
    Path("saved.jsonl").write_text("precious")
    assert replay([*EVENTS, pod("bad", cpu="x")], "--expect", "saved.jsonl", "--update").status == 2
    assert Path("saved.jsonl").read_text() == "precious"


def test_numbers_and_text_are_read_as_in_an_event_file(replay):
    events = [node("7", gpus=2), pod("p", gpus=2)]
    by_hand = {"type": "Bind", "pod": "default/p", "node": 7}

    assert replay(events, "--expect", [by_hand | {"devices": ["0", 1.0]}]).status == 0
    assert replay(events, "--expect", [by_hand | {"devices": ["0", "2"]}]).status == 1
