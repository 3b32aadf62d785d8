"""A Persian lexicon with inflection, indexed by pronunciation.

It has the word counts and verb conjugations of `shekar`, and the Persian list of `wordfreq`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

import wordfreq

from builders.text.languages.base import Spelling
from builders.text.languages.persian_sounds import (
    NON_JOINING_LETTERS,
    TANWIN,
    ZWNJ,
    compute_sound_key,
    generate_careful_keys,
    generate_sound_keys,
)

# The lists have every word above a Zipf frequency of 3, so a form that they lack is rarer.
UNLISTED_FORM_ZIPF = 2.7
# The counts come from web text, in which a short string of letters is often a typo or a fragment.
MIN_WORD_ZIPF, MIN_SHORT_WORD_ZIPF, MAX_SHORT_WORD_LETTERS = 2.2, 3.2, 4
# A shorter or rarer stem plus an affix is more often a misspelling than a word.
MIN_STEM_LETTERS, MIN_STEM_ZIPF = 3, 3.3
MAX_SUFFIX_LETTERS = 7
MIN_FREQUENT_WORD_ZIPF = 3.7
_LONG_INITIAL_VOWELS = ("آ", "عا")
MIN_RESTORED_WORD_LETTERS = 4  # a shorter non-word is similar to too many words
MIN_PAIRED_WORD_ZIPF, WORD_PAIR_PENALTY = 4.0, 2.0
_PREPOSITIONS = ("در", "از", "بر")
MAX_VARIANT_ZIPF_GAP = 1.0  # a rarer variant, such as ارامش for آرامش, is a misspelling
_HAMZA_TABLE = str.maketrans("آأئؤ", "اایو", "ء")
_PREFIXES = ("بی", "نا")
_POSSESSIVES = ("م", "ت", "ش", "مان", "تان", "شان", "مون", "تون", "شون")
_PLURALS = ("ها", "های", "هایی", *(f"های{possessive}" for possessive in _POSSESSIVES))
_DETACHED_SUFFIXES = (*_PLURALS, "تر", "تری", "ترین")  # follow a half-space
_SUFFIXES_AFTER_CONSONANT = ("ی", "ان", "انی", "یم", "ید", "ند", "یست", *_POSSESSIVES)
_SUFFIXES_AFTER_VOWEL = ("ی", "یی", "یان", "ست", *(f"ی{suffix}" for suffix in _POSSESSIVES))
_SUFFIXES_AFTER_YEH = ("ان", "ست", "م", "ت", "ش")
_CLITICS_AFTER_HALF_SPACE = ("ای", "ام", "ات", "اش", "ایم", "اید", "اند", *_POSSESSIVES[3:])
_WORD_PATTERN = re.compile(f"[ءآأؤئابپت-غفقلمنهوپچژکگی{ZWNJ}]+")


def _remove_marks(word: str) -> str:
    return re.sub(f"[{ZWNJ}{TANWIN}\u0654]", "", word.replace("ۀ", "ه"))


def _normalize_letters(word: str) -> str:
    return _remove_marks(word).translate(_HAMZA_TABLE)


def _join_with_half_space(first_part: str, second_part: str) -> str:
    return first_part + ("" if first_part[-1] in NON_JOINING_LETTERS else ZWNJ) + second_part


def _inflect(stem: str) -> Iterator[str]:
    """Yield `stem` with each plural, comparative, possessive, copular or indefinite suffix."""
    yield from (_join_with_half_space(stem, suffix) for suffix in _DETACHED_SUFFIXES)
    if stem[-1] in "هی":
        yield from (stem + ZWNJ + suffix for suffix in _CLITICS_AFTER_HALF_SPACE)
    if stem[-1] in "او":
        yield from (stem + suffix for suffix in _SUFFIXES_AFTER_VOWEL)
    elif stem[-1] == "ی":
        yield from (stem + suffix for suffix in _SUFFIXES_AFTER_YEH)
    elif stem[-1] == "ه" and stem[-2] not in "او":  # the heh is a vowel
        yield from (f"{stem}{ZWNJ}ی", f"{stem[:-1]}گان")
    else:
        yield from (stem + suffix for suffix in _SUFFIXES_AFTER_CONSONANT)


@cache
def _load_frequencies() -> dict[str, float]:
    """Return the Zipf frequency of each listed word and each conjugated verb."""
    from shekar import data
    from shekar.morphology.conjugator import get_conjugated_verbs

    total_count = sum(data.vocab.values())
    frequencies = {
        word: math.log10(1e9 * count / total_count) for word, count in data.vocab.items() if count
    }
    for word, probability in wordfreq.get_frequency_dict("fa").items():
        frequencies[word] = max(frequencies.get(word, 0), math.log10(1e9 * probability))
    for form in get_conjugated_verbs():
        if len(form) > MAX_SHORT_WORD_LETTERS:
            frequencies[form] = max(frequencies.get(form, 0), UNLISTED_FORM_ZIPF)
    return {
        word: zipf
        for word, zipf in frequencies.items()
        if _WORD_PATTERN.fullmatch(word)
        and zipf >= (MIN_WORD_ZIPF if len(word) > MAX_SHORT_WORD_LETTERS else MIN_SHORT_WORD_ZIPF)
    }


@cache
def _load_verb_forms() -> frozenset[str]:
    from shekar.morphology.conjugator import get_conjugated_verbs

    return frozenset(map(_normalize_letters, ["است", *get_conjugated_verbs()]))


def is_verb_form(word: str) -> bool:
    """Return whether `word` can be a conjugated verb, ignoring half-spaces, hamza and madda."""
    return _normalize_letters(word) in _load_verb_forms()


@cache
def _load_sound_index() -> dict[str, list[str]]:
    """Return the listed words by each of their sound keys."""
    words_by_key = defaultdict(list)
    for word in _load_frequencies():
        for key in generate_sound_keys(word):
            words_by_key[key].append(word)
    return dict(words_by_key)


def _find_listed_words(key: str) -> Iterator[tuple[str, float]]:
    return ((word, _load_frequencies()[word]) for word in _load_sound_index().get(key, ()))


def _find_stems(key: str) -> Iterator[str]:
    return (
        stem
        for stem, zipf in _find_listed_words(key)
        if len(stem) >= MIN_STEM_LETTERS and zipf >= MIN_STEM_ZIPF
    )


def _generate_derived_words(key: str) -> Iterator[str]:
    """Yield the words with the sound `key` that consist of a listed stem and one affix."""
    for stem_length in range(max(2, len(key) - MAX_SUFFIX_LETTERS), len(key)):
        for stem in (*_find_stems(key[:stem_length]), *_find_stems(f"{key[:stem_length]}ه")):
            yield from (form for form in _inflect(stem) if key in generate_sound_keys(form))
    for prefix in filter(key.startswith, _PREFIXES):
        for stem in _find_stems(compute_sound_key(key.removeprefix(prefix))):
            yield _join_with_half_space(prefix, stem)


def _find_adverbs(key: str) -> Iterator[tuple[str, float]]:
    """Yield the adverbs whose tanwin is the final nun of `key`. The lists omit the tanwin.

    Such an adverb is a listed word plus an alef, and has only letters of the Arabic alphabet.
    """
    if key.endswith("ن") and not set(key) & set("پچژگ"):
        stems = set(_find_stems(key[:-1]))
        for word, zipf in _find_listed_words(f"{key[:-1]}ا"):
            if word.removesuffix("ا") in stems:
                yield word + TANWIN, zipf


def _find_homophones(key: str) -> dict[str, float]:
    return (
        dict.fromkeys(_generate_derived_words(key), UNLISTED_FORM_ZIPF)
        | dict(_find_listed_words(key))
        | dict(_find_adverbs(key))
    )


def _find_word_pairs(key: str) -> Iterator[tuple[str, float]]:
    """Yield the phrases with the sound `key` that are a frequent word and an adposition."""
    templates = [
        (f"{preposition} {{}}", key.removeprefix(preposition))
        for preposition in filter(key.startswith, _PREPOSITIONS)
    ]
    if key.endswith("را"):
        templates += [("{} را", key[:-2] + ending) for ending in ("", "ه")]
    for template, word_key in templates:
        for word, zipf in _find_listed_words(word_key):
            if zipf >= MIN_PAIRED_WORD_ZIPF:
                yield template.format(word), zipf - WORD_PAIR_PENALTY


def _is_exact_homophone(word: str, text: str) -> bool:
    """Return whether `word` and `text` have one sound key and one initial vowel length."""
    return compute_sound_key(word) == compute_sound_key(text) and (
        word.startswith(_LONG_INITIAL_VOWELS) == text.startswith(_LONG_INITIAL_VOWELS)
    )


def _find_candidates(word: str) -> dict[str, float]:
    """Return the homophones of `word` or, without any, the words and phrases of similar sound."""
    key = compute_sound_key(word)
    frequencies = _find_homophones(key)
    own_frequencies = {
        text: zipf for text, zipf in frequencies.items() if _has_same_letters(word, text)
    }
    # A frequent word is not a loose spelling of another: متحد and متعهد, or عمل and عامل.
    if max(own_frequencies.values(), default=0) >= MIN_FREQUENT_WORD_ZIPF:
        return own_frequencies | {
            text: zipf for text, zipf in frequencies.items() if _is_exact_homophone(word, text)
        }
    if own_frequencies:  # nor is any word a spelling of one with an extra heh
        return {
            text: zipf
            for text, zipf in frequencies.items()
            if compute_sound_key(text).count("ه") == key.count("ه")
        }
    if not frequencies and len(key) >= MIN_RESTORED_WORD_LETTERS:
        frequencies = dict(_find_word_pairs(key))
        for careful_key in generate_careful_keys(key):
            frequencies |= _find_listed_words(careful_key)
    return frequencies


def _has_same_letters(word: str, text: str) -> bool:
    # Without a half-space, a final heh and yeh can also denote the indefinite suffix.
    is_ambiguous_ezafe = text.endswith(f"ه{ZWNJ}ی") and not word.endswith(f"{ZWNJ}ی")
    return _normalize_letters(word) == _normalize_letters(text) and not is_ambiguous_ezafe


@lru_cache(maxsize=50_000)
def find_spellings(word: str) -> tuple[Spelling, ...] | None:
    """Return the words that the normalised `word` can be a spelling of, most frequent first.

    Forms that differ only in half-spaces, hamza or madda count as one word. It keeps the spelling
    of `word`, unless that lacks a half-space or is rare. Return None if `word` has a digit or a
    letter of another script.
    """
    if not _WORD_PATTERN.fullmatch(_remove_marks(word)):
        return None
    frequencies = _find_candidates(word)
    spellings: dict[str, Spelling] = {}
    for text in sorted(frequencies, key=lambda text: (-frequencies[text], -len(text), text)):
        spellings.setdefault(
            _normalize_letters(text),
            Spelling(text, frequencies[text], _has_same_letters(word, text)),
        )
    return tuple(
        replace(spelling, text=word)
        if spelling.has_same_letters and _is_acceptable_variant(word, spelling)
        else spelling
        for spelling in spellings.values()
    )


def _is_acceptable_variant(word: str, spelling: Spelling) -> bool:
    """Return whether `word` is as correct as `spelling`, which has the same letters."""
    if _remove_marks(word) == _remove_marks(spelling.text):
        return len(word) >= len(spelling.text) or "ۀ" in word
    return _load_frequencies().get(word, 0) >= spelling.zipf - MAX_VARIANT_ZIPF_GAP
