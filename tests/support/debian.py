"""Programs that conda-forge lacks, from Debian's packages."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import SERVERS, give_up


def unpacked_program(name, package):
    """From PATH, or else unpacked under .servers/. Installing the package would start its service."""
    if found := shutil.which(name):
        return Path(found)
    folder = SERVERS / f"debian-{package}"
    with _apt():
        if shutil.which("apt-get") and not (folder / "usr/bin" / name).exists():
            folder.mkdir(exist_ok=True)
            _get("download", package, cwd=folder)
            for archive in folder.glob("*.deb"):
                subprocess.run(["dpkg", "--extract", archive, folder], check=True)
    if not (folder / "usr/bin" / name).exists():
        give_up(f"needs {name} on PATH; Debian has it in the package {package}")
    return folder / "usr/bin" / name


def installed_program(name, *packages):
    """From PATH. It is installed only in CI, as root, since that changes the machine."""
    with _apt():
        if not shutil.which(name) and os.environ.get("CI") and os.geteuid() == 0 and shutil.which("apt-get"):
            _get("install", "-y", "--no-install-recommends", *packages)
    if not shutil.which(name):
        give_up(f"needs {name} on PATH; Debian has it in: {' '.join(packages)}")
    return Path(shutil.which(name))


@contextmanager
def _apt():
    SERVERS.mkdir(exist_ok=True)
    with (SERVERS / "apt-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _get(*arguments, cwd=None):
    def succeeds(*words):
        return not subprocess.run(["apt-get", "-qq", *words], cwd=cwd, capture_output=True).returncode

    if not succeeds(*arguments):
        succeeds("update")
        succeeds(*arguments)
