"""The pods that have no node yet, as last seen."""

from collections.abc import Iterable

from roadstead.wire import Input, key_of
from roadstead_schemas.events import Added, Deleted, Modified, Relist
from roadstead_schemas.pods import Pod


class PendingPods(dict[str, Pod]):
    """By `namespace/name`."""

    def observe(self, events: Iterable[Input]) -> None:
        for event in events:
            if isinstance(event, Relist):
                self.clear()
            elif isinstance(event, Added | Modified | Deleted) and isinstance(pod := event.object, Pod):
                if pod.spec.node_name or isinstance(event, Deleted):
                    self.pop(key_of(pod), None)
                else:
                    self[key_of(pod)] = pod
