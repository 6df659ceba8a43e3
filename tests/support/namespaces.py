"""Hosts that are network namespaces, inside a namespace that has no way out. They end with the process."""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from contextlib import contextmanager

import pytest

# Where the enclosing namespace is reached from each host. The range is set aside for documentation.
HUB = "192.0.2.1"

_ISOLATED = ["unshare", "--map-root-user", "--net"]
_CLONE_NEWNET = 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_HARDWARE = {"hub": "02:00:00:00:00:01", "host": "02:00:00:00:00:02"}
_libc = ctypes.CDLL(None, use_errno=True)


def run_isolated(module, *, needs="true"):
    """A module's output, with no network but loopback. It is skipped if the command `needs` fails there."""
    environment = os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    if not shutil.which("unshare"):
        pytest.skip("needs `unshare`")
    trial = subprocess.run([*_ISOLATED, "sh", "-c", needs], env=environment, capture_output=True, check=False)
    if trial.returncode:
        pytest.skip(f"needs unprivileged network namespaces and `{needs}`: {trial.stderr.decode().strip()}")
    command = [*_ISOLATED, sys.executable, "-m", module]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout


def start_loopback():
    assert socket.if_nameindex() == [(1, "lo")], "run it in a network namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


class Host:
    """A namespace with one veth link to the caller's own."""

    NEEDS = "ip link add name v0 type veth peer name v1 && tc qdisc add dev v0 root blackhole"

    def __init__(self, number):
        self._port, address = f"host{number}", f"192.0.2.{10 + number}"
        self._hub = _current_namespace()
        _check(_libc.unshare(_CLONE_NEWNET))
        self._own = _current_namespace()
        start_loopback()
        _enter(self._hub)
        peer = f"peer name uplink address {_HARDWARE['host']} netns /proc/{os.getpid()}/fd/{self._own}"
        _run(f"ip link add name {self._port} address {_HARDWARE['hub']} type veth {peer}")
        _connect(self._port, HUB, address, _HARDWARE["host"])
        with self.entered():
            _connect("uplink", address, HUB, _HARDWARE["hub"])

    @contextmanager
    def entered(self):
        """The sockets and processes that this thread makes meanwhile are the host's."""
        _enter(self._own)
        try:
            yield
        finally:
            _enter(self._hub)

    @contextmanager
    def cut_off(self, *, inbound=True, outbound=True):
        """Packets vanish. The link stays up, and neither end gets a reset or an error."""
        self._drop("add", inbound, outbound)
        try:
            yield
        finally:
            self._drop("delete", inbound, outbound)

    def _drop(self, verb, inbound, outbound):
        if inbound:
            _run(f"tc qdisc {verb} dev {self._port} root blackhole")
        if outbound:
            with self.entered():
                _run(f"tc qdisc {verb} dev uplink root blackhole")


def _connect(device, address, peer, peers_hardware):
    _run(f"ip address add {address} peer {peer} dev {device}")
    _run(f"ip link set {device} up")
    # Unanswered ARP would tell the sender that its peer is unreachable.
    _run(f"ip neighbour replace {peer} lladdr {peers_hardware} dev {device} nud permanent")


def _current_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _enter(namespace):
    _check(_libc.setns(namespace, _CLONE_NEWNET))


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _run(command):
    subprocess.run(command.split(), check=True)
