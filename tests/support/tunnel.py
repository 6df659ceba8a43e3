"""An HTTP proxy on loopback. Whatever it is asked to connect to, it connects to one loopback port."""

import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Tunnel(ThreadingHTTPServer):
    def __init__(self, port, tls=None):
        super().__init__(("127.0.0.1", 0), _Connect)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.target_port = port
        self.refuses = False
        # The target and the headers of each CONNECT.
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Connect(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(407 if self.server.refuses else 200)
        self.end_headers()
        if self.server.refuses:
            return
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as server, suppress(OSError):
            peers = {server: self.connection, self.connection: server}
            while chunk := (ready := select.select(peers, [], [])[0][0]).recv(2**16):
                peers[ready].sendall(chunk)

    def log_message(self, *_):
        pass
