"""One HTTP/1.1 connection, which carries one exchange at a time. Every way to fail is an OSError.

The bridge makes two requests for each pod, and a general client would spend most of its CPU time on them.
"""

import asyncio
import math
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

# Longer than the server's own limit of a minute, so that a request which we give up on is over there too.
SILENCE_SECONDS = 75
_FIRST_FINAL_STATUS = 200
_CLOSED = "the server closed the connection"


class Connection(asyncio.BufferedProtocol):
    """Connections may share a `buffer`, since what is read into it is parsed at once."""

    transport: asyncio.Transport

    def __init__(self, buffer: memoryview) -> None:
        self._buffer = buffer
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        # Why it can carry nothing more.
        self._failure: OSError | None = None
        # When it last carried something, in either direction.
        self.active_at = self._loop.time()
        # Of the latest response. The status is 0 until all headers have come.
        self.status = 0
        self._is_complete = True
        self._headers: dict[bytes, bytes] = {}
        self._parts: list[bytes] = []
        self._untaken_bytes, self._read_ahead = 0, math.inf
        self._is_paused = False
        # The parser calls these two most, and built-in methods cost it least.
        self.on_header, self.on_body = self._headers.__setitem__, self._parts.append
        self._parser = HttpResponseParser(self)

    @property
    def is_reusable(self) -> bool:
        """A request that was cancelled may have left a whole answer unread."""
        return self._is_complete and not (self._parts or self._failure)

    @property
    def is_unanswered(self) -> bool:
        return not (self.status or self._is_complete)

    def is_fresher_than(self, seconds: float) -> bool:
        return not self.transport.is_closing() and self._loop.time() - self.active_at < seconds

    def send(self, request: bytes) -> None:
        if self.transport.is_closing():
            raise self._failure or ConnectionError(_CLOSED)
        self.status, self._is_complete, self._read_ahead = 0, False, math.inf
        self._headers.clear()
        self.active_at = self._loop.time()
        self.transport.write(request)

    def header(self, name: bytes) -> bytes:
        """`name` is in lower case."""
        return next((value.strip() for key, value in self._headers.items() if key.lower() == name), b"")

    async def until_status(self) -> None:
        while not self.status:
            await self._news()

    async def read(self, read_ahead: int) -> bytes:
        """What has come of the body since the last call. It is empty only at the end.

        Until the next call, reading pauses once `read_ahead` more bytes have come.
        """
        self._read_ahead = read_ahead
        while not (self._parts or self._is_complete):
            await self._news()
        return self._take()

    async def read_all(self) -> bytes:
        while not self._is_complete:
            await self._news()
        return self._take()

    def close(self, reason: str = "the connection was closed") -> None:
        self._failure = self._failure or OSError(reason)
        self.transport.abort()

    def _take(self) -> bytes:
        if self._is_paused:
            self._is_paused, self.active_at = False, self._loop.time()
            if not self.transport.is_closing():
                self.transport.resume_reading()
        body, self._untaken_bytes = b"".join(self._parts), 0
        self._parts.clear()
        return body

    def _news(self) -> asyncio.Future[None]:
        if self._failure:
            raise self._failure
        self._waiter = self._loop.create_future()
        return self._waiter

    def _check_silence(self) -> None:
        """One timer serves all exchanges, since setting one for each would cost more than parsing it."""
        left = SILENCE_SECONDS - (0 if self._is_paused else self._loop.time() - self.active_at)
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_silence)
        else:
            self.close(f"no answer for {SILENCE_SECONDS} s")

    # The event loop calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._check_silence()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.active_at = self._loop.time()
        try:
            self._parser.feed_data(self._buffer[:nbytes])
        except (HttpParserError, HttpParserUpgrade) as error:
            self.close(f"the answer is not valid HTTP: {error}")
        self._untaken_bytes += nbytes
        if self._untaken_bytes > self._read_ahead and self._parts and not (self._is_paused or self._failure):
            self._is_paused = True
            self.transport.pause_reading()
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        has_length = self.header(b"content-length") or self.header(b"transfer-encoding")
        if self.status and not (has_length or exc or self._failure):
            self._is_complete = True
        self._failure = self._failure or ConnectionError(f"{_CLOSED}: {exc}" if exc else _CLOSED)
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
        self.retire()

    def retire(self) -> None:
        """Stops the timer, and ends the cycle with the parser, which rare full collections would keep."""
        if self._timer:
            self._timer.cancel()
        self._parser = HttpResponseParser(None)

    # The parser calls these.

    def on_message_begin(self) -> None:
        if self._is_complete:
            # It would be taken for the answer to the next request.
            raise OSError("an answer to no request")

    def on_headers_complete(self) -> None:
        # An interim response is followed by the real one.
        if (status := self._parser.get_status_code()) >= _FIRST_FINAL_STATUS:
            self.status = status

    def on_message_complete(self) -> None:
        if self.status:
            self._is_complete = True
            if not self._parser.should_keep_alive():
                self._failure = OSError("the server takes no more requests on this connection")
