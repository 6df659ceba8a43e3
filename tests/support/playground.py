"""`make try`: the chart on a throw-away API server, with pretend nodes and kubelets."""

import shlex
import shutil
import signal
import sys
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.control_plane import ApiError, kubernetes_program
from tests.support.helm import CHART
from tests.support.kubernetes import empty_kubernetes
from tests.support.releases import MUTATING_POLICIES, Container, Release
from tests.support.workloads import node

NODES, CPUS, JOB_SECONDS = 4, 8, 30
_CONTROLLERS = "deployment", "replicaset", "job", "garbagecollector", "namespace", "disruption"
_EXAMPLE = CHART.parents[1] / "examples/kubernetes/queued-jobs.yaml"

_WELCOME = """
Roadstead is scheduling {nodes} pretend nodes of {cpus} CPUs.
No container runs, and a Job's pods end after {seconds} s. In another terminal:

  export {variables}

  kubectl create deployment web --image=nginx --replicas=4
  kubectl create -f {example}
  kubectl get pods,workloads -o wide

The page is at http://127.0.0.1:{port}/
Ctrl-C ends it all, and keeps nothing."""


def _welcome(kubeconfig, port):
    variables = f"KUBECONFIG={shlex.quote(str(kubeconfig))}"
    if not shutil.which("kubectl"):
        variables += f' PATH="$PATH":{shlex.quote(str(kubernetes_program("kubectl").parent))}'
    sizes = {"nodes": NODES, "cpus": CPUS, "seconds": JOB_SECONDS}
    return _WELCOME.format(variables=variables, example=shlex.quote(str(_EXAMPLE)), port=port, **sizes)


def _stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def next_status(pod, now):
    """What a bound pod's kubelet has to report, if anything."""
    status = pod["status"]
    if status["phase"] == "Pending":
        phase, started_at = "Running", now
    elif status["phase"] == "Running" and pod["spec"]["restartPolicy"] != "Always":
        phase, started_at = "Succeeded", datetime.fromisoformat(status["startTime"])
        if now < started_at + timedelta(seconds=JOB_SECONDS):
            return None
    else:
        return None
    runs, times = phase == "Running", {"startedAt": _stamp(started_at)}
    ended = times | {"finishedAt": _stamp(now), "exitCode": 0, "reason": "Completed"}
    state = {"ready": runs, "state": {"running": times} if runs else {"terminated": ended}}
    ready = {"type": "Ready", "status": str(runs), "lastTransitionTime": _stamp(now)}
    return {
        "phase": phase,
        "startTime": _stamp(started_at),
        "conditions": [*(each for each in status.get("conditions", ()) if each["type"] != "Ready"), ready],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"]} | state for each in pod["spec"]["containers"]
        ],
    }


def play_kubelets(plane):
    for pod in plane.call("GET", "/api/v1/pods?fieldSelector=spec.nodeName!=")["items"]:
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        # The pod may have changed or gone since it was listed. The next round sees that.
        with suppress(ApiError):
            if "deletionTimestamp" in metadata:
                plane.call(
                    "DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                )
            elif status := next_status(pod, datetime.now(UTC)):
                guard = {"resourceVersion": metadata["resourceVersion"]}
                plane.call("PATCH", f"{path}/status", {"metadata": guard, "status": status})


def play(stack):
    print("Starting an API server. The first time, it and Helm are fetched from conda-forge.", flush=True)
    plane = stack.enter_context(empty_kubernetes(*MUTATING_POLICIES))
    plane.start_controllers(*_CONTROLLERS)
    release = Release(plane)
    release.install(policies={"setSchedulerName": True})
    plane.kubectl("label", "namespace", "default", "roadstead/managed=true")
    for each in (node(index, CPUS) for index in range(NODES)):
        each["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
        plane.create(each)
    roadstead = Container(plane.folder / "roadstead", release, "statefulset/roadstead").launch()
    stack.callback(roadstead.kill)
    roadstead.wait_until_ready()
    print(_welcome(plane.kubeconfig, roadstead.port), flush=True)
    while roadstead.process.poll() is None:
        play_kubelets(plane)
        time.sleep(0.5)
    sys.exit(f"Roadstead has ended:\n{roadstead.log()[-3000:]}")


def main():
    endings = signal.SIGINT, signal.SIGTERM, signal.SIGHUP

    def end(*_):
        # A second Ctrl-C must not cut the cleaning short.
        for number in endings:
            signal.signal(number, signal.SIG_IGN)
        sys.exit(0)

    for number in endings:
        signal.signal(number, end)
    try:
        with ExitStack() as stack:
            play(stack)
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        sys.exit(f"make try: {missing}")


if __name__ == "__main__":
    main()
