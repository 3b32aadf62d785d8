"""Removes the dashes and ellipses that subtitles use to continue a sentence in the next cue."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from builders.text.frequency import get_zipf_frequency
from builders.text.sentences import (
    MIN_SENTENCE_START_ZIPF,
    has_sentence_terminator,
    is_lower_case,
    lacks_punctuation,
)
from builders.text.transcript import Passage

_ELLIPSIS = r"(?:\.{2,3}|…)"
# A dash that is attached to a word, or doubled, denotes an interruption, unless the next cue
# resumes the sentence after a doubled dash.
_RESUMPTION_PATTERN = regex.compile(r"\s*-- ?(?=\p{Ll})")
_TRAILING_MARK_PATTERN = regex.compile(rf"(?r)(?:(?P<dash>(?:(?<=,)| )[-–—])| ?{_ELLIPSIS})\s*$")
_LEADING_MARK_PATTERN = regex.compile(rf"\s*(?:(?P<dash>[-–—](?![\d-]))|{_ELLIPSIS}) ?")
_FIRST_WORD_PATTERN = regex.compile(r"\W{0,3}(\w+)")
_SECOND_DASH_PATTERN = regex.compile(r"\n\s*[-–—]")


def _split_leading_mark(text: str) -> tuple[regex.Match[str] | None, str, str]:
    """Return the match of the leading mark of `text`, the remaining text and its first word."""
    mark = _LEADING_MARK_PATTERN.match(text)
    remainder = text[mark.end() :] if mark else text
    word_match = _FIRST_WORD_PATTERN.match(remainder)
    return mark, remainder, word_match[1] if word_match else ""


def _has_paired_dashes(text: str, next_text: str) -> bool:
    trailing_mark, leading_mark = (
        _TRAILING_MARK_PATTERN.search(text),
        _LEADING_MARK_PATTERN.match(next_text),
    )
    return bool(trailing_mark and leading_mark and trailing_mark["dash"] and leading_mark["dash"])


def remove_continuation_marks(cues: Sequence[Passage], language_code: str) -> list[Passage]:
    """Return `cues` without the marks between two parts of a sentence.

    A leading dash also denotes a new speaker, so in doubt it is kept. The word list of
    `language_code` distinguishes a name from a capitalized first word.
    """
    is_punctuated = not lacks_punctuation([cue.text for cue in cues])
    uses_paired_dashes = any(
        _has_paired_dashes(cue.text, next_cue.text)
        and not _split_leading_mark(next_cue.text)[2][:1].isupper()
        for cue, next_cue in pairwise(cues)
    )
    results = list(cues[:1])
    for cue in cues[1:]:
        previous_cue = results[-1]
        resumption = previous_cue.text.endswith("--") and _RESUMPTION_PATTERN.match(cue.text)
        if resumption and is_punctuated and cue.speaker in (None, previous_cue.speaker):
            results[-1] = Passage(previous_cue.speaker, previous_cue.text.rstrip("- "))
            results.append(Passage(previous_cue.speaker, cue.text[resumption.end() :]))
            continue
        trailing_mark = _TRAILING_MARK_PATTERN.search(previous_cue.text)
        previous_text = previous_cue.text[: trailing_mark.start() if trailing_mark else None]
        leading_mark, text, word = _split_leading_mark(cue.text)
        is_lower_case_start = is_punctuated and is_lower_case(word)
        if cue.speaker not in (None, previous_cue.speaker) or has_sentence_terminator(
            previous_text.rstrip()
        ):
            is_continuation = False
        elif not leading_mark:
            is_continuation = is_lower_case_start
        elif not leading_mark["dash"]:
            is_continuation = True
        elif _has_paired_dashes(previous_cue.text, cue.text):
            is_name = (
                word == "I" or get_zipf_frequency(word, language_code, 9) < MIN_SENTENCE_START_ZIPF
            )
            is_continuation = not word[:1].isupper() or (
                uses_paired_dashes and is_name and not regex.match(r"[\w ]{1,30}[:,!?]", text)
            )
        else:
            is_continuation = is_lower_case_start and not (
                trailing_mark or _SECOND_DASH_PATTERN.search(text) or previous_text.endswith("-")
            )
        if is_continuation and leading_mark:
            results[-1] = Passage(previous_cue.speaker, previous_text)
        results.append(Passage(previous_cue.speaker, text) if is_continuation else cue)
    return results
