"""The heat map, and a node's details."""

from selenium.webdriver import Keys

from tests.browser.hands import Finger, Keyboard, Mouse, link_to
from tests.browser.team import NODES
from tests.support.programs import wait_until

RECORD_PAINTED_TEXT = """
    window.painted = [];
    const pen = byId("heat").getContext("2d"), fillText = pen.fillText;
    pen.fillText = (text, ...rest) => painted.push(text) && fillText.call(pen, text, ...rest);
"""
SHORTEN = """
    const [names, room] = arguments;
    const fits = (text) => text.length <= room;
    return import("./page/short-names.js").then(({shortNames}) => shortNames(names, fits));
"""


def open_map(browser, daemon):
    browser.open(daemon.url)
    browser.hasten_to("#workloads", "pay/checkout")
    browser.hasten_to("#node", "Pick a node")


def pick_the_first(browser, hand):
    if isinstance(hand, Keyboard):
        browser.find("#heat").send_keys(Keys.HOME)
    elif isinstance(hand, Finger):
        hand.activate("#heat", 20, 40)
    else:
        browser.mouse("Moved", browser.point_in("#heat", 20, 40))


def test_a_node_is_picked_and_opens_to_its_pods_and_devices(browser, hand, team):
    open_map(browser, team)
    pick_the_first(browser, hand)
    browser.wait_for("#node", f"{NODES[0]} · cpu 0 of 64")
    assert browser.texts("dialog[open]") == []
    hand.activate("#heat", *([] if isinstance(hand, Keyboard) else [20, 40]))
    browser.wait_for("#explanation tr", "vision/tune-0 vision/tune in vision nvidia.com/gpu 6")
    rows = browser.texts("#explanation tr")
    assert {"GPU 0 vision/tune-0", "GPU 7 free", "nic-0 gpu.example.com free"} <= set(rows)
    hand.activate(link_to("#explanation", pod="vision/tune-0"))
    browser.wait_for("#explanation", f"bound · {NODES[0]} · priority 0")


def test_a_node_shows_the_room_that_is_held_on_it(browser, team):
    browser.open(f"{team.url}#node={NODES[5]}")
    browser.hasten_to("#explanation tr", "pay/checkout nomination cpu 60 9")
    assert any(row.startswith("batch/crawler evicted") for row in browser.texts("#explanation tr"))
    browser.open(f"{team.url}#node=absent")
    browser.wait_for("#explanation", "There is no node")


def test_the_map_groups_by_a_topology_level(browser, hand, team):
    open_map(browser, team)
    browser.run(RECORD_PAINTED_TEXT)
    hand.choose("#group", "by rack")
    wait_until(lambda: {"r1", "r2", "r3"} <= set(browser.run("return painted")), "the racks' titles", 60)
    pick_the_first(browser, hand)
    browser.wait_for("#node", f"{NODES[4]} · in r1")


def test_the_arrows_move_by_rows_and_a_click_beside_the_squares_opens_nothing(browser, team):
    open_map(browser, team)
    width, height = (browser.find("#heat").size[side] for side in ("width", "height"))
    Mouse(browser).activate("#heat", width - 2, height - 2)
    assert browser.texts("dialog[open]") == []
    browser.find("#heat").send_keys(Keys.END, Keys.UP)
    browser.wait_for("#node", NODES[0])


def test_long_names_in_the_map_keep_what_tells_them_apart(browser, team):
    open_map(browser, team)
    browser.run(RECORD_PAINTED_TEXT)
    labels = browser.hasten_until(lambda: browser.run("return painted"), "a repaint")[:12:2]
    for name, label in zip(NODES, labels, strict=True):
        assert name.partition(".")[0].removeprefix("ip-10-0-") in label

    families = [
        [f"gke-production-{pool}-pool-5f2a91c7-{end}" for pool in ("gpu", "cpu") for end in ("x7k2", "m3qa")],
        [f"worker-1.{site}.datacentre.example.com" for site in ("ams", "fra")],
        [f"{'a' * 30}{at}{'b' * 30}" for at in range(3)],
        ["gpu-a", *NODES],
    ]
    for names in families:
        short = browser.run(SHORTEN, names, 13)
        assert len(set(short)) == len(names), short
        assert max(map(len, short)) <= 13, short
    assert short[0] == "gpu-a"
