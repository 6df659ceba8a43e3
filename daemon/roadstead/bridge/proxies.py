"""Which proxy leads to the API server, by kubectl's rules.

Those of aiohttp and urllib differ: they know no CIDR ranges in NO_PROXY, and do not exempt loopback.
"""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

from roadstead.bridge.kubeconfig import CredentialsError


def proxy_for(server: URL, configured: str) -> URL | None:
    """`configured` is the cluster's proxy-url, to which NO_PROXY does not apply."""
    if configured:
        return _parse(configured, "the cluster's proxy-url")
    name = f"{server.scheme.upper()}_PROXY"
    if not (address := _variable(name)) or is_loopback(server):
        return None
    if any(_exempts(entry.strip(), server) for entry in _variable("NO_PROXY").lower().split(",")):
        return None
    return _parse(address if "://" in address else f"http://{address}", name)


def is_loopback(server: URL) -> bool:
    with suppress(ValueError):
        return ip_address(server.host or "").is_loopback
    return server.host == "localhost"


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _parse(address: str, place: str) -> URL:
    with suppress(ValueError):
        if (url := URL(address)).scheme in ("http", "https") and url.host:
            return url
    raise CredentialsError(f"{place} must be the URL of an http:// or https:// proxy; SOCKS is not supported")


def _exempts(entry: str, server: URL) -> bool:
    if entry == "*":
        return True
    host, name = server.raw_host or "", entry.removesuffix(f":{server.port}")
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(name.strip("[]"), strict=False)
        return False
    if name.startswith(("*.", ".")):
        return host.endswith(name.removeprefix("*"))
    return bool(name) and f".{host}".endswith(f".{name}")
