import os
import re
import shutil
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from roadstead.testing import node, pod
from tests.support.programs import reserved_port, wait_until

UNITS = sorted((Path(__file__).parents[2] / "deploy/systemd").glob("*.service"))
WATCHDOG_SECONDS = 0.4

HANGING_PLUGIN = """
import time
from pathlib import Path

from roadstead.plugins import Filter


class Hangs(Filter):
    def filter_node(self, pod, node):
        if pod.name == "cursed":
            Path(__file__).with_name("hanging").touch()
            time.sleep(600)
"""


@pytest.fixture(scope="module")
def analyze():
    if not shutil.which("systemd-analyze"):
        pytest.skip("needs systemd-analyze, from the package systemd")
    return lambda *arguments: subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.name)
def test_the_unit_verifies_and_is_hardened(analyze, unit, tmp_path):
    # `verify` wants the program to exist, so it is given the one that is installed here.
    installed = tmp_path / unit.name
    installed.write_text(unit.read_text().replace("/opt/roadstead/bin", str(Path(sys.executable).parent)))
    verified = analyze("verify", installed)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr
    rating = re.search(
        r"exposure level for .*?: ([\d.]+)", analyze("security", "--offline=true", unit).stdout
    )
    assert float(rating[1]) <= 2.0


class Systemd:
    """The far end of the notification socket."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))
        self.environment = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": str(int(WATCHDOG_SECONDS * 1e6))}
        self.heard = []

    def hear(self, seconds):
        self.socket.settimeout(seconds)
        try:
            lines = self.socket.recv(4096).decode().splitlines()
        except (TimeoutError, BlockingIOError):
            return []
        self.heard += lines
        return lines

    def drain(self):
        while self.hear(0):
            pass

    def await_line(self, line, times=1):
        wanted = self.heard.count(line) + times
        wait_until(lambda: self.hear(1) is not None and self.heard.count(line) >= wanted, line, 60)


@pytest.fixture
def systemd(request):
    # A socket's path is limited to about 100 bytes, which pytest's own folders can exceed.
    address = f"{getattr(request, 'param', '@')}roadstead-{uuid.uuid4().hex}"
    systemd = Systemd(address)
    yield systemd
    systemd.socket.close()
    if address.startswith("/"):
        Path(address).unlink()


@pytest.mark.parametrize("systemd", ["/tmp/"], indirect=True)
def test_ready_follows_recovery_then_come_pings_and_stopping(systemd, make_daemon, peer):
    daemon = make_daemon(environment=systemd.environment).start()
    peer.send(node("n"), pod("p"))
    peer.wait_for(type="Bind")
    daemon.kill()
    systemd.drain()
    systemd.heard.clear()

    daemon.launch()
    systemd.await_line("READY=1")
    assert systemd.heard[0].startswith("EXTEND_TIMEOUT_USEC=")
    assert daemon.metric("roadstead_unconfirmed_binds") == 1
    systemd.await_line("WATCHDOG=1", times=3)
    systemd.drain()
    assert daemon.stop() == 0
    systemd.drain()
    assert "STOPPING=1" in systemd.heard


def test_pings_stop_when_a_plugin_hangs(systemd, make_daemon, peer, tmp_path):
    (tmp_path / "hangs.py").write_text(HANGING_PLUGIN)
    (tmp_path / "config.yaml").write_text("profiles: [{plugins: [{name: 'hangs:Hangs'}]}]")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = systemd.environment | {"PYTHONPATH": path}
    make_daemon("--config", tmp_path / "config.yaml", environment=environment).start()
    peer.send(node("n"), pod("fine"))
    peer.wait_for(type="Bind")
    systemd.drain()
    systemd.await_line("WATCHDOG=1", times=3)

    peer.send(pod("cursed"))
    wait_until((tmp_path / "hanging").exists, "the plugin to hang")
    systemd.drain()
    assert systemd.hear(5 * WATCHDOG_SECONDS) == []


def test_a_broker_that_is_down_fails_readiness_but_neither_the_start_nor_the_watchdog(systemd, make_daemon):
    daemon = make_daemon(url=f"amqp://127.0.0.1:{reserved_port()}/", environment=systemd.environment).launch()
    systemd.await_line("READY=1")
    systemd.await_line("WATCHDOG=1", times=10)
    assert (daemon.get("/healthz")[0], daemon.get("/readyz")[0]) == (200, 503)


def test_a_standby_counts_as_started_and_keeps_pinging(systemd, make_daemon):
    leader = make_daemon("--journal", "stream").start()
    leader.wait_for_metric("roadstead_leader", 1)
    standby = make_daemon("--journal", "stream", environment=systemd.environment).launch()
    systemd.await_line("READY=1")
    standby.wait_until_ready()
    systemd.drain()
    systemd.await_line("WATCHDOG=1", times=5)
    assert standby.metric("roadstead_leader") == 0


def test_a_bad_configuration_exits_with_the_status_that_prevents_a_restart(systemd, make_daemon, tmp_path):
    (tmp_path / "config.yaml").write_text("qeueu: {}")
    daemon = make_daemon("--config", tmp_path / "config.yaml", environment=systemd.environment).launch()
    status = daemon.process.wait(60)
    assert all(f"\nRestartPreventExitStatus={status}\n" in unit.read_text() for unit in UNITS)
    assert systemd.hear(0) == []
