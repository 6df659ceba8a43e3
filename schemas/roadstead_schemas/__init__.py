"""Roadstead's wire contract, version 1, as msgspec types.

These exports are public and stable, and so is every struct that they can hold. Base classes, constants and
the other unions are internal.
"""

from roadstead_schemas.decisions import Decision
from roadstead_schemas.events import AnyObject, Event, Rejected

__all__ = ["AnyObject", "Decision", "Event", "Rejected"]
