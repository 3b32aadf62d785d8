"""Czech phonetic keys, and verbalization of numbers and abbreviations."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from builders.text.languages import czech_numbers
from builders.text.languages.base import Language
from builders.text.languages.czech_abbreviations import (
    ABBREVIATIONS,
    ACRONYMS,
    ADDRESS_SYMBOLS,
    LETTER_NAMES,
    SYMBOLS,
    UNITS,
    UNITS_AFTER_NUMBER,
)
from builders.text.languages.czech_agreement import apply_agreement, find_year_indices
from builders.text.numbers import parse_roman_numeral
from builders.text.words import (
    Alternatives,
    Verbalization,
    deduplicate_forms,
    has_digit,
    strip_punctuation,
)

_VOWEL_SHORTENING_TABLE = str.maketrans("áéíóúůý", "aeiouuy")
_PALATALIZATION_TABLE = str.maketrans("dtn", "ďťň")
_DEVOICING_TABLE = str.maketrans("bdďgvzžh", "ptťkfsšX")
_GRAPHEME_REPLACEMENTS = {
    "ch": "X", "x": "ks", "qu": "kv", "q": "kv", "w": "v", "th": "t", "ph": "f", "ck": "k",
    "mě": "mňe", "ě": "je", "y": "i",
}  # fmt: skip
_ONE_LETTER_WORDS = "aikosuvz"


# A day before a genitive month name is also genitive, unless one of these words precedes it.
_NON_GENITIVE_CONTEXT_WORDS = frozenset("k ke o po před mezi na v ve s se a".split())


@lru_cache(maxsize=200_000)
def _compute_word_key(letters: str) -> str:
    text = letters.translate(_VOWEL_SHORTENING_TABLE)
    text = re.sub(
        "([dtn])([iě])",
        lambda match: match[1].translate(_PALATALIZATION_TABLE) + match[2].replace("ě", "e"),
        text,
    )
    text = re.sub(
        "|".join(_GRAPHEME_REPLACEMENTS), lambda match: _GRAPHEME_REPLACEMENTS[match[0]], text
    )
    text = re.sub("(sed|os)um", r"\1m", text)  # sedm and osm have an optional vowel
    text = re.sub("^j(?=[sdm])", "", text)
    text = re.sub("(?<=i)j(?=[aeiou])", "", text)
    text = re.sub("(?<=[ae])i", "j", text)
    # Voicing is contrastive only before a vowel or a sonorant.
    text = re.sub(
        "[bdďgvzžh](?=[bdďgzžhptťkfsšXcč]|v?$)",
        lambda match: match[0].translate(_DEVOICING_TABLE),
        text,
    )
    text = re.sub(
        "[szšž](?=[hv]$|h)", lambda match: match[0].translate(_DEVOICING_TABLE), text
    ).replace("sh", "sX")
    text = text.replace("nň", "ň")
    return re.sub(r"(\D)\1+", r"\1", text)


class Czech(Language):
    """Czech rules, with inflected numerals and voicing assimilation."""

    code = "cs"
    fillers = tuple("ehm ee eee eh em hm hmm mm éé".split())
    symbols = SYMBOLS
    address_symbols = ADDRESS_SYMBOLS
    abbreviations = ABBREVIATIONS | UNITS_AFTER_NUMBER | UNITS
    sentence_final_abbreviations = frozenset(
        {
            "sb",
            "atd",
            "apod",
            "atp",
            "aj",
            "s.r.o",
            "a.s",
            "ph.d",
            "csc",
            *UNITS_AFTER_NUMBER,
            *UNITS,
        }
    )

    def compute_phonetic_key(self, text: str) -> str:
        """Return a key for `text` that ignores vowel length and non-contrastive voicing."""
        return "".join(
            _compute_word_key(Language.compute_phonetic_key(self, word)) for word in text.split()
        )

    def verbalize_words(self, words: Sequence[str]) -> list[Verbalization]:
        """Extend the base rules for `words` with years, and the agreement of numbers and units."""
        verbalizations, year_indices = super().verbalize_words(words), find_year_indices(words)
        for index in year_indices:
            verbalizations[index] = self.verbalize_word(words[index], czech_numbers.YEAR_CONTEXT)
        return apply_agreement(words, verbalizations, year_indices)

    def verbalize_nonstandard_word(
        self, bare_word: str, has_period: bool, previous_word: str, next_word: str
    ) -> Verbalization | None:
        """Extend the base rules for `bare_word` with dates, abbreviations and initialisms."""
        if (
            has_period
            and re.fullmatch(r"[1-9]\d?", bare_word)
            and strip_punctuation(next_word) in czech_numbers.GENITIVE_MONTHS
        ):
            (day_forms,) = czech_numbers.verbalize_integer(int(bare_word), True)
            genitive_forms = tuple(form for form in day_forms if re.search("[éí]ho$", form))
            if next_word.startswith("září") or previous_word.lower() in _NON_GENITIVE_CONTEXT_WORDS:
                genitive_forms = deduplicate_forms([*genitive_forms, *day_forms])
            return Verbalization((genitive_forms,), is_literal=False)
        forms = UNITS.get(bare_word)
        if not forms and has_digit(previous_word):
            forms = UNITS_AFTER_NUMBER.get(bare_word)
        if (
            not forms
            and has_period
            and not (len(bare_word) == 1 and bare_word.isupper() and bare_word != "Č")
        ):
            forms = ABBREVIATIONS.get(bare_word.lower())
        if forms:
            return Verbalization((forms,), is_literal=False)
        if len(bare_word) == 1 and bare_word.lower() in _ONE_LETTER_WORDS and not has_period:
            return None
        if parse_roman_numeral(bare_word) and (
            len(bare_word) > 1 or (has_period and bare_word != "L")
        ):
            return Verbalization((_verbalize_initialism(bare_word),), is_literal=False)
        if (
            bare_word.isalpha()
            and (bare_word.isupper() or len(bare_word) == 1)
            and len(bare_word) <= 6
        ):
            return Verbalization(((bare_word, *_verbalize_initialism(bare_word)),), is_literal=True)
        return super().verbalize_nonstandard_word(bare_word, has_period, previous_word, next_word)

    def verbalize_unit_or_symbol(self, part: str, previous_text: str = "") -> Alternatives:
        """Return the spoken forms of `part`, including inflected units and letter names."""
        if forms := UNITS.get(part) or UNITS_AFTER_NUMBER.get(part):
            return (*forms, *_verbalize_initialism(part))
        if part.isalpha() and (part.isupper() or len(part) == 1):
            return (*_verbalize_initialism(part), part)
        return super().verbalize_unit_or_symbol(part, previous_text)

    def is_number_inflection(self, suffix: str) -> bool:
        """Return False for every `suffix`."""
        return False  # 5letý is verbalized part by part

    def is_roman_numeral_context(self, previous_word: str) -> bool:
        """Return True for every `previous_word`: a Roman numeral defaults to its ordinal form."""
        return True

    def verbalize_number(
        self, number: str, allow_ordinal: bool, previous_word: str
    ) -> list[Alternatives]:
        """Return the verbalization parts of `number` in every case and gender."""
        return czech_numbers.verbalize_number(number, allow_ordinal, previous_word)

    @cached_property
    def numeral_values(self) -> dict[str, str]:
        """The value of each inflected one-word numeral, by phonetic key."""
        return {
            self.compute_phonetic_key(word): value
            for word, value in czech_numbers.create_numeral_table().items()
        }


def _verbalize_initialism(letters: str) -> Alternatives:
    """Return the spoken forms of `letters` as letter names, an expansion or a Roman numeral."""
    forms = ACRONYMS.get(letters, ())
    if all(letter in LETTER_NAMES for letter in letters.lower()):
        forms = (" ".join(LETTER_NAMES[letter][0] for letter in letters.lower()), *forms)
    if value := parse_roman_numeral(letters):
        numeral_forms = czech_numbers.verbalize_integer(value, True)[0]
        return (*numeral_forms, *forms) if len(letters) > 1 else (*forms, *numeral_forms)
    return forms
