"""A real bridge and API server, with the test in the daemon's place and a proxy that spoils requests."""

import asyncio
import json
import threading
import time
import uuid

import anyio
import pika
import pytest

from roadstead.bridge import executor
from roadstead.bridge.api import open_api
from roadstead.bridge.caller import Slots
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.pending import PendingPods
from roadstead.preemption.ledger import MOVED as MIGRATED
from roadstead.wire import decode_value
from roadstead_schemas.decisions import Bind
from tests.support.api_proxy import ApiProxy, answer, hold_until, lose_answer
from tests.support.daemons import Peer, lines_of
from tests.support.kubernetes import LIVE_ACCOUNT, PODS, BridgeProcess, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import HOST, node

CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Script:
    def __init__(self, plane, broker, folder):
        self.plane, self.proxy = plane, ApiProxy(plane)
        self.peer = Peer(broker.url, f"test-{uuid.uuid4().hex[:8]}")
        kubeconfig = plane.kubeconfig_for(LIVE_ACCOUNT, server=self.proxy.url)
        self.bridge = BridgeProcess(
            folder, kubeconfig, "--amqp-url", broker.url, "--cluster", self.peer.cluster
        )
        self.seq = 0
        self._relists = set()

    def start(self):
        self.bridge.launch()
        wait_until(lambda: "daemon" in self.bridge.get("/readyz")[1], self.bridge.log)

    def next_relist(self):
        def fresh():
            return {each["id"] for each in self.events() if each["type"] == "SYNCED"} - self._relists

        [relist] = wait_until(fresh, "a relist")
        self._relists.add(relist)
        return relist

    def sync(self):
        self.decide("Synced", id=self.next_relist())
        self.bridge.wait_until_ready()

    def events(self):
        return self.peer.take("events")

    def create(self, manifest):
        """Returns how decisions name the pod, once the bridge has announced it."""
        metadata = self.plane.create(manifest)["metadata"]
        wait_until(lambda: metadata["uid"] in json.dumps(self.events()), "the pod's event")
        return {"pod": f"default/{metadata['name']}", "uid": metadata["uid"]}

    def decide(self, kind, /, **fields):
        self.seq += 1
        decision = {"type": kind, "epoch": "e1", "seq": self.seq, "at": "2026-01-01T00:00:00Z", **fields}
        self.publish(decision)
        return decision

    def publish(self, decision):
        self.peer.channel.basic_publish("roadstead", f"{self.peer.cluster}.decisions", lines_of([decision]))

    def beat(self, seq):
        position = {"roadstead-position": json.dumps({"after": seq, "last": seq})}
        properties = pika.BasicProperties(headers=position)
        self.peer.channel.basic_publish("roadstead", f"{self.peer.cluster}.decisions", "", properties)

    def carry_out(self, kind, /, **fields):
        """Returns the outcome that the bridge counted."""
        before = self._outcomes()
        self.decide(kind, **fields)
        after = wait_until(lambda: (now := self._outcomes()) != before and now, self.bridge.log, 60)
        [outcome] = [each for each in after if after[each] != before[each]]
        return outcome

    def refusal(self, seq=None):
        return self.peer.wait_for("events", type="REFUSED", epoch="e1", seq=seq or self.seq)["reason"]

    def _outcomes(self):
        lines = self.bridge.get("/metrics")[1].splitlines()
        return {
            outcome: sum(float(line.split()[-1]) for line in lines if f'outcome="{outcome}"' in line)
            for outcome in ("done", "failed", "withdrawn")
        }


@pytest.fixture(scope="module")
def shared_script(shared_plane, broker, tmp_path_factory):
    script = Script(shared_plane, broker, tmp_path_factory.mktemp("bridge"))
    try:
        script.start()
        script.sync()
        yield script
    finally:
        script.bridge.kill()
        script.proxy.close()
        script.peer.connection.close()


@pytest.fixture
def script(plane, shared_script):
    plane.create(node(0, cpus=4))
    shared_script.proxy.requests.clear()
    yield shared_script
    assert not shared_script.proxy.faults, "a fault never fired"


def eviction(reason):
    return {"node": "node-0", "reason": reason, "for": None}


def unschedulable(message="0/1 nodes are available."):
    return {"message": message, "reasons": {}}


# Binding


def test_a_binding_carries_its_devices_and_is_safe_to_repeat(plane, script):
    web = script.create(our_pod("web"))
    for _ in range(2):
        assert script.carry_out("Bind", **web, node="node-0", devices=[1, 3]) == "done"
    assert plane.pod("web")["metadata"]["annotations"] == {"roadstead/devices": "1,3"}
    assert script.carry_out("Bind", **web, node="node-1") == "withdrawn"
    assert [reason for reason, _ in wait_until(lambda: plane.events("web"), "an Event")] == ["Scheduled"]


def test_a_binding_whose_outcome_is_unknown_is_retried_and_never_refused(plane, script):
    web = script.create(our_pod("web"))
    script.proxy.spoil("web/binding", answer(429, Retry_After="1"), answer(500), answer(401), lose_answer)
    assert script.carry_out("Bind", **web, node="node-0") == "done"
    assert len(script.proxy.seen("web/binding")) == 5
    assert plane.node_of("web") == "node-0"


def test_a_binding_that_is_denied_is_refused_once_however_often_it_is_delivered(plane, script):
    web = script.create(our_pod("web"))
    script.proxy.spoil("web/binding", answer(403, {"message": "denied by a webhook"}))
    bind = script.decide("Bind", **web, node="node-0")
    assert script.refusal() == "403: denied by a webhook"
    script.publish(bind)
    assert script.carry_out("Nominate", **web, node="node-0") == "done"
    assert "nodeName" not in plane.pod("web")["spec"]
    wait_until(lambda: "denied by a webhook" in str(plane.events("web")), "an Event")


def test_another_schedulers_pod_and_a_decision_without_a_uid_are_refused(script):
    script.decide("Bind", **script.create(our_pod("theirs", schedulerName="another")), node="node-0")
    assert script.refusal() == "this bridge serves roadstead, not another"
    script.decide("Evict", pod="default/theirs", uid=None, **eviction("Preempted"))
    assert "names no uid" in script.refusal()
    assert not script.proxy.seen("^(POST|PATCH|DELETE) .*/pods/")


@pytest.mark.parametrize(
    ("kind", "fields", "write"),
    [
        ("Bind", {"node": "node-0"}, "POST .*web/binding"),
        ("Evict", eviction("Preempted"), "PATCH .*web/status"),
        ("Evict", eviction("Preempted"), "DELETE .*web"),
        ("Evict", eviction(MIGRATED), "POST .*web/eviction"),
        ("Nominate", {"node": "node-0"}, "PATCH .*web/status"),
        ("Unschedulable", unschedulable(), "PATCH .*web/status"),
    ],
)
def test_a_pod_that_takes_the_name_at_the_last_moment_is_untouched(plane, script, kind, fields, write):
    web, successors = script.create(our_pod("web")), []

    def replace_first(exchange):
        plane.remove_pod("web")
        plane.create(our_pod("web"))
        # The server would try for ten seconds to evict a pending one.
        successors.append(plane.call("PATCH", f"{PODS}/web/status", {"status": {"phase": "Running"}}))
        exchange.pass_on()

    script.proxy.spoil(write, replace_first)
    assert script.carry_out(kind, **web, **fields) == ("failed" if kind == "Bind" else "done")
    assert [plane.pod("web")] == successors


def test_one_pods_decisions_wait_for_each_other_and_other_pods_do_not(plane, script):
    slow, quick, released = script.create(our_pod("slow")), script.create(our_pod("quick")), threading.Event()
    script.proxy.spoil("slow/binding", hold_until(released))
    script.decide("Bind", **slow, node="node-0")
    script.decide("Evict", **slow, **eviction("Preempted"))
    wait_until(lambda: script.proxy.seen("slow/binding"), "the binding to stall")
    assert script.carry_out("Bind", **quick, node="node-0") == "done"
    assert len(script.proxy.seen("pods/slow")) == 1
    released.set()
    wait_until(lambda: not plane.pod("slow"), "the eviction")
    script.bridge.wait_for_metric("roadstead_bridge_backlog", 0)


def test_kueues_gate_is_lifted_first(plane, script):
    web = script.create(our_pod("web", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))
    assert script.carry_out("Bind", **web, node="node-0") == "done"
    assert plane.node_of("web") == "node-0"


def test_kueues_gate_stays_while_its_controller_runs(plane):
    pending, reports = PendingPods(), asyncio.Queue()
    pod = plane.create(our_pod("web", schedulingGates=[{"name": "kueue.x-k8s.io/admission"}]))
    pending.observe(decode_value(pod))
    bind = Bind(epoch="e", seq=1, at="", pod="default/web", uid=pod["metadata"]["uid"], node="node-0")

    async def run():
        async with (
            open_api(Credentials(plane.kubeconfig_for(LIVE_ACCOUNT))) as api,
            anyio.create_task_group() as tasks,
        ):
            worker = executor.Executor(
                tasks, Slots(api, 1), pending, {"node-0"}, None, ["roadstead"], reports.put, lambda: "it runs"
            )
            worker.command(bind, lambda: True)
            await worker.drain()
            tasks.cancel_scope.cancel()

    anyio.run(run)
    assert plane.pod("web")["spec"] == pod["spec"]
    assert reports.get_nowait()[0].reason == "Kueue's gate stays while it runs"


# Relists


def test_until_its_own_synced_the_bridge_explains_but_does_not_bind(plane, script):
    web = script.create(our_pod("web"))
    script.decide("Resync", reason="asked")
    script.decide("Synced", id="somebody else's")
    script.decide("Bind", **web, node="node-0")
    assert script.carry_out("Unschedulable", **web, **unschedulable()) == "done"
    script.sync()
    assert plane.condition("web")["reason"] == "Unschedulable"
    assert not script.proxy.seen("binding")


def test_a_bridge_that_has_missed_decisions_relists(script):
    for after in (0, 5):
        script.beat(after)
    script.sync()
    assert "decisions were lost" in script.bridge.log()


@pytest.mark.slow
def test_a_bridge_whose_relist_was_superseded_relists(script):
    script.decide("Resync", reason="asked")
    script.next_relist()
    script.decide("Synced", id="somebody else's")

    def has_given_up():
        script.beat(5)
        time.sleep(1)
        return "Synced never came" in script.bridge.log()

    wait_until(has_given_up, script.bridge.log, 80)
    script.sync()


def test_no_pod_is_bound_to_a_node_that_the_api_server_lacks(script):
    script.decide("Bind", **script.create(our_pod("web")), node="general-1")
    assert script.refusal() == "the API server has no node general-1"
    assert not script.proxy.seen("binding")


def test_a_relist_waits_for_a_binding_that_is_on_the_wire(script):
    web, released = script.create(our_pod("web")), threading.Event()
    script.proxy.spoil("web/binding", hold_until(released))
    script.decide("Bind", **web, node="node-0")
    wait_until(lambda: script.proxy.seen("web/binding"), "the binding")
    script.decide("Resync", reason="asked")
    threading.Timer(1.5, released.set).start()
    script.sync()
    listed = [
        each["object"] for each in script.events() if each["type"] == "ADDED" and web["uid"] in str(each)
    ]
    assert [pod["spec"].get("nodeName") for pod in listed] == [None, "node-0"]


def test_an_explanation_outlives_the_bridge_that_was_writing_it(plane, script):
    web = script.create(our_pod("web"))
    script.proxy.spoil("GET .*pods/web", lambda _: script.bridge.kill())
    script.decide("Unschedulable", **web, **unschedulable())
    wait_until(lambda: script.bridge.process.poll() is not None, "the bridge to die")
    script.start()
    script.sync()
    assert wait_until(lambda: plane.condition("web"), "the condition")["reason"] == "Unschedulable"


# Status


def test_a_nomination_is_written_and_withdrawn(plane, script):
    web = script.create(our_pod("web"))
    for name in ("node-0", None):
        assert script.carry_out("Nominate", **web, node=name) == "done"
        assert plane.pod("web")["status"].get("nominatedNodeName") == name


def test_a_pod_that_is_bound_at_the_last_moment_is_not_called_unschedulable(plane, script):
    def bind_first(exchange):
        plane.call("POST", f"{PODS}/web/binding", {"metadata": {"name": "web"}, "target": {"name": "node-0"}})
        exchange.pass_on()

    script.proxy.spoil("PATCH .*web/status", bind_first)
    assert script.carry_out("Unschedulable", **script.create(our_pod("web")), **unschedulable()) == "done"
    assert plane.condition("web")["status"] == "True"


def test_an_event_is_renewed_while_its_pod_waits(plane, monkeypatch):
    monkeypatch.setattr(executor, "_REMINDER_SECONDS", 0.1)
    condition = {"type": "PodScheduled", "status": "False", "message": "no room"}
    pending = PendingPods()
    for name, scheduler in (("theirs", "another"), ("web", "roadstead")):
        plane.create(our_pod(name, schedulerName=scheduler))
        pending.observe(
            decode_value(
                plane.call("PATCH", f"{PODS}/{name}/status", {"status": {"conditions": [condition]}})
            )
        )

    async def run():
        async with (
            open_api(Credentials(plane.kubeconfig_for(LIVE_ACCOUNT))) as api,
            anyio.create_task_group() as tasks,
        ):
            executor.Executor(
                tasks, Slots(api, 1), pending, set(), None, ["roadstead"], report=None, admission_hold=None
            )
            await anyio.to_thread.run_sync(wait_until, lambda: len(plane.events("web")) > 1, "two Events")
            tasks.cancel_scope.cancel()

    anyio.run(run)
    assert (set(plane.events("web")), plane.events("theirs")) == ({("FailedScheduling", "no room")}, [])


def test_a_long_message_and_a_long_name_still_make_an_event(plane, script):
    name = "a" * 199 + "." + "b" * 53
    script.carry_out("Unschedulable", **script.create(our_pod(name)), **unschedulable("€" * 1000))
    assert wait_until(lambda: plane.events(name), "an Event") == [("FailedScheduling", "€" * 341)]


def test_no_condition_or_event_names_a_pod_or_workload_of_another_namespace(plane, script):
    plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "rival"}})
    theirs = our_pod("merger")
    theirs["metadata"]["namespace"] = "rival"
    job = {"suspend": True, "template": {"spec": our_pod("a", restartPolicy="Never")["spec"]}}
    jobs = "/apis/batch/v1/namespaces/rival/jobs"
    job_uid = plane.call("POST", jobs, {"metadata": {"name": "layoffs"}, "spec": job})["metadata"]["uid"]
    pod_uid = script.create(theirs)["uid"]
    wait_until(lambda: all(word in str(script.events()) for word in (job_uid, "'name': 'rival'")), "the Job")
    try:
        said = "0/1 nodes, a/b, example.com/gpu: rival/merger, rival/layoffs (Job/rival/gone), default/mine."
        told = (
            f"0/1 nodes, a/b, example.com/gpu: pod {pod_uid}, workload {job_uid}"
            " (a workload of another namespace), default/mine."
        )
        victim = our_pod("victim", nodeName="node-0")
        victim["metadata"]["finalizers"] = ["example.com/test"]
        script.carry_out("Evict", **script.create(victim), **eviction("Preempted"), message=said)
        assert plane.condition("victim", "DisruptionTarget")["message"] == f"roadstead: {told}"
        script.carry_out("Unschedulable", **script.create(our_pod("web")), **unschedulable(said))
        assert plane.condition("web")["message"] == told
        about = {"kind": "Job", "uid": "u", "workload": "default/train", "queue": "q", "pods": []}
        script.carry_out("Inadmissible", **about, reason="Preempted", message=said, suspend=True)
        for name in ("victim", "web", "train"):
            assert [note for _, note in wait_until(lambda name=name: plane.events(name), name)] == [told]
    finally:
        plane.kubectl("patch", "pod", "victim", "-p", '{"metadata": {"finalizers": null}}')
        plane.kubectl("delete", "pod/merger", "job/layoffs", "--namespace=rival")


# Eviction


def test_a_budget_stops_a_migration_but_not_a_preemption(plane, script):
    web = script.create(our_pod("web", nodeName="node-0", labels={"guarded": "yes"}))
    loose = script.create(our_pod("loose", nodeName="node-0"))
    plane.call("PATCH", f"{PODS}/web/status", {"status": {"phase": "Running"}})
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"guarded": "yes"}}}
    plane.apply(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}, "spec": spec}
    )

    script.decide("Evict", **web, **eviction(MIGRATED))
    assert "disruption budget" in script.refusal()
    assert script.carry_out("Evict", **loose, **eviction(MIGRATED)) == "done"
    assert [pod["metadata"]["name"] for pod in plane.pods()] == ["web"]
    assert script.carry_out("Evict", **web, **eviction("Preempted")) == "done"
    assert not plane.pods()


# Volumes


@pytest.fixture
def claim(plane):
    """The name of an unbound claim, and of its class, which waits for a first consumer."""
    name = f"data-{uuid.uuid4().hex[:6]}"
    storage = {"provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"}
    plane.call("POST", "/apis/storage.k8s.io/v1/storageclasses", {"metadata": {"name": name}, **storage})
    spec = {
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    plane.call("POST", CLAIMS, {"metadata": {"name": name}, "spec": spec})
    return name


def create_volume(plane, name, host, owner=None):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [host]}]}
    spec = {
        "storageClassName": name,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        "claimRef": owner and {"namespace": "default", "name": owner},
    }
    plane.call("POST", VOLUMES, {"metadata": {"name": name}, "spec": spec})


def test_a_chosen_volume_is_bound_before_the_pod(plane, script, claim):
    create_volume(plane, claim, "node-0")
    volumes = [{"claim": f"default/{claim}", "action": "bind", "volume": claim}]
    for name in ("web", "sharer"):
        assert (
            script.carry_out("Bind", **script.create(our_pod(name)), node="node-0", volumes=volumes) == "done"
        )
        assert plane.find(f"{CLAIMS}/{claim}")["spec"]["volumeName"] == claim


def test_a_volume_that_another_claim_has_taken_refuses_the_bind(plane, script, claim):
    create_volume(plane, claim, "node-0", owner="another")
    volumes = [{"claim": f"default/{claim}", "action": "bind", "volume": claim}]
    script.decide("Bind", **script.create(our_pod("web")), node="node-0", volumes=volumes)
    assert script.refusal() == f"volume {claim} belongs to another claim"


@pytest.mark.parametrize(
    ("host", "refusal"), [("node-0", None), ("node-9", "cannot be reached"), (None, "no volume could be")]
)
def test_a_bind_waits_for_the_provisioner(plane, script, claim, host, refusal):
    volumes = [{"claim": f"default/{claim}", "action": "provision"}]
    script.decide("Bind", **script.create(our_pod("web")), node="node-0", volumes=volumes)
    path = f"{CLAIMS}/{claim}"
    wait_until(
        lambda: plane.find(path)["metadata"].get("annotations", {}).get(SELECTED_NODE) == "node-0", "the mark"
    )
    wait_until(lambda: script.proxy.seen("pods/web"), "a first look")
    assert "nodeName" not in plane.pod("web")["spec"]
    if host:
        create_volume(plane, claim, host, owner=claim)
    else:
        plane.call("PATCH", path, {"metadata": {"annotations": {SELECTED_NODE: None}}})
    if refusal:
        assert refusal in script.refusal()
    else:
        assert plane.node_of("web") == "node-0"
    script.bridge.wait_for_metric("roadstead_bridge_backlog", 0)
