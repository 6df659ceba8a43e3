"""Stands between the bridge and a real API server on loopback, and spoils chosen requests."""

import http.client
import json
import re
import ssl
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ApiProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.plane = plane
        self.tls = ssl.create_default_context(cafile=plane.folder / "certs/apiserver.crt")
        # Each is "METHOD path".
        self.requests = []
        self.faults = []
        self.writes_under_way = set()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def spoil(self, pattern, *faults):
        """Each of the next requests that match gets one of the faults, in place of being passed on."""
        with self.lock:
            self.faults += [(pattern, fault) for fault in faults]

    def seen(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def take_fault(self, request):
        with self.lock:
            self.requests.append(request)
            for index, (pattern, _) in enumerate(self.faults):
                if re.search(pattern, request):
                    return self.faults.pop(index)[1]
        return pass_on

    def close(self):
        self.shutdown()
        self.server_close()


def answer(status, body=None, **headers):
    def fault(exchange):
        exchange.send_response(status)
        for name, value in headers.items():
            exchange.send_header(name.replace("_", "-"), value)
        exchange.end_headers()
        exchange.wfile.write(json.dumps(body or {"message": "spoilt"}).encode() + b"\n")

    return fault


def pass_on(exchange):
    exchange.pass_on()


def lose_answer(exchange):
    with closing(exchange.ask()) as connection:
        connection.getresponse().read()


def hold_until(released):
    def fault(exchange):
        released.wait(120)
        exchange.pass_on()

    return fault


class _Exchange(BaseHTTPRequestHandler):
    def _handle(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.command != "GET":
            self.server.writes_under_way.add(self)
        with suppress(OSError, http.client.HTTPException):
            self.server.take_fault(f"{self.command} {self.path}")(self)
        self.server.writes_under_way.discard(self)

    do_GET = do_POST = do_PATCH = do_DELETE = _handle  # noqa: N815

    def ask(self):
        connection = http.client.HTTPSConnection("127.0.0.1", self.server.plane.port, context=self.server.tls)
        connection.request(self.command, self.path, self.body or None, dict(self.headers))
        return connection

    def pass_on(self):
        with closing(self.ask()) as connection:
            response = connection.getresponse()
            self.send_response(response.status)
            self.end_headers()
            while chunk := response.read1():
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass
