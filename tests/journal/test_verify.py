import zlib

import msgspec

from roadstead.journal.frames import HEADING, SEAL, frame, read_frames
from tests.support import workloads
from tests.support.daemons import lines_of, roadstead


def rewrite(path, change):
    """Changes a file as only a forger would, with its checksums made good."""
    frames = read_frames(path, may_be_open=True)
    path.write_bytes(
        HEADING + b"".join(frame(change(each)) for each in frames.payloads) + SEAL * frames.is_sealed
    )


def test_a_journal_written_under_load_verifies_under_another_hash_seed_unless_altered(tmp_path):
    events = lines_of([*workloads.events("mixed", 0.1), *workloads.events("backlog", 0.1)])
    flags = ["--bus", "stdio", "--state-dir", tmp_path]
    run = roadstead("run", *flags, stdin=events, environment={"PYTHONHASHSEED": "1"})
    decided = len(run.stdout.splitlines())
    result = roadstead("verify", tmp_path, environment={"PYTHONHASHSEED": "2"})
    assert decided > 1000
    assert (result.returncode, result.stdout.split()[:3]) == (0, [f"{decided:,}", "decisions", "agree"])

    bind = run.stdout.splitlines()[500]
    forged = bind.replace('"node":"node-', '"node":"node-1')
    rewrite(tmp_path / "journal/00000001.steps", lambda block: block.replace(bind.encode(), forged.encode()))
    result = roadstead("verify", tmp_path)
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "differs at segment 1, seq 501",
        f"  recorded: {forged}",
        f"  derived:  {bind}",
    ]


def test_it_starts_from_any_snapshot(journal):
    assert (
        roadstead("verify", journal.parent, "--from", 3).stdout.split(", in ")[1].startswith("segments 3 to")
    )
    assert "no such snapshot" in roadstead("verify", journal.parent, "--from", 99).stderr


def test_a_span_from_another_release_is_reported_as_unchecked(journal):
    def from_the_past(snapshot):
        return zlib.compress(
            msgspec.json.encode(msgspec.json.decode(zlib.decompress(snapshot)) | {"version": "0.0"})
        )

    rewrite(journal / "00000001.snapshot", from_the_past)
    result = roadstead("verify", journal.parent)
    assert result.returncode == 0
    assert result.stderr == "warning: segment 1 is unchecked: it was written by release 0.0\n"
    assert " 0 are unchecked" not in result.stdout


def test_a_directory_without_a_journal_is_bad_input(tmp_path):
    for path, cause in ((tmp_path, "holds no journal"), (tmp_path / "absent", "No such file")):
        result = roadstead("verify", path)
        assert result.returncode == 2
        assert cause in result.stderr
