"""Aligns a book's reference text with the hypothesis of one chapter."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from builders.alignment.aligned_text import (
    find_min_score,
    get_tokens,
)
from builders.alignment.aligned_word import MIN_RETIMING_SCORE, AlignedWord
from builders.alignment.sentence_segmentation import (
    MIN_SENTENCE_END_LOGIT,
    WordBoundaries,
    compute_pause_length,
    has_trailing_punctuation,
)
from builders.alignment.transcript_alignment import align_to_hypothesis
from builders.audio.span import Span, to_samples
from builders.parsvoice.book_text import BookText
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.clips import ClipText
from builders.parsvoice.text_models.config import CachedTextModels
from builders.parsvoice.thresholds import MIN_MATCH_SCORE
from builders.parsvoice.transcription import NormalizedWord, get_recognized_parts
from builders.text.transcript import Token, join_tokens
from builders.text.words import split_punctuation, strip_punctuation

LONG_PAUSE_SAMPLES = to_samples(0.6)
MIN_INNER_BOUNDARY_PAUSE_SAMPLES = to_samples(0.3)
MAX_PART_WORDS = 60  # on each side of an inner boundary, the words that the text model reads


def _assign_sentence_ids(aligned_words: Sequence[AlignedWord]) -> list[str | None]:
    """Return the reference sentence id of each of `aligned_words`.

    The id is None for insertions between sentences, and for a sentence in which fewer than half of
    the words match the audio.
    """
    sentence_ids: list[str | None] = [None] * len(aligned_words)
    reference_indices = [
        index for index, aligned_word in enumerate(aligned_words) if aligned_word.tokens
    ]
    for sentence_id, group in groupby(
        reference_indices, lambda index: aligned_words[index].tokens[0].sentence_id
    ):
        indices = list(group)
        matched_count = sum(
            (aligned_words[index].score or 0) > MIN_RETIMING_SCORE for index in indices
        )
        recognized_count = sum(aligned_words[index].hypothesis is not None for index in indices)
        if 2 * min(matched_count, recognized_count) >= len(indices):
            sentence_ids[indices[0] : indices[-1] + 1] = [sentence_id] * (
                indices[-1] + 1 - indices[0]
            )
    return sentence_ids


class BookAlignment:
    """The alignment of a book with a chapter, and the boundary scorer for its aligned ranges."""

    def __init__(
        self,
        book_text: BookText,
        context: ChapterContext,
        words: Sequence[NormalizedWord],
        boundaries: WordBoundaries,
    ) -> None:
        """Align `book_text` with the hypothesis `words` of the chapter in `context`.

        `boundaries` has the start and end boundary of each word.
        """
        self.boundaries = boundaries
        self.aligned_words: list[list[AlignedWord]] = [[] for _ in words]  # per hypothesis word
        self.sentence_ids: list[str | None] = [None] * len(words)
        self.forbidden_boundaries: set[int] = set()
        if tokens := book_text.find_reference_tokens([word.text for word in words]):
            hypothesis = get_recognized_parts(words)
            word_indices = [
                index for index, word in enumerate(words) for _ in get_recognized_parts([word])
            ]
            self._assign_to_hypothesis_words(
                align_to_hypothesis(tokens, hypothesis, context.recognizer, context.language),
                word_indices,
            )
        # The logit of each boundary inside a sentence whose two parts stand as sentences.
        self.inner_boundary_logits: dict[int, float] = {}
        for word_range in self._iter_sentence_ranges():
            self._add_inner_boundaries(word_range, context.text_models)

    def _assign_to_hypothesis_words(
        self, aligned_words: Sequence[AlignedWord], word_indices: Sequence[int]
    ) -> None:
        """Assign each of `aligned_words` to a hypothesis word.

        `word_indices` maps each hypothesis part to the index of its word. A deletion is assigned to
        an adjacent word of the same sentence.
        """
        part_offset = 0
        pending_deletions: list[AlignedWord] = []
        for aligned_word, sentence_id in zip(
            aligned_words, _assign_sentence_ids(aligned_words), strict=True
        ):
            covered_indices = word_indices[
                part_offset : part_offset + len((aligned_word.hypothesis or "").split())
            ]
            if sentence_id and covered_indices:
                self.aligned_words[covered_indices[0]] += [*pending_deletions, aligned_word]
                self.sentence_ids[covered_indices[0] : covered_indices[-1] + 1] = [sentence_id] * (
                    covered_indices[-1] + 1 - covered_indices[0]
                )
                self.forbidden_boundaries.update(
                    range(covered_indices[0] + 1, covered_indices[-1] + 1)
                )
                pending_deletions = []
            elif (
                sentence_id
                and part_offset
                and self.sentence_ids[word_indices[part_offset - 1]] == sentence_id
            ):
                self.aligned_words[word_indices[part_offset - 1]].append(aligned_word)
                if aligned_word.hypothesis is None:
                    self.forbidden_boundaries.add(word_indices[part_offset - 1] + 1)
            elif sentence_id:
                pending_deletions.append(aligned_word)
            part_offset += len(covered_indices)

    def iter_word_ranges(self) -> Iterator[tuple[range, bool]]:
        """Yield consecutive hypothesis word ranges, and whether each aligns with the book."""
        for is_aligned, group in groupby(
            range(len(self.sentence_ids)), lambda index: bool(self.sentence_ids[index])
        ):
            indices = list(group)
            yield range(indices[0], indices[-1] + 1), is_aligned

    def _iter_sentence_ranges(self) -> Iterator[range]:
        for sentence_id, group in groupby(
            range(len(self.sentence_ids)), self.sentence_ids.__getitem__
        ):
            if sentence_id:
                indices = list(group)
                yield range(indices[0], indices[-1] + 1)

    def _get_reference_words(self, word_range: range) -> list[str]:
        return join_tokens(get_tokens(self._get_aligned_words(word_range))).split()

    def _add_inner_boundaries(self, sentence_range: range, text_models: CachedTextModels) -> None:
        """Find the clear pauses in `sentence_range` that `text_models` accept as sentence ends.

        Such a boundary is used if the sentence is too long. In a script without capitals, it is
        also used to separate a verified part from one that the narrator changed.
        """
        indices = [sentence_range.start]
        for index in sentence_range[1:]:
            if (
                index in self.forbidden_boundaries
                or compute_pause_length(self.boundaries, index) < MIN_INNER_BOUNDARY_PAUSE_SAMPLES
                # A word that is not in the book could belong to either part.
                or not (self._get_preceding_tokens(index) and self._get_reference_text(index))
            ):
                continue
            if text_models.separates_sentences(
                self._get_reference_words(range(indices[-1], index)[-MAX_PART_WORDS:]),
                self._get_reference_words(range(index, sentence_range.stop)[:MAX_PART_WORDS]),
            ):
                indices.append(index)
        verified_flags = [
            self.compute_match_score(range(start, stop)) >= MIN_MATCH_SCORE
            for start, stop in pairwise([*indices, sentence_range.stop])
        ]
        for index, (is_verified, is_next_verified) in zip(
            indices[1:], pairwise(verified_flags), strict=True
        ):
            is_split = is_verified != is_next_verified and not self._starts_lowercase(index)
            self.inner_boundary_logits[index] = 1.0 if is_split else 0.0

    def _starts_lowercase(self, index: int) -> bool:
        return strip_punctuation(self._get_reference_text(index))[:1].islower()

    def _is_sentence_boundary(self, index: int) -> bool:
        return (
            index in (0, len(self.sentence_ids))
            or self.sentence_ids[index - 1] != self.sentence_ids[index]
        )

    def _get_reference_text(self, index: int) -> str:
        return join_tokens(get_tokens(self.aligned_words[index]))

    def _get_preceding_tokens(self, index: int) -> list[Token]:
        """Return the reference tokens that end before hypothesis word `index`.

        If the recogniser split a reference word, its tokens are assigned to the first part.
        """
        index -= 1
        while not self.aligned_words[index] and index in self.forbidden_boundaries:
            index -= 1
        return get_tokens(self.aligned_words[index])

    def compute_end_logit(self, start: int, index: int) -> float | None:
        """Return the logit of a sentence end before word `index`; `start` is unused.

        The result is infinite at a sentence boundary of the book, and None at one of
        `forbidden_boundaries`. Except for `inner_boundary_logits`, it is otherwise below
        `MIN_SENTENCE_END_LOGIT`.
        """
        if self._is_sentence_boundary(index):
            return math.inf
        if index in self.forbidden_boundaries:
            return None
        if index in self.inner_boundary_logits:
            return self.inner_boundary_logits[index]
        has_strong_punctuation = bool(
            set(split_punctuation(join_tokens(self._get_preceding_tokens(index)))[2])
            & set(";:—–؛!?")
        )
        pause_score = min(compute_pause_length(self.boundaries, index) / LONG_PAUSE_SAMPLES, 1)
        return (
            MIN_SENTENCE_END_LOGIT
            - 5
            + 2 * self.follows_punctuation(index)
            + has_strong_punctuation
            + pause_score
        )

    def is_sentence_start(self, index: int, follows_complete_sentence: bool) -> bool:
        """Return whether word `index` starts an independent part, or a sentence not in lowercase."""
        return index in self.inner_boundary_logits or (
            self._is_sentence_boundary(index) and not self._starts_lowercase(index)
        )

    def is_sentence_end(self, start: int, stop: int) -> bool:
        """Return whether a sentence or independent part ends before `stop`; `start` is unused.

        A heading has no final punctuation and does not count as a sentence.
        """
        is_unpunctuated = any(
            token.is_unpunctuated or token.is_in_couplet
            for token in self._get_preceding_tokens(stop)
        )
        return stop in self.inner_boundary_logits or (
            self._is_sentence_boundary(stop) and (is_unpunctuated or self.follows_punctuation(stop))
        )

    def follows_punctuation(self, index: int) -> bool:
        """Return whether the reference has punctuation before word `index`."""
        return has_trailing_punctuation(join_tokens(self._get_preceding_tokens(index)))

    def _get_aligned_words(self, word_range: range) -> list[AlignedWord]:
        return [aligned_word for index in word_range for aligned_word in self.aligned_words[index]]

    def compute_match_score(self, word_range: range) -> float:
        """Return the minimum match score in `word_range`, or 0 if it has no aligned words."""
        return round(
            min(
                (aligned_word.score or 0.0 for aligned_word in self._get_aligned_words(word_range)),
                default=0.0,
            ),
            2,
        )

    def compute_hypothesis_scores(self, word_range: range) -> list[float | None]:
        """Return, for each hypothesis word in `word_range`, the minimum score of its book words."""
        return [
            find_min_score(aligned_word.score for aligned_word in self.aligned_words[index])
            for index in word_range
        ]

    def create_clip_text(self, word_range: range) -> ClipText | None:
        """Return the reference text and word times of `word_range`, or None if it has no text."""
        aligned_words = self._get_aligned_words(word_range)
        has_text = join_tokens(get_tokens(aligned_words))
        return ClipText.from_aligned_words(aligned_words) if has_text else None

    def is_contained_in(self, word_range: range, clip_span: Span) -> bool:
        """Return whether `clip_span` contains each reference word of `word_range`.

        The result is false if there are no such words, if there is unaligned speech between them,
        or if the range starts or ends at a forbidden boundary inside a sentence.
        """
        aligned_words = [
            aligned_word
            for aligned_word in self._get_aligned_words(word_range)
            if aligned_word.tokens
        ]
        return (
            bool(aligned_words)
            and all(
                self._is_sentence_boundary(index) or index not in self.forbidden_boundaries
                for index in (word_range.start, word_range.stop)
            )
            and not any(
                aligned_word.precedes_unaligned_speech for aligned_word in aligned_words[:-1]
            )
            and all(
                edge_word.span and clip_span.clamp(edge_word.span.middle) == edge_word.span.middle
                for edge_word in (aligned_words[0], aligned_words[-1])
            )
        )
