"""The examples of these pages print what the pages say. A line of `...` stands for any lines."""

import os
import re
import shlex
import subprocess

import pytest

from tests.cli.test_manual import ROOT
from tests.support.daemons import ROADSTEAD

PAGES = "backfill gangs gpu jobs migration placement preemption queue quota topology yunikorn"
EXAMPLES = [
    pytest.param(block.splitlines(), id=f"{page}-{index}")
    for page in PAGES.split()
    for index, block in enumerate(
        re.findall(r"```console\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    )
]


@pytest.mark.parametrize("lines", EXAMPLES)
def test_an_example_prints_what_is_shown(lines):
    script = [f'roadstead() {{ {shlex.join(ROADSTEAD)} "$@"; }}', "exec 2>&1"]
    for line in lines:
        if line.startswith("$ "):
            script += [f"echo {shlex.quote(line)}", line.removeprefix("$ ")]
    printed = subprocess.run(
        ["bash", "-ec", "\n".join(script)],
        cwd=ROOT,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        capture_output=True,
        text=True,
    )
    shown = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)
    assert printed.returncode == 0, printed.stdout
    assert re.fullmatch(shown, printed.stdout), printed.stdout
