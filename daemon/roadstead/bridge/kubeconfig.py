"""Reads kubeconfig files by kubectl's rules.

The client library's reader is not used: it lets the last file choose the context, prefers a plugin to a
token and drops impersonation, so it could act on another cluster, or with more rights, than kubectl.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml
from msgspec import Struct, field

from roadstead.wire import InvalidFieldError
from roadstead.wire.errors import quoted

T = TypeVar("T")


class CredentialsError(Exception):
    """The message never quotes a secret of the kubeconfig."""


class _Part(Struct, frozen=True, kw_only=True, rename="kebab"):
    pass


class Extension(_Part, frozen=True):
    name: str
    extension: Any = None


class Cluster(_Part, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: bytes = b""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(_Part, frozen=True):
    name: str
    value: str = ""


class Plugin(_Part, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(_Part, frozen=True):
    name: str
    config: dict[str, Any] = {}


class User(_Part, frozen=True):
    client_certificate: str = ""
    client_certificate_data: bytes = b""
    client_key: str = ""
    client_key_data: bytes = b""
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    auth_provider: AuthProvider | None = None
    plugin: Plugin | None = field(default=None, name="exec")
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class Context(_Part, frozen=True):
    """The names of a cluster and a user."""

    cluster: str = ""
    user: str = ""


class Selection(NamedTuple):
    context: Context
    cluster: Cluster
    user: User


class _Entry(_Part, frozen=True):
    name: str
    cluster: Any = None
    user: Any = None
    context: Any = None


class _File(_Part, frozen=True):
    current_context: str = ""
    clusters: tuple[_Entry, ...] = ()
    users: tuple[_Entry, ...] = ()
    contexts: tuple[_Entry, ...] = ()


_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


def select(paths: str, context: Context | str | None) -> Selection:
    """Of the files in `paths`, the first to name a thing defines it. Raises CredentialsError or OSError."""
    candidates = (Path(name).expanduser().absolute() for name in paths.split(os.pathsep) if name)
    files = {path: _read(path) for path in candidates if path.exists()}
    if not files:
        raise CredentialsError("no such file")
    if not isinstance(context, Context):
        name = context or next(filter(None, (file.current_context for file in files.values())), "")
        if not name:
            raise CredentialsError("has no current-context, and --context is not given")
        context = _find(files, "context", name, Context)
    cluster = _find(files, "cluster", context.cluster, Cluster)
    user = _find(files, "user", context.user, User) if context.user else User()
    if objection := _objection(cluster, user):
        raise CredentialsError(objection)
    return Selection(context, cluster, user)


def _read(path: Path) -> _File:
    try:
        document = _without_nulls(yaml.safe_load(path.read_bytes()) or {})
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise CredentialsError(f"{line}not valid YAML") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise CredentialsError("not valid YAML") from None
    return _convert(document, _File, "is not a kubeconfig")


def _without_nulls(value: Any) -> Any:
    """kubectl writes null for an empty list."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _find(files: dict[Path, _File], section: str, name: str, kind: type[T]) -> T:
    for path, file in files.items():
        entries = [entry for entry in getattr(file, f"{section}s") if entry.name == name]
        if len(entries) > 1:
            raise CredentialsError(f"has {len(entries)} {section}s named {quoted(name)}")
        if entries:
            place = f"{section} {quoted(name)}"
            document = getattr(entries[0], section) or {}
            # The first conversion shows that the paths are text.
            _convert(document, kind, place)
            return _convert(_with_absolute_paths(document, path.parent), kind, place)
    raise CredentialsError(f"has no {section} named {quoted(name)}")


def _with_absolute_paths(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    resolved = entry | {key: f"{folder / str(entry[key])}" for key in _PATH_FIELDS if entry.get(key)}
    if isinstance(plugin := entry.get("exec"), dict) and os.sep in str(plugin.get("command")):
        resolved["exec"] = plugin | {"command": str(folder / plugin["command"])}
    return resolved


def _convert(document: Any, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise CredentialsError(
            f"{place}: {InvalidFieldError.from_conversion(error, document, kind)}"
        ) from None


def _objection(cluster: Cluster, user: User) -> str | None:
    has_authority = cluster.certificate_authority or cluster.certificate_authority_data
    has_certificate = user.client_certificate or user.client_certificate_data
    if cluster.insecure_skip_tls_verify and has_authority:
        return "the cluster has both a certificate-authority and insecure-skip-tls-verify"
    if has_certificate and not (user.client_key or user.client_key_data):
        return "the user has a client-certificate but no client-key"
    if (user.as_uid or user.as_groups or user.as_user_extra) and not user.as_user:
        return "the user has as-uid, as-groups or as-user-extra, but no `as`"
    if (user.token or user.token_file) and (user.username or user.password):
        return "the user has both a token and a password"
    if user.auth_provider and user.plugin:
        return "the user has both auth-provider and exec"
    return None
