"""Workloads, quota and search, by mouse, keyboard and touch."""

from pathlib import Path

import pytest
import yaml
from selenium.webdriver import Keys

from roadstead.testing import node, pod
from tests.browser.hands import Keyboard, link_to
from tests.browser.team import NODES, gpu_queue, suspended_job
from tests.support.daemons import PipedDaemon
from tests.support.programs import wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_queue_opens_to_its_jobs_in_serving_order_and_a_job_to_its_explanation(browser, hand, team):
    browser.open(team.url)
    browser.hasten_to("#workloads", "speech/decode")
    hand.activate(link_to("#quota", queue="vision"))
    browser.hasten_to("#workload-counts", "2 waiting, 1 running")
    first, second, running = browser.texts("#workloads tbody tr")
    assert first.startswith("1 vision/pretrain Job vision 700 4 pods nvidia.com/gpu 32")
    assert second.startswith("2 vision/sweep Job vision 0 2 pods nvidia.com/gpu 16")
    assert "quota is short" in first
    assert running.startswith("vision/tune")

    hand.activate(link_to("#workloads", pod="vision/pretrain"))
    browser.wait_for("#explanation", "Job vision/pretrain · queue vision")
    hand.close_details()
    hand.choose("#queue", "speech")
    browser.wait_for("#workload-counts", "1 waiting, 0 running")
    hand.choose("#state", "running")
    browser.wait_for("#workloads", "No gang or queued work is running in speech.")


@pytest.mark.slow
def test_with_only_jobs_waiting_they_are_counted_and_all_can_be_reached(browser):
    with PipedDaemon() as daemon:
        jobs = [suspended_job(f"vision/job-{at:02}", "gpus", 1, 8) for at in range(60)]
        daemon.send([node("a", cpu=4, gpus=8), *gpu_queue("vision", 4), *jobs])
        browser.open(f"{daemon.url}#queue=vision")
        browser.hasten_to("#workloads", "The first 50 of 60.")
        assert browser.texts("#workload-counts") == ["60 waiting, 0 running"]
        Keyboard(browser).activate("#workloads button")
        browser.wait_for("#workloads tr", "60 vision/job-59")
        browser.press(Keys.TAB, Keys.TAB)
        assert browser.texts(":focus") == ["vision/job-50"]


def test_a_fix_says_no_more_than_the_daemon_does(browser, team):
    browser.open(f"{team.url}#pod=shop/web-199")
    browser.hasten_to("#explanation li", "less cpu")
    answer = browser.run("return fetch('api/v1/explain?pod=shop/web-199').then((reply) => reply.json())")
    outcomes = [item.partition(" → ")[2] for item in browser.texts("#explanation li")]
    assert outcomes == [fix["message"] for fix in answer["fixes"]]


def test_quota_shows_what_is_borrowed_and_the_limit(browser, team):
    browser.open(team.url)
    browser.hasten_to("#quota tr", "vision nvidia.com/gpu a100 12 8 4 14 2")
    assert browser.texts("#quota thead") == ["Queue Resource Used Guaranteed Borrowed Limit Waiting"]


@pytest.mark.slow
def test_a_queue_with_only_a_limit_is_not_said_to_borrow(browser):
    with PipedDaemon() as daemon:
        configuration = next(yaml.safe_load_all((EXAMPLES / "yunikorn.yaml").read_text()))
        daemon.send([configuration, node("a", cpu=4), pod("shop/web", cpu=1)])
        browser.open(daemon.url)
        browser.hasten_to("#quota tr", "root.shop cpu 1 none 2 0")
        assert browser.texts("#quota .amber") == []


def test_search_puts_the_pod_that_waits_before_sixty_that_run(browser, hand, team):
    browser.open(team.url)
    hand.search("web-")
    browser.hasten_to("#matches tbody tr:first-child", "shop/web-199 Pod Waiting (parked)")
    assert "There are more." in browser.texts("#matches")[0]
    hand.activate("#matches a")
    browser.wait_for("#explanation", "Insufficient cpu")


@pytest.mark.parametrize(
    ("typed", "opened"),
    [
        ("shop/web-1", "shop/web-1"),
        ("WEB-1", "shop/web-1"),
        ("pretr", "vision/pretrain"),
        ("0-2-24", f"Node {NODES[3]}"),
    ],
)
def test_enter_opens_the_exact_name_or_else_the_first_pod_job_or_node(browser, team, typed, opened):
    browser.open(team.url)
    browser.press("/", typed, Keys.ENTER)
    assert wait_until(lambda: browser.texts("dialog[open] h2"), "the details", 60) == [opened]


def test_results_and_an_open_explanation_follow_the_cluster(browser, team):
    gated = pod("follow/late", schedulingGates=[{"name": "hold"}])
    browser.open(team.url)
    browser.press("/", "follow/")
    browser.wait_for("#matches", "No pod, workload or node has “follow/” in its name.")
    team.send([gated])
    browser.hasten_to("#matches", "follow/late Pod Waiting (gated)")
    browser.press(Keys.ENTER)
    browser.wait_for("#explanation", "Gated · no attempt yet")
    team.send([pod("follow/late", node=NODES[4])])
    browser.hasten_to("#explanation", f"It runs on {NODES[4]}")
    browser.hasten_to("#matches", "follow/late Pod Bound")
