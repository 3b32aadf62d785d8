"""Finds the words on which two transcripts of a clip differ, and those that decide its scores."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from builders.text.languages.base import Language
from builders.text.words import find_matching_forms

MAX_NOTATION_WORDS = 8  # in the spoken form of a number
# For each column, in order of precedence: the field of `words` that decides it, and its worst end.
WORD_AGGREGATES = {
    "error_probability": ("error_probability", max),
    "match_score": ("score", min),
    # No confidence is stored per word, so these point at the most doubtful word.
    "word_confidence": ("error_probability", max),
    "asr_confidence": ("error_probability", max),
}


@dataclass
class MarkedWord:
    """A whitespace-separated word, and the columns whose value it decides."""

    text: str
    is_different: bool = False
    decided_columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Difference:
    """A range of words of a text, and the words that the other text has instead."""

    indices: range
    other_indices: range


def _is_same_speech(words: Sequence[str], other_words: Sequence[str], language: Language) -> bool:
    """Return whether `words` and `other_words` share a spoken form, as "10" and "ten" do."""
    parts, other_parts = (
        [
            part
            for verbalization in language.verbalize_words(sequence)
            for part in verbalization.parts
        ]
        for sequence in (words, other_words)
    )
    return find_matching_forms(parts, other_parts, language.compute_phonetic_key) is not None


def _find_differences(
    words: Sequence[str], other_words: Sequence[str], language: Language
) -> list[_Difference]:
    """Return the ranges in which `words` and `other_words` are pronounced differently."""
    words, other_words = (
        list(map(language.normalize_text, sequence)) for sequence in (words, other_words)
    )
    keys, other_keys = (
        list(map(language.compute_phonetic_key, sequence)) for sequence in (words, other_words)
    )
    opcodes = SequenceMatcher(None, keys, other_keys, autojunk=False).get_opcodes()
    differences = []
    for _, start, end, other_start, other_end in opcodes:
        if "".join(keys[start:end]) == "".join(other_keys[other_start:other_end]):
            continue
        # Remove the longest prefix and suffix that differ only in notation.
        for is_prefix in (True, False):
            length, other_length = _measure_same_speech(
                words[start:end], other_words[other_start:other_end], is_prefix, language
            )
            if is_prefix:
                start, other_start = start + length, other_start + other_length
            else:
                end, other_end = end - length, other_end - other_length
        if start < end or other_start < other_end:
            differences.append(_Difference(range(start, end), range(other_start, other_end)))
    return differences


def _measure_same_speech(
    words: Sequence[str], other_words: Sequence[str], is_prefix: bool, language: Language
) -> tuple[int, int]:
    """Return the lengths of the longest prefixes, or suffixes, that share a spoken form."""
    affixes, other_affixes = (
        [
            sequence[:length] if is_prefix else sequence[-length:]
            for length in range(min(len(sequence), MAX_NOTATION_WORDS), 0, -1)
        ]
        for sequence in (words, other_words)
    )
    return next(
        (
            (len(affix), len(other_affix))
            for affix in affixes
            for other_affix in other_affixes
            if _is_same_speech(affix, other_affix, language)
        ),
        (0, 0),
    )


def _find_deciding_indices(
    text: str, word_rows: Sequence[Mapping[str, Any]], column: str
) -> set[int]:
    """Return the indices in `text.split()` of the `word_rows` that decide `column`."""
    field_name, aggregate = WORD_AGGREGATES[column]
    scored_rows = [word for word in word_rows if word.get(field_name) is not None]
    deciding_value = aggregate((word[field_name] for word in scored_rows), default=None)
    end_offsets = [match.end() for match in re.finditer(r"\S+", text)]
    return {
        bisect_right(end_offsets, word["char_start"])
        for word in scored_rows
        if word[field_name] == deciding_value
    }


def _attribute_score(index: int, differences: Sequence[_Difference]) -> _Difference:
    """Return the words that cause the score of the word at `index`.

    A word that only the other text has is scored with an adjacent word.
    """
    for difference in differences:
        if index in difference.indices:
            return _Difference(range(index, index + 1), difference.other_indices)
    return next(
        (
            difference
            for difference in differences
            if not difference.indices and difference.indices.start in (index, index + 1)
        ),
        _Difference(range(index, index + 1), range(0)),
    )


def mark_words(
    text: str, word_rows: Sequence[Mapping[str, Any]], other_text: str | None, language: Language
) -> tuple[list[MarkedWord], list[MarkedWord]]:
    """Return the words of `text` and of `other_text`, compared in `language`.

    `word_rows` is the `words` value of `text`. No word differs if `other_text` is None.
    """
    words, other_words = (
        list(map(MarkedWord, (each or "").split())) for each in (text, other_text)
    )

    def select_words(difference: _Difference) -> list[MarkedWord]:
        return [
            *(words[index] for index in difference.indices),
            *(other_words[index] for index in difference.other_indices),
        ]

    differences = (
        [] if other_text is None else _find_differences(text.split(), other_text.split(), language)
    )
    for difference in differences:
        for word in select_words(difference):
            word.is_different = bool(language.compute_phonetic_key(word.text))
    for column in WORD_AGGREGATES:
        for index in _find_deciding_indices(text, word_rows, column):
            for word in select_words(_attribute_score(index, differences)):
                word.decided_columns = list(dict.fromkeys([*word.decided_columns, column]))
    return words, other_words
