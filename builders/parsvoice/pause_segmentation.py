"""The default segmentation: transcribes a chapter once and splits it at pauses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice, pairwise

from builders.alignment.boundaries import Boundary, BoundaryLimits, find_word_boundaries
from builders.alignment.error_model import combine_probabilities, estimate_hypothesis_errors
from builders.alignment.sentence_segmentation import (
    MIN_PAUSE_SAMPLES,
    Sentence,
    SentenceSegmenter,
    WordBoundaries,
    find_phrase_boundaries,
    has_trailing_punctuation,
)
from builders.alignment.verifier import MIN_VERIFICATION_SCORE
from builders.audio.loudness import Loudness
from builders.audio.span import Span
from builders.parsvoice.book_alignment import BookAlignment
from builders.parsvoice.boundary_scoring import create_boundary_scorer
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.clips import CandidateClip
from builders.parsvoice.phrase_diarization import PhraseDiarizer
from builders.parsvoice.respelling import respell_words
from builders.parsvoice.thresholds import MIN_MATCH_SCORE
from builders.parsvoice.transcription import (
    NormalizedWord,
    has_too_few_letters,
    is_hallucination,
    transcribe_chapter,
)
from builders.parsvoice.word_checks import check_words
from builders.text.sentences import has_sentence_terminator


def _transcribe_with_boundaries(
    context: ChapterContext,
) -> tuple[list[NormalizedWord], WordBoundaries]:
    """Return the respelled hypothesis words of the chapter in `context`, and their boundaries.

    A phrase with too few letters for its speech is a hallucination, and is removed. Each phrase is
    tested separately, because correct adjacent words would mask it.
    """
    words = transcribe_chapter(context.recognizer, context.loudness, context.language)
    follows_punctuation_flags = [True, *(has_trailing_punctuation(word.text) for word in words)]
    boundaries = find_word_boundaries(
        [word.span for word in words],
        follows_punctuation_flags,
        context.loudness,
        MIN_PAUSE_SAMPLES,
    )
    kept_indices: list[int] = []
    for start, stop in pairwise(find_phrase_boundaries(boundaries)):
        span = Span(words[start].span.start, words[stop - 1].span.end)
        if not has_too_few_letters(words[start:stop], span, context.loudness):
            kept_indices += range(start, stop)
    kept_words = [words[index] for index in kept_indices]
    return (
        respell_words(kept_words, context.recognizer, context.language),
        [boundaries[index] for index in kept_indices],
    )


def _is_safe_boundary(boundary: Boundary, loudness: Loudness) -> bool:
    """Return whether `boundary` is safe, counting only the silent part of its pause.

    The voice activity detector also classifies music as a pause.
    """
    if boundary.position not in (0, loudness.full_span.end):
        boundary = replace(
            boundary,
            pause_samples=min(
                boundary.pause_samples, loudness.compute_low_energy_length(boundary.position)
            ),
        )
    return BoundaryLimits(min_pause_samples=MIN_PAUSE_SAMPLES).is_safe(boundary)


def _has_clean_cuts(
    words: Sequence[NormalizedWord], boundaries: WordBoundaries, loudness: Loudness
) -> bool:
    # A period without a pause, one word from a boundary, means that this word belongs to the
    # adjacent sentence.
    edge_indices = {0, len(words) - 2} if len(words) > 1 else set()
    return (
        _is_safe_boundary(boundaries[0][0], loudness)
        and _is_safe_boundary(boundaries[-1][1], loudness)
        and not any(
            has_sentence_terminator(words[index].text)
            and boundaries[index][1].pause_samples < MIN_PAUSE_SAMPLES
            for index in edge_indices
        )
    )


def _estimate_word_errors(
    context: ChapterContext, words: Sequence[NormalizedWord]
) -> list[float | None]:
    """Return the probability that each of `words` is a recognition error, judged without a book."""
    parts = [part for word in words for part in word.parts]
    probabilities = iter(
        estimate_hypothesis_errors(parts, context.track.loudness, context.language)
    )
    return [combine_probabilities(islice(probabilities, len(word.parts))) for word in words]


class _ChapterSegmenter:
    """Splits one chapter into sentence clips."""

    def __init__(self, context: ChapterContext) -> None:
        self.context, (self.words, self.boundaries) = context, _transcribe_with_boundaries(context)
        self.diarizer = PhraseDiarizer(context, self.boundaries)
        self.word_checks = check_words(context, self.words)
        self.error_probabilities = _estimate_word_errors(context, self.words)

    def iter_clips(self) -> Iterator[CandidateClip]:
        """Yield the candidate clips, first of the unaligned word ranges, then of the aligned."""
        context, words, boundaries = self.context, self.words, self.boundaries
        if not words:
            return
        alignment = (
            BookAlignment(context.book_text, context, words, boundaries)
            if context.book_text
            else None
        )
        flagged_ranges = (
            list(alignment.iter_word_ranges()) if alignment else [(range(len(words)), False)]
        )
        texts = [word.text for word in words]
        for is_aligned, group in groupby(
            sorted(flagged_ranges, key=lambda item: item[1]), lambda item: item[1]
        ):
            word_ranges, range_alignment = (
                [word_range for word_range, _ in group],
                alignment if is_aligned else None,
            )
            boundary_scorer = range_alignment or create_boundary_scorer(
                context, words, boundaries, word_ranges
            )
            segmenter = SentenceSegmenter(
                texts,
                boundaries,
                boundary_scorer,
                self.diarizer.has_speaker_change,
                context.duration_range,
            )
            for word_range in word_ranges:
                yield from (
                    self._create_clip(sentence, range_alignment)
                    for sentence in segmenter.generate_sentences(word_range)
                )

    def _create_clip(self, sentence: Sentence, alignment: BookAlignment | None) -> CandidateClip:
        word_range, span, loudness = sentence.word_range, sentence.span, self.context.loudness
        words, boundaries = (
            self.words[word_range.start : word_range.stop],
            self.boundaries[word_range.start : word_range.stop],
        )
        checks = self.word_checks[word_range.start : word_range.stop]
        if alignment:
            match_score, is_fully_transcribed = (
                alignment.compute_match_score(word_range),
                alignment.is_contained_in(word_range, span),
            )
        else:
            match_score = MIN_VERIFICATION_SCORE if self.context.book_text else 0.0
            is_fully_transcribed = not any(check.precedes_omission for check in checks[:-1])
        return CandidateClip(
            words,
            span,
            sentence.completion_status,
            *self.diarizer.compute_embedding(word_range),
            has_clean_cuts=is_fully_transcribed
            and _has_clean_cuts(words, boundaries, loudness)
            and not any(check.is_overlong for check in checks),
            is_single_speaker=self.diarizer.is_single_speaker(word_range),
            is_hallucinated=is_hallucination(
                words, span, loudness, bool(alignment) and match_score >= MIN_MATCH_SCORE
            ),
            word_confidence=min(check.confidence for check in checks),
            spoken_forms=[check.spoken_form for check in checks],
            reference=alignment.create_clip_text(word_range) if alignment else None,
            match_score=match_score,
            word_scores=alignment.compute_hypothesis_scores(word_range) if alignment else (),
            word_error_probabilities=self.error_probabilities[word_range.start : word_range.stop],
        )


def find_clips(context: ChapterContext) -> list[CandidateClip]:
    """Return the candidate clips of the chapter in `context`, in time order."""
    return sorted(_ChapterSegmenter(context).iter_clips(), key=lambda clip: clip.span)
