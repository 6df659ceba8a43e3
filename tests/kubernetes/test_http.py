"""The bridge's HTTP client, against a server on loopback that answers as each test says."""

import asyncio
import gzip
import itertools
import json
import re
import ssl
import subprocess
import threading
import time
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from socketserver import ThreadingTCPServer

import pytest
import uvloop

from roadstead.bridge import api as api_module
from roadstead.bridge import credentials, http_connection, listing
from roadstead.bridge.api import NO_ANSWER, Reply, open_api
from roadstead.bridge.caller import Caller, Slots
from roadstead.bridge.credentials import Access, Credentials
from roadstead.bridge.discovery import Resource
from roadstead.bridge.http_pool import Pool
from roadstead.bridge.lease import Election
from roadstead.bridge.logins import PluginFailedError
from tests.support.programs import find_program

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
HANG_UP = object()
GZIP = b"Content-Encoding: gzip\r\n"


def whole(body, status=200, headers=b""):
    return b"HTTP/1.1 %d A\r\n%bContent-Length: %d\r\n\r\n%b" % (status, headers, len(body), body)


class Server:
    """An answer is a list of what to write, to call with the writer, or HANG_UP."""

    def __init__(self, answers):
        self._answers, self._numbers = iter(answers), itertools.count()
        # Each is its connection's number and its head.
        self.requests = []
        self.body = b""
        # The connections on which nothing is answered any more.
        self.dropped = set()

    async def serve(self, reader, writer):
        number = next(self._numbers)
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                self.requests.append((number, (await reader.readuntil(b"\r\n\r\n")).decode()))
                if length := re.search(r"Content-Length: (\d+)", self.requests[-1][1]):
                    self.body = await reader.readexactly(int(length[1]))
                for step in [] if number in self.dropped else next(self._answers):
                    if step is HANG_UP:
                        return writer.close()
                    await step(writer) if callable(step) else writer.write(step)
                    await asyncio.sleep(0.001)
        return writer.close()

    @property
    def connections(self):
        return [number for number, _ in self.requests]


@pytest.fixture
def connect(tmp_path):
    @asynccontextmanager
    async def connect(*answers, cluster=lambda url: {"server": url}, user=None):
        server = Server(answers)
        async with await asyncio.start_server(server.serve, "127.0.0.1") as listener:
            url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
            config = {
                "current-context": "a",
                "contexts": [{"name": "a", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": cluster(url)}],
                "users": [{"name": "u", "user": user or {}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            async with asyncio.timeout(30), open_api(Credentials(tmp_path / "config")) as api:
                yield api, server

    return connect


@pytest.mark.parametrize(
    ("answer", "reply", "is_kept"),
    [
        ([OK], Reply(200, b"{}"), True),
        ([bytes([byte]) for byte in OK], Reply(200, b"{}"), True),
        ([CHUNKED, b"1\r\n{\r\n", b"1\r\n}\r\n0\r\n\r\n"], Reply(200, b"{}"), True),
        ([b"HTTP/1.1 103 Early Hints\r\n\r\n", OK], Reply(200, b"{}"), True),
        ([b"HTTP/1.1 204 No Content\r\n\r\n"], "not JSON", True),
        ([b"HTTP/1.1 429 No\r\nretry-after: 3\r\nContent-Length: 0\r\n\r\n"], Reply(429, b"", 3), True),
        ([b"HTTP/1.1 503 No\r\nRetry-After: 999\r\nContent-Length: 0\r\n\r\n"], Reply(503, b"", 30), True),
        ([b"HTTP/1.1 503 No\r\nRetry-After: soon\r\nContent-Length: 0\r\n\r\n"], Reply(503, b""), True),
        ([OK.replace(b"OK", b"OK\r\nConnection: close")], Reply(200, b"{}"), False),
        ([b"HTTP/1.0 200 OK\r\n\r\n{", b"}", HANG_UP], Reply(200, b"{}"), False),
        ([OK + b"HTTP/1.1 408 Timeout\r\nContent-Length: 2\r\n\r\nno"], Reply(200, b"{}"), False),
        ([whole(gzip.compress(b"{}"), 200, GZIP)], Reply(200, b"{}"), True),
        ([whole(gzip.compress(b"{}"), 410, GZIP)], Reply(410, b"{}"), True),
        ([whole(b"broken", 200, GZIP)], "not valid gzip", True),
        ([whole(b"<html>Log in</html>")], "not JSON", True),
        ([b'HTTP/1.0 200 OK\r\n\r\n{"metadata": {}', HANG_UP], "not JSON", False),
        (
            [whole(b"", 302, b"Location: /login?state=hush\r\n")],
            Reply(302, b"a redirect to /login, which is not followed"),
            True,
        ),
        ([HANG_UP], "the server closed", False),
        ([OK[:-1], HANG_UP], "the server closed", False),
        ([CHUNKED, b"1\r\n{\r\n", HANG_UP], "the server closed", False),
        ([b"SSH-2.0\r\n"], "not valid HTTP", False),
        ([], "no answer for", False),
        ([OK[:-1]], "no answer for", False),
    ],
)
def test_an_answer_is_whole_or_none_and_never_spoils_the_next(connect, monkeypatch, answer, reply, is_kept):
    if reply == "no answer for":
        monkeypatch.setattr(http_connection, "SILENCE_SECONDS", 0.2)

    async def run():
        async with connect(answer, [OK]) as (api, server):
            first = await api.request("POST", "/a")
            monkeypatch.undo()
            assert await api.request("POST", "/b") == Reply(200, b"{}")
            assert server.connections == [0, 0 if is_kept else 1]
            return first

    first = uvloop.run(run())
    if isinstance(reply, Reply):
        assert first == reply
    else:
        assert (first.status, reply in first.message) == (NO_ANSWER, True)


@pytest.mark.parametrize("turns", range(6))
def test_a_cancelled_requests_answer_goes_to_no_other(connect, turns):
    """It is cancelled before, while and after its answer arrives."""

    async def run():
        async def answer_and_cancel(writer):
            writer.write(OK.replace(b"{}", b"no"))
            for _ in range(turns):
                await asyncio.sleep(0)
            first.cancel()

        async with connect([answer_and_cancel], [OK]) as (api, _):
            first = asyncio.create_task(api.request("GET", "/a"))
            await asyncio.wait([first])
            return await api.request("GET", "/b")

    assert uvloop.run(run()) == Reply(200, b"{}")


def test_a_connection_that_the_server_closed_while_idle_is_not_used(connect):
    async def run():
        async with connect([OK, HANG_UP], [OK]) as (api, _):
            await api.request("POST", "/a")
            await asyncio.sleep(0.1)
            return await api.request("POST", "/b")

    assert uvloop.run(run()).ok


@pytest.mark.parametrize(("method", "status"), [("GET", 200), ("POST", NO_ANSWER)])
def test_only_a_read_is_repeated_when_a_kept_connection_breaks(connect, method, status):
    async def run():
        async with connect([OK], [HANG_UP], [OK]) as (api, _):
            await api.request("GET", "/a")
            return await api.request(method, "/b")

    assert uvloop.run(run()).status == status


async def open_connections(api, count):
    await asyncio.gather(*[api.request("GET", "/a") for _ in range(count)])


def test_a_read_that_breaks_connections_is_not_sent_on_each_idle_one(connect):
    async def run():
        async with connect(*[[OK]] * 5, *[[HANG_UP]] * 6) as (api, server):
            await open_connections(api, 5)
            return (await api.request("GET", "/b")).status, len(server.requests) - 5

    assert uvloop.run(run()) == (NO_ANSWER, 2)


def test_a_leader_keeps_its_lease_when_a_load_balancer_silently_drops_all_connections(connect):
    async def run():
        async def lease(writer):
            writer.write(whole(server.body or b"{}"))

        async with connect(*[[lease]] * 100) as (api, server):
            await open_connections(api, 5)
            election = Election(api, "roadstead/roadstead", 3)
            await election.win()
            server.dropped = set(server.connections)
            # For longer than the term of 2 s.
            with suppress(TimeoutError):
                await asyncio.wait_for(election.keep(), 2.2)
            return election.is_held()

    assert uvloop.run(run())


def test_a_proxys_404_does_not_say_that_a_pod_is_gone(connect):
    gone = whole(b'{"kind":"Status","reason":"NotFound"}', 404)
    answers = [whole(b"default backend - 404", 404)], [whole(b'{"metadata":{}}')], [gone]

    async def run():
        async with connect(*answers) as (api, _):
            return [await Caller(Slots(api, 1)).get("/api/v1/namespaces/a/pods/b") for _ in range(2)]

    assert uvloop.run(run()) == [{"metadata": {}}, None]


def test_requests_go_on_with_the_old_token_while_a_plugin_is_slow(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_GOOD_FOR_SECONDS", 0)
    output, version = tmp_path / "output", "client.authentication.k8s.io/v1"
    script = 'until [ -e "$0" ]; do sleep 0.02; done; cat "$0"; rm "$0"'
    user = {"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script, str(output)]}}

    def issue(token):
        (tmp_path / "next").write_text(json.dumps({"apiVersion": version, "status": {"token": token}}))
        (tmp_path / "next").rename(output)

    async def run():
        issue("old")
        async with connect(*[[OK]] * 1000, user=user) as (api, server):
            assert (await asyncio.wait_for(api.request("POST", "/a"), 3)).ok
            assert "Bearer old" in server.requests[-1][1]
            issue("new")
            while "Bearer new" not in server.requests[-1][1]:
                await asyncio.sleep(0.03)
                await api.request("POST", "/a")
        return [task for task in asyncio.all_tasks() if "_renew" in repr(task)]

    assert uvloop.run(run()) == []


def test_a_plugin_that_hangs_is_ended(connect, monkeypatch):
    monkeypatch.setattr(credentials, "_PLUGIN_SECONDS", 0.1)

    async def run():
        with pytest.raises(PluginFailedError, match="did not answer"):
            async with connect(user={"exec": {"apiVersion": "v1", "command": "sleep", "args": ["600"]}}):
                pass

    uvloop.run(run())


BOOKMARK = b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"2"}}}\n'


@pytest.mark.parametrize(
    ("answer", "version", "is_trouble"),
    [
        ([bytes([byte]) for byte in whole(gzip.compress(BOOKMARK), 200, GZIP)], 2, False),
        ([whole(b"<html>\nLog in\n</html>\n")], 1, True),
        ([whole(b"<html>Log in</html>")], 1, True),
        ([whole(BOOKMARK + b'{"message":"the tunnel is closed"}\n')], 2, True),
        ([whole(BOOKMARK + BOOKMARK[:30])], 2, True),
    ],
)
def test_a_watch_goes_on_from_its_last_event_whatever_a_proxy_sends(connect, answer, version, is_trouble):
    async def run():
        async def note_troubles(_):
            troubles.extend(api.troubles)

        troubles = []
        async with connect(answer, [note_troubles, whole(b"{}", 410)]) as (api, server):
            with pytest.raises(listing.OutdatedError):
                await listing.watch(api, Resource("Pod", "v1", "/pods"), "1", None)
            assert f"resourceVersion={version}&" in server.requests[1][1]
            assert bool(troubles) == is_trouble

    uvloop.run(run())


def test_a_watch_that_is_not_read_holds_the_server_back_and_loses_nothing(connect, monkeypatch):
    monkeypatch.setattr(api_module, "_WATCH_BUFFER_BYTES", 1000)
    lines = [b"%099d" % number for number in range(30_000)]
    body = b"\n".join(lines) + b"\n"

    async def run():
        answer = [CHUNKED, b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body)]
        async with connect(answer) as (api, _), aclosing(api.watch("/a")) as watch:
            first = await anext(watch)
            await asyncio.sleep(0.2)
            return [first, *[each async for each in watch]]

    batches = uvloop.run(run())
    assert [line for batch in batches for line in batch] == lines
    assert max(map(len, batches)) < len(lines) / 4


def test_a_servers_path_comes_before_each_requests(connect):
    async def run():
        async with connect([OK], cluster=lambda url: {"server": f"{url}/k8s/lab/"}) as (api, server):
            assert "control character" in (await api.request("GET", "/a\r\nb")).message
            await api.request("GET", "/api?a=%2F")
            return server.requests

    [(_, head)] = uvloop.run(run())
    assert head.startswith("GET /k8s/lab/api?a=%2F HTTP/1.1\r\nHost: 127.0.0.1:")


def test_a_proxy_is_told_the_server_of_each_plain_request(connect):
    def cluster(url):
        return {"server": f"{url}/lab", "proxy-url": url.replace("//", "//me:hush@")}

    async def run():
        async with connect([OK], cluster=cluster) as (api, server):
            await api.request("GET", "/api")
            return server.requests

    [(_, head)] = uvloop.run(run())
    assert head.startswith("GET http://127.0.0.1:")
    assert "/lab/api HTTP/1.1\r\n" in head
    assert "\r\nProxy-Authorization: Basic bWU6aHVzaA==\r\n" in head


@contextmanager
def pool_for_tls_to(serve):
    """The server is in a thread, so that its answer can come at any moment of the loop's turn."""
    trusting = ssl.create_default_context()
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    with ThreadingTCPServer(("127.0.0.1", 0), lambda accepted, *_: serve(accepted)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Pool(Access(f"https://127.0.0.1:{server.server_address[1]}", [], trusting, None, None, {}))
        finally:
            server.shutdown()


def test_a_handshake_that_is_cancelled_at_any_turn_logs_nothing_and_closes_its_socket(tmp_path):
    arguments = "req -x509 -newkey ed25519 -nodes -subj /CN=a -keyout key -out crt"
    subprocess.run([find_program("openssl", "openssl"), *arguments.split()], cwd=tmp_path, check=True)
    tls, errors = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    tls.load_cert_chain(tmp_path / "crt", tmp_path / "key")

    def serve(accepted):
        accepted.settimeout(10)
        try:
            with tls.wrap_socket(accepted, server_side=True) as secured:
                secured.recv(1)
        except OSError as error:
            errors.extend(["left open"] * isinstance(error, TimeoutError))

    async def run(pool):
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context["message"]))
        for turns in [*range(12)] * 20:
            connecting = asyncio.create_task(pool.connect())
            for _ in range(turns):
                time.sleep(0.001)  # noqa: ASYNC251
                await asyncio.sleep(0)
            connecting.cancel()
            with suppress(asyncio.CancelledError):
                (await connecting).close()

    with pool_for_tls_to(serve) as pool:
        uvloop.run(run(pool))
    assert errors == []


@pytest.mark.parametrize("greeting", [b"", b"SSH-2.0\r\n"])
def test_a_server_that_hangs_up_before_the_handshake_is_an_os_error(greeting):
    with pool_for_tls_to(lambda accepted: accepted.sendall(greeting)) as pool:
        for _ in range(20):
            with pytest.raises(OSError, match="cannot connect to") as raised:
                uvloop.run(pool.connect())
            assert "TimeoutError" not in str(raised.value)
