"""Whisper with a fallback: a window whose output loops or stops early is decoded in halves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from builders.audio.loudness import Loudness, compute_frame_levels
from builders.audio.span import Samples, Span, to_samples
from builders.audio.windows import Window
from builders.speech.recognizer import BatchScorer, Fit, FitRequest, Recognition, Word
from builders.speech.speaking_rate import compute_excess_speech_samples

MAX_EXCESS_SPEECH_SAMPLES = to_samples(1.5)
MIN_PAUSE_SAMPLES, MIN_SAMPLES_PER_LETTER = to_samples(0.15), to_samples(0.03)
MIN_BISECTED_WINDOW_SAMPLES = to_samples(5)


class SinglePassRecognizer(BatchScorer, Protocol):
    """A recogniser and batch scorer that decodes each window once, without a fallback."""

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`."""


class WhisperRecognizer:
    """A `Recognizer` and `TextScorer` that adds the bisection fallback to `single_pass`."""

    window_seconds = 30.0

    def __init__(self, single_pass: SinglePassRecognizer) -> None:
        self.single_pass = single_pass

    def recognize(self, windows: Sequence[Samples]) -> Iterator[Recognition]:
        """Yield the hypothesis for each of `windows`.

        A window with at least `MAX_EXCESS_SPEECH_SAMPLES` of untranscribed speech is decoded again
        in halves. Its hypothesis omits any half that still has untranscribed speech, and is empty
        if the window is shorter than `MIN_BISECTED_WINDOW_SAMPLES`.
        """
        for window, initial_recognition in zip(
            windows, list(self.single_pass.recognize(windows)), strict=True
        ):
            loudness = Loudness(compute_frame_levels(window))
            # Whisper may also emit only a label for introductory music, and then stop.
            if (
                _count_untranscribed_samples(
                    initial_recognition.words, loudness.full_span, loudness
                )
                >= MAX_EXCESS_SPEECH_SAMPLES
            ):
                words = list(self._recognize_halves(window, loudness))
            else:
                words = [trim_leading_pause(word, loudness) for word in initial_recognition.words]
            yield Recognition(words, initial_recognition.evidence)

    def fit(self, recognition: Recognition, words: range, texts: Sequence[str]) -> list[Fit]:
        """Score each of `texts` as a substitute for the range `words` of `recognition`."""
        return self.fit_all([FitRequest(recognition, words, texts)])[0]

    def fit_all(self, places: Sequence[FitRequest]) -> list[list[Fit]]:
        """Return a `Fit` per text for each request in `places`."""
        return self.single_pass.fit_all(places)

    def _recognize_halves(self, window: Samples, loudness: Loudness) -> Iterator[Word]:
        half_spans = _bisect_window(loudness)
        recognitions = self.recognize(
            [window[half_span.start : half_span.end] for half_span in half_spans]
        )
        for half_span, recognition in zip(half_spans, recognitions, strict=True):
            if _count_untranscribed_samples(recognition.words, half_span, loudness) <= 0:
                yield from (word.located_in(Window((half_span,))) for word in recognition.words)


def _count_untranscribed_samples(words: Sequence[Word], span: Span, loudness: Loudness) -> int:
    return compute_excess_speech_samples(
        (word.text for word in words), loudness.count_speech_samples(span)
    )


def _bisect_window(loudness: Loudness) -> list[Span]:
    if (end := loudness.full_span.end) < MIN_BISECTED_WINDOW_SAMPLES:
        return []
    split_position = loudness.find_split_position(Span(end // 3, end * 2 // 3))
    return [Span(0, split_position), Span(split_position, end)]


def trim_leading_pause(word: Word, loudness: Loudness) -> Word:
    """Return `word` with its start moved past a leading pause in `loudness`, if there is one.

    Whisper starts a word at the end of the previous one, so its span may include a pause and noise.
    """
    min_word_samples = MIN_SAMPLES_PER_LETTER * max(3, sum(map(str.isalnum, word.text)))
    for pause in reversed(loudness.find_pauses(word.span)):
        if pause.length >= MIN_PAUSE_SAMPLES and word.span.end - pause.end >= min_word_samples:
            return replace(word, span=Span(pause.end - MIN_PAUSE_SAMPLES // 2, word.span.end))
    return word
