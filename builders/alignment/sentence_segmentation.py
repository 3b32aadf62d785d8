"""Segments a chapter's words into complete sentences within duration limits, or into clauses."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from builders.alignment.boundaries import Boundary
from builders.alignment.completion_status import CLAUSE, COMPLETE, INCOMPLETE
from builders.audio.span import Span, to_samples
from builders.text.words import split_punctuation, strip_punctuation

MIN_PAUSE_SAMPLES = to_samples(0.16)  # a shorter gap may be inside a word
MIN_CLAUSE_PAUSE_SAMPLES = to_samples(0.3)  # delimits a clause even without punctuation
FORCED_SPLIT_PAUSE_SAMPLES = to_samples(2)
MAX_CONTINUOUS_SPEECH_SAMPLES = to_samples(30)
MIN_SENTENCE_END_LOGIT = -1.4  # above this, a split for length may be a sentence end
MIN_REPEATED_WORDS = 3

WordBoundaries = Sequence[tuple[Boundary, Boundary]]


class SentenceBoundaryScorer(Protocol):
    """Scores sentence boundaries. A boundary has the index of the word that follows it."""

    def compute_end_logit(self, start: int, index: int) -> float | None:
        """Return the logit that the sentence that starts at word `start` ends before `index`.

        A positive logit denotes a probable end and infinity a certain end. None forbids a split.
        """

    def is_sentence_start(self, index: int, follows_complete_sentence: bool) -> bool:
        """Return whether a sentence starts at word `index`, given `follows_complete_sentence`."""
        ...

    def is_sentence_end(self, start: int, stop: int) -> bool:
        """Return whether the words from `start` up to `stop` end a sentence."""
        ...

    def follows_punctuation(self, index: int) -> bool:
        """Return whether punctuation precedes word `index`."""


@dataclass(frozen=True, slots=True)
class Sentence:
    """A range of words with its span in samples and its completion status."""

    word_range: range
    span: Span
    completion_status: str


def compute_pause_length(boundaries: WordBoundaries, index: int) -> int:
    """Return the length in samples of the pause in `boundaries` before word `index`."""
    end_boundary, start_boundary = boundaries[index - 1][1], boundaries[index][0]
    return max(end_boundary.pause_samples, start_boundary.position - end_boundary.position)


def find_phrase_boundaries(boundaries: WordBoundaries) -> list[int]:
    """Return 0, the index of each word that follows a pause, and `len(boundaries)`.

    A pause has at least `MIN_PAUSE_SAMPLES`. The result is empty if `boundaries` is empty.
    """
    pause_indices = (
        index
        for index in range(1, len(boundaries))
        if boundaries[index][0].pause_samples >= MIN_PAUSE_SAMPLES
    )
    return [0, *pause_indices, len(boundaries)] if boundaries else []


def has_trailing_punctuation(word: str) -> bool:
    """Return whether `word` ends in punctuation."""
    return bool(split_punctuation(word)[2])


def is_false_start(words: Sequence[str], next_words: Sequence[str]) -> bool:
    """Return whether `next_words` restart `words`, whose last word may be truncated."""
    if not MIN_REPEATED_WORDS < len(words) < len(next_words):
        return False
    *prefix, last_word = (strip_punctuation(word).casefold() for word in words)
    *next_prefix, repeated_word, _ = (
        strip_punctuation(word).casefold() for word in next_words[: len(words) + 1]
    )
    is_intentional_repeat = last_word == repeated_word and has_trailing_punctuation(
        next_words[len(words) - 1]
    )
    return (
        prefix == next_prefix and last_word[:2] == repeated_word[:2] and not is_intentional_repeat
    )


class SentenceSegmenter:
    """Splits words into sentences, and does not split at an uncertain boundary.

    A clip with two sentences is less harmful than a clip with a partial sentence.
    """

    def __init__(
        self,
        texts: Sequence[str],
        boundaries: WordBoundaries,
        scorer: SentenceBoundaryScorer,
        is_speaker_change: Callable[[range, range], bool],
        length_limits: Span,
    ) -> None:
        """Store the inputs. `length_limits` is the minimum and maximum clip length in samples.

        `texts` and `boundaries` have one element per word. `is_speaker_change` compares the
        speakers of two word ranges.
        """
        self.texts, self.boundaries, self.scorer = texts, boundaries, scorer
        self.is_speaker_change, self.min_samples, self.max_samples = (
            is_speaker_change,
            length_limits.start,
            length_limits.end,
        )
        self.pause_indices = find_phrase_boundaries(boundaries)
        self.end_logits: dict[int, float] = {}
        self.hard_boundary_indices: set[int] = set()  # sentences are never merged across these
        self.false_start_stop_indices: set[int] = set()

    def _get_span(self, start: int, stop: int) -> Span:
        return Span(self.boundaries[start][0].position, self.boundaries[stop - 1][1].position)

    def _find_pause_indices(self, start: int, stop: int) -> list[int]:
        return self.pause_indices[
            bisect_right(self.pause_indices, start) : bisect_left(self.pause_indices, stop)
        ]

    def _find_confident_splits(self, word_range: range) -> list[int]:
        split_indices = [word_range.start]
        for index, next_index in pairwise(
            [*self._find_pause_indices(word_range.start, word_range.stop), word_range.stop]
        ):
            start = split_indices[-1]
            if (logit := self.scorer.compute_end_logit(start, index)) is None:
                continue
            self.end_logits[index] = logit
            preceding_words = self.texts[max(start, index - 40) : index]
            if is_false_start(
                preceding_words, self.texts[index : index + len(preceding_words) + 1]
            ):
                self.false_start_stop_indices.add(index)
            if (
                index in self.false_start_stop_indices
                or (logit == math.inf and not self.scorer.is_sentence_end(start, index))
                or compute_pause_length(self.boundaries, index) >= FORCED_SPLIT_PAUSE_SAMPLES
                or self.is_speaker_change(range(start, index), range(index, next_index))
            ):
                self.hard_boundary_indices.add(index)
            if index in self.hard_boundary_indices or (
                logit > 0
                and self.scorer.is_sentence_end(start, index)
                and (logit == math.inf or self.scorer.is_sentence_start(index, True))
            ):
                split_indices.append(index)
        return [*split_indices, word_range.stop]

    def _find_best_split(self, start: int, stop: int) -> int | None:
        """Return the best word index at which to split from `start` to `stop`, or None.

        Only indices near `start` are searched, so that a long range takes linear time.
        """
        max_position = self.boundaries[start][0].position + 3 * max(
            self.max_samples, MAX_CONTINUOUS_SPEECH_SAMPLES
        )
        search_stop = bisect_left(
            self.boundaries,
            max_position,
            start,
            stop,
            key=lambda boundary_pair: boundary_pair[1].position,
        )

        def score_split_point(index: int) -> tuple[bool, float]:
            shorter_length = min(
                self._get_span(start, index).length, self._get_span(index, stop).length
            )
            return shorter_length >= self.min_samples, self.end_logits[index] + min(
                1, 2 * shorter_length / self.max_samples
            )

        if pause_indices := [
            index
            for index in self._find_pause_indices(start, search_stop)
            if index in self.end_logits
        ]:
            return max(pause_indices, key=score_split_point)
        if (
            self._get_span(start, stop).length
            <= max(self.max_samples, MAX_CONTINUOUS_SPEECH_SAMPLES)
            or stop - start < 2
        ):
            return None
        one_third_word_count = max(1, (search_stop - start) // 3)
        middle_range = range(
            start + one_third_word_count,
            max(start + one_third_word_count + 1, search_stop - one_third_word_count),
        )
        return max(middle_range, key=lambda index: compute_pause_length(self.boundaries, index))

    def _split_to_max_length(self, start: int, stop: int) -> Iterator[int]:
        """Split the words from `start` to `stop` to fit `max_samples`; yield each stop index."""
        pending_stops = [stop]
        while pending_stops:
            is_too_long = self._get_span(start, pending_stops[-1]).length > self.max_samples
            if is_too_long and (index := self._find_best_split(start, pending_stops[-1])):
                pending_stops.append(index)
            else:
                yield (start := pending_stops.pop())

    def _merge_short_sentences(self, split_indices: list[int]) -> list[int]:
        """Merge each sentence under `min_samples` with its neighbour across the shorter pause.

        No merge crosses `hard_boundary_indices` or exceeds `max_samples`.
        """
        kept_indices = split_indices[:1]
        for index, next_index in pairwise([*split_indices[1:], None]):
            assert index is not None
            if self._get_span(kept_indices[-1], index).length < self.min_samples:
                merged_ranges = (
                    {kept_indices[-1]: (kept_indices[-2], index)} if len(kept_indices) > 1 else {}
                )
                merged_ranges |= {index: (kept_indices[-1], next_index)} if next_index else {}
                removable_indices = [
                    split_index
                    for split_index, merged_range in merged_ranges.items()
                    if split_index not in self.hard_boundary_indices
                    and self._get_span(*merged_range).length <= self.max_samples
                ]
                removed_index = min(
                    removable_indices,
                    key=lambda split_index: compute_pause_length(self.boundaries, split_index),
                    default=None,
                )
                if removed_index == index:
                    continue
                if removed_index is not None:
                    kept_indices.pop()
            kept_indices.append(index)
        return kept_indices

    def _is_clause_boundary(self, index: int) -> bool:
        if index in self.hard_boundary_indices or index not in self.end_logits:
            return False
        return (
            self.scorer.follows_punctuation(index)
            or compute_pause_length(self.boundaries, index) >= MIN_CLAUSE_PAUSE_SAMPLES
        )

    def generate_sentences(self, word_range: range) -> Iterator[Sentence]:
        """Yield sentences and clauses that cover each word of `word_range` once, in order."""
        split_indices = [word_range.start]
        for start, stop in pairwise(self._find_confident_splits(word_range)):
            split_indices += self._split_to_max_length(start, stop)
        has_sentence_start = self.scorer.is_sentence_start(word_range.start, True)
        for start, stop in pairwise(self._merge_short_sentences(split_indices)):
            is_sentence_boundary = (
                stop == word_range.stop
                or self.end_logits.get(stop, MIN_SENTENCE_END_LOGIT) > MIN_SENTENCE_END_LOGIT
            )
            has_sentence_end = (
                is_sentence_boundary
                and stop not in self.false_start_stop_indices
                and self.scorer.is_sentence_end(start, stop)
            )
            if has_sentence_start and has_sentence_end:
                status = COMPLETE
            elif (has_sentence_start or self._is_clause_boundary(start)) and (
                has_sentence_end or self._is_clause_boundary(stop)
            ):
                status = CLAUSE
            else:
                status = INCOMPLETE
            yield Sentence(range(start, stop), self._get_span(start, stop), status)
            if stop < word_range.stop:
                # What follows a clause is the rest of its sentence.
                is_sentence_boundary = has_sentence_end or stop in self.hard_boundary_indices
                has_sentence_start = is_sentence_boundary and self.scorer.is_sentence_start(
                    stop, has_sentence_end or stop in self.false_start_stop_indices
                )
