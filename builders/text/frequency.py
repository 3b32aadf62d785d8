"""Looks up word frequencies in the `wordfreq` word lists."""

from functools import cache

import wordfreq

from builders.text.diacritics import strip_optional_marks
from builders.text.words import strip_punctuation

# On the Zipf scale, 3 is one occurrence per million words.
NON_WORD_ZIPF, RARE_ZIPF, VERY_COMMON_ZIPF = 1.3, 2.5, 5.5
_WORD_LIST_ALIASES = {"hr": "sh", "sr": "sh", "bs": "sh", "no": "nb"}


@cache
def find_word_list(language_code: str) -> str | None:
    """Return the name of the `wordfreq` list for `language_code`, or None if none is usable.

    The Chinese, Japanese and Korean lists require a separate word segmenter.
    """
    list_name = _WORD_LIST_ALIASES.get(language_code, language_code)
    return (
        list_name
        if list_name in wordfreq.available_languages() and list_name not in ("zh", "ja", "ko")
        else None
    )


def is_non_word(word: str, language_code: str) -> bool:
    """Return whether `word` is alphabetic and has a Zipf frequency below `NON_WORD_ZIPF`.

    Return False if `language_code` has no large word list.
    """
    has_large_list = find_word_list(language_code) in _get_large_list_names()
    return (
        has_large_list
        and strip_punctuation(word).isalpha()
        and get_zipf_frequency(word, language_code, 0) < NON_WORD_ZIPF
    )


@cache
def _get_large_list_names() -> set[str]:
    return set(wordfreq.available_languages("large"))


def get_zipf_frequency(word: str, language_code: str, default: float) -> float:
    """Return the Zipf frequency of `word`, or `default` if `language_code` has no word list."""
    if not (list_name := find_word_list(language_code)):
        return default
    bare_word = strip_punctuation(word)
    return float(
        wordfreq.zipf_frequency(bare_word, list_name)
        or wordfreq.zipf_frequency(strip_optional_marks(bare_word, language_code), list_name)
    )
