import asyncio
import socket
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web

from roadstead.service import server
from roadstead.web.access import Gate

HEAD = b" HTTP/1.1\r\nHost: x\r\n"
LAST = HEAD + b"Connection: close\r\n"
HUGE = 2**25


async def echo(request):
    return web.Response(text=f"{dict(request.query)} {len(await request.read())}\n")


async def broken(_):
    raise KeyError("secret detail")


async def huge(_):
    return web.Response(body=bytes(HUGE))


async def endless(_):
    await asyncio.Event().wait()


ROUTES = {
    ("POST", "/echo"): echo,
    ("GET", "/guarded"): Gate("127.0.0.1", "token").guarded(echo),
    **{("GET", f"/{handler.__name__}"): handler for handler in (echo, broken, huge, endless)},
}


@asynccontextmanager
async def serving():
    """Gives a function that opens a connection and sends these bytes."""
    listener, writers = server.listen("127.0.0.1:0"), []
    task = asyncio.create_task(server.serve(listener, ROUTES))

    async def send(data):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writers.append(writer)
        writer.write(data)
        return reader

    try:
        async with asyncio.timeout(20):
            yield send
            task.cancel()
            await asyncio.wait([task])
    finally:
        for writer in writers:
            writer.close()


async def until_closed(reader):
    answer = bytearray()
    with suppress(ConnectionResetError):
        while chunk := await reader.read(2**20):
            answer += chunk
    return bytes(answer)


def exchange(request):
    async def main():
        async with serving() as send:
            return await until_closed(await send(request))

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("request_line", "status", "body"),
    [
        (b"GET /echo?pod=a%2Fb", b"200", b"{'pod': 'a/b'} 0\n"),
        (b"HEAD /echo", b"200", b""),
        (b"GET /absent", b"404", b"Not Found\n"),
        (b"PUT /echo", b"405", b"Method Not Allowed\n"),
        (b"GET /broken", b"500", b"Internal Server Error\n"),
    ],
)
def test_answers(request_line, status, body):
    head, _, content = exchange(request_line + LAST + b"\r\n").partition(b"\r\n\r\n")
    assert (head.split()[1], content) == (status, body)
    assert b"X-Content-Type-Options: nosniff" in head
    assert b"Content-Type: text/plain" in head


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"GET /\x00 \xff" + LAST + b"\r\n", b"400"),
        (b"GET /echo" + LAST + b"Cookie: " + b"x" * 20_000 + b"\r\n\r\n", b"200"),
        (b"GET /echo" + LAST + b"Cookie: " + b"x" * 40_000 + b"\r\n\r\n", b"400"),
        (b"POST /echo" + LAST + b"Content-Length: 1048576\r\n\r\n" + bytes(2**20), b"200"),
        (b"POST /echo" + LAST + b"Content-Length: 1048577\r\n\r\n" + bytes(2**20 + 1), b"413"),
        (b"GET /guarded" + LAST + b"Authorization: Bearer token\r\n\r\n", b"200"),
        (b"GET /guarded" + LAST + b"Authorization: Bearer \xff\xe2\x82\xac\r\n\r\n", b"401"),
    ],
    ids=["malformed", "cookies", "huge header", "largest body", "huge body", "token", "odd token"],
)
def test_a_request_is_judged_without_a_word_in_the_log(request_bytes, status, caplog):
    assert exchange(request_bytes).split()[1] == status
    assert caplog.messages == []


def test_a_connection_serves_several_requests():
    posts = [b"POST /echo" + head + b"Content-Length: 2\r\n\r\nhi" for head in (HEAD, LAST)]
    assert exchange(b"".join(posts)).count(b"{} 2\n") == 2


@pytest.mark.parametrize(
    "sent", [b"", b"GET /echo" + HEAD, b"POST /echo" + HEAD + b"Content-Length: 9\r\n\r\nhi"]
)
def test_a_client_that_stops_sending_is_dropped(monkeypatch, sent):
    monkeypatch.setattr(server, "_MAX_TRANSFER_SECONDS", 0.05)
    assert exchange(sent) == b""


def test_a_client_that_stops_reading_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(server, "_MAX_TRANSFER_SECONDS", 0.5)
    monkeypatch.setattr(server, "_MAX_CONNECTIONS", 1)

    async def main():
        async with serving() as send:
            stalled = await send(b"GET /huge" + HEAD + b"\r\n")
            await stalled.readline()
            for _ in range(150):
                if await until_closed(await send(b"GET /echo" + LAST + b"\r\n")):
                    break
                await asyncio.sleep(0.1)
            assert len(await until_closed(stalled)) < HUGE

    asyncio.run(main())


def test_surplus_connections_are_closed_and_open_ones_do_not_delay_the_end(monkeypatch):
    monkeypatch.setattr(server, "_MAX_CONNECTIONS", 2)

    async def main():
        async with serving() as send:
            for _ in range(2):
                reader = await send(b"GET /echo" + HEAD + b"\r\nGET /endless" + HEAD + b"\r\n")
                assert b"200" in await reader.readline()
            assert await until_closed(await send(b"GET /echo" + LAST + b"\r\n")) == b""

    asyncio.run(main())


def test_an_address_without_a_host_is_loopback():
    with server.listen(":0") as listener:
        assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
