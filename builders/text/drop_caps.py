"""Attaches a drop cap, the enlarged initial of a paragraph, to the rest of its word."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import regex

from builders.text.frequency import VERY_COMMON_ZIPF, get_zipf_frequency
from builders.text.passage_types import ClosedPassage
from builders.text.transcript import Passage

INITIAL_MARKER = "\u2060"  # a reader puts it after a letter that the markup shows to be a drop cap
INITIAL_PATTERN = regex.compile(r"(?P<quote>[\p{Quotation_Mark}¿¡—]?)(?P<letter>\p{Lu})")
_DETACHED_INITIAL_PATTERN = regex.compile(
    rf"^ *{INITIAL_PATTERN.pattern}(?P<separator>{INITIAL_MARKER}\s*| *\n *)"
    r"(?P<rest>['’]?\p{L}[\p{L}\p{M}]*)",
    regex.MULTILINE,
)
MIN_ONE_LETTER_WORD_ZIPF = 6.3  # other letters occur in the word lists as initials
MAX_JOINED_ZIPF_DROP = 3  # from the rest of a word to the whole; "C|and" exceeds it, "S|he" not


def _attach_initial(match: regex.Match[str], language_code: str) -> str:
    quote, letter, separator, rest = match.group("quote", "letter", "separator", "rest")
    letter_zipf, rest_zipf, joined_zipf = (
        get_zipf_frequency(word, language_code, 0) for word in (letter, rest, letter + rest)
    )
    is_marked = separator.startswith(INITIAL_MARKER)
    if is_marked and rest[0] == letter and joined_zipf <= rest_zipf:
        return quote + rest  # the text repeats the letter of an image
    if not is_marked and rest_zipf - joined_zipf > MAX_JOINED_ZIPF_DROP:
        return match[0]
    if not is_marked and not rest.islower():
        # A chapter's numeral or an index letter also precedes a capital.
        min_zipf = rest_zipf if letter in "IVX" else min(rest_zipf, VERY_COMMON_ZIPF) - 1
        is_word = rest.isupper() and joined_zipf > min_zipf
        return quote + letter + rest if is_word else match[0]
    is_separate_word = (
        letter_zipf >= MIN_ONE_LETTER_WORD_ZIPF
        and len(rest) > 1
        and rest[0].isalpha()
        # White space after a marked initial may be only the markup's indentation.
        and rest_zipf > joined_zipf - (2 if is_marked and separator != INITIAL_MARKER else 0)
        and not (separator == INITIAL_MARKER and joined_zipf > 2)
    )
    return quote + letter + " " * is_separate_word + rest


def attach_drop_caps(passages: Sequence[Passage], language_code: str) -> Iterator[Passage]:
    """Yield `passages` with each initial on a line or in a passage of its own joined to its word.

    The word list of `language_code` distinguishes "A|fter" from "A|cold".
    """

    def attach_initials(text: str) -> str:
        return _DETACHED_INITIAL_PATTERN.sub(
            lambda match: _attach_initial(match, language_code), text
        )

    initial: Passage | None = None
    for passage in passages:
        text = attach_initials(passage.text) if passage.is_wrapped else passage.text
        if initial:
            detached_text = f"{initial.text.strip()}\n{text.lstrip()}"
            if (attached_text := attach_initials(detached_text)) == detached_text:
                yield initial
            else:
                text = attached_text
        is_initial = INITIAL_PATTERN.fullmatch(text.strip().removesuffix(INITIAL_MARKER))
        initial = passage if is_initial and not isinstance(passage, ClosedPassage) else None
        if not initial:
            yield replace(passage, text=text)
    if initial:
        yield initial
