"""What passes between the engine and its driver during a cycle."""

from dataclasses import dataclass, field

from msgspec import Struct

from roadstead.queueing.entry import PodEntry, WorkloadEntry
from roadstead.settings import ExtenderSettings
from roadstead_schemas import Decision
from roadstead_schemas.nodes import Node
from roadstead_schemas.pods import Pod


class Question(Struct, frozen=True):
    """Which of these nodes do the extenders accept for the pod, and how do they score them?"""

    cycle: int
    pod: str
    manifest: Pod
    nodes: tuple[Node, ...]
    extenders: tuple[ExtenderSettings, ...]


class Answer(Struct, frozen=True, omit_defaults=True):
    """By node name: the reasons for refusals, and what to add to the weighted sum."""

    cycle: int
    pod: str
    refusals: dict[str, str] = {}
    scores: dict[str, int] = {}
    error: str | None = None


class Outcome(Struct, frozen=True):
    decisions: list[Decision]
    questions: list[Question]


@dataclass(slots=True)
class ExtenderRound:
    """The questions about one gang's members, by pod. Not all of those need be in flight."""

    gang: str
    entries: dict[str, PodEntry]
    asked: dict[str, list[str]] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    error: str | None = None


@dataclass(slots=True)
class Cycle:
    entries: list[PodEntry]
    decided: bool = False
    workloads: list[WorkloadEntry] = field(default_factory=list)
    # What is left of its share of work: attempts, and the `Cluster.effort` at which it ends.
    attempts_left: int = 0
    effort_limit: int = 0
    # The pods that wait for an answer, each with the nodes that it asked about.
    asking: dict[str, tuple[PodEntry, frozenset[str]]] = field(default_factory=dict)
    # The gangs that wait for answers.
    rounds: dict[str, ExtenderRound] = field(default_factory=dict)

    def has_room(self, effort: int) -> bool:
        return self.attempts_left > 0 and effort <= self.effort_limit
