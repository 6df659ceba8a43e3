"""The pods that have no node yet, as last seen."""

from collections.abc import Iterable

from roadstead.wire import Input, key_of
from roadstead_schemas.events import Deleted, Relist
from roadstead_schemas.pods import Pod


class PendingPods(dict[str, Pod]):
    """By `namespace/name`."""

    def observe(self, events: Iterable[Input]) -> None:
        for event in events:
            if type(pod := getattr(event, "object", None)) is Pod:
                if pod.spec.node_name or type(event) is Deleted:
                    self.pop(key_of(pod), None)
                else:
                    self[key_of(pod)] = pod
            elif isinstance(event, Relist):
                self.clear()
