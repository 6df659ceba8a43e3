"""The daemon's page, in a browser."""

import json
import re
import signal
import subprocess

import pytest
from selenium.webdriver import Keys

from roadstead import testing
from roadstead.demo.manifests import member_of, queues
from roadstead.demo.manifests import pod as demo_pod
from tests.support.browser import MARKUP
from tests.support.daemons import ROADSTEAD, PipedDaemon
from tests.support.programs import wait_until
from tests.support.workloads import node, pod

# A name may not hold a slash.
ODD_NAME = "<img src=x onerror=alert(1)>"
FIRST_CELL = "return [...byId('heat').getContext('2d').getImageData(2, 2, 1, 1).data]"


@pytest.fixture(scope="module")
def daemon():
    tainted = node(9, cpus=64) | {"spec": {"taints": [{"key": MARKUP, "effect": "NoSchedule"}]}}
    with PipedDaemon() as daemon:
        daemon.send([*map(node, range(9)), tainted, *queues({"research": 4})])
        daemon.send([pod("web", "web", "8"), pod("huge", "huge", "17"), pod(ODD_NAME, "odd", "100")])
        daemon.send(demo_pod(f"train-{at}", "3", member_of("train", 2, "research")) for at in range(2))
        yield daemon


def test_it_shows_the_queues_the_quota_and_the_decisions(browser, daemon):
    browser.open(daemon.url)
    for figure in ("Parked 2", "Inadmissible 2", "Placed 1", "Nodes 10"):
        browser.wait_for("#totals dl div", figure)
    browser.wait_for("#quota tr", "research cpu standard 0 4 0 4 1")
    browser.wait_for("#decisions tr", "Bind default/web on node-0")
    browser.wait_for("#workloads tr", "default/huge Pod")
    browser.wait_for("#depth .legend", "parked 2")


def test_the_keyboard_finds_a_pod_and_opens_its_explanation(browser, daemon):
    browser.open(daemon.url)
    browser.wait_for("#workloads", "default/huge")
    browser.press("/", "HUG", Keys.ENTER)
    browser.wait_for("#explanation li", "less cpu")
    browser.wait_for("#explanation tr", "Insufficient cpu NodeResourcesFit 9")
    assert browser.driver.current_url.endswith("#pod=default%2Fhuge")
    browser.press(Keys.ESCAPE)
    wait_until(lambda: browser.driver.current_url == daemon.url, "the explanation to close")


def test_a_link_opens_the_explanation_of_any_kind_of_pod(browser, daemon):
    for name, text in {
        "web": "node-0 (its node)",
        "train-0": "cpu (standard) 6 2",
        "absent": "absent",
    }.items():
        browser.open(f"{daemon.url}#pod=default/{name}")
        browser.wait_for("#explanation", text)


def test_markup_stays_text(browser, daemon):
    browser.open(daemon.url)
    browser.wait_for("#decisions", f"default/{ODD_NAME}")
    browser.wait_for("#workloads", f"default/{ODD_NAME}")
    browser.press("/", "<img", Keys.ENTER)
    browser.wait_for("#details-name", ODD_NAME)
    browser.wait_for("#explanation", MARKUP)
    assert browser.texts("img") == []


def test_migrations_are_shown_once_there_are_any(browser):
    with PipedDaemon() as daemon:
        replicas = [testing.pod(f"web-{at}", cpu=3, node="a", owner="ReplicaSet/web") for at in range(2)]
        daemon.send([testing.node("a", cpu=6), *replicas, pod("huge", "huge", "17")])
        browser.open(daemon.url)
        browser.wait_for("#workloads", "default/huge")
        assert not browser.find("#moves").is_displayed()

        daemon.send([testing.manifest("PodMigrationJob", ODD_NAME, spec={"podRef": {"name": "web-0"}})])
        browser.hasten_to("#migrations tr", f"{ODD_NAME} default/web-0 Running a room on another node")
        daemon.send([testing.node("b", cpu=3)])
        browser.hasten_to("#migrations tr", "default/web-0 Running a b")
        assert browser.texts("img") == []
        browser.click("#migrations a")
        browser.wait_for("#explanation", "It was evicted from a")


def test_the_browser_refuses_markup_from_any_script(browser, daemon):
    browser.open(daemon.url)
    browser.driver.execute_script("setTimeout(() => { document.body.innerHTML = 'replaced' })")
    assert "TrustedHTML" in wait_until(browser.take_errors, "a refusal", seconds=30)[0]
    browser.wait_for("h1", "Roadstead")
    browser.take_errors()


def test_the_heat_map_follows_the_keyboard_and_the_theme(browser, daemon):
    browser.prefer("light")
    browser.open(daemon.url)
    browser.wait_for("#node", "Pick a node")
    browser.find("#heat").send_keys(Keys.RIGHT)
    browser.wait_for("#node", "node-0 · cpu 8 of 16 · 1 pod")
    browser.find("#resource").send_keys("memory")
    browser.wait_for("#node", "node-0 · memory 500Mi of 64Gi")
    browser.find("#heat").send_keys(Keys.RIGHT)
    assert min(browser.driver.execute_script(FIRST_CELL)[:3]) > 200
    browser.prefer("dark")
    wait_until(lambda: max(browser.driver.execute_script(FIRST_CELL)[:3]) < 80, "dark colours", seconds=30)


def test_it_is_empty_then_live_then_stale_then_live_again_behind_a_token(browser):
    environment = {"ROADSTEAD_HTTP_TOKEN": "a-token-for-this-test"}
    with PipedDaemon(environment=environment) as daemon:
        browser.open(daemon.url.replace("//", "//anyone:a-token-for-this-test@"))
        browser.wait_for("#node", "There are no nodes.")
        browser.wait_for("#workloads", "Nothing is waiting")
        daemon.send([node(0), pod("web", "web")])
        browser.hasten_to("#totals", "Placed 1")
    browser.wait_for(".stale #problem", "The daemon does not answer. What is shown is from")
    browser.wait_for("#totals", "Placed 1")
    with PipedDaemon(port=daemon.port, environment=environment):
        browser.hasten_to("#totals", "Placed 0")
        wait_until(lambda: not browser.find("#problem").is_displayed(), "the warning to go")


def test_every_node_of_a_cluster_past_one_page_is_drawn(browser):
    with PipedDaemon(stdout=subprocess.PIPE) as daemon:
        daemon.send(
            [*map(node, range(10_001)), pod("last", "last", nodeSelector=node(9999)["metadata"]["labels"])]
        )
        assert any(json.loads(line)["type"] == "Bind" for line in daemon.process.stdout)
        browser.open(daemon.url)
        browser.wait_for("#node", "Pick a node")
        browser.find("#order").send_keys("fullest")
        wait_until(lambda: not browser.texts("[aria-busy=true]"), "the new order")
        browser.find("#heat").send_keys(Keys.RIGHT)
        browser.wait_for("#node", "node-9999 · cpu 0.1 of 16")


def test_the_demo_tells_its_story_and_stays_up(browser):
    with subprocess.Popen(
        [*ROADSTEAD, "demo", "--serve", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            story = ""
            while not (url := re.search(r"http://\S+", story)):
                story += demo.stdout.readline() or pytest.fail(story)
            browser.open(url[0])
            browser.wait_for("#quota", "analytics")
            browser.wait_for("#decisions", "Bind default/shop-")
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    steps = ["Bind +default/report", "Admit +default/train", "Evict +default/crawler .* for default/checkout"]
    assert re.search(".*".join([*steps, "Evict +default/web-1", "Succeeded"]), story, re.DOTALL), story
