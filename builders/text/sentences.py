"""Detects sentence boundaries in punctuated text.

Ambiguous cases are not split: a sentence fragment is worse than two merged sentences.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import regex
import sentencex

from builders.text.addresses import is_address
from builders.text.frequency import VERY_COMMON_ZIPF, get_zipf_frequency
from builders.text.languages.base import Language
from builders.text.numbers import parse_roman_numeral
from builders.text.words import split_punctuation, strip_punctuation

UNSPACED_TERMINATORS = "。！？｡"  # not followed by a space
# Unicode's terminators include the Burmese comma, and lack the ellipsis and the Tibetan shad.
SENTENCE_TERMINATORS = "…།" + "".join(
    regex.findall(r"(?!၊)\p{Sentence_Terminal}", "".join(map(chr, range(0x10000))))
)
# Also the ASCII marks that are typed for the Greek question mark, the Armenian period and the danda.
_TERMINATOR_PATTERN = regex.compile(
    rf"[{SENTENCE_TERMINATORS}]|(?<=\p{{Greek}}{{2}}\W{{0,2}});"
    r"|(?<=\p{Armenian}\W{0,2}):|(?<=[\p{Devanagari}\p{Bengali}] ?)\|"
)
MAX_WORDS_PER_TERMINATOR = 150  # above this ratio, a text is classified as unpunctuated
MIN_SENTENCE_START_ZIPF = 5.0  # a rarer capitalized word may be a name
MIN_FUNCTION_WORD_ZIPF = 6.3
_VOWEL_PATTERN = re.compile("[aeiouyáàâäãåąéèêëěęíìîïóòôöõőøúùûüůűýæœаеиоуыэюяёіїєъαεηιουωάέήίόύώ]")


def has_sentence_terminator(word: str) -> bool:
    """Return whether the trailing punctuation of `word` contains a sentence terminator.

    A final comma, semicolon or colon cancels the marks before it, as in "Acme Inc., Boston".
    """
    _, bare_word, trailing_punctuation = split_punctuation(word := word[-20:])
    start = len(word) - len(trailing_punctuation) if bare_word else 0
    if word.endswith(tuple(",;:،؛")):
        start = len(word) - 1
    return start < len(word) and bool(_TERMINATOR_PATTERN.search(word, start))


def lacks_punctuation(texts: Sequence[str], unmarked_end_count: int = 0) -> bool:
    """Return whether `texts` have more than `MAX_WORDS_PER_TERMINATOR` words per sentence end.

    `unmarked_end_count` further sentence ends are known from the layout.
    """
    terminator_count = unmarked_end_count + sum(
        len(_TERMINATOR_PATTERN.findall(text)) for text in texts
    )
    return terminator_count * MAX_WORDS_PER_TERMINATOR < sum(len(text.split()) for text in texts)


def is_lower_case(word: str) -> bool:
    """Return whether `word` starts with a letter that would be a capital at a sentence start."""
    return word[:1].islower() and word[0].title() != word[0]  # Georgian has no title case


def has_non_terminal_period(word: str, next_word: str, language: Language) -> bool:
    """Return whether the period after `word` denotes an ordinal or abbreviation in mid-sentence.

    Only the abbreviations of `language` count. The case of `next_word` resolves ambiguity.
    """
    _, bare_word, trailing_punctuation = split_punctuation(word)
    if trailing_punctuation != "." or not bare_word:
        return False
    is_next_uncapitalized = not strip_punctuation(next_word)[:1].isupper()
    if language.is_abbreviation(word):
        return (
            is_next_uncapitalized or bare_word.lower() not in language.sentence_final_abbreviations
        )
    return bare_word[-1].isdigit() and is_next_uncapitalized


@lru_cache(maxsize=50_000)
def _is_likely_abbreviation(bare_word: str, language_code: str) -> bool:
    if re.fullmatch(r"(?:[^\W\d]{1,3}\.)+[^\W\d]{1,3}", bare_word):  # U.S, t.ex
        return True
    if (
        not bare_word.isalpha() or bare_word.islower() == bare_word.isupper() == bare_word.istitle()
    ):  # a script without case
        return False
    if len(bare_word) == 1:
        return bare_word != "I"
    if get_zipf_frequency(bare_word, language_code, 0) >= VERY_COMMON_ZIPF:
        return False
    # Czech and related languages have words whose only syllable nucleus is r or l.
    has_no_vowel = (
        not _VOWEL_PATTERN.search(bare_word.lower())
        and not re.search(".[rl].", bare_word)
        and not bare_word.isupper()
    )
    return (has_no_vowel and len(bare_word) <= 4) or len(
        list(sentencex.segment(language_code, f"Aa {bare_word}. Bb cc."))
    ) == 1


def _is_likely_continuation(word: str, next_word: str, language: Language) -> bool:
    """Return whether heuristics suggest that the sentence continues after the period of `word`.

    This evidence is too weak to override the sentence boundaries of an annotated transcript.
    """
    _, bare_word, trailing_punctuation = split_punctuation(word)
    if trailing_punctuation in ("...", "…"):  # "We went with... Anna."
        return (
            get_zipf_frequency(bare_word, language.code, 0) >= MIN_FUNCTION_WORD_ZIPF
            and next_word[0].isupper()
            and get_zipf_frequency(next_word, language.code, 0) < MIN_SENTENCE_START_ZIPF
        )
    # An upper-case numeral such as "X." is not the abbreviation "x".
    is_abbreviation = language.is_abbreviation(word) and not parse_roman_numeral(bare_word)
    if trailing_punctuation != "." or is_abbreviation or is_address(bare_word):
        return False
    if next_word[0].isdecimal() and bare_word.istitle() and len(bare_word) <= 3:  # No. 5, Art. 3
        return True
    is_ordinal = re.fullmatch(r"\d{1,3}", bare_word) or parse_roman_numeral(bare_word)
    if is_ordinal and language.capitalizes_nouns:
        return get_zipf_frequency(next_word, language.code, 0) < VERY_COMMON_ZIPF
    if parse_roman_numeral(bare_word) and language.has_ordinal_period and len(bare_word) > 1:
        # An epithet follows a regnal number: "Karel IV. Lucemburský".
        return get_zipf_frequency(next_word, language.code, 0) < MIN_SENTENCE_START_ZIPF
    if bare_word == "I" and language.has_ordinal_period:  # also an initial
        return get_zipf_frequency(next_word, language.code, 0) < VERY_COMMON_ZIPF
    if not _is_likely_abbreviation(bare_word, language.code):
        return False
    # "He moved to the U.S. Then he left."
    return (
        len(bare_word) == 1
        or get_zipf_frequency(next_word, language.code, 0) < VERY_COMMON_ZIPF + 0.5
    )


def is_sentence_end(word: str, next_word: str, language: Language) -> bool:
    """Return whether a sentence of `language` ends at `word`; `next_word` may be empty."""
    is_terminated = has_sentence_terminator(word) or (language.code == "el" and word.endswith(";"))
    if not is_terminated or is_lower_case(strip_punctuation(next_word)):
        return False
    return not next_word or not (
        has_non_terminal_period(word, next_word, language)
        or _is_likely_continuation(word, next_word, language)
    )
