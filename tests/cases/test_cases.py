"""Replays each case, and compares it with its right outcome. README.md describes the format."""

import json
import os
from pathlib import Path

import msgspec
import pytest
import typer
from typer.testing import CliRunner

from roadstead.cli.commands.replay import replay
from tests.cases.expectation import Expectation

HERE = Path(__file__).parent
KUEUE = Path(os.environ.get("KUEUE_CASES") or HERE.parents[2] / "shared/data/kueue/quota")

# A case whose replay never ends must not hold up the suite.
pytestmark = pytest.mark.timeout(60)


def cases_in(folder):
    """Each case's path, without a suffix."""
    return [Path(str(path).removesuffix(".expect.json")) for path in sorted(folder.rglob("*.expect.json"))]


def kueue_cases():
    if not KUEUE.is_dir() and "KUEUE_CASES" not in os.environ:
        return [pytest.param(None, marks=pytest.mark.skip("Kueue's cases are not beside this checkout"))]
    cases = cases_in(KUEUE)
    assert cases, f"{KUEUE} holds no case"
    return [pytest.param(case, id=case.name) for case in cases]


def check(case):
    expected = msgspec.json.decode(Path(f"{case}.expect.json").read_bytes(), type=Expectation)
    [events] = [path for suffix in (".yaml", ".jsonl") if (path := Path(f"{case}{suffix}")).exists()]
    config = Path(f"{case}.config.yaml")
    flags = [*expected.flags, *(["--config", str(config)] if config.exists() else [])]
    app = typer.Typer()
    app.command()(replay)
    result = CliRunner().invoke(app, [str(events), "--output", "json", *flags], catch_exceptions=False)
    assert result.exit_code == expected.exit, f"{expected.why}\n{result.stderr}"
    unsaid = [f"does not say {text!r}" for text in expected.says if text not in result.stdout + result.stderr]
    decisions = [json.loads(line) for line in result.stdout_bytes.splitlines()]
    assert unsaid + expected.differences(decisions) == [], expected.why


@pytest.mark.parametrize("case", cases_in(HERE), ids=lambda case: str(case.relative_to(HERE)))
def test_case(case):
    check(case)


@pytest.mark.parametrize("case", kueue_cases())
def test_kueues_own_case(case):
    check(case)
