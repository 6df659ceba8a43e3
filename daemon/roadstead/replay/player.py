"""Plays a stream of events into a simulation, each at the time that it bears."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from roadstead.manifests import Located
from roadstead.replay.simulation import DEFAULT_START_MS, Simulation
from roadstead.wire import InvalidFieldError
from roadstead.wire.times import unix_ms


class Timeline:
    """Events, read far enough to know when they start.

    Events that come before any with a time describe the starting state. The scheduler has its turn on
    them before the first timed event, though no time passes in between.
    """

    def __init__(self, events: Iterable[Located], default_start_ms: int = DEFAULT_START_MS) -> None:
        self._opening: list[Located] = []
        self._timed: Iterable[Located] = ()
        remaining = iter(events)
        for located in remaining:
            if at := getattr(located.event, "at", None):
                self._timed = chain([located], remaining)
                self.start_ms = unix_ms(at)
                break
            self._opening.append(located)
        else:
            self.start_ms = max(_times_in(self._opening), default=default_start_ms)

    def play(self, simulation: Simulation, warn: Callable[[str], None], until_ms: int | None = None) -> None:
        """Starts at the simulation's present. Stops before the first event after `until_ms`.

        The last instant is left open. Raises ManifestError for an invalid object that is not marked so.
        """
        shift_ms = simulation.now_ms - self.start_ms
        for located in self._opening:
            apply(simulation, located)
        if self._opening and self._timed:
            simulation.settle()
        latest, warned = None, False
        for located in self._timed:
            at = getattr(located.event, "at", None)
            if at is not None and at != latest:
                latest, at_ms = at, unix_ms(at) + shift_ms
                if until_ms is not None and at_ms > until_ms:
                    simulation.run_up_to(until_ms)
                    return
                if at_ms < simulation.now_ms and not warned:
                    warn(f"{located.file}:{located.line}: `at` goes back in time; the clock does not")
                    warned = True
                simulation.run_up_to(at_ms)
            apply(simulation, located)


def apply(simulation: Simulation, located: Located) -> None:
    try:
        if located.is_invalid:
            # The engine goes first, so that the simulated cluster never acts on an object that it rejects.
            simulation.engine.apply(located.event)
        simulation.apply(located.event)
    except InvalidFieldError as error:
        if not located.is_invalid:
            raise located.error(error.path, error.cause) from None


def _times_in(events: list[Located]) -> Iterator[int]:
    """A dump was taken no earlier than its newest object was made or started."""
    for located in events:
        if manifest := getattr(located.event, "object", None):
            if created := manifest.metadata.creation_timestamp:
                yield unix_ms(created)
            if started := getattr(getattr(manifest, "status", None), "start_time", None):
                yield unix_ms(started)
