"""Stands between a client and a broker on loopback, to delay confirms or break the connection."""

import socket
import struct
import threading
from contextlib import suppress

_METHOD_FRAME = 1
_BASIC_ACK = struct.pack(">HH", 60, 80)


class AmqpProxy:
    def __init__(self, broker_port):
        self._broker_port = broker_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._lock = threading.Lock()
        self._is_holding = False
        self.held = []
        self.is_silent = False
        self.url = f"amqp://guest:guest@127.0.0.1:{self._listener.getsockname()[1]}/"
        threading.Thread(target=self._accept, daemon=True).start()

    def hold_confirms(self):
        self._is_holding = True

    def release_confirms(self):
        with self._lock:
            self._is_holding = False
            for client, frame in self.held:
                client.sendall(frame)
            self.held.clear()

    def cut(self):
        """Breaks every connection, and loses the confirms that were held."""
        with self._lock:
            self._is_holding = self.is_silent = False
            self.held.clear()
            sockets, self._sockets = self._sockets, []
        for each in sockets:
            _shut(each)

    def close(self):
        _shut(self._listener)
        self.cut()

    def _accept(self):
        with self._listener, suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                broker = socket.create_connection(("127.0.0.1", self._broker_port))
                self._sockets += [client, broker]
                for pump in (self._upward, self._downward):
                    threading.Thread(target=pump, args=(client, broker), daemon=True).start()

    def _upward(self, client, broker):
        with suppress(OSError):
            while data := client.recv(2**16):
                broker.sendall(data)
        _shut(broker)

    def _downward(self, client, broker):
        with suppress(OSError), broker.makefile("rb") as frames:
            while len(header := frames.read(7)) == 7:
                kind, _, size = struct.unpack(">BHI", header)
                payload = frames.read(size + 1)
                with self._lock:
                    if self._is_holding and kind == _METHOD_FRAME and payload.startswith(_BASIC_ACK):
                        self.held.append((client, header + payload))
                    elif not self.is_silent:
                        client.sendall(header + payload)
        _shut(client)


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
