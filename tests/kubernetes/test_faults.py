"""Every pod is bound once, and no node is overcommitted, whatever dies."""

import itertools
import random
import re
import shutil
import threading
from collections import Counter

import pytest

from tests.support.amqp_proxy import AmqpProxy
from tests.support.api_proxy import hold_until, pass_on
from tests.support.kubernetes import LIVE_ACCOUNT, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node

CPUS = 4
CONCURRENCY = 4


def pods_by_node(plane):
    """Each pod here asks for one CPU. None stands for the pods that wait."""
    counts = Counter(pod["spec"].get("nodeName") for pod in plane.pods())
    assert all(count <= CPUS for name, count in counts.items() if name), f"overcommitted: {counts}"
    return counts


def bindings(plane, since):
    requests = plane.requests_of(LIVE_ACCOUNT)[since:]
    made = [each for each in requests if each.get("responseStatus", {}).get("code") == 201]
    return Counter(
        each["objectRef"]["name"] for each in made if each["objectRef"].get("subresource") == "binding"
    )


def test_on_a_busy_cluster_nothing_is_bound_until_every_running_pod_is_known(
    plane, api_proxy, make_daemon, make_bridge
):
    """The list's first page holds the waiting pods, and its second the pods that fill a node."""
    for index in range(2):
        plane.create(node(index, CPUS))
    for index in range(CPUS + 1):
        plane.create(our_pod(f"a-waiting-{index}", "1"))
    for index in range(CPUS):
        plane.create(our_pod(f"b-running-{index}", "1", nodeName="node-0", schedulerName="another"))
    daemon, released = make_daemon().start(), threading.Event()

    def shorten_page(exchange):
        exchange.path = re.sub(r"limit=\d+", f"limit={CPUS + 1}", exchange.path)
        exchange.pass_on()

    api_proxy.spoil(r"/pods\?limit", shorten_page)
    api_proxy.spoil(r"/pods\?.*continue", hold_until(released))
    bridge = make_bridge(server=api_proxy.url).launch()

    daemon.wait_for_metric("scheduler_pending_pods", CPUS + 1)
    assert bridge.get("/readyz") == (503, "listing the cluster\n")
    assert (daemon.metric("roadstead_unconfirmed_binds"), api_proxy.seen("binding")) == (0, [])
    released.set()
    wait_until(lambda: pods_by_node(plane)["node-1"] == CPUS, bridge.log)
    daemon.wait_for_metric("roadstead_unconfirmed_binds", 0)
    assert pods_by_node(plane) == {"node-0": CPUS, "node-1": CPUS, None: 1}


@pytest.mark.parametrize(("nodes", "rounds"), [(30, 1), pytest.param(400, 3, marks=pytest.mark.slow)])
@pytest.mark.timeout(1200)
def test_kills_deletions_a_restart_and_a_wipe_in_the_middle_of_bursts(
    plane, api_proxy, make_daemon, make_bridge, nodes, rounds
):
    """There is room for all pods but three, so room that leaks shows as a fourth that waits."""
    rng, since, burst = random.Random(1), len(plane.requests_of(LIVE_ACCOUNT)), nodes * CPUS // (4 * rounds)
    for index in range(nodes):
        plane.create(node(index, CPUS))
    daemon = make_daemon().launch()
    bridge = make_bridge("--concurrency", CONCURRENCY, server=api_proxy.url).start()
    names = (f"pod-{index}" for index in itertools.count())

    def create_pods(count, **spec):
        for _ in range(count):
            plane.create(our_pod(next(names), "1", **spec))

    def stall_a_burst():
        """A third of it is bound, some is on the wire, and the rest is decided but not begun."""
        released = threading.Event()
        api_proxy.spoil("/binding", *[pass_on] * (burst // 3), *[hold_until(released)] * CONCURRENCY)
        create_pods(burst)
        wait_until(lambda: not api_proxy.faults, "the bindings to stall")
        daemon.wait_for_metric("roadstead_unconfirmed_binds", burst - burst // 3)
        return released

    def kill_bridge(released):
        bridge.kill()
        released.set()
        wait_until(lambda: not api_proxy.writes_under_way, "the dead bridge's bindings")
        # Another scheduler fills the emptiest nodes, which are those that the daemon has promised.
        counts = pods_by_node(plane)
        for name in sorted(
            (f"node-{index}" for index in range(nodes)), key=lambda each: (counts[each], each)
        )[:5]:
            create_pods(CPUS - counts[name], nodeName=name, schedulerName="another")
        for pod in rng.sample(plane.pods(), burst // 4):
            plane.remove_pod(pod["metadata"]["name"])
        bridge.start()

    def restart_api_server(released):
        released.set()
        plane.restart_api()

    def wipe_daemon(released):
        daemon.kill()
        shutil.rmtree(daemon.state_dir)
        daemon.launch()
        wait_until(lambda: bridge.get("/readyz")[0] == 503, "the bridge to take the Resync")
        released.set()

    for fault in [kill_bridge, restart_api_server, wipe_daemon] * rounds:
        fault(stall_a_burst())
        wait_until(lambda: not pods_by_node(plane)[None], lambda: bridge.log() + daemon.log())
        daemon.wait_for_metric("roadstead_unconfirmed_binds", 0)
        bridge.wait_until_ready()
    create_pods(nodes * CPUS - len(plane.pods()) + 3)

    full = {f"node-{index}": CPUS for index in range(nodes)} | {None: 3}
    wait_until(lambda: pods_by_node(plane) == full, lambda: f"{pods_by_node(plane)}\n{bridge.log()}")
    daemon.wait_for_metric("roadstead_unconfirmed_binds", 0)
    assert pods_by_node(plane) == full
    assert set(bindings(plane, since).values()) == {1}


def test_the_bridge_relists_after_losing_its_broker(plane, broker, make_daemon, make_bridge):
    plane.create(node(0))
    make_daemon().launch()
    proxy = AmqpProxy(broker.port)
    try:
        bridge = make_bridge(url=proxy.url).start()
        relists = bridge.metric("roadstead_bridge_relists_total")
        proxy.cut()
        plane.create(our_pod("web"))
        assert plane.node_of("web") == "node-0"
        assert bridge.metric("roadstead_bridge_relists_total") > relists
    finally:
        proxy.close()
