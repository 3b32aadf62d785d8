"""English rules: British and American spellings, titles, money, times, years and ordinals."""

import re
from functools import lru_cache

from builders.text.languages import cldr
from builders.text.languages.base import Language
from builders.text.numbers import parse_roman_numeral, remove_group_separators
from builders.text.words import Alternatives, Verbalization, deduplicate_forms, strip_punctuation

_SPELLING_RULES = [
    (r"(?<=[a-z]{3})our|(?<=od)our", "or"),  # colour, neighbour
    (r"(?<=[a-z]{2}[tb])re(?=s?$)", "er"),
    (r"(?<=[a-z]{3}[iy])s(?=e[sd]?$|ing$|ation)", "z"),
    (r"(?<=[a-z]{3}e)ll(?=ed|ing|er|or)", "l"),
    (r"(?<=[a-z]{3})ence", "ense"),
    (r"^grey", "gray"),
    (r"^oh$", "o"),
    (r"^ok$", "okay"),
    (r"^goodby$", "goodbye"),
    (r"(?<=log)ue(?=s?$)", ""),
    (r"^(programm|ax)e(?=s?$)", lambda match: match[1].replace("mm", "m")),
]
# Contractions that spell a differently pronounced word without the apostrophe (we'll, well). The
# aligner joins words, so the pattern has no word boundary.
_CONTRACTION_PATTERN = re.compile(r"(i|we|he|can|won)['’](re|ll|d|t)", re.IGNORECASE)
_CONTRACTIBLE_PATTERN = re.compile(
    "(i|you|he|she|it|we|they|that|there|here|what|who) (am|is|are|has|have|had|will|would)|"
    "(do|does|did|is|are|was|were|has|have|had|can|could|would|should|will|must) not|"
    r"let us|\S* cannot",
    re.IGNORECASE,
)
_MAGNITUDE_WORDS = ("thousand", "million", "billion", "trillion")
_MAGNITUDES_BY_SUFFIX = {"k": "thousand", "m": "million", "bn": "billion", "b": "billion"}
_CURRENCY_SUBUNITS = {"$": ("cents", "cent"), "€": ("cents", "cent"), "£": ("pence", "p", "penny")}
_MONEY_PATTERN = re.compile(r"([$€£¥₹])(\d[\d,]{0,15}(?:\.\d{1,3})?)(k|m|bn|b)?", re.IGNORECASE)
_NUMBERED_NOUNS = frozenset(
    "act book chapter class level part phase scene section stage type volume war".split()
)
_FRACTIONS = {
    "1/2": ("a half", "one half", "half"),
    "1/4": ("a quarter", "one quarter"),
    "3/4": ("three quarters",),
}
_ABBREVIATION_TABLE = (
    "mr=mister; mrs=missus; ms=miz; dr=doctor|drive; st=saint|street; prof=professor; mt=mount; "
    "gen=general; sgt=sergeant; capt=captain; col=colonel; lt=lieutenant; rev=reverend; "
    "gov=governor; sen=senator; jr=junior; sr=senior; vs=versus; etc=et cetera; "
    "e.g=for example|e g; i.e=that is|i e; approx=approximately; dept=department; ave=avenue"
)
# These are also ordinary words, so they are expanded only if capitalized and followed by a period.
# "Ms" needs no period.
_AMBIGUOUS_ABBREVIATIONS = ("gen", "col", "rev", "sen", "ms", "ave")


@lru_cache(maxsize=200_000)
def _normalize_spelling(word: str) -> str:
    for pattern, replacement in _SPELLING_RULES:
        word = re.sub(pattern, replacement, word)  # type: ignore[call-overload]
    return word


class English(Language):
    """English rules for British and American text."""

    code = "en"
    has_irregular_spelling = True
    fillers = tuple("um uh er erm eh uhm hm hmm mm".split())
    sentence_final_abbreviations = frozenset({"etc", "jr", "sr", "ave", "dept"})
    symbols = {
        "%": ("percent",),
        "&": ("and",),
        "+": ("plus",),
        "=": ("equals",),
        "×": ("times", "by"),
        "§": ("section",),
        "@": ("at",),
        "¢": ("cents", "cent"),
        "<": ("less than", "under"),
        ">": ("more than", "over", "greater than"),
        "±": ("plus or minus",),
        ".": ("point", "dot"),
        "-": ("to", "", "through"),
        "–": ("to", "", "through"),
        "/": ("slash", "", "over"),
    }
    address_symbols = {
        ".": ("dot",),
        "@": ("at",),
        "/": ("slash", "forward slash"),
        ":": ("colon",),
        "-": ("dash", "hyphen", ""),
        "_": ("underscore",),
        "+": ("plus",),
        "#": ("hashtag", "hash"),
        "#1": ("number",),
        "www": ("w w w", "double u double u double u", "dub dub dub"),
        "txt": ("t x t", "text"),
    }
    reporting_verbs = frozenset(
        "added adds agreed announced answered answers asked asks barked begged began bellowed "
        "breathed called calls continued cried cries declared demanded echoed enquired exclaimed "
        "exclaims explained gasped groaned growled hissed inquired insisted interrupted laughed "
        "moaned mumbled murmured muttered objected observed offered ordered pleaded protested "
        "queried remarked repeated replied replies responded retorted roared said say says ask "
        "screamed screams shouted shouts shrieked sighed snapped snarled sobbed stammered suggested "
        "tell tells thought told urged wailed wanted warned whispered whispers wondered wonders "
        "yelled yells".split()
    )
    abbreviations = {
        abbreviation: tuple(forms.split("|"))
        for abbreviation, forms in (entry.split("=") for entry in _ABBREVIATION_TABLE.split("; "))
    }

    def compute_phonetic_key(self, text: str) -> str:
        """Return a key for `text` that is equal for British and American spellings."""
        words = re.split(r"[ —-]", _CONTRACTION_PATTERN.sub(r"\1y\2", text))
        return "".join(
            _normalize_spelling(Language.compute_phonetic_key(self, word)) for word in words
        )

    def is_contractible(self, previous_word: str, word: str) -> bool:
        """Return whether `previous_word` and `word` are a pair such as "it is" or "do not"."""
        return bool(_CONTRACTIBLE_PATTERN.fullmatch(f"{previous_word} {word}"))

    def is_roman_numeral_context(self, previous_word: str) -> bool:
        """Return whether `previous_word` is capitalized, as in Henry VIII."""
        return previous_word.istitle()

    def verbalize_nonstandard_word(
        self, bare_word: str, has_period: bool, previous_word: str, next_word: str
    ) -> Verbalization | None:
        """Extend the base rules for `bare_word` with money, suffixed numbers and abbreviations."""
        parts = self._verbalize_money(
            bare_word, previous_word, next_word
        ) or self._verbalize_special_number(bare_word, previous_word)
        if parts:
            return Verbalization(tuple(parts), is_literal=False)
        if (forms := self.abbreviations.get(bare_word.lower())) and not self.ends_with_digit(
            previous_word
        ):
            if (
                bare_word.lower() in _AMBIGUOUS_ABBREVIATIONS
                and not (has_period and bare_word.istitle())
                and bare_word != "Ms"
            ):
                return None
            if not next_word[:1].isupper():  # "Main St." versus "St. John"
                forms = forms[::-1] if bare_word.lower() in ("st", "dr") else forms
            forms = tuple(form.capitalize() for form in forms) if bare_word.istitle() else forms
            return Verbalization((forms,), is_literal=False)
        if bare_word in ("V", "X") and previous_word.istitle():
            forms = (
                *self.verbalize_roman_numeral(parse_roman_numeral(bare_word) or 0, previous_word),
                {"V": "vee", "X": "ex"}[bare_word],
            )
            return Verbalization((forms,), is_literal=False, is_ambiguous=True)
        if bare_word == "No" and has_period and next_word[:1].isdigit():
            return Verbalization((("number",),), is_literal=False)
        return super().verbalize_nonstandard_word(bare_word, has_period, previous_word, next_word)

    def _verbalize_money(
        self, bare_word: str, previous_word: str, next_word: str
    ) -> list[Alternatives]:
        """Verbalize `bare_word` as money, with the currency after the number and magnitude."""
        if bare_word.lower() in _MAGNITUDE_WORDS and (
            match := _MONEY_PATTERN.fullmatch(previous_word.lstrip('("“'))
        ):
            return [(bare_word,), self.verbalize_unit_or_symbol(match[1])]
        if not (match := _MONEY_PATTERN.fullmatch(bare_word)):
            return []
        currency_symbol, number, magnitude_suffix = match.groups()
        number_parts = self.verbalize_number(number, False, "")
        if magnitude_suffix:
            return [
                *number_parts,
                (_MAGNITUDES_BY_SUFFIX[magnitude_suffix.lower()],),
                self.verbalize_unit_or_symbol(currency_symbol),
            ]
        if strip_punctuation(next_word).lower() in _MAGNITUDE_WORDS:
            return number_parts
        integer_part, _, cent_digits = remove_group_separators(number, ",").partition(".")
        integer_parts = self.verbalize_number(integer_part, False, "")
        if len(cent_digits) != 2 or currency_symbol not in _CURRENCY_SUBUNITS:
            return [*number_parts, self.verbalize_unit_or_symbol(currency_symbol, number)]
        if not int(cent_digits):
            return [*integer_parts, self.verbalize_unit_or_symbol(currency_symbol, integer_part)]
        cents_form, subunit_forms = (
            self.spell_number(str(int(cent_digits)))[0],
            _CURRENCY_SUBUNITS[currency_symbol],
        )
        if integer_part == "0":
            return [(cents_form,), subunit_forms]
        currency_form, cents_phrase = (
            self.verbalize_unit_or_symbol(currency_symbol, integer_part)[0],
            f"{cents_form} {subunit_forms[0]}",
        )
        return [
            *integer_parts,
            (
                f"{currency_form} and {cents_phrase}",
                f"{currency_form} {cents_phrase}",
                f"{currency_form} {cents_form}",
                cents_form,
            ),
        ]

    def _verbalize_special_number(self, bare_word: str, previous_word: str) -> list[Alternatives]:
        if match := re.fullmatch(r"(\d{1,9})(st|nd|rd|th)", bare_word):
            return [self._add_british_variants(self.spell_number(match[1], cldr.ORDINAL))]
        if match := re.fullmatch(r"(\d{1,3}0)['’]?s", bare_word):
            singular_forms = self.spell_number(
                match[1], cldr.YEAR if len(match[1]) == 4 else cldr.CARDINAL
            )
            return [tuple(re.sub("y$", "ie", form) + "s" for form in singular_forms)]
        if match := re.fullmatch(r"(\d\d?(?:[:.]\d\d)?)([ap])\.?m", bare_word, re.IGNORECASE):
            return [
                *self.verbalize_number(match[1].replace(".", ":"), False, ""),
                (f"{match[2]} m",),
            ]
        if bare_word.replace("⁄", "/") in _FRACTIONS:
            return [_FRACTIONS[bare_word.replace("⁄", "/")]]
        if (value := parse_roman_numeral(bare_word)) and previous_word.lower() in _NUMBERED_NOUNS:
            # In "the part I like", "I" is the pronoun.
            return (
                [self.spell_number(str(value))]
                if bare_word != "I" or previous_word.istitle()
                else []
            )
        return []

    def verbalize_roman_numeral(self, value: int, previous_word: str) -> Alternatives:
        """Return the forms of `value`; the ordinal gets "the" unless `previous_word` is "the"."""
        ordinal = self.spell_number(str(value), cldr.ORDINAL)[0]
        return (
            ordinal if previous_word.lower() == "the" else f"the {ordinal}",
            *self.spell_number(str(value)),
        )

    def _add_british_variants(self, forms: Alternatives) -> Alternatives:
        british_forms = [
            re.sub(r"(hundred|thousand) (?!.*(hundred|thousand))", r"\1 and ", form)
            for form in forms
        ]
        all_forms = [*forms, *british_forms]
        return deduplicate_forms(
            [
                *all_forms,
                *(re.sub(r"^one (?=hundred|thousand|million)", "a ", form) for form in all_forms),
            ]
        )

    def verbalize_integer(self, digits: str, allow_ordinal: bool) -> Alternatives:
        """Extend the base forms of `digits` with years, days of the month and "oh" for zero."""
        forms = super().verbalize_integer(digits, allow_ordinal)
        if len(digits) == 4 and digits[0] != "0":
            year_forms = self.spell_number(digits, cldr.YEAR)
            forms = (*year_forms, *forms) if "1500" <= digits < "2100" else (*forms, *year_forms)
        if len(digits) < 3 and 0 < int(digits) < 32:  # as the day of a month
            forms += self.spell_number(digits, cldr.ORDINAL)
        if "0" in digits and (len(digits) > 2 or digits[0] == "0"):
            forms += (self.spell_digits(digits)[0].replace("zero", "oh"),)
        return self._add_british_variants(forms)

    def verbalize_number(
        self, number: str, allow_ordinal: bool, previous_word: str
    ) -> list[Alternatives]:
        """Extend the base forms of `number` with times that have a period, such as 10.30."""
        parts = super().verbalize_number(number, allow_ordinal, previous_word)
        if "," in number and (digits := remove_group_separators(number, ",")).isdecimal():
            return [
                deduplicate_forms([*self.spell_number(digits), *parts[0]])
            ]  # a year has no group separator
        if match := re.fullmatch(r"(\d\d?)\.([0-5]\d)", number):  # British time notation
            hour_forms, minute_forms = self.verbalize_time(match[1], match[2])
            return [
                deduplicate_forms(
                    [
                        *parts[0],
                        *(
                            f"{hour_forms[0]} {minute_form}"
                            for minute_form in minute_forms
                            if minute_form
                        ),
                    ]
                )
            ]
        return parts

    def verbalize_decimal(self, integer_part: str, fraction: str) -> list[Alternatives]:
        """Return the forms of `integer_part`.`fraction`, with `fraction` spelled digit by digit."""
        spelled_fraction = self.spell_digits(fraction)[0]
        integer_forms = (
            (*self.spell_number(integer_part), "nought", "")
            if integer_part == "0"
            else self._add_british_variants(self.spell_number(integer_part))
        )
        fraction_forms = deduplicate_forms(
            [spelled_fraction, spelled_fraction.replace("zero", "oh")]
        )
        forms = [
            f"{integer_form} point {fraction_form}".strip()
            for integer_form in integer_forms
            for fraction_form in fraction_forms
        ]
        return [(*forms, f"{integer_forms[0]} and a half") if fraction == "5" else tuple(forms)]

    def verbalize_time(self, hour: str, minute: str) -> list[Alternatives]:
        """Return the spoken forms of `hour` and of `minute`, as two parts."""
        minute_form = self.spell_number(str(int(minute)))[0]
        minute_forms = {0: ("o'clock", "", "hundred")}.get(
            int(minute), (f"oh {minute_form}" if minute[0] == "0" else minute_form,)
        )
        return [self.spell_number(str(int(hour))), minute_forms]
