"""Who may ask. See "Access" in docs/api.md."""

import base64
import hmac
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from aiohttp.typedefs import Handler
from aiohttp.web import Request, RequestKey, Response, StreamResponse

from roadstead.web.tenants import EVERYONE, ReviewError, Tenant

TENANT = RequestKey("tenant", Tenant)
JSON_HEADERS = {"Cache-Control": "no-store"}


def as_json(value: object, status: int = HTTPStatus.OK, **headers: str) -> Response:
    body = msgspec.json.encode(value)
    return Response(body=body, status=status, content_type="application/json", headers=JSON_HEADERS | headers)


def refusal(message: str, status: int, **headers: str) -> Response:
    return as_json({"error": message}, status, **headers)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Gate(NamedTuple):
    # The address that the daemon listens on.
    host: str
    token: str | None
    # For any other token. Raises ReviewError.
    review: Callable[[str], Awaitable[Tenant | None]] | None = None

    def guarded(self, handler: Handler) -> Handler:
        async def handle(request: Request) -> StreamResponse:
            if isinstance(caller := await self._caller(request), Response):
                return caller
            request[TENANT] = caller
            return await handler(request)

        return handle

    async def _caller(self, request: Request) -> Tenant | Response:
        headers = request.headers
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign and (request.method, headers.get("sec-fetch-dest")) != ("GET", "document"):
            return refusal("another site's page may not ask", HTTPStatus.FORBIDDEN)
        offered = _offered(headers.get("authorization", ""))
        if self.token is not None and hmac.compare_digest(offered, self.token.encode()):
            return EVERYONE
        if self.review and offered:
            try:
                return await self.review(offered.decode(errors="replace")) or self._challenge()
            except ReviewError as error:
                return refusal(f"the token cannot be reviewed: {error}", HTTPStatus.SERVICE_UNAVAILABLE)
        if self.token is not None or (self.review and not is_loopback(self.host)):
            return self._challenge()
        objection = self._objection_without_token(request)
        return EVERYONE if objection is None else objection

    def _challenge(self) -> Response:
        wanted = "your token for the cluster, or the daemon's" if self.review else "the daemon's token"
        challenge = {"WWW-Authenticate": 'Basic realm="Roadstead", charset="UTF-8"'}
        return refusal(f"this needs {wanted}", HTTPStatus.UNAUTHORIZED, **challenge)

    def _objection_without_token(self, request: Request) -> Response | None:
        if not is_loopback(self.host):
            why = "the daemon listens beyond loopback, so it answers only if started with --http-token-file"
            return refusal(why, HTTPStatus.FORBIDDEN)
        if not is_loopback(_host_of(request.headers.get("host", ""))):
            # A page whose name has been pointed at this machine would otherwise be its own origin.
            return refusal(
                "without a token, Host must be localhost or a loopback address", HTTPStatus.FORBIDDEN
            )
        return None


def _offered(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
    return credentials.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""


def _host_of(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
