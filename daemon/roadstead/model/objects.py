"""The manifests of every kind but Pod and Node, which have parsed forms."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeVar

from roadstead_schemas.meta import Object

KindT = TypeVar("KindT", bound=Object)
ValueT = TypeVar("ValueT")


class Objects:
    def __init__(self) -> None:
        self._by_kind: defaultdict[type[Object], dict[str, Any]] = defaultdict(dict)
        self._by_namespace: dict[tuple[type[Object], str], dict[str, Any]] = {}
        # Counts the changes to each kind, for whatever is derived from it.
        self.revisions: Counter[type[Object]] = Counter()
        # The kinds that their producer could not list, as `Kind.group`. What is held of them may be stale.
        self.unlisted: tuple[str, ...] = ()
        self._derived: dict[object, tuple[list[int], Any]] = {}

    def __iter__(self) -> Iterator[Object]:
        for objects in self._by_kind.values():
            yield from objects.values()

    def get(self, kind: type[KindT], key: str) -> KindT | None:
        return self._by_kind[kind].get(key)

    def of(self, kind: type[KindT]) -> Mapping[str, KindT]:
        """A live view, by key."""
        return self._by_kind[kind]

    def in_namespace(self, kind: type[KindT], namespace: str) -> Collection[KindT]:
        return self._by_namespace.get((kind, namespace), {}).values()

    def derived(self, build: Callable[["Objects"], ValueT], *kinds: type[Object]) -> ValueT:
        """What `build` makes of the objects of these kinds. It is kept until one of them changes."""
        revisions, known = [self.revisions[kind] for kind in kinds], self._derived.get(build)
        if known is None or known[0] != revisions:
            known = self._derived[build] = revisions, build(self)
        value: ValueT = known[1]
        return value

    def awaited(self, *names: str) -> str | None:
        """Why whatever depends on these kinds (`Kind.group`) or API groups must wait, if it must."""
        for kind in self.unlisted:
            if kind in names or ("." in kind and kind.partition(".")[2] in names):
                return f"waiting until {kind} can be listed"
        return None

    def put(self, key: str, manifest: Object) -> None:
        self.revisions[type(manifest)] += 1
        self._by_kind[type(manifest)][key] = manifest
        self._by_namespace.setdefault(_scope(manifest), {})[key] = manifest

    def drop(self, kind: type[Object], key: str) -> None:
        self.revisions[kind] += 1
        scope = _scope(self._by_kind[kind].pop(key))
        del self._by_namespace[scope][key]
        if not self._by_namespace[scope]:
            del self._by_namespace[scope]


def _scope(manifest: Object) -> tuple[type[Object], str]:
    return type(manifest), manifest.metadata.namespace or "default"
