"""Detects the reporting clause after a quotation, as in “Is it far?” Martin asked."""

from collections.abc import Iterable
from itertools import islice

import regex

from builders.text.frequency import get_zipf_frequency
from builders.text.languages.base import Language
from builders.text.sentences import MIN_SENTENCE_START_ZIPF
from builders.text.words import split_punctuation, strip_punctuation

MAX_SUBJECT_WORDS = 4  # before the reporting verb, as in "The old ferry captain asked"
MAX_SHORT_TAG_WORDS = 3
MAX_CASELESS_TAG_WORDS, MAX_TAG_CHARACTERS = 5, 30
_QUOTE_PATTERN = regex.compile(r"\p{Quotation_Mark}")


def _take_clause(words: Iterable[str], language: Language) -> list[str]:
    """Return the first of `words` up to punctuation, or 1 more than `MAX_CASELESS_TAG_WORDS`."""
    clause = []
    for word in islice(words, MAX_CASELESS_TAG_WORDS + 1):
        clause.append(word)
        if split_punctuation(word)[2] and not language.is_abbreviation(word):
            break
    return clause


def is_dialogue_tag(punctuation: str, next_words: Iterable[str], language: Language) -> bool:
    """Return whether `next_words` attribute the speech that ends with `punctuation`.

    A tag in lower case needs no detection. Otherwise it has one of the `reporting_verbs` of
    `language`, or is a short clause in a language without that list.
    """
    is_quoted = bool(_QUOTE_PATTERN.search(punctuation))
    has_period = "." in punctuation.replace("...", "")
    if has_period and not is_quoted:
        return False
    clause = _take_clause(next_words, language)
    if not clause or split_punctuation(clause[0])[0] or set(clause[-1]) & set("?!؟？！:"):
        return False
    words = [strip_punctuation(word).lower() for word in clause]
    is_short = len(clause) <= MAX_SHORT_TAG_WORDS
    if not is_quoted or has_period:
        return is_short and words[-1] in language.reporting_verbs and clause[-1].endswith(".")
    if language.reporting_verbs:
        # Any verb of sound can report speech: "Martin spluttered."
        return len(clause) == 2 or not language.reporting_verbs.isdisjoint(
            words[1 : MAX_SUBJECT_WORDS + 1]
        )
    if clause[0].lower() == clause[0].upper():  # a script without case
        return len(clause) <= MAX_CASELESS_TAG_WORDS and len(" ".join(clause)) <= MAX_TAG_CHARACTERS
    # Only a name is capitalized at the start of a tag.
    return is_short and get_zipf_frequency(clause[0], language.code, 0) < MIN_SENTENCE_START_ZIPF
