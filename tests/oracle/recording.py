"""A recorded case: NAME.events.jsonl.gz, which `roadstead replay` reads, and NAME.expect.json.gz."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

CONFIG = Path(__file__).parent / "kube-scheduler.yaml"


class Recording(NamedTuple):
    folder: Path
    name: str

    @classmethod
    def all_under(cls, root):
        paths = sorted(root.rglob("*.events.jsonl.gz"))
        return [cls(path.parent, path.name.partition(".")[0]) for path in paths]

    def __str__(self):
        return f"{self.folder.name}/{self.name}"

    @property
    def events(self):
        return self.folder / f"{self.name}.events.jsonl.gz"

    def expected(self):
        """For each probe: its feasible nodes with their scores, or why it fits nowhere, or its victims."""
        return json.loads(gzip.decompress(self._expect.read_bytes()))

    def write(self, events, expected):
        self.folder.mkdir(parents=True, exist_ok=True)
        for path, values in ((self.events, events), (self._expect, [expected])):
            text = "".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values)
            path.write_bytes(gzip.compress(text.encode(), mtime=0))

    @property
    def _expect(self):
        return self.folder / f"{self.name}.expect.json.gz"
