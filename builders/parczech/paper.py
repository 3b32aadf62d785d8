"""The paper's alignment and segmentation, kept as the baseline (`--preset paper`)."""

import random
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.run_segmentation import Segment, find_sentence_ranges
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.span import Span
from builders.errors import InputError
from builders.parczech.distances import compute_word_distance
from builders.parczech.thresholds import MAX_CLIP_SECONDS
from builders.speech.hypothesis import RecognizedWord
from builders.text.transcript import Token
from builders.text.words import has_digit

MAX_ALIGNMENT_CELLS = 100_000_000  # about an hour of speech
SPLIT_MARGIN_WORDS = 11  # minimum distance of a split point from the ends of a run
RANDOM_SEED = 42
CHARACTER_SECONDS_RANGE = (0.035, 1.0)


def align_tokens(tokens: Sequence[Token], words: Sequence[RecognizedWord]) -> list[AlignedWord]:
    """Return the global alignment of the reference `tokens` and the hypothesis `words`.

    Gaps have no penalty. A pair whose edit distance exceeds the length of the reference word is
    forbidden. Raises `InputError` if the matrix would exceed `MAX_ALIGNMENT_CELLS`.
    """
    if len(tokens) * len(words) > MAX_ALIGNMENT_CELLS:
        raise InputError("too long for --preset paper, whose alignment needs quadratic memory")
    reference, hypothesis = (
        [token.text.lower() for token in tokens],
        [word.text.lower() for word in words],
    )
    distances: NDArray[np.int16] = cdist(
        reference, hypothesis, scorer=Levenshtein.distance, dtype=np.int16
    )
    hypothesis_lengths: NDArray[np.int64] = np.array([len(word) for word in hypothesis])

    def compute_match_scores(row: int) -> NDArray[np.float64]:
        max_lengths: NDArray[np.int64] = np.maximum(len(reference[row]), hypothesis_lengths)
        similarity: NDArray[np.float64] = 1 - distances[row] / max_lengths
        return np.asarray(np.where(distances[row] <= len(reference[row]), similarity, -1.0))

    scores = np.zeros((len(reference) + 1, len(hypothesis) + 1))
    for row in range(len(reference)):
        diagonal: NDArray[np.float64] = scores[row, :-1] + compute_match_scores(row)
        np.maximum(scores[row, 1:], diagonal, out=diagonal)
        scores[row + 1, 1:] = np.maximum.accumulate(diagonal)

    aligned_words, row, column = [], len(reference), len(hypothesis)
    while row or column:
        if column and scores[row, column] - scores[row, column - 1] < 5e-4:
            column -= 1
            aligned_words.append(
                AlignedWord((), words[column].text, words[column].span, MIN_VERIFICATION_SCORE)
            )
            continue
        row -= 1
        aligned_word = AlignedWord((tokens[row],), None, None)
        if (
            column
            and scores[row + 1, column]
            - scores[row, column - 1]
            - compute_match_scores(row)[column - 1]
            < 5e-4
        ):
            column -= 1
            aligned_word = AlignedWord(aligned_word.tokens, words[column].text, words[column].span)
        is_exact_match = compute_word_distance(aligned_word) == 0
        spoken_form = None if has_digit(tokens[row].text) else tokens[row].text
        aligned_words.append(
            AlignedWord(
                aligned_word.tokens,
                aligned_word.hypothesis,
                aligned_word.span,
                0.0 if is_exact_match else MIN_VERIFICATION_SCORE,
                spoken_form,
            )
        )
    return aligned_words[::-1]


def _has_duration(aligned_word: AlignedWord) -> bool:
    return aligned_word.span is not None and aligned_word.span.length > 0


def _is_word(aligned_word: AlignedWord) -> bool:
    return bool(aligned_word.tokens) and aligned_word.tokens[0].is_word


def _create_segment(aligned_words: Sequence[AlignedWord]) -> Segment | None:
    """Return the segment bounded by the word timestamps, or None if it has no words or times.

    Its boundaries are safe if the first and last words have a non-zero duration.
    """
    spans = [
        aligned_word.span
        for aligned_word in aligned_words
        if aligned_word.span and _has_duration(aligned_word)
    ]
    words = [aligned_word for aligned_word in aligned_words if _is_word(aligned_word)]
    if not spans or not words:
        return None
    span = Span(
        min(word_span.start for word_span in spans), max(word_span.end for word_span in spans)
    )
    return Segment(aligned_words, span, _has_duration(words[0]) and _has_duration(words[-1]))


def segment_sentences(aligned_words: Sequence[AlignedWord]) -> Iterator[Segment]:
    """Yield a segment for each sentence of `aligned_words` that has timestamps."""
    for sentence_range in find_sentence_ranges(aligned_words):
        if segment := _create_segment(aligned_words[sentence_range.start : sentence_range.stop]):
            yield segment


def _is_valid_in_run(aligned_word: AlignedWord) -> bool:
    if not _is_word(aligned_word):
        return bool(aligned_word.tokens) and aligned_word.hypothesis is None
    text = aligned_word.tokens[0].text
    if aligned_word.span is None or not text.isalpha():
        return aligned_word.span is not None
    return (
        CHARACTER_SECONDS_RANGE[0]
        <= aligned_word.span.seconds / len(text)
        <= CHARACTER_SECONDS_RANGE[1]
    )


def segment_runs(aligned_words: Sequence[AlignedWord], min_words: int) -> Iterator[Segment]:
    """Yield single-speaker runs of `aligned_words` that have at least `min_words` words.

    Runs of `MAX_CLIP_SECONDS` or longer are then split at random words, at least
    `SPLIT_MARGIN_WORDS` from both ends.
    """
    rng = random.Random(RANDOM_SEED)
    for turn, group in groupby(
        aligned_words,
        lambda aligned_word: (
            aligned_word.tokens[0].turn if _is_valid_in_run(aligned_word) else None
        ),
    ):
        run = list(group)
        timed_indices = [
            index for index, aligned_word in enumerate(run) if _has_duration(aligned_word)
        ]
        if turn is None or not timed_indices:
            continue
        has_final_punctuation = any(
            aligned_word.tokens[0].text in (".", "!", "?", "…")
            for aligned_word in run[timed_indices[-1] + 1 :][:1]
        )
        run = run[timed_indices[0] : timed_indices[-1] + 1 + has_final_punctuation]
        if sum(map(_is_word, run)) >= min_words:
            yield from _split_run(run, rng)


def _split_run(run: Sequence[AlignedWord], rng: random.Random) -> Iterator[Segment]:
    if not (segment := _create_segment(run)):
        return
    split_indices = [
        index
        for index in range(SPLIT_MARGIN_WORDS, len(run) - SPLIT_MARGIN_WORDS)
        if _has_duration(run[index])
    ]
    if segment.span.seconds < MAX_CLIP_SECONDS or not split_indices:
        yield segment
        return
    index = rng.choice(split_indices)
    yield from _split_run(run[:index], rng)
    yield from _split_run(run[index:], rng)
