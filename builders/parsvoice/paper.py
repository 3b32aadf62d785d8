"""The paper's segmentation and trimming, kept as the baseline (`--preset paper`)."""

from collections.abc import Iterator

import numpy as np
import webrtcvad

from builders.alignment.completion_status import COMPLETE, INCOMPLETE
from builders.audio.loudness import find_mask_spans
from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Span, to_samples
from builders.audio.windows import Window
from builders.parsvoice.chapter_context import ChapterContext
from builders.parsvoice.clips import CandidateClip
from builders.parsvoice.transcription import NormalizedWord, normalize_words
from builders.text.languages.base import Language

VAD_FRAME_SAMPLES = 3 * FRAME_SAMPLES
STEP_SAMPLES = to_samples(0.1)
MAX_EXTENSION_STEPS, MAX_TRIM_STEPS = 50, 30
MIN_TRIMMED_SAMPLES, MAX_WINDOW_SAMPLES = to_samples(0.5), to_samples(30)


class PaperSegmenter:
    """Segments a chapter with WebRTC VAD, then extends and trims each segment by repeated ASR."""

    def __init__(self, context: ChapterContext) -> None:
        self.context, self.track, self.language = context, context.track, context.language

    def _detect_speech_spans(self) -> list[Span]:
        detector, gain = webrtcvad.Vad(0), 0.95 * 32767 / self.track.peak_amplitude
        frames = (
            self.track.read(Span(start, start + VAD_FRAME_SAMPLES))
            for start in range(0, self.track.length - VAD_FRAME_SAMPLES + 1, VAD_FRAME_SAMPLES)
        )
        speech_mask = [
            detector.is_speech((frame * gain).astype("<i2").tobytes(), SAMPLE_RATE)
            for frame in frames
        ]
        return find_mask_spans(
            np.repeat(np.array(speech_mask, bool), VAD_FRAME_SAMPLES // FRAME_SAMPLES)
        )

    def _recognize_span(self, span: Span) -> list[NormalizedWord]:
        window_starts = range(span.start, span.end - STEP_SAMPLES + 1, MAX_WINDOW_SAMPLES)
        windows = [
            Window((Span(start, min(span.end, start + MAX_WINDOW_SAMPLES)),))
            for start in window_starts
        ]
        return normalize_words(self.context.recognizer.recognize_words(windows), self.language)

    def _compute_phonetic_keys(self, words: list[NormalizedWord]) -> list[str]:
        """Return keys for `words` that ignore case and punctuation, which the paper's ASR omits."""
        return [Language.compute_phonetic_key(self.language, word.text) for word in words]

    def _is_complete(self, words: list[NormalizedWord]) -> bool:
        return self.context.text_models.score_sentence_end([word.text for word in words]) > 0

    def _extend_span(
        self, span: Span, words: list[NormalizedWord]
    ) -> tuple[Span, list[NormalizedWord]]:
        for _ in range(MAX_EXTENSION_STEPS):
            extended_span = Span(span.start, span.end + STEP_SAMPLES)
            if (
                self._is_complete(words)
                or extended_span.end > self.track.length
                or not (hypothesis := self._recognize_span(extended_span))
            ):
                break
            span, words = extended_span, hypothesis
        return span, words

    def _trim_span(self, span: Span, words: list[NormalizedWord], trim_start: bool) -> Span:
        """Trim the start of `span` if `trim_start`, else its end, while the hypothesis is `words`.

        The trim starts at 3 s and is halved until the hypothesis is unchanged. It then grows in
        steps of 0.1 s while the hypothesis stays unchanged.
        """

        def shorten_span(step_count: int) -> Span:
            return (
                Span(span.start + step_count * STEP_SAMPLES, span.end)
                if trim_start
                else Span(span.start, span.end - step_count * STEP_SAMPLES)
            )

        def is_hypothesis_unchanged(step_count: int) -> bool:
            return shorten_span(
                step_count
            ).length >= MIN_TRIMMED_SAMPLES and self._compute_phonetic_keys(
                self._recognize_span(shorten_span(step_count))
            ) == self._compute_phonetic_keys(words)

        step_count = MAX_TRIM_STEPS
        while step_count and not is_hypothesis_unchanged(step_count):
            step_count //= 2
        while step_count < MAX_TRIM_STEPS and is_hypothesis_unchanged(step_count + 1):
            step_count += 1
        return shorten_span(step_count)

    def iter_clips(self) -> Iterator[CandidateClip]:
        """Yield a candidate clip for each speech span with a non-empty hypothesis."""
        for speech_span in self._detect_speech_spans():
            if words := self._recognize_span(speech_span):
                span, words = self._extend_span(speech_span, words)
                span = self._trim_span(
                    self._trim_span(span, words, trim_start=True), words, trim_start=False
                )
                embedding = self.context.embed_clips([(span,)])[0]
                completion_status = COMPLETE if self._is_complete(words) else INCOMPLETE
                min_confidence = min(word.confidence for word in words)
                yield CandidateClip(
                    words, span, completion_status, embedding, span.seconds, min_confidence
                )
