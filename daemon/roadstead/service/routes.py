"""The routes for health and metrics."""

from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus

from aiohttp.web import Request, Response
from anyio.lowlevel import checkpoint

from roadstead.samples import Sample
from roadstead.service.exposition import CONTENT_TYPE, expose
from roadstead.service.server import Routes


def health_routes(
    unready_reason: Callable[[], str | None],
    samples: Callable[[], Iterable[Sample]],
    readable: Callable[[], Awaitable[None]] = checkpoint,
) -> Routes:
    async def healthz(_: Request) -> Response:
        return Response(text="ok\n")

    async def readyz(_: Request) -> Response:
        reason = unready_reason()
        status = HTTPStatus.SERVICE_UNAVAILABLE if reason else HTTPStatus.OK
        return Response(text=f"{reason or 'ok'}\n", status=status)

    async def metrics(_: Request) -> Response:
        await readable()
        return Response(body=expose(samples()), headers={"Content-Type": CONTENT_TYPE})

    return {("GET", "/healthz"): healthz, ("GET", "/readyz"): readyz, ("GET", "/metrics"): metrics}
