"""What a valid `queues.yaml` says."""

from typing import NamedTuple

from roadstead.workloads.amounts import Usage

DEFAULT_DELAY_MS = 30_000


class Properties(NamedTuple):
    """With what is inherited filled in."""

    offset: int = 0
    priority_fence: bool = False
    preemption_fence: bool = False
    # Its pods are never victims.
    shielded: bool = False
    delay_ms: int = DEFAULT_DELAY_MS


class QueueLayout(NamedTuple):
    # The whole path, such as `root.eng.web`.
    name: str
    guaranteed: Usage
    ceiling: Usage
    properties: Properties
    # None for a leaf.
    children: "tuple[QueueLayout, ...] | None"


class Layout(NamedTuple):
    root: QueueLayout
    preempts: bool
    # The settings that are not honoured.
    ignored: tuple[str, ...]
