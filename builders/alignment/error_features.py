"""The features of aligned words from which the error model estimates their error probability."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise, starmap
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.recognition_errors import INSERTION_SCORE
from builders.alignment.word_evidence import Mismatch, MismatchType, WordEvidence
from builders.audio.span import SAMPLE_RATE
from builders.text.frequency import VERY_COMMON_ZIPF
from builders.text.languages.base import Language
from builders.text.transcript import join_tokens
from builders.text.words import has_digit, split_punctuation, strip_punctuation

CONTEXT_RADIUS_WORDS = 150  # about a minute of speech in each direction
MIN_SURPRISAL = 0.003  # a lower negative log-probability is rounding noise
MIN_HIGH_SURPRISAL = 3  # the log of the ratio to the typical surprisal
# The cleanest context of the training data. A cleaner one must not excuse a doubtful word further.
MIN_SURPRISAL_LEVEL, MIN_EDIT_RATE = -5.3, 0.02
MIN_NEAR_MATCH_SCORE = -6
MIN_EDIT_MARGIN = 12  # a mismatch with a larger margin is rarely a recognition error
_NO_MISMATCH = Mismatch(0.0, "substitution", False, 1.0, VERY_COMMON_ZIPF, VERY_COMMON_ZIPF)

type Values = NDArray[np.float64]
type Features = dict[str, Values]  # one value per word, by feature name


def _to_values(values: Iterable[float]) -> Values:
    return np.fromiter(values, np.float64)


def _compute_context_mean(values: Values, weights: Values, prior: float) -> Values:
    """Return the mean of `values` around each word, by `weights`; `prior` counts as ten words."""
    kernel, trimmed = np.ones(2 * CONTEXT_RADIUS_WORDS + 1), slice(CONTEXT_RADIUS_WORDS, None)
    totals, counts = (
        np.convolve(array, kernel)[trimmed][: len(values)] for array in (values * weights, weights)
    )
    return np.asarray((totals + 10 * prior) / (counts + 10))


def _add_neighbors(features: Features) -> Features:
    """Return `features` with the value of each for the previous word and for the next word."""
    return features | {
        f"{neighbor} {name}": np.pad(values, 1, "edge")[offset : offset + len(values)]
        for name, values in features.items()
        for neighbor, offset in (("previous", 0), ("next", 2))
    }


def _find_literal_words(words: Sequence[AlignedWord], texts: Sequence[str]) -> Values:
    """Return 1 for each of `words`, with `texts`, that is not a number, symbol or abbreviation.

    Those have several spellings, so the low probability of one spelling is no evidence.
    """
    flags: list[bool] = []
    for word, text in zip(words, texts, strict=True):
        is_literal = (word.spoken_form or text).casefold() == text.casefold()
        if word.hypothesis == "":  # it shares the evidence of the previous word
            is_literal = is_literal and all(flags[-1:])
        flags.append(is_literal and not has_digit(word.hypothesis or ""))
    return _to_values(flags)


def _compute_surprisals(
    log_probabilities: Values, is_match: Values, is_literal: Values
) -> tuple[Values, Values]:
    """Return the log-surprisal of each word relative to the matches around it, and their level.

    The level varies with the language, the speaker and the channel.
    """
    surprisals = np.log(MIN_SURPRISAL - log_probabilities)
    level = _compute_context_mean(surprisals, is_match * is_literal, float(np.median(surprisals)))
    return (surprisals - level) * is_literal, level


def _compute_posterior_features(
    evidence: Sequence[WordEvidence], is_match: Values, is_literal: Values
) -> Features:
    """Return the features of the recogniser's confidence, and of both views if it has them."""
    confidences = np.clip(_to_values(item.confidence for item in evidence), 1e-6, 1)
    features = _add_neighbors(
        {"surprisal": _compute_surprisals(np.log(confidences), is_match, is_literal)[0]}
    )
    if not any(len(item.log_posteriors) > 1 for item in evidence):
        return features
    log_posteriors = np.array([item.log_posteriors or (0, 0) for item in evidence], np.float64)
    decoded_surprisals, level = _compute_surprisals(log_posteriors[:, 0], is_match, is_literal)
    # The level of the local view is no feature, because it mainly identifies the language.
    local_surprisals, _ = _compute_surprisals(log_posteriors[:, 1], is_match, is_literal)
    return features | {
        "view level": np.maximum(level, MIN_SURPRISAL_LEVEL),
        "view high surprisal": np.maximum(local_surprisals - MIN_HIGH_SURPRISAL, 0),
        **_add_neighbors(
            {"view decoded surprisal": decoded_surprisals, "view local surprisal": local_surprisals}
        ),
    }


def _compute_timing_features(
    evidence: Sequence[WordEvidence], letter_counts: Values, is_match: Values
) -> Features:
    """Return how much speech no word explains, in and before each word."""
    word_seconds = _to_values(item.word_speech_samples for item in evidence) / SAMPLE_RATE
    gap_seconds = _to_values(item.gap_speech_samples for item in evidence) / SAMPLE_RATE
    expected_seconds = (letter_counts + 1) * (
        _compute_context_mean(word_seconds, is_match, 0.2)
        / _compute_context_mean(letter_counts + 1, is_match, 5.5)
    )
    return _add_neighbors(
        {
            "excess speech": np.clip(word_seconds - expected_seconds, 0, 0.5) * is_match,
            "speech ratio": np.clip((word_seconds / expected_seconds), 0, 1) * is_match,
            "gap speech": np.minimum(gap_seconds, 0.4),
        }
    )


def count_group_words(words: Sequence[AlignedWord]) -> Values:
    """Return, for each of `words`, the number of words that share its mismatch, or else 1."""
    counts: list[int] = []
    for mismatch, group in groupby(words, lambda word: word.evidence and word.evidence.mismatch):
        word_count = len(list(group))
        counts += [word_count if mismatch else 1] * word_count
    return _to_values(counts)


def _compute_mismatch_features(mismatches: Sequence[Mismatch]) -> Features:
    margins = -_to_values(mismatch.margin for mismatch in mismatches)
    return {
        "margin": np.log1p(margins),
        "large margin": np.minimum(margins, 40),
        "spoken insertion": _to_values(mismatch.has_spoken_insertion for mismatch in mismatches),
        "similarity": _to_values(mismatch.similarity for mismatch in mismatches),
        "reference frequency": _to_values(mismatch.reference_zipf for mismatch in mismatches),
        "hypothesis frequency": _to_values(mismatch.hypothesis_zipf for mismatch in mismatches),
        **{
            f"type {name}": _to_values(mismatch.mismatch_type == name for mismatch in mismatches)
            for name in get_args(MismatchType.__value__)
        },
    }


def _compute_near_match_features(features: Features, is_near_match: Values) -> Features:
    """Return `is_near_match`, alone and scaled by how much `features` indicate live, edited speech.

    A near match is almost never an edit in a reading, and half of the time in parliament.
    """
    ramps: Features = {
        "near match": is_near_match,
        "near match by edit rate": np.clip(features["edit rate"] + 3, 0, 1),
    }
    if "view level" in features:
        level_excess = features["view level"] - MIN_SURPRISAL_LEVEL
        ramps["near match by view level"] = np.minimum(level_excess, 0.4)
    return {name: ramp * is_near_match for name, ramp in ramps.items()}


def compute_features(words: Sequence[AlignedWord], language: Language) -> Features:
    """Return the features of `words`, the verified alignment of one recording in `language`.

    The features whose name includes "view" are present only if the recogniser has a local view.
    """
    evidence = [word.evidence or WordEvidence() for word in words]
    texts = [strip_punctuation(join_tokens(word.tokens) or word.hypothesis or "") for word in words]
    scores = _to_values(word.score or 0.0 for word in words)
    is_match = _to_values(word.is_match for word in words)
    letter_counts = _to_values(
        len(word.spoken_form or text) for word, text in zip(words, texts, strict=True)
    )
    features = _compute_mismatch_features([item.mismatch or _NO_MISMATCH for item in evidence])
    is_edit = np.maximum(
        features["large margin"] > MIN_EDIT_MARGIN, scores <= INSERTION_SCORE
    ) * _to_values(word.hypothesis != "" for word in words)
    is_scored = _to_values(word.score is not None for word in words)
    is_contractible = _to_values(starmap(language.is_contractible, pairwise(["", *texts])))
    features |= {
        # An editor who changes much also makes the changes that the recogniser hides.
        "edit rate": np.log(
            np.maximum(_compute_context_mean(is_edit, is_scored, 0.1), MIN_EDIT_RATE)
        ),
        **_add_neighbors({"edit": is_edit}),
        **_add_neighbors({"contractible": is_contractible}),
        **_compute_timing_features(evidence, letter_counts, is_match),
        "group size": np.log(count_group_words(words)),
        "length": np.log1p(letter_counts),
        "frequency": _to_values(language.get_word_frequency(text, 4.0) for text in texts),
        "digits": _to_values(has_digit(word.hypothesis or "") for word in words),
        "capital": _to_values(text[:1].isupper() for text in texts),
        "insertion": _to_values(not word.tokens for word in words),
        "deletion": _to_values(word.hypothesis is None for word in words),
        "after punctuation": _to_values(
            [True, *(bool(split_punctuation(word.hypothesis or "")[2]) for word in words[:-1])]
        ),
    }
    features |= _compute_posterior_features(evidence, is_match, _find_literal_words(words, texts))
    is_near_match = (scores >= MIN_NEAR_MATCH_SCORE) * (1 - is_match)
    return (
        features
        | {"score": np.log1p(-scores)}
        | _compute_near_match_features(features, is_near_match)
    )
