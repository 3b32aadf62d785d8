"""Identifies the language of a text from the `wordfreq` word lists."""

import unicodedata
from collections import Counter
from functools import cache
from itertools import chain

import regex
import wordfreq
from wordfreq.transliterate import SR_LATN_TABLE

from builders.text.frequency import find_word_list, get_zipf_frequency

COMMON_ZIPF = 3.5  # minimum frequency of the words that are loaded for other languages
OUT_OF_VOCABULARY_ZIPF = 1.5  # frequency floor for rarer words
MIN_LETTER_FRACTION = 1e-4  # of all letters in the language's common words
# Base-10 log-likelihood ratio of another language to the expected language.
MIN_LOG_LIKELIHOOD_RATIO, MIN_LOG_LIKELIHOOD_RATIO_PER_WORD = 4.0, 0.6
MIN_COMMON_WORD_FRACTION = 0.6  # of the words that must be common in the other language
MIN_TEXT_WORDS, EXCERPT_WORDS, MAX_EXCERPTS = 12, 60, 7
_WORD_PATTERN = regex.compile(r"[\p{L}\p{M}]+")


@cache
def _load_common_words(list_name: str) -> dict[str, float]:
    frequency_bins = wordfreq.read_cBpack(wordfreq.available_languages("small")[list_name])
    return {
        word: 9 - centibels / 100
        for centibels, words in enumerate(frequency_bins[: round((9 - COMMON_ZIPF) * 100)])
        for word in words
    }


def _get_script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _compute_alphabet(list_name: str) -> frozenset[str]:
    letter_counts = Counter(filter(str.isalpha, chain.from_iterable(_load_common_words(list_name))))
    min_count = MIN_LETTER_FRACTION * letter_counts.total()
    return frozenset(letter for letter, count in letter_counts.items() if count >= min_count)


@cache
def _find_main_script(list_name: str) -> str:
    letters = filter(str.isalpha, "".join(list(_load_common_words(list_name))[:200]))
    return Counter(map(_get_script, letters)).most_common(1)[0][0]


def has_foreign_letters(word: str, language_code: str) -> bool:
    """Return whether `word` is rare and has a letter outside the alphabet of `language_code`.

    Such letters indicate that the recognizer switched to another language.
    """
    if not (list_name := find_word_list(language_code)):
        return False
    has_foreign_letter = any(
        letter.isalpha()
        and (
            letter not in _compute_alphabet(list_name)
            or _get_script(letter) != _find_main_script(list_name)
        )
        for letter in word.casefold()
    )
    return has_foreign_letter and get_zipf_frequency(word, language_code, 0) < COMMON_ZIPF - 1


def _transliterate_serbian(text: str, list_name: str | None) -> str:
    """Convert Serbian `text` to Latin script, which is the only script of its word list."""
    return text.translate(SR_LATN_TABLE) if list_name == "sh" else text


def find_likelier_language(text: str, language_code: str) -> str | None:
    """Return a language code that is much likelier for `text` than `language_code`, if any.

    Its log-likelihood ratio must reach `MIN_LOG_LIKELIHOOD_RATIO` and the per-word minimum, and
    more than `MIN_COMMON_WORD_FRACTION` of the words must be common in it.
    """
    list_name = find_word_list(language_code)
    words = _WORD_PATTERN.findall(_transliterate_serbian(text, list_name).casefold())
    if not list_name or not words:
        return None
    # The expected language's list also contains common words of English and related languages.
    expected_zipfs = [get_zipf_frequency(word, language_code, 0) for word in words]
    expected_zipfs = [
        OUT_OF_VOCABULARY_ZIPF
        if _get_script(word[0]) != _find_main_script(list_name)
        else max(zipf, OUT_OF_VOCABULARY_ZIPF)
        for word, zipf in zip(words, expected_zipfs, strict=True)
    ]
    if min(expected_zipfs) >= COMMON_ZIPF + 1:
        return None
    fallback_zipfs = [min(zipf, OUT_OF_VOCABULARY_ZIPF + 1) for zipf in expected_zipfs]
    log_likelihoods = {
        candidate_name: sum(
            map(_load_common_words(candidate_name).get, words, fallback_zipfs, strict=False)
        )
        for candidate_name in wordfreq.available_languages("small")
        if candidate_name != list_name and find_word_list(candidate_name)
    }
    best_language = max(log_likelihoods, key=log_likelihoods.__getitem__)
    log_likelihood_ratio = log_likelihoods[best_language] - sum(expected_zipfs)
    # A few names and out-of-vocabulary words always match some language spuriously.
    is_in_vocabulary = sum(
        word in _load_common_words(best_language) for word in words
    ) > MIN_COMMON_WORD_FRACTION * len(words)
    return (
        best_language
        if is_in_vocabulary
        and log_likelihood_ratio
        >= max(MIN_LOG_LIKELIHOOD_RATIO, MIN_LOG_LIKELIHOOD_RATIO_PER_WORD * len(words))
        else None
    )


def _find_other_script(text: str, language_code: str) -> str | None:
    """Return the script of `text` if it has no letter in the script of `language_code`."""
    if not (list_name := find_word_list(language_code)):
        return None
    script_counts = Counter(
        map(_get_script, filter(str.isalpha, _transliterate_serbian(text, list_name)))
    )
    if not script_counts or script_counts[_find_main_script(list_name)]:
        return None
    return f"{script_counts.most_common(1)[0][0].title()} script"


def identify_other_language(
    text: str, language_code: str, min_word_count: int = MIN_TEXT_WORDS
) -> str | None:
    """Return the language or script of `text`, if most of its excerpts are not in `language_code`.

    A majority vote over evenly spaced excerpts prevents a quotation or a licence from determining
    the result. Return None if `text` has fewer than `min_word_count` words.
    """
    words = _WORD_PATTERN.findall(text)
    if len(words) < min_word_count:
        return None
    stride_words = max(EXCERPT_WORDS, len(words) // MAX_EXCERPTS)
    excerpt_starts = range(0, max(1, len(words) - EXCERPT_WORDS + 1), stride_words)
    excerpts = (" ".join(words[start : start + EXCERPT_WORDS]) for start in excerpt_starts)
    vote_counts = Counter(
        find_likelier_language(excerpt, language_code) or _find_other_script(excerpt, language_code)
        for excerpt in excerpts
    )
    if vote_counts.pop(None, 0) * 2 >= len(excerpt_starts):
        return None
    return vote_counts.most_common(1)[0][0]
