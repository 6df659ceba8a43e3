"""The examples of these pages print what the pages say. A last line of `...` stands for the rest."""

import re

import pytest

from tests.cli.test_manual import ROOT
from tests.support.daemons import roadstead

EXAMPLES = [
    example
    for page in ("backfill.md", "devices.md", "topology.md")
    for example in re.findall(
        r"```console\n\$ roadstead (.*?)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S
    )
]


@pytest.mark.parametrize(("command", "shown"), EXAMPLES, ids=[command for command, _ in EXAMPLES])
def test_an_example_prints_what_is_shown(command, shown, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert roadstead(*command.split()).stdout.startswith(shown.removesuffix("...\n"))
