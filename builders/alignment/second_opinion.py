"""Raises the error probability of reference words that a second recogniser contradicts."""

from collections.abc import Sequence
from dataclasses import replace

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.aligner import create_aligner
from builders.alignment.error_model import PROBABILITY_DECIMALS
from builders.audio.span import Span
from builders.inference.cached_recognizer import CachedRecognizer
from builders.inference.gap_decoding import recognize_span
from builders.speech.hypothesis import RecognizedWord
from builders.text.languages.base import Language
from builders.text.words import strip_punctuation

CONTRADICTION_RECALL = 0.8  # the share of misquoted words that a second recogniser contradicts
MIN_PRIOR_PROBABILITY = 0.005  # some errors leave no trace in the first recogniser
# The contradiction rate of a recording starts from this many words at this rate.
PRIOR_WORD_COUNT, PRIOR_CONTRADICTION_RATE = 20, 0.05


def find_contradictions(
    words: Sequence[AlignedWord], second_hypothesis: Sequence[RecognizedWord], language: Language
) -> set[int]:
    """Return the indices of `words` at or directly before which `second_hypothesis` differs."""
    indices = [index for index, word in enumerate(words) if word.tokens]
    aligner = create_aligner(
        [words[index].tokens for index in indices], second_hypothesis, language
    )
    contradicted_indices: set[int] = set()
    for edge in aligner.compute_edges():
        start = edge.reference.start
        if edge.reference and not edge.is_match:
            contradicted_indices.update(indices[start : edge.reference.stop])
        elif (
            not edge.reference
            and start < len(indices)
            and not aligner.reference[start].is_sentence_start
        ):
            contradicted_indices.add(indices[start])
    return contradicted_indices


def apply_contradictions(
    words: Sequence[AlignedWord], contradicted_indices: set[int]
) -> list[AlignedWord]:
    """Return `words` with a higher `error_probability` at each of `contradicted_indices`.

    The likelihood ratio of a contradiction is lower for a recogniser that also contradicts many
    correct words. Agreement changes nothing, since two recognisers may share a language prior.
    """
    correct_probabilities = [
        (1 - (word.error_probability or 0)) * bool(word.tokens) for word in words
    ]
    false_contradiction_rate = (
        sum(correct_probabilities[index] for index in contradicted_indices)
        + PRIOR_WORD_COUNT * PRIOR_CONTRADICTION_RATE
    ) / (sum(correct_probabilities) + PRIOR_WORD_COUNT)
    likelihood_ratio = max(1.0, CONTRADICTION_RECALL / false_contradiction_rate)
    updated_words = list(words)
    for index in contradicted_indices:
        word = words[index]
        if not word.evidence or word.evidence.is_contradicted:  # before a reviewer's replacement
            continue
        prior = max(word.error_probability or 0, MIN_PRIOR_PROBABILITY)
        posterior = prior * likelihood_ratio / (prior * likelihood_ratio + 1 - prior)
        updated_words[index] = replace(
            word,
            evidence=replace(word.evidence, is_contradicted=True),
            error_probability=round(posterior, PROBABILITY_DECIMALS),
        )
    return updated_words


def apply_second_opinion(
    words: Sequence[AlignedWord], recognizer: CachedRecognizer, language: Language
) -> list[AlignedWord]:
    """Return `words`, in `language`, updated by the hypothesis of a second `recognizer`."""
    spans = [word.span for word in words if word.tokens and word.span]
    if not spans:
        return list(words)
    span = Span(spans[0].start, spans[-1].end)
    hypothesis = recognize_span(span, recognizer, recognizer.track.loudness)
    spoken_words = [word for word in hypothesis if strip_punctuation(word.text)]
    return apply_contradictions(words, find_contradictions(words, spoken_words, language))
