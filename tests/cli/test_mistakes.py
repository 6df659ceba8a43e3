"""A newcomer's slip is answered with the flag or file at fault, and with what to do."""

import logging
import shutil
import socket
from pathlib import Path

import pytest

from roadstead import __version__
from roadstead.cli.program import program
from tests.support.programs import reserved_port

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """In this process. {closed} is an address that refuses connections, and {taken} one that is in use."""
    monkeypatch.chdir(tmp_path)
    # The daemon's command sets up logging, which must not outlast the test.
    monkeypatch.setattr(logging.root, "handlers", [])
    shutil.copy(EXAMPLES / "small-cluster.yaml", "cluster.yaml")
    Path("config.yaml").write_text("queue: {}\n")
    level = logging.getLogger("roadstead").level

    def run(line):
        words = line.format(**addresses).split()
        with pytest.raises(SystemExit) as ended:
            program()(words, prog_name="roadstead")
        return ended.value.code, "".join(capsys.readouterr())

    with socket.create_server(("127.0.0.1", 0)) as taken:
        addresses = {"closed": f"127.0.0.1:{reserved_port()}", "taken": f"127.0.0.1:{taken.getsockname()[1]}"}
        yield run
    logging.getLogger("roadstead").setLevel(level)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("--version", 0, f"roadstead {__version__}\n"),
        ("replay -h", 0, "in virtual time"),
        ("replay cluster.yaml --until tomorrow", 2, "error: --until: 'tomorrow' is neither"),
        ("replay cluster.yaml --since today", 2, "error: --since: 'today' is neither"),
        ("replay cluster.yaml --cycle-time soon", 2, "error: --cycle-time: 'soon' is not"),
        ("replay cluster.yaml --against binpak", 2, "error: --against: this is no file, and there is no"),
        ("replay --config cluster.yaml config.yaml", 2, "manifests are not a configuration"),
        ("replay cluster.yaml --config config.yaml --export config.yaml", 2, "would be overwritten"),
        ("replay cluster.yaml --against config.yaml --against config.yaml", 2, "one file of each kind"),
        *(
            (f"{command} --config config.yaml --config config.yaml", 2, "one file of each kind")
            for command in ("replay cluster.yaml", "explain report cluster.yaml", "run --bus stdio", "bridge")
        ),
        ("explain cluster.yaml default/report", 2, "cluster.yaml is a file, and the pod comes first"),
        ("explain cluster.yaml --http {closed}", 2, "cluster.yaml is a file, and the pod comes first"),
        ("explain report --policy gpu --http {closed}", 1, "warning: a daemon answers under its own"),
        ("status --http {closed}", 1, ": Connection refused; --http names another"),
        ("watch -o json --amqp-url amqp://{closed}/", 1, "error: cannot connect to RabbitMQ at amqp://127"),
        ("run --bus stdio --state-dir config.yaml", 2, "--state-dir config.yaml: is a file"),
        ("run --bus stdio --log-level ERROR --http {taken}", 2, "in use, perhaps by another daemon"),
    ],
)
def test_the_answer_says_what_is_wrong(run, line, status, message):
    code, output = run(line)
    assert message in output
    assert code == status


def test_the_variable_parts_files_at_colons_only(run, monkeypatch):
    Path("kube scheduler.yaml").write_text("kind: KubeSchedulerConfiguration\nparallelism: 4\n")
    monkeypatch.setenv("ROADSTEAD_CONFIG", "config.yaml:kube scheduler.yaml")
    code, output = run("replay cluster.yaml")
    assert (code, "kube scheduler.yaml:2: parallelism" in output) == (0, True)


def test_a_pod_may_have_the_name_of_a_file(run):
    Path("report").touch()
    assert run("explain report cluster.yaml")[0] == 0
