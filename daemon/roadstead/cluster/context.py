"""What every part of the engine works with."""

from dataclasses import dataclass

from roadstead.cluster.clock import Clock
from roadstead.cluster.outbox import Outbox
from roadstead.cluster.state import Cluster
from roadstead.model.pod import Pod
from roadstead.settings import Settings


@dataclass(frozen=True, slots=True)
class Context:
    settings: Settings
    cluster: Cluster
    # As last announced, whatever a plan is trying. A pod has a node name here only once it was seen bound.
    pods: dict[str, Pod]
    clock: Clock
    outbox: Outbox
