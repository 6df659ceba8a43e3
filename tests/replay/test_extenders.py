import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from roadstead.testing import node, pod


class OnlyB(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"NodeNames": ["b"], "FailedNodes": {"a": "no licence"}}).encode())


def test_replay_asks_the_configured_extenders(replay):
    with HTTPServer(("127.0.0.1", 0), OnlyB) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        extender = {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True}
        Path("config.json").write_text(json.dumps({"extenders": [extender]}))
        run = replay([node("a"), node("b"), pod("web")], "--config", "config.json", "--output", "json")
        server.shutdown()
    assert run.outline == ["00:00 Bind web b"]
