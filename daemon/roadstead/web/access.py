"""Who may ask. See "Access" in docs/api.md."""

import base64
import hmac
from http import HTTPStatus
from ipaddress import ip_address
from urllib.parse import urlsplit

import msgspec
from aiohttp.typedefs import Handler
from aiohttp.web import Request, Response, StreamResponse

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


def guarded(handler: Handler, host: str, token: str | None) -> Handler:
    """`host` is the address that the daemon listens on."""

    async def handle(request: Request) -> StreamResponse:
        objection = _objection(request, host, token)
        return await handler(request) if objection is None else objection

    return handle


def _objection(request: Request, host: str, token: str | None) -> Response | None:
    headers = request.headers
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign and (request.method, headers.get("sec-fetch-dest")) != ("GET", "document"):
        return refusal("another site's page may not ask", HTTPStatus.FORBIDDEN)
    if token is not None:
        if hmac.compare_digest(_offered(headers.get("authorization", "")), token.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="Roadstead", charset="UTF-8"'}
        return refusal("this needs the daemon's token", HTTPStatus.UNAUTHORIZED, **challenge)
    if not is_loopback(host):
        why = "the daemon listens beyond loopback, so it answers only if started with --http-token-file"
        return refusal(why, HTTPStatus.FORBIDDEN)
    if not is_loopback(_host_of(headers.get("host", ""))):
        # A page whose name has been pointed at this machine would otherwise be its own origin.
        return refusal("without a token, Host must be localhost or a loopback address", HTTPStatus.FORBIDDEN)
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
