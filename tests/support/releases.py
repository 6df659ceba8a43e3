"""The chart on a real API server, and its containers as processes of this machine."""

import json
import os

from tests.support.daemons import ROADSTEAD, DaemonProcess
from tests.support.helm import CHART, helm
from tests.support.programs import reserved_port

MUTATING_POLICIES = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


class Release:
    def __init__(self, plane, namespace="roadstead"):
        self.plane, self.namespace = plane, namespace

    def install(self, **values):
        """Or upgrades."""
        flags = "--install", "--create-namespace", "--reset-values"
        return self.helm("upgrade", "roadstead", CHART, *flags, values=values)

    def helm(self, *arguments, values=None):
        return helm(
            *arguments, "--namespace", self.namespace, values=values, kubeconfig=self.plane.kubeconfig
        )

    def get(self, *what):
        return json.loads(self.plane.kubectl("get", *what, "--namespace", self.namespace, "-o", "json"))


class Container(DaemonProcess):
    """The command of a StatefulSet or Deployment, with its account and volumes. It listens on loopback."""

    def __init__(self, folder, release, owner, environment=None):
        self.release, self._folder = release, folder
        self._spec = release.get(owner)["spec"]["template"]["spec"]
        [container] = self._spec["containers"]
        self.port, self.process, self._log = reserved_port(), None, folder / "log"
        self.state_dir = folder / "journal"

        local = {each["mountPath"]: str(folder / each["name"]) for each in container["volumeMounts"]}
        local[f"0.0.0.0:{container['ports'][0]['containerPort']}"] = f"127.0.0.1:{self.port}"
        fields = {"metadata.namespace": release.namespace}
        for each in container.get("env", ()):
            local[f"$({each['name']})"] = fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        text = json.dumps(container["args"])
        for old, new in local.items():
            text = text.replace(old, new)
        assert "0.0.0.0" not in text
        self._command = [*ROADSTEAD, *json.loads(text)]

        account = self._spec.get("serviceAccountName")
        kubeconfig = release.plane.kubeconfig_for(f"{release.namespace}:{account}") if account else os.devnull
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ROADSTEAD_")}
        self._environment = inherited | {"KUBECONFIG": str(kubeconfig)} | (environment or {})
        self.mount_config()

    def mount_config(self):
        """As a kubelet does, at the start and after a change."""
        for volume in (each for each in self._spec["volumes"] if "configMap" in each):
            (folder := self._folder / volume["name"]).mkdir(parents=True, exist_ok=True)
            for name, text in self.release.get("configmap", volume["configMap"]["name"])["data"].items():
                (folder / "..new").write_text(text)
                (folder / "..new").replace(folder / name)
