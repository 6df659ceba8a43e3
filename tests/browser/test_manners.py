"""A refresh leaves alone what the user is doing, and the page reads well on any screen and in any zone."""

import re

import pytest
from selenium.webdriver import ActionChains, Keys

from roadstead.testing import pod
from tests.browser.hands import Finger, Keyboard, Mouse, link_to
from tests.browser.team import LONG_AGO, NODES
from tests.support.programs import wait_until

SPLIT_WORDS = r"""
    const walker = document.createTreeWalker(document.querySelector(arguments[0]), NodeFilter.SHOW_TEXT);
    const split = [];
    while (walker.nextNode()) {
      for (const word of walker.currentNode.data.matchAll(/\w+/g)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(({top}) => top)).size > 1) split.push(word[0]);
      }
    }
    return split;
"""
TOO_WIDE = """
    const boxes = [...document.querySelectorAll("html, .scroll, #explanation")];
    return boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.id || box.tagName);
"""
SKIP_AHEAD = """
    const [Real, ms] = [Date, arguments[0]];
    window.Date = class extends Real {
      constructor(...given) { super(...(given.length ? given : [Real.now() + ms])); }
      static now() { return Real.now() + ms; }
    };
"""
SELECTED = "return getSelection().toString()"
TIME = r"\d\d:\d\d:\d\d"


def decide(daemon, *names):
    daemon.send([pod(name, nodeSelector={"kubernetes.io/hostname": NODES[4]}) for name in names])


def wait_until_heard(browser, change):
    """Returns when the page has been answered about decisions three times since the change."""
    browser.run("performance.clearResourceTimings()")
    change()
    names = "return performance.getEntriesByType('resource').map(({name}) => name)"
    browser.hasten_until(lambda: sum("/decisions" in each for each in browser.run(names)) > 2, "refreshes")


def test_selected_text_stays_and_the_decision_that_came_meanwhile_follows(browser, team):
    decide(team, "select/first")
    browser.open(team.url)
    browser.hasten_to("#decisions", "select/first")
    word = browser.find("#decisions td:nth-child(2) span")
    browser.point_in("#decisions")
    ActionChains(browser.driver).double_click(word).perform()
    assert browser.run(SELECTED).strip() == "Bind"

    decide(team, "select/second")
    browser.hasten_to("section.held h2", "Recent decisions")
    assert browser.run(SELECTED).strip() == "Bind"
    Mouse(browser).activate("#pause")
    browser.run("getSelection().removeAllRanges()")
    browser.wait_for("#decisions", "select/second")
    assert browser.texts(".held") == []


def test_no_refresh_ends_a_selection_of_the_whole_page(browser, team):
    browser.open(team.url)
    browser.hasten_to("#quota", "vision")
    browser.run("getSelection().selectAllChildren(document.body)")
    before = re.sub(r"\s", "", browser.run(SELECTED))
    wait_until_heard(browser, lambda: decide(team, "select/all"))
    assert re.sub(r"\s", "", browser.run(SELECTED)) == before


@pytest.mark.parametrize("kind", [Mouse, Finger], ids=["mouse", "touch"])
def test_a_link_that_is_being_pressed_does_not_move(browser, team, kind):
    hand, name = kind(browser), f"press/{kind.__name__.lower()}"
    decide(team, name)
    browser.open(team.url)
    browser.hasten_to("#decisions", name)
    hand.down(point := browser.point_in(link_to("#decisions", pod=name)))
    wait_until_heard(browser, lambda: decide(team, f"{name}-later"))
    assert browser.run("return document.elementFromPoint(...arguments).textContent", *point) == name
    hand.up(point)
    if kind is Mouse:
        # A finger that stays down this long makes no click.
        assert wait_until(lambda: browser.texts("dialog[open] h2"), "the details", 60) == [name]
    browser.hasten_to("#decisions", f"{name}-later")


def test_the_focus_stays_on_a_row_that_moves_and_then_leaves_the_list(browser, team):
    decide(team, "focus/kept")
    browser.open(team.url)
    browser.hasten_to("#decisions", "focus/kept")
    link = browser.find(link_to("#decisions", pod="focus/kept"))
    link.send_keys(Keys.SHIFT)
    decide(team, "focus/next")
    browser.hasten_to("#decisions", "focus/next")
    assert browser.driver.switch_to.active_element == link

    team.send(pod(f"focus/crowd-{at}", nodeSelector={"kubernetes.io/hostname": NODES[3]}) for at in range(50))
    browser.hasten_to("#decisions .unlisted", "focus/kept")
    assert browser.driver.switch_to.active_element == link
    browser.press("/")
    browser.hasten_until(lambda: "focus/kept" not in browser.texts("#decisions")[0], "the row to go")


def test_closing_the_details_gives_the_focus_back(browser, hand, team):
    browser.open(team.url)
    hand.activate(link_to("#workloads", pod="vision/sweep"))
    hand.activate(link_to("#explanation", pod="vision/pretrain"))
    browser.wait_for("#details-name:focus", "vision/pretrain")
    hand.close_details()
    browser.wait_for("#workloads :focus", "vision/sweep")
    assert browser.driver.current_url == team.url


def test_escape_returns_to_the_search_or_from_a_shared_link_to_the_top(browser, team):
    browser.open(f"{team.url}#pod=shop/web-1")
    browser.wait_for("#explanation", "It runs on")
    browser.press(Keys.ESCAPE)
    assert browser.texts(":focus") == ["Roadstead"]
    browser.press(Keys.TAB, "sweep", Keys.ENTER)
    browser.wait_for("#explanation", "vision/sweep")
    browser.press(Keys.ESCAPE)
    assert browser.find("#search:focus").get_property("value") == "sweep"


def test_charts_have_labels_and_give_the_values_of_a_moment(browser, hand, team):
    browser.open(team.url)
    browser.wait_for("#depth .legend", "active")
    labels = [browser.find(chart).accessible_name for chart in ("#depth", "#throughput", "#latency")]
    for label, words in zip(labels, ["waiting pods", "attempts a second", "active to Bind"], strict=True):
        assert words in label
    if isinstance(hand, Keyboard):
        browser.find("#depth").send_keys(Keys.LEFT)
    else:
        hand.activate("#depth svg")
    assert re.search(f"{TIME}$", browser.texts("#depth .legend")[0])


@pytest.mark.parametrize("is_phone", [True, False], ids=["phone", "desk"])
def test_no_word_is_split_and_nothing_is_too_wide(browser, team, is_phone):
    if is_phone:
        browser.become_a_phone()
    browser.open(team.url)
    browser.press("/", "e")
    browser.wait_for("#matches", NODES[0])
    browser.hasten_to("#quota", "vision")
    assert (browser.run(SPLIT_WORDS, "body"), browser.run(TOO_WIDE)) == ([], [])
    assert browser.run("return innerWidth") == (390 if is_phone else 1360)
    for address in ("pod=shop/web-199", "pod=shop/web-1", "pod=vision/sweep", f"node={NODES[0]}"):
        browser.open(f"{team.url}#{address}")
        browser.wait_for("#details-name", address.partition("=")[2])
        browser.wait_for("#explanation", "Times are in")
        assert (browser.run(SPLIT_WORDS, "dialog"), browser.run(TOO_WIDE)) == ([], []), address


def test_all_times_are_in_one_named_zone_and_get_their_date_once_the_day_is_over(browser, team):
    browser.move_to_zone("Asia/Tokyo")
    decide(team, "times/web")
    browser.open(f"{team.url}#pod=times/web")
    browser.hasten_to("#explanation tr", "Bind")
    team.send([pod("times/web", node=NODES[4])])
    browser.hasten_to("#explanation .summary", "It runs on")
    browser.wait_for("#about", "times in Asia/Tokyo")
    [details] = browser.texts("#explanation")
    assert "Times are in Asia/Tokyo." in details
    assert not re.search(r"\dT\d|\dZ|UTC", details)
    utc = browser.find(".summary time").get_attribute("datetime")
    in_tokyo = f"{(int(utc[11:13]) + 9) % 24:02}{utc[13:19]}"
    assert browser.texts("#explanation time") == [in_tokyo] * 2

    browser.run(SKIP_AHEAD, 86_400_000)
    dated = rf"\d+ [A-Z]\w+ (\d{{4}} )?{in_tokyo}"
    browser.hasten_until(lambda: re.fullmatch(dated, browser.texts(".summary time")[0]), "a date")
    spell = "return import('./page/times.js').then(({moment}) => moment(arguments[0]).textContent)"
    assert browser.run(spell, LONG_AGO) == "2 Mar 2020 08:30:00"


def test_a_paused_page_says_so_and_each_panel_says_how_old_it_is(browser, hand, team):
    name = f"pause/{type(hand).__name__.lower()}"
    browser.open(team.url)
    browser.hasten_to("#quota", "vision")
    hand.activate("#pause")
    browser.wait_for("#problem", "The page is paused. What is shown is from")
    decide(team, name)
    browser.run(SKIP_AHEAD, 60_000)
    panels = len(browser.texts("section:not([hidden])"))
    browser.hasten_until(lambda: len(browser.texts("section:not([hidden]) .age time")) == panels, "the ages")
    assert name not in browser.texts("#decisions")[0]
    hand.activate("#pause")
    browser.hasten_to("#decisions", name)
    browser.hasten_until(lambda: not browser.texts(".age time, #problem p"), "the marks to go")


def test_a_list_that_fails_alone_is_marked_and_recovers(browser, team):
    browser.open(team.url)
    browser.hasten_to("#quota", "vision")
    browser.driver.execute_cdp_cmd("Network.enable", {})
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/v1/queues*"]})
    try:
        browser.hasten_to("section:has(#quota)", "This could not be refreshed: the daemon does not answer.")
        assert browser.texts("section:has(.age time) h2") == ["Quota"]
        assert "vision" in browser.texts("#quota")[0]
    finally:
        browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    browser.hasten_until(lambda: not browser.texts(".age time"), "the mark to go")
