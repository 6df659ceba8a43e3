import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.programs import reserved_port


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        verb = self.path.removeprefix("/scheduler/")
        self.server.calls.append((verb, request))
        reply = self.server.verbs[verb](request)
        status, reply = reply if isinstance(reply, tuple) else (200, reply)
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Extender(ThreadingHTTPServer):
    """Each verb is a function from the request to the reply, or to a status and the reply."""

    request_queue_size = 128

    def __init__(self, verbs):
        super().__init__(("127.0.0.1", 0), Handler)
        self.verbs, self.calls = verbs, []

    def settings(self, **settings):
        verbs = {f"{verb}Verb": verb for verb in self.verbs}
        url = f"http://127.0.0.1:{self.server_port}/scheduler/"
        return {"urlPrefix": url, "nodeCacheCapable": True, "timeoutSeconds": 60, **verbs, **settings}

    def handle_error(self, *_):
        """A caller that has timed out has hung up."""


@pytest.fixture
def serve():
    servers = []

    def serve(**verbs):
        servers.append(server := Extender(verbs))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def gate():
    """A slow extender waits for this."""
    gate = threading.Event()
    yield gate
    gate.set()


@pytest.fixture
def dead():
    """The settings of an extender whose port is ours, but where nothing listens."""
    return {"urlPrefix": f"http://127.0.0.1:{reserved_port()}", "filterVerb": "filter"}
