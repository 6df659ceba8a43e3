"""Every route but health and metrics."""

from dataclasses import dataclass
from pathlib import Path

from roadstead.service.daemon import Daemon
from roadstead.service.server import Routes
from roadstead.web.access import guarded
from roadstead.web.api import Api
from roadstead.web.page import page_routes

_READINGS = ("status", "nodes", "pods", "queues", "migrations", "decisions", "explain", "usage")


@dataclass(frozen=True, slots=True)
class Site:
    # The address that is listened on.
    host: str
    token: str | None = None
    # `file`, `stream` or `off`.
    journal: str = "off"
    state_dir: Path | None = None


def site_routes(daemon: Daemon, site: Site) -> Routes:
    answer = Api(daemon, site.journal, site.state_dir).answer
    routes: Routes = {
        **page_routes(),
        **{("GET", f"/api/v1/{name}"): answer for name in _READINGS},
        ("POST", "/api/v1/dry-run"): answer,
    }
    return {route: guarded(handler, site.host, site.token) for route, handler in routes.items()}
