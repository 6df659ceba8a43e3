"""Why a journal cannot be used. The message names the place and the cause."""


class JournalError(Exception):
    """It may work later, as when a full disk has been given room."""


class DamagedJournalError(JournalError):
    """It is damaged, too new or not ours, and trying again will not help."""
