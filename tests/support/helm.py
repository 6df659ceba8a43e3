"""Helm, with none of its user's settings, and the chart."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import find_program

CHART = Path(__file__).parents[2] / "deploy/chart"


class HelmError(Exception):
    pass


def helm(*arguments, values=None, kubeconfig=os.devnull):
    command = [find_program("helm", "kubernetes-helm"), *map(str, arguments)]
    command += ["--values", "-"] if values else []
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "KUBECONFIG": str(kubeconfig)}
        result = subprocess.run(
            command, input=json.dumps(values), capture_output=True, text=True, env=environment, check=False
        )
    if result.returncode:
        raise HelmError(result.stdout + result.stderr)
    return result.stdout
