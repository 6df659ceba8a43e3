"""Internal. The files of the daemon's page, and of replay's report, which shares its styles and charts."""

from functools import cache, partial
from pathlib import Path

from aiohttp.web import Request, Response

from roadstead.service.server import Routes

_FILES = ("style.css", "elements.js", "chart.js", "heat-map.js", "explanation.js", "overview.js", "main.js")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    # Trusted types make the browser refuse any string as markup, whatever a script might try.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
}


@cache
def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def page_routes() -> Routes:
    names = {"/": "index.html"} | {f"/page/{name}": name for name in _FILES}
    return {("GET", path): partial(_serve, name) for path, name in names.items()}


async def _serve(name: str, _: Request) -> Response:
    return Response(text=asset(name), content_type=_TYPES[Path(name).suffix], headers=_HEADERS)
