"""Lists and watches, run in this process against a real API server."""

import asyncio
import json
import threading
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import msgspec
import pytest

from roadstead.bridge import listing, mirror
from roadstead.bridge.api import open_api
from roadstead.bridge.credentials import Credentials
from roadstead.wire import KINDS
from roadstead_schemas.config_maps import ConfigMap
from tests.support.api_proxy import answer, pass_on
from tests.support.control_plane import ApiError
from tests.support.kubernetes import DEFINITIONS, LIVE_ACCOUNT, our_pod
from tests.support.programs import wait_until
from tests.support.workloads import node

NODE_WATCH = r"/nodes\?watch"


class Observer:
    def __init__(self):
        self.events = []
        self.mirror = None

    async def keep(self, events):
        self.events += json.loads(msgspec.json.encode(events))

    def count(self, event_type):
        return sum(event["type"] == event_type for event in self.events)

    def wait_for(self, event_type, name):
        def match():
            about = (each for each in self.events if each["type"] == event_type and "object" in each)
            return next(
                (each["object"] for each in about if each["object"]["metadata"]["name"] == name), None
            )

        return wait_until(match, lambda: f"{event_type} {name}: {self.mirror.unready_reason()}", 60)


@contextmanager
def observing(kubeconfig, **options):
    observer, stop = Observer(), threading.Event()

    async def run():
        async with open_api(Credentials(kubeconfig), read_only=True) as api:
            observer.mirror = mirror.Mirror(api, observer.keep, **options)
            running = asyncio.create_task(observer.mirror.run())
            await asyncio.to_thread(stop.wait)
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

    thread = threading.Thread(target=lambda: asyncio.run(run()))
    thread.start()
    try:
        wait_until(lambda: observer.count("SYNCED") or not thread.is_alive(), "a relist", 60)
        yield observer
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def kubeconfig(plane, api_proxy):
    return plane.kubeconfig_for(LIVE_ACCOUNT, server=api_proxy.url)


def test_the_relist_names_every_kind_and_comes_in_pages(plane, api_proxy, kubeconfig, monkeypatch):
    monkeypatch.setattr(listing, "_PAGE_SIZE", 4)
    for index in range(9):
        plane.create(node(index))
    with observing(kubeconfig) as observer:
        first, *listed, last = observer.events
    assert (first["type"], set(first["kinds"])) == ("RELIST", set(KINDS))
    assert last == {"type": "SYNCED", "id": first["id"]}
    nodes = [each["object"] for each in listed if each["object"]["kind"] == "Node"]
    assert [(each["apiVersion"], each["metadata"]["name"]) for each in nodes] == [
        ("v1", f"node-{i}") for i in range(9)
    ]
    assert len(api_proxy.seen(r"/nodes\?limit")) == 3


def test_nothing_is_passed_on_that_scheduling_does_not_read(plane, kubeconfig):
    def with_secrets(name):
        pod = our_pod(name)
        pod["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": "hush"}], "args": ["hush"]}
        pod["metadata"]["annotations"] = {"kapp.k14s.io/original": json.dumps(pod)}
        return pod

    plane.apply(with_secrets("listed"))
    with observing(kubeconfig) as observer:
        plane.apply(with_secrets("watched"))
        for name in ("listed", "watched"):
            assert "managedFields" in plane.pod(name)["metadata"]
            passed_on = json.dumps(observer.wait_for("ADDED", name))
            assert "hush" not in passed_on
            assert "managedFields" not in passed_on


def test_of_all_config_maps_only_the_queues_are_read(plane, api_proxy, kubeconfig, monkeypatch):
    monkeypatch.setitem(KINDS, "ConfigMap", ConfigMap)
    data = {"queues.yaml": "partitions: []", "password": "hush"}
    for name in ("yunikorn-configs", "yunikorn-defaults", "other"):
        plane.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
    try:
        with observing(kubeconfig) as observer:
            assert "fieldSelector" in wait_until(lambda: api_proxy.seen(r"configmaps\?watch"), "the watch")[0]
    finally:
        plane.kubectl("delete", "configmaps", "yunikorn-configs", "yunikorn-defaults", "other")
    read = [each["object"] for each in observer.events if each.get("object", {}).get("kind") == "ConfigMap"]
    assert [each["metadata"]["name"] for each in read] == ["yunikorn-configs", "yunikorn-defaults"]
    assert [each["data"] for each in read] == 2 * [{"queues.yaml": "partitions: []"}]
    assert "hush" not in json.dumps(read)
    with pytest.raises(ApiError, match="forbidden"):
        plane.kubectl("get", "configmaps", kubeconfig=plane.kubeconfig_for(LIVE_ACCOUNT))


def test_a_watch_outlasts_429s_and_goes_on_from_its_bookmark(plane, api_proxy, kubeconfig):
    version = plane.create(our_pod("marker"))["metadata"]["resourceVersion"]
    bookmark = {"type": "BOOKMARK", "object": {"kind": "Node", "metadata": {"resourceVersion": version}}}
    api_proxy.spoil(r"/nodes\?limit", answer(429))
    api_proxy.spoil(NODE_WATCH, answer(429, Retry_After="1"), answer(200, bookmark))
    api_proxy.spoil(r"/nodes\?limit", answer(200, {"metadata": {"resourceVersion": "1"}, "items": None}))
    with observing(kubeconfig) as observer:
        plane.create(node(0))
        observer.wait_for("ADDED", "node-0")
        assert observer.mirror.unready_reason() is None
    assert [each.split("&")[1] for each in api_proxy.seen(NODE_WATCH)] == [
        f"resourceVersion={each}" for each in (1, 1, version)
    ]
    assert (observer.count("RELIST"), observer.count("SKIPPED")) == (1, 0)


@pytest.mark.parametrize(
    ("request_", "fault"),
    [
        (NODE_WATCH, answer(410)),
        (NODE_WATCH, answer(200, {"type": "ERROR", "object": {"kind": "Status", "code": 410}})),
        (r"/pods\?limit", answer(410)),
    ],
)
def test_a_version_that_is_gone_brings_a_new_relist(plane, api_proxy, kubeconfig, request_, fault):
    api_proxy.spoil(request_, fault)
    with observing(kubeconfig) as observer:
        wait_until(lambda: observer.count("RELIST") == 2 and observer.mirror.is_listed, "a second relist")
        plane.create(node(0))
        observer.wait_for("ADDED", "node-0")


def test_a_slow_list_is_watched_from_its_first_page_and_outlasts_its_snapshot(
    plane, api_proxy, kubeconfig, monkeypatch
):
    monkeypatch.setattr(listing, "_PAGE_SIZE", 1)
    for name in "abc":
        plane.create(our_pod(name))
    seen = []

    def change_then_pass_on(exchange):
        wait_until(lambda: api_proxy.seen(NODE_WATCH) and api_proxy.seen(r"/pods\?watch"), "the watches")
        plane.remove_pod("b")
        wait_until(lambda: "DELETED" in seen, "the deletion")
        token = parse_qs(urlsplit(exchange.path).query)["continue"][0]
        answer(410, {"metadata": {"continue": token}})(exchange)

    async def keep(observer, events, keep=Observer.keep):
        await keep(observer, events)
        seen[:] = [event["type"] for event in observer.events]

    monkeypatch.setattr(Observer, "keep", keep)
    api_proxy.spoil(r"/pods\?.*continue", change_then_pass_on)
    with observing(kubeconfig) as observer:
        pods = [one for one in observer.events if one.get("object", {}).get("kind") == "Pod"]
    added = [one["object"]["metadata"]["name"] for one in pods if one["type"] == "ADDED"]
    assert (added, observer.count("RELIST")) == (["a", "c"], 1), "the old page does not bring b back"


def test_a_watch_that_is_turned_down_for_long_brings_a_relist(api_proxy, kubeconfig, monkeypatch):
    monkeypatch.setattr(listing, "_STALE_SECONDS", 0)
    api_proxy.spoil(NODE_WATCH, *[answer(500)] * 2)
    with observing(kubeconfig) as observer:
        wait_until(lambda: observer.count("RELIST") == 2, "a second relist")


def test_usage_is_not_fetched_until_it_is_wanted(api_proxy, kubeconfig, monkeypatch):
    asked, polls = [], []

    async def metrics_resources(_):
        polls.append(len(asked))
        return []

    monkeypatch.setattr(mirror, "metrics_resources", metrics_resources)
    with observing(kubeconfig, metrics_seconds=0.01, wants_metrics=lambda: asked.append(1) or len(asked) > 3):
        assert wait_until(lambda: polls, "a poll")[0] == 4


def test_a_kind_that_may_not_be_read_holds_the_relist_open(api_proxy, kubeconfig, caplog):
    api_proxy.spoil(r"/pods\?limit", *[answer(403, {"message": "pods is forbidden"})] * 3)
    with observing(kubeconfig) as observer:
        assert (len(api_proxy.seen(r"/pods\?limit")), observer.count("RELIST")) == (4, 1)
    assert [each.fields["reason"] for each in caplog.records if each.levelname == "WARNING"] == [
        "403: pods is forbidden"
    ]


def test_an_answer_that_is_not_an_api_servers_never_makes_an_empty_relist(plane, api_proxy, kubeconfig):
    plane.create(node(0))
    api_proxy.spoil("/apis$", answer(200, "a login page"), answer(404))
    api_proxy.spoil("/api/v1$", pass_on, answer(404))
    with observing(kubeconfig) as observer:
        assert (observer.count("RELIST"), api_proxy.faults) == (1, [])
        observer.wait_for("ADDED", "node-0")


def test_a_custom_resource_is_followed_once_it_is_installed(plane, kubeconfig, monkeypatch):
    monkeypatch.setattr(mirror, "_DISCOVERY_SECONDS", 0.2)
    version = "scheduling.volcano.sh/v1beta1"
    groups = f"/apis/{version}/namespaces/default/podgroups"

    def create(name, members):
        group = {"apiVersion": version, "kind": "PodGroup", "metadata": {"name": name}}
        plane.call("POST", groups, group | {"spec": {"minMember": members, "token": "hush"}})

    with observing(kubeconfig) as observer:
        plane.install(version, "PodGroup", "podgroups")
        create("bad", "many")
        create("good", 2)
        group = observer.wait_for("ADDED", "good")
        assert (group["apiVersion"], group["spec"]) == (version, {"minMember": 2})
        [bad] = [each for each in observer.events if each["type"] == "UNREADABLE"]
        assert (bad["path"], bad["excerpt"]["object"]["spec"]) == (
            "object.spec.minMember",
            {"minMember": "many"},
        )

        relists = observer.count("RELIST")
        plane.call("DELETE", f"{DEFINITIONS}/podgroups.scheduling.volcano.sh")
        wait_until(lambda: observer.count("RELIST") > relists and observer.mirror.is_listed, "a relist")


def test_usage_is_polled_and_its_server_may_fail(plane, api_proxy, kubeconfig):
    """A custom resource stands in for metrics-server, which needs kubelets."""
    version = "metrics.k8s.io/v1beta1"
    plane.install(version, "NodeMetrics", "nodes", "Cluster")
    usage = {"apiVersion": version, "kind": "NodeMetrics", "metadata": {"name": "n"}, "usage": {"cpu": "3"}}
    plane.call("POST", f"/apis/{version}/nodes", usage)
    api_proxy.spoil(f"{version}$", answer(503))
    api_proxy.spoil(f"{version}/nodes", answer(503))
    with observing(kubeconfig, metrics_seconds=0.1) as observer:
        assert observer.wait_for("ADDED", "n")["usage"] == {"cpu": "3"}
        plane.call("DELETE", f"/apis/{version}/nodes/n")
        observer.wait_for("DELETED", "n")
        assert (observer.count("RELIST"), api_proxy.faults, api_proxy.seen("metrics.*watch")) == (1, [], [])
