import textwrap
from pathlib import Path

import pytest

from roadstead.config import load_settings


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def load(tmp_path, monkeypatch, warnings):
    """Saves the text or bytes as c.yaml, and loads that."""
    monkeypatch.chdir(tmp_path)

    def load(content, policy=None, scheduler_name=None):
        path = Path("c.yaml")
        path.write_bytes(
            content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        )
        return load_settings(path, policy=policy, scheduler_name=scheduler_name, warn=warnings.append)

    return load
