import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from roadstead.testing import node, pod
from tests.support.programs import find_program, reserved_port, wait_until

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "deploy/container/Dockerfile"
NOBODY = 65532


def instructions():
    text = DOCKERFILE.read_text().replace("\\\n", " ")
    return [line.split(None, 1) for line in text.splitlines() if line and not line.startswith("#")]


def test_the_compose_file_is_valid_and_publishes_on_loopback_only():
    compose = find_program("docker-compose", "docker-compose")
    command = [compose, "-f", ROOT / "deploy/compose/compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]
    build = services["roadstead"]["build"]
    assert Path(build["context"], build["dockerfile"]) == DOCKERFILE
    assert "ROADSTEAD_HTTP_TOKEN" in services["roadstead"]["environment"], "the page would be refused"
    published = {(port["host_ip"], port["published"]) for each in services.values() for port in each["ports"]}
    assert published == {("127.0.0.1", "5672"), ("127.0.0.1", "9470")}


class Image:
    """The Dockerfile's steps, carried out with its absolute paths moved under one folder."""

    def __init__(self, root):
        self.root, self.environment, self.settings = root, {}, {}
        for word, rest in instructions():
            if word == "COPY" and not rest.startswith("--from"):
                self._copy(*rest.split())
            elif word == "RUN":
                command = (
                    self.moved(rest) if os.geteuid() == 0 else re.sub(r"-[og] \d+", "", self.moved(rest))
                )
                subprocess.run(command, shell=True, check=True, cwd=root)
            elif word == "ENV":
                self.environment |= dict([self.moved(rest).split("=", 1)])
            else:
                self.settings[word] = self.moved(rest)

    def moved(self, text):
        return re.sub(r"/(src|opt/roadstead|var/lib/roadstead)\b", rf"{self.root}\g<0>", text)

    def _copy(self, *paths):
        *sources, target = paths
        for source in sources:
            copy = Path(self.moved(target), Path(source).name if target.endswith("/") else "")
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, copy)

    def start(self, command, **environment):
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        return subprocess.Popen(command, env=self.environment | environment, cwd="/", **user)


@pytest.fixture
def image(monkeypatch):
    # The unprivileged user must be able to reach both the folder and the interpreter.
    monkeypatch.setenv("PATH", f"/usr/local/bin:/usr/bin:/bin:{os.environ['PATH']}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Image(folder)


@pytest.mark.slow
def test_the_images_steps_give_a_daemon_that_runs_unprivileged_and_stops_cleanly(
    image, broker, cluster, peer
):
    assert image.settings["USER"] == f"{NOBODY}:{NOBODY}"
    shutil.rmtree(image.moved("/src"))
    flags = {"ROADSTEAD_AMQP_URL": broker.url, "ROADSTEAD_CLUSTER": cluster}
    flags["ROADSTEAD_HTTP"] = f"127.0.0.1:{reserved_port()}"
    check = json.loads(image.settings["HEALTHCHECK"].partition("CMD ")[2])

    def is_healthy():
        return image.start(check, **flags).wait() == 0

    assert not is_healthy()
    entry_point = json.loads(image.settings["ENTRYPOINT"])
    assert image.start([*entry_point, "declare"], **flags).wait() == 0
    daemon = image.start(entry_point + json.loads(image.settings["CMD"]), **flags)
    try:
        wait_until(is_healthy, "the health check")
        peer.send(node("n"), pod("p"))
        peer.wait_for(type="Bind")
        daemon.send_signal(getattr(signal, image.settings["STOPSIGNAL"]))
        assert daemon.wait(60) == 0
    finally:
        daemon.kill()
    assert image.start([*entry_point, "verify", image.settings["VOLUME"]]).wait() == 0
    assert image.start([*entry_point, "bridge", "--help"]).wait() == 0
