"""A throw-away Kubernetes control plane on loopback: etcd, kube-apiserver and kube-scheduler.

There is no kubelet and no controller manager, so nodes are plain objects and pods never start.
"""

import http.client
import json
import secrets
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.programs import find_program, reserved_port, wait_until

COLLECTIONS = {
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "Pod": "/api/v1/namespaces/{namespace}/pods",
    "Service": "/api/v1/namespaces/{namespace}/services",
    "ReplicaSet": "/apis/apps/v1/namespaces/{namespace}/replicasets",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "PodDisruptionBudget": "/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets",
    "DeviceClass": "/apis/resource.k8s.io/v1/deviceclasses",
    "DeviceTaintRule": "/apis/resource.k8s.io/v1alpha3/devicetaintrules",
    "ResourceSlice": "/apis/resource.k8s.io/v1/resourceslices",
    "ResourceClaim": "/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims",
    "ResourceClaimTemplate": "/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaimtemplates",
}


def kubernetes_program(name):
    return find_program(name, "kubernetes-server=1.34", "kubernetes-client=1.34", "etcd", "openssl")


class ApiError(Exception):
    pass


class ControlPlane:
    def __init__(self, folder, stack):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self.scheduler_log = folder / "kube-scheduler.log"
        self.port, self.scheduler_port = reserved_port(), reserved_port()
        self._stack = stack
        self._token = secrets.token_hex(16)
        self._connections = threading.local()

    def start_etcd(self, name):
        client, peer = (f"http://127.0.0.1:{reserved_port()}" for _ in range(2))
        self.spawn(
            "etcd", f"--data-dir={self.folder}/{name}", "--quota-backend-bytes=4000000000",
            f"--listen-client-urls={client}", f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )  # fmt: skip
        return client

    def start_api(self, *flags):
        client = self.start_etcd("etcd")
        key = self.folder / "service-account.key"
        subprocess.run(
            [kubernetes_program("openssl"), "genrsa", "-out", key], check=True, capture_output=True
        )
        (self.folder / "tokens").write_text(f"{self._token},admin,1,system:masters\n")
        self.spawn(
            "kube-apiserver", f"--etcd-servers={client}", f"--cert-dir={self.folder}/certs",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none", "--service-cluster-ip-range=127.1.0.0/24",
            f"--token-auth-file={self.folder}/tokens", "--authorization-mode=RBAC",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://127.0.0.1", "--enable-priority-and-fairness=false",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,DefaultTolerationSeconds",
            *flags,
        )  # fmt: skip
        self._wait_until_ready(self.port)
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": f"{self.folder}/certs/apiserver.crt",
        }
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": self._token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))

    def start_scheduler(self, *flags, verbosity=0, **settings):
        """Starts kube-scheduler with its client rate limit lifted; `settings` extend its configuration."""
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 10000, "burst": 10000},
            "leaderElection": {"leaderElect": False},
        }
        (self.folder / "scheduler.json").write_text(json.dumps(config | settings))
        process = self.spawn(
            "kube-scheduler", f"--config={self.folder}/scheduler.json", f"--v={verbosity}",
            "--logging-format=json", "--bind-address=127.0.0.1", f"--secure-port={self.scheduler_port}",
            "--authorization-always-allow-paths=/metrics,/readyz", *flags,
        )  # fmt: skip
        self._wait_until_ready(self.scheduler_port)
        return process

    def call(self, method, path, body=None):
        return json.loads(self._request(self.port, method, path, body))

    def create(self, manifest):
        namespace = manifest["metadata"].get("namespace", "default")
        return self.call("POST", COLLECTIONS[manifest["kind"]].format(namespace=namespace), manifest)

    def scheduler_metric(self, prefix):
        """The sum of kube-scheduler's samples whose line starts with `prefix`."""
        lines = self._request(self.scheduler_port, "GET", "/metrics").decode().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(prefix))

    def spawn(self, program, *arguments):
        with (self.folder / f"{program}.log").open("ab") as log:
            process = subprocess.Popen([kubernetes_program(program), *arguments], stdout=log, stderr=log)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _request(self, port, method, path, body=None):
        # A connection goes back into its thread's pool only after a whole exchange.
        pool = vars(self._connections)
        connection = pool.pop(str(port), None) or _connect(port)
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": content_type}
        if port == self.port:
            headers["Authorization"] = f"Bearer {self._token}"
        connection.request(
            method, path, None if body is None else json.dumps(body, separators=(",", ":")), headers
        )
        response = connection.getresponse()
        payload = response.read()
        pool[str(port)] = connection
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {payload[:600].decode()}")
        return payload

    def _wait_until_ready(self, port):
        def is_ready():
            try:
                return self._request(port, "GET", "/readyz")
            except (OSError, ApiError, http.client.HTTPException):
                return False

        wait_until(is_ready, lambda: "\n".join(log.read_text()[-1500:] for log in self.folder.glob("*.log")))


def _connect(port):
    self_signed = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
    return http.client.HTTPSConnection("127.0.0.1", port, context=self_signed)


@contextmanager
def control_plane(*flags):
    in_memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=in_memory) as folder, ExitStack() as stack:
        plane = ControlPlane(Path(folder), stack)
        plane.start_api(*flags)
        yield plane
