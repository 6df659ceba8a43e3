"""What a user installs must run from outside the checkout."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import msgspec
import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_works(environment, folder):
    origin = run(environment / "bin/python", "-c", "import roadstead; print(roadstead.__file__)", cwd=folder)
    assert Path(origin.strip()).is_relative_to(environment)
    shutil.copy(ROOT / "examples/small-cluster.yaml", folder)
    assert "7 pods placed" in run(environment / "bin/roadstead", "replay", "small-cluster.yaml", cwd=folder)
    assert "Bind" in run(environment / "bin/roadstead", "demo", cwd=folder)
    assert "kubectl roadstead queue" in run(environment / "bin/kubectl-roadstead", "queue", "-h", cwd=folder)


def test_a_wheel_runs(tmp_path):
    """It borrows this environment's dependencies, so it needs no network."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    environment = tmp_path / "environment"
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl"), cwd=tmp_path)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(msgspec.__file__).parents[1]))
    assert_works(environment, tmp_path)


@pytest.mark.slow
def test_an_install_from_git_runs_on_its_declared_dependencies_alone(tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, with_pip=True)
    run(environment / "bin/pip", "install", f"git+{ROOT.as_uri()}", cwd=tmp_path)
    assert_works(environment, tmp_path)
