"""Elects one replica with a Lease, as Kubernetes' own controllers do.

No clock is compared with another's. A candidate takes the Lease once it has seen it unchanged for its
duration, and the holder stops writing well before that, counting from when it asked for its last renewal.
"""

import socket
import time
import uuid
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import anyio

from roadstead.bridge.api import Api, Reply, path_to
from roadstead.service import logs

_ROOT = "/apis/coordination.k8s.io/v1"
# Of the duration: how long a renewal allows writes, and how often the Lease is renewed or looked at.
_TERM, _PERIOD = 2 / 3, 2 / 15


class LeaseLostError(Exception):
    pass


class Election:
    def __init__(self, api: Api, key: str, seconds: int) -> None:
        self._api, self._key, self._seconds = api, key, seconds
        self._path = path_to("leases", key, root=_ROOT)
        self._identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._lease: dict[str, Any] = {}
        # On the monotonic clock: when the Lease was first seen as it now is, and when our term ends.
        self._seen_at = self._term_ends_at = 0.0
        self.trouble: str | None = f"asking for the Lease {key}"

    @property
    def holder(self) -> str:
        return str(self._lease.get("spec", {}).get("holderIdentity") or "")

    @property
    def _is_ours(self) -> bool:
        return self.holder == self._identity

    def is_held(self) -> bool:
        return time.monotonic() < self._term_ends_at

    async def win(self) -> None:
        while True:
            if await self._try_within(self._seconds * _TERM):
                break
            await anyio.sleep(self._seconds * _PERIOD)
        logs.info("leading", lease=self._key, identity=self._identity)

    async def keep(self) -> None:
        """Raises LeaseLostError. A term that has lapsed is over, as another may have led meanwhile."""
        pause = period = self._seconds * _PERIOD
        while self.is_held():
            await anyio.sleep(min(pause, self._term_ends_at - time.monotonic()))
            if self.is_held():
                # A connection that was silently dropped must leave time for a try on another.
                limit = min(self._seconds * _TERM / 2, self._term_ends_at - time.monotonic())
                pause = period if await self._try_within(limit) else period / 2
        raise LeaseLostError(f"lost the Lease {self._key}" + f": {self.trouble}" * bool(self.trouble))

    async def resign(self) -> None:
        """So that a successor need not wait. Nothing may be on the wire."""
        if self.is_held():
            self._term_ends_at = 0
            with anyio.move_on_after(self._seconds * _PERIOD, shield=True):
                # A renewal that was cut short may have changed the version.
                if self._take_note(await self._api.request("GET", self._path)) and self._is_ours:
                    await self._write({"holderIdentity": ""})

    async def _try_within(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            return await self._try()
        self.trouble = f"cannot use the Lease {self._key}: no answer"
        return False

    async def _try(self) -> bool:
        reply = await self._api.request("GET", self._path)
        if reply.status == HTTPStatus.NOT_FOUND and not self._lease.get("spec"):
            self._lease = {}
        elif reply.status == HTTPStatus.NOT_FOUND:
            # It was deleted, and its holder may not know yet.
            self._lease["metadata"] = {}
        elif not self._take_note(reply):
            return False
        spec, asked_at = self._lease.get("spec", {}), time.monotonic()
        is_ours = self._is_ours
        if self.holder and not is_ours:
            self._term_ends_at = 0
            if asked_at < self._seen_at + spec.get("leaseDurationSeconds", self._seconds):
                return False
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        change = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if not is_ours:
            change |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        was_held = self.is_held()
        if not self._take_note(await self._write(change)) or (was_held and not self.is_held()):
            return False
        self._term_ends_at = asked_at + self._seconds * _TERM
        return self.is_held()

    async def _write(self, change: dict[str, Any]) -> Reply:
        """The version that was read guards it."""
        namespace, _, name = self._key.partition("/")
        metadata = self._lease.get("metadata")
        lease = {"metadata": metadata or {"name": name}, "spec": self._lease.get("spec", {}) | change}
        path = self._path if metadata else path_to("leases", f"{namespace}/", root=_ROOT)
        return await self._api.request("PUT" if metadata else "POST", path, lease, is_fenced=False)

    def _take_note(self, reply: Reply) -> bool:
        if reply.ok:
            lease, self.trouble = reply.json(), None
            if lease.get("spec") != self._lease.get("spec"):
                self._seen_at = time.monotonic()
            self._lease = lease
        elif reply.status != HTTPStatus.CONFLICT:
            if self.trouble != (trouble := f"cannot use the Lease {self._key}: {reply.message}"):
                logs.warning("cannot use the Lease; trying again", lease=self._key, reason=reply.message)
            self.trouble = trouble
        return reply.ok
