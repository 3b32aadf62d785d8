"""The subtypes of `Passage` that a file's markup identifies."""

from builders.text.transcript import Passage


class ClosedPassage(Passage):
    """A heading, a table row or the end of a section. No sentence continues after it."""


class Note(Passage):
    """A footnote, side note or caption. A sentence that it interrupts continues after it."""


class VerseLine(Passage):
    """A line or stanza of a poem. Its sentence continues in the next one."""


class UnspokenPassage(Passage):
    """Text that is displayed and never spoken, such as a sign in subtitles."""
