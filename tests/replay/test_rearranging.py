import pytest

from roadstead.testing import manifest, node, pod

JSON = ("--output", "json")
NODES = {"a": {"zone": "east", "spot": "true"}, "b": {"zone": "east"}, "c": {"zone": "west"}}
# Pods come first, as they may in a dump.
DUMP = [
    *(pod(f"web-{name}", cpu=1, memory="1Gi", node=name, owner="ReplicaSet/web") for name in NODES),
    *(pod(f"logs-{name}", cpu="100m", node=name, owner="DaemonSet/logs") for name in NODES),
    pod("done", cpu=1, node="a", status={"phase": "Succeeded"}),
    pod("leaving", node="a", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}),
    *(node(name, cpu=4, memory="8Gi", labels=labels) for name, labels in NODES.items()),
]


def binds(run):
    return {each["pod"].removeprefix("default/"): each["node"] for each in run.decisions}


def test_a_dump_alone_changes_nothing(replay):
    assert replay(DUMP, *JSON).decisions == []


def test_repack_places_running_pods_afresh_but_leaves_daemons(replay):
    assert binds(replay(DUMP, "--repack", *JSON)).keys() == {"web-a", "web-b", "web-c"}


def test_repack_shows_how_few_nodes_would_do(replay):
    run = replay(DUMP, "--repack", "--policy", "binpack")
    assert "Nodes in use at the end 3 1 *" in run.lines
    assert "web-c c a" in [line.replace("default/", "") for line in run.lines]


@pytest.mark.parametrize(
    ("selectors", "gone"),
    [
        (["a"], "a"),
        (["a,c"], "ac"),
        (["a", "zone=west"], "ac"),
        (["zone==east"], "ab"),
        (["zone!=east"], "c"),
        (["spot"], "a"),
        (["zone in (east, north), !spot"], "b"),
        (["zone notin (east)"], "c"),
    ],
)
def test_the_pods_of_a_missing_node_are_placed_elsewhere(replay, selectors, gone):
    run = replay(DUMP, *JSON, *(f"--without-node={selector}" for selector in selectors))
    assert binds(run).keys() == {f"web-{name}" for name in gone}
    assert not set(binds(run).values()) & set(gone)
    assert "warning" not in run.err


def test_pods_that_would_not_fit_are_named(replay):
    run = replay([*DUMP, pod("big", cpu=3, node="c")], "--without-node", "zone=west")
    assert "default/big +2m30s waited 0s, on c still waiting after 2m30s" in run.lines


def test_a_daemon_set_makes_no_pod_for_a_missing_node(replay):
    daemons = manifest("DaemonSet", "agent", spec={"template": pod("x")})
    assert binds(replay([node("a"), node("b"), daemons], "--without-node", "a", *JSON)) == {"agent-b": "b"}


@pytest.mark.parametrize(
    ("selector", "cause"),
    [("zone=south", "selects none"), ("d", "selects none"), ("zone in", "is not a"), ("", "is not a")],
)
def test_a_useless_selector_is_refused(replay, selector, cause):
    run = replay(DUMP, "--without-node", selector)
    assert run.status == 2
    assert cause in run.err


def test_two_policies_are_compared_on_the_same_file(replay):
    events = [*(node(name, cpu=4, memory="4Gi") for name in "abc"), *(pod(name, cpu=1) for name in "xyz")]
    run = replay(events, "--policy", "binpack", "--against", "kubernetes")
    assert "Nodes in use, peak 3 1 *" in run.lines
    assert run.lines[-1] == "2 pods would have fared differently."


def test_an_export_replays_like_its_source_and_holds_no_secret(replay):
    template = pod("x", spec={"containers": [{"env": [{"name": "KEY", "value": "hunter2"}]}]})
    events = [
        {"type": "ADDED", "at": "2026-05-01T00:00:00Z", "object": node("a")},
        {"type": "ADDED", "at": "2026-05-01T00:00:07Z", "object": manifest("Secret", "s", data="hunter2")},
        manifest("Deployment", "web", spec={"replicas": 2, "template": template}),
        {"type": "ADDED", "at": "2026-05-01T00:01:00Z", "object": pod("late")},
    ]
    assert replay(events, "--export", "out.jsonl.gz").status == 0
    assert replay("out.jsonl.gz", *JSON).outline == replay(events, *JSON).outline
    early = replay(events, "--export", "-", "--until", "30").out
    assert "web-00002" in early
    assert "late" not in early
    assert "hunter2" not in early


@pytest.mark.parametrize(
    "flags",
    [
        ["--update"],
        ["--since", "5"],
        ["--export", "x", "--expect", "y"],
        ["--export", "absent/x"],
        ["--against", "absent"],
    ],
)
def test_flags_that_cannot_work_are_refused(replay, flags):
    run = replay(DUMP, *flags)
    assert (run.status, run.out) == (2, "")


def test_a_figure_that_only_one_run_has_is_still_compared(replay):
    cluster = [node("a", cpu=4), node("gpu", cpu=4, gpus=2), pod("train", gpus=1, node="gpu")]
    assert "GPUs allocated at the end 1.00 - *" in replay(cluster, "--without-node", "gpu").lines
