"""What needs no API server."""

import pytest
import yaml

from deploy.write_manifests import chart_files, plain_manifests
from tests.support.helm import CHART, HelmError, helm

SWEEP = {
    "group": "example.com",
    "kind": "Sweep",
    "suspend": "spec.paused",
    "podSets": [{"template": "spec.pod"}],
}


def rendered(**values):
    return [each for each in yaml.load_all(helm("template", CHART, values=values), yaml.CSafeLoader) if each]


def test_the_generated_files_are_current():
    files = chart_files() | plain_manifests()
    assert [path for path, text in files.items() if path.read_text() != text] == [], "run `make schemas`"


@pytest.mark.parametrize("mode", ["one-process", "rabbitmq", "shadow"])
def test_helm_lint_passes(mode):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values={"mode": mode})


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"mode": "kafka"}, "mode"),
        ({"configFiles": {"roadstead.yaml": "{}"}}, "roadstead.yaml"),
        ({"mode": "shadow", "policies": {"setSchedulerName": True}}, "a shadow places no pods"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, named):
    with pytest.raises(HelmError, match=named):
        rendered(**values)


def test_without_a_cluster_to_ask_no_definition_is_rendered_that_could_overwrite_another():
    kinds = {each["kind"] for each in rendered()}
    assert "StatefulSet" in kinds
    assert "CustomResourceDefinition" not in kinds


@pytest.mark.parametrize(("mode", "writes"), [("one-process", True), ("shadow", False)])
def test_an_added_kind_gets_only_the_rights_that_it_needs(mode, writes):
    kinds = [SWEEP, SWEEP | {"kind": "Study", "suspend": ""}, SWEEP | {"kind": "Corpus", "suspend": ""}]
    granted = {}
    for each in rendered(mode=mode, config={"jobKinds": kinds}, jobKindPlurals={"Corpus": "corpora"}):
        for rule in (rule for rule in each.get("rules", ()) if rule["apiGroups"] == ["example.com"]):
            granted.setdefault(*rule["resources"], set()).update(rule["verbs"])
    reads = {"list", "watch", "get"} if writes else {"list", "watch"}
    assert granted == {"sweeps": reads | ({"patch"} if writes else set()), "studies": reads, "corpora": reads}


@pytest.mark.parametrize(("journal", "daemons"), [("file", 1), ("stream", 3)])
def test_on_rabbitmq_only_daemons_that_share_a_journal_have_replicas(journal, daemons):
    objects = rendered(mode="rabbitmq", replicas=3, rabbitmq={"journal": journal})
    replicas = {
        each["kind"]: each["spec"]["replicas"] for each in objects if "replicas" in each.get("spec", ())
    }
    assert replicas == {"StatefulSet": daemons, "Deployment": 3}
