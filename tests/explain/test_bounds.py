import asyncio
import gc
from itertools import pairwise

import anyio
import pytest
from aiohttp.test_utils import make_mocked_request

from roadstead.explain.history import History
from roadstead.explain.pods import explain_pod
from roadstead.testing import node, pod
from roadstead.web.access import Gate
from roadstead.web.pacing import BusyError, Pacer
from tests.support.memory_daemon import in_virtual_time
from tests.support.stepper import Stepper


@in_virtual_time
async def test_a_flood_of_questions_gets_a_fifth_of_the_time_and_the_surplus_is_refused():
    spent = [0]
    pacer, began = Pacer(lambda: spent[0]), anyio.current_time()

    def question(_):
        spent[0] += 0.1

    outcomes = await asyncio.gather(*(pacer.run(question) for _ in range(40)), return_exceptions=True)
    assert sum(isinstance(each, BusyError) for each in outcomes) == 8
    assert anyio.current_time() - began == pytest.approx((3.1 - 0.5) * 5, abs=0.1)


@in_virtual_time
async def test_steps_come_between_the_parts_of_a_long_question_and_its_time_runs_from_its_first_test():
    spent, steps, thresholds = [0], [], gc.get_threshold()

    async def step():
        steps.append(spent[0])

    def question(has_time):
        while spent[0] < 1 or has_time():
            spent[0] += 1 / 256
            yield
        return spent[0]

    assert await Pacer(lambda: spent[0], step).run_in_parts(question) == 1.25
    assert max(after - before for before, after in pairwise(steps)) == 2 / 256
    assert gc.get_threshold() == thresholds


@in_virtual_time
async def test_beyond_loopback_nothing_is_answered_without_a_token():
    handler = Gate("0.0.0.0", None).guarded(None)
    assert (await handler(make_mocked_request("GET", "/", {"host": "localhost"}))).status == 403


def test_a_search_that_is_out_of_time_says_so():
    stepper = Stepper(node("a", cpu=1), pod("p", cpu=2))
    answer = explain_pod(stepper.engine, History(), "default/p", has_time=lambda: False)
    assert (answer.complete, answer.fixes, answer.nodes.fitting) == (False, [], 0)


def test_an_estimate_keeps_to_the_time_allowed_unless_little_is_ahead():
    pods = [pod(f"p{number}", cpu=1, activeDeadlineSeconds=60) for number in range(60)]
    stepper = Stepper(node("a", cpu=1), *pods)
    stepper.run()

    def start(name, has_time):
        return explain_pod(stepper.engine, History(), f"default/{name}", has_time=lambda: has_time).start

    assert start("p59", False).message.endswith("the time allowed ran out on the work ahead of it")
    assert start("p5", False).at == start("p5", True).at < start("p59", True).at


def test_only_the_last_wakes_are_kept_and_a_replayed_one_is_marked():
    stepper = Stepper(node("a", cpu=1), pod("p", cpu=2))
    for _ in range(12):
        stepper.run()
        stepper.queue.activate("default/p")
    cycle = stepper.engine.begin()
    stepper.decide(cycle)
    stepper.send(node("big", cpu=2))
    stepper.engine.finish(cycle)
    stepper.run()
    stepper.send(pod("p", cpu=2, node="big"))
    wakes = explain_pod(stepper.engine, History(), "default/p").wakes
    assert len(wakes) == 8
    assert (wakes[-1].event, wakes[-1].subject, wakes[-1].replayed) == ("NodeAdd", "big", True)
