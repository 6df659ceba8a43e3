"""Internal. The files of the daemon's page, and of replay's report, which shares its styles and charts."""

from functools import cache, partial
from pathlib import Path

from aiohttp.web import Request, Response

from roadstead.service.server import Routes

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
    files = [each for each in Path(__file__).parent.iterdir() if each.suffix in (".css", ".js")]
    names = {"/": "index.html"} | {f"/page/{each.name}": each.name for each in files if each.stem != "report"}
    return {("GET", path): partial(_serve, name) for path, name in names.items()}


async def _serve(name: str, _: Request) -> Response:
    return Response(text=asset(name), content_type=_TYPES[Path(name).suffix], headers=_HEADERS)
