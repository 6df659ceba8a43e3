"""An event loop whose clock jumps to the next timer, so that tests never sleep and always repeat."""

import asyncio
import selectors


class DeadlockError(Exception):
    pass


class _JumpingSelector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise DeadlockError("every task waits, and no timer is set")
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _JumpingSelector()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now

    def run_in_executor(self, executor, function, *arguments):
        if executor is not None:
            # Only the default executor writes, so only it is slow or fails.
            (done := self.create_future()).set_result(function(*arguments))
            return done
        return self.create_task(self.in_place_of_a_thread(lambda: function(*arguments)))

    async def in_place_of_a_thread(self, work):
        return work()


def run_virtually(main, loop_factory=VirtualLoop):
    with asyncio.Runner(loop_factory=loop_factory) as runner:
        return runner.run(main)
