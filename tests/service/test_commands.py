"""The commands that need no broker."""

import json
import signal
import socket
import subprocess

import pytest

from tests.support.daemons import ROADSTEAD, lines_of, roadstead
from tests.support.workloads import node, pod


def test_stdio_decides_everything_before_it_ends_and_numbers_bad_lines():
    pods = [pod(f"pod-{index}", "web", "10m", "1Mi") for index in range(1000)]
    text = lines_of([*map(node, range(10)), *pods]) + "\x1b[2J\n" + json.dumps(pod("unterminated", "web"))
    result = roadstead("run", "--bus", "stdio", stdin=text)
    assert result.returncode == 0
    decisions = [json.loads(line) for line in result.stdout.splitlines()]
    assert len({each["pod"] for each in decisions if each["type"] == "Bind"}) == 1001
    log = [json.loads(line) for line in result.stderr.splitlines()]
    assert [entry["line"] for entry in log if entry["message"] == "rejected an event"] == [1011]


def test_stdio_answers_while_its_input_stays_open_and_stops_on_sigterm():
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*ROADSTEAD, "run", "--bus", "stdio"], stdin=pipe, stdout=pipe, text=True
    ) as daemon:
        assert json.loads(daemon.stdout.readline())["type"] == "Resync"
        daemon.stdin.write(lines_of([node(0), pod("web", "web")]))
        daemon.stdin.flush()
        assert json.loads(daemon.stdout.readline())["node"] == "node-0"
        daemon.send_signal(signal.SIGTERM)
        assert daemon.wait(60) == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--http", "nowhere"], "HOST:PORT"), (["--cluster", "a.b"], "cluster name")],
)
def test_bad_flags_are_bad_usage(flags, cause, no_broker):
    result = roadstead("run", "--amqp-url", no_broker, *flags)
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


def test_a_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = roadstead("run", "--bus", "stdio", "--http", f"127.0.0.1:{taken.getsockname()[1]}")
    assert result.returncode == 2
    assert "in use" in result.stderr


def test_the_demo_replays_a_missed_event():
    result = roadstead("demo")
    assert result.returncode == 0, result.stderr
    about_report = [line.split()[1] for line in result.stdout.splitlines() if "default/report" in line]
    assert about_report == ["Unschedulable", "Bind"]
    assert "5,000 were bound" in result.stdout


@pytest.mark.parametrize(
    ("document", "place"),
    [
        (pod("web", "web", "1", "1GB"), "Pod web: spec.containers[0].resources.requests.memory"),
        (node(0) | {"status": {"allocatable": {"memory": "1GB"}}}, "Node node-0: status.allocatable.memory"),
    ],
)
def test_send_names_an_invalid_value_before_it_connects(tmp_path, document, place, no_broker):
    (tmp_path / "bad.jsonl").write_text(lines_of([document]))
    result = roadstead("send", tmp_path / "bad.jsonl", "--amqp-url", no_broker)
    assert result.returncode == 2
    assert f"bad.jsonl:1: {place}: '1GB' is not a quantity" in result.stderr
