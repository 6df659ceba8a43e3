"""The rules for events: which are stale, what a deletion touches, and what a relist sweeps away."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from roadstead.cluster.changes import UNLISTED_CHANGED, Change
from roadstead.cluster.controller import Controller
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.engine.invalid_owners import kept_of
from roadstead.engine.lifecycle import PodLifecycle
from roadstead.engine.rejected_pods import RejectedPods
from roadstead.engine.relists import Relists
from roadstead.engine.versions import Version, Versions, version_number
from roadstead.model.defaults import DEFAULTING_KINDS, check_defaults
from roadstead.model.node import parse_node
from roadstead.model.pod import FINISHED_PHASES
from roadstead.model.topology import check_owner
from roadstead.samples import Sample
from roadstead.settings.jobs import kind_name
from roadstead.wire import KINDS, InvalidFieldError, key_of
from roadstead.wire.errors import KeptInvalidError, quoted
from roadstead.wire.kinds import qualified
from roadstead_schemas.batch import CustomJob
from roadstead_schemas.events import Added, Deleted, Modified, Relist, Synced
from roadstead_schemas.meta import Object
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod
from roadstead_schemas.policy import PodDisruptionBudget

_MAX_SKIPPED_KINDS = 100


class Intake(Controller):
    name = "intake"
    # Set once it exists.
    rejected: RejectedPods

    def __init__(
        self,
        cluster: Cluster,
        lifecycle: PodLifecycle,
        versions: Versions,
        relists: Relists,
        outbox: Outbox,
        spread_changes: Callable[[], None],
    ) -> None:
        self._cluster = cluster
        self._lifecycle = lifecycle
        self._versions = versions
        self._relists = relists
        self._outbox = outbox
        self._spread_changes = spread_changes
        self.checkers = [check_defaults, check_owner]
        # The node of each bound pod whose newest version could not be read.
        self._unreadable: dict[str, str] = {}
        self._stale = 0
        self._skipped: Counter[str] = Counter()

    def put(self, event: Added | Modified, fault: InvalidFieldError | None = None) -> None:
        """With a `fault`, the event holds only what could be read of its object."""
        manifest = event.object
        kind, key, metadata = type(manifest).__name__, key_of(manifest), manifest.metadata
        known, number = self._versions.known[kind].get(key), version_number(metadata)
        relists = self._relists
        relists.producers.check_source(event.source, kind)
        if relists.open and relists.announce(event.source, kind, key, is_update=known is not None):
            self._versions.unbury(metadata.uid)
        elif self._versions.is_stale(known, metadata.uid, number):
            self._stale += 1
            return
        if known is not None and not known.is_of(metadata):
            self._remove(kind, key)
            # Whatever is kept by name must see the old object go before the new one comes.
            self._spread_changes()
            known = None
        if isinstance(manifest, Pod) and manifest.status.phase in FINISHED_PHASES:
            self._versions.bury(metadata.uid)
            self._remove(kind, key, manifest.status.phase)
            return
        self._versions.known[kind][key] = Version.after(known, metadata.uid, number, event.source)
        try:
            if fault is None:
                self.store(key, manifest)
        except InvalidFieldError as error:
            fault = error
            raise error.under("object") from None
        finally:
            if isinstance(manifest, Pod):
                if fault or self._unreadable:
                    self._mark_unreadable(key, self._node_of(key, manifest) if fault else "")
                if fault or self.rejected.by_key or manifest.spec.scheduling_gates:
                    self.rejected.note(key, manifest, fault)
            elif fault:
                self.keep_invalid(key, manifest, fault)

    def delete(self, event: Deleted) -> None:
        manifest = event.object
        kind, key, metadata = type(manifest).__name__, key_of(manifest), manifest.metadata
        self._relists.producers.check_source(event.source, kind)
        known = self._versions.known[kind].get(key)
        # A uid is deleted once and for all, whatever the version. A bare name may be an earlier object's.
        outdated = not metadata.uid and self._versions.is_stale(known, None, version_number(metadata))
        self._versions.bury(metadata.uid)
        if known is not None and known.is_of(metadata) and not outdated:
            phase = manifest.status.phase if isinstance(manifest, Pod) else ""
            self._remove(kind, key, phase if phase in FINISHED_PHASES else "")

    def begin_relist(self, event: Relist) -> None:
        known = {
            kind: {
                key
                for key, version in self._versions.known[kind].items()
                if version.source == event.source or kind in event.exclusive
            }
            for kind in event.kinds
            if kind in KINDS
        }
        if CustomJob.__name__ not in known and (named := set(event.kinds) - KINDS.keys()):
            # A producer may name kinds of job as they are called in its cluster.
            jobs = self._versions.known[CustomJob.__name__].items()
            known[CustomJob.__name__] = {
                key
                for key, version in jobs
                if version.source == event.source and key.partition(":")[0] in named
            }
        self._relists.begin(event, known)

    def end_relist(self, event: Synced) -> None:
        relist = self._relists.end(event.id, event.source)
        if relist is None:
            return
        for kind, keys in sorted(relist.unannounced.items()):
            for key in sorted(keys):
                known = self._versions.known[kind].get(key)
                is_its_own = known is not None and (known.source == relist.source or kind in relist.exclusive)
                if is_its_own and not _is_unlisted(kind, key, event.unlisted):
                    self._remove(kind, key)
        others = {name for name in self._relists.unlisted if _kind_of(name) not in relist.unannounced}
        self._set_unlisted(others.union(event.unlisted))
        if relist.follows_gap:
            # The lost events may have refused a Bind, or filled its node, so none is simply repeated.
            self._lifecycle.void_binds()

    def skip(self, kind: str) -> None:
        counted = kind in self._skipped or len(self._skipped) < _MAX_SKIPPED_KINDS
        self._skipped[kind if counted else "other"] += 1

    def store(self, key: str, manifest: Object, *, fill_defaults: bool = True) -> None:
        """Nothing has changed if this raises InvalidFieldError, other than a KeptInvalidError."""
        metadata = manifest.metadata
        if "/" in metadata.name or "/" in metadata.namespace:
            field, value = (
                ("name", metadata.name) if "/" in metadata.name else ("namespace", metadata.namespace)
            )
            raise InvalidFieldError(f"metadata.{field}", f"{quoted(value)} may not contain a slash")
        if isinstance(manifest, Pod):
            self._lifecycle.put(key, manifest, fill_defaults=fill_defaults)
        elif isinstance(manifest, Node):
            self._cluster.put_node(key, parse_node(manifest))
        else:
            old = self._cluster.objects.get(type(manifest), key)
            # A budget's status is news even if it is unchanged: it has seen the evictions so far.
            if manifest == old and not isinstance(manifest, PodDisruptionBudget):
                return
            try:
                for check in self.checkers:
                    check(manifest)
            except KeptInvalidError:
                self._put_object(key, old, manifest)
                raise
            self._put_object(key, old, manifest)

    def keep_invalid(self, key: str, manifest: Object, fault: InvalidFieldError) -> None:
        """Stores as much of a rejected object as keeps its pods from passing their queue."""
        if (kept := kept_of(manifest, self._cluster.objects.get(type(manifest), key), fault)) is not None:
            # If its name or its kind is at fault, no pod can belong to it.
            with suppress(InvalidFieldError):
                self.store(key, kept)

    @property
    def unreadable_pods(self) -> Mapping[str, str]:
        return self._unreadable

    def save(self) -> dict[str, str]:
        return dict(self._unreadable)

    def load(self, saved: Any) -> None:
        for key, node_name in msgspec.convert(saved, dict[str, str]).items():
            self._mark_unreadable(key, node_name)
        self._set_unlisted(self._relists.unlisted)

    def samples(self) -> Iterable[Sample]:
        skipped = {(kind,): count for kind, count in self._skipped.items()}
        stale, unreadable = {(): self._stale}, {(): len(self._unreadable)}
        yield Sample(
            "roadstead_skipped_events_total", "counter", "Events of unknown kinds.", ("kind",), skipped
        )
        yield Sample("roadstead_stale_events_total", "counter", "Events older than what is known.", (), stale)
        yield Sample(
            "roadstead_unreadable_pods", "gauge", "Bound pods that close their node.", (), unreadable
        )

    def _set_unlisted(self, names: Iterable[str]) -> None:
        self._relists.unlisted = unlisted = tuple(sorted(names))
        if unlisted != self._cluster.objects.unlisted:
            self._cluster.objects.unlisted = unlisted
            self._cluster.changes.append(Change(UNLISTED_CHANGED, "", None, None))

    def _remove(self, kind: str, key: str, phase: str = "") -> None:
        if (known := self._versions.known[kind].pop(key, None)) is not None:
            self._versions.bury(known.uid)
        if kind == "Pod":
            self._lifecycle.remove(key, phase)
            self._mark_unreadable(key, "")
            self.rejected.forget(key)
        elif kind == "Node":
            if key in self._cluster.nodes:
                self._cluster.drop_node(key)
        elif (old := self._cluster.objects.get(KINDS[kind], key)) is not None:
            self._cluster.objects.drop(KINDS[kind], key)
            self._changed(KINDS[kind], old, None)

    def _put_object(self, key: str, old: Object | None, new: Object) -> None:
        self._cluster.objects.put(key, new)
        self._changed(type(new), old, new)

    def _changed(self, kind: type[Object], old: Object | None, new: Object | None) -> None:
        self._cluster.changes.append(Change(kind.__name__, "", old, new))
        if kind in DEFAULTING_KINDS:
            for warning in self._lifecycle.refill_defaults():
                self._outbox.warn(warning)

    def _node_of(self, key: str, manifest: Pod) -> str:
        return manifest.spec.node_name or self._unreadable.get(key, "")

    def _mark_unreadable(self, key: str, node_name: str) -> None:
        """An empty node name says that the pod is mended or gone."""
        earlier = self._unreadable.pop(key, "")
        if node_name:
            self._unreadable[key] = node_name
            self._cluster.count_unreadable(node_name, 1)
        if earlier:
            self._cluster.count_unreadable(earlier, -1)


def _is_unlisted(kind: str, key: str, unlisted: tuple[str, ...]) -> bool:
    groups, prefix = KINDS[kind].api_groups, key.partition(":")[0]
    if KINDS[kind] is CustomJob:
        return any(kind_name(*name.partition(".")[::2]) == prefix for name in unlisted)
    return qualified(kind, prefix if len(groups) > 1 else groups[0]) in unlisted


def _kind_of(unlisted: str) -> str:
    """The kind under which a relist announces the objects of this `Kind.group`."""
    kind = kind_name(*unlisted.partition(".")[::2])
    return kind if kind in KINDS else CustomJob.__name__
