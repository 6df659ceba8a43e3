"""Internal. The one place that orders the stages. It only computes: no I/O, no clock, no randomness."""

from roadstead.cluster.clock import Deadline
from roadstead.engine.cycle import Answer, Outcome, Question
from roadstead.engine.snapshot.current import Snapshot
from roadstead.engine.steps import Engine

__all__ = ["Answer", "Deadline", "Engine", "Outcome", "Question", "Snapshot"]
