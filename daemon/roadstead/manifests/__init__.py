"""Internal. Reads files of events and manifests, in the forms that people and kubectl write them."""

from roadstead.manifests.located import Located, ManifestError
from roadstead.manifests.reading import Reader, read_events

__all__ = ["Located", "ManifestError", "Reader", "read_events"]
