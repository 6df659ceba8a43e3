"""Ctrl-C, a closed pipe and a full disk end a command quietly, whatever it is doing."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from roadstead.testing import node
from tests.support.daemons import ROADSTEAD

CLUSTER = Path(__file__).parents[2] / "examples/node-arrives.yaml"


def ending(arguments, stdout):
    # Buffered, as for users, so that some output is still unwritten at exit.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    done = subprocess.run(
        [*ROADSTEAD, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment
    )
    return done.returncode, done.stderr


def test_a_closed_pipe_ends_even_a_command_with_many_tasks():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert ending(["demo"], pipe) == (1, "")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("flags", [[], ["--output", "json"], ["--export", "-"]])
def test_a_full_disk_is_named(flags):
    with Path("/dev/full").open("w") as full:
        outcome = ending(["replay", CLUSTER, *flags], full)
    assert outcome == (1, "error: cannot write the output: No space left on device\n")


def test_ctrl_c_during_the_imports_prints_nothing():
    program = """
import signal, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "typer" and signal.raise_signal(2))
from roadstead.cli import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


def test_ctrl_c_ends_a_send_that_waits_for_its_pipe(broker, cluster, peer):
    subprocess.run([*ROADSTEAD, "declare", "--amqp-url", broker.url, "--cluster", cluster], check=True)
    command = [*ROADSTEAD, "send", "-", "--amqp-url", broker.url, "--cluster", cluster]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as send:
        print(json.dumps(node("a")), file=send.stdin, flush=True)
        peer.wait_for("events", type="ADDED")
        send.send_signal(signal.SIGINT)
        assert (send.wait(60), send.stderr.read()) == (130, "")
