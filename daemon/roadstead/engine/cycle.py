"""What passes between the engine and its driver during a cycle."""

from dataclasses import dataclass, field

from msgspec import Struct

from roadstead.queueing.entry import Entry
from roadstead.quota.shift import Shift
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
class Poll:
    """The questions about one gang's members, by pod. Not all of those need be in flight."""

    gang: str
    entries: dict[str, Entry]
    asked: dict[str, list[str]] = field(default_factory=dict)
    answers: dict[str, Answer] = field(default_factory=dict)
    error: str | None = None


@dataclass(slots=True)
class Cycle:
    entries: list[Entry]
    decided: bool = False
    shift: Shift | None = None
    # The pods that wait for an answer, each with the nodes that it asked about.
    asking: dict[str, tuple[Entry, frozenset[str]]] = field(default_factory=dict)
    # The gangs that wait for answers.
    polls: dict[str, Poll] = field(default_factory=dict)
