"""pyproject.toml declares exactly the distributions that the product imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
OURS = {"roadstead": ROOT / "daemon", "roadstead_schemas": ROOT / "schemas"}
# AnyIO imports it when asked to.
USED_INDIRECTLY = {"uvloop"}


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages():
    paths = [path for package, folder in OURS.items() for path in (folder / package).rglob("*.py")]
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared_and_every_dependency_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
    distributions = packages_distributions()
    foreign = set(imported_packages()) - sys.stdlib_module_names - OURS.keys()
    imported = {name_of(distributions[package][0]) for package in foreign}
    assert imported | USED_INDIRECTLY == set(map(name_of, project["dependencies"] + extras))
