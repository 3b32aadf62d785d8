"""The results of processing one chapter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from builders.alignment.aligned_text import (
    compute_word_error_probabilities,
    compute_word_scores,
    format_spoken_text,
    get_tokens,
    locate_words,
)
from builders.alignment.aligned_word import AlignedWord
from builders.audio.signal_metrics import SignalMetrics
from builders.audio.span import Samples, Span
from builders.parsvoice.transcription import NormalizedWord
from builders.pipeline.recording_reports import RecordingMetadata
from builders.speech.dnsmos import DnsmosScores
from builders.text.transcript import join_tokens


@dataclass(frozen=True, slots=True)
class ClipText:
    """The transcript of a clip, with the time, character offsets and score of each word."""

    text: str
    spoken_form: str | None
    word_spans: list[Span | None]  # sample indices; None for a word without times
    character_ranges: list[tuple[int, int]]  # of each word in `text`
    word_scores: list[float | None]  # against the book; None for a word that is not aligned with it
    word_error_probabilities: list[float | None]

    @classmethod
    def from_aligned_words(cls, words: Sequence[AlignedWord]) -> ClipText:
        """Return the reference text of `words`."""
        return cls(
            join_tokens(get_tokens(words)),
            format_spoken_text(words),
            *locate_words(words),
            compute_word_scores(words),
            compute_word_error_probabilities(words),
        )


@dataclass(frozen=True, slots=True)
class CandidateClip:
    """A clip as a preset segments it, before its audio metrics are computed."""

    words: Sequence[NormalizedWord]
    span: Span
    completion_status: str
    embedding: Samples
    speech_seconds: float
    word_confidence: float
    has_clean_cuts: bool = True
    is_single_speaker: bool = True
    is_hallucinated: bool = False
    spoken_forms: Sequence[str | None] = ()  # per word; empty if the preset does not determine them
    reference: ClipText | None = None
    match_score: float = 0.0
    word_scores: Sequence[float | None] = ()  # per word, against the book; empty if not aligned
    word_error_probabilities: Sequence[float | None] = ()  # per word; empty if not estimated


@dataclass(frozen=True, slots=True)
class Clip:
    """A processed clip, with its transcripts, audio metrics and speaker embedding."""

    span: Span
    chapter_title: str | None
    raw_text: str
    hypothesis: ClipText
    reference: ClipText | None
    match_score: float
    completion_status: str
    has_clean_cuts: bool
    is_single_speaker: bool
    overlap_seconds: float
    asr_confidence: float
    word_confidence: float
    audio_metrics: SignalMetrics
    dnsmos_scores: DnsmosScores | None
    audio_quality_score: int
    speech_seconds: float
    embedding_bytes: bytes
    is_replaced: bool = False  # `reference` is a reviewer's text

    def without_reference(self) -> Clip:
        """Return the clip as if its book had no text."""
        word_scores: list[float | None] = [None] * len(self.hypothesis.word_scores)
        hypothesis = replace(self.hypothesis, word_scores=word_scores)
        return replace(self, hypothesis=hypothesis, reference=None, match_score=0.0)

    @property
    def speaker_embedding(self) -> Samples:
        """The speaker embedding, decoded from float16 to float32."""
        return np.frombuffer(self.embedding_bytes, "<f2").astype(np.float32)


@dataclass(frozen=True)
class ChapterClips:
    """The cached result of processing one chapter."""

    metadata: RecordingMetadata
    clips: list[Clip]
    dropped_samples: dict[str, int]  # by reason
    source_rate: int
    recognition_count: int  # windows or clips passed to the recogniser
