"""Questions about a cluster as it stands: would its pods fit if placed afresh, or on fewer nodes?"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from roadstead.manifests import Located
from roadstead.model.pod import FINISHED_PHASES
from roadstead.model.selector_text import parse_selector_text
from roadstead.model.selectors import matches
from roadstead.replay.cluster import as_pending
from roadstead.replay.resource_claims import without_pods
from roadstead.wire import key_of
from roadstead.wire.errors import quoted
from roadstead_schemas.devices import ResourceClaim
from roadstead_schemas.events import Added, Deleted, Modified
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod

# A static pod's mirror is owned by its node.
_NODE_BOUND_OWNERS = ("DaemonSet", "Node")


def rearranged(events: list[Located], *, repack: bool, without: Sequence[str]) -> list[Located]:
    """Raises ValueError for a selector that is malformed or selects no node."""
    nodes = [manifest for each in events if isinstance(manifest := getattr(each.event, "object", None), Node)]
    gone = {name for text in without for name in _selected(text, nodes)}
    return list(_with_claims_freed(events, list(_rearrange(events, repack, gone))))


def _with_claims_freed(before: list[Located], after: list[Located]) -> Iterator[Located]:
    """The pods that have lost their nodes lose their devices too."""
    changed = (
        getattr(old.event, "object", None) for old, new in zip(before, after, strict=True) if old is not new
    )
    lifted = {key_of(each) for each in changed if isinstance(each, Pod)}
    for located in after:
        event = located.event
        if isinstance(event, Added | Modified) and isinstance(event.object, ResourceClaim):
            freed = without_pods(event.object, lifted.__contains__)
            removal = Deleted(object=event.object, at=event.at, source=event.source)
            yield replace(located, event=replace(event, object=freed) if freed else removal)
        else:
            yield located


def _rearrange(events: list[Located], repack: bool, gone: set[str]) -> Iterator[Located]:
    for located in events:
        event = located.event
        # An invalid pod could not be placed afresh, so it stays and keeps its node closed.
        if not isinstance(event, Added | Modified) or located.is_invalid:
            yield located
            continue
        # A deletion stands in for what is taken away, as the event's time must not be lost with it.
        removal = replace(located, event=Deleted(object=event.object, at=event.at, source=event.source))
        if not isinstance(pod := event.object, Pod):
            yield removal if isinstance(pod, Node) and pod.metadata.name in gone else located
        elif any(owner.kind in _NODE_BOUND_OWNERS for owner in pod.metadata.owner_references):
            yield removal if _node_of(pod) in gone else located
        elif not pod.spec.node_name or not (repack or pod.spec.node_name in gone):
            yield located
        elif pod.metadata.deletion_timestamp or pod.status.phase in FINISHED_PHASES:
            yield removal
        else:
            yield replace(located, event=replace(event, object=as_pending(pod)))


def _node_of(daemon: Pod) -> str:
    """Where a DaemonSet's pod runs, or the node that it is pinned to while it waits."""
    required = daemon.spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    pinned = (name for term in terms for field in term.match_fields for name in field.values)
    return daemon.spec.node_name or next(pinned, "")


def _selected(text: str, nodes: list[Node]) -> set[str]:
    names = {node.metadata.name for node in nodes}
    if (listed := {name.strip() for name in text.split(",")}) <= names:
        return listed
    try:
        selector = parse_selector_text(text)
    except ValueError as error:
        raise ValueError(f"--without-node {error}") from None
    if selected := {node.metadata.name for node in nodes if matches(selector, node.metadata.labels)}:
        return selected
    raise ValueError(f"--without-node {quoted(text)} is no node's name, and selects none by its labels")
