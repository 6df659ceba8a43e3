"""A line on standard error that says how far a long run has come."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ERASE_LINE = "\r\x1b[K"
_TERMINAL_INTERVAL_SECONDS = 0.5
_LOG_INTERVAL_SECONDS = 5.0


@contextmanager
def progress(describe: Callable[[], str]) -> Iterator[None]:
    """A thread does the asking, so the run pays nothing for each event. A short run prints nothing."""
    on_terminal = sys.stderr.isatty()
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(_TERMINAL_INTERVAL_SECONDS if on_terminal else _LOG_INTERVAL_SECONDS):
            # The cursor goes back to the margin, so that other output overwrites the line.
            sys.stderr.write(f"{_ERASE_LINE}{describe()}\r" if on_terminal else f"{describe()}\n")
            sys.stderr.flush()

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        ended.set()
        reporter.join()
        if on_terminal:
            sys.stderr.write(_ERASE_LINE)
            sys.stderr.flush()
