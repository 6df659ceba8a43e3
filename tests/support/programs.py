"""Finds the server programs that tests run, and watches over their processes."""

import atexit
import fcntl
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

SERVERS = Path(__file__).parents[2] / ".servers"

_held_ports = ExitStack()
atexit.register(_held_ports.close)


def find_program(name, *packages):
    """The program from PATH, or else from these conda-forge packages, installed once under .servers/.

    Without it the test is skipped, unless CI is true.
    """
    if found := shutil.which(name):
        return Path(found)
    prefix = SERVERS / "+".join(package.partition("=")[0] for package in packages)
    installed = prefix / "installed"
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer and not installed.exists():
        SERVERS.mkdir(exist_ok=True)
        with (SERVERS / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not installed.exists():
                _install(installer, prefix, packages)
                installed.touch()
    if not installed.exists():
        give_up(f"needs {name} on PATH, or micromamba, mamba or conda to install it from conda-forge")
    return prefix / "bin" / name


def _install(installer, prefix, packages):
    shutil.rmtree(prefix, ignore_errors=True)
    command = [installer, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge"]
    result = subprocess.run([*command, *packages], capture_output=True, text=True, check=False)
    if result.returncode:
        give_up(f"could not install {' '.join(packages)}: {(result.stderr or result.stdout).strip()[-300:]}")


def give_up(reason):
    (pytest.fail if os.environ.get("CI", "").lower() in ("true", "1") else pytest.skip)(reason)


def reserved_port():
    """A loopback port that refuses connections until a server is told to listen on it.

    It stays bound, so that the kernel hands it to nobody else while a slow server starts or restarts.
    """
    holder = _held_ports.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, what, seconds=120):
    """Returns the condition's first true value. `what` may be a function, to describe the latest state."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {seconds} s, still waiting for {what() if callable(what) else what}")
        time.sleep(0.05)
    return value


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_rss_mib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
