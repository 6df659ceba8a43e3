"""A cluster, a scheduler and a clock that a test steps through."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from roadstead.config import ConfigError, load_settings
from roadstead.engine import Engine, Snapshot
from roadstead.engine.snapshot.current import encode
from roadstead.explain.listings import PLACES
from roadstead.manifests import ManifestError, Reader
from roadstead.queueing.entry import Place
from roadstead.replay.player import Timeline, apply
from roadstead.replay.simulation import Observer, Simulation
from roadstead.samples import Histogram
from roadstead.settings import Settings
from roadstead.testing._manifests import Json, merged
from roadstead.wire import key_of
from roadstead.wire.errors import quoted
from roadstead.wire.text import encodable
from roadstead_schemas import Decision
from roadstead_schemas.decisions import Bind, Evict
from roadstead_schemas.events import Deleted, Refused

_ACTIONS: dict[str, type] = {"Bind": Bind, "Evict": Evict}


class Scenario:
    """The real engine against the simulated cluster of `roadstead replay`.

    Events take effect at once, but nothing is decided until `run`. Pods are named `namespace/name`, or
    just `name` in the default namespace. Bad input raises ValueError, and what the daemon would log as a
    warning is a Python warning.
    """

    def __init__(
        self,
        config: Mapping[str, Any] | Path | str | None = None,
        *,
        policy: str | None = None,
        manual: Iterable[str] = (),
    ) -> None:
        """`config` is the path of a configuration file, or what one holds as a dictionary.

        Decisions of the types in `manual`, "Bind" or "Evict", wait for `carry_out` or `refuse`.
        """
        self._settings = replace(_settings_from(config, policy), take_every_pod=True)
        withheld = {manual} if isinstance(manual, str) else set(manual)
        if unknown := withheld - _ACTIONS.keys():
            raise ValueError(f"manual takes Bind and Evict, not {min(unknown)!r}")
        self._simulation = Simulation(self._settings, withheld=tuple(_ACTIONS[name] for name in withheld))
        self._reader = Reader(_warn, settings=self._settings)
        self._log = _Log()
        self._simulation.observers.append(self._log)

    @property
    def decisions(self) -> list[Decision]:
        """Every decision so far."""
        return list(self._log.decisions)

    @property
    def placements(self) -> dict[str, str]:
        """The node of each pod that runs or has been given one."""
        return {_short(key): pod.node_name for key, pod in self._simulation.engine.cluster.placed.items()}

    @property
    def waiting(self) -> dict[str, str]:
        """Where each pod without a node is, in the words of the HTTP API."""
        engine = self._simulation.engine
        places = {
            key: PLACES[Place(each)] for each in engine.queue.counts() for key in engine.queue.keys(each)
        }
        places = dict.fromkeys(engine.quota.waiting_pods(), "inadmissible") | places
        return {_short(key): place for key, place in places.items()}

    def add(self, *documents: Mapping[str, Any]) -> None:
        """Manifests or events, as in a file for `roadstead replay`. A Deployment brings its pods."""
        for number, each in enumerate(documents, 1):
            if not isinstance(each, Mapping):
                raise ValueError(f"expected a dictionary for each argument, not {type(each).__name__}")
            _check_text(each, f"argument {number}")
        try:
            for located in self._reader.read_parsed(list(documents), "scenario"):
                apply(self._simulation, located)
        except ManifestError as error:
            raise ValueError(str(error)) from None
        # As written, since a controller has fields that the engine does not keep.
        for each in documents:
            written = each.get("object") or each
            if each.get("type") == "DELETED":
                self._log.objects.pop(_identity(written), None)
            elif "metadata" in written:
                self._log.objects[_identity(written)] = dict(written)

    def load(self, *paths: Path | str) -> None:
        """Plays files of events or manifests. Their first time is now, and the clock stops at their last."""
        try:
            Timeline(self._reader.read_files(paths)).play(self._simulation, _warn)
        except ManifestError as error:
            raise ValueError(str(error)) from None

    def update(self, patch: Mapping[str, Any]) -> None:
        """Merges a partial manifest into the object of that kind and name. None removes a field."""
        if "kind" not in patch or "metadata" not in patch:
            raise ValueError("a patch needs the `kind` and `metadata.name` of its object")
        _check_text(patch, "the patch")
        self.add(merged(self._current(*_identity(patch)), patch, prune=True))

    def delete(self, kind: str, name: str) -> None:
        self.add({"type": "DELETED", "object": self._current(kind, _short(name))})

    def run(self, seconds: float = 0) -> list[Decision]:
        """Lets the scheduler work, now and for this much virtual time. Returns what it decided."""
        if seconds < 0:
            raise ValueError("time cannot run backwards")
        if not math.isfinite(seconds):
            raise ValueError(f"{seconds} is not a number of seconds")
        before = len(self._log.decisions)
        self._simulation.run_up_to(self._simulation.now_ms + round(seconds * 1000))
        self._simulation.settle()
        for message in self._simulation.engine.take_warnings():
            _warn(message)
        return self._log.decisions[before:]

    def carry_out(self, decision: Decision) -> None:
        self._simulation.carry_out([decision], withheld_too=True)

    def refuse(self, decision: Decision, reason: str = "refused by the test") -> None:
        self._simulation.apply(Refused(epoch=decision.epoch, seq=decision.seq, reason=reason))

    def restart(self) -> None:
        """Stops the scheduler and starts it again from a snapshot."""
        simulation = self._simulation
        snapshot = msgspec.json.decode(encode(simulation.engine.checkpoint()), type=Snapshot)
        simulation.engine = Engine.restore(self._settings, snapshot)
        simulation.engine.start(f"restart-{simulation.engine.seq}", resync=False)
        simulation.move_clock(simulation.now_ms)

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the series with these labels. A histogram is read as `NAME_count` or `NAME_sum`."""
        for sample in self._simulation.engine.samples():
            endings = ("_count", "_sum") if sample.kind == "histogram" else ("",)
            if name not in [sample.name + ending for ending in endings]:
                continue
            if unknown := labels.keys() - set(sample.labels):
                raise ValueError(f"{name} has no label {min(unknown)!r}")
            return sum(
                _number(value, name)
                for series, value in sample.values.items()
                if labels.items() <= dict(zip(sample.labels, series, strict=True)).items()
            )
        raise ValueError(f"there is no metric {name!r}")

    def _current(self, kind: str, name: str) -> Json:
        if kind == "Pod" and (
            pod := self._simulation.cluster.pods.get(name if "/" in name else f"default/{name}")
        ):
            return _as_json(pod.manifest)
        if (kind, name) in self._log.objects:
            return _as_json(self._log.objects[kind, name])
        raise ValueError(f"there is no {kind} {name!r}")


class _Log(Observer):
    def __init__(self) -> None:
        self.decisions: list[Decision] = []
        self.objects: dict[tuple[str, str], Any] = {}

    def applied(self, event: Any) -> None:
        if manifest := getattr(event, "object", None):
            identity = type(manifest).__name__, _short(key_of(manifest))
            if isinstance(event, Deleted):
                self.objects.pop(identity, None)
            else:
                self.objects[identity] = manifest

    def decided(self, decisions: list[Decision]) -> None:
        self.decisions += decisions


def _settings_from(config: Mapping[str, Any] | Path | str | None, policy: str | None) -> Settings:
    if isinstance(config, str) and ("\n" in config or ": " in config) and not os.path.exists(config):  # noqa: PTH110
        raise ValueError("the configuration is a file's path or a dictionary, not YAML text")
    if isinstance(config, Mapping):
        _check_text(config, "the configuration")
    sources = [Path(config) if isinstance(config, str) else config] if config else []
    try:
        return load_settings(*sources, policy=policy, scheduler_name=None, warn=_warn)
    except ConfigError as error:
        raise ValueError(str(error)) from None


def _check_text(document: Mapping[str, Any], place: str) -> None:
    """Python's strings can hold what no file or message can, and the engine could not store it."""
    pending: list[tuple[str, object]] = [("", document)]
    seen = set()
    while pending:
        path, value = pending.pop()
        if isinstance(value, str) and encodable(value) != value:
            cause = f"{quoted(value)} holds a lone surrogate, so it is not Unicode text"
            raise ValueError(encodable(f"{place}: {path.lstrip('.')}: {cause}"))
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Mapping):
            pending += [(f"{path}.{key}", part) for key, item in value.items() for part in (item, key)]
        elif isinstance(value, list | tuple):
            pending += [(f"{path}[{at}]", item) for at, item in enumerate(value)]


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def _short(key: str) -> str:
    return key.removeprefix("default/")


def _identity(document: Mapping[str, Any]) -> tuple[str, str]:
    metadata = document.get("metadata") or {}
    return document.get("kind", ""), _short(
        f"{metadata.get('namespace') or 'default'}/{metadata.get('name')}"
    )


def _as_json(manifest: object) -> Json:
    document: Json = msgspec.json.decode(msgspec.json.encode(manifest))
    return document


def _number(value: float | Histogram, name: str) -> float:
    if isinstance(value, Histogram):
        return value.total if name.endswith("_sum") else sum(value.counts)
    return value
