"""Notices Kueue's own controller, and has the daemon hold admissions for as long as that runs.

Two signs count, since each has a gap. Its leader Lease is renewed wherever it runs, but not between two
restarts or with leader election off. Its Deployment covers those, unless it is labelled otherwise. Any
tenant could make either, so they count only in a namespace that an administrator has given to Kueue.

The bridge judges the Lease, not the daemon, to which a bridge that is away would look like a Kueue that
has stopped.
"""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import urlencode

import anyio

from roadstead.bridge.api import Api
from roadstead.bridge.listing import Sink
from roadstead.bridge.pod_status import Document
from roadstead.service import logs
from roadstead.wire import Input
from roadstead_schemas.events import Added
from roadstead_schemas.kueue import AdmissionHold, ClusterQueue, LocalQueue, Workload
from roadstead_schemas.meta import ObjectMeta

_LEASES = "/apis/coordination.k8s.io/v1/leases?" + urlencode(
    {"fieldSelector": "metadata.name=c1f6bfd2.kueue.x-k8s.io"}
)
_DEPLOYMENTS = "/apis/apps/v1/deployments?" + urlencode(
    {"labelSelector": "app.kubernetes.io/name=kueue,control-plane=controller-manager"}
)
_ROLE_BINDINGS = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
_DEFAULT_NAMESPACE = "kueue-system"
_QUEUED = (ClusterQueue, LocalQueue, Workload)
_POLL_SECONDS = 2
# A standby replica of Kueue's takes a free Lease within this time.
_TAKEOVER_SECONDS = 5
# Kueue's clock is trusted only to tell, at first sight, that a Lease was left long ago.
_MAX_CLOCK_SKEW = timedelta(minutes=5)
# Less than a relist waits for the ClusterQueues.
_FIRST_LOOK_SECONDS = 2
_UNKNOWN = "it is not known whether Kueue's controller is running"


class _UnlistedError(Exception):
    def __init__(self, collection: str, status: int) -> None:
        self.collection, self.status = collection, status


class KueueController:
    """`on_stop` must bring a relist, which drops the hold and has withheld admissions issued again."""

    def __init__(self, api: Api, sink: Sink, on_stop: Callable[[str], None]) -> None:
        self._api = api
        self._sink = sink
        self._on_stop = on_stop
        # A cluster without queues is never asked.
        self._has_queues = asyncio.Event()
        self._has_looked = asyncio.Event()
        # By namespace, the Lease's renewTime and when that was first seen.
        self._renewals: dict[str, tuple[str, float]] = {}
        # Why nothing may be admitted, if so.
        self.hold: str | None = None

    async def with_hold(self, events: list[Input]) -> list[Input]:
        """The hold goes ahead of the queues, so that the daemon never has them without it."""
        if not any(isinstance(event, Added) and isinstance(event.object, _QUEUED) for event in events):
            return events
        self._has_queues.set()
        with anyio.move_on_after(_FIRST_LOOK_SECONDS):
            await self._has_looked.wait()
        if not self._has_looked.is_set():
            self.hold = _UNKNOWN
        return [_announcement(self.hold), *events] if self.hold else events

    async def run(self) -> None:
        await self._has_queues.wait()
        while True:
            hold = await self._look()
            before, self.hold = self.hold, hold
            self._has_looked.set()
            if hold and hold != before:
                logs.info("built-in quota is to admit nothing", reason=hold)
                await self._sink([_announcement(hold)])
            elif before and not hold:
                self._on_stop("Kueue's controller is not running")
            await anyio.sleep(_POLL_SECONDS)

    async def _look(self) -> str | None:
        try:
            sign = await self._find_sign()
        except _UnlistedError as error:
            # Kueue cannot renew its Lease while the server is down, so that time does not count.
            self._renewals.clear()
            if error.status == HTTPStatus.FORBIDDEN:
                return f"{_UNKNOWN}: the bridge may not list {error.collection}"
            return self.hold if self._has_looked.is_set() else _UNKNOWN
        return sign and f"Kueue's controller is running ({sign})"

    async def _find_sign(self) -> str | None:
        leases, deployments = await self._list(_LEASES), await self._list(_DEPLOYMENTS)
        signs = {
            lease["metadata"]["namespace"]: "its Lease is being renewed"
            for lease in leases
            if self._is_renewed(lease)
        }
        signs |= {
            deployment["metadata"]["namespace"]: "its Deployment is not scaled to zero"
            for deployment in deployments
            if deployment["spec"].get("replicas") or deployment["status"].get("replicas")
        }
        namespaces = {_DEFAULT_NAMESPACE}
        if signs and _DEFAULT_NAMESPACE not in signs:
            namespaces = _kueues_namespaces(await self._list(_ROLE_BINDINGS))
        return next((f"in {name}, {signs[name]}" for name in sorted(signs.keys() & namespaces)), None)

    async def _list(self, path: str) -> list[Document]:
        reply = await self._api.request("GET", path)
        if not reply.ok:
            raise _UnlistedError(path.partition("?")[0].rpartition("/")[2], reply.status)
        return reply.json().get("items") or []

    def _is_renewed(self, lease: Document) -> bool:
        namespace, spec = lease["metadata"]["namespace"], lease.get("spec", {})
        renewal, seconds = spec.get("renewTime", ""), spec.get("leaseDurationSeconds", 0) + _TAKEOVER_SECONDS
        known, seen_at = self._renewals.get(namespace, (None, 0.0))
        if renewal != known:
            is_left = known is None and not self.hold and _is_abandoned(spec)
            seen_at = time.monotonic() - seconds * is_left
            self._renewals[namespace] = renewal, seen_at
        return bool(time.monotonic() < seen_at + seconds)


def _is_abandoned(spec: Document) -> bool:
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return True
    # Compared as text, which works for any year.
    lapse = _MAX_CLOCK_SKEW + timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return bool(spec["renewTime"] < f"{datetime.now(UTC) - lapse:%Y-%m-%dT%H:%M:%S}")


def _kueues_namespaces(bindings: list[Document]) -> set[str]:
    """Its manifests and its chart both bind a role named like `kueue-manager-role`."""
    return {
        subject.get("namespace", "")
        for binding in bindings
        if (role := binding["roleRef"]["name"]).endswith("manager-role")
        and "kueue" in role + binding["metadata"].get("labels", {}).get("helm.sh/chart", "")
        for subject in binding.get("subjects", ())
    }


def _announcement(reason: str) -> Added:
    return Added(object=AdmissionHold(metadata=ObjectMeta(name="kueue-controller"), reason=reason))
