"""The nodes that the API server has, as last seen."""

from collections.abc import Iterable

from roadstead.wire import Input, Unreadable
from roadstead_schemas.events import Added, Deleted, Modified, Relist
from roadstead_schemas.nodes import Node


class Nodes(set[str]):
    def observe(self, events: Iterable[Input]) -> None:
        for event in events:
            change = event.remains if isinstance(event, Unreadable) else event
            if isinstance(change, Relist):
                self.clear()
            elif isinstance(change, Added | Modified | Deleted) and isinstance(change.object, Node):
                (self.discard if isinstance(change, Deleted) else self.add)(change.object.metadata.name)
