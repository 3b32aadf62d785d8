"""Language-independent rules for verbalization and phonetic comparison."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import regex
from unicode_rbnf import FormatPurpose

from builders.text.addresses import ADDRESS_PART_PATTERN, is_address, is_possible_address
from builders.text.diacritics import strip_optional_marks
from builders.text.frequency import get_zipf_frequency
from builders.text.languages import cldr
from builders.text.numbers import (
    COMPARISON_SIGNS,
    MINUS_SIGNS,
    NUMBER_PATTERN,
    add_leading_zero,
    convert_to_ascii_digits,
    extract_numbers,
    parse_roman_numeral,
    remove_group_separators,
)
from builders.text.words import (
    SPOKEN_SYMBOLS,
    UNKNOWN_FORM,
    Alternatives,
    Verbalization,
    deduplicate_forms,
    has_digit,
    is_verbalized,
    split_punctuation,
    strip_punctuation,
)

MAX_NUMBER_DIGITS = 12  # longer numbers are verbalized digit by digit
_POWER_OR_FRACTION_PATTERN = re.compile(r"\d[²³¹⁰-⁹¼-¾⅐-⅞]")
_ROMAN_ORDINAL_PATTERN = re.compile(r"[IVX]{2,}(?:e|ème|th)|Ier")
_WORD_PART_PATTERN = regex.compile(rf"°[CF]|km/h|k?m[23]\b|{NUMBER_PATTERN}|[\p{{L}}\p{{M}}]+|\S")
_UNPRONOUNCED_PATTERN = regex.compile(
    rf"[^\p{{L}}\p{{N}}\p{{M}}{SPOKEN_SYMBOLS}]|[\u0653-\u0655\ufe0e\ufe0f]"
)


@dataclass(frozen=True, slots=True)
class Spelling:
    """A lexicon word that sounds like a recognized word."""

    text: str
    zipf: float
    has_same_letters: bool  # as the recognized word; separators and optional marks may differ


class Language:
    """Generic text rules. A module in this package can define a subclass that sets `code`."""

    code: str
    symbols: dict[str, Alternatives] = {}
    address_symbols: dict[str, Alternatives] = {}  # in a web address, file name or hashtag
    reporting_verbs: frozenset[str] = frozenset()  # in lower case, as they occur in dialogue tags
    abbreviations: dict[str, Alternatives] = {}
    sentence_final_abbreviations: frozenset[str] = frozenset({"etc"})  # can end a sentence
    fillers: Alternatives = ()  # filled pauses, most frequent first
    # Without diacritics, and with the semivowels j and w. The defaults cover three scripts.
    vowels = frozenset("aeiouyæøœıəjwаеиоуыэюяєіјαεηιουω")
    negation_prefixes: Alternatives = ("ne", "nie", "un", "non", "in", "не", "ن")
    has_irregular_spelling = False  # one vowel has many spellings
    has_couplets = False  # verse is written in rhyming pairs of lines, without punctuation
    capitalizes_nouns = False  # if true, a capital after an ordinal does not imply a new sentence

    def __init__(self, code: str, lexicon: Mapping[str, Alternatives] | None = None) -> None:
        self.code, self.lexicon = code, lexicon or {}

    def copy_with_lexicon(self, lexicon: Mapping[str, Alternatives]) -> Language:
        """Return a copy of this language in which the spoken forms of `lexicon` take precedence."""
        return type(self)(self.code, lexicon)

    @cached_property
    def group_separators(self) -> str:
        """The characters that can separate thousands in a number."""
        return " ," if cldr.get_decimal_separator(self.code) == "." else " ."

    @property
    def has_ordinal_period(self) -> bool:
        """Whether a period after a numeral can denote an ordinal."""
        return self.group_separators == " ."

    def normalize_text(self, text: str) -> str:
        """Return `text` in the canonical orthography of the language; NFC by default."""
        return unicodedata.normalize("NFC", text)

    def normalize_transcript(self, text: str) -> str:
        """Return the transcript `text` with the letters that `normalize_text` gives a hypothesis.

        The layout is preserved, because typography is cleaned afterwards.
        """
        return text

    def get_word_frequency(self, word: str, default: float) -> float:
        """Return the Zipf frequency of `word`, or `default` if the language has no word list."""
        return get_zipf_frequency(word, self.code, default)

    def find_spellings(self, word: str) -> Sequence[Spelling] | None:
        """Return the lexicon words that the recognized `word` can be a phonetic spelling of.

        Return None if the language has no such lexicon, or if `word` is outside its scope.
        """
        return None

    def get_word_separator(self, word: str, next_word: str) -> str:
        """Return the separator between the recognized `word` and `next_word`.

        It is a space unless they are parts of one word.
        """
        return " "

    def compute_phonetic_key(self, text: str) -> str:
        """Return a key for `text` that is equal for homophones."""
        key = (
            text.casefold() if text.isascii() else strip_optional_marks(text.casefold(), self.code)
        )
        return key if key.isalnum() else _UNPRONOUNCED_PATTERN.sub("", key)

    def is_contractible(self, previous_word: str, word: str) -> bool:
        """Return whether speakers contract `word`, alone or with `previous_word`.

        Editors and recognisers both write the full form of such a word.
        """
        return False

    def get_spelling_variants(self, text: str, hypothesis: str) -> Alternatives:
        """Return homophonic spellings of `text` that the recognizer of `hypothesis` may prefer."""
        unmarked_text = strip_optional_marks(text, self.code)
        return (unmarked_text,) if unmarked_text != text else ()

    def is_abbreviation(self, word: str) -> bool:
        """Return whether `word`, ignoring case and punctuation, is in `abbreviations`."""
        return strip_punctuation(word).lower() in self.abbreviations

    def is_vowel(self, letter: str) -> bool:
        """Return whether the lower-case `letter` is a vowel or semivowel, ignoring diacritics."""
        return unicodedata.normalize("NFD", letter)[0] in self.vowels

    def is_filler(self, word: str) -> bool:
        """Return whether `word`, ignoring case and punctuation, is in `fillers`."""
        return strip_punctuation(word).lower() in self.fillers

    def verbalize_words(self, words: Sequence[str]) -> list[Verbalization]:
        """Return the verbalization of each of `words`, with its neighbors as context."""
        return list(map(self.verbalize_word, words, ["", *words], [*words[1:], ""], strict=False))

    def get_default_spoken_text(self, words: Sequence[str]) -> str | None:
        """Return `words` as text, with numbers and symbols in their default spoken form.

        Return None if any spoken form is unknown or ambiguous.
        """
        # A period after the last word is a sentence terminator, not an ordinal marker.
        verbalizations = self.verbalize_words(
            [*words[:-1], *(word.removesuffix(".") for word in words[-1:])]
        )
        spoken_words = [
            word
            if verbalization.is_literal
            else restore_punctuation(word, verbalization.default_form, index == len(words) - 1)
            for index, (word, verbalization) in enumerate(zip(words, verbalizations, strict=True))
        ]
        is_unambiguous = is_verbalized(text := " ".join(spoken_words)) and not any(
            verbalization.is_ambiguous for verbalization in verbalizations
        )
        return text if is_unambiguous else None

    def verbalize_word(
        self, word: str, previous_word: str = "", next_word: str = ""
    ) -> Verbalization:
        """Return the spoken forms of `word` between `previous_word` and `next_word`."""
        if _POWER_OR_FRACTION_PATTERN.search(word) or _ROMAN_ORDINAL_PATTERN.fullmatch(
            strip_punctuation(word)
        ):
            return Verbalization(((strip_punctuation(word) + UNKNOWN_FORM,),), is_literal=False)
        if has_digit(word):
            word = add_leading_zero(convert_to_ascii_digits(unicodedata.normalize("NFKC", word)))
        leading_punctuation, bare_word, trailing_punctuation = split_punctuation(word)
        has_period = trailing_punctuation.startswith(".")
        # A lower-case lexicon entry also matches its capitalized, sentence-initial form.
        if forms := self.lexicon.get(bare_word) or self.lexicon.get(
            bare_word[:1].lower() + bare_word[1:]
        ):
            return Verbalization((forms,), is_literal=False)
        if is_possible_address(bare_word) and not self.is_abbreviation(bare_word):
            return Verbalization(tuple(self._verbalize_address(bare_word)), is_literal=False)
        if leading_punctuation.endswith("#") and bare_word:
            forms = self.address_symbols.get(
                "#" if bare_word[0].isalpha() else "#1", (UNKNOWN_FORM,)
            )
            parts = self.verbalize_word(bare_word).parts
            return Verbalization(((*forms, ""), *parts), is_literal=False)
        verbalization = self.verbalize_nonstandard_word(
            bare_word, has_period, previous_word, next_word
        )
        if (
            not verbalization
            and not has_digit(bare_word)
            and not set(bare_word) & set(SPOKEN_SYMBOLS)
        ):
            return Verbalization(((bare_word,),) if bare_word else (), is_literal=True)
        verbalization = verbalization or Verbalization(
            tuple(self._verbalize_parts(bare_word, has_period, previous_word)), is_literal=False
        )
        if leading_punctuation.endswith((*MINUS_SIGNS, *COMPARISON_SIGNS)) and has_digit(
            bare_word[:2]
        ):
            sign_forms = (
                self.minus_forms
                if leading_punctuation[-1] in MINUS_SIGNS
                else self.symbols.get(leading_punctuation[-1], (f"sign{UNKNOWN_FORM}",))
            )
            return Verbalization((sign_forms, *verbalization.parts), is_literal=False)
        return verbalization

    def _verbalize_address(self, address: str) -> Iterator[Alternatives]:
        # In doubt, a period may only lack its space, and is then not spoken.
        optional_forms = () if is_address(address) else ("",)
        for part in ADDRESS_PART_PATTERN.findall(address):
            if part.isdecimal():
                yield from self.verbalize_number(part, False, "")
            elif forms := self.lexicon.get(part) or self.address_symbols.get(part.lower()):
                yield forms + optional_forms * (part == ".")
            elif part[0].isalpha():
                yield (part,)
            else:
                yield (UNKNOWN_FORM, *optional_forms)

    def _verbalize_parts(
        self, bare_word: str, has_period: bool, previous_word: str
    ) -> Iterator[Alternatives]:
        parts = _WORD_PART_PATTERN.findall(bare_word)
        if len(parts) == 2 and parts[0] in cldr.CURRENCIES and parts[1][0].isdecimal():
            parts.reverse()  # the currency is spoken after the number
        for previous_part, part, next_part in zip(
            ["", *parts], parts, [*parts[1:], ""], strict=False
        ):
            follows_digit, precedes_digit = (
                previous_part[-1:].isdecimal(),
                next_part[:1].isdecimal(),
            )
            if part[0].isdecimal():
                yield from self.verbalize_number(
                    part, next_part == "." if next_part else has_period, previous_word
                )
            elif part in self.lexicon:
                yield self.lexicon[part]
            elif part in cldr.CURRENCIES and precedes_digit:
                yield (part + UNKNOWN_FORM,)  # the currency is spoken at an unknown later position
            elif part in ("-", "–") and not (follows_digit and precedes_digit):
                yield ("",)
            elif follows_digit and self.is_number_inflection(part):
                yield (part + UNKNOWN_FORM, part)
            else:
                yield self.verbalize_unit_or_symbol(part, previous_part or previous_word)

    def is_number_inflection(self, suffix: str) -> bool:
        """Return whether `suffix` inflects the number before it, as in 1er or 1°."""
        is_ordinal_indicator = suffix == "°" and self.code in ("es", "fr", "it", "pt")
        return is_ordinal_indicator or (
            suffix.isalpha() and suffix.islower() and suffix not in cldr.UNITS
        )

    def verbalize_nonstandard_word(
        self, bare_word: str, has_period: bool, previous_word: str, next_word: str
    ) -> Verbalization | None:
        """Verbalize `bare_word` if it is a unit, Roman numeral or abbreviation, else return None.

        `has_period` is true if a period follows it. `previous_word` and `next_word` are its
        context.
        """
        if self.ends_with_digit(previous_word) and (
            bare_word in cldr.UNITS or bare_word in cldr.CURRENCIES
        ):
            return Verbalization(
                (self.verbalize_unit_or_symbol(bare_word, previous_word),), is_literal=False
            )
        if len(bare_word) > 1 and (value := parse_roman_numeral(bare_word)):
            forms = (
                *self.verbalize_roman_numeral(value, previous_word),
                " ".join(bare_word),
            )  # or an initialism
            return Verbalization(
                (forms,),
                is_literal=False,
                is_ambiguous=not self.is_roman_numeral_context(previous_word),
            )
        expansions = self.abbreviations.get(bare_word.lower())
        return Verbalization(((bare_word, *expansions),), is_literal=True) if expansions else None

    def is_roman_numeral_context(self, previous_word: str) -> bool:
        """Return whether `previous_word` disambiguates a Roman numeral after it."""
        return False

    def ends_with_digit(self, word: str) -> bool:
        """Return whether the last character of `word` is a digit."""
        return word[-1:].isdigit()

    @cached_property
    def minus_forms(self) -> Alternatives:
        """The spoken forms of a minus sign."""
        return cldr.get_minus_forms(self.code) or ("−",)

    def verbalize_roman_numeral(self, value: int, previous_word: str) -> Alternatives:
        """Return the ordinal and cardinal forms of the numeral `value` after `previous_word`."""
        return deduplicate_forms(
            [*self.spell_number(str(value), cldr.ORDINAL), *self.spell_number(str(value))]
        ) or (str(value),)

    def verbalize_unit_or_symbol(self, part: str, previous_text: str = "") -> Alternatives:
        """Return the spoken forms of `part`, the letters or symbol adjacent to a number.

        The last number in `previous_text` selects the plural form. A unit or currency without a
        known name gets `UNKNOWN_FORM` appended. Other letters and spoken symbols are unchanged.
        """
        if part in self.symbols:
            return self.symbols[part]
        values = [
            value
            for value in extract_numbers(previous_text, self.group_separators)
            if value.count(".") < 2
        ]
        quantity = abs(float(values[-1][:MAX_NUMBER_DIGITS])) if values else 5
        quantity = int(quantity) if quantity == int(quantity) else quantity
        if part in cldr.CURRENCIES:
            return cldr.get_currency_names(self.code, part, quantity) or (part + UNKNOWN_FORM,)
        if part in cldr.UNITS and (values or not part.isalpha()):
            return cldr.get_unit_names(self.code, part, quantity) or (part + UNKNOWN_FORM,)
        if part in ("-", "–", "/"):
            return (UNKNOWN_FORM, "")
        return (part,) if self.compute_phonetic_key(part) else ("",)

    def spell_number(self, number: str, purpose: FormatPurpose = cldr.CARDINAL) -> Alternatives:
        """Return `number` in words; `purpose` selects the cardinal, ordinal or year forms."""
        return cldr.spell_number(self.code, number, purpose)

    def spell_digits(self, digits: str) -> Alternatives:
        """Return `digits` spelled one by one, or unchanged if the language has no number rules."""
        digit_forms = [self.spell_number(digit) for digit in digits]
        return (" ".join(forms[0] for forms in digit_forms),) if all(digit_forms) else (digits,)

    def verbalize_number(
        self, number: str, allow_ordinal: bool, previous_word: str
    ) -> list[Alternatives]:
        """Return the verbalization parts of `number`, which is digits with inner separators.

        `allow_ordinal` is true if a period follows `number`. `previous_word` is its context.
        """
        number = remove_group_separators(number, self.group_separators)
        if number.isdecimal():
            return [self.verbalize_integer(number, allow_ordinal)]
        time_separators = ":" if cldr.get_decimal_separator(self.code) == "." else ":."
        if match := re.fullmatch(rf"([01]?\d|2[0-4])[{time_separators}]([0-5]\d)", number):
            return self.verbalize_time(match[1], match[2])
        if match := re.fullmatch(r"(\d{1,12})[.,](\d{1,12})", number):
            return self.verbalize_decimal(match[1], match[2])
        separator_forms = (
            self.symbols.get(".", (UNKNOWN_FORM, "")) if ":" not in number else (UNKNOWN_FORM, "")
        )
        group_forms = [
            self.verbalize_integer(digit_group, False) for digit_group in re.split(r"\D", number)
        ]
        return [alternatives for forms in group_forms for alternatives in (separator_forms, forms)][
            1:
        ]

    def verbalize_integer(self, digits: str, allow_ordinal: bool) -> Alternatives:
        """Return the spoken forms of the integer `digits`.

        With `allow_ordinal`, a language that writes a decimal comma also gets ordinal forms.
        """
        if len(digits) > MAX_NUMBER_DIGITS or not (forms := self.spell_number(digits)):
            return self.spell_digits(digits)
        if len(digits) > 1 and digits[0] == "0":
            return deduplicate_forms([*self.spell_digits(digits), *forms])
        if len(digits) == 4 and "1100" <= digits < "2100":
            forms += self.spell_number(digits, cldr.YEAR)
        if allow_ordinal and self.has_ordinal_period:
            ordinals = self.spell_number(digits, cldr.ORDINAL)
            forms = (*(ordinals or (digits,)), *forms) if len(digits) < 3 else (*forms, *ordinals)
        return deduplicate_forms([*forms, *self.spell_digits(digits)] if len(digits) > 2 else forms)

    def verbalize_decimal(self, integer_part: str, fraction: str) -> list[Alternatives]:
        """Return the verbalization parts of the decimal number `integer_part`.`fraction`."""
        forms = self.spell_number(f"{integer_part}.{fraction}") if fraction[-1] != "0" else ()
        # The fraction can also be spoken as an integer, after the word for the decimal separator.
        point_five_forms, five_forms = (
            self.spell_number(f"{integer_part}.5"),
            self.spell_number("5"),
        )
        prefixes = [
            text.removesuffix(five_forms[0])
            for text in point_five_forms
            if five_forms and text.endswith(five_forms[0])
        ]
        fraction_forms = self.spell_digits(fraction)
        if fraction[0] != "0":
            fraction_forms += self.spell_number(fraction)[:1]
        combined_forms = [
            prefix + fraction_form for prefix in prefixes[:2] for fraction_form in fraction_forms
        ]
        return [deduplicate_forms([*forms, *combined_forms]) or (f"{integer_part}.{fraction}",)]

    def verbalize_time(self, hour: str, minute: str) -> list[Alternatives]:
        """Return the verbalization parts of the time `hour`:`minute`."""
        separator_forms = (
            UNKNOWN_FORM,
            "",
            *cldr.get_unit_names(self.code, "h", int(hour)),
            *self.symbols.get(":", ()),
        )
        parts = [self.verbalize_integer(str(int(hour)), False), separator_forms]
        return [*parts, self.verbalize_integer(minute, False)] if int(minute) else parts

    @cached_property
    def numeral_values(self) -> dict[str, str]:
        """The value of each one-word numeral, by phonetic key."""
        values: dict[str, str] = {}
        for number in (*range(100), 100, 1000, 10**6, 10**9):
            for form in self.spell_number(str(number)):
                word = re.split(r"[ -]", form)[-1]
                values.setdefault(self.compute_phonetic_key(word), f"{number} ")
        return values

    def extract_numeral_values(self, text: str) -> str:
        """Return the space-separated values of the numerals in `text`, ignoring inflection."""
        keys = (self.compute_phonetic_key(word) for word in re.split(r"[ -]", text))
        return "".join(
            f"{key} " if key.isdecimal() else self.numeral_values.get(key, "") for key in keys
        )


def restore_punctuation(word: str, spoken_form: str, is_sentence_final: bool) -> str:
    """Return `spoken_form` with the punctuation of `word`, except for a leading sign.

    A trailing period is dropped as an ordinal marker unless `is_sentence_final`.
    """
    leading_punctuation, _, trailing_punctuation = split_punctuation(word)
    return (
        leading_punctuation.rstrip("".join((*MINUS_SIGNS, *COMPARISON_SIGNS, ".", "#")))
        + spoken_form
        + (trailing_punctuation if is_sentence_final else trailing_punctuation.removeprefix("."))
    )
