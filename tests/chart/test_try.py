import os
import re
import signal
import subprocess
import urllib.request
from itertools import takewhile
from pathlib import Path

import pytest

from tests.support.helm import CHART
from tests.support.programs import wait_until


@pytest.mark.slow
def test_the_commands_that_make_try_prints_work_and_ctrl_c_leaves_nothing():
    with subprocess.Popen(
        ["make", "try"], cwd=CHART.parents[1], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        start_new_session=True,
    ) as make:  # fmt: skip
        try:
            welcome = "".join(takewhile(lambda line: "Ctrl-C" not in line, make.stdout))
            export, deploy, submit, look = re.findall(r"^  (.*)", welcome, re.MULTILINE)

            def run(command):
                environment = os.environ | {"KUBECACHEDIR": f"{folder}/cache"}
                return subprocess.check_output(f"{export}; {command}", shell=True, text=True, env=environment)

            folder = Path(re.search(r"KUBECONFIG=(\S+)", export)[1]).parent
            run(f"{deploy} && {submit}")
            for pattern, count in (
                (r"web-.* 1/1 +Running", 4),
                (r"first-.*Completed", 3),
                (r"second-.*Running", 3),
            ):
                wait_until(lambda: len(re.findall(pattern, run(look))) == count, lambda: run(look))  # noqa: B023
            run("kubectl delete deployment web --cascade=foreground --timeout=60s")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(re.search(r"http://\S+", welcome)[0]) as page:
                assert "Roadstead" in page.read().decode()
        finally:
            os.killpg(make.pid, signal.SIGINT)
        assert "Traceback" not in make.communicate(timeout=30)[1]
    assert not folder.exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(make.pid, 0)
