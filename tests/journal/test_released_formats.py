"""What a release stored must open, whole, in every later one, and all that was under way must carry on."""

import json
import shutil
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import msgspec
import pytest

from roadstead.journal.files import FileStore
from roadstead.journal.reading import segments_in
from roadstead.journal.records import FORMAT
from roadstead.service.recovery import recover
from roadstead.service.verification import verify
from tests.journal.situations import JOURNALS, QUEUES, situations_in
from tests.journal.stored import FOLDER, daemon_on, send_together, settings_of
from tests.support.daemons import lines_of, roadstead
from tests.support.virtual_time import run_virtually

RELIST = [{"type": "RELIST", "id": "r", "kinds": []}, {"type": "SYNCED", "id": "r"}]


def situations_of(journal):
    return situations_in(journal, "early") | situations_in(journal, "late")


@dataclass
class Sequel:
    """What today's daemon finds in a journal, and its decisions at each stage."""

    claims: list
    at_the_relist: list
    for_rivals: list
    at_the_end: list
    spans: list


async def carry_on(folder, journal):
    with closing(FileStore(folder)) as store:
        follower = await recover(settings_of(journal), store, lambda: None)
    situations, stages = situations_of(journal).values(), []
    async with daemon_on(folder, journal, seconds_later=120) as bus:
        for series in (
            [[RELIST]],
            [[each.rivals] for each in situations],
            [each.ending for each in situations],
        ):
            await send_together(bus, series)
            stages.append(bus.published()[sum(map(len, stages)) :])
    claims = list(follower.state.engine.cluster.claims.values())
    return Sequel(claims, *stages, list(verify(segments_in(folder / "journal")[1:])))


@pytest.fixture(scope="module")
def sequel_of(tmp_path_factory):
    @cache
    def run(journal):
        folder = shutil.copytree(FOLDER / journal, tmp_path_factory.mktemp("stored") / "state")
        return run_virtually(carry_on(folder, journal))

    return run


def allocated(fields):
    results = (
        result
        for claim in fields.get("resourceClaims", ())
        for result in claim["allocation"]["devices"]["results"]
    )
    return [
        *(f"gpu{index}" for index in fields.get("devices", ())),
        *(each["volume"] for each in fields.get("volumes", ())),
        *(each["device"] for each in results),
    ]


def of_situation(name, lines):
    own = (line.replace("default/", "") for line in lines if f"{name}." in line)
    return sorted(line.replace(f"{name}.", "") for line in own)


def commands(name, decisions):
    lines = []
    for each in decisions:
        if each["type"] in ("Bind", "Evict"):
            lines.append(" ".join([each["type"], each["pod"], each["node"], *allocated(each)]))
        lines += [f"{verb} {each['workload']}" for verb in ("resume", "suspend") if each.get(verb)]
    return of_situation(name, lines)


def claims(name, held):
    lines = []
    for claim in held:
        allocations = msgspec.json.decode(msgspec.json.encode(claim.pod.allocations.as_fields()))
        allocations["resourceClaims"] = allocations.get("resource_claims", ())
        parts = [claim.kind, claim.pod.node_name, *allocated(allocations), claim.charge and "quota"]
        if claim.pod.spec.node_selector["pool"] == name:
            lines.append(" ".join(filter(None, parts)).replace(f"{name}.", ""))
    return sorted(lines)


@pytest.mark.parametrize(
    ("journal", "name"), [(each, name) for each in JOURNALS for name in situations_of(each)]
)
def test_what_was_under_way_carries_on(sequel_of, journal, name):
    situation, sequel = situations_of(journal)[name], sequel_of(journal)
    assert {
        "claims": claims(name, sequel.claims),
        "commands": commands(name, sequel.at_the_relist),
        "for rivals": commands(name, sequel.for_rivals),
        "outcome": commands(name, sequel.at_the_end),
    } == {
        "claims": situation.claims,
        "commands": situation.commands,
        "for rivals": [],
        "outcome": situation.outcome,
    }


@pytest.mark.parametrize("journal", JOURNALS)
def test_no_pod_is_bound_or_evicted_afresh_and_the_new_segments_verify(sequel_of, journal):
    sequel = sequel_of(journal)
    first = sequel.at_the_relist[0]["seq"]
    assert all(
        0 < each["repeats"] < first for each in sequel.at_the_relist if each["type"] in ("Bind", "Evict")
    )
    assert {span.excuse for span in sequel.spans} == {None}
    assert sum(span.decisions for span in sequel.spans) == sequel.at_the_end[-1]["seq"] - first + 1


def test_every_format_has_stored_journals():
    assert {each.partition("/")[0] for each in JOURNALS} == {
        f"format-{number + 1}" for number in range(FORMAT)
    }


def test_the_command_starts_on_format_1_under_other_settings(tmp_path):
    folder = shutil.copytree(FOLDER / "format-1/kueue", tmp_path / "state")
    run = roadstead("run", "--bus", "stdio", "--state-dir", folder, stdin=lines_of(RELIST))
    assert run.returncode == 0, run.stderr
    decisions = list(map(json.loads, run.stdout.splitlines()))
    assert commands("bind-early", decisions) == commands("bind-late", decisions) == ["Bind web a gpu0 v"]


def test_a_journal_is_read_although_its_queues_are_now_refused(tmp_path):
    """Release 0.1.0 ignored the key `owner` in its `yunikorn.queues`, and bound `web`."""
    folder = FOLDER / "format-1/unknown-queue-key"
    (mended := tmp_path / "mended.yaml").write_text(json.dumps({"yunikorn": {"queues": QUEUES}}))
    explained = roadstead("explain", "web", folder, "--output", "json")
    assert explained.returncode == 0, explained.stderr
    assert json.loads(explained.stdout)["node"] == "a"

    replayed = roadstead("replay", folder, "--config", mended, "--output", "json")
    assert [each["type"] for each in map(json.loads, replayed.stdout.splitlines())] == ["Admit", "Bind"]
    as_recorded = roadstead("replay", folder, "--output", "json")
    [waiting] = map(json.loads, as_recorded.stdout.splitlines())
    assert waiting["cause"] == "InvalidQueues"
    assert "root.owner" in waiting["message"]
