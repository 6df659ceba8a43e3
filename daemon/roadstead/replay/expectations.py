"""Compares a run's decisions with saved ones, pod by pod.

Numbering and wording are left out, so that a saved file outlives changes that do not matter. So is any
field that a saved decision does not have, which lets people write them by hand.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from roadstead.manifests import ManifestError
from roadstead.manifests.json_documents import json_documents
from roadstead.manifests.opening import joined, open_lines
from roadstead.replay.simulation import EPOCH
from roadstead.wire.coercion import coerce
from roadstead.wire.times import unix_ms
from roadstead_schemas import Decision

Json = dict[str, Any]

_SUBJECTS = ("job", "workload", "pod")
_TYPES = {kind.__name__: kind for kind in Decision.__args__}
_NUMBERING = ("epoch", "seq", "repeats", "scores")
_WORDING = ("message", "reasons")


def as_saved(decisions: Iterable[Decision]) -> list[Json]:
    """The decisions as an expectation holds them: about some pod or workload, once each, unnumbered."""
    return _essentials(msgspec.json.decode(msgspec.json.encode(list(decisions))))


def load_expected(path: Path) -> list[Json]:
    """Takes what `--update`, `--output json` or `roadstead watch` wrote. Raises ManifestError."""
    with open_lines(path) as lines:
        documents = list(json_documents(joined(lines)))
    expected = []
    for value, line, _ in documents:
        for decision in value if isinstance(value, list) else [value]:
            if fault := _fault_in(decision):
                raise ManifestError(str(path), line, fault)
            if decision.get("epoch", EPOCH) != EPOCH:
                # A live daemon's times include delays that a replay does not have.
                decision.pop("at", None)
            expected.append(decision)
    return _essentials(expected)


def differences(expected: list[Json], actual: list[Json]) -> dict[str, list[str]]:
    """For each pod, workload or job whose decisions differ, a diff of them."""
    wanted, made = _by_subject(expected), _by_subject(actual)
    diffs = {subject: list(_diff(wanted[subject], made[subject])) for subject in wanted | made}
    return {subject: diff for subject, diff in diffs.items() if any(line[0] != " " for line in diff)}


def _fault_in(decision: Any) -> str | None:
    if not isinstance(decision, dict) or str(decision.get("type")) not in _TYPES:
        return f"expected a decision, whose `type` is one of {', '.join(_TYPES)}"
    if decision["type"] not in ("Resync", "Synced") and not isinstance(_subject(decision), str):
        return "this decision names no pod, workload or job"
    try:
        msgspec.convert(decision.get("at"), datetime | None)
    except msgspec.ValidationError:
        return "`at` is not a time such as 2026-01-01T00:00:00Z"
    return None


def _mended(decision: Json) -> Json:
    """A null stays, as it says that there must be none."""
    respelled: Json = coerce(decision, _TYPES[decision["type"]])
    return decision | respelled


def _essentials(decisions: list[Json]) -> list[Json]:
    return [
        {field: value for field, value in _mended(decision).items() if field not in _NUMBERING}
        for decision in decisions
        if _subject(decision) and not decision.get("repeats")
    ]


def _subject(decision: Json) -> Any:
    return next((decision[field] for field in _SUBJECTS if field in decision), None)


def _by_subject(decisions: list[Json]) -> defaultdict[str, list[Json]]:
    grouped = defaultdict(list)
    for decision in decisions:
        grouped[_subject(decision)].append(decision)
    return grouped


def _facts(decision: Json) -> Json:
    # An Evict's reason is a fixed word, but a Migration's is prose.
    wording = _WORDING if decision["type"] == "Evict" else (*_WORDING, "reason")
    facts = {field: value for field, value in decision.items() if field not in wording}
    if facts.get("at"):
        facts["at"] = unix_ms(msgspec.convert(facts["at"], datetime))
    return facts


def _unmet(expected: Json, actual: Json) -> list[str]:
    facts = _facts(actual)
    return [field for field, value in _facts(expected).items() if facts.get(field) != value]


def _diff(expected: list[Json], actual: list[Json]) -> Iterator[str]:
    """What agrees at the start and at the end is context. What lies between is shown in full."""
    start = _agreeing(expected, actual)
    end = _agreeing(expected[start:][::-1], actual[start:][::-1])
    wanted, made = expected[start : len(expected) - end], actual[start : len(actual) - end]
    pairs = zip(wanted, made, strict=False)
    unmet = {field for old, new in pairs if old["type"] == new["type"] for field in _unmet(old, new)}
    yield from (f"  {_spell(each)}" for each in actual[:start])
    yield from (f"- {_spell(each, unmet)}" for each in wanted)
    yield from (f"+ {_spell(each, unmet)}" for each in made)
    yield from (f"  {_spell(each)}" for each in actual[len(actual) - end :])


def _agreeing(expected: list[Json], actual: list[Json]) -> int:
    for count, (old, new) in enumerate(zip_longest(expected, actual)):
        if old is None or new is None or _unmet(old, new):
            return count
    return len(expected)


def _spell(decision: Json, also: Iterable[str] = ()) -> str:
    words = [decision.get("at"), decision["type"], decision.get("phase")]
    words += [
        f"{word} {decision[field]}" for word, field in (("on", "node"), ("for", "for")) if decision.get(field)
    ]
    others = sorted(set(also) - {"at", "phase", "node", "for"})
    words += [f"{field}={msgspec.json.encode(decision.get(field)).decode()}" for field in others]
    text = " ".join(str(word) for word in words if word)
    return f"{text}: {decision['message']}" if decision.get("message") else text
