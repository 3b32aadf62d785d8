"""Czech grammar that the neighbors of a number imply: years, case, and the form of its unit.

Speakers often leave a numeral uninflected, so case only selects the default form and removes none.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from builders.text.languages.czech_abbreviations import UNIT_NOUNS
from builders.text.languages.czech_numbers import GENITIVE_MONTHS, is_ordinal_form
from builders.text.words import Verbalization, split_punctuation, strip_punctuation

_OBLIQUE_NUMERAL = r"(?!(?:tři|čtyři|tisíci)\b)\w+i"  # from 5 up, one form serves all cases


class Case(Enum):
    """An oblique case. Its value matches the forms of numerals in that case."""

    GENITIVE = f"(dvou|tří|čtyř|{_OBLIQUE_NUMERAL})( (set|tisíc|milionů|miliard))?|sta|tisíce"
    DATIVE = f"(dvěma|třem|čtyřem|{_OBLIQUE_NUMERAL})( \\w+[ůá]m)?|stu|tisíci"
    LOCATIVE = f"(dvou|třech|čtyřech|{_OBLIQUE_NUMERAL})( \\w+ch)?|stu|tisíci"
    INSTRUMENTAL = (
        f"(dvěma|třemi|{_OBLIQUE_NUMERAL})( (sty|tisíci|miliony|miliardami))?|stem|tisícem"
    )


_CASES_BY_PREPOSITION = (
    dict.fromkeys("od ode do z ze bez u kolem okolo během včetně kromě".split(), Case.GENITIVE)
    | dict.fromkeys("k ke ku oproti kvůli díky".split(), Case.DATIVE)
    | {"při": Case.LOCATIVE, "s": Case.INSTRUMENTAL}
)
# Plural endings that no noun has in the nominative, accusative or genitive.
_CASES_BY_NOUN_PATTERN = {
    r"\w{2,}[eá]ch|měsících|tisících|zemích": Case.LOCATIVE,
    r"\w{2,}(ům|ám)|lidem": Case.DATIVE,
    r"\w{2,}ami|lety|lidmi": Case.INSTRUMENTAL,
}
# By paradigm: the ending after 1, after 2 to 4, after 5 or more, and after a fraction.
_COUNTED_ENDINGS = {
    "hrad": ("", "y", "ů", "u"),
    "žena": ("a", "y", "", "y"),
    "město": ("o", "a", "", "a"),
}
# By paradigm: 1 and 2 in the gender of the noun.
_NUMERALS = {"hrad": "jeden|dva", "žena": "jedna|dvě", "město": "jedno|dvě"}
# By paradigm: the plural ending in each `Case`.
_OBLIQUE_ENDINGS = {
    "hrad": ("ů", "ům", "ech", "y"),
    "žena": ("", "ám", "ách", "ami"),
    "město": ("", "ům", "ech", "y"),
}
_WORDS_BEFORE_YEAR = frozenset(
    "r rok roku roce rokem roky roků rocích let léta letech lety létě jaro jara jaře podzim podzimu "
    "zimě zimy čtvrtletí pololetí leden únor březen duben květen červen červenec srpen říjen "
    "listopad prosinec lednu únoru březnu dubnu květnu červnu červenci srpnu říjnu prosinci".split()
).union(GENITIVE_MONTHS)
_WORDS_BETWEEN_YEARS = frozenset("a až i či nebo do".split())
_YEAR_PATTERN = re.compile(r"(1\d|20)\d\d")


def find_year_indices(words: Sequence[str]) -> set[int]:
    """Return the indices of the `words` whose four-digit numbers are years."""
    year_indices = set()
    for index, word in enumerate(words):
        if not _YEAR_PATTERN.search(word):
            continue
        previous_word = words[index - 1] if index else ""
        bare_previous_word = strip_punctuation(previous_word).lower()
        if (
            bare_previous_word in _WORDS_BEFORE_YEAR
            or re.fullmatch(r"(\d\d?\.)+", previous_word)
            or re.fullmatch(r"(\d{1,3}/|\d\d?\.\d\d?\.)\d{4}", strip_punctuation(word))
            or index - 1 in year_indices
            or (index - 2 in year_indices and bare_previous_word in _WORDS_BETWEEN_YEARS)
        ):
            year_indices.add(index)
    return year_indices


def _find_case(previous_word: str, next_word: str) -> Case | None:
    for pattern, case in _CASES_BY_NOUN_PATTERN.items():
        if re.fullmatch(pattern, strip_punctuation(next_word)):
            return case
    return _CASES_BY_PREPOSITION.get(previous_word.lower())


def _inflect_unit(unit: str, number: str, case: Case | None) -> list[str]:
    """Return the standard form of `unit` after `number`, then the form for other cases."""
    stem, paradigm = UNIT_NOUNS[unit]
    singular, paucal, plural, fractional = _COUNTED_ENDINGS[paradigm]
    if "," in number or number == "1":
        endings = [fractional if "," in number or case else singular, fractional]
    elif case:
        endings = [_OBLIQUE_ENDINGS[paradigm][list(Case).index(case)], plural]
    else:
        endings = [paucal if number in ("2", "3", "4") else plural, plural]
    return [stem + ending for ending in endings]


def _prefer_forms(verbalization: Verbalization, pattern: str) -> Verbalization:
    """Return `verbalization` with the forms that match `pattern` first in each part."""
    parts = (
        sorted(forms, key=lambda form: bool(forms[0]) and not re.fullmatch(pattern, form))
        for forms in verbalization.parts
    )
    return replace(verbalization, parts=tuple(map(tuple, parts)))


def _prefer_cardinal(verbalization: Verbalization) -> Verbalization:
    """Return `verbalization` with the ordinal forms last in each part."""
    parts = (sorted(forms, key=is_ordinal_form) for forms in verbalization.parts)
    return replace(verbalization, parts=tuple(map(tuple, parts)))


def _has_final_period(words: Sequence[str], index: int) -> bool:
    """Return whether the period after the number `words[index]` probably ends a sentence."""
    is_list_number = not index or words[index - 1].endswith(".")
    return not is_list_number and (index + 1 == len(words) or words[index + 1][:1].isupper())


def apply_agreement(
    words: Sequence[str], verbalizations: Sequence[Verbalization], year_indices: set[int]
) -> list[Verbalization]:
    """Return `verbalizations` with the grammatical forms of numbers and units as the defaults.

    The `words` at `year_indices` are never inflected.
    """
    results = list(verbalizations)
    for index, word in enumerate(words):
        _, bare_word, trailing_punctuation = split_punctuation(word)
        if not bare_word[:1].isdecimal() or index in year_indices:
            continue
        if bare_word[-1].isdecimal() and trailing_punctuation.startswith("."):
            if _has_final_period(words, index):
                results[index] = _prefer_cardinal(results[index])
            continue
        if not (match := re.fullmatch(r"(\d[\d ]*(?:,\d+)?)(\D*)", bare_word)):
            continue
        number, unit, unit_index = match[1], match[2], index
        next_word = "" if unit or trailing_punctuation else "".join(words[index + 1 : index + 2])
        if next_word:
            unit, unit_index = strip_punctuation(next_word), index + 1
        case = _find_case(words[index - 1] if index else "", next_word)
        if case and "," not in number:
            pattern = f"({_OBLIQUE_NUMERAL} )?({case.value})"
            results[index] = _prefer_forms(results[index], pattern)
        if unit in UNIT_NOUNS:
            if not case and number in ("1", "2"):
                results[index] = _prefer_forms(results[index], _NUMERALS[UNIT_NOUNS[unit][1]])
            for form in reversed(_inflect_unit(unit, number, case)):
                results[unit_index] = _prefer_forms(results[unit_index], form)
    return results
