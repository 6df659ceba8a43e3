import textwrap

import pytest

from roadstead.manifests import read_events


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def read(tmp_path, monkeypatch, warnings):
    """Saves each text or bytes as a file, and reads them all."""
    monkeypatch.chdir(tmp_path)

    def read(*contents):
        names = [f"{index or ''}input" for index in range(len(contents))]
        for file, content in zip(names, contents, strict=True):
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            (tmp_path / file).write_bytes(data)
        return list(read_events(names, warnings.append))

    return read
