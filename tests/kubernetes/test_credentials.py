"""Whom the bridge talks to, and as whom. Where kubectl can be asked the same, it is the yardstick."""

import asyncio
import base64
import json
import socket
import ssl
import subprocess
import sys

import pytest
import uvloop
from kubernetes_asyncio.config import incluster_config
from yarl import URL

from roadstead.bridge import credentials
from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.proxies import proxy_for
from tests.support.control_plane import kubernetes_program
from tests.support.daemons import roadstead
from tests.support.kubernetes import LIVE_ACCOUNT, SHADOW_ACCOUNT
from tests.support.tunnel import Tunnel

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
PLUGIN_VERSION = "client.authentication.k8s.io/v1"
BRIDGE = f"system:serviceaccount:{LIVE_ACCOUNT}"
# No proxy is used for loopback, so the server needs a name. Only this process resolves it.
SERVER_NAME = "api.roadstead.test"


@pytest.fixture
def plane(shared_plane):
    return shared_plane


@pytest.fixture(autouse=True)
def _no_proxy_settings(monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


def write_config(path, plane, user, **cluster):
    config = json.loads(plane.kubeconfig.read_text())
    config["users"][0]["user"] = user
    config["clusters"][0]["cluster"] |= {key.replace("_", "-"): value for key, value in cluster.items()}
    path.write_text(json.dumps(config))
    return path


def admin_of(plane):
    return json.loads(plane.kubeconfig.read_text())["users"][0]["user"]


def plugin_giving(status, **fields):
    """`status` is a Python expression, in which `request` is what the plugin was told."""
    credential = f"dict(apiVersion={PLUGIN_VERSION!r}, kind='ExecCredential', status={status})"
    request = "json.loads(os.environ['KUBERNETES_EXEC_INFO'])"
    program = f"import json, os; request = {request}; print(json.dumps({credential}))"
    command = {"command": sys.executable, "args": ["-c", program], "env": None}
    return {"apiVersion": PLUGIN_VERSION, "interactiveMode": "Never", **command, **fields}


async def whoami(api):
    reply = await api.request("POST", REVIEWS, REVIEW)
    return reply.json()["status"]["userInfo"] if reply.ok else reply.message


def bridge_identity(kubeconfig, run=asyncio.run):
    async def ask():
        async with open_api(Credentials(kubeconfig)) as api:
            return await whoami(api)

    return run(ask())


def kubectl_identity(plane, kubeconfig=None):
    command = [kubernetes_program("kubectl"), f"--cache-dir={plane.folder}/cache", "auth", "whoami", "-ojson"]
    command += [f"--kubeconfig={kubeconfig}"] if kubeconfig else []
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["status"]["userInfo"]


# The user


def test_impersonation_is_kubectls(plane, tmp_path):
    extra = {"example.com/team": ["a", "b"], "50% off": ["c"]}
    mask = {"as": "jane", "as-uid": "42", "as-groups": ["red", "blue"], "as-user-extra": extra}
    kubeconfig = write_config(tmp_path / "config", plane, admin_of(plane) | mask)
    identity = bridge_identity(kubeconfig)
    assert identity == kubectl_identity(plane, kubeconfig)
    assert (identity["username"], identity["uid"], identity["extra"]) == ("jane", "42", extra)


@pytest.mark.parametrize("winner", ["token over exec", "tokenFile over token", "exec with cluster info"])
def test_of_several_logins_the_bridge_takes_the_one_that_kubectl_takes(plane, tmp_path, winner):
    token, admin = plane.token_of(LIVE_ACCOUNT), admin_of(plane)
    (tmp_path / "token").write_text(token)
    user = {
        "token over exec": {"token": token, "exec": plugin_giving(admin)},
        "tokenFile over token": {"tokenFile": "token", **admin},
        "exec with cluster info": {
            "exec": plugin_giving("request['spec']['cluster']['config']", provideClusterInfo=True)
        },
    }[winner]
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"token": token}}]
    kubeconfig = write_config(tmp_path / "config", plane, user, extensions=extensions)
    assert (
        bridge_identity(kubeconfig)["username"] == kubectl_identity(plane, kubeconfig)["username"] == BRIDGE
    )


@pytest.mark.parametrize("form", ["files", "data", "plugin"])
def test_a_client_certificate_logs_in(plane, tmp_path, form):
    certificate, key = (plane.folder / f"client.{suffix}" for suffix in ("crt", "key"))
    encoded = [base64.b64encode(path.read_bytes()).decode() for path in (certificate, key)]
    status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    user = {
        "files": {"client-certificate": str(certificate), "client-key": str(key)},
        "data": {"client-certificate-data": encoded[0], "client-key-data": encoded[1]},
        "plugin": {"exec": plugin_giving(status)},
    }[form]
    assert bridge_identity(write_config(tmp_path / "config", plane, user))["username"] == "certified"


def test_an_oidc_providers_token_logs_in(plane, tmp_path):
    provider = {"name": "oidc", "config": {"id-token": plane.token_of(LIVE_ACCOUNT)}}
    kubeconfig = write_config(tmp_path / "config", plane, {"auth-provider": provider})
    assert bridge_identity(kubeconfig)["username"] == BRIDGE


def test_the_first_of_several_files_chooses_the_context(plane, tmp_path, monkeypatch):
    first = {
        "current-context": "mine",
        "contexts": [{"name": "mine", "context": {"cluster": "lab", "user": "me"}}],
        "users": [{"name": "me", "user": {"token": plane.token_of(LIVE_ACCOUNT)}}],
        "clusters": None,
    }
    (tmp_path / "first").write_text(json.dumps(first))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first:{tmp_path}/absent:{plane.kubeconfig}")
    assert bridge_identity(None)["username"] == kubectl_identity(plane)["username"] == BRIDGE


# Renewal


@pytest.mark.parametrize(
    ("edit", "renews"),
    [
        (["use-context", "prod"], True),
        (["set-context", "lab", "--cluster=prod", "--user=prod"], True),
        (["set-cluster", "lab", "--server={prod}"], False),
        (["set", "users.lab.act-as", "jane"], False),
    ],
)
def test_a_refused_token_moves_the_bridge_to_no_other_server_or_user(
    plane, api_proxy, tmp_path, monkeypatch, caplog, edit, renews
):
    monkeypatch.setattr(credentials, "_MIN_AGE_SECONDS", 0)
    kubeconfig = write_config(tmp_path / "config", plane, {"token": "expired"})
    config = json.loads(kubeconfig.read_text())
    config["clusters"].append({"name": "prod", "cluster": {"server": api_proxy.url}})
    config["users"].append({"name": "prod", "user": {"token": plane.token_of(SHADOW_ACCOUNT)}})
    config["contexts"].append({"name": "prod", "context": {"cluster": "prod", "user": "prod"}})
    kubeconfig.write_text(json.dumps(config))

    async def identities():
        async with open_api(Credentials(kubeconfig)) as api:
            for words in (edit, ["set-credentials", "lab", f"--token={plane.token_of(LIVE_ACCOUNT)}"]):
                words = [word.format(prod=api_proxy.url) for word in words]
                plane.kubectl("config", *words, kubeconfig=kubeconfig)
            # kubectl itself has asked the other server for its version.
            api_proxy.requests.clear()
            return [await whoami(api) for _ in range(2)]

    before, after = asyncio.run(identities())
    assert (before, api_proxy.requests) == ("401: Unauthorized", [])
    if renews:
        assert after["username"] == BRIDGE
    else:
        assert after == before
        assert "restart the bridge" in caplog.records[-1].fields["reason"]


def use_in_cluster(plane, token, monkeypatch):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(plane.folder / "certs/apiserver.crt"))


def use_token_file(plane, token, _):
    return plane.kubeconfig_for(None, user={"tokenFile": str(token)})


def use_plugin(plane, token, _):
    status = (
        f"{{'token': open({str(token)!r}).read().strip(), 'expirationTimestamp': '2999-01-01T00:00:00Z'}}"
    )
    return plane.kubeconfig_for(None, user={"exec": plugin_giving(status)})


@pytest.mark.parametrize("use", [use_in_cluster, use_token_file, use_plugin])
def test_a_token_that_is_turned_down_is_fetched_again(plane, tmp_path, monkeypatch, use):
    monkeypatch.setattr(credentials, "_MIN_AGE_SECONDS", 0)
    (token := tmp_path / "token").write_text("expired")
    kubeconfig, fresh = use(plane, token, monkeypatch), plane.token_of(LIVE_ACCOUNT)

    async def statuses():
        async with open_api(Credentials(kubeconfig)) as api:
            token.write_text(f"{fresh}\n")
            return [(await api.request("GET", "/api/v1/nodes")).status for _ in range(2)]

    assert asyncio.run(statuses()) == [401, 200]


def test_a_rotated_token_is_taken_up_before_the_old_one_fails(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_GOOD_FOR_SECONDS", 0)
    use_in_cluster(plane, token := tmp_path / "token", monkeypatch)

    async def header_with(access, content):
        token.write_text(content)
        return dict((await access.current()).headers)["Authorization"]

    async def headers():
        access = Credentials(None)
        return [await header_with(access, content) for content in ("old", "new", "")]

    assert asyncio.run(headers()) == ["Bearer old", "Bearer new", "Bearer new"]


# Proxies


@pytest.fixture
def tunnel(plane, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    with Tunnel(plane.port) as proxy:
        yield proxy


@pytest.mark.parametrize(
    ("host", "environment", "proxy_url", "is_proxied"),
    [
        (SERVER_NAME, {"HTTPS_PROXY": "http://{}"}, "", True),
        (SERVER_NAME, {"https_proxy": "{}"}, "", True),
        (SERVER_NAME, {"HTTP_PROXY": "http://{}"}, "", False),
        (SERVER_NAME, {"HTTPS_PROXY": "http://{}", "NO_PROXY": "other.test, .roadstead.test"}, "", False),
        (SERVER_NAME, {"NO_PROXY": "*"}, "http://{}", True),
        ("127.0.0.1", {"HTTPS_PROXY": "http://{}"}, "", False),
        ("127.0.0.1", {}, "http://{}", True),
    ],
)
def test_the_proxy_is_used_when_kubectl_would_use_it(
    plane, tunnel, tmp_path, monkeypatch, host, environment, proxy_url, is_proxied
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value.format(tunnel.address))
    cluster = {"server": f"https://{host}:{plane.port}", "proxy_url": proxy_url.format(tunnel.address)}
    kubeconfig = write_config(
        tmp_path / "config", plane, admin_of(plane), tls_server_name="kubernetes", **cluster
    )
    assert bridge_identity(kubeconfig)["username"] == "admin"
    assert [target for target, _ in tunnel.requests] == [f"{host}:{plane.port}"] * is_proxied


def test_a_proxys_password_goes_to_it_and_into_no_error(plane, tunnel, tmp_path):
    kubeconfig = write_config(
        tmp_path / "config", plane, admin_of(plane), proxy_url=f"http://me:hush@{tunnel.address}"
    )
    assert bridge_identity(kubeconfig)["username"] == "admin"
    [(_, headers)] = tunnel.requests
    assert (headers["Proxy-Authorization"], headers["Authorization"]) == ("Basic bWU6aHVzaA==", None)
    tunnel.refuses = True
    failure = bridge_identity(kubeconfig)
    assert "407" in failure
    assert "hush" not in failure


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_either_kind_of_proxy_works_on_the_bridges_own_event_loop(plane, tmp_path, scheme):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*(plane.folder / f"certs/apiserver.{suffix}" for suffix in ("crt", "key")))
    with Tunnel(plane.port, tls if scheme == "https" else None) as proxy:
        cluster = {"proxy_url": f"{scheme}://{proxy.address}"}
        right = write_config(tmp_path / "right", plane, admin_of(plane), **cluster)
        wrong = write_config(tmp_path / "wrong", plane, admin_of(plane), tls_server_name="other", **cluster)
        assert bridge_identity(right, uvloop.run)["username"] == "admin"
        assert "Hostname mismatch" in bridge_identity(wrong, uvloop.run)
        assert len(proxy.requests) == 2


def test_the_servers_certificate_must_have_the_name_asked_for(plane, tmp_path):
    kubeconfig = write_config(tmp_path / "config", plane, admin_of(plane), tls_server_name="other")
    assert "Hostname mismatch" in bridge_identity(kubeconfig)


@pytest.mark.parametrize(
    ("host", "exempting", "others"),
    [
        (
            "a.b.test:6443",
            "* b.test .b.test *.b.test A.B.test a.b.test:6443",
            ".a.b.test st a.b.test:443 ::/0",
        ),
        ("192.0.2.7", "192.0.2.7 192.0.2.7:443 192.0.2.0/24", "192.0.2.8 192.0.2.7:80 192.0.3.0/24 2.7"),
        ("[2001:db8::7]", "2001:db8::7 [2001:db8::7]:443 2001:db8::/32", "2001:db8::8 0.0.0.0/0"),
    ],
)
def test_no_proxy_knows_domains_ports_and_ranges(monkeypatch, host, exempting, others):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    for entry in [*exempting.split(), *others.split(), ""]:
        monkeypatch.setenv("no_proxy", f"x,{entry}")
        assert (proxy_for(URL(f"https://{host}"), "") is None) == (entry in exempting.split()), entry


# Refusals


def config_with(user="{}", cluster="{server: 'https://127.0.0.1:1'}"):
    return (
        "{current-context: a, contexts: [{name: a, context: {cluster: c, user: u}}],"
        f" clusters: [{{name: c, cluster: {cluster}}}], users: [{{name: u, user: {user}}}]}}"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ("[hush]", "is not a kubeconfig"),
        ("users:\n- token: hush\n  ]", "line 3: not valid YAML"),
        ("users: [{name: me, user: {token: hush}}]", "has no current-context"),
        (config_with().replace("name: u", "name: other"), "has no user named 'u'"),
        (config_with("{token: [hush]}"), "user 'u': token: expected `str`"),
        (config_with("{token: hush, as-groups: [a]}"), "but no `as`"),
        (config_with("{token: hush, password: hush}"), "both a token and a password"),
        (config_with('{token: "hush\\nhush"}'), "control character"),
        (config_with("{client-certificate-data: hush, client-key-data: hush}"), "not valid PEM"),
        (config_with("{auth-provider: {name: azure, config: {a: hush}}}"), "'azure' is not supported"),
        (config_with("{exec: {apiVersion: v1, command: no-such-plugin, args: [hush]}}"), "not found"),
        (config_with("{exec: {apiVersion: v1, command: echo, args: [hush]}}"), "not an ExecCredential"),
        (config_with("{exec: {apiVersion: v1, command: echo, interactiveMode: Always}}"), "needs a terminal"),
        (config_with(cluster="{server: unused}"), "must be like https://"),
        (
            config_with(cluster="{server: 'https://127.0.0.1:1', proxy-url: 'socks5://a:hush@127.0.0.1:1'}"),
            "SOCKS",
        ),
        (
            config_with("{token: hush}", "{server: 'http://127.0.0.1:1', proxy-url: 'http://127.0.0.1:1'}"),
            "unencrypted",
        ),
    ],
)
def test_a_bad_kubeconfig_is_named_and_never_quoted(tmp_path, content, cause):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)
    with pytest.raises(credentials.CredentialsError) as refusal:
        asyncio.run(Credentials(path).current())
    assert str(refusal.value).startswith(f"{path}: ")
    assert cause in str(refusal.value)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(("command", "status"), [("no-such-plugin", 2), ("'false'", 1)])
def test_the_bridge_does_not_start_without_credentials(tmp_path, command, status):
    (path := tmp_path / "config").write_text(config_with(f"{{exec: {{apiVersion: v1, command: {command}}}}}"))
    result = roadstead("bridge", "--shadow", "--kubeconfig", path)
    assert (result.returncode, result.stderr.startswith(f"error: {path}: ")) == (status, True)
