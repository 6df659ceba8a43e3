import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pika
import pytest

from tests.support import workloads
from tests.support.audit import Audit
from tests.support.daemons import ROADSTEAD, DaemonProcess, lines_of, roadstead
from tests.support.programs import reserved_port, wait_until
from tests.support.workloads import node, pod

ROOT = Path(__file__).parents[2]


def binds(peer):
    return [decision for decision in peer.take() if decision["type"] == "Bind"]


def test_every_pod_of_a_burst_gets_exactly_one_bind(make_daemon, broker, cluster, peer, tmp_path):
    events = list(workloads.events("basic", scale=0.2))
    (tmp_path / "events.jsonl").write_text(lines_of(events))
    daemon = make_daemon().start()
    sent = roadstead("send", tmp_path / "events.jsonl", "--amqp-url", broker.url, "--cluster", cluster)
    assert (sent.returncode, sent.stderr) == (0, "sent 3,000 events\n")
    wait_until(lambda: len(binds(peer)) >= 2000, "the Binds")
    assert daemon.stop() == 0

    audit = Audit()
    for event in events:
        audit.event(event)
    for decision in peer.take():
        audit.decision(decision)
    assert audit.settled() == []
    assert Counter(audit.binds.values()) == {1: 2000}
    assert [decision["seq"] for decision in peer.take()] == list(range(1, 2002))
    assert peer.take("events") == [], "all were acknowledged"


def test_a_bad_event_is_rejected_and_its_neighbours_go_on(make_daemon, peer):
    daemon = make_daemon().start()
    mistyped = pod("mistyped", "web", priority="high")
    good = lines_of([node(0), mistyped, pod("greedy", "web", cpu="lots"), pod("fine", "web")])
    peer.send_body(good + "{oops\n", "m1")

    peer.wait_for(type="Bind", pod="default/fine")
    peer.wait_for("rejected", line=5)
    rejections = peer.take_at_least(3, "rejected")
    assert len(rejections) == 3
    reports = {report["line"]: report for report in rejections}
    assert reports[2]["path"].endswith("spec.priority")
    assert reports[3]["path"] == "object.spec.containers[0].resources.requests.cpu"
    assert "lots" in reports[3]["cause"]
    assert reports[5]["cause"].startswith("not JSON")
    assert {report["message_id"] for report in reports.values()} == {"m1"}
    assert daemon.metric("roadstead_rejections_total") == 3


def test_a_message_sent_twice_under_one_id_is_applied_once(make_daemon, peer):
    daemon = make_daemon().start()
    peer.send(node(0), pod("once", "web"), message_id="first")
    peer.wait_for(type="Bind", pod="default/once")
    peer.send({"type": "DELETED", "object": pod("once", "web")})
    peer.send(node(0), pod("once", "web"), message_id="first")
    peer.send(pod("last", "web"))
    peer.wait_for(type="Bind", pod="default/last")
    assert [bind["pod"] for bind in binds(peer)] == ["default/once", "default/last"]
    assert daemon.metric("roadstead_duplicate_messages_total") == 1


def test_an_unconfirmed_decision_goes_out_again_unchanged_on_a_new_connection(make_daemon, proxy, peer):
    daemon = make_daemon(url=proxy.url).start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    proxy.hold_confirms()
    peer.send(node(0), pod("web", "web"))
    first = peer.wait_for(type="Bind")
    proxy.cut()
    wait_until(lambda: len(binds(peer)) == 2, "the Bind to be sent again")
    assert binds(peer) == [first, first]
    assert daemon.metric("roadstead_links_lost_total") == 1
    assert "guest" not in daemon.log()


def test_a_broker_that_falls_silent_is_noticed(make_daemon, proxy, peer):
    daemon = make_daemon(url=f"{proxy.url}?heartbeat=1").start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    proxy.hold_confirms()
    peer.send(node(0), pod("web", "web"))
    peer.wait_for(type="Bind")
    proxy.is_silent = True
    wait_until(lambda: daemon.get("/readyz")[0] == 503, daemon.log)
    assert daemon.get("/healthz") == (200, "ok\n")
    proxy.cut()
    daemon.wait_for_metric("roadstead_published_decisions_total", 2)


@pytest.mark.parametrize("route", ["events", "decisions"])
def test_a_deleted_queue_is_declared_again(make_daemon, peer, cluster, route):
    daemon = make_daemon().start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    peer.channel.queue_delete(f"roadstead.{cluster}.{route}")
    if route == "decisions":
        peer.send(node(0), pod("web", "web"))
    wait_until(lambda: f"roadstead.{cluster}.{route} is gone" in daemon.log(), daemon.log)
    daemon.wait_until_ready()
    peer.send(node(0), pod("web", "web"))
    peer.wait_for(type="Bind", pod="default/web")


def test_sigterm_waits_for_the_confirmation_of_what_is_in_flight(make_daemon, proxy, peer):
    daemon = make_daemon(url=proxy.url).start()
    daemon.wait_for_metric("roadstead_published_decisions_total", 1)
    proxy.hold_confirms()
    peer.send(node(0), pod("early", "web"))
    peer.wait_for(type="Bind")
    daemon.process.send_signal(signal.SIGTERM)
    wait_until(lambda: daemon.get("/readyz") == (503, "stopping\n"), daemon.log)
    peer.send(pod("late", "web"))
    proxy.release_confirms()

    assert daemon.process.wait(60) == 0
    last = json.loads(daemon.log().splitlines()[-1])
    assert (last["message"], last["unsent_decisions"]) == ("stopped", 0)
    assert peer.wait_for("events", kind="Pod")["metadata"]["name"] == "late"


def test_a_daemon_with_no_state_says_so_and_shows_no_empty_cluster(tmp_path):
    url = f"amqp://127.0.0.1:{reserved_port()}/"
    daemon = DaemonProcess(tmp_path, url, "lost", "--journal", "stream").launch()
    try:
        wait_until(lambda: daemon.get("/api/v1/status")[0] == 200, daemon.log)
        for route in ("pods", "workloads", "explain?pod=shop/web"):
            status, body = daemon.get(f"/api/v1/{route}")
            assert (status, json.loads(body)["error"]) == (
                503,
                "the daemon has yet to load the cluster's state",
            )
        command = [*ROADSTEAD, "status", "--http", f"127.0.0.1:{daemon.port}"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert printed.splitlines()[1:] == ["It has yet to load the cluster's state."]
    finally:
        daemon.kill()


def test_without_a_broker_the_daemon_is_healthy_but_not_ready(make_daemon):
    daemon = make_daemon(url=f"amqp://user:hunter2@127.0.0.1:{reserved_port()}/").launch()
    wait_until(lambda: "no link to the broker" in daemon.get("/readyz")[1], daemon.log)
    assert daemon.get("/healthz")[0] == 200
    assert daemon.stop() == 0
    assert "hunter2" not in daemon.log()


@pytest.mark.parametrize("command", [["declare"], ["run", "--http", "off"]])
def test_a_wrong_password_is_bad_usage(broker, command):
    result = roadstead(*command, "--amqp-url", broker.url.replace(":guest", ":hunter2"))
    assert result.returncode == 2
    assert "password was refused" in result.stderr
    assert "hunter2" not in result.stderr


def test_an_unknown_virtual_host_is_named_as_the_cause(broker):
    result = roadstead("declare", "--amqp-url", broker.url + "absent")
    assert result.returncode == 1
    assert "/absent: the virtual host does not exist" in result.stderr


def test_a_queue_declared_otherwise_is_reported(broker, peer, cluster):
    peer.channel.queue_declare(f"roadstead.{cluster}.events", durable=True)
    result = roadstead("declare", "--amqp-url", broker.url, "--cluster", cluster)
    assert result.returncode == 2
    assert f"roadstead.{cluster}.events" in result.stderr


def test_send_streams_a_pipe_and_watch_leaves_decisions_for_the_executor(make_daemon, broker, cluster, peer):
    make_daemon().start()
    peer.wait_for(type="Resync")
    flags, pipe = ["--amqp-url", broker.url, "--cluster", cluster], subprocess.PIPE
    with (
        subprocess.Popen([*ROADSTEAD, "watch", *flags], stdout=pipe, stderr=pipe, text=True) as watcher,
        subprocess.Popen([*ROADSTEAD, "send", "-", *flags], stdin=pipe, text=True) as sender,
    ):
        try:
            assert "watching" in watcher.stderr.readline()
            sender.stdin.write(lines_of([node(0), pod("web", "web")]))
            sender.stdin.flush()
            assert watcher.stdout.readline().split() == ["2", "Bind", "default/web", "on", "node-0"]
        finally:
            watcher.send_signal(signal.SIGINT)
    assert (sender.returncode, watcher.returncode) == (0, 0)
    peer.wait_for(type="Bind", pod="default/web")


def test_send_publishes_nothing_from_a_bad_file(broker, cluster, peer, tmp_path):
    flags = ["--amqp-url", broker.url, "--cluster", cluster]
    assert roadstead("declare", *flags).stdout.split()[0] == f"roadstead.{cluster}.events"
    (tmp_path / "bad.jsonl").write_text(lines_of([node(0), pod("web", "web", priority="high")]))
    result = roadstead("send", tmp_path / "bad.jsonl", *flags)
    assert result.returncode == 2
    assert "bad.jsonl:2" in result.stderr
    assert peer.take("events") == []


def test_the_documented_executor_gets_its_pods_bound_and_confirms_them(
    make_daemon, broker, cluster, tmp_path
):
    example = ROOT / "examples/executor.py"
    (tmp_path / "objects.jsonl").write_text(lines_of([node(0), pod("a", "web"), pod("b", "web")]))
    daemon = make_daemon().start()
    command = [sys.executable, example, broker.url, cluster, tmp_path / "objects.jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as executor:
        try:
            lines = {executor.stdout.readline() for _ in range(2)}
            daemon.wait_for_metric("roadstead_unconfirmed_binds", 0)
        finally:
            executor.kill()
    assert lines == {"Bind default/a node-0\n", "Bind default/b node-0\n"}
    assert daemon.metric("roadstead_rejections_total") == 0


@pytest.mark.parametrize(
    "properties",
    [{"message_id": b"\xff\xfe"}, {"headers": {"note": b"\xff", b"\xfe": 1}}, {"timestamp": 2**63}],
    ids=["id", "headers", "timestamp"],
)
def test_odd_message_properties_do_not_block_the_queue(make_daemon, peer, cluster, properties):
    make_daemon().start()
    body = lines_of([node(0), pod("web", "web")])
    peer.channel.basic_publish("roadstead", f"{cluster}.events", body, pika.BasicProperties(**properties))
    peer.wait_for(type="Bind")
