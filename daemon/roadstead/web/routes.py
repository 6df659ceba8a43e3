"""Every route but health and metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from roadstead.service.daemon import Daemon
from roadstead.service.server import Routes
from roadstead.web.access import Gate
from roadstead.web.api import Api
from roadstead.web.page import page_routes
from roadstead.web.tenants import Review
from roadstead_schemas.policy import Namespace

READINGS = (
    "status",
    "nodes",
    "node",
    "pods",
    "workloads",
    "queues",
    "migrations",
    "decisions",
    "explain",
    "usage",
)


@dataclass(frozen=True, slots=True)
class Site:
    # The address that is listened on.
    host: str
    token: str | None = None
    # `file`, `stream` or `off`.
    journal: str = "off"
    state_dir: Path | None = None
    # Where the process has an API server to ask about users' tokens.
    review: Review | None = None
    # The replica that has the answers, if another does.
    leader: Callable[[], str | None] = lambda: None


def site_routes(daemon: Daemon, site: Site) -> Routes:
    answer = Api(daemon, site.journal, site.state_dir, site.leader).answer
    routes: Routes = {
        **page_routes(),
        **{("GET", f"/api/v1/{name}"): answer for name in READINGS},
        ("POST", "/api/v1/dry-run"): answer,
    }
    gate = Gate(site.host, site.token)
    if review := site.review:
        gate = gate._replace(
            review=lambda token: review(token, list(daemon.state.engine.cluster.objects.of(Namespace)))
        )
    return {route: gate.guarded(handler) for route, handler in routes.items()}
