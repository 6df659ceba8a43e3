"""The manual's links lead somewhere, and its commands have the flags that it gives them."""

import re
from pathlib import Path

from roadstead.cli.program import program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    dead = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!http)([^)]*)\)", prose_of(page)):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                dead.append(f"{page.name}: {link}")
    assert dead == []


def test_every_flag_that_follows_a_command_is_one_of_its_own():
    commands = program().commands
    shown = {
        (name, flag)
        for page in PAGES
        for name, rest in re.findall(r"roadstead (\w+)([^`#|&\n]*)", page.read_text().replace("\\\n", ""))
        for flag in re.findall(r" (--[a-z-]+)", rest)
        if name in commands
    }
    assert len(shown) > 20
    assert (
        shown - {(name, flag) for name, each in commands.items() for p in each.params for flag in p.opts}
        == set()
    )
