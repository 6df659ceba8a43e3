"""`kubectl roadstead`, run by the real kubectl against a real API server and a real daemon.

No kubelet runs, so no port can be forwarded. The kubectl that the plugin finds therefore answers
`port-forward` itself, with the daemon's own port, and passes every other command on.
"""

import json
import os
import subprocess
import sys

import pytest

from tests.kubernetes.test_tenants import add_tenant, pod_of
from tests.support.control_plane import kubernetes_program
from tests.support.programs import wait_until
from tests.support.workloads import node

FORWARDER = """#!/bin/sh
case "$*" in
*--namespace=roadstead\\ port-forward*)
    echo $$ "$@" > {folder}/forwarded; echo "Forwarding from 127.0.0.1:{port} -> 9470"; exec sleep 300;;
*) exec {kubectl} --cache-dir={folder}/cache "$@";;
esac
"""
PLUGIN = f"#!{sys.executable}\nfrom roadstead.cli import kubectl_main\nkubectl_main()\n"


@pytest.mark.slow
def test_a_tenant_lists_and_explains_their_own_work_with_their_own_token(plane, make_replica, tmp_path):
    for team in ("red", "blue"):
        add_tenant(plane, team)
    for name, verb, resource in (("lease", "get", "leases"), ("pod", "get", "pods,services")):
        plane.kubectl("-n", "roadstead", "create", "role", name, f"--verb={verb}", f"--resource={resource}")
        plane.kubectl(
            "-n", "roadstead", "create", "rolebinding", name, f"--role={name}", "--serviceaccount=red:user"
        )
    plane.apply(node(0, cpus=1))
    # A replica is known in its Lease by its host's name.
    (tmp_path / "sitecustomize.py").write_text("import socket\nsocket.gethostname = lambda: 'roadstead-1'\n")
    replica = make_replica()
    replica._environment["PYTHONPATH"] = str(tmp_path)
    replica.start()
    plane.create(pod_of("red", "mine", "2"))
    plane.create(pod_of("blue", "theirs", "2"))
    wait_until(lambda: replica.get("/api/v1/workloads")[1].count("NoRoom") == 2, replica.log)

    kubectl = kubernetes_program("kubectl")
    forwarder = FORWARDER.format(folder=tmp_path, port=replica.port, kubectl=kubectl)
    for name, text in (("kubectl", forwarder), ("kubectl-roadstead", PLUGIN)):
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    tenant = plane.kubeconfig_for("red:user")
    plane.kubectl("config", "set-context", "--current", "--namespace=red", kubeconfig=tenant)

    def run(*arguments, kubeconfig=tenant):
        environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "KUBECONFIG": str(kubeconfig)}
        command = [kubectl, "roadstead", *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def names(*arguments):
        done = run("queue", "-o", "json", *arguments)
        assert done.returncode == 0, done.stderr
        return [each["name"] for each in json.loads(done.stdout)["items"]]

    assert names("-A") == ["red/mine"]
    process, *arguments = (tmp_path / "forwarded").read_text().split()
    assert arguments[-2:] == ["pod/roadstead-1", ":9470"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(process), 0)
    assert run("explain", "mine").stdout.startswith("red/mine: waiting.")
    assert names("--kubeconfig", plane.kubeconfig, "-n", "blue") == ["blue/theirs"]

    login = {"client-certificate": f"{plane.folder}/client.crt", "client-key": f"{plane.folder}/client.key"}
    plane.kubectl("-n", "roadstead", "create", "rolebinding", "certified", "--role=lease", "--user=certified")
    refused = run("status", kubeconfig=plane.kubeconfig_for("", user=login))
    assert (refused.returncode, "logs in without one" in refused.stderr) == (2, True)
    lost = run("status", "--installed-in=blue", kubeconfig=plane.kubeconfig)
    assert (lost.returncode, "cannot forward a port to service/roadstead" in lost.stderr) == (1, True)
