"""What the owners of pods and of migration jobs are told, by a real daemon and bridge."""

import asyncio
import threading
from datetime import UTC, datetime
from functools import partial

import pytest

from roadstead.bridge.api import open_api
from roadstead.bridge.caller import Caller, Slots
from roadstead.bridge.credentials import Credentials
from roadstead.bridge.migration_status import write_migration_status
from roadstead_schemas.decisions import Migration
from tests.support.api_proxy import answer, hold_until
from tests.support.kubernetes import DEFINITIONS, LIVE_ACCOUNT, PODS, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node, priority_class

KOORDINATOR = "scheduling.koordinator.sh/v1alpha1"
MIGRATIONS = f"/apis/{KOORDINATOR}/podmigrationjobs"


def test_with_the_events_store_frozen_conditions_bindings_and_relists_go_on(plane, make_daemon, make_bridge):
    plane.create(node(0, cpus=4))
    names = [f"big-{index}" for index in range(40)]
    make_daemon().launch()
    with plane.frozen_events():
        bridge = make_bridge().start()
        for name in names:
            plane.create(our_pod(name, "8"))
        wait_until(lambda: all(pod["status"].get("conditions") for pod in plane.pods()), bridge.log)
        plane.create(our_pod("small"))
        wait_until(lambda: plane.pod("small")["spec"].get("nodeName"), bridge.log)
        # None of that waited for an Event to be given up.
        assert bridge.metric("roadstead_bridge_dropped_events_total") == 0
    wait_until(lambda: all(map(plane.events, [*names, "small"])), "the Events")


def test_a_pod_that_cannot_be_served_is_told_why(plane, api_proxy, make_daemon, make_bridge):
    plane.create(node(0, cpus=4))
    shared = our_pod("shared")
    shared["metadata"]["annotations"] = {"gpu-fraction": "lots"}
    tolerant = our_pod("tolerant", tolerations=[{"key": f"k{index}", "value": "v"} for index in range(300)])
    claimant = our_pod("claimant", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])
    theirs = our_pod("theirs", schedulerName="another")
    for pod in (shared, tolerant, claimant, theirs, our_pod("unreadable"), our_pod("invalid")):
        plane.create(pod)

    # The daemon reads all that this server takes, so the proxy lists these pods as a later one might.
    listed, released = plane.call("GET", PODS), threading.Event()
    specs = {pod["metadata"]["name"]: pod["spec"] for pod in listed["items"]}
    specs["unreadable"]["priority"] = specs["theirs"]["priority"] = "high"
    specs["invalid"]["overhead"] = {"cpu": "some"}
    api_proxy.spoil(r"/pods\?limit", answer(200, listed))
    api_proxy.spoil(r"/pods\?watch", hold_until(released))
    make_daemon().launch()
    make_bridge(server=api_proxy.url).start()
    causes = {
        "shared": "'lots'",
        "tolerant": "over the limit",
        "claimant": 'resourceclaim "gpu" not found',
        "unreadable": "spec.priority: expected",
        "invalid": "'some' is not a quantity",
    }
    for name, cause in causes.items():
        condition = wait_until(partial(plane.condition, name), name)
        assert (condition["status"], condition["reason"]) == ("False", "Unschedulable")
        assert cause in condition["message"]
        assert wait_until(partial(plane.events, name), name) == [("FailedScheduling", condition["message"])]
    released.set()
    assert plane.node_of("unreadable") == plane.node_of("invalid") == "node-0"
    assert (plane.condition("theirs"), plane.events("theirs")) == ({}, [])


def test_a_victim_learns_only_the_uid_of_a_preemptor_in_another_namespace(plane, start_roadstead):
    plane.apply(node(0, cpus=4), priority_class("urgent", 1000))
    plane.create(our_pod("victim", "4", nodeName="node-0"))
    start_roadstead()
    preemptor = our_pod("merger", "4", priorityClassName="urgent")
    preemptor["metadata"]["namespace"] = "kube-public"
    uid = plane.create(preemptor)["metadata"]["uid"]
    try:
        [(_, note)] = wait_until(lambda: plane.events("victim"), "an Event")
    finally:
        plane.call("DELETE", "/api/v1/namespaces/kube-public/pods/merger?gracePeriodSeconds=0")
    assert uid in note
    assert "merger" not in note
    assert "kube-public" not in note


@pytest.fixture
def migration_jobs(plane):
    plane.install(KOORDINATOR, "PodMigrationJob", "podmigrationjobs", "Cluster", subresources={"status": {}})
    yield
    plane.call("DELETE", definition := f"{DEFINITIONS}/podmigrationjobs.scheduling.koordinator.sh")
    wait_until(lambda: not plane.find(definition), "the definition to go")


def test_a_migration_job_gets_its_status_and_evicts_no_pod_made_after_it(
    plane, migration_jobs, start_roadstead
):
    def create_job(name, pod):
        job = {"apiVersion": KOORDINATOR, "kind": "PodMigrationJob", "metadata": {"name": name}}
        spec = {"podRef": {"namespace": "default", "name": pod}, "mode": "EvictDirectly"}
        return plane.call("POST", MIGRATIONS, job | {"spec": spec})["metadata"]["creationTimestamp"]

    def create_pod(name):
        pod = our_pod(name, nodeName="node-0")
        pod["metadata"]["annotations"] = {"descheduler.alpha.kubernetes.io/evict": "true"}
        plane.create(pod)

    def final_status(name):
        def find():
            status = plane.find(f"{MIGRATIONS}/{name}").get("status", {})
            return status.get("phase") in ("Succeeded", "Failed") and (status["phase"], status["reason"])

        return wait_until(find, bridge.log, 60)

    plane.create(node(0, cpus=4))
    created = create_job("old", "db")
    wait_until(lambda: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" > created, "the next second")
    create_pod("db")
    create_pod("web")
    _, bridge = start_roadstead()
    create_job("new", "web")
    assert final_status("old") == ("Failed", "MissingPod")
    assert final_status("new") == ("Succeeded", "EvictComplete")
    assert [pod["metadata"]["name"] for pod in plane.pods()] == ["db"]


def test_a_status_goes_only_to_its_own_job_and_never_replaces_a_final_one(plane, migration_jobs, api_proxy):
    async def write(phase, job_uid):
        about = {"job": "move", "pod": "default/web", "uid": None, "node": "node-0", "reason": "Eviction"}
        migration = Migration(epoch="e", seq=1, at="", phase=phase, job_uid=job_uid, **about)
        async with open_api(Credentials(plane.kubeconfig_for(LIVE_ACCOUNT, server=api_proxy.url))) as api:
            await write_migration_status(Caller(Slots(api, 1), tries=2), migration)
        return plane.find(f"{MIGRATIONS}/move").get("status", {})

    def abort_first(exchange):
        plane.call("PATCH", f"{MIGRATIONS}/move/status", {"status": {"phase": "Aborted"}})
        exchange.pass_on()

    job = {"apiVersion": KOORDINATOR, "kind": "PodMigrationJob", "metadata": {"name": "move"}}
    uid = plane.call("POST", MIGRATIONS, job)["metadata"]["uid"]
    assert asyncio.run(write("Aborted", "its predecessor's")) == {}
    assert {"phase": "Running", "nodeName": "node-0"}.items() <= asyncio.run(write("Running", uid)).items()
    api_proxy.spoil("PATCH .*move/status", abort_first)
    assert asyncio.run(write("Running", uid))["phase"] == "Aborted"
