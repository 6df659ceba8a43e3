"""Trial changes. Nobody copies the state: a plan changes it and remembers the way back."""

from collections.abc import Callable
from typing import Self

from roadstead.cluster.signals import Event


class Plan:
    """Use it in a `with`. Unless it is committed, leaving undoes every change, and none fires a hint.

    Plans nest. What an inner plan commits is undone if the outer one is not committed.
    """

    __slots__ = ("_changes", "_committed", "_first_change", "_open", "undo")

    def __init__(self, open_plans: list["Plan"], changes: list[Event]) -> None:
        self._open = open_plans
        self._changes = changes
        self._first_change = len(changes)
        self._committed = False
        self.undo: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        self._open.append(self)
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        steps, self.undo = self.undo, []
        if self._committed and failure is None:
            self._open.pop()
            if self._open:
                self._open[-1].undo += steps
            return
        # Undoing records steps of its own, which go to this plan and are dropped with it.
        for step in reversed(steps):
            step()
        self._open.pop()
        del self._changes[self._first_change :]

    def commit(self) -> None:
        self._committed = True
