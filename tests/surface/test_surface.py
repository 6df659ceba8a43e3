"""What a release's manual shows works with every later release."""

from tests.surface.listing import facts, released
from tests.surface.manual import Manual


def test_nothing_that_a_manual_has_shown_is_gone_or_changed():
    # Whether today's manual still shows it does not matter.
    broken = sorted(released() - facts(lambda name, page=None: True))
    advice = "keep these, or remove their lines and put the upgrade step in CHANGELOG.md:\n"
    assert not broken, advice + "\n".join(broken)


def test_all_that_the_manual_shows_is_listed():
    new = sorted(facts(Manual().shows) - released())
    assert not new, "to promise these, run `python -m tests.surface.listing`:\n" + "\n".join(new)


def test_a_name_is_shown_only_as_code_on_a_users_page(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("Give `--state-dir DIR` for the journal.")
    (tmp_path / "docs/api.md").write_text('```json\n{"role": "leader"}\n```')
    (tmp_path / "docs/architecture.md").write_text("`Engine`")
    manual = Manual(tmp_path)

    names = "--state-dir", "--state", "journal", "role", "Engine"
    assert [name for name in names if manual.shows(name)] == ["--state-dir", "role"]
    assert [name for name in names if manual.shows(name, "api.md")] == ["role"]
