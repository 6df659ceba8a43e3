"""What the daemon tells whatever supervises its process."""


class Hooks:
    """Does nothing; a subclass speaks to a particular supervisor."""

    # How often `alive` is due. None means never.
    pulse_seconds: float | None = None

    def starting(self) -> None:
        """Start-up is still making progress."""

    def ready(self) -> None:
        """Start-up is over, whether or not the broker is there."""

    def alive(self) -> None:
        """Called by the scheduling task, or in its place while the daemon reloads or does not lead."""

    def stopping(self) -> None:
        """The drain has begun."""
