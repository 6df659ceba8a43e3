"""What a kubeconfig's user logs in with: its own token or certificate, or else a plugin's."""

import base64
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import anyio
import msgspec
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.kube_config import KubeConfigLoader
from msgspec import Struct

from roadstead.bridge.kubeconfig import AuthProvider, Cluster, CredentialsError, Plugin, User
from roadstead.wire.errors import quoted

_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"
_PROVIDERS = ("oidc", "gcp")
# Longer than the minute between two looks at the credentials.
_RENEWAL_MARGIN = timedelta(minutes=2)


class PluginFailedError(CredentialsError):
    """The credential plugin gave no answer this time."""


class Login(NamedTuple):
    authorization: str = ""
    certificate: bytes = b""
    key: bytes = b""


class _Status(Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: datetime | None = None


class _ExecCredential(Struct, rename="camel"):
    api_version: str
    status: _Status


class Logins:
    """Keeps what a plugin or an auth-provider gave `user`, until that is about to expire."""

    def __init__(self, user: User) -> None:
        self.user = user
        self._status: _Status | None = None
        self._provider: KubeConfigLoader | None = None

    async def current(self, cluster: Cluster) -> Login:
        """Raises CredentialsError or OSError."""
        user = self.user
        certificate = content_of(user.client_certificate_data, user.client_certificate)
        key = content_of(user.client_key_data, user.client_key) if certificate else b""
        login = Login(await self._authorization(), certificate, key)
        if user.plugin is None or any(login):
            return login
        if self._status is None or _expires_soon(self._status):
            self._status = await _run_plugin(user.plugin, cluster)
        status = self._status
        return Login(
            status.token and f"Bearer {status.token}",
            status.client_certificate_data.encode(),
            status.client_key_data.encode(),
        )

    async def _authorization(self) -> str:
        user = self.user
        if user.token_file or user.token:
            token = content_of(b"", user.token_file).decode(errors="replace") or user.token
            if not token.strip():
                raise CredentialsError(f"{user.token_file}: is empty")
            return f"Bearer {token.strip()}"
        if user.username or user.password:
            return basic_authorization(user.username, user.password)
        return await self._ask_provider(user.auth_provider) if user.auth_provider else ""

    async def _ask_provider(self, provider: AuthProvider) -> str:
        if provider.name not in _PROVIDERS:
            raise CredentialsError(f"auth-provider {quoted(provider.name)} is not supported; use exec")
        config = {
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "clusters": [{"name": "only", "cluster": {"server": "unused"}}],
            "users": [{"name": "only", "user": {"auth-provider": msgspec.to_builtins(provider)}}],
        }
        self._provider = self._provider or KubeConfigLoader(config, "only")
        try:
            await self._provider.load_and_set(Configuration())
        except (ConfigException, aiohttp.ClientError, KeyError, TypeError, ValueError) as error:
            # The library's messages may quote the provider's secrets.
            cause = f"auth-provider {provider.name} gave no token ({type(error).__name__})"
            raise PluginFailedError(cause) from None
        return self._provider.token


def content_of(data: bytes, path: str) -> bytes:
    return data or (Path(path).read_bytes() if path else b"")


def basic_authorization(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"


def _expires_soon(status: _Status) -> bool:
    expiry = status.expiration_timestamp
    return expiry is None or expiry.astimezone(UTC) - _RENEWAL_MARGIN < datetime.now(UTC)


async def _run_plugin(plugin: Plugin, cluster: Cluster) -> _Status:
    if plugin.interactive_mode == "Always":
        raise CredentialsError("the credential plugin needs a terminal (interactiveMode: Always)")
    spec = {"interactive": False} | ({"cluster": _describe(cluster)} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    command = [plugin.command, *plugin.args]
    result = await anyio.run_process(command, stdin=subprocess.DEVNULL, env=environment, check=False)
    if result.returncode:
        complaint = result.stderr.decode(errors="replace").strip()[-500:]
        raise PluginFailedError(f"the credential plugin exited with status {result.returncode}: {complaint}")
    try:
        answer = msgspec.json.decode(result.stdout, type=_ExecCredential)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise CredentialsError("the credential plugin's output is not an ExecCredential") from None
    if answer.api_version != plugin.api_version:
        raise CredentialsError(f"the credential plugin did not answer in {quoted(plugin.api_version)}")
    if not (answer.status.token or (answer.status.client_certificate_data and answer.status.client_key_data)):
        raise CredentialsError("the credential plugin gave neither a token nor a certificate with its key")
    return answer.status


def _describe(cluster: Cluster) -> dict[str, Any]:
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    authority = content_of(cluster.certificate_authority_data, cluster.certificate_authority)
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": cluster.proxy_url,
        "config": extensions.get(_PLUGIN_EXTENSION),
    }
    return {name: value for name, value in fields.items() if value}
