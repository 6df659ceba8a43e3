"""Roadstead's wire contract, version 1, as msgspec types. This package is public and stable."""

from roadstead_schemas.decisions import Decision
from roadstead_schemas.events import AnyObject, Event, Rejected

__all__ = ["AnyObject", "Decision", "Event", "Rejected"]
