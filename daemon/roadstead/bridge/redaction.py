"""Keeps the names of one namespace's pods and workloads out of the conditions and Events of another.

Decisions are for operators, and name whatever they must. Their messages may also come from plugins and
extenders, so the names are taken out here, where a message is written to a namespace.
"""

from collections.abc import Iterable

from roadstead.bridge.pending import PendingPods
from roadstead.wire import Input
from roadstead.wire.mentions import hide_names
from roadstead_schemas.batch import CustomJob, Job
from roadstead_schemas.events import Added, Deleted, Relist, Synced
from roadstead_schemas.gangs import PodGroup
from roadstead_schemas.kueue import Workload
from roadstead_schemas.policy import Namespace

_WORKLOADS = (Job, CustomJob, PodGroup, Workload)


class Redactor:
    def __init__(self, pending: PendingPods) -> None:
        self._pending = pending
        self._workload_uids: dict[str, str | None] = {}
        self._announced: set[str] = set()
        # None until all have been listed, and until then any name may be a namespace's.
        self._namespaces: set[str] | None = None

    def observe(self, events: Iterable[Input]) -> None:
        for event in events:
            if isinstance(event, Relist):
                self._workload_uids, self._announced, self._namespaces = {}, set(), None
            elif isinstance(event, Synced):
                self._namespaces = self._announced
            elif not isinstance(event, Added | Deleted):
                continue
            elif isinstance(event.object, Namespace):
                self._announced.add(event.object.metadata.name)
            elif isinstance(event.object, _WORKLOADS):
                metadata = event.object.metadata
                key = f"{metadata.namespace}/{metadata.name}"
                if isinstance(event, Added):
                    self._workload_uids[key] = metadata.uid
                else:
                    self._workload_uids.pop(key, None)

    def redact(self, message: str, subject: str) -> str:
        """The message as the owner of `subject`, a `namespace/name`, may read it."""
        own = subject.partition("/")[0]
        return hide_names(message, lambda namespace: namespace == own, self._stand_in)

    def _stand_in(self, namespace: str, name: str) -> str | None:
        if pod := self._pending.get(f"{namespace}/{name}"):
            return f"pod {pod.metadata.uid}"
        if uid := self._workload_uids.get(f"{namespace}/{name}"):
            return f"workload {uid}"
        may_exist = self._namespaces is None or namespace in self._namespaces
        return "a workload of another namespace" if may_exist else None
