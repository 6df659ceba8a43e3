import json
from dataclasses import dataclass

import pytest
import typer
from typer.testing import CliRunner

from roadstead.cli.commands.replay import replay as command


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        """The summary, with its columns closed up."""
        assert self.status == 0, self.err
        return [" ".join(line.split()) for line in self.out.splitlines()]

    @property
    def decisions(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def outline(self):
        """Each decision as `mm:ss Type pod node`."""
        words = (
            [each["at"][14:-1], each["type"], each.get("pod"), each.get("node")] for each in self.decisions
        )
        return [" ".join(filter(None, each)).replace("default/", "") for each in words]


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Runs the command in this process. An argument that is a list becomes a file of JSON Lines."""
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(command)

    def replay(*arguments, stdin=None):
        words = list(map(str, arguments))
        for index, argument in enumerate(arguments):
            if isinstance(argument, list):
                words[index] = f"events-{index}.jsonl"
                (tmp_path / words[index]).write_text("".join(json.dumps(each) + "\n" for each in argument))
        result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
        return Run(result.exit_code, result.stdout, result.stderr)

    return replay
