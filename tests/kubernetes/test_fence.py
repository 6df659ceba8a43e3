import asyncio

from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from tests.support.kubernetes import PODS, our_pod


def test_a_write_is_withheld_if_the_term_ends_while_it_waits_for_its_connection(plane):
    async def create(name, *, is_overtaken):
        async with open_api(Credentials(plane.kubeconfig, None)) as api:
            term = {"is_on": True}
            api.may_write = lambda: term["is_on"]
            write = asyncio.create_task(api.request("POST", PODS, our_pod(name)))
            await asyncio.sleep(0)
            term["is_on"] = not is_overtaken
            return (await write).ok

    assert asyncio.run(create("in-time", is_overtaken=False))
    assert not asyncio.run(create("late", is_overtaken=True))
    assert [pod["metadata"]["name"] for pod in plane.pods()] == ["in-time"]
