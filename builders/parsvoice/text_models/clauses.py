"""Counts the clauses of Persian text that still lack their verb.

A Persian clause ends with its verb. A model of the last few words therefore cannot tell the end of
a subordinate clause from the end of a sentence, and a narrator pauses after both.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from builders.parsvoice.text_models import linear
from builders.text.languages.persian_words import is_verb_form

# The minimum sentence-end logit of a verb, if the lexicon has it as a verb and otherwise.
MIN_KNOWN_VERB_LOGIT, MIN_UNKNOWN_VERB_LOGIT = -2.5, 1.5
# The sets are in the spelling of `linear.normalize_words`.
COORDINATORS = frozenset("و اما ولی ولیکن لیکن زیرا پس بنابراین سپس انگاه لذا".split())
_CLAUSE_JOINERS = frozenset("و یا اما ولی بلکه".split())
_COMPLEMENTIZERS = frozenset("که انچه انچرا هرچه هرکه اینکه انکه".split())
_ADVERBIAL_CONJUNCTIONS = frozenset("اگر اگه وقتی هرچند اگرچه گرچه چنانچه هرگاه".split())
_CONTINUATIONS = frozenset("که را بلکه".split())  # these attach to the text before them
# Before these words تا is the preposition "until", and otherwise it starts a purpose clause.
_TIME_WORDS = frozenset(
    "0 حالا کنون اکنون الان امروز فردا صبح شب ظهر وقتی زمانی انجا اینجا حدی اخر پایان سال چند به".split()
)
_COPULA_PATTERN = re.compile(r"(?!دوست|پوست|راست).+[اوی]ست|اینست|انست")
_AUXILIARY_PATTERN = re.compile(r".+[دت]ه|ن?خواه.{1,2}")  # a participle, or the future auxiliary


class ClauseState(NamedTuple):
    """The clause structure at the end of a word sequence."""

    open_clause_count: int
    ends_in_subordinate_clause: bool


@lru_cache(maxsize=10_000)
def _ends_with_verb(last_words: tuple[str, ...]) -> bool:
    is_known = is_verb_form(last_words[-1]) or _COPULA_PATTERN.fullmatch(last_words[-1])
    if is_known and linear.matches_verb_pattern(last_words[-1]):
        return True
    logit = linear.compute_logits("end", linear.extract_end_features(["^"] * 5 + [*last_words]))[0]
    return bool(logit > (MIN_KNOWN_VERB_LOGIT if is_known else MIN_UNKNOWN_VERB_LOGIT))


def starts_with_continuation(words: Sequence[str]) -> bool:
    """Return whether the normalised `words` start with a word that depends on preceding text."""
    first_word, second_word, *_ = *words, "", ""
    return first_word in _CONTINUATIONS or (first_word == "تا" and second_word not in _TIME_WORDS)


def parse_clauses(words: Sequence[str]) -> ClauseState:
    """Return the state after the normalised `words`, whose last word is assumed to be a verb."""
    open_count, follows_verb, is_subordinate = 1, False, False
    for index, word in enumerate(words):
        previous_word = words[index - 1] if index else ""
        if index == len(words) - 1 or _ends_with_verb(tuple(words[max(0, index - 2) : index + 1])):
            is_compound_tense = follows_verb and _AUXILIARY_PATTERN.fullmatch(previous_word)
            open_count, follows_verb = max(0, open_count - (not is_compound_tense)), True
            continue
        if follows_verb and word in (*COORDINATORS, *_CLAUSE_JOINERS, "که", "تا"):
            # Directly after a verb, تا is not a preposition.
            open_count += word in _CLAUSE_JOINERS or word not in COORDINATORS or not open_count
            is_subordinate = word in ("که", "تا") or (is_subordinate and word == "و")
        elif word in _COMPLEMENTIZERS:
            open_count += previous_word not in _ADVERBIAL_CONJUNCTIONS
        elif word in _ADVERBIAL_CONJUNCTIONS:
            open_count += 1
        follows_verb = False
    return ClauseState(open_count, is_subordinate)
