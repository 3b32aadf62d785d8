"""Estimates the probability that a word or a clip misquotes its audio, by logistic regression.

`scripts/train_error_model.py` fits the coefficients.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.error_features import Features, Values, compute_features, count_group_words
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.alignment.word_evidence import collect_evidence
from builders.audio.loudness import Loudness
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language

COEFFICIENTS_PATH = Path(__file__).parent / "models" / "error-model.json"
INTERCEPT = "intercept"
PROBABILITY_DECIMALS = 4

type Coefficients = Mapping[str, Mapping[str, float]]  # by regression name, then by feature name


@cache
def load_coefficients() -> Coefficients:
    """Return the fitted coefficients."""
    coefficients: Coefficients = json.loads(COEFFICIENTS_PATH.read_text("utf-8"))
    return coefficients


def get_regression_name(word: AlignedWord, has_local_view: bool) -> str | None:
    """Return the name of the regression that judges `word`, or None if it is certainly wrong."""
    if word.score is None or word.score <= MIN_VERIFICATION_SCORE:
        return None
    word_type = "mismatch" if not word.is_match else "match" if word.tokens else "hypothesis"
    return f"{word_type}, {'local view' if has_local_view else 'one view'}"


def predict_probabilities(
    words: Sequence[AlignedWord], features: Features, coefficients: Coefficients
) -> Values:
    """Return the error probability of each of `words`, from their `features`."""
    names = [get_regression_name(word, "view level" in features) for word in words]
    probabilities = np.ones(len(words))
    columns = features | {INTERCEPT: np.ones(len(words))}
    for regression_name in filter(None, set(names)):
        weights = coefficients[regression_name]
        logits = np.array([*weights.values()]) @ np.array([columns[name] for name in weights])
        mask = np.array([name == regression_name for name in names])
        probabilities[mask] = 1 / (1 + np.exp(-logits[mask]))
    # The words of one mismatch share its probability.
    return np.asarray(1 - (1 - probabilities) ** (1 / count_group_words(words)))


def estimate_error_probabilities(
    words: Sequence[AlignedWord], language: Language
) -> list[AlignedWord]:
    """Return `words`, the verified alignment of one recording, with their `error_probability`."""
    if not words:
        return []
    features = compute_features(words, language)
    probabilities = predict_probabilities(words, features, load_coefficients())
    return [
        replace(word, error_probability=round(probability, PROBABILITY_DECIMALS))
        for word, probability in zip(words, probabilities.tolist(), strict=True)
    ]


def create_hypothesis_words(
    words: Sequence[RecognizedWord], loudness: Loudness
) -> list[AlignedWord]:
    """Return `words` without a reference, in the form that the error model judges."""
    return [
        AlignedWord(
            (),
            word.text,
            word.span,
            0.0,
            evidence=collect_evidence(words, range(index, index + 1), loudness),
        )
        for index, word in enumerate(words)
    ]


def estimate_hypothesis_errors(
    words: Sequence[RecognizedWord], loudness: Loudness, language: Language
) -> list[float | None]:
    """Return the error probability of each of `words`, a hypothesis that has no reference."""
    hypothesis_words = create_hypothesis_words(words, loudness)
    return [
        word.error_probability for word in estimate_error_probabilities(hypothesis_words, language)
    ]


def combine_probabilities(probabilities: Iterable[float | None]) -> float | None:
    """Return the probability of any of several independent errors, to `PROBABILITY_DECIMALS`.

    The result is None if each of `probabilities` is None.
    """
    complements = [1 - probability for probability in probabilities if probability is not None]
    return round(1 - math.prod(complements), PROBABILITY_DECIMALS) if complements else None
