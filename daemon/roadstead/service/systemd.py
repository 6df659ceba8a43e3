"""Tells systemd of start-up, liveness and stopping, over its notification socket."""

import os
import socket
import time

from roadstead.service import logs
from roadstead.service.hooks import Hooks

# Each sign of progress in recovery buys this long, which must cover loading the largest snapshot.
_START_EXTENSION_SECONDS = 300
_START_REPORT_SECONDS = 1


def supervisor_hooks() -> Hooks:
    address = os.environ.pop("NOTIFY_SOCKET", "")
    if not address.startswith(("/", "@")):
        return Hooks()
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    watched = microseconds.isdecimal() and os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(
        os.getpid()
    )
    return SystemdHooks(address, int(microseconds) / 1e6 if watched else 0)


class SystemdHooks(Hooks):
    def __init__(self, address: str, watchdog_seconds: float) -> None:
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self.pulse_seconds = watchdog_seconds / 4 or None
        self._next_extension = self._next_ping = 0.0
        self._is_failing = False

    def starting(self) -> None:
        if time.monotonic() >= self._next_extension:
            self._next_extension = time.monotonic() + _START_REPORT_SECONDS
            self._send(f"EXTEND_TIMEOUT_USEC={_START_EXTENSION_SECONDS * 10**6}", "STATUS=Recovering")

    def ready(self) -> None:
        self._send("READY=1", "STATUS=Started")

    def alive(self) -> None:
        # It is called for every cycle, which may be thousands of times a second.
        if self.pulse_seconds and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self.pulse_seconds / 2
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1", "STATUS=Draining")

    def _send(self, *lines: str) -> None:
        try:
            self._socket.sendto("\n".join(lines).encode(), self._address)
        except OSError as error:
            if not self._is_failing:
                logs.warning("cannot notify systemd", reason=str(error))
            self._is_failing = True
        else:
            self._is_failing = False
