import pytest

from roadstead.testing import node
from tests.support.daemons import lines_of, roadstead


@pytest.mark.parametrize("flags", [["--export"], ["--update", "--expect"], ["--report"]])
def test_an_input_is_never_overwritten(tmp_path, flags):
    events = tmp_path / "events.html"
    events.write_text(text := lines_of([node("n")]))
    result = roadstead("replay", events, *flags, tmp_path / "." / "events.html")
    assert (result.returncode, events.read_text()) == (2, text)
    assert "would be overwritten" in result.stderr
