"""The presets: each supplies its thresholds, alignment method and segmentation method."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from builders.alignment.aligned_word import AlignedWord
from builders.alignment.run_segmentation import RunLimits, Segment, Segmenter
from builders.alignment.spoken_labels import remove_unspoken_labels
from builders.alignment.transcript_alignment import align_transcript
from builders.audio.span import Span
from builders.audio.windows import plan_windows
from builders.inference.cached_recognizer import CachedRecognizer
from builders.inference.gap_decoding import decode_gaps
from builders.parczech import paper
from builders.parczech.thresholds import (
    DEFAULT_THRESHOLDS,
    MAX_CLIP_SECONDS,
    PAPER_THRESHOLDS,
    Thresholds,
)
from builders.text.languages.base import Language
from builders.text.transcript import Token
from builders.text.words import strip_punctuation


class Preset(Protocol):
    """The steps and thresholds that `--preset` selects."""

    name: str
    thresholds: Thresholds
    uses_likelihoods: bool
    supports_second_pass: bool
    checks_voices: bool

    def align_tokens(
        self, tokens: Sequence[Token], recognizer: CachedRecognizer, language: Language
    ) -> list[AlignedWord]:
        """Align the reference `tokens`, in `language`, to the hypothesis of `recognizer`."""

    def segment_sentences(self, aligned_words: Sequence[AlignedWord]) -> Iterator[Segment]:
        """Yield the sentence segments of `aligned_words`."""

    def segment_runs(
        self,
        aligned_words: Sequence[AlignedWord],
        limits: RunLimits,
        excluded_spans: Sequence[Span],
    ) -> Iterator[Segment]:
        """Yield single-speaker runs of `aligned_words`, given `limits` and `excluded_spans`."""


class DefaultPreset:
    """This project's method, which verifies mismatches and refines boundaries."""

    name = "default"
    thresholds: Thresholds = DEFAULT_THRESHOLDS
    uses_likelihoods, supports_second_pass, checks_voices = True, False, True

    def align_tokens(
        self, tokens: Sequence[Token], recognizer: CachedRecognizer, language: Language
    ) -> list[AlignedWord]:
        """Align `tokens` to the hypothesis of `recognizer`, and verify each mismatch."""
        return align_transcript(tokens, recognizer, language)

    def segment_sentences(self, aligned_words: Sequence[AlignedWord]) -> Iterator[Segment]:
        """Yield the sentences of `aligned_words`, with overlong ones split into clauses."""
        return Segmenter(aligned_words).generate_sentences(MAX_CLIP_SECONDS)

    def segment_runs(
        self,
        aligned_words: Sequence[AlignedWord],
        limits: RunLimits,
        excluded_spans: Sequence[Span],
    ) -> Iterator[Segment]:
        """Yield verified runs within `limits` that do not overlap `excluded_spans`."""
        return Segmenter(aligned_words).generate_runs(limits, excluded_spans)


class PaperPreset:
    """The paper's method, which filters by edit distance and cuts at word timestamps."""

    name = "paper"
    thresholds: Thresholds = PAPER_THRESHOLDS
    uses_likelihoods, supports_second_pass, checks_voices = False, True, False

    def align_tokens(
        self, tokens: Sequence[Token], recognizer: CachedRecognizer, language: Language
    ) -> list[AlignedWord]:
        """Transcribe the entire recording with `recognizer`, and align `tokens` globally."""
        windows = plan_windows(recognizer.track.loudness, recognizer.window_seconds)
        words = decode_gaps(
            recognizer.recognize_windows(windows), recognizer, recognizer.track.loudness
        )
        spoken_words = [word for word in words if strip_punctuation(word.text)]
        return paper.align_tokens(remove_unspoken_labels(tokens, spoken_words, language), words)

    def segment_sentences(self, aligned_words: Sequence[AlignedWord]) -> Iterator[Segment]:
        """Yield the sentences of `aligned_words`, bounded by word timestamps."""
        return paper.segment_sentences(aligned_words)

    def segment_runs(
        self,
        aligned_words: Sequence[AlignedWord],
        limits: RunLimits,
        excluded_spans: Sequence[Span],
    ) -> Iterator[Segment]:
        """Yield runs with the minimum word count of `limits`; `excluded_spans` is ignored."""
        return paper.segment_runs(aligned_words, limits.min_words)


PRESETS: tuple[Preset, ...] = (DefaultPreset(), PaperPreset())
