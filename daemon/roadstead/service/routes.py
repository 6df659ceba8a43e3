"""The routes for health and metrics."""

from collections.abc import Callable, Iterable
from http import HTTPStatus

from roadstead.readings import Reading
from roadstead.service.http import Request, Response, Routes


def health_routes(
    unready_reason: Callable[[], str | None], readings: Callable[[], Iterable[Reading]]
) -> Routes:
    async def healthz(_: Request) -> Response:
        return Response.text("ok")

    async def readyz(_: Request) -> Response:
        reason = unready_reason()
        return Response.text(reason, HTTPStatus.SERVICE_UNAVAILABLE) if reason else Response.text("ok")

    async def metrics(_: Request) -> Response:
        from roadstead.service.exposition import CONTENT_TYPE, expose  # Imported only if it is scraped.

        return Response(expose(readings()), content_type=CONTENT_TYPE)

    return {("GET", "/healthz"): healthz, ("GET", "/readyz"): readyz, ("GET", "/metrics"): metrics}
