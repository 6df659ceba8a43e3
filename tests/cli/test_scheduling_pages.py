"""The examples of these pages print what the pages say. A line of `...` stands for any lines."""

import re
import shlex
import subprocess
import sys

import pytest

from roadstead.cli.program import program
from tests.cli.test_manual import ROOT

PAGES = "backfill gangs gpu jobs migration placement preemption queue quota topology yunikorn"
EXAMPLES = [
    pytest.param(block.splitlines(), id=f"{page}-{index}")
    for page in PAGES.split()
    for index, block in enumerate(
        re.findall(r"```console\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    )
]


@pytest.mark.parametrize("lines", EXAMPLES)
def test_an_example_prints_what_is_shown(lines, monkeypatch, capsys, tmp_path):
    """The commands run in this process, since starting one takes far longer than these replays."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "stderr", sys.stdout)
    piped = tmp_path / "piped"
    for line in (each for each in lines if each.startswith("$ ")):
        print(line)
        source, _, command = line.removeprefix("$ ").rpartition(" | ")
        name, *arguments = shlex.split(command)
        if source:
            piped.write_bytes(subprocess.check_output(shlex.split(source)))
        if name == "cd":
            monkeypatch.chdir(*arguments)
        else:
            arguments = [str(piped) if each == "-" else each for each in arguments]
            assert not program().main(arguments, standalone_mode=False)
    printed = capsys.readouterr().out
    shown = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)
    assert re.fullmatch(shown, printed), printed
