"""`run --kubeconfig`: no broker, a Lease between replicas, and a configuration that is read again."""

import itertools
import random
import shutil
import signal
import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.kubernetes.test_faults import CPUS, bindings, pods_by_node
from tests.support.daemons import roadstead
from tests.support.kubernetes import LIVE_ACCOUNT, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node

SHORT_LEASE = "--lease-seconds", 6


def leads(replica):
    return replica.metric("roadstead_leader") == 1 and replica.get("/readyz")[0] == 200


def verifies(replica):
    run = roadstead("verify", replica.state_dir)
    return (run.returncode, run.stderr) == (0, "") or run.stdout + run.stderr


@contextmanager
def churn(plane, most):
    """Keeps so many pods of one CPU in being, and deletes some that run. Gives the faults that it sees."""
    is_over, faults, rng = threading.Event(), [], random.Random(1)

    def run():
        names = (f"pod-{index}" for index in itertools.count())
        while not is_over.wait(0.1):
            pods = plane.pods()
            counts = Counter(pod["spec"].get("nodeName") for pod in pods)
            faults.extend(name for name, count in counts.items() if name and count > CPUS)
            for pod in rng.sample(pods, min(len(pods), 3)):
                if "nodeName" in pod["spec"]:
                    plane.remove_pod(pod["metadata"]["name"])
            for _ in range(most - len(pods)):
                plane.create(our_pod(next(names), "1"))

    (thread := threading.Thread(target=run)).start()
    try:
        yield faults
    finally:
        is_over.set()
        thread.join()


def await_full(plane, nodes):
    for index in range(nodes * CPUS + 1 - len(plane.pods())):
        plane.create(our_pod(f"last-{index}", "1"))
    full = {f"node-{index}": CPUS for index in range(nodes)}
    wait_until(lambda: full.items() <= pods_by_node(plane).items(), lambda: pods_by_node(plane))


def test_it_binds_admits_a_gang_reloads_under_load_and_verifies(plane, make_replica, tmp_path):
    plane.install("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups")
    group = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup", "spec": {"minMember": 2}}
    plane.apply(node(0, CPUS), group | {"metadata": {"name": "pair"}})
    since = len(plane.requests_of(LIVE_ACCOUNT))
    (config := tmp_path / "config.yaml").write_text("{}")
    replica = make_replica("--config", config).start()
    for name in ("pair-0", "pair-1"):
        plane.create(our_pod(name, "3", labels={"scheduling.x-k8s.io/pod-group": "pair"}))
    wait_until(lambda: plane.condition("pair-0"), replica.log)
    plane.create(node(1, CPUS))
    assert {plane.node_of("pair-0"), plane.node_of("pair-1")} == {"node-0", "node-1"}
    for name in ("pair-0", "pair-1"):
        plane.remove_pod(name)

    with churn(plane, 2 * CPUS + 2) as faults:
        for count, policy in enumerate(["binpack", "kubernetes", "binpack"], 1):
            config.write_text(f"profiles: [{{policy: {policy}}}]")
            if count > 1:
                replica.process.send_signal(signal.SIGHUP)
            replica.wait_for_metric('roadstead_config_reloads_total{outcome="applied"}', count)
            seq = replica.metric("roadstead_seq")
            wait_until(lambda seq=seq: replica.metric("roadstead_seq") > seq + 3, replica.log)
        config.write_text("queue: {batchSize: many}")
        replica.wait_for_metric("roadstead_config_valid", 0)
    await_full(plane, 2)
    assert (faults, set(bindings(plane, since).values())) == ([], {1})
    assert "config.yaml:1: queue.batchSize" in replica.log()
    assert replica.metric("roadstead_bridge_relists_total") <= 2

    config.write_text("profiles: [{schedulerName: roadstead}, {schedulerName: batch}]")
    plane.create(our_pod("other", "0", schedulerName="batch"))
    assert plane.node_of("other")
    assert replica.stop() == 0
    assert verifies(replica) is True


@pytest.mark.slow
def test_the_state_is_kept_from_the_brokers_form_and_back(plane, make_daemon, make_bridge, make_replica):
    plane.create(node(0))
    earlier, seq = None, 0
    for index, make in enumerate([make_daemon, make_replica, make_daemon]):
        daemon = make()
        if earlier:
            shutil.copytree(earlier.state_dir, daemon.state_dir)
        daemon.start()
        bridge = make_bridge().start() if make is make_daemon else None
        plane.create(our_pod(f"pod-{index}"))
        plane.node_of(f"pod-{index}")
        assert seq < (seq := daemon.metric("roadstead_seq"))
        assert {process.stop() for process in (bridge, daemon) if process} == {0}
        earlier = daemon
    assert verifies(earlier) is True


@pytest.mark.parametrize("kills", [1, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.timeout(1200)
def test_two_replicas_bind_each_pod_once_through_kills_and_a_pause(plane, make_replica, kills):
    nodes, since = 6, len(plane.requests_of(LIVE_ACCOUNT))
    for index in range(nodes):
        plane.create(node(index, CPUS))
    leader = make_replica(*SHORT_LEASE).start()
    standby = make_replica(*SHORT_LEASE).start()
    assert standby.get("/api/v1/status")[0] == 503

    def take_over():
        wait_until(lambda: leads(standby), lambda: leader.log() + standby.log())
        seq = standby.metric("roadstead_seq")
        wait_until(lambda: standby.metric("roadstead_seq") > seq + 5, standby.log)
        return standby, leader

    with churn(plane, nodes * CPUS + 6) as faults:
        for count in range(kills):
            leader.kill()
            if count % 5 == 4:
                shutil.rmtree(leader.state_dir)
            leader, standby = take_over()
            standby.start()
        leader.process.send_signal(signal.SIGSTOP)
        leader, paused = take_over()
        paused.process.send_signal(signal.SIGCONT)
        assert paused.process.wait(60) == 1
    await_full(plane, nodes)
    assert (faults, set(bindings(plane, since).values())) == ([], {1})
    assert "lost the Lease roadstead/roadstead" in paused.log()
    assert leader.stop() == 0
    assert verifies(leader) is True
    lease = plane.find("/apis/coordination.k8s.io/v1/namespaces/roadstead/leases/roadstead")["spec"]
    assert lease["leaseTransitions"] == kills + 1


@pytest.mark.slow
def test_a_leader_that_cannot_renew_ends_and_one_that_stops_hands_over_at_once(
    plane, api_proxy, make_replica
):
    cut_off = make_replica(*SHORT_LEASE, server=api_proxy.url).start()
    first = make_replica("--lease-seconds", 30).start()
    api_proxy.spoil("/leases/roadstead", *[lambda _: None] * 100)
    assert cut_off.process.wait(60) == 1
    wait_until(lambda: leads(first), first.log)
    second = make_replica(*SHORT_LEASE).start()
    assert first.stop() == 0
    wait_until(lambda: leads(second), second.log, 25)


@pytest.mark.slow
def test_of_two_bridges_only_the_holder_of_the_lease_listens(plane, make_replica, make_daemon, make_bridge):
    plane.create(node(0))
    make_daemon().launch()
    first, second = (make_bridge("--lease", "roadstead/roadstead", *SHORT_LEASE).start() for _ in range(2))
    assert [each.metric("roadstead_bridge_leader") for each in (first, second)] == [1, 0]
    first.kill()
    plane.create(our_pod("web"))
    assert (plane.node_of("web"), second.metric("roadstead_bridge_leader")) == ("node-0", 1)
