"""The commands and the API, against one real daemon on pipes, its journal, and files."""

import base64
import http.client
import json

import pytest

from roadstead.testing import manifest, node, pod
from tests.support.daemons import PipedDaemon, lines_of, roadstead
from tests.support.programs import wait_until
from tests.support.questions import QUEUE, queue
from tests.support.stepper import deleted

NASTY = "[bold]<b>\x1b]0;x\x07\x9b2J"
CLUSTER = [
    node("a", cpu=4, memory="8Gi"),
    node("b", cpu=2, memory="8Gi"),
    node("c", cpu=2, memory="8Gi", taints=[f"{NASTY}=yes"]),
    *queue("team", 1),
    pod("first", cpu="600m", labels={QUEUE: "team"}),
    pod("second", cpu="800m", labels={QUEUE: "team"}),
    pod("victim", cpu=3, node="a", priority=-5),
    pod(NASTY, cpu=5),
]


class Running(PipedDaemon):
    def __init__(self, state_dir):
        super().__init__("--state-dir", state_dir)
        self.state_dir = state_dir

    def tell(self, *documents, until):
        self.send(documents)
        wait_until(until, "the daemon to decide")

    def request(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        content = response.read()
        connection.close()
        return response.status, json.loads(content) if path.startswith("/api") else content

    def get(self, route):
        return self.request(f"/api/v1/{route}")[1]

    def explain(self, name):
        return self.get(f"explain?pod=default/{name}")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    # Not every folder's name is UTF-8.
    with Running(tmp_path_factory.mktemp("state") / "caf\udce9") as daemon:
        # Each wait puts questions while the daemon works, which `verify` must not notice.
        daemon.tell(*CLUSTER, until=lambda: daemon.explain("second").get("decisions"))
        daemon.tell(pod("urgent", cpu=3, priority=9), until=lambda: daemon.explain("urgent").get("node"))
        daemon.while_leaving = daemon.explain("urgent")
        gone = deleted(pod("victim"))
        daemon.tell(gone, until=lambda: daemon.explain("urgent")["state"] == "bound")
        wait_until(lambda: not daemon.get("status")["unsent"], "the journal to be written")
        yield daemon


def asked(*arguments, **options):
    result = roadstead(*arguments, "--output", "json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_journal_that_was_written_under_questions_verifies(daemon):
    result = roadstead("verify", daemon.state_dir)
    assert result.returncode == 0
    assert f"{daemon.get('status')['seq']} decisions agree" in result.stdout


def test_every_blocker_is_named_and_users_text_cannot_drive_the_terminal(daemon):
    text = roadstead("explain", NASTY, "--http", daemon.address).stdout
    assert "  1 node: c\n    - node(s) had untolerated taint(s)\n    - Insufficient cpu\n" in text
    assert r"taint [bold]<b>\x1b]0;x\x07\x9b2J=yes:NoSchedule" in text
    as_json = roadstead("explain", NASTY, "--http", daemon.address, "-o", "json").stdout
    assert json.loads(as_json)["name"] == f"default/{NASTY}"
    assert (text + as_json).replace("\n", "").isprintable()


def test_short_quota_names_its_holders_and_the_least_raise(daemon):
    answer = daemon.explain("second")
    [short] = answer["workload"]["shortfalls"]
    assert (short["missing"], [each["name"] for each in short["holders"]]) == (0.4, ["default/first"])
    assert answer["fixes"][0]["changes"][0]["text"] == "raise team's quota of cpu in flavor std by 400m"


def test_a_victim_is_remembered_after_it_has_gone_and_its_leaving_woke_the_preemptor(daemon):
    assert daemon.explain("victim")["summary"] == (
        "It was evicted from a for default/urgent, under the rule Preempted. It has gone."
    )
    assert daemon.while_leaving["summary"] == "It fits on a once the pods that are leaving have gone."
    assert daemon.explain("urgent")["wakes"]


def test_a_journal_answers_for_a_past_decision(daemon):
    past = asked("explain", "urgent", daemon.state_dir, "--seq", daemon.while_leaving["seq"])
    assert (past["state"], past["summary"]) == ("waiting", daemon.while_leaving["summary"])
    assert asked("explain", "urgent", daemon.state_dir)["scores"]["when"] == "bound"
    assert "holds no decision 999" in roadstead("explain", "urgent", daemon.state_dir, "--seq", 999).stderr


def test_files_give_the_scores_of_the_moment_of_the_bind():
    events = lines_of([node("a", cpu=4), node("b", cpu=3), *(pod(f"p{n}", cpu=1) for n in range(4))])
    replayed = roadstead("replay", "-", "--explain", "-o", "json", stdin=events).stdout
    scores = asked("explain", "p1", "-", stdin=events)["scores"]
    assert {each["node"]: each["plugins"] for each in scores["nodes"]} == json.loads(replayed.split("\n")[1])[
        "scores"
    ]
    assert scores["nodes"][0]["chosen"]


def test_a_dry_run_stacks_its_pods_and_admits_a_queued_job_whole(daemon):
    template = {"spec": pod("", cpu="150m")["spec"]}
    job = manifest("Job", "train", labels={QUEUE: "team"}, spec={"parallelism": 3, "template": template})
    before = daemon.get("status")
    answer = asked("explain", "--dry-run", "-", "--http", daemon.address, stdin=lines_of([job]))
    assert [(each["node"], each["queue"]) for each in answer["pods"]] == [(None, "team")] * 3
    assert answer["explanation"]["workload"]["shortfalls"][0]["missing"] == 0.05
    body = lines_of(pod(name, cpu="1200m", tolerates=[""]) for name in "xyz")
    nodes = [each["node"] for each in daemon.request("/api/v1/dry-run", body)[1]["pods"]]
    assert nodes == ["c", "b", None]
    assert daemon.get("status")["resources"] == before["resources"]


def test_status_has_the_queues_and_the_quota_tree(daemon):
    status = asked("status", "--http", daemon.address)
    assert (status["role"], status["waiting"]["parked"], status["waiting"]["inadmissible"]) == (
        "leader",
        1,
        1,
    )
    assert status["queues"][0]["quotas"][0]["used"] == 0.6
    lines = [
        " ".join(line.split()) for line in roadstead("status", "--http", daemon.address).stdout.split("\n")
    ]
    assert "team 0 1 1 cpu (std) 0.6 1 0 1 0.4" in lines


def test_queue_lists_the_work_that_waits_and_then_the_work_that_runs(daemon):
    text = roadstead("queue", "--http", daemon.address, "-o", "wide").stdout
    assert text.replace("\n", "").isprintable()
    rows = [line.split() for line in text.splitlines()[1:] if "bold" not in line]
    assert [[*row[:6], *row[7:9]] for row in rows] == [
        ["default/second", "Pod", "team", "1", "0", "1", "waiting", "InsufficientQuota"],
        ["default/first", "Pod", "team", "-", "0", "1", "running", "Starting"],
    ]
    answer = asked("queue", "--http", daemon.address, "-q", "team", "--limit", 1)
    assert (answer["total"], [each["name"] for each in answer["items"]]) == (2, ["default/second"])


def test_the_shell_completes_pods(daemon):
    words = {"COMP_WORDS": "roadstead explain default/s", "COMP_CWORD": "2", "ROADSTEAD_HTTP": daemon.address}
    assert (
        roadstead(environment=words | {"_ROADSTEAD_COMPLETE": "complete_bash"}).stdout == "default/second\n"
    )


@pytest.mark.parametrize(
    ("route", "field"),
    [("pods", "items"), ("workloads", "items"), ("decisions", "items"), ("nodes", "names")],
)
def test_small_pages_add_up_to_the_whole(daemon, route, field):
    items, cursor = [], "0"
    while cursor:
        page = daemon.get(f"{route}?limit=2&cursor={cursor}")
        items, cursor = items + page[field], page["next"]
    assert len(items) > 2
    assert items == daemon.get(route)[field]


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("pods?limit=1001", {}, 400),
        ("pods?cursor=-1", {}, 400),
        ("workloads?state=bound", {}, 400),
        ("nodes?level=hall/rack", {}, 400),
        ("node", {}, 400),
        ("node?name=z", {}, 404),
        ("explain?pod=web", {}, 400),
        ("explain?pod=no/such", {}, 404),
        ("status", {"Host": "rebound.example"}, 403),
        ("status", {"Host": "127.0.0.1.example"}, 403),
        ("status", {"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_a_bad_request_is_refused_with_a_reason(daemon, path, headers, status):
    answer = daemon.request(f"/api/v1/{path}", **headers)
    assert (answer[0], list(answer[1])) == (status, ["error"])


def test_the_pages_of_one_listing_miss_and_repeat_nothing_while_work_comes_and_goes(tmp_path):
    with Running(tmp_path) as daemon:
        pods = [pod(f"p{index}", cpu=2) for index in range(4)]
        daemon.tell(node("a", cpu=1), *pods, until=lambda: daemon.get("workloads")["total"] == 4)
        first = daemon.get("workloads?limit=2")
        urgent = [pod(name, cpu=2, priority=9) for name in "xyz"]
        daemon.tell(*urgent, deleted(pods[2]), until=lambda: daemon.get("workloads")["total"] == 6)
        rest = daemon.get(f"workloads?cursor={first['next']}")
        assert [each["name"][-2:] for each in first["items"] + rest["items"]] == ["p0", "p1", "p3"]


def test_with_a_token_only_health_and_metrics_are_open(tmp_path, monkeypatch):
    monkeypatch.setenv("ROADSTEAD_HTTP_TOKEN", "sesame")
    with Running(tmp_path) as daemon:
        basic = "Basic " + base64.b64encode(b"anyone:sesame").decode()
        offers = {"": 401, "Bearer sesam": 401, "Basic ?": 401, "Bearer sesame": 200, basic: 200}
        assert {each: daemon.request("/api/v1/status", Authorization=each)[0] for each in offers} == offers
        assert daemon.request("/healthz")[0] == daemon.request("/metrics")[0] == 200
        assert roadstead("status", "--http", daemon.address).returncode == 0
