"""Where a hierarchy of YuniKorn queues comes from."""

from typing import Literal

from roadstead.settings.base import Section


class YuniKornSettings(Section, frozen=True, kw_only=True):
    # The text of a queues.yaml. A journal must replay without the file, so the engine reads only this.
    queues: str | None = None
    # The file that the text is read from, relative to the configuration.
    queues_file: str | None = None
    # Only its ConfigMap is heeded, or any tenant could redraw the queues.
    namespace: str = "yunikorn"
    # Who a pod's user is. None is the annotation too, with a warning that it can be forged.
    user_from: Literal["annotation", "namespace"] | None = None
