"""Where in a file an event came from, and the error that says so."""

from msgspec import Struct

from roadstead.wire import Input
from roadstead.wire.yaml_documents import Document


class ManifestError(Exception):
    """A file cannot be used. The message gives its name, the line if there is one, and the cause."""

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}" if line else f"{file}: {cause}")


class Located(Struct, frozen=True, gc=False):
    """An event, and the line on which its document starts."""

    event: Input
    file: str
    line: int
    # A document of several lines keeps its text, so that a fault can be traced to its own line.
    text: str = ""
    # Where the event's object is in that document.
    path: str = "object"
    # The file marks the object as invalid, so it is rejected as a daemon would, and the run goes on.
    is_invalid: bool = False

    def error(self, path: str, cause: str, *, subject: str = "") -> ManifestError:
        """For a fault at this path in the event's object, with or without the leading `object`."""
        path = path.removeprefix("object").lstrip(".")
        if manifest := getattr(self.event, "object", None):
            subject = f"{getattr(manifest, 'job_kind', type(manifest).__name__)} {manifest.metadata.name}"
        line = Document(None, self.line, self.text).line_of(f"{self.path}.{path}")
        return ManifestError(self.file, line, ": ".join(filter(None, (subject, path, cause))))
