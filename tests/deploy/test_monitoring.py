import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from roadstead.testing import node, pod
from tests.support.debian import unpacked_program

MONITORING = Path(__file__).parents[2] / "deploy/monitoring"


@pytest.fixture(scope="module")
def promtool():
    program = unpacked_program("promtool", "prometheus")

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def alerts():
    return yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]


def dashboard_queries():
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def test_the_configuration_and_its_rules_are_valid(promtool):
    assert "9 rules found" in promtool("check", "config", MONITORING / "prometheus.yaml")


def test_each_alert_fires_for_its_fault_and_not_otherwise(promtool):
    assert "SUCCESS" in promtool("test", "rules", Path(__file__).with_name("alerts_test.yaml"))


def test_the_dashboards_queries_parse(promtool, tmp_path):
    rules = [
        {"record": "x", "expr": query.replace("$__rate_interval", "5m")} for query in dashboard_queries()
    ]
    for index, rule in enumerate(rules):
        rule["record"] += str(index)
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    assert f"{len(rules)} rules found" in promtool("check", "rules", tmp_path / "rules.yaml")


def test_each_alert_has_a_remedy_in_the_docs():
    page = (MONITORING.parents[1] / "docs/operations.md").read_text()
    assert [rule["alert"] for rule in alerts() if f"`{rule['alert']}`" not in page] == []


def test_a_running_daemon_serves_every_series_that_is_named(make_daemon, peer):
    daemon = make_daemon().start()
    peer.send(node("n", cpu=2), pod("low", cpu=1, node="n"), pod("small"), pod("high", cpu=2, priority=9))
    peer.wait_for(type="Bind")
    daemon.wait_for_metric('scheduler_pending_pods{queue="unschedulable"}', 1)
    served = [line for line in daemon.get("/metrics")[1].splitlines() if not line.startswith("#")]

    queries = " ".join([*dashboard_queries(), *(rule["expr"] for rule in alerts())])
    named = {(name, labels) for name, labels in re.findall(r"(\w+)\{([^}]*)\}", queries) if name != "up"}
    assert len(named) > 15
    for name, labels in named:
        # Prometheus itself adds these two labels.
        own = [
            label
            for label in re.findall(r'\w+="[^"]*"', labels)
            if not label.startswith(("job=", "cluster="))
        ]
        matching = [
            line for line in served if re.match(rf"{name}[{{ ]", line) and all(each in line for each in own)
        ]
        assert matching, f"{name}{{{labels}}} is not served"
