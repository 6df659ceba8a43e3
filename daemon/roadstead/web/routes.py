"""Every route but health and metrics. The code behind the API is loaded by the first request for it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from roadstead.service.daemon import Daemon
from roadstead.service.http import Request, Response, Routes
from roadstead.web.access import guarded
from roadstead.web.page import page_routes

if TYPE_CHECKING:
    from roadstead.web.api import Api

_READINGS = ("status", "nodes", "pods", "queues", "migrations", "decisions", "explain")


@dataclass(frozen=True, slots=True)
class Site:
    # The address that is listened on.
    host: str
    token: str | None = None
    # `file`, `stream` or `off`.
    journal: str = "off"
    state_dir: Path | None = None


def site_routes(daemon: Daemon, site: Site) -> Routes:
    @cache
    def api() -> "Api":
        from roadstead.web.api import Api

        return Api(daemon, site.journal, site.state_dir)

    async def answer(request: Request) -> Response:
        return await api().answer(request)

    routes: Routes = {
        **page_routes(),
        **{("GET", f"/api/v1/{name}"): answer for name in _READINGS},
        ("POST", "/api/v1/dry-run"): answer,
    }
    return {route: guarded(handler, site.host, site.token) for route, handler in routes.items()}
