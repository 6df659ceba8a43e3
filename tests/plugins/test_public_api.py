"""What docs/plugins.md promises."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from roadstead import plugins
from roadstead.testing import node, pod
from tests.support.daemons import roadstead
from tests.support.outside_plugins import scenario_with
from tests.surface.listing import PLUGIN_MEMBERS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/plugins.md").read_text()


def test_the_surface_is_there_and_documented():
    given = {name: getattr(plugins, name) for name in plugins.__all__}

    class Spy(plugins.Filter, plugins.Scorer):
        def filter(self, pod, nodes):
            given.update(
                Filter=self, Scorer=self, Pod=pod, Nodes=nodes, Node=next(iter(nodes)), Cluster=self.cluster
            )

        def score_node(self, pod, node):
            return 0

    scenario_with(Spy, objects=[node("a"), pod("p")]).run()
    assert given.keys() == PLUGIN_MEMBERS.keys()
    for name, members in PLUGIN_MEMBERS.items():
        assert [each for each in members.split() if not hasattr(given[name], each)] == []
        assert [each for each in (name, *members.split()) if not re.search(rf"[`.]{each}\b", MANUAL)] == []


def test_the_manuals_example_runs_from_a_package_of_its_own(tmp_path):
    source, installed = shutil.copytree(ROOT / "examples/plugin", tmp_path / "source"), tmp_path / "installed"
    for name in ("site_policy.py", "config.yaml"):
        assert (source / name).read_text() in MANUAL
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", installed, source], check=True
    )
    replay = roadstead(
        "replay",
        source / "cluster.yaml",
        "--config",
        source / "config.yaml",
        environment={"PYTHONPATH": str(installed)},
    )
    placed = replay.stdout.partition("\n\n")[0]
    assert f"config.yaml\n{placed}\n...\n" in MANUAL, replay.stdout + replay.stderr
