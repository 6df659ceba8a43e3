"""The event loop that the daemon and the bridge run on."""

import gc
from collections.abc import Awaitable, Callable

import anyio

_FULL_COLLECTION_EVERY = 100


def run_loop(main: Callable[[], Awaitable[None]], *, collect_every: int) -> None:
    """Raises the first failure of any task. Garbage is collected after so many new objects."""
    # The state and the libraries are large and have few cycles, so collections would walk them for nothing.
    gc.freeze()
    gc.set_threshold(collect_every, 20, _FULL_COLLECTION_EVERY)
    try:
        anyio.run(main, backend_options={"use_uvloop": True})
    except ExceptionGroup as errors:
        raise first_of(errors) from None
    finally:
        # Spares the collection at exit.
        gc.freeze()


def free_old_state() -> None:
    """It has cycles, and under `run_loop` full collections are so rare that each reload would keep one."""
    if gc.get_threshold()[2] >= _FULL_COLLECTION_EVERY:
        gc.collect()


def first_of(error: BaseException) -> BaseException:
    """When a link breaks, each task that used it raises the same news."""
    return first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
