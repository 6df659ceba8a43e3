"""Internal. Reads files of events and manifests, in the forms that people and kubectl write them."""

from roadstead.manifests.located import Located, ManifestError
from roadstead.manifests.reading import events_in, read_events

__all__ = ["Located", "ManifestError", "events_in", "read_events"]
