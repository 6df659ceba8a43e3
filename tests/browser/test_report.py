"""`roadstead replay --report`, as a browser shows it."""

from pathlib import Path

import pytest
from selenium.webdriver import Keys

from roadstead.replay.history import Peaks
from tests.browser.hands import Finger, Keyboard
from tests.replay.recorded_day import job, record
from tests.support.browser import MARKUP
from tests.support.daemons import lines_of, roadstead
from tests.support.queues import kueue_object, queue_objects
from tests.support.workloads import node, pod

WHAT_IF = Path(__file__).parents[2] / "examples/what-if"
# Has the page grown wider than its window, or has a word been split over two lines?
_MISFITS = """
    const misfits = document.documentElement.scrollWidth > 390 ? ["the page"] : [];
    for (const box of document.querySelectorAll("section, .scroll")) {
      if (box.scrollWidth > box.clientWidth) misfits.push(box.innerText);
    }
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      if (walker.currentNode.parentElement.closest(".wide thead")) continue;
      for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (range.getClientRects().length > 1) misfits.push(word[0]);
      }
    }
    return misfits;
"""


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


def written(folder, *arguments, stdin=None):
    result = roadstead("replay", *arguments, "--report", folder / "run.html", stdin=stdin)
    assert result.returncode == 0, result.stderr
    return (folder / "run.html").as_uri()


@pytest.fixture(scope="module")
def two_policies(tmp_path_factory):
    """Spreading 150 small pods leaves no whole node for `whole`, which waits two hours. Packing does."""
    small = [timed(f"small-{index:03}", "500m", 7200) for index in range(150)]
    events = [at(0, each) for each in (*map(node, range(10)), *small, timed("whole", "16", 60))]
    flags = "--policy", "binpack", "--against", "kubernetes"
    return written(tmp_path_factory.mktemp("policies"), "-", *flags, stdin=lines_of(events))


@pytest.fixture(scope="module")
def two_quotas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quotas")
    return written(folder, WHAT_IF / "day.yaml", "--override", WHAT_IF / "new-quota.yaml")


def test_the_longest_wait_comes_first_and_node_swaps_open_on_request(browser, hand, two_policies):
    browser.driver.get(two_policies)
    assert browser.texts("h2")[0] == "Pods whose wait changed most"
    [row] = browser.texts(".changed > .scroll tbody tr")
    assert row.startswith("default/whole -2h waited 2h, on node-")
    [summary] = browser.texts("summary")
    assert int(summary.removesuffix(" other pods only had another node")) > 100
    assert "default/small" not in browser.texts("main")[0]
    hand.activate("summary")
    browser.wait_for("details[open] tbody tr", "default/small-001 node-")


def test_another_quota_is_shown_by_queue_under_both_names(browser, two_quotas):
    browser.driver.get(two_quotas)
    assert browser.texts("#policies") == ["kubernetes → kubernetes + new-quota.yaml"]
    assert "ClusterQueue vision replaced" in browser.texts("tr")
    assert browser.texts(".queues tbody tr") == [
        "speech 2 0 0 0s 0s → 20m 4.0 0.0",
        "vision 2 0 0 0s 2h → 0s 20.0 0.0",
    ]
    assert browser.texts(".changed td b") == ["-2h", "+20m"]


def test_a_chart_has_a_label_and_gives_its_values_with_the_date_in_utc(browser, hand, two_quotas):
    browser.move_to_zone("Asia/Tokyo")
    browser.driver.get(two_quotas)
    assert "2026-03-02 09:00:00 to 2026-03-02 12:00:00 UTC" in browser.texts("#about")[0]
    charts = browser.driver.find_elements("css selector", ".chart")
    assert len({chart.accessible_name for chart in charts}) == len(charts) == 4
    assert charts[2].accessible_name.startswith("Chart of the pods that wait under kubernetes over time")
    depth = '.chart[aria-label*="wait under kubernetes over"]'
    ticks = browser.run(
        "return [...arguments[0].querySelectorAll('text')].map((each) => each.textContent)", charts[2]
    )
    assert "2 Mar 10:00" in ticks
    if isinstance(hand, Keyboard):
        browser.press(Keys.TAB * 3, Keys.LEFT * 25)
    else:
        hand.activate(f"{depth} svg")
    browser.wait_for(f"{depth} .legend", "waiting 1 2 Mar 10:")


def test_on_a_phone_nothing_overflows_and_no_word_is_split(browser, two_quotas, two_policies):
    Finger(browser)
    for report in (two_quotas, two_policies):
        browser.driver.get(report)
        assert browser.run(_MISFITS) == []


@pytest.mark.slow
def test_a_suspended_job_counts_among_what_waits(browser, open_report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    queues = [
        kueue_object("ResourceFlavor", "std"),
        *queue_objects("team", {"std": 2}, queueingStrategy="StrictFIFO"),
    ]
    record(
        {1: [node(0), *queues], 10: [job("wide", [1, 1], parallelism=2)], 40: [job("next", [1])]}, until=70
    )
    open_report([], source=tmp_path / "state")
    rows = browser.texts("tr")
    # Each is there twice, as recorded and as replayed.
    assert rows.count("Not admitted to team: short of quota 2 2 min") == 2
    assert rows.count("Not admitted to team: behind the head of a StrictFIFO queue 1 30 s") == 2
    assert sum(row.startswith("Job default/next 1 job behind default/wide in the") for row in rows) == 2
    assert browser.texts(".legend .dot").count("waiting 3") == 2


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
    assert browser.texts(".legend")[1] == "waiting 1 1 Jan 00:00:36"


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
