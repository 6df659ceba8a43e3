"""Writes the chart's files/, and then deploy/kubernetes from the chart: python -m deploy.write_manifests"""

import re
from pathlib import Path

import yaml

from deploy import kueue_crds
from deploy.write_guard import guard
from roadstead.settings.job_kinds import BUILT_IN
from tests.support.helm import CHART, helm

DEPLOY = Path(__file__).parent


def _header(source):
    return f"# Written by `make schemas` from {source}.\n"


def _dumped(value):
    return yaml.safe_dump(value, sort_keys=False, default_flow_style=None, width=110)


def _for_the_policies(kind):
    """The keys of `jobKinds` that the chart reads."""
    return {
        "group": kind.group,
        "kind": kind.kind,
        "plural": f"{kind.kind.lower()}s",
        "suspend": kind.suspend,
        "podDefaults": dict(kind.pod_defaults),
        "podSets": [{"each": rule.each, "template": rule.template} for rule in kind.pod_sets],
    }


def chart_files():
    """A chart can read nothing outside its folder."""
    kinds = _dumped([_for_the_policies(kind) for kind in BUILT_IN])
    files = {"guard.yaml": guard(), "job-kinds.yaml": _header("settings/job_kinds.py") + kinds}
    for source in ("monitoring/alerts.yaml", "kubernetes/crds/podmigrationjobs.yaml"):
        files[Path(source).name] = _header(f"deploy/{source}") + (DEPLOY / source).read_text()
    for kind in kueue_crds.KINDS:
        text = _dumped(kueue_crds.definition(kind))
        files[f"kueue/{kind.plural}.yaml"] = _header("deploy/kueue_crds.py") + text
    return {CHART / "files" / name: text for name, text in files.items()}


def plain_manifests():
    """One file for each template. They have no ConfigMap, whose flag would overrule ROADSTEAD_CONFIG."""
    files = {}
    for folder, mode, namespace in ((".", "rabbitmq", "roadstead"), ("shadow", "shadow", "roadstead-shadow")):
        text = helm("template", CHART, "--namespace", namespace, "--set", f"mode={mode},config=null")
        _, *parts = re.split(r"^---\n# Source: roadstead/templates/(.*)\n", text, flags=re.MULTILINE)
        for name, document in zip(parts[::2], parts[1::2], strict=True):
            path = DEPLOY / "kubernetes" / folder / name
            before = f"{files[path]}---\n" if path in files else _header(f"deploy/chart/templates/{name}")
            files[path] = f"{before}{document.strip()}\n"
    return files


if __name__ == "__main__":
    for make in (chart_files, plain_manifests):
        for path, text in make().items():
            path.write_text(text)
