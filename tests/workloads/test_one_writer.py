"""Only the life cycle writes a workload's status."""

import ast
from pathlib import Path

import pytest

import roadstead
from roadstead.workloads.status import WorkloadStatus

SOURCE = Path(roadstead.__file__).parent
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SETTERS = ("setattr", "__setattr__", "force_setattr")


def sites(text, matches):
    """The innermost function around each node that matches."""

    def walk(node, function):
        if matches(node):
            yield function
        for child in ast.iter_child_nodes(node):
            yield from walk(child, node.name if isinstance(node, FUNCTIONS) else function)

    return list(walk(ast.parse(text), ""))


def in_source(matches):
    texts = {str(path.relative_to(SOURCE)): path.read_text() for path in SOURCE.rglob("*.py")}
    return {(name, site) for name, text in texts.items() if "status" in text for site in sites(text, matches)}


def called(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def assigns_status(node):
    """Of any object, since a syntax tree has no types. A class may set its own: Workload is checked apart."""
    if isinstance(node, ast.Attribute) and node.attr == "status" and not isinstance(node.ctx, ast.Load):
        return ast.unparse(node.value) != "self"
    return called(node).rpartition(".")[2] in SETTERS and "'status'" in map(ast.unparse, node.args)


def test_only_the_life_cycle_assigns_a_status():
    assert in_source(assigns_status) == {("workloads/lifecycle.py", "_set")}


def test_a_workload_does_not_assign_its_own():
    def stores_status(node):
        return isinstance(node, ast.Attribute) and node.attr == "status" and isinstance(node.ctx, ast.Store)

    assert sites((SOURCE / "workloads/model.py").read_text(), stores_status) == []


def test_only_the_life_cycle_and_a_restore_give_a_workload_its_first_status():
    makers = in_source(lambda node: called(node) in ("Workload", "model.Workload"))
    assert {name for name, _ in makers} == {"workloads/lifecycle.py", "quota/snapshot.py"}


def test_a_status_cannot_be_changed_in_place():
    assert WorkloadStatus.__struct_config__.frozen


@pytest.mark.parametrize(
    "line",
    [
        "workload.status = new",
        "self.workload.status, other = new",
        "found[key].status: Status = new",
        "setattr(workload, 'status', new)",
    ],
)
def test_each_form_of_assignment_is_found(line):
    assert sites(f"def writer():\n    {line}", assigns_status) == ["writer"]
