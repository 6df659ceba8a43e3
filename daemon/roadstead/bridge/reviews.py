"""Asks the API server whose a token is, and in which namespaces they may list pods."""

import hashlib
import time
from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import anyio

from roadstead.bridge.api import Api
from roadstead.web.tenants import ReviewError, Tenant

# A right that is taken away lasts for this long.
_KEPT_SECONDS = 30
_MAX_KEPT = 1024
_MAX_REQUESTS = 8
_EVERY_NAMESPACE = ""


@dataclass(slots=True)
class _Review:
    at: float
    # As a SubjectAccessReview names them. None if the token is nobody's.
    subject: dict[str, Any] | None
    allowed: dict[str, bool] = field(default_factory=dict)


class Reviews:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._limit = anyio.CapacityLimiter(_MAX_REQUESTS)
        # By the token's digest, oldest first.
        self._known: OrderedDict[bytes, _Review] = OrderedDict()

    async def review(self, token: str, namespaces: Collection[str]) -> Tenant | None:
        """None if the token is nobody's. Raises ReviewError."""
        review = await self._review_of(token)
        if review.subject is None:
            return None
        await self._check(review, _EVERY_NAMESPACE)
        if review.allowed[_EVERY_NAMESPACE]:
            return Tenant(None)
        try:
            async with anyio.create_task_group() as checks:
                for namespace in set(namespaces) - review.allowed.keys():
                    checks.start_soon(self._check, review, namespace)
        except* ReviewError as errors:
            raise errors.exceptions[0] from None
        return Tenant(frozenset(name for name, is_allowed in review.allowed.items() if is_allowed))

    async def _review_of(self, token: str) -> _Review:
        known, now = self._known, time.monotonic()
        while known and (len(known) >= _MAX_KEPT or next(iter(known.values())).at + _KEPT_SECONDS < now):
            known.popitem(last=False)
        if (review := known.get(digest := hashlib.sha256(token.encode()).digest())) is None:
            status = await self._ask("authentication.k8s.io/v1/tokenreviews", {"token": token})
            user = status.get("user", {})
            subject = {"user": user.get("username")} | {
                name: user.get(name) for name in ("uid", "groups", "extra")
            }
            review = known[digest] = _Review(now, subject if status.get("authenticated") else None)
        return review

    async def _check(self, review: _Review, namespace: str) -> None:
        if namespace not in review.allowed:
            wanted = {"resourceAttributes": {"namespace": namespace, "verb": "list", "resource": "pods"}}
            status = await self._ask(
                "authorization.k8s.io/v1/subjectaccessreviews", wanted | (review.subject or {})
            )
            review.allowed[namespace] = bool(status.get("allowed"))

    async def _ask(self, collection: str, spec: dict[str, Any]) -> dict[str, Any]:
        async with self._limit:
            reply = await self._api.request("POST", f"/apis/{collection}", {"spec": spec}, is_fenced=False)
        if not reply.ok:
            raise ReviewError(reply.message)
        status: dict[str, Any] = reply.json().get("status", {})
        return status
