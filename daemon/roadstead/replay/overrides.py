"""Objects that stand in place of the recorded ones for a whole run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from msgspec.structs import replace

from roadstead.manifests import Located, ManifestError, read_events
from roadstead.manifests.controllers import CONTROLLER_KINDS
from roadstead.manifests.opening import STANDARD_INPUT, Warn, joined, name_of, open_lines
from roadstead.quota.yunikorn.sources import queues_in_file
from roadstead.replay.cluster import ObjectT
from roadstead.settings import Settings
from roadstead.wire import InvalidFieldError, Skipped, key_of
from roadstead_schemas import kueue
from roadstead_schemas.config_maps import QUEUES_CONFIG_MAP, ConfigMap, ConfigMapData
from roadstead_schemas.events import Added, Deleted, Modified, Relist
from roadstead_schemas.meta import Object, ObjectMeta
from roadstead_schemas.pods import Pod

_Identity = tuple[str, str]

_WORK = frozenset({"Pod", "CustomJob", *CONTROLLER_KINDS})
_KUEUES = (
    kueue.ClusterQueue,
    kueue.Cohort,
    kueue.LocalQueue,
    kueue.ResourceFlavor,
    kueue.WorkloadPriorityClass,
)
_QUOTA = frozenset({*_KUEUES, ConfigMap})
_BARE_QUEUES = re.compile(r"""^(\{\s*)?["']?partitions["']?\s*:""")


class Effect(StrEnum):
    REPLACED = auto()
    ADDED = auto()
    REMOVED = auto()
    # The input has the same throughout, or lacks what was to be removed.
    UNCHANGED = auto()


@dataclass(frozen=True, slots=True)
class Override:
    kind: str
    name: str
    effect: Effect


class Overrides:
    def __init__(self, paths: Sequence[Path], settings: Settings, warn: Warn) -> None:
        """Of two for one object, the later counts. Raises ManifestError."""
        self._given: dict[_Identity, Located] = {}
        for path in paths:
            events = _bare_queues(path, settings) or read_events(
                [path], warn, controllers=False, settings=settings
            )
            if not (
                found := [_checked(each, settings) for each in events if not isinstance(each.event, Skipped)]
            ):
                raise ManifestError(name_of(path), None, "holds no object that scheduling reads")
            self._given |= {_identity(_object_in(each)): each for each in found}

    def apply(self, events: Sequence[Located]) -> tuple[list[Located], list[Override]]:
        """The events with these objects in force from the start, and what each object did to them."""
        recorded: dict[_Identity, list[Added | Modified | Deleted]] = {
            identity: [] for identity in self._given
        }
        for located in events:
            if isinstance(event := located.event, Added | Modified | Deleted):
                recorded.get(_identity(event.object), []).append(event)
        present = [
            _completed(given, recorded[identity])
            for identity, given in self._given.items()
            if not isinstance(given.event, Deleted)
        ]
        effects = [
            Override(*identity, _effect(given, recorded[identity])) for identity, given in self._given.items()
        ]
        return [*present, *self._without_recorded(events, present)], effects

    def _without_recorded(self, events: Iterable[Located], present: list[Located]) -> Iterator[Located]:
        for located in events:
            event = located.event
            if isinstance(event, Added | Modified | Deleted) and _identity(event.object) in self._given:
                # Its time must not be lost with it.
                yield replace(located, event=Skipped(type(event.object).__name__, event.at))
                continue
            yield located
            # A relist sweeps away whatever it does not announce.
            for each in present if isinstance(event, Relist) else ():
                yield replace(each, event=replace(each.event, source=getattr(event, "source", None)))


def node_warnings(events: Iterable[Located], overrides: Sequence[Override]) -> Iterator[str]:
    """An override changes only its own object, though pods come and go with a real node."""
    nodes = {each.name: each.effect for each in overrides if each.kind == "Node"}
    manifests = (getattr(each.event, "object", None) for each in events if nodes)
    pods = [each for each in manifests if isinstance(each, Pod)]
    has_daemons = any(one.kind == "DaemonSet" for pod in pods for one in pod.metadata.owner_references)
    used = {pod.spec.node_name for pod in pods}
    for name, effect in nodes.items():
        if effect is Effect.ADDED and has_daemons:
            yield f"the added node {name} gets no DaemonSet pods; take their requests off its allocatable"
        elif effect is Effect.REMOVED and (has_daemons or name in used):
            yield f"the pods of the removed node {name} are left alone; --without-node {name} moves them"


class MisplacedQuota:
    """Finds the files of quota objects that were named beside timed events, and so override nothing."""

    def __init__(self, events: Iterable[Located]) -> None:
        self._timed: set[str] = set()
        # The files with a quota object that comes after the start, or that a timed file replaces.
        self._suspects: dict[str, str] = {}
        self.events = self._watched(events)

    def warnings(self) -> Iterator[str]:
        """Reads what is left of the events, since the run may have stopped before such a file."""
        try:
            for _ in self.events:
                pass
        except ManifestError:
            # The run did not reach that fault, and is as good as it was.
            return
        for file, cause in self._suspects.items():
            if file not in self._timed:
                yield f"{file}: {cause}. To have it in force for the whole run, give it as --override {file}"

    def _watched(self, events: Iterable[Located]) -> Iterator[Located]:
        times, authors = set[object](), dict[_Identity, str]()
        for located in events:
            if at := getattr(located.event, "at", None):
                self._timed.add(located.file)
                times |= {at} if len(times) < 2 else set()
            if type(manifest := getattr(located.event, "object", None)) in _QUOTA and manifest:
                identity = _identity(manifest)
                subject, earlier = " ".join(identity), authors.get(identity, located.file)
                authors[identity] = located.file
                if earlier != located.file and located.file in self._timed:
                    self._suspects.setdefault(
                        earlier, f"its {subject} was replaced by that of {located.file}"
                    )
                if len(times) > 1:
                    cause = f"it has no times, so its {subject} came only after the last event before it"
                    self._suspects.setdefault(located.file, cause)
            yield located


def _bare_queues(path: Path, settings: Settings) -> list[Located]:
    """YuniKorn's queues.yaml itself stands for its ConfigMap."""
    if str(path) == STANDARD_INPUT or not path.is_file():
        return []
    with open_lines(path) as opened:
        lines = list(opened)
    if not any(_BARE_QUEUES.match(line) for _, line in lines):
        return []
    try:
        data = ConfigMapData(queues=queues_in_file(joined(iter(lines))))
    except InvalidFieldError as error:
        raise ManifestError(str(path), None, str(error)) from None
    metadata = ObjectMeta(name=QUEUES_CONFIG_MAP, namespace=settings.yunikorn.namespace)
    return [Located(Added(object=ConfigMap(api_version="v1", metadata=metadata, data=data)), str(path), 0)]


def _checked(located: Located, settings: Settings) -> Located:
    """Without what `kubectl get` adds, by which it could be taken for stale or for another object."""
    if not isinstance(event := located.event, Added | Modified | Deleted) or event.at:
        raise ManifestError(
            located.file, located.line, "an override is an object or its deletion, with no time"
        )
    manifest, own_namespace = event.object, settings.yunikorn.namespace
    if type(manifest).__name__ in _WORK:
        raise located.error("", "work cannot be overridden; name its file as a further input")
    if isinstance(manifest, _KUEUES) and settings.quota.is_external:
        raise located.error(
            "", "admission is left to Kueue, so this would change nothing; add --quota builtin"
        )
    if isinstance(manifest, ConfigMap) and manifest.metadata.namespace not in ("", own_namespace):
        raise located.error(
            "metadata.namespace", f"only the ConfigMaps in the namespace {own_namespace} count"
        )
    change = Deleted if isinstance(event, Deleted) else Added
    return replace(located, event=change(object=_substance(manifest)))


def _completed(given: Located, recorded: list[Added | Modified | Deleted]) -> Located:
    """New queues do not change how YuniKorn names applications, unless their ConfigMap says so."""
    manifest = _object_in(given)
    if not (isinstance(manifest, ConfigMap) and recorded and manifest.data.unique_app_ids is None):
        return given
    first = recorded[0].object
    assert isinstance(first, ConfigMap)
    data = replace(manifest.data, unique_app_ids=first.data.unique_app_ids)
    return replace(given, event=Added(object=replace(manifest, data=data)))


def _effect(given: Located, recorded: list[Added | Modified | Deleted]) -> Effect:
    if isinstance(given.event, Deleted):
        return Effect.REMOVED if recorded else Effect.UNCHANGED
    if not recorded:
        return Effect.ADDED
    is_same = all(
        not isinstance(one, Deleted) and _substance(one.object) == _object_in(given) for one in recorded
    )
    return Effect.UNCHANGED if is_same else Effect.REPLACED


def _substance(manifest: ObjectT) -> ObjectT:
    unset = dict.fromkeys(("uid", "resource_version", "generation", "creation_timestamp"))
    return replace(manifest, metadata=replace(manifest.metadata, **unset))


def _identity(manifest: Object) -> _Identity:
    """YuniKorn's ConfigMaps are the same whether or not they state their namespace."""
    return type(manifest).__name__, manifest.metadata.name if type(manifest) is ConfigMap else key_of(
        manifest
    )


def _object_in(located: Located) -> Object:
    assert isinstance(located.event, Added | Deleted)
    return located.event.object
