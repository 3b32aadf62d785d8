"""Numerals, units and currency names from Unicode CLDR.

Lookups return all known forms, default form first, or an empty tuple if CLDR has none.
"""

import re
from decimal import Decimal
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError, numbers, units
from rapidfuzz import fuzz
from unicode_rbnf import FormatPurpose, RbnfEngine

from builders.text.words import Alternatives, deduplicate_forms, is_verbalized

CARDINAL, ORDINAL, YEAR = FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR
UNITS = {
    "%": "percent", "‰": "permille", "°": "degree", "°C": "celsius", "°F": "fahrenheit",
    "km": "kilometer", "m": "meter", "cm": "centimeter", "mm": "millimeter", "mi": "mile",
    "ft": "foot", "km/h": "kilometer-per-hour", "mph": "mile-per-hour", "kg": "kilogram",
    "g": "gram", "mg": "milligram", "lb": "pound", "lbs": "pound", "oz": "ounce", "l": "liter",
    "ml": "milliliter", "ha": "hectare", "m2": "square-meter", "km2": "square-kilometer",
    "m3": "cubic-meter", "h": "hour", "min": "minute", "ms": "millisecond", "Hz": "hertz",
    "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz", "kW": "kilowatt",
    "MW": "megawatt", "kWh": "kilowatt-hour", "kB": "kilobyte", "MB": "megabyte",
    "GB": "gigabyte", "TB": "terabyte", "км": "kilometer", "м": "meter", "см": "centimeter",
    "мм": "millimeter", "кг": "kilogram",
}  # fmt: skip
# CLDR names include the country, which speakers omit. Each value is the ISO 4217 code, and
# keywords that identify the currency noun in the name by fuzzy matching.
CURRENCIES = {
    "$": ("USD", "dollar доллар δολάριο دلار"),
    "€": ("EUR", "euro евро ευρώ یورو"),
    "£": ("GBP", "pound pfund pond livre libra libier funt sterlina svarai фунт λίρα پوند"),
    "¥": ("JPY", "yen jen иена"),
    "₹": ("INR", "rupee rupia рупия रुपए"),
    "₽": ("RUB", "ruble рубль"),
    "₴": ("UAH", "hryvnia гривня"),
}
CURRENCIES |= {code: (code, keywords) for code, keywords in CURRENCIES.values()}
PLURAL_SAMPLE_QUANTITIES = (5, 2, 1, 1.5)  # together these cover every plural category


@cache
def _find_locale(language_code: str) -> Locale | None:
    try:
        return Locale(language_code)
    except UnknownLocaleError:
        return None


@cache
def _find_rbnf_engine(language_code: str) -> RbnfEngine | None:
    language_code = {"nb": "no", "tl": "fil"}.get(language_code, language_code)
    return (
        RbnfEngine.for_language(language_code)
        if language_code in RbnfEngine.get_supported_languages()
        else None
    )


@cache
def get_decimal_separator(language_code: str) -> str:
    """Return the decimal separator of `language_code`, or a period for an unknown locale."""
    return numbers.get_decimal_symbol(locale) if (locale := _find_locale(language_code)) else "."


@lru_cache(maxsize=50_000)
def spell_number(
    language_code: str, number: str, purpose: FormatPurpose = CARDINAL
) -> Alternatives:
    """Return the spoken forms of `number` in `language_code`.

    `number` is in ASCII digits, with a period before any fraction. `purpose` selects the cardinal,
    ordinal or year forms.
    """
    if not (engine := _find_rbnf_engine(language_code)):
        return ()
    try:
        format_result = engine.format_number(
            Decimal(number) if "." in number else int(number), purpose
        )
    except Exception:  # missing rules raise many exception types, with no common base class
        return ()
    forms = (
        " ".join(text.replace(",", "").split())
        for text in (format_result.text, *format_result.text_by_ruleset.values())
    )
    return deduplicate_forms(form for form in forms if form and is_verbalized(form))


def get_minus_forms(language_code: str) -> Alternatives:
    """Return the spoken forms of a minus sign in `language_code`."""
    negative_forms, positive_forms = (
        spell_number(language_code, "-5")[:1],
        spell_number(language_code, "5")[:1],
    )
    words = (
        negative_form.removesuffix(positive_form).strip()
        for negative_form in negative_forms
        for positive_form in positive_forms
        if negative_form.endswith(positive_form)
    )
    return tuple(filter(None, words))


@lru_cache(maxsize=5000)
def get_unit_names(language_code: str, unit: str, quantity: float) -> Alternatives:
    """Return the names of `unit` in `language_code`, with the form for `quantity` first."""
    if not (locale := _find_locale(language_code)):
        return ()
    texts = (
        units.format_unit(sample_quantity, UNITS[unit], "long", locale=locale)
        for sample_quantity in (quantity, *PLURAL_SAMPLE_QUANTITIES)
    )
    names = (re.sub(r"^[\d\s.,]+", "", text) for text in texts)
    # Babel returns the symbol itself if the locale has no name for the unit.
    return deduplicate_forms(
        name for name in names if is_verbalized(name) and name != unit and name[0].isalpha()
    )


@lru_cache(maxsize=5000)
def get_currency_names(language_code: str, symbol: str, quantity: float) -> Alternatives:
    """Return the names of `symbol` in `language_code`, with the form for `quantity` first."""
    if not (locale := _find_locale(language_code)):
        return ()
    currency_code, keywords = CURRENCIES[symbol]

    def compute_keyword_similarity(word: str) -> float:
        return max(fuzz.ratio(word.lower(), keyword) for keyword in keywords.split())

    names = [
        numbers.get_currency_name(currency_code, sample_quantity, locale)
        for sample_quantity in (quantity, *PLURAL_SAMPLE_QUANTITIES)
    ]
    nouns = [max(re.split(r"[\s-]", name), key=compute_keyword_similarity) for name in names]
    return deduplicate_forms(name for name in (*nouns, *names) if name != currency_code)
