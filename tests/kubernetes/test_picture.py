"""The daemon's picture stays that of the API server, with no flag set."""

from pathlib import Path

import pytest

from tests.support.daemons import roadstead
from tests.support.kubernetes import DEFINITIONS, our_pod
from tests.support.programs import reserved_port, wait_until
from tests.support.workloads import node

EXAMPLE = Path(__file__).parents[2] / "examples/small-cluster.yaml"
KUEUE = "kueue.x-k8s.io"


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


@pytest.mark.parametrize("loss", ["queue_purge", "queue_delete"])
def test_events_that_are_lost_while_the_daemon_is_stopped_are_relisted(plane, peer, start_roadstead, loss):
    plane.create(node(0, cpus=2))
    daemon, bridge = start_roadstead()
    daemon.stop()
    published = bridge.metric("roadstead_bridge_published_events_total")
    plane.create(our_pod("squatter", "1", nodeName="node-0", schedulerName="another"))
    plane.create(our_pod("unseen", "1"))
    bridge.wait_for_metric("roadstead_bridge_published_events_total", published + 2)
    getattr(peer.channel, loss)(f"roadstead.{peer.cluster}.events")
    if loss == "queue_delete":
        plane.create(our_pod("large", "2"))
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
