"""Where the API server is and how to log in. Only this module uses the Kubernetes client library."""

import asyncio
import logging
import math
import os
import ssl
import time
from pathlib import Path
from typing import NamedTuple

import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from roadstead.service import logs

_GOOD_FOR_SECONDS = 60
# A burst of 401s renews the credentials once.
_LEAST_AGE_SECONDS = 2
_PLUGIN_SECONDS = 60


class CredentialsError(Exception):
    """The message never quotes the kubeconfig, which holds secrets."""


class PluginFailedError(CredentialsError):
    """The credential plugin gave no answer this time."""


class Access(NamedTuple):
    server: str
    headers: dict[str, str]
    tls: ssl.SSLContext
    server_name: str | None
    proxy: str | None


class Credentials:
    """From `kubeconfig`, else $KUBECONFIG, else the pod's service account, else ~/.kube/config."""

    def __init__(self, kubeconfig: Path | None, context: str | None = None) -> None:
        named = str(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
        self._in_cluster = not named and "KUBERNETES_SERVICE_HOST" in os.environ
        self._paths = named or "~/.kube/config"
        self._context = context
        self._loader: KubeConfigLoader | None = None
        self._access: Access | None = None
        self._tls: tuple[object, ssl.SSLContext] | None = None
        self._loaded_at = -math.inf
        self._due_at = -math.inf
        self._loading = asyncio.Lock()
        # It logs each failure that it also raises, and may quote the kubeconfig.
        logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)

    async def current(self) -> Access:
        """Raises CredentialsError only the first time. Later, the last good credentials are kept."""
        if time.monotonic() >= self._due_at:
            async with self._loading:
                if time.monotonic() >= self._due_at:
                    await self._renew()
        assert self._access is not None
        return self._access

    def distrust(self) -> None:
        """The server turned them down, so read the files and run the plugin again."""
        self._loader = None
        self._due_at = min(self._due_at, self._loaded_at + _LEAST_AGE_SECONDS)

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
            async with asyncio.timeout(_PLUGIN_SECONDS):
                return self._access_from(await self._configuration())
        except TimeoutError:
            raise PluginFailedError(f"{place}: the credential plugin did not answer") from None
        except FileNotFoundError as error:
            raise CredentialsError(
                f"{place}: {error.filename or 'the command under `exec`'}: not found"
            ) from None
        except (ConfigException, OSError) as error:
            # The library names a faulty entry by its whole content.
            cause = str(error).partition("/{")[0]
            kind = PluginFailedError if cause.startswith("exec: process returned") else CredentialsError
            raise kind(f"{place}: {cause}") from None
        except yaml.MarkedYAMLError as error:
            line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
            raise CredentialsError(f"{place}: {line}not valid YAML") from None
        except (yaml.YAMLError, UnicodeError):
            raise CredentialsError(f"{place}: is not UTF-8 text") from None
        except (AssertionError, AttributeError, KeyError, TypeError, ValueError):
            raise CredentialsError(f"{place}: is not a kubeconfig") from None

    async def _configuration(self) -> Configuration:
        configuration = Configuration(host="")
        if self._in_cluster:
            load_incluster_config(configuration, try_refresh_token=False)
        elif self._loader is not None:
            # It reads a token file again, and runs a plugin again once its token is about to expire.
            await self._loader.load_and_set(configuration)
        elif _any_exists(self._paths):
            self._loader = await load_kube_config(
                self._paths, self._context, configuration, persist_config=False
            )
        else:
            raise ConfigException("no such file")
        return configuration

    def _access_from(self, configuration: Configuration) -> Access:
        if not configuration.host or not configuration.host.startswith(("https://", "http://")):
            raise ConfigException("the cluster's server must begin with https://")
        token = configuration.api_key.get("BearerToken", "").strip()
        return Access(
            configuration.host,
            {"Authorization": token} if token else {},
            self._tls_for(configuration),
            configuration.tls_server_name,
            configuration.proxy,
        )

    def _tls_for(self, configuration: Configuration) -> ssl.SSLContext:
        """The same one while the certificates are, because connections are pooled by it."""
        files = configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file
        content = configuration.verify_ssl, [name and Path(name).read_bytes() for name in files]
        if self._tls is None or self._tls[0] != content:
            context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
            # Many clusters' authorities lack extensions that Python 3.13 began to demand.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            if configuration.cert_file:
                context.load_cert_chain(configuration.cert_file, configuration.key_file, password="")
            if not configuration.verify_ssl:
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            self._tls = content, context
        return self._tls[1]


def _any_exists(paths: str) -> bool:
    return any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path)
