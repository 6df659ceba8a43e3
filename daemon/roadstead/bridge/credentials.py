"""Where the API server is and how to log in. Secrets are renewed; the server and the user never change."""

import asyncio
import logging
import math
import os
import ssl
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import anyio
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config
from yarl import URL

from roadstead.bridge.kubeconfig import Cluster, Context, CredentialsError, Selection, User, select
from roadstead.bridge.logins import Login, Logins, PluginFailedError, basic_authorization, content_of
from roadstead.bridge.proxies import is_loopback, proxy_for
from roadstead.service import logs

_GOOD_FOR_SECONDS = 60
# A burst of 401s renews the credentials once.
_MIN_AGE_SECONDS = 2
_PLUGIN_SECONDS = 60
# Requests wait so long for a renewal, and then go on with credentials that the server has not turned down.
_RENEWAL_WAIT_SECONDS = 0.02


class Access(NamedTuple):
    server: str
    headers: list[tuple[str, str]]
    tls: ssl.SSLContext
    server_name: str | None
    proxy: URL | None
    proxy_headers: dict[str, str]


class _Renewal(NamedTuple):
    task: asyncio.Task[None]
    # anyio kills a plugin only when one of its own scopes is cancelled. Otherwise it waits for it.
    scope: anyio.CancelScope
    began_at: float


class Credentials:
    """From `kubeconfig`, else $KUBECONFIG, else the pod's service account, else ~/.kube/config."""

    def __init__(self, kubeconfig: Path | None, context: str | None = None) -> None:
        named = str(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
        # A service account has no contexts, so with one named it would be another identity than was meant.
        self._in_cluster = not named and not context and "KUBERNETES_SERVICE_HOST" in os.environ
        self._paths = named or "~/.kube/config"
        self._context = context
        self._first: Selection | None = None
        self._logins: Logins | None = None
        self._access: Access | None = None
        self._tls: tuple[object, ssl.SSLContext] | None = None
        self._loaded_at = -math.inf
        self._due_at = -math.inf
        # A task of its own, since a request may be cancelled, and a plugin may outlast a Lease.
        self._renewal: _Renewal | None = None
        self._refused: Access | None = None
        # It logs each failure that it also raises, and may quote the kubeconfig.
        logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)

    async def current(self) -> Access:
        """Raises CredentialsError only the first time. Later, the last good credentials are kept."""
        if self._access is None:
            await self._renew()
        elif time.monotonic() >= self._due_at:
            await self._await_renewal()
        assert self._access is not None
        return self._access

    async def aclose(self) -> None:
        """Ends a plugin that is still running."""
        if self._renewal and not self._renewal.task.done():
            self._renewal.scope.cancel()
            await asyncio.wait([self._renewal.task])

    def distrust(self) -> None:
        """The server turned them down, so read the files and run the plugin again."""
        self._logins, self._refused = None, self._access
        self._due_at = min(self._due_at, self._loaded_at + _MIN_AGE_SECONDS)

    async def _await_renewal(self) -> None:
        if self._renewal is None or self._renewal.task.done():
            scope = anyio.CancelScope()
            self._renewal = _Renewal(asyncio.create_task(self._renew_in(scope)), scope, time.monotonic())
        renewal, left = self._renewal.task, self._renewal.began_at + _RENEWAL_WAIT_SECONDS - time.monotonic()
        if self._access is self._refused:
            await asyncio.wait([renewal])
        elif left > 0:
            await asyncio.wait([renewal], timeout=left)
        if renewal.done() and not renewal.cancelled():
            renewal.result()

    async def _renew_in(self, scope: anyio.CancelScope) -> None:
        with scope:
            await self._renew()

    async def _renew(self) -> None:
        try:
            self._access = await self._load()
        except CredentialsError as error:
            if self._access is None:
                raise
            logs.warning("cannot renew the credentials", reason=str(error))
        self._loaded_at = time.monotonic()
        self._due_at = self._loaded_at + _GOOD_FOR_SECONDS

    async def _load(self) -> Access:
        place = "the pod's service account" if self._in_cluster else self._paths
        try:
            with anyio.fail_after(_PLUGIN_SECONDS):
                return await self._access_for(self._select())
        except TimeoutError:
            raise PluginFailedError(f"{place}: the credential plugin did not answer") from None
        except CredentialsError as error:
            raise type(error)(f"{place}: {error}") from None
        except FileNotFoundError as error:
            raise CredentialsError(f"{place}: {error.filename or 'the exec command'}: not found") from None
        except (ssl.SSLError, UnicodeError):
            raise CredentialsError(f"{place}: a certificate or key is not valid PEM") from None
        except (ConfigException, OSError, ValueError) as error:
            raise CredentialsError(f"{place}: {error}") from None

    def _select(self) -> Selection:
        if self._in_cluster:
            return _service_account()
        # Later, the cluster and the user are found by their own names, whatever the context has become.
        selection = select(self._paths, self._first.context if self._first else self._context)
        self._first = self._first or selection
        before, now = _fixed_fields(self._first), _fixed_fields(selection)
        if changed := [name for name in now if now[name] != before[name]]:
            raise CredentialsError(f"{', '.join(changed)} changed; restart the bridge to follow that")
        return selection

    async def _access_for(self, selection: Selection) -> Access:
        _, cluster, user = selection
        server = _server_of(cluster)
        proxy = proxy_for(server, cluster.proxy_url)
        if self._logins is None or self._logins.user != user:
            self._logins = Logins(user)
        login = await self._logins.current(cluster)
        if server.scheme == "http" and any(login) and (proxy or not is_loopback(server)):
            raise CredentialsError("the user's credentials would travel unencrypted; use an https:// server")
        headers = [("Authorization", login.authorization)] if login.authorization else []
        headers += _impersonation(user)
        if not all(value.isprintable() for _, value in headers):
            raise CredentialsError("the user's token or `as` fields hold a control character")
        # Apart from the proxy's URL, which errors quote.
        proxy_login = proxy and proxy.user and basic_authorization(proxy.user, proxy.password or "")
        return Access(
            str(server).rstrip("/"),
            headers,
            self._tls_for(cluster, login),
            (server.scheme == "https" and cluster.tls_server_name) or None,
            proxy and proxy.with_user(None),
            {"Proxy-Authorization": proxy_login} if proxy_login else {},
        )

    def _tls_for(self, cluster: Cluster, login: Login) -> ssl.SSLContext:
        """The same one while the certificates are, so that connections are kept."""
        authority = content_of(cluster.certificate_authority_data, cluster.certificate_authority)
        content = authority, login.certificate, login.key
        if self._tls is None or self._tls[0] != content:
            context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
            # Many clusters' authorities lack extensions that Python 3.13 began to demand.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if login.certificate:
                with tempfile.NamedTemporaryFile(buffering=0) as file:
                    file.write(login.certificate + b"\n" + login.key)
                    context.load_cert_chain(file.name, password="")
            if cluster.insecure_skip_tls_verify:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self._tls = content, context
        return self._tls[1]


def _service_account() -> Selection:
    found = Configuration(host="")
    load_incluster_config(found, try_refresh_token=False)
    cluster = Cluster(server=found.host or "", certificate_authority=found.ssl_ca_cert or "")
    return Selection(Context(), cluster, User(token=found.api_key["BearerToken"].partition(" ")[2]))


def _fixed_fields(selection: Selection) -> dict[str, object]:
    """What says whom the bridge talks to, and as whom."""
    _, cluster, user = selection
    return {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "username": user.username,
        "impersonation": list(_impersonation(user)),
    }


def _server_of(cluster: Cluster) -> URL:
    with suppress(ValueError):
        if (server := URL(cluster.server)).scheme in ("https", "http") and server.host and not server.user:
            return server.with_query(None).with_fragment(None)
    raise CredentialsError("the cluster's server must be like https://host:port")


def _impersonation(user: User) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value
