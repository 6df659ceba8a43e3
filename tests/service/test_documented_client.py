"""The Python executor of docs/wire.md, against the real daemon."""

import re
from pathlib import Path

import anyio

from roadstead.client import Client
from tests.support.memory_daemon import ScriptedBus, in_virtual_time, running

MANUAL = Path(__file__).parents[2] / "docs/wire.md"


@in_virtual_time
async def test_it_starts_its_pod_once_and_confirms_the_bind(capsys):
    [program] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    bus, names = ScriptedBus(), {}
    exec(program.removesuffix("asyncio.run(main())\n"), names)
    names["connect"] = lambda _, source: Client(bus, source=source)

    async with running(bus) as daemon:
        with anyio.move_on_after(5):
            await names["main"]()
        [unconfirmed] = [each for each in daemon.samples() if each.name == "roadstead_unconfirmed_binds"]

    assert capsys.readouterr().out == "start default/web on a\n"
    assert unconfirmed.values == {(): 0}
