"""Where the brokers are, and how to log in."""

import re
import ssl
from pathlib import Path

from yarl import URL

from roadstead.bus import RefusedError

DEFAULT_URL = "amqp://localhost/"

# A silent broker is noticed after about three of these, and a silent daemon after two.
_HEARTBEAT_SECONDS = "5"


def parse_urls(text: str, password: str | None = None) -> list[URL]:
    """The URLs in `text`, which commas or spaces separate. `password` replaces the ones that they hold."""
    parts = re.split(r"[,\s]+(?=amqps?://)", text.strip().rstrip(","))
    return [_parse(part, password) for part in parts]


def shown(url: URL) -> str:
    """The URL as it may appear in a log."""
    return str(url.with_user(None).with_query(None))


def _parse(text: str, password: str | None) -> URL:
    # The text is not quoted in these errors, since a malformed URL can hold its password anywhere.
    malformed = RefusedError(
        "the broker's URL must look like amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://..., "
        "with any of @ / ? # in the password percent-encoded"
    )
    try:
        url = URL(text)
    except ValueError:
        raise malformed from None
    if url.scheme not in ("amqp", "amqps") or not url.host or url.fragment or "@" in url.raw_path_qs:
        raise malformed
    if password is not None:
        url = url.with_user(url.user or "guest").with_password(password)
    _check_certificates(url)
    return url if "heartbeat" in url.query else url.update_query(heartbeat=_HEARTBEAT_SECONDS)


def _check_certificates(url: URL) -> None:
    files = {name: url.query[name] for name in ("cafile", "certfile", "keyfile") if name in url.query}
    if not files:
        return
    if url.scheme != "amqps":
        raise RefusedError(f"{shown(url)}: {', '.join(files)} needs amqps://")
    for name, path in files.items():
        if not Path(path).is_file():
            raise RefusedError(f"{shown(url)}: {name} {path}: no such file")
    try:
        context = ssl.create_default_context(cafile=files.get("cafile"))
        if "certfile" in files:
            context.load_cert_chain(files["certfile"], files.get("keyfile"), password="")
    except OSError as error:
        raise RefusedError(f"{shown(url)}: cannot load {', '.join(files.values())}: {error}") from None
