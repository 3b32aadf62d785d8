"""Distinguishes recognition errors from a transcript editor's changes.

An editor inserts, deletes or substitutes entire words, or changes their inflection, so the spoken
word is in the lexicon. A non-word with a small difference in the stem indicates a recognition
error.
"""

import re
from collections.abc import Sequence
from os.path import commonprefix

from rapidfuzz.distance import Levenshtein

from builders.alignment.aligner import AlignmentToken
from builders.alignment.word_evidence import Mismatch, MismatchType
from builders.text.frequency import NON_WORD_ZIPF, RARE_ZIPF, VERY_COMMON_ZIPF
from builders.text.languages.base import Language
from builders.text.words import strip_punctuation

# The definition of `match_score`: the weight of the log-likelihood margin for each mismatch type.
MATCH_SCORE_WEIGHTS: dict[MismatchType, float] = {
    "non-word": 0.15,
    "rare word": 0.3,
    "non-word suffix": 0.55,
    "substitution": 1.0,
    "word edit": 1.2,
    "inflection": 1.4,
    "closer inflection": 2.0,  # a misspelled stem lowers the hypothesis likelihood and the margin
}
INSERTION_SCORE = -50.0  # for a confident insertion, however small its margin

MIN_INSERTION_CONFIDENCE, MIN_INFLECTION_CONFIDENCE = 0.7, 0.9
MIN_HALLUCINATION_MARGIN = -1.5  # omitting a hallucinated word costs less log-likelihood
HIGH_SIMILARITY_THRESHOLD, MIN_SIMILARITY = 0.65, 0.5
MAX_SUFFIX_CHARACTERS = 3


def _get_frequency(token: AlignmentToken, language: Language) -> float:
    """Return the Zipf frequency of `token`.

    The result is `VERY_COMMON_ZIPF` if `token` has a non-literal spoken form, as a number does, or
    if `language` has no word list.
    """
    return (
        language.get_word_frequency(token.text, VERY_COMMON_ZIPF)
        if token.has_only_literal_form
        else VERY_COMMON_ZIPF
    )


def _join_phonetic_keys(tokens: Sequence[AlignmentToken]) -> str:
    return "".join(token.phonetic_key for token in tokens)


def _join_spoken_keys(tokens: Sequence[AlignmentToken], language: Language) -> str:
    return "".join(
        language.compute_phonetic_key(token.verbalization.default_form) for token in tokens
    )


def _find_extra_words(
    tokens: Sequence[AlignmentToken], target_tokens: Sequence[AlignmentToken], language: Language
) -> list[int]:
    """Return the indices of `tokens` whose removal lowers the edit distance to `target_tokens`."""
    target_key = _join_spoken_keys(target_tokens, language)
    distance = Levenshtein.distance(_join_spoken_keys(tokens, language), target_key)
    return [
        index
        for index in range(len(tokens))
        if Levenshtein.distance(
            _join_spoken_keys([*tokens[:index], *tokens[index + 1 :]], language), target_key
        )
        < distance
    ]


def _is_inflection(reference_key: str, hypothesis_key: str) -> bool:
    stem_length = len(commonprefix([reference_key, hypothesis_key]))
    return stem_length >= max(
        2, max(len(reference_key), len(hypothesis_key)) - MAX_SUFFIX_CHARACTERS
    )


def _is_negated(reference_key: str, hypothesis_key: str, language: Language) -> bool:
    shorter_key, longer_key = sorted((reference_key, hypothesis_key), key=len)
    return any(
        longer_key.startswith(prefix)
        and not shorter_key.startswith(prefix)
        and len(longer_key) - len(shorter_key) >= len(prefix)
        for prefix in language.negation_prefixes
    )


def _has_merged_short_word(
    reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken], language: Language
) -> bool:
    """Return whether `hypothesis` may be two merged words, of which the short one was edited."""
    reference_key, hypothesis_key = _join_phonetic_keys(reference), _join_phonetic_keys(hypothesis)
    if len(reference) > 1 and any(
        len(token.phonetic_key) < 3 and token.phonetic_key not in hypothesis_key
        for token in reference
    ):
        return True
    word = strip_punctuation(hypothesis[0].text).lower()
    extra_length = len(hypothesis_key) - len(reference_key)
    if len(hypothesis) > 1 or extra_length < 1:
        return False
    if hypothesis_key.endswith(reference_key):
        extra_word = word[:extra_length]
    # One extra letter is more likely an inflection.
    elif hypothesis_key.startswith(reference_key) and extra_length > 1:
        extra_word = word[-extra_length:]
    else:
        return False
    return language.get_word_frequency(extra_word, 0) >= VERY_COMMON_ZIPF


def _has_closer_inflection(
    reference: AlignmentToken, hypothesis: AlignmentToken, language: Language
) -> bool:
    """Return whether the stem of `reference` and the suffix of `hypothesis` form a known word.

    Only a form closer to `hypothesis` counts, since the speaker may have used that form.
    """
    reference_word, hypothesis_word = (
        strip_punctuation(reference.text).lower(),
        strip_punctuation(hypothesis.text).lower(),
    )
    distance = Levenshtein.distance(reference.phonetic_key, hypothesis.phonetic_key)
    forms = (
        reference_word[: len(reference_word) - removed_length]
        + hypothesis_word[len(hypothesis_word) - added_length :]
        for removed_length in range(3)
        for added_length in range(3)
    )
    return any(
        Levenshtein.distance(language.compute_phonetic_key(form), hypothesis.phonetic_key)
        < distance
        and language.get_word_frequency(form, 0) >= NON_WORD_ZIPF
        for form in forms
    )


def _is_spelling_variant(
    reference: Sequence[AlignmentToken], hypothesis: Sequence[AlignmentToken], language: Language
) -> bool:
    """Return whether `reference` is an archaic spelling of `hypothesis`: "waggon", "Hindoos"."""
    reference_key, hypothesis_key = _join_phonetic_keys(reference), _join_phonetic_keys(hypothesis)
    consonant_skeletons = {
        re.sub(r"(.)\1", r"\1", re.sub("[aeiouy]", "", key))
        for key in (reference_key, hypothesis_key)
    }
    is_rare = all(_get_frequency(token, language) < RARE_ZIPF for token in reference)
    # In a language with noun declension, a suffix vowel is not a spelling variant.
    is_variant = re.sub(r"(.)\1", r"\1", reference_key) == hypothesis_key or (
        language.has_irregular_spelling and reference_key[-1] == hypothesis_key[-1]
    )
    return is_rare and len(consonant_skeletons) == 1 and is_variant


def classify_mismatch(
    reference: Sequence[AlignmentToken],
    hypothesis: Sequence[AlignmentToken],
    confidence: float,
    language: Language,
) -> MismatchType:
    """Return the type of the mismatch between `reference` and `hypothesis`.

    `confidence` is the lowest confidence of the hypothesis words.
    """
    if _find_extra_words(reference, hypothesis, language) or _find_extra_words(
        hypothesis, reference, language
    ):
        return "word edit"
    reference_key, hypothesis_key = _join_phonetic_keys(reference), _join_phonetic_keys(hypothesis)
    similarity = Levenshtein.normalized_similarity(reference_key, hypothesis_key)
    # Both keys may be empty, for example for a standalone vowel diacritic.
    if (
        not reference_key
        or similarity < MIN_SIMILARITY
        or _is_negated(reference_key, hypothesis_key, language)
    ):
        return "substitution"
    if _has_merged_short_word(reference, hypothesis, language):
        return "word edit"
    min_frequency = min(_get_frequency(token, language) for token in hypothesis)
    has_same_suffix = reference_key[-1] == hypothesis_key[-1] and not (
        _is_inflection(reference_key, hypothesis_key) and reference_key[-2:] != hypothesis_key[-2:]
    )
    if min_frequency < NON_WORD_ZIPF:
        if not has_same_suffix:
            has_closer_inflection = _has_closer_inflection(reference[-1], hypothesis[-1], language)
            return "closer inflection" if has_closer_inflection else "non-word suffix"
        return "non-word" if similarity >= HIGH_SIMILARITY_THRESHOLD else "rare word"
    is_proper_noun = all(
        strip_punctuation(token.text).istitle()
        and not token.is_sentence_start
        and _get_frequency(token, language) < RARE_ZIPF
        for token in reference
    )
    if (
        has_same_suffix
        and similarity >= HIGH_SIMILARITY_THRESHOLD
        and (min_frequency < RARE_ZIPF or is_proper_noun)
    ):
        return "rare word"
    if _is_spelling_variant(reference, hypothesis, language):
        return "rare word"
    return (
        "inflection"
        if confidence >= MIN_INFLECTION_CONFIDENCE and _is_inflection(reference_key, hypothesis_key)
        else "substitution"
    )


def describe_mismatch(
    margin: float,
    reference: Sequence[AlignmentToken],
    hypothesis: Sequence[AlignmentToken],
    confidences: Sequence[float],
    language: Language,
) -> Mismatch:
    """Return the properties of the mismatch between `reference` and `hypothesis`.

    `margin` is the log-likelihood of `reference` minus that of `hypothesis`. `confidences` has one
    value per hypothesis word. An inserted word counts as spoken if it is a filler or reaches
    `MIN_INSERTION_CONFIDENCE`, or if `margin` is below `MIN_HALLUCINATION_MARGIN`.
    """
    has_spoken_insertion = len(hypothesis) > len(reference) and any(
        confidences[index] >= MIN_INSERTION_CONFIDENCE
        or margin < MIN_HALLUCINATION_MARGIN
        or language.is_filler(hypothesis[index].text)
        for index in _find_extra_words(hypothesis, reference, language)
    )
    reference_zipf, hypothesis_zipf = (
        min((_get_frequency(token, language) for token in tokens), default=VERY_COMMON_ZIPF)
        for tokens in (reference, hypothesis)
    )
    return Mismatch(
        margin,
        classify_mismatch(reference, hypothesis, min(confidences, default=0), language),
        has_spoken_insertion,
        Levenshtein.normalized_similarity(
            _join_spoken_keys(reference, language), _join_spoken_keys(hypothesis, language)
        ),
        reference_zipf,
        hypothesis_zipf,
    )


def compute_match_score(mismatch: Mismatch) -> float:
    """Return the margin of `mismatch` weighted by its type, and capped for a spoken insertion.

    Recognisers are trained on edited text, so they assign a high likelihood to a text that omits a
    repeat or filler.
    """
    score = mismatch.margin * MATCH_SCORE_WEIGHTS[mismatch.mismatch_type]
    return min(score, INSERTION_SCORE) if mismatch.has_spoken_insertion else score
