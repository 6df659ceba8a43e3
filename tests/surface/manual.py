"""The names that the user manual shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
_FOR_DEVELOPERS = ("architecture.md", "performance.md")


class Manual:
    """A name is shown if it is a word of a code span or a code block. Prose is full of words like `state`."""

    def __init__(self, root=ROOT):
        pages = [root / "README.md", *(root / "docs").glob("*.md")]
        self._words = {page.name: _code_in(page) for page in pages if page.name not in _FOR_DEVELOPERS}

    def shows(self, name, page=None):
        return any(name in words for each, words in self._words.items() if page in (None, each))


def _code_in(page):
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.DOTALL))
    return {*re.findall(r"\w+", code), *re.findall(r"[\w-]+", code)}
