"""Internal. The `roadstead` command. Each module in `commands` holds one function of its own name."""

import errno
import gc
import os
import sys

_INTERRUPTED = 130


def main() -> None:
    _run(as_plugin=False)


def kubectl_main() -> None:
    _run(as_plugin=True)


def _run(*, as_plugin: bool) -> None:
    # Imports and the state make many objects and little garbage, so frequent collections find nothing.
    gc.set_threshold(200_000, 20, 100)
    # The matrices are too small to share out, and a BLAS thread for each core only costs CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        # Imported here, so that NumPy sees that setting, and Ctrl-C during the imports is caught.
        from roadstead.cli.kubectl_plugin import plugin
        from roadstead.cli.program import program

        try:
            plugin()(prog_name="kubectl roadstead") if as_plugin else program()(prog_name="roadstead")
        finally:
            # At exit it would be too late to report a failure.
            if sys.stdout:
                sys.stdout.flush()
    except (KeyboardInterrupt, OSError, BaseExceptionGroup) as error:
        status = _status_after(error)
        if status is None:
            raise
        sys.exit(status)


def _status_after(error: BaseException) -> int | None:
    """The exit status for Ctrl-C and for output that cannot be written. Anything else is a bug."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, KeyboardInterrupt):
        return _INTERRUPTED
    if not isinstance(error, OSError) or error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT):
        return None
    if error.errno != errno.EPIPE:
        print(f"error: cannot write {error.filename or 'the output'}: {error.strerror}", file=sys.stderr)
    # What is still buffered would fail again at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1
