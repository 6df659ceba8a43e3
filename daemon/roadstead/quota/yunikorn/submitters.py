"""Who submitted a pod, to which queue, and as part of which application.

An application's oldest pod speaks for all of it. Spark's executors are made by the driver's service account,
and must still count as the pods of whoever submitted the driver.
"""

from functools import lru_cache
from math import inf
from typing import NamedTuple

import msgspec
from msgspec import Struct

from roadstead.model.pod import Pod
from roadstead.queueing.heap import KeyHeap
from roadstead.quota.yunikorn.layout import Submitter
from roadstead.quota.yunikorn.marks import PREFIX, application_of, is_driver, queue_named_by
from roadstead.wire.times import unix_ms

USER_INFO = f"{PREFIX}user.info"

_NOBODY = Submitter("nobody", ("nobody",))
# A tenant may write these names, and a filter's pattern is run on them.
_MAX_NAME = 256


class _UserInfo(Struct):
    user: str | None = None
    groups: tuple[str, ...] | None = None


class Origin(NamedTuple):
    submitter: Submitter
    queue: str


def application_named_by(pod: Pod) -> str:
    """YuniKorn's admission controller makes up names for pods that have none. One kind is for each pod."""
    name = application_of(pod)
    if name.endswith("-uniqueautogen"):
        return f"#{pod.name}"
    return "" if name == f"yunikorn-{pod.namespace}-autogen"[:63] else name


class Submitters:
    def __init__(self, *, by_namespace: bool) -> None:
        self._by_namespace = by_namespace
        # By namespace and application, its pods from the oldest on.
        self._pods: dict[tuple[str, str], KeyHeap] = {}
        # By pod, its application and what it says itself.
        self._noted: dict[str, tuple[tuple[str, str], Origin]] = {}

    def origin_of(self, pod: Pod) -> Origin:
        own, first = self._own(pod), self._first((pod.namespace, application_named_by(pod)))
        return own if first is None else Origin(first.submitter, own.queue or first.queue)

    def note(self, key: str, pod: Pod | None) -> list[str]:
        """The pod has come, changed or gone. Returns the other pods whose origins have changed."""
        new = (pod.namespace, name) if pod and (name := application_named_by(pod)) else None
        old = self._noted[key][0] if key in self._noted else None
        before = {application: self._first(application) for application in (old, new) if application}
        if old is not None:
            del self._noted[key]
            self._pods[old].discard(key)
            if not self._pods[old]:
                del self._pods[old]
        if pod is not None and new is not None:
            created = pod.metadata.creation_timestamp
            self._noted[key] = new, self._own(pod)
            self._pods.setdefault(new, KeyHeap()).push(
                key, unix_ms(created) if created else inf, not is_driver(pod)
            )
        changed = (each for each, first in before.items() if self._first(each) != first)
        return [other for each in changed for other in self._pods.get(each, ()) if other != key]

    def _first(self, application: tuple[str, str]) -> Origin | None:
        oldest = self._pods[application].peek() if application in self._pods else None
        return self._noted[oldest[-1]][1] if oldest else None

    def _own(self, pod: Pod) -> Origin:
        if self._by_namespace:
            return Origin(Submitter(pod.namespace, (pod.namespace,)), queue_named_by(pod))
        return Origin(_submitter_in(pod.annotations.get(USER_INFO, "")), queue_named_by(pod))


@lru_cache(maxsize=256)
def _submitter_in(annotation: str) -> Submitter:
    """As in YuniKorn, a user with no groups is in a group of the same name."""
    try:
        info = msgspec.json.decode(annotation, type=_UserInfo)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return _NOBODY
    user = info.user or _NOBODY.user
    names = (user, *(info.groups or (user,)))
    return Submitter(user, names[1:]) if all(len(name) <= _MAX_NAME for name in names) else _NOBODY
