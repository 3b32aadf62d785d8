"""Detects speaker changes and computes clip embeddings from one embedding per phrase."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from builders.alignment.boundaries import PAUSE_MARGIN_SAMPLES, Boundary
from builders.alignment.sentence_segmentation import find_phrase_boundaries
from builders.audio.span import Samples, Span
from builders.inference.overlap_detection import find_speaker_changes
from builders.parsvoice.chapter_context import ChapterContext
from builders.speakers.calibration import SimilarityStatistics, estimate_calibration
from builders.speakers.local_clustering import apply_duration_correction
from builders.speakers.speech_embeddings import remove_silence


class PhraseDiarizer:
    """Detects speaker changes in a chapter from phrase embeddings and the segmentation model."""

    def __init__(
        self, context: ChapterContext, boundaries: Sequence[tuple[Boundary, Boundary]]
    ) -> None:
        self.context, self.boundaries, loudness = context, boundaries, context.loudness
        self.phrase_boundaries = find_phrase_boundaries(boundaries)
        phrases = [
            remove_silence(
                loudness, Span(boundaries[start][0].position, boundaries[stop - 1][1].position)
            )
            for start, stop in pairwise(self.phrase_boundaries)
        ]
        self.speech_seconds = np.array(
            [sum(span.seconds for span in spans) for spans in phrases], np.float32
        )
        self.embeddings = context.embed_clips([tuple(spans) for spans in phrases])
        self.calibration = context.calibration or estimate_calibration(
            [SimilarityStatistics.from_recordings([(self.embeddings, self.speech_seconds)])]
        )
        spans = (span for spans in phrases for span in spans)
        self.speaker_changes = find_speaker_changes(context.overlap_cache, context.track, spans)

    def _find_changes(self, span: Span) -> list[Span]:
        first_index = bisect_left(self.speaker_changes, span.start, key=lambda change: change.end)
        return self.speaker_changes[
            first_index : bisect_left(
                self.speaker_changes, span.end, key=lambda change: change.start
            )
        ]

    def _find_phrase_range(self, word_range: range) -> range:
        return range(
            bisect_left(self.phrase_boundaries, word_range.start + 1) - 1,
            bisect_left(self.phrase_boundaries, word_range.stop),
        )

    def compute_embedding(self, word_range: range) -> tuple[Samples, float]:
        """Return the unit-length speaker embedding of `word_range` and its seconds of speech."""
        phrase_range = self._find_phrase_range(word_range)
        weighted_sum = self.speech_seconds[phrase_range] @ self.embeddings[phrase_range]
        return weighted_sum / max(float(np.linalg.norm(weighted_sum)), 1e-9), float(
            self.speech_seconds[phrase_range].sum()
        )

    def _compute_similarity(self, left_range: range, right_range: range) -> float:
        embeddings, speech_seconds = zip(
            self.compute_embedding(left_range), self.compute_embedding(right_range), strict=True
        )
        left_embedding, right_embedding = apply_duration_correction(
            np.array(embeddings), np.array(speech_seconds), self.calibration
        )
        return float(left_embedding @ right_embedding)

    def has_speaker_change(self, left_range: range, right_range: range) -> bool:
        """Return whether the word ranges `left_range` and `right_range` have different speakers.

        The minimum similarity is higher where the segmentation model detects a change.
        """
        end_boundary, start_boundary = (
            self.boundaries[right_range.start - 1][1],
            self.boundaries[right_range.start][0],
        )
        changes = self._find_changes(
            Span(
                end_boundary.position - PAUSE_MARGIN_SAMPLES,
                start_boundary.position + PAUSE_MARGIN_SAMPLES,
            )
        )
        min_similarity = (
            self.calibration.local_merge_threshold
            if changes
            else self.calibration.speaker_change_threshold
        )
        return self._compute_similarity(left_range, right_range) < min_similarity

    def _is_confirmed_change(self, change_span: Span, phrase_span: Span) -> bool:
        """Return whether the embeddings on both sides of `change_span` in `phrase_span` differ.

        The segmentation model occasionally switches its label for the same speaker.
        """
        if change_span.start <= phrase_span.start or change_span.end >= phrase_span.end:
            return False
        sides = Span(phrase_span.start, change_span.start), Span(change_span.end, phrase_span.end)
        side_spans = [tuple(remove_silence(self.context.loudness, side)) for side in sides]
        speech_seconds = np.array([sum(span.seconds for span in side) for side in side_spans])
        left_embedding, right_embedding = apply_duration_correction(
            self.context.embed_clips(side_spans), speech_seconds, self.calibration
        )
        return bool(left_embedding @ right_embedding < self.calibration.local_merge_threshold)

    def is_single_speaker(self, word_range: range) -> bool:
        """Return whether `word_range` contains no speaker change.

        Only the segmentation model can locate a change inside a phrase.
        """
        phrase_range = self._find_phrase_range(word_range)
        inner_boundaries = self.phrase_boundaries[phrase_range.start + 1 : phrase_range.stop]
        for start, stop in pairwise([word_range.start, *inner_boundaries, word_range.stop]):
            phrase_span = Span(
                self.boundaries[start][0].position + PAUSE_MARGIN_SAMPLES,
                self.boundaries[stop - 1][1].position - PAUSE_MARGIN_SAMPLES,
            )
            if any(
                self._is_confirmed_change(change, phrase_span)
                for change in self._find_changes(phrase_span)
            ):
                return False
        return not any(
            self.has_speaker_change(range(word_range.start, index), range(index, word_range.stop))
            for index in inner_boundaries
        )
