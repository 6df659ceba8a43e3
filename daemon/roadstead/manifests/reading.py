"""Turns files into one stream of events.

A line of JSON Lines that needs no coercion is decoded once and passed on. Every other form is parsed
into documents first.
"""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from operator import itemgetter
from pathlib import Path
from typing import Any
from unicodedata import normalize

from roadstead.manifests.controllers import CONTROLLER_KINDS, Controller, as_controller
from roadstead.manifests.expansion import Expander, Names
from roadstead.manifests.invalid import INVALID
from roadstead.manifests.jobs import controllers_of
from roadstead.manifests.json_documents import gather, is_filler, json_documents
from roadstead.manifests.located import Located, ManifestError
from roadstead.manifests.opening import STANDARD_INPUT, Lines, Warn, joined, name_of, open_lines
from roadstead.settings import Settings
from roadstead.wire import (
    KINDS,
    ObjectEvent,
    Skipped,
    Unreadable,
    decode_change,
    decode_exact,
    unpack,
)
from roadstead.wire.jobs import JobKinds
from roadstead.wire.times import unix_ms
from roadstead.wire.yaml_documents import Document, yaml_documents

Item = Located | Controller

_READABLE_NAME = re.compile(r"\.(jsonl?|ndjson|ya?ml)(\.gz)?$", re.IGNORECASE)
# YAML may open with a brace too, but then its first key is seldom quoted.
_JSON_START = re.compile(r'[\s\[\x1e]*(\{\s*("|\}|$)|\]|$)')
# How many lines, and how many letters, may pass before the form is decided.
_MAX_OPENING = 1000
_DEFAULTS = Settings()
_CONTROLLER_TYPES = frozenset(KINDS[kind] for kind in (*CONTROLLER_KINDS, "CustomJob") if kind in KINDS)


def read_events(
    paths: Iterable[Path | str], warn: Warn, *, controllers: bool = True, settings: Settings = _DEFAULTS
) -> Iterator[Located]:
    """The events of these files, or of the JSON and YAML files under these folders. `-` is standard input.

    Raises ManifestError at the first fault, so only an `INVALID` line can be `Unreadable`. With
    `controllers`, a Deployment or the like is followed by its pods; on meeting one, the rest of the input is
    read ahead to see whether it holds them already.
    """
    return Reader(warn, controllers=controllers, settings=settings).read_files(paths)


def _files_at(path: Path | str) -> Sequence[Path | str]:
    try:
        if str(path) == STANDARD_INPUT or not Path(path).is_dir():
            return [path]
        files = list(_files_under(Path(path), set()))
    except OSError as error:
        raise ManifestError(error.filename, None, str(error.strerror).lower()) from None
    if not files:
        raise ManifestError(str(path), None, "this folder holds no JSON or YAML file")
    return files


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """A folder's own files come first, as a dump has its nodes there and its pods in subfolders.

    Hidden folders are not the user's manifests: `.git`, or the second copy in a mounted ConfigMap.
    """
    visited.add(folder.resolve())
    entries = sorted(folder.iterdir())
    yield from (entry for entry in entries if _READABLE_NAME.search(entry.name) and not entry.is_dir())
    for entry in entries:
        if entry.is_dir() and not entry.name.startswith(".") and entry.resolve() not in visited:
            yield from _files_under(entry, visited)


def _in_order(files: list[Iterator[Item]]) -> Iterator[Item]:
    """One file after another, except that a file that starts with a time is merged in by time."""
    group: list[Iterator[tuple[float, Item]]] = []
    for file in files:
        if (first := next(file, None)) is None:
            continue
        if getattr(first.event, "at", None) is None:
            yield from map(itemgetter(1), heapq.merge(*group, key=itemgetter(0)))
            group = []
        group.append(_timed(chain([first], file)))
    yield from map(itemgetter(1), heapq.merge(*group, key=itemgetter(0)))


def _timed(items: Iterator[Item]) -> Iterator[tuple[float, Item]]:
    now = float("-inf")
    for item in items:
        if at := getattr(item.event, "at", None):
            now = max(now, unix_ms(at))
        yield now, item


def _if_misspelt(kind: str, jobs: JobKinds) -> str:
    """A wrong letter does not count, since many real kinds are a few letters away from one of ours."""
    names = (*KINDS, *CONTROLLER_KINDS, *(each.kind for each in jobs.by_name.values()), "List")
    spellings = {(name + end).lower(): name for name in names for end in ("", "s", "es")}
    meant = spellings.get(re.sub(r"[\W_]", "", normalize("NFKC", kind)).lower(), kind)
    return f" (did you mean {meant}?)" if meant != kind else ""


class Reader:
    """Remembers the names that it has drawn and the pods that it has made, from one call to the next."""

    def __init__(self, warn: Warn, *, controllers: bool = True, settings: Settings = _DEFAULTS) -> None:
        self._warn = warn
        self._controllers = controllers
        self._names = Names()
        self._jobs = JobKinds(settings.job_kinds)
        self._expander = Expander(self._names, warn, self._jobs, external_quota=settings.quota.is_external)
        self._skipped = Counter[str]()

    def read_files(self, paths: Iterable[Path | str]) -> Iterator[Located]:
        files = [self._read(file) for path in paths for file in _files_at(path)]
        return self._complete(files[0] if len(files) == 1 else _in_order(files))

    def read_parsed(self, document: Any, name: str) -> Iterator[Located]:
        return self._complete(self._items_in(Document(document, 0, ""), name))

    def _complete(self, items: Iterator[Item]) -> Iterator[Located]:
        yield from self._expander.with_pods(items)
        if self._skipped:
            skipped = sorted(self._skipped.items())
            counts = ", ".join(f"{n} {kind}{_if_misspelt(kind, self._jobs)}" for kind, n in skipped)
            self._warn(f"skipped kinds that scheduling does not read: {counts}")
            self._skipped.clear()

    def _read(self, path: Path | str) -> Iterator[Item]:
        file = name_of(path)
        with open_lines(path) as lines:
            head, start = [], ""
            for number, line in islice(dropwhile(lambda line: is_filler(line[1]), lines), _MAX_OPENING):
                head.append((number, line))
                start += "" if is_filler(line) else line
                if len(start) > _MAX_OPENING or start.strip("[{ \t\n"):
                    break
            if not head:
                self._warn(f"{file}: is empty")
            elif _JSON_START.match(start):
                yield from self._read_json(chain(head, lines), file)
            else:
                for document in yaml_documents(joined(chain(head, lines)), head[0][0]):
                    yield from self._items_in(document, file)

    def _read_json(self, lines: Lines, file: str) -> Iterator[Item]:
        for number, line in lines:
            event = decode_exact(line.encode())
            if event and type(getattr(event, "object", None)) not in _CONTROLLER_TYPES:
                yield Located(event, file, number)
            elif not is_filler(line):
                for document in json_documents(joined(gather(number, line, lines)), number):
                    yield from self._items_in(document, file)

    def _items_in(self, document: Document, file: str) -> Iterator[Item]:
        if "\n" not in document.text.rstrip():
            document = document._replace(text="")
        value, line, text = document
        is_invalid = isinstance(value, dict) and "object" in value and value.get("type") == INVALID
        for root, part in unpack(value | {"type": "ADDED"} if is_invalid else value):
            change: ObjectEvent | None = None
            event = (
                decode_change(change := self._named(part), self._jobs)
                if isinstance(part, ObjectEvent)
                else part
            )
            if is_invalid and change:
                yield Located(event, file, line, text, is_invalid=True)
                continue
            if isinstance(event, Unreadable):
                cause = ": ".join(filter(None, (change.subject if change else "", event.path, event.cause)))
                raise ManifestError(file, document.line_of(f"{root}.{event.path}"), cause)
            located = Located(event, file, line, text, f"{root}.{change.path}" if change else root)
            if change and self._controllers and (controller := as_controller(change, located)):
                yield controller
                continue
            if change and isinstance(event, Skipped):
                self._skipped[event.kind] += 1
            yield located
            if change and self._controllers:
                yield from controllers_of(change, located, self._jobs)

    def _named(self, change: ObjectEvent) -> ObjectEvent:
        metadata = change.document.get("metadata")
        if not isinstance(metadata, dict) or metadata.get("name") or change.envelope["type"] != "ADDED":
            return change
        if not isinstance(prefix := metadata.get("generateName"), str) or not prefix:
            return change
        name = self._names.draw(str(metadata.get("namespace") or ""), prefix)
        return change._replace(document=change.document | {"metadata": metadata | {"name": name}})
