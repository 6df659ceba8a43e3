"""Turns requests into questions, and their answers into JSON. See docs/api.md."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from http import HTTPStatus
from pathlib import Path

from aiohttp.web import Request, Response
from msgspec.structs import replace

from roadstead import __version__
from roadstead.explain import listings
from roadstead.explain.answers import Journal, NotFoundError, Status
from roadstead.explain.domains import level_rows
from roadstead.explain.dry_run import dry_run
from roadstead.explain.listing_answers import NodeDetails
from roadstead.explain.node import node_details
from roadstead.explain.pods import explain_pod
from roadstead.explain.usage import parse_day, usage_table
from roadstead.explain.workloads import Wanted, WorkloadListing
from roadstead.journal.reading import FOLDER
from roadstead.queueing.pausable import Pausable, slices
from roadstead.service.daemon import Daemon
from roadstead.web.access import TENANT, as_json, refusal
from roadstead.web.kept import Kept
from roadstead.web.pacing import BusyError, Pacer
from roadstead.web.tenants import Tenant
from roadstead.wire import InvalidFieldError, Unreadable, decode_body
from roadstead.wire.errors import quoted
from roadstead.wire.jobs import JobKinds
from roadstead.wire.text import encodable
from roadstead.wire.times import time_at
from roadstead_schemas.events import Added, Modified
from roadstead_schemas.meta import Object

_MAX_ITEMS, _MAX_NODES, _MAX_RESOURCES = 1000, 10_000, 8
_MAX_NUMBER = 10**18 - 1
_POD_STATES, _WORK_STATES = ("waiting", "bound", "evicted"), ("waiting", "running")
# Their answers name no pod or workload.
_NAMELESS = ("status", "nodes", "queues")


class _ForbiddenError(Exception):
    pass


class Api:
    def __init__(
        self, daemon: Daemon, journal: str, state_dir: Path | None, leader: Callable[[], str | None]
    ) -> None:
        self._daemon, self._leader = daemon, leader
        self._journal, self._state_dir = journal, state_dir
        self._pacer = Pacer(readable=daemon.between_steps)
        self._listings = Kept[WorkloadListing]()

    async def answer(self, request: Request) -> Response:
        route, body = request.path.rpartition("/")[2], await request.read()
        query = {name: encodable(value) for name, value in request.query.items() if value}
        if (leader := self._leader()) is not None:
            return refusal(
                f"this replica stands by, and {leader or 'none'} leads", HTTPStatus.SERVICE_UNAVAILABLE
            )
        # A daemon that loads its journal, or led a stream and lost its broker, would show an empty cluster.
        if route != "status" and not self._daemon.state.engine.view.epoch:
            return refusal("the daemon has yet to load the cluster's state", HTTPStatus.SERVICE_UNAVAILABLE)
        tenant = request[TENANT]

        def respond(has_time: Callable[[], bool]) -> Response:
            answer = self._ask(route, query, body, tenant, has_time)
            return as_json(answer if route in _NAMELESS else _as_seen_by(tenant, answer))

        try:
            if route == "workloads":
                return await self._pacer.run_in_parts(partial(self._workloads, query, tenant))
            return await self._pacer.run(respond)
        except (InvalidFieldError, NotFoundError) as error:
            status = HTTPStatus.NOT_FOUND if isinstance(error, NotFoundError) else HTTPStatus.BAD_REQUEST
            return as_json(tenant.view_of({"error": str(error)}), status)
        except _ForbiddenError as error:
            return refusal(str(error), HTTPStatus.FORBIDDEN)
        except BusyError:
            return refusal(
                "too many questions are waiting", HTTPStatus.TOO_MANY_REQUESTS, **{"Retry-After": "1"}
            )

    def _ask(
        self, route: str, query: Mapping[str, str], body: bytes, tenant: Tenant, has_time: Callable[[], bool]
    ) -> object:
        state = self._daemon.state
        if route == "status":
            return self._status()
        if route == "usage":
            table = usage_table(state.engine, _day(query, "from"), _day(query, "to"))
            return replace(table, rows=[row for row in table.rows if tenant.sees(row.namespace)])
        if route == "node":
            if "name" not in query:
                raise InvalidFieldError("name", "is missing")
            return node_details(state.engine, state.history, query["name"], tenant.sees)
        if route not in ("explain", "dry-run"):
            return self._page(route, query, tenant)
        if route == "dry-run":
            manifests = _manifests_in(body, JobKinds(state.settings.job_kinds))
            for each in manifests:
                _require(tenant, each.metadata.namespace or "default" if each.namespaced else "")
            return dry_run(state.engine, manifests, has_time)
        if "/" not in (name := query.get("pod", "")):
            raise InvalidFieldError("pod", f"{quoted(name)} is not NAMESPACE/NAME")
        _require(tenant, name.partition("/")[0])
        return explain_pod(state.engine, state.history, name, node=query.get("node", ""), has_time=has_time)

    def _page(self, route: str, query: Mapping[str, str], tenant: Tenant) -> object:
        engine, history = self._daemon.state.engine, self._daemon.state.history
        start, limit = _span(query, _MAX_NODES if route == "nodes" else _MAX_ITEMS)
        search = query.get("search", "")
        match route:
            case "nodes":
                resources = query.get("resources", "cpu,memory").split(",")
                if len(resources) > _MAX_RESOURCES:
                    raise InvalidFieldError("resources", f"at most {_MAX_RESOURCES} may be named")
                label, level = query.get("label", ""), query.get("level", "")
                if label and level:
                    raise InvalidFieldError(
                        "level", "it cannot be given with `label`, as both fill one column"
                    )
                return listings.node_columns(engine, start, limit, resources, label, level, search)
            case "pods":
                state, node = _one_of(query, "state", _POD_STATES), query.get("node", "")
                return listings.pod_page(engine, history, start, limit, search, state, tenant.sees, node)
            case "queues":
                return listings.queue_page(engine, start, limit)
            case "migrations":
                jobs = [job for job in reversed(engine.view.migration_jobs()) if tenant.sees(job.pod)]
                return listings.page_of(jobs, start, limit)
        return listings.decision_page(history, start, limit, _number(query, "since", 0), tenant.sees)

    def _workloads(
        self, query: Mapping[str, str], tenant: Tenant, has_time: Callable[[], bool]
    ) -> Pausable[Response]:
        """A later page goes on with the listing of the page before it, if that is still kept."""
        start, limit = _span(query, _MAX_ITEMS)
        queue, namespace, search = (query.get(name, "") for name in ("queue", "namespace", "search"))
        wanted = Wanted(queue, namespace, search, _one_of(query, "state", _WORK_STATES))
        engine = self._daemon.state.engine
        listing = self._listings.take((wanted, tenant, start))
        if listing is None or listing.engine is not engine:
            listing = WorkloadListing(engine, wanted, tenant.sees)
        page = yield from listing.page(start, limit, has_time)
        if page.next is not None:
            self._listings.keep((wanted, tenant, int(page.next)), listing)
        items = []
        for some in slices(page.items, 50):
            items += [tenant.view_of(each) for each in some]
            yield
        return as_json({"total": page.total, "next": page.next, "items": items})

    def _status(self) -> Status:
        daemon, engine = self._daemon, self._daemon.state.engine
        attempts, waits = listings.attempt_figures(engine)
        return Status(
            version=__version__,
            at=time_at(engine.view.clock.wall_ms),
            epoch=engine.view.epoch,
            seq=engine.seq,
            role=daemon.role,
            unready=daemon.unready_reason(),
            unsent=len(daemon.state.unsent),
            journal=self._measure_journal(),
            waiting=listings.waiting_counts(engine),
            nodes=len(engine.cluster.nodes),
            placed=len(engine.cluster.placed),
            resources=listings.resource_totals(engine),
            claims=listings.claim_counts(engine),
            attempts=attempts,
            waits=waits,
            levels=list(level_rows(engine.cluster)),
        )

    def _measure_journal(self) -> Journal:
        if self._state_dir is None:
            return Journal(self._journal)
        journal = Journal(self._journal, encodable(str(self._state_dir)))
        for path in (self._state_dir / FOLDER).glob("*"):
            # Retention may delete it meanwhile.
            with suppress(OSError):
                journal.bytes += path.stat().st_size
                journal.segments += path.suffix == ".steps"
        return journal


def _as_seen_by(tenant: Tenant, answer: object) -> object:
    shown = tenant.view_of(answer)
    if isinstance(answer, NodeDetails) and isinstance(shown, dict):
        # These name no pod, though a key or a path may read like one.
        return shown | {"labels": answer.labels, "taints": answer.taints, "domains": answer.domains}
    return shown


def _require(tenant: Tenant, namespace: str) -> None:
    """The refusal is the same whatever exists there."""
    if not tenant.sees(namespace):
        where = f"namespace {quoted(namespace)}" if namespace else "every namespace"
        raise _ForbiddenError(f"you may not list pods in {where}")


def _span(query: Mapping[str, str], most: int) -> tuple[int, int]:
    """Of a page: its start, and the most items that it may have."""
    return _number(query, "cursor", 0), _number(query, "limit", most // 10, 1, most)


def _one_of(query: Mapping[str, str], name: str, choices: Sequence[str]) -> str:
    if (value := query.get(name, "")) not in ("", *choices):
        raise InvalidFieldError(name, f"{quoted(value)} is not one of {', '.join(choices)}")
    return value


def _number(
    query: Mapping[str, str], name: str, default: int, least: int = 0, most: int = _MAX_NUMBER
) -> int:
    text = query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
        raise InvalidFieldError(name, f"{quoted(text)} is not a whole number from {least} to {most:,}")
    return int(text)


def _day(query: Mapping[str, str], name: str) -> date | None:
    try:
        return parse_day(query[name]) if name in query else None
    except ValueError as error:
        raise InvalidFieldError(name, str(error)) from None


def _manifests_in(body: bytes, jobs: JobKinds) -> list[Object]:
    manifests: list[Object] = []
    for line, event in decode_body(body, jobs):
        if isinstance(event, Unreadable):
            raise InvalidFieldError(f"line {line}", ": ".join(filter(None, (event.path, event.cause))))
        if isinstance(event, Added | Modified):
            manifests.append(event.object)
    return manifests
