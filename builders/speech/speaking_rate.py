"""Estimates from the speaking rate whether a text is too short for the duration of its speech."""

import unicodedata
from collections.abc import Iterable

from builders.audio.span import to_samples

MIN_LETTERS_PER_SECOND = 4.5


def _estimate_spoken_length(character: str) -> int:
    """Return the approximate spoken length of `character`, in letters.

    A digit counts as a word (4), and an East Asian wide letter as a syllable (3).
    """
    if character.isdigit():
        return 4
    if not character.isalpha():
        return 0
    return 3 if unicodedata.east_asian_width(character) == "W" else 1


def count_letters(texts: Iterable[str]) -> int:
    """Return the approximate spoken length of `texts`, in letters."""
    return sum(map(_estimate_spoken_length, "".join(texts)))


def compute_excess_speech_samples(texts: Iterable[str], speech_sample_count: int) -> int:
    """Return `speech_sample_count` minus the maximum plausible duration of `texts`, in samples.

    The maximum is the duration at `MIN_LETTERS_PER_SECOND`.
    """
    return speech_sample_count - to_samples(count_letters(texts) / MIN_LETTERS_PER_SECOND)
