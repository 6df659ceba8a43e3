"""Users' own tokens, on a cluster where their pods preempt, block and wait for each other."""

import json

from roadstead.web.routes import READINGS
from tests.support.kubernetes import our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node, priority_class

SECRET = "nightingale"
TEAMS = ("red", "blue")


def add_tenant(plane, team):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "user", "namespace": team}}
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "user", "namespace": team}}
    plane.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}},
        account,
        rbac | {"kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]},
        rbac
        | {
            "kind": "RoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "user"},
        }
        | {"subjects": [{"kind": "ServiceAccount", "name": "user", "namespace": team}]},
    )
    return plane.token_of(f"{team}:user")


def pod_of(team, name, cpu, **spec):
    pod = our_pod(name, cpu, **spec)
    pod["metadata"]["namespace"] = team
    return pod


def test_no_route_tells_a_tenant_the_name_of_anothers_pod(plane, make_replica):
    red, blue = (add_tenant(plane, team) for team in TEAMS)
    plane.apply(node(0, cpus=4), priority_class("urgent", 1000))
    replica = make_replica().start()

    def ask(path, token=red, body=None):
        status, text = replica.get(f"/api/v1/{path}", token, body and json.dumps(body).encode())
        return status, text

    def create_and_await(pod, decision):
        plane.create(pod)
        key = "{namespace}/{name}".format(**pod["metadata"])
        wait_until(lambda: f'"type":"{decision}"' in ask(f"explain?pod={key}", None)[1], replica.log)

    create_and_await(pod_of("red", "victim", "3"), "Bind")
    create_and_await(pod_of("blue", f"{SECRET}-runs", "3", priorityClassName="urgent"), "Bind")
    create_and_await(pod_of("blue", f"{SECRET}-gone", "1"), "Bind")
    create_and_await(pod_of("blue", f"{SECRET}-waits", "2"), "Unschedulable")
    create_and_await(pod_of("red", "waits", "2"), "Unschedulable")
    rush = pod_of("red", "rush", "1", priorityClassName="urgent")
    questions = [(name, None) for name in READINGS if name not in ("explain", "node")]
    questions += [(f"explain?pod=red/{name}&node=node-0", None) for name in ("victim", "waits")]
    questions += [(path, None) for path in ("node?name=node-0", "pods?node=node-0", "workloads?search=night")]
    questions += [("pods?search=night", None), ("dry-run", rush), ("dry-run", pod_of("red", "new", "2"))]
    answers = [ask(path, red, body) for path, body in questions]
    assert {status for status, _ in answers} == {200}
    assert [text for _, text in answers if SECRET in text] == []
    assert "preempted for (hidden)" in ask("explain?pod=red/victim")[1]
    assert sum(SECRET in ask(path, None, body)[1] for path, body in questions) >= 6

    create_and_await(rush, "Bind")
    assert SECRET not in ask("decisions")[1] + ask("explain?pod=red/rush")[1] + replica.get("/metrics")[1]
    assert SECRET not in ask("explain?pod=red/nightingal-runs")[1]
    assert ask(f"explain?pod=blue/{SECRET}-runs") == ask("explain?pod=blue/absent")
    assert ask("dry-run", red, pod_of("blue", "new", "1"))[0] == 403
    assert f"blue/{SECRET}-runs" in ask("pods", blue)[1]
    assert {"red/waits", f"blue/{SECRET}-runs"} <= set(
        ask("pods", plane.token_of("roadstead:roadstead-bridge"))[1].split('"')
    )
    assert ask("pods", "nobody's")[0] == 401
