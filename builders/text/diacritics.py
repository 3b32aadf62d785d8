"""Removes the marks that a writer may add or omit without changing the word."""

import unicodedata
from functools import lru_cache

import regex

# Matched in NFD: Cyrillic stress, Hebrew and Arabic vowel marks, tatweel, the dot that lowering a
# Turkish İ leaves, and stress signs.
_UNIVERSAL_MARKS = (
    r"(?<=[аеиоуыэюяіїєъАЕИОУЫЭЮЯІЇЄЪрР]\u0308?)[\u0300\u0301\u030f\u0311]"
    r"|(?=\p{M})[\u0591-\u05c7\u064b-\u0652\u0656-\u065f\u0670]|\u0640|(?<=i)\u0307|[ˈˌ]"
)
_ACCENTS_ON_VOWELS = r"(?<=(?i:[aeiouyr])\p{M}?)[\u0300-\u0304\u030f\u0311]"
_MARKS_BY_LANGUAGE = {
    "ru": r"(?<=[еЕ])\u0308",  # ё is usually written е
    "en": r"(?<=\p{Latin})\p{M}",  # café, naïve, blessèd
    "lt": r"[\u0300\u0301\u0303]",
    "el": r"(?<=\p{Greek}\p{M}?)[\u0313\u0314\u0345]",  # breathings and iota subscript
    **dict.fromkeys(("bs", "hr", "sl", "sr"), _ACCENTS_ON_VOWELS),
}
_PATTERNS_BY_LANGUAGE = {
    code: regex.compile(f"{_UNIVERSAL_MARKS}|{marks}") for code, marks in _MARKS_BY_LANGUAGE.items()
}
_UNIVERSAL_PATTERN = regex.compile(_UNIVERSAL_MARKS)
# Code points that are typed in place of one another: Romanian cedillas, Ukrainian apostrophes.
_VARIANT_TABLES_BY_LANGUAGE = {
    "ro": str.maketrans("şţŞŢ", "șțȘȚ"),
    **dict.fromkeys(("be", "uk"), str.maketrans("ʼ", "'")),
}


@lru_cache(maxsize=50_000)
def strip_optional_marks(text: str, language_code: str) -> str:
    """Return `text` in NFC, without the marks that are optional in `language_code`."""
    text = text.translate(_VARIANT_TABLES_BY_LANGUAGE.get(language_code, {}))
    pattern = _PATTERNS_BY_LANGUAGE.get(language_code, _UNIVERSAL_PATTERN)
    return unicodedata.normalize("NFC", pattern.sub("", unicodedata.normalize("NFD", text)))
