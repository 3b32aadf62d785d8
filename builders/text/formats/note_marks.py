"""Distinguishes the mark of a note from raised or linked text that is spoken."""

import regex

_DIGIT_MARK_PATTERN = regex.compile(r"\W*\d{0,3}\W*")
_SUPERSCRIPT_TABLE = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SYMBOL_MARK_PATTERN = regex.compile(
    r"[\[(]?[*†‡¶↩↑^\ufe0e]+[\])]?|[\[(](?:\d{1,3}|\p{L}|[ivx]+)[\])]"
)
_MARK = r"(?:\d{1,3}|\p{Ll}|[ivx]{2,6})"
_MARK_PATTERN = regex.compile(rf"{_MARK}(?:[,–-] ?{_MARK})*\)?")  # also a list or range of marks
# Raised letters after a digit or a short stem end an ordinal or abbreviation, as in 2ᵉ or nᵒ.
_WORD_END_PATTERN = regex.compile(r"(?:\p{Ll}{2}|\p{Lo}|[^\w\s])$")


def is_note_mark(text: str, preceding_text: str) -> bool:
    """Return whether the raised or linked `text` after `preceding_text` is the mark of a note."""
    return bool(
        _SYMBOL_MARK_PATTERN.fullmatch(text.strip())
        or (
            _MARK_PATTERN.fullmatch(text.rstrip()) and _WORD_END_PATTERN.search(preceding_text[-2:])
        )
    )


def convert_raised_text(text: str, preceding_text: str) -> str:
    """Return the raised `text` after `preceding_text`, or "" if it is a letter or symbol mark.

    Up to 3 digits become Unicode superscripts. They must remain distinguishable from ordinary
    digits, because they can be a footnote marker or an exponent (m²).
    """
    if not text.strip().isdecimal() and is_note_mark(text, preceding_text):
        return ""
    return text.translate(_SUPERSCRIPT_TABLE) if _DIGIT_MARK_PATTERN.fullmatch(text) else text
