"""Czech numerals in every case and gender. Most parts of a number inflect independently."""

import re
from functools import cache

from builders.text.languages.base import MAX_NUMBER_DIGITS
from builders.text.words import Alternatives, deduplicate_forms


def _split_forms(text: str) -> list[str]:
    return text.split()


_IRREGULAR_CARDINALS = {
    0: "nula nuly nule nulu nulou",
    1: "jedna jeden jedno jednu jedné jednoho jednomu jednom jedním jednou",
    2: "dva dvě dvou dvěma",
    3: "tři tří třech třem třemi",
    4: "čtyři čtyř čtyřech čtyřem čtyřmi",
    9: "devět devíti",
    10: "deset deseti desíti",
}
_REGULAR_CARDINALS = {5: "pět", 6: "šest", 7: "sedm", 8: "osm"} | dict(
    zip(
        (*range(11, 20), *range(20, 100, 10)),
        _split_forms(
            "jedenáct dvanáct třináct čtrnáct patnáct šestnáct sedmnáct osmnáct devatenáct "
            "dvacet třicet čtyřicet padesát šedesát sedmdesát osmdesát devadesát"
        ),
        strict=True,
    )
)
_ORDINALS = dict(
    enumerate(_split_forms("nultý první druhý třetí čtvrtý pátý šestý sedmý osmý devátý desátý"))
) | {
    number: word.replace("cet", "cát") + "ý"
    for number, word in _REGULAR_CARDINALS.items()
    if number > 10
}
_HARD_ADJECTIVE_ENDINGS = _split_forms("ý á é ého ému ém ým ou í ých ými")
_SOFT_ADJECTIVE_ENDINGS = _split_forms("í ího ímu ím ích ími")
_HUNDREDS_ORDINALS = _split_forms(
    "stý dvoustý třístý čtyřstý pětistý šestistý sedmistý osmistý devítistý"
)
_MAGNITUDES = {
    10**9: "miliarda miliardy miliard miliardu miliardě miliardou miliardám miliardách miliardami",
    10**6: "milion miliony milionů milionu milionem milionům milionech",
    1000: "tisíc tisíce tisíci tisíců tisícem tisícům tisících",
}
_OBLIQUE_PLURAL_MAGNITUDES = {
    10**9: "miliard miliardám miliardách miliardami",
    10**6: "milionů milionům milionech miliony",
    1000: "tisíc tisíců tisícům tisících tisíci",
}
_HUNDRED_FORMS = _split_forms("sto sta stu stem stě set stům stech sty")
GENITIVE_MONTHS = _split_forms(
    "ledna února března dubna května června července srpna září října listopadu prosince"
)
YEAR_CONTEXT = "roku"  # replaces the previous word of each year
DECIMAL_POINT_FORMS = ("celá", "celé", "celých", "čárka")


def inflect_adjective(lemma: str) -> list[str]:
    """Return all inflected forms of the adjective `lemma`, which ends in -ý or -í."""
    return [
        lemma[:-1] + ending
        for ending in (_HARD_ADJECTIVE_ENDINGS if lemma.endswith("ý") else _SOFT_ADJECTIVE_ENDINGS)
    ]


def _inflect_cardinal(number: int) -> list[str]:
    """Return the cardinal forms of `number`, which is below 100."""
    if number in _IRREGULAR_CARDINALS:
        return _split_forms(_IRREGULAR_CARDINALS[number])
    if number in _REGULAR_CARDINALS:
        return [_REGULAR_CARDINALS[number], _REGULAR_CARDINALS[number] + "i"]
    tens_forms, ones_digit = _inflect_cardinal(number // 10 * 10), number % 10
    tens_first_forms = [
        f"{tens_form} {ones_form}"
        for tens_form in tens_forms
        for ones_form in _inflect_cardinal(ones_digit)
    ]
    return tens_first_forms + [
        prefix + tens_form
        for prefix in _get_inverted_prefixes(ones_digit)
        for tens_form in tens_forms
    ]


def _get_inverted_prefixes(ones_digit: int) -> list[str]:
    """Return the prefixes for `ones_digit` in ones-first numerals, such as jedenadvacet (21)."""
    return ["jedena", "jedna"] if ones_digit == 1 else [_inflect_cardinal(ones_digit)[0] + "a"]


def _inflect_ordinal(number: int) -> list[str]:
    """Return the ordinal forms of `number`, which is below 100."""
    if number in _ORDINALS:
        return inflect_adjective(_ORDINALS[number]) + (
            inflect_adjective("prvý") if number == 1 else []
        )
    tens_forms, ones_lemma = inflect_adjective(_ORDINALS[number // 10 * 10]), _ORDINALS[number % 10]
    # Each ending agrees in case and gender with _HARD_ADJECTIVE_ENDINGS at the same index.
    soft_endings = _split_forms("í í í ího ímu ím ím í í ích ími")
    ones_forms = (
        inflect_adjective(ones_lemma)
        if ones_lemma.endswith("ý")
        else [ones_lemma[:-1] + ending for ending in soft_endings]
    )
    tens_first_forms = [
        f"{tens_form} {ones_form}"
        for tens_form, ones_form in zip(tens_forms, ones_forms, strict=True)
    ]
    return tens_first_forms + [
        prefix + tens_form
        for prefix in _get_inverted_prefixes(number % 10)
        for tens_form in tens_forms
    ]


@cache
def _list_ordinal_forms() -> frozenset[str]:
    forms = {form for number in range(100) for form in _inflect_ordinal(number)}
    return frozenset(forms.union(*map(inflect_adjective, _HUNDREDS_ORDINALS)))


def is_ordinal_form(form: str) -> bool:
    """Return whether `form` is an ordinal below 100, or one of whole hundreds."""
    return form in _list_ordinal_forms()


def _inflect_hundreds(multiplier: int) -> list[str]:
    if multiplier == 1:
        return [*_HUNDRED_FORMS[:4], "jedno sto"]
    if multiplier == 2:
        return ["dvě stě", "dvou set", "dvěma stům", "dvou stech", "dvěma sty"]
    if multiplier in (3, 4):
        nominative, genitive, locative, dative, instrumental = _inflect_cardinal(multiplier)
        return [
            *(f"{nominative} sta", f"{genitive} set", f"{locative} set"),
            *(f"{dative} stům", f"{locative} stech", f"{instrumental} sty"),
        ]
    nominative, oblique = _inflect_cardinal(multiplier)[:2]
    return [f"{nominative} set", *(f"{oblique} {noun}" for noun in _HUNDRED_FORMS[5:])]


def _verbalize_magnitude(multiplier: int, magnitude: int) -> list[Alternatives]:
    nouns = _split_forms(_MAGNITUDES[magnitude])
    if multiplier == 1:
        one_forms = [form for form in _inflect_cardinal(1) if magnitude == 10**9 or form != "jedna"]
        return [("", *one_forms), tuple(nouns)]
    default_noun = nouns[1] if multiplier <= 4 else nouns[2 if magnitude > 1000 else 0]
    multiplier_parts = (
        [("dvě", *_inflect_cardinal(2))]
        if (multiplier, magnitude) == (2, 10**9)
        else verbalize_integer(multiplier)
    )
    if multiplier > 20:
        return [*multiplier_parts, deduplicate_forms([default_noun, *nouns])]
    # One part, because a multiplier in the nominative admits only one form of the noun.
    return [
        deduplicate_forms(
            f"{form} {noun}"
            for form in multiplier_parts[0]
            for noun in (
                [default_noun]
                if form in (multiplier_parts[0][0], "dva", "dvě")
                else _split_forms(_OBLIQUE_PLURAL_MAGNITUDES[magnitude])
            )
        )
    ]


@cache
def verbalize_integer(number: int, allow_ordinal: bool = False) -> list[Alternatives]:
    """Return the verbalization parts of `number`, with ordinal forms if `allow_ordinal`.

    Cardinal forms are always included: a period can denote an ordinal or end the sentence.
    """
    if number < 100:
        ordinals = _inflect_ordinal(number) if allow_ordinal else []
        return [deduplicate_forms([*ordinals, *_inflect_cardinal(number)])]
    if number < 1000:
        magnitude, leading_parts = 100, [tuple(_inflect_hundreds(number // 100))]
        if allow_ordinal:
            leading_parts = [
                (*leading_parts[0], *inflect_adjective(_HUNDREDS_ORDINALS[number // 100 - 1]))
            ]
    elif 1100 <= number < 2000:
        thousand_forms = ("tisíc", "jeden tisíc", "tisíce", "tisíci")
        thousands_first_forms = [
            f"{thousand_form} {hundreds_form}"
            for thousand_form in thousand_forms
            for hundreds_form in _inflect_hundreds(number // 100 - 10)
        ]
        magnitude, leading_parts = (
            100,
            [(*_inflect_hundreds(number // 100), *thousands_first_forms)],
        )
    else:
        magnitude = next(magnitude for magnitude in _MAGNITUDES if magnitude <= number)
        leading_parts = _verbalize_magnitude(number // magnitude, magnitude)
        if allow_ordinal and number == magnitude:
            leading_parts[-1] += tuple(
                inflect_adjective({1000: "tisící", 10**6: "miliontý"}.get(magnitude, "miliardtý"))
            )
    return leading_parts + (
        verbalize_integer(number % magnitude, allow_ordinal) if number % magnitude else []
    )


def verbalize_year(year: int) -> list[Alternatives]:
    """Return the verbalization parts of `year`, from 1000 to 2099. A year is never inflected."""
    century, remainder = divmod(year, 100)
    century_forms = {10: ("tisíc",), 20: ("dva tisíce", "dvě tisíce")}.get(century) or (
        _inflect_hundreds(century)[0],
        f"tisíc {_inflect_hundreds(century - 10)[0]}",
        f"jeden tisíc {_inflect_hundreds(century - 10)[0]}",
    )
    if not remainder:
        return [century_forms]
    forms = _inflect_cardinal(remainder)
    tens_form = _inflect_cardinal(remainder // 10 * 10)[0]
    ones_first_forms = [form for form in forms if remainder > 20 and form.endswith(tens_form)]
    return [century_forms, deduplicate_forms([forms[0], *ones_first_forms])]


def _verbalize_digits(digits: str, allow_ordinal: bool = False) -> list[Alternatives]:
    if len(digits) > MAX_NUMBER_DIGITS:
        return [(_inflect_cardinal(int(digit))[0],) for digit in digits]
    leading_zero_count = len(digits) - len(str(int(digits)))
    return [("nula", "")] * leading_zero_count + verbalize_integer(int(digits), allow_ordinal)


def _verbalize_month(month: int) -> Alternatives:
    return (GENITIVE_MONTHS[month - 1], *verbalize_integer(month, True)[0])


def _verbalize_decimal(integer_part: str, fraction: str) -> list[Alternatives]:
    if fraction == "5":
        point_five_forms = [
            f"{point_form} pět{denominator}"
            for denominator in ("", " desetin")
            for point_form in DECIMAL_POINT_FORMS
        ]
        return [*_verbalize_digits(integer_part), (*point_five_forms, "a půl")]
    stem = {1: "desetin", 2: "setin", 3: "tisícin"}.get(len(fraction))
    denominator_forms = ("", stem, f"{stem}y", f"{stem}a") if stem else ("",)
    leading_zeros = [("nula",)] * (len(fraction) - len(str(int(fraction))))
    return [
        *_verbalize_digits(integer_part),
        DECIMAL_POINT_FORMS,
        *leading_zeros,
        *_verbalize_digits(str(int(fraction))),
        denominator_forms,
    ]


def verbalize_number(text: str, allow_ordinal: bool, previous_word: str) -> list[Alternatives]:
    """Return the verbalization parts of `text`, such as 1 000, 3,5, 14.30 or 27.10.2015.

    `allow_ordinal` is true if a period follows `text`. If `previous_word` is a day, `text` can be a
    month. If it is `YEAR_CONTEXT`, a number from 1000 to 2099 is a year.
    """
    if text.isdecimal():
        if previous_word == YEAR_CONTEXT and len(text) == 4 and "1000" <= text < "2100":
            return verbalize_year(int(text))
        if (
            allow_ordinal
            and len(text) <= 2
            and 1 <= int(text) <= 12
            and re.fullmatch(r"\d\d?\.", previous_word)
        ):
            return [_verbalize_month(int(text))]
        return _verbalize_digits(text, allow_ordinal)
    if re.fullmatch(r"\d{1,3}([ .])\d{3}(\1\d{3})*", text):
        return _verbalize_digits(re.sub(r"\D", "", text), allow_ordinal)
    if match := re.fullmatch(r"(\d[\d ]*),(\d{1,12})", text):
        return _verbalize_decimal(match[1].replace(" ", ""), match[2])
    if match := re.fullmatch(r"(\d\d?)\.(0?[1-9]|1[0-2])\.(\d{4})", text):
        return [
            *verbalize_integer(int(match[1]), True),
            _verbalize_month(int(match[2])),
            *verbalize_number(match[3], False, YEAR_CONTEXT),
        ]
    if match := re.fullmatch(r"([01]?\d|2[0-4])[.:]([0-5]\d)", text):
        hour_parts, hour_nouns = (
            verbalize_integer(int(match[1]), allow_ordinal),
            ("", "hodin", "hodiny"),
        )
        if match[2] == "00":
            return [*hour_parts, (*hour_nouns, "nula nula")]
        return [
            *hour_parts,
            hour_nouns,
            *_verbalize_digits(match[2], allow_ordinal),
            ("", "minut", "minuty"),
        ]
    parts: list[Alternatives] = []
    for digits, separator in re.findall(r"(\d+)(\D?)", text):
        parts += _verbalize_digits(digits, separator == "." or (allow_ordinal and not separator))
        parts += {".": [("", "tečka")], ":": [("ku", "")]}.get(separator, [])
    return parts


def create_numeral_table() -> dict[str, str]:
    """Return the value of each one-word numeral, with tens before ones: "20 1 " for 21."""
    values: dict[str, str] = {}
    for number in range(100):
        value = f"{number} " if number in _ORDINALS else f"{number // 10 * 10} {number % 10} "
        values |= {form: value for form in verbalize_integer(number, True)[0] if " " not in form}
    for multiplier, word in enumerate(_HUNDREDS_ORDINALS, 1):
        values |= dict.fromkeys(
            inflect_adjective(word), f"{multiplier} 100 " if multiplier > 1 else "100 "
        )
    for magnitude, nouns in _MAGNITUDES.items():
        values |= dict.fromkeys(_split_forms(nouns), f"{magnitude} ")
    return values | dict.fromkeys(_HUNDRED_FORMS, "100 ")
