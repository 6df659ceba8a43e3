"""The page through a lost broker, a takeover and restarts, with real daemons and RabbitMQ."""

import pytest
from selenium.webdriver import Keys

from roadstead.testing import node, pod
from tests.browser.hands import link_to
from tests.browser.team import gpu_queue, suspended_job
from tests.support.amqp_proxy import AmqpProxy
from tests.support.daemons import PipedDaemon

IS_BANNER_ON_TOP = """
    const banner = document.querySelector("#problem p");
    const {left, top, right, bottom} = banner.getBoundingClientRect();
    const corners = [[left + 2, top + 2], [right - 2, bottom - 2]];
    return corners.every((corner) => banner.contains(document.elementFromPoint(...corner)));
"""
CLUSTER = [
    node("a", cpu=4, gpus=8),
    *gpu_queue("vision", 4),
    suspended_job("vision/train", "gpus", 1, 8),
    pod("shop/web", cpu=3),
    pod("shop/big", cpu=8),
]


@pytest.fixture
def proxy(broker):
    proxy = AmqpProxy(broker.port)
    yield proxy
    proxy.close()


def url_of(daemon):
    return f"http://127.0.0.1:{daemon.port}/"


def wait_until_well(browser):
    browser.hasten_to("#role", "leader")
    browser.hasten_until(lambda: not browser.texts(".stale, #problem p, .age time"), "every mark to go")


@pytest.mark.slow
def test_what_failed_in_an_outage_is_asked_again_after_it(browser):
    browser.become_a_phone()
    with PipedDaemon() as daemon:
        daemon.send(CLUSTER)
        browser.open(daemon.url)
        browser.press("/", "shop/")
        browser.hasten_to("#matches", "shop/big")
    browser.hasten_to(".stale #problem", "The daemon does not answer. What is shown is from")

    # The results for the shorter text must neither stay nor open.
    browser.press("w", Keys.ENTER)
    browser.wait_for("#matches", "This cannot be shown now: the daemon does not answer.")
    assert browser.texts("dialog[open]") == []
    browser.open(f"{daemon.url}#pod=shop/web")
    browser.wait_for("#explanation", "This cannot be shown now")
    assert browser.run(IS_BANNER_ON_TOP)

    with PipedDaemon(port=daemon.port) as daemon:
        daemon.send(CLUSTER)
        browser.hasten_to("#explanation", "bound · a")
        browser.hasten_to("#matches", "shop/web Pod Bound")
        wait_until_well(browser)


@pytest.mark.slow
@pytest.mark.parametrize("journal", ["file", "stream"])
def test_through_a_lost_broker(browser, hand, make_daemon, proxy, peer, journal):
    daemon = make_daemon("--journal", journal, url=f"{proxy.url}?heartbeat=1").start()
    peer.send(*CLUSTER)
    browser.open(url_of(daemon))
    hand.search("shop/")
    hand.activate(link_to("#matches", pod="shop/big"))
    browser.wait_for("#explanation", "Insufficient cpu")
    browser.wait_for("#workloads", "vision/train")

    proxy.is_silent = True
    browser.wait_for(".stale #problem", "The daemon is not ready: no link to the broker")
    assert browser.run(IS_BANNER_ON_TOP)
    hand.activate("#again")
    browser.hasten_to("#role", "disconnected")
    # The leader of a stream has dropped its state, and its answers would be of an empty cluster.
    browser.wait_for("#explanation", "Insufficient cpu")
    browser.wait_for("#workloads", "vision/train")
    browser.wait_for("#totals", "Nodes 1")

    peer.send(node("b", cpu=8))
    proxy.cut()
    browser.wait_for("#explanation", "bound · b")
    browser.wait_for("#matches", "shop/big Pod Bound on b")
    wait_until_well(browser)
    hand.close_details()
    browser.wait_for("#matches :focus", "shop/big")


@pytest.mark.slow
def test_through_a_standbys_takeover(browser, hand, make_daemon, peer):
    leader = make_daemon("--journal", "stream").start()
    peer.send(*CLUSTER)
    peer.wait_for(type="Bind", pod="shop/web")
    standby = make_daemon("--journal", "stream").start()
    browser.open(url_of(standby))
    browser.wait_for("#problem", "This daemon is a standby.")
    hand.activate(link_to("#workloads", pod="shop/big"))
    browser.wait_for("#explanation", "Insufficient cpu")
    assert browser.run(IS_BANNER_ON_TOP)

    leader.kill()
    browser.wait_for("#role", "leader")
    peer.send(node("b", cpu=8))
    browser.wait_for("#explanation", "bound · b")
    wait_until_well(browser)
    hand.close_details()
    browser.wait_for("#workloads :focus", "shop/big")
    for decision in ("Bind shop/web on a", "Bind shop/big on b"):
        browser.wait_for("#decisions tr", decision)
    assert "-" not in browser.texts("#throughput")[0], "a rate across two daemons' counters"
    hand.activate(link_to("#workloads", pod="vision/train"))
    browser.wait_for("#explanation", "Job vision/train · queue vision")


@pytest.mark.slow
def test_an_eviction_is_found_after_two_restarts_and_a_new_pod_of_the_same_name(browser, make_daemon, peer):
    daemon = make_daemon().start()
    victim = pod("shop/db-0", cpu=3, node="a", uid="first")
    peer.send(node("a", cpu=4), victim, pod("pay/checkout", cpu=3, priority=9))
    peer.wait_for(type="Evict")
    peer.send({"type": "DELETED", "object": victim}, pod("shop/db-0", cpu=1, uid="second"))
    peer.wait_for(type="Bind", pod="shop/db-0")
    for _ in range(2):
        assert daemon.stop() == 0
        daemon.start()

    browser.open(url_of(daemon))
    browser.wait_for("#decisions tr", "Evict shop/db-0 from a for pay/checkout")
    browser.press("/", "db-0", Keys.ENTER)
    browser.wait_for("#explanation", "bound · a")
    browser.wait_for("#explanation", "An earlier pod of this name Evicted at")
