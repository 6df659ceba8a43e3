import asyncio
import socket

import pytest

from roadstead.service import http


def exchange(request):
    async def echo(request):
        return http.Response.text(f"{dict(request.query)} {len(request.body)}")

    async def broken(_):
        raise KeyError("secret detail")

    async def main():
        listener = http.listen("127.0.0.1:0")
        routes = {("GET", "/echo"): echo, ("POST", "/echo"): echo, ("GET", "/broken"): broken}
        server = asyncio.create_task(http.serve(listener, routes))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(request)
        writer.write_eof()
        answer = await reader.read()
        writer.close()
        server.cancel()
        return answer

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("request_line", "status", "body"),
    [
        (b"GET /echo?pod=a%2Fb", b"200", b"{'pod': 'a/b'} 0\n"),
        (b"HEAD /echo", b"200", b""),
        (b"GET /absent", b"404", b"Not Found\n"),
        (b"PUT /echo", b"405", b"Method Not Allowed\n"),
        (b"GET /broken", b"500", b"Internal Server Error\n"),
        (b"\x00 \xff", b"400", b"Bad Request\n"),
    ],
)
def test_answers(request_line, status, body):
    head, _, content = exchange(request_line + b" HTTP/1.1\r\nHost: x\r\n\r\n").partition(b"\r\n\r\n")
    assert (head.split()[1], content) == (status, body)


def test_a_connection_serves_several_requests():
    answer = exchange(b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi" * 2)
    assert answer.count(b"{} 2\n") == 2


def test_an_address_without_a_host_is_loopback():
    with http.listen(":0") as listener:
        assert (listener.family, listener.getsockname()[0]) == (socket.AF_INET, "127.0.0.1")
