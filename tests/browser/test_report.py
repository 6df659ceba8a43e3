"""`roadstead replay --report`, as a browser shows it."""

import pytest
from selenium.webdriver import Keys

from roadstead.replay.history import Peaks
from tests.support.browser import MARKUP
from tests.support.daemons import lines_of, roadstead
from tests.support.workloads import node, pod


def timed(name, cpu, seconds, **spec):
    manifest = pod(name, "app", cpu, **spec)
    manifest["metadata"]["annotations"] = {"roadstead/run-seconds": str(seconds)}
    return manifest


def at(second, manifest):
    return {"type": "ADDED", "object": manifest, "at": f"2026-01-01T00:00:{second:02}Z"}


@pytest.fixture
def open_report(browser, tmp_path):
    def open_report(events, *flags, source="-"):
        result = roadstead(
            "replay", source, "--report", tmp_path / "run.html", *flags, stdin=lines_of(events)
        )
        assert result.returncode == 0, result.stderr
        browser.driver.get((tmp_path / "run.html").as_uri())
        return result

    return open_report


def test_it_shows_levels_waits_reasons_and_evictions(browser, open_report):
    events = [
        at(0, node(0, cpus=4)),
        at(0, timed("first", "3", 100)),
        at(10, timed("second", "2", 50)),
        at(20, timed("urgent", "4", 30, priority=9)),
    ]
    assert '"Evict"' in open_report(events, "--output", "json").stdout
    assert {"Pods placed 3", "Evictions 1", "Longest wait 40s"} <= set(browser.texts(".figures div"))
    rows = browser.texts("tr")
    assert "Up to 1 min 1" in rows
    assert "Insufficient cpu 2 40 s" in rows
    assert any(
        row.startswith("default/first 2026-01-01 00:00:20 node-0") and row.endswith("default/urgent")
        for row in rows
    )
    assert browser.texts(".legend .dot") == ["cpu 0%", "memory 0%", "waiting 0"]
    # Each press goes back a fiftieth of the run's 100 s.
    browser.press(Keys.TAB, Keys.LEFT * 32)
    assert browser.texts(".legend")[0].startswith("cpu 100%")
    browser.press(Keys.TAB, Keys.LEFT * 32)
    assert browser.texts(".legend")[1] == "waiting 1 2026-01-01 00:00:36"


def test_two_configurations_stand_side_by_side(browser, open_report):
    events = [node(0), node(1), pod("a", "app", "4"), pod("b", "app", "4")]
    open_report(events, "--policy", "binpack", "--against", "kubernetes")
    assert {
        "Nodes in use at the end 2 1",
    } <= set(browser.texts("tr"))
    assert browser.texts("section > header")[4:6] == ["Queue depth kubernetes", "Queue depth binpack"]
    left, right = (browser.find(f"section:nth-child({place})").rect for place in (5, 6))
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]


def test_a_journal_stands_beside_what_was_recorded(browser, open_report, tmp_path):
    events = lines_of([node(0), node(1), pod("a", "app", "4"), pod("b", "app", "4"), pod("c", "app", "99")])
    assert roadstead("run", "--bus=stdio", "--state-dir", tmp_path / "state", stdin=events).returncode == 0
    open_report([], "--policy", "binpack", source=tmp_path / "state")
    assert {"kubernetes, as recorded binpack, replayed", "Nodes in use at the end 2 1"} <= set(
        browser.texts("tr")
    )
    assert sum(row.startswith("Insufficient cpu 1 ") for row in browser.texts("tr")) == 2


def test_markup_stays_text(browser, open_report):
    open_report([pod("gated", "app", schedulingGates=[{"name": MARKUP}])])
    assert f"default/gated 1 pod held by scheduling gates: {MARKUP}" in browser.texts("tr")
    assert browser.texts("img") == []
    assert "There were no nodes." in browser.texts(".empty")


@pytest.mark.parametrize(("name", "cause"), [("in.yaml", "ends in .html"), ("absent/run.html", "no folder")])
def test_a_bad_name_is_refused_before_the_run(tmp_path, name, cause):
    result = roadstead("replay", "-", "--report", tmp_path / name, stdin=lines_of([node(0)]))
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert cause in result.stderr


def test_a_brief_peak_survives_in_a_long_run():
    peaks, year_ms = Peaks(), 365 * 86_400_000
    for value, start_ms, end_ms in [(1, 0, 5), (9, 5, 6), (2, 6, year_ms)]:
        peaks.hold(value, start_ms, end_ms)
    assert peaks.values[0] == 9
    assert set(peaks.values[1:]) == {2}
    assert len(peaks.values) == -(-year_ms // peaks.step_ms) <= 600
