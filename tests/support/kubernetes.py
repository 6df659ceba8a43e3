"""A control plane with Roadstead's manifests applied, and the bridge as a real process."""

import json
import signal
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support import workloads
from tests.support.control_plane import ApiError, ControlPlane, kubernetes_program
from tests.support.daemons import ROADSTEAD, DaemonProcess
from tests.support.programs import reserved_port, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy/kubernetes"
LIVE_ACCOUNT, SHADOW_ACCOUNT = "roadstead:roadstead-bridge", "roadstead-shadow:roadstead-bridge-shadow"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
PODS = "/api/v1/namespaces/default/pods"


class Kubernetes(ControlPlane):
    """With `audited`, the API server logs every request of a service account."""

    def __init__(self, folder, stack, *, audited):
        super().__init__(folder, stack)
        self._audited = audited
        self.processes, self._arguments = {}, {}

    def start_api(self, *flags):
        """Events get an etcd of their own. The server trusts client.crt, whose user is `certified`."""
        self._events_url = self.start_etcd("events")
        self._events_store = self.processes["etcd"]
        command = [kubernetes_program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=certified"]
        command += ["-newkey", "rsa:2048", "-keyout", "client.key", "-out", "client.crt"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
        super().start_api(*flags)

    def spawn(self, program, *arguments):
        self._arguments[program] = arguments
        if program == "kube-apiserver" and self._audited:
            rule = {"level": "Metadata", "userGroups": ["system:serviceaccounts"]}
            policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
            (path := self.folder / "audit-policy").write_text(json.dumps(policy))
            arguments += f"--audit-policy-file={path}", f"--audit-log-path={self.folder}/audit"
        if program == "kube-apiserver":
            arguments += (
                f"--client-ca-file={self.folder}/client.crt",
                f"--etcd-servers-overrides=/events#{self._events_url}",
            )
        self.processes[program] = super().spawn(program, *arguments)
        return self.processes[program]

    def call(self, method, path, body=None):
        try:
            return super().call(method, path, body)
        except (ConnectionError, ssl.SSLEOFError):
            # The server closes a connection that has been idle for 90 s.
            return super().call(method, path, body)

    def restart_api(self):
        self.processes["kube-apiserver"].kill()
        self.processes["kube-apiserver"].wait()
        self.spawn("kube-apiserver", *self._arguments["kube-apiserver"])
        self._wait_until_ready(self.port)

    @contextmanager
    def frozen_events(self):
        self._events_store.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._events_store.send_signal(signal.SIGCONT)

    def start_controllers(self, *names):
        return self.spawn(
            "kube-controller-manager", f"--kubeconfig={self.kubeconfig}", f"--controllers={','.join(names)}",
            "--leader-elect=false", "--secure-port=0", f"--flex-volume-plugin-dir={self.folder}/flex",
            "--pvclaimbinder-sync-period=1s",
        )  # fmt: skip

    def kubectl(self, *arguments, stdin=None, kubeconfig=None):
        command = [kubernetes_program("kubectl"), f"--kubeconfig={kubeconfig or self.kubeconfig}"]
        command += [f"--cache-dir={self.folder}/cache", *map(str, arguments)]
        result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if result.returncode:
            raise ApiError(result.stderr)
        return result.stdout

    def apply(self, *manifests):
        self.kubectl(
            "apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
        )

    def install(self, api_version, kind, plural, scope="Namespaced", **more):
        """Defines a custom resource that takes any content."""
        group, version = api_version.split("/")
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        definition = {
            "metadata": {
                "name": f"{plural}.{group}",
                "annotations": {"api-approved.kubernetes.io": "unapproved"},
            },
            "spec": {
                "group": group,
                "scope": scope,
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **more}],
            },
        }
        if not self.find(f"{DEFINITIONS}/{plural}.{group}"):
            self.call("POST", DEFINITIONS, definition)

        def is_served():
            groups = [each["name"] for each in self.call("GET", "/apis")["groups"]]
            return group in groups and kind in json.dumps(self.find(f"/apis/{api_version}"))

        wait_until(is_served, f"{kind} to be served")

    def token_of(self, account):
        namespace, name = account.split(":")
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.call("POST", path, {"spec": {"expirationSeconds": 36000}})["status"]["token"]

    def kubeconfig_for(self, account, *, server=None, user=None):
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"] = user or {"token": self.token_of(account)}
        if server:
            config["clusters"][0]["cluster"] = {"server": server}
        with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False) as file:
            json.dump(config, file)
        return Path(file.name)

    def requests_of(self, account):
        entries = map(json.loads, (self.folder / "audit").read_text().split("\n")[:-1])
        return [each for each in entries if each["user"]["username"] == f"system:serviceaccount:{account}"]

    def find(self, path):
        try:
            return self.call("GET", path)
        except ApiError as error:
            if ": 404 " not in str(error):
                raise
            return None

    def pod(self, name):
        return self.find(f"{PODS}/{name}")

    def pods(self):
        return self.call("GET", PODS)["items"]

    def node_of(self, name):
        """Waits until the pod has one."""
        return wait_until(lambda: self.pod(name)["spec"].get("nodeName"), lambda: self.events(name), 60)

    def condition(self, name, kind="PodScheduled"):
        return next(
            (each for each in self.pod(name)["status"].get("conditions", ()) if each["type"] == kind), {}
        )

    def events(self, name):
        found = self.call(
            "GET", f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={name}"
        )
        return [(each["reason"], each["message"]) for each in found["items"]]

    def remove_pod(self, name):
        """As its kubelet would, once it has stopped."""
        self.call("DELETE", f"{PODS}/{name}?gracePeriodSeconds=0")

    def clear(self):
        self.call("DELETE", "/apis/batch/v1/namespaces/default/jobs?propagationPolicy=Background")
        for path in (PODS, "/api/v1/nodes", "/api/v1/namespaces/default/events"):
            self.call("DELETE", f"{path}?gracePeriodSeconds=0")
        others = {pod["metadata"]["namespace"] for pod in self.call("GET", "/api/v1/pods")["items"]}
        for namespace in others - {"default"}:
            self.call("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
        # A Job's pods stay until its controller has let go of them.
        wait_until(
            lambda: not self.pods() or not self.call("DELETE", f"{PODS}?gracePeriodSeconds=0"), "no pods"
        )


@contextmanager
def empty_kubernetes(*flags, audited=False):
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder, ExitStack() as stack:
        plane = Kubernetes(Path(folder), stack, audited=audited)
        plane.start_api(*flags)
        yield plane


@contextmanager
def kubernetes(*, audited=False):
    with empty_kubernetes(audited=audited) as plane:
        for manifests in (DEPLOY, DEPLOY / "shadow"):
            plane.kubectl("apply", "--kustomize", manifests, "--validate=strict", "--warnings-as-errors")
        # The chart adds this for the one-process form.
        binding = "--clusterrole=system:auth-delegator", f"--serviceaccount={LIVE_ACCOUNT}"
        plane.kubectl("create", "clusterrolebinding", "roadstead-reviews", *binding)
        yield plane


class BridgeProcess(DaemonProcess):
    """`roadstead bridge`, which is started, stopped and asked as the daemon is."""

    def __init__(self, folder, kubeconfig, *flags):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.process = reserved_port(), None
        self._log, self._output = folder / "log", folder / "output"
        self._command = [*ROADSTEAD, "bridge", "--kubeconfig", kubeconfig, "--http", f"127.0.0.1:{self.port}"]
        self._command += map(str, flags)

    def launch(self):
        with self._log.open("ab") as log, self._output.open("ab") as output:
            self.process = subprocess.Popen(self._command, stdout=output, stderr=log)
        return self

    def output(self):
        return self._output.read_text().split("\n")[:-1]


def our_pod(name, cpu="100m", *, labels=None, **spec):
    pod = workloads.pod(name, "web", cpu, "10Mi", **{"schedulerName": "roadstead"} | spec)
    pod["metadata"]["labels"] |= labels or {}
    return pod
