"""Roadstead's wire contract, version 1, as msgspec types.

What docs/wire.md shows of them is stable. The structs of Kubernetes objects change with what is read.
"""

from roadstead_schemas.decisions import Decision
from roadstead_schemas.events import AnyObject, Event, Rejected

__all__ = ["AnyObject", "Decision", "Event", "Rejected"]
