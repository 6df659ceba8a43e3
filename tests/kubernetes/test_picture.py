"""The daemon's picture stays that of the API server, with no flag set."""

import shutil
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.amqp_proxy import AmqpProxy
from tests.support.api_proxy import hold_until
from tests.support.daemons import roadstead
from tests.support.kubernetes import DEFINITIONS, our_pod
from tests.support.programs import reserved_port, wait_until
from tests.support.workloads import node

EXAMPLE = Path(__file__).parents[2] / "examples/small-cluster.yaml"
KUEUE = "kueue.x-k8s.io"
METRICS = "metrics.k8s.io/v1beta1"


def test_example_nodes_get_no_real_pod_before_or_after_the_relist(
    plane, broker, cluster, make_daemon, make_bridge
):
    def send_example():
        assert roadstead("send", EXAMPLE, "--amqp-url", broker.url, "--cluster", cluster).returncode == 0

    daemon = make_daemon().start()
    send_example()
    wait_until(lambda: daemon.metric("roadstead_unconfirmed_binds"), daemon.log)
    make_bridge().start()
    send_example()
    wait_until(lambda: "only source 'bridge' may announce a Node" in daemon.log(), daemon.log)
    plane.create(our_pod("web"))
    wait_until(lambda: "no nodes available" in plane.condition("web").get("message", ""), daemon.log)
    plane.create(node(0))
    assert plane.node_of("web") == "node-0"


@pytest.mark.parametrize("loss", ["purge", "delete", "expiry", "old backup"])
def test_events_that_are_lost_while_the_daemon_is_stopped_are_relisted(
    plane, broker, peer, start_roadstead, tmp_path, loss
):
    queue = f"roadstead.{peer.cluster}.events"
    plane.create(node(0, cpus=2))
    daemon, bridge = start_roadstead()
    daemon.stop()
    backup = shutil.copytree(daemon.state_dir, tmp_path / "backup")
    if loss == "expiry":
        broker.control("set_policy", peer.cluster, queue, '{"message-ttl": 1000}')
        # A heartbeat from before the policy would never expire, and nor would anything behind it.
        peer.channel.queue_purge(queue)
    published = bridge.metric("roadstead_bridge_published_events_total")
    plane.create(our_pod("squatter", "1", nodeName="node-0", schedulerName="another"))
    if loss != "old backup":
        plane.create(our_pod("unseen", "1"))
    expected = published + len(plane.pods())
    bridge.wait_for_metric("roadstead_bridge_published_events_total", expected)
    match loss:
        case "purge":
            peer.channel.queue_purge(queue)
        case "delete":
            peer.channel.queue_delete(queue)
        case "expiry":
            wait_until(lambda: not peer.channel.queue_declare(queue, passive=True).method.message_count, loss)
            broker.control("clear_policy", peer.cluster)
        case "old backup":
            daemon.launch()
            wait_until(lambda: '"placed":1' in daemon.get("/api/v1/status")[1], daemon.log)
            daemon.stop()
            shutil.rmtree(daemon.state_dir)
            shutil.copytree(backup, daemon.state_dir)
    # After the purge no event follows, so only a heartbeat can show the gap.
    if loss != "purge":
        plane.create(our_pod("large", "2"))
    if loss == "old backup":
        plane.create(our_pod("unseen", "1"))
    daemon.launch()
    assert plane.node_of("unseen") == "node-0"
    assert {pod["metadata"]["name"] for pod in plane.pods() if "nodeName" in pod["spec"]} == {
        "squatter",
        "unseen",
    }
    assert "events of source 'bridge' were lost" in daemon.log()


def test_a_bridge_waits_in_silence_for_its_predecessor_and_then_takes_over(
    plane, start_roadstead, make_bridge
):
    plane.create(node(0))
    _, first = start_roadstead()
    second = make_bridge().launch()
    wait_until(lambda: second.get("/readyz") == (503, "waiting for another bridge to stop\n"), second.log)
    plane.create(our_pod("early"))
    assert plane.node_of("early") == "node-0"
    assert second.metric("roadstead_bridge_relists_total") == 0
    first.stop()
    plane.create(our_pod("late"))
    assert plane.node_of("late") == "node-0"
    assert second.metric("roadstead_bridge_relists_total") == 1


def test_a_bridge_that_lost_its_turn_while_it_awaited_the_server_does_not_relist(
    plane, broker, api_proxy, make_daemon, make_bridge
):
    """Its relist would supersede that of the bridge which is given the decisions."""
    released = threading.Event()
    api_proxy.spoil("GET /readyz", hold_until(released))
    make_daemon().launch()
    with closing(AmqpProxy(broker.port)) as link:
        first = make_bridge(server=api_proxy.url, url=link.url).launch()
        wait_until(lambda: api_proxy.seen("/readyz"), first.log)
        second = make_bridge().launch()
        wait_until(lambda: "another bridge" in second.get("/readyz")[1], second.log)
        link.cut()
        second.wait_until_ready()
        released.set()
        wait_until(lambda: api_proxy.seen("GET /apis/storage"), first.log)
        plane.apply(node(0), our_pod("web"))
        assert plane.node_of("web") == "node-0"
        assert first.metric("roadstead_bridge_relists_total") == 0


def test_a_bridge_names_the_brokers_alarm_and_outlasts_it(plane, broker, start_roadstead):
    _, bridge = start_roadstead()
    broker.control("set_vm_memory_high_watermark", "0.0001")
    try:
        plane.apply(node(0), our_pod("web"))
        wait_until(lambda: "memory or disk alarm" in bridge.get("/readyz")[1], bridge.log, 30)
    finally:
        broker.control("set_vm_memory_high_watermark", "0.6")
    assert plane.node_of("web") == "node-0"
    bridge.wait_until_ready()
    assert "memory or disk alarm" in bridge.log()


def test_a_dead_conversion_webhook_holds_up_only_the_pods_that_depend_on_its_kind(plane, start_roadstead):
    definition = f"{DEFINITIONS}/cohorts.{KUEUE}"
    plane.install(f"{KUEUE}/v1beta1", "Cohort", "cohorts", "Cluster")
    try:
        plane.apply(
            node(0), {"apiVersion": f"{KUEUE}/v1beta1", "kind": "Cohort", "metadata": {"name": "all"}}
        )
        [old] = plane.call("GET", definition)["spec"]["versions"]
        webhook = {"clientConfig": {"url": f"https://127.0.0.1:{reserved_port()}/"}}
        conversion = {"strategy": "Webhook", "webhook": webhook | {"conversionReviewVersions": ["v1"]}}
        versions = [old, old | {"name": "v1beta2", "storage": False}]
        plane.call("PATCH", definition, {"spec": {"versions": versions, "conversion": conversion}})
        wait_until(lambda: "cohorts" in str(plane.find(f"/apis/{KUEUE}/v1beta2")), "the new version")
        plane.create(our_pod("plain"))
        plane.create(our_pod("queued", labels={f"{KUEUE}/queue-name": "absent"}))
        daemon, bridge = start_roadstead(waits=False)

        def message():
            return plane.condition("queued").get("message", "")

        assert plane.node_of("plain") == "node-0"
        wait_until(lambda: f"waiting until Cohort.{KUEUE} can be listed" in message(), message)
        assert (daemon.metric("roadstead_unlisted_kinds"), bridge.get("/readyz")[0]) == (1, 503)
        plane.call("PATCH", definition, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        wait_until(lambda: "absent" in message(), message)
        bridge.wait_until_ready()
    finally:
        plane.call("PATCH", definition, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        plane.call("DELETE", definition)
        wait_until(lambda: not plane.find(definition), "the definition to go")


@pytest.fixture
def pod_usage(plane):
    """A custom resource stands in for metrics-server, which needs kubelets."""
    plane.install(METRICS, "PodMetrics", "pods")
    usage = {"apiVersion": METRICS, "kind": "PodMetrics", "metadata": {"name": "measured"}}
    plane.call("POST", f"/apis/{METRICS}/namespaces/default/pods", usage)
    yield
    plane.call("DELETE", definition := f"{DEFINITIONS}/pods.metrics.k8s.io")
    wait_until(lambda: not plane.find(definition), "the definition to go")


def test_usage_is_fetched_and_journalled_only_for_a_daemon_that_reads_it(
    plane, pod_usage, api_proxy, make_daemon, make_bridge, tmp_path
):
    def is_journalled(daemon):
        return any(b"measured" in path.read_bytes() for path in daemon.state_dir.glob("journal/*.steps"))

    plain = make_daemon().launch()
    make_bridge("--metrics-seconds=0.01", server=api_proxy.url).start()
    plane.apply(node(0), our_pod("web"))
    assert plane.node_of("web") == "node-0"
    plain.stop()
    assert (api_proxy.seen(METRICS), is_journalled(plain)) == ([], False)
    config = tmp_path / "config.yaml"
    config.write_text("migration: {strategies: {lowNodeLoad: {highThresholds: {cpu: 80}}}}")
    balancer = make_daemon("--config", config).launch()
    wait_until(lambda: is_journalled(balancer), balancer.log, 30)
