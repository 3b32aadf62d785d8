"""Segments an alignment into sentences and into runs of verified words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.boundaries import MAX_INTERNAL_PAUSE_SAMPLES, Boundary, BoundaryLimits
from builders.alignment.error_model import PROBABILITY_DECIMALS, combine_probabilities
from builders.audio.span import Span, compute_total_overlap, to_samples
from builders.text.transcript import join_tokens
from builders.text.words import split_punctuation

# Word timestamps are accurate to about 80 ms, so a short gap inside a sentence may be a consonant
# closure.
SENTENCE_BOUNDARY_LIMITS = BoundaryLimits(min_pause_samples=to_samples(0.03))
WORD_BOUNDARY_LIMITS = BoundaryLimits(
    min_pause_samples=to_samples(0.1), max_offset_samples=to_samples(0.05)
)
# The first or last word of a segment must score above this, unless it is at a sentence boundary.
MIN_ENDPOINT_WORD_SCORE = -1.5
# A word that has over this share of a run's maximum error probability is in no run.
MAX_WORD_ERROR_SHARE = 0.5
MAX_GAP_SHARE = 0.4  # of a segment, in pauses beyond the margins of its words


@dataclass(frozen=True, slots=True)
class Segment:
    """A candidate clip: consecutive aligned words and their span in samples."""

    aligned_words: Sequence[AlignedWord]
    span: Span
    has_safe_boundaries: bool

    @property
    def error_probability(self) -> float | None:
        """The probability that the text of the segment misquotes its audio, if estimated."""
        return combine_probabilities(word.error_probability for word in self.aligned_words)


@dataclass(frozen=True)
class RunLimits:
    """The thresholds for a verified run."""

    min_score: float
    min_words: int
    max_seconds: float
    max_overlap_seconds: float | None
    max_error_probability: float  # of a run

    def admits_word(self, word: AlignedWord) -> bool:
        """Return whether `word` is verified well enough to be part of a run."""
        is_doubtful = (
            self.max_error_probability < 1
            and (word.error_probability or 0) > MAX_WORD_ERROR_SHARE * self.max_error_probability
        )
        return word.score is not None and word.score >= self.min_score and not is_doubtful


def find_sentence_ranges(words: Sequence[AlignedWord]) -> Iterator[range]:
    """Yield the index range in `words` of each reference sentence."""
    reference_indices = [index for index, word in enumerate(words) if word.tokens]
    for _, group in groupby(reference_indices, lambda index: words[index].tokens[0].sentence_id):
        indices = list(group)
        yield range(indices[0], indices[-1] + 1)


def _is_valid_segment_endpoint(
    word: AlignedWord, boundary: Boundary | None, is_sentence_boundary: bool
) -> bool:
    """Return whether a segment may start or end with `word`, at `boundary`.

    Inside a sentence, a low-scoring word may be part of the adjacent mismatch.
    """
    is_confident = word.hypothesis is not None and (word.score or 0.0) > MIN_ENDPOINT_WORD_SCORE
    return (
        bool(word.tokens)
        and (is_sentence_boundary or is_confident)
        and (SENTENCE_BOUNDARY_LIMITS if is_sentence_boundary else WORD_BOUNDARY_LIMITS).is_safe(
            boundary
        )
    )


def _is_excluded(word: AlignedWord, excluded_spans: Sequence[Span]) -> bool:
    if not word.start_boundary or not word.end_boundary:
        return False
    return (
        compute_total_overlap(
            excluded_spans, Span(word.start_boundary.position, word.end_boundary.position)
        )
        > 0
    )


class Segmenter:
    """Creates sentence segments and verified runs from the aligned `words` of one recording."""

    def __init__(self, words: Sequence[AlignedWord]) -> None:
        self.aligned_words = words
        self.sentence_ranges = list(find_sentence_ranges(words))
        self.sentence_start_indices, self.sentence_end_indices = (
            {sentence_range[0] for sentence_range in self.sentence_ranges},
            {sentence_range[-1] for sentence_range in self.sentence_ranges},
        )

    def _can_start_segment(self, index: int) -> bool:
        word = self.aligned_words[index]
        return _is_valid_segment_endpoint(
            word, word.start_boundary, index in self.sentence_start_indices
        )

    def _can_end_segment(self, index: int) -> bool:
        word = self.aligned_words[index]
        return _is_valid_segment_endpoint(
            word, word.end_boundary, index in self.sentence_end_indices
        )

    def _create_segment(self, word_range: range) -> Segment | None:
        words = self.aligned_words[word_range.start : word_range.stop]
        start_positions = [word.start_boundary.position for word in words if word.start_boundary]
        end_positions = [word.end_boundary.position for word in words if word.end_boundary]
        if (
            not start_positions
            or not end_positions
            or end_positions[-1] - start_positions[0] < to_samples(0.1)
        ):
            return None
        are_endpoints_valid = self._can_start_segment(word_range[0]) and self._can_end_segment(
            word_range[-1]
        )
        span = Span(start_positions[0], end_positions[-1])
        gap_samples = sum(
            max(0, start - end)
            for end, start in zip(end_positions, start_positions[1:], strict=False)
        )
        has_safe_boundaries = (
            are_endpoints_valid
            and not any(word.precedes_unaligned_speech for word in words[:-1])
            and gap_samples <= MAX_GAP_SHARE * span.length
        )
        return Segment(words, span, has_safe_boundaries)

    def generate_sentences(self, max_seconds: float) -> Iterator[Segment]:
        """Yield the sentences in which at least half of the reference words have a span.

        A sentence longer than `max_seconds` is split into clauses if it has a safe boundary.
        Segments shorter than 0.1 s are omitted.
        """
        for word_range in (
            clause_range
            for sentence_range in self.sentence_ranges
            for clause_range in self._split_into_clauses(sentence_range, max_seconds)
        ):
            reference_words = [
                self.aligned_words[index]
                for index in word_range
                if self.aligned_words[index].tokens
            ]
            has_enough_timed_words = 2 * sum(
                word.span is not None for word in reference_words
            ) >= len(reference_words)
            if has_enough_timed_words and (segment := self._create_segment(word_range)):
                yield segment

    def _split_into_clauses(self, word_range: range, max_seconds: float) -> Iterator[range]:
        pending_ranges = [word_range]
        while pending_ranges:
            segment = self._create_segment(word_range := pending_ranges.pop())
            is_too_long = segment and segment.span.seconds > max_seconds
            end_indices = (
                [
                    index
                    for index in word_range[:-1]
                    if self._can_end_segment(index) and self._can_start_segment(index + 1)
                ]
                if is_too_long
                else []
            )
            if end_indices:
                end_index = max(end_indices, key=partial(self._score_split_point, word_range))
                pending_ranges += [
                    range(end_index + 1, word_range.stop),
                    range(word_range.start, end_index + 1),
                ]
            else:
                yield word_range

    def _score_split_point(self, word_range: range, index: int) -> float:
        """Score a split after word `index` by punctuation, pause and centrality in `word_range`."""
        word = self.aligned_words[index]
        punctuation = split_punctuation(join_tokens(word.tokens))[2]
        punctuation_score = (
            2 if set(punctuation) & set(";:—–؛") else 1 if set(punctuation) & set(",،") else 0
        )
        pause_score = (
            min(word.end_boundary.pause_samples / to_samples(0.6), 1.0)
            if word.end_boundary
            else 0.0
        )
        return (
            punctuation_score
            + pause_score
            + 4 * min(index - word_range.start, word_range.stop - index) / len(word_range)
        )

    def generate_runs(self, limits: RunLimits, excluded_spans: Sequence[Span]) -> Iterator[Segment]:
        """Yield verified runs within `limits` that do not overlap `excluded_spans`."""
        for verified_range in self._find_verified_ranges(limits, excluded_spans):
            for word_range in self._split_verified_range(verified_range, limits):
                if segment := self._create_segment(word_range):
                    yield segment

    def _find_verified_ranges(
        self, limits: RunLimits, excluded_spans: Sequence[Span]
    ) -> Iterator[range]:
        start_index, turn, previous_end = 0, None, None
        for index, word in enumerate(self.aligned_words):
            has_long_pause = (
                previous_end is not None
                and word.span
                and word.span.start - previous_end > MAX_INTERNAL_PAUSE_SAMPLES
            )
            if has_long_pause or (word.tokens and word.tokens[0].turn != turn):
                yield range(start_index, index)
                start_index = index
            turn = word.tokens[0].turn if word.tokens else turn
            previous_end = word.span.end if word.span else previous_end
            if not limits.admits_word(word) or _is_excluded(word, excluded_spans):
                yield range(start_index, index)
                start_index = index + 1
            elif word.precedes_unaligned_speech or self._is_following_gap_excluded(
                index, excluded_spans
            ):
                yield range(start_index, index + 1)
                start_index = index + 1
        yield range(start_index, len(self.aligned_words))

    def _is_following_gap_excluded(self, index: int, excluded_spans: Sequence[Span]) -> bool:
        end_boundary = self.aligned_words[index].end_boundary
        start_boundary = (
            self.aligned_words[index + 1].start_boundary
            if index + 1 < len(self.aligned_words)
            else None
        )
        return bool(
            end_boundary
            and start_boundary
            and compute_total_overlap(
                excluded_spans, Span(end_boundary.position, start_boundary.position)
            )
        )

    def _split_verified_range(self, verified_range: range, limits: RunLimits) -> Iterator[range]:
        """Split `verified_range` at safe boundaries, and yield the runs within `limits`."""
        min_word_count, max_samples = limits.min_words, to_samples(limits.max_seconds)
        # A single word of a sentence is insufficient evidence that this sentence was spoken.
        last_index = next(
            (
                index
                for index in reversed(verified_range)
                if self._can_end_segment(index)
                and (index not in self.sentence_start_indices or index in self.sentence_end_indices)
            ),
            -1,
        )
        start_index = verified_range.start
        if (
            start_index in self.sentence_end_indices
            and start_index not in self.sentence_start_indices
        ):
            start_index += 1
        while start_index <= last_index:
            start_boundary, end_indices, word_count = (
                self.aligned_words[start_index].start_boundary,
                [],
                0,
            )
            if not start_boundary or not self._can_start_segment(start_index):
                start_index += 1
                continue
            no_error_probability = 1.0
            for index in range(start_index, last_index + 1):
                word = self.aligned_words[index]
                no_error_probability *= 1 - (word.error_probability or 0)
                error_probability = round(1 - no_error_probability, PROBABILITY_DECIMALS)
                word_count += sum(token.is_word for token in word.tokens)
                if error_probability > limits.max_error_probability or (
                    word.end_boundary
                    and word.end_boundary.position - start_boundary.position > max_samples
                ):
                    break
                if word_count >= min_word_count and self._can_end_segment(index):
                    end_indices.append(index)
            if not end_indices:
                start_index += 1
                continue
            end_index = (
                last_index
                if last_index in end_indices
                else self._select_best_end(end_indices, last_index, min_word_count)
            )
            yield range(start_index, end_index + 1)
            start_index = end_index + 1

    def _select_best_end(
        self, end_indices: Sequence[int], last_index: int, min_word_count: int
    ) -> int:
        def score_end(ranked_index: tuple[int, int]) -> tuple[bool, float]:
            rank, index = ranked_index
            end_boundary = self.aligned_words[index].end_boundary
            assert end_boundary
            pause_score = min(end_boundary.pause_samples / to_samples(0.6), 1.0)
            is_remainder_usable = last_index - index >= min_word_count and self._can_start_segment(
                index + 1
            )
            return is_remainder_usable, pause_score + (
                index in self.sentence_end_indices
            ) + rank / len(end_indices) / 2

        return max(enumerate(end_indices), key=score_end)[1]
