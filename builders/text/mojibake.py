"""Detects mojibake: text decoded with the wrong legacy encoding, without a decoding error."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import regex

from builders.text.frequency import RARE_ZIPF, get_zipf_frequency
from builders.text.language_id import has_foreign_letters
from builders.text.languages.base import Language

# Limits on the fractions of non-ASCII words that are malformed or have foreign letters. They are
# non-zero because correctly decoded text also has OCR errors and foreign names.
MAX_MALFORMED_FRACTION, MAX_FOREIGN_FRACTION = 0.005, 0.05

_WORD_PATTERN = regex.compile(r"(?:[A-Za-z]|[^\x00-\x7f\p{Z}\p{Pd}…·•])+")
_LETTER_RUN_PATTERN = regex.compile(r"[\p{L}\p{M}]+")
_CASED_LETTER, _ACCENTED_CAPITAL = r"[\p{Ll}\p{Lu}]", r"[\p{Lu}--A-Z]"
_MALFORMED_PATTERN = regex.compile(
    "|".join(
        [
            r"[\x80-\x9f\p{Co}\p{Cs}\ufffd]",  # a control, private or undecodable character
            # A symbol instead of a letter: c½ur, ¶wiat, s±
            rf"{_CASED_LETTER}[[\p{{S}}\p{{No}}§¶‰†‡¡¿ˆˇ‚„]--[´²×°]]+{_CASED_LETTER}",
            r"[©®±¶¤¦¨¯¸˘˛˝ˆˇ]\p{Ll}|\p{L}[±¤¦¨¯¸˘˛˝ˆˇ]",
            # A capital instead of a letter or a quote: cafŽ, ItÕs; but not the acronym MěÚ
            rf"(?:^|\p{{Ll}})\p{{Ll}}{_ACCENTED_CAPITAL}|\p{{Ll}}{_ACCENTED_CAPITAL}\p{{Ll}}",
            r"(?!(.)\1\1)[À-ÖØ-öø-ÿ]{4}",  # Cyrillic or Greek as Latin-1: Ïðèâåò
            r"[ÂÃÄÅĂĹâ][^\p{L}\p{M}\p{Quotation_Mark}´\xad]",  # UTF-8 as a code page: Ã©
        ]
    ),
    regex.VERSION1,
)
_NON_LATIN_1_PATTERN = regex.compile(r"[^\x00-\xff]")
_CYRILLIC_WORD_PATTERN = regex.compile(r"\p{Cyrillic}+")
# Text in any Latin-script code page may quote names and words of these languages.
_QUOTED_LANGUAGES = ("cs", "sk", "pl", "hr", "sl", "ro", "hu", "fr")
# Latin-script code pages whose letters appear as other valid letters in cp1252.
_LANGUAGES_BY_CODE_PAGE = {"cp1250": "cs sk pl hr sl hu ro", "cp1254": "tr", "cp1257": "lt lv"}
_LATIN_1_LANGUAGES = ("en", "fr", "de", "es", "pt", "it", "da", "is", "cs", "hu")
# A metadata tag is too short for fraction thresholds, and a false positive only drops the tag.
_MOJIBAKE_TAG_PATTERN = regex.compile(
    "|".join(
        [
            r"(?i:^(?=.*[øìùòèï])(?=.*[áíý]))",  # ř, ě, ů, ň, č or ď of cp1250, with a Czech vowel
            r"\p{L}{3}[¹³¾]",  # a final š, ą, ł or ž
            r"^[À-ÿ]{3}$",  # a short Cyrillic, Greek or Arabic word
        ]
    )
)


def _find_non_ascii_words(text: str) -> list[str]:
    return [word for word in _WORD_PATTERN.findall(text) if not word.isascii()]


def _is_foreign_letter_run(letters: str, language: Language) -> bool:
    """Return whether `letters` are outside the alphabet of `language`, and not a known word."""
    if language.code == "sr" and _CYRILLIC_WORD_PATTERN.fullmatch(letters):
        return False  # the word list of Serbian has only its Latin alphabet
    return (
        bool(_NON_LATIN_1_PATTERN.search(letters))
        and has_foreign_letters(language.normalize_text(letters), language.code)
        and not any(
            get_zipf_frequency(letters, code, 0) for code in (language.code, *_QUOTED_LANGUAGES)
        )
    )


def _is_from_other_code_page(word: str) -> bool:
    """Return whether the cp1252 bytes of `word` spell a known word only in another code page."""
    if len(word) < 3:  # £ is a letter in cp1250, and any single letter is a known word
        return False
    for code_page, language_codes in _LANGUAGES_BY_CODE_PAGE.items():
        with suppress(UnicodeError):
            redecoded_word = word.encode("cp1252").decode(code_page)
            if redecoded_word != word and any(
                get_zipf_frequency(redecoded_word, language_code, 0)
                for language_code in language_codes.split()
            ):
                return all(
                    get_zipf_frequency(word, language_code, 0) < RARE_ZIPF
                    for language_code in _LATIN_1_LANGUAGES
                )
    return False


def find_mojibake_word(text: str, encoding: str, language: Language | None) -> str | None:
    """Return an example of mojibake in `text`, which was decoded from `encoding`, or None.

    The result is the first malformed word if such words exceed `MAX_MALFORMED_FRACTION` of the
    non-ASCII words, else the first foreign word if such words exceed `MAX_FOREIGN_FRACTION`. A
    foreign word has letters outside the alphabet of `language` (unchecked if None) or, for cp1252,
    is a known word only in another code page.
    """
    word_counts = Counter(_find_non_ascii_words(text))

    def is_foreign_word(word: str) -> bool:
        if language and any(
            _is_foreign_letter_run(part, language) for part in _LETTER_RUN_PATTERN.findall(word)
        ):
            return True
        return encoding == "cp1252" and _is_from_other_code_page(word)

    checks: list[tuple[Callable[[str], object], float]] = [
        (_MALFORMED_PATTERN.search, MAX_MALFORMED_FRACTION),
        (is_foreign_word, MAX_FOREIGN_FRACTION),
    ]
    for is_mojibake, max_fraction in checks:
        mojibake_words = list(filter(is_mojibake, word_counts))
        if sum(word_counts[word] for word in mojibake_words) > max_fraction * word_counts.total():
            return mojibake_words[0]
    return None


def is_mojibake_tag(text: str) -> bool:
    """Return whether the metadata tag `text`, decoded as Latin-1, is in another encoding."""
    return any(
        _MALFORMED_PATTERN.search(word)
        or _MOJIBAKE_TAG_PATTERN.search(word)
        or _is_from_other_code_page(word)
        for word in _find_non_ascii_words(text)
    )
