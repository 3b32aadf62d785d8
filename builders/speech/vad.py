"""Voice activity detection with Silero, to find pauses in audio with music or noise."""

from collections.abc import Sequence
from importlib.metadata import distribution, version
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import numpy as np

from builders.audio.loudness import Loudness, find_mask_spans
from builders.audio.span import FRAME_SAMPLES, Samples, Span, to_samples
from builders.audio.track import Track

WEIGHTS_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
HOP_SAMPLES = 512  # samples per speech probability
CHUNK_SAMPLES, CHUNK_BATCH_SIZE = 2000 * HOP_SAMPLES, 8
MIN_PEAK_PROBABILITY, MIN_FRAME_PROBABILITY = 0.5, 0.2
MIN_GAP_SAMPLES = to_samples(0.12)
MAX_ONSET_ERROR_SAMPLES, MAX_REVERB_SAMPLES = to_samples(0.45), to_samples(0.9)


def get_silero_identity() -> dict[str, str]:
    """Return the name and revision of the Silero model."""
    return {"name": "silero-vad", "revision": version("silero-vad")}


class VoiceActivityDetector(Protocol):
    """A model that predicts the probability of speech."""

    def detect_speech(self, chunks: Sequence[Samples]) -> list[Samples]:
        """Return the speech probability per `HOP_SAMPLES` samples, for each of `chunks`."""


def load_silero(device: str) -> VoiceActivityDetector:
    """Return the Silero voice activity detector, loaded on `device`."""
    from builders.speech.silero import Silero

    # Only the weights file is used, because importing `silero_vad` sets torch to one thread.
    return Silero(
        Path(str(distribution("silero-vad").locate_file(WEIGHTS_FILE))), HOP_SAMPLES, device
    )


def find_speech_spans(detector: VoiceActivityDetector, track: Track) -> list[Span]:
    """Return the spans of `track` that `detector` classifies as speech.

    In each span, all frames exceed `MIN_FRAME_PROBABILITY` and one exceeds `MIN_PEAK_PROBABILITY`.
    """
    chunk_spans = [
        Span(start, min(start + CHUNK_SAMPLES, track.length))
        for start in range(0, track.length, CHUNK_SAMPLES)
    ]
    batches = (
        chunk_spans[start : start + CHUNK_BATCH_SIZE]
        for start in range(0, len(chunk_spans), CHUNK_BATCH_SIZE)
    )
    batch_outputs = (
        detector.detect_speech([track.read(chunk_span) for chunk_span in batch])
        for batch in batches
    )
    hop_probabilities = np.concatenate(
        [probabilities for batch_output in batch_outputs for probabilities in batch_output]
    )
    frame_probabilities = hop_probabilities[
        np.arange(track.length // FRAME_SAMPLES) * FRAME_SAMPLES // HOP_SAMPLES
    ]
    return [
        span
        for span in find_mask_spans(frame_probabilities > MIN_FRAME_PROBABILITY)
        if frame_probabilities[span.frames].max() > MIN_PEAK_PROBABILITY
    ]


def compute_vad_loudness(track: Track, speech_spans: Sequence[Span]) -> Loudness:
    """Return the loudness of `track`, with the gaps between `speech_spans` marked as pauses.

    Gaps shorter than `MIN_GAP_SAMPLES` are ignored. The detector misses low-energy word boundaries,
    so an energy-based pause takes precedence within `MAX_REVERB_SAMPLES` of the start of a gap, or
    within `MAX_ONSET_ERROR_SAMPLES` of its end.
    """
    original_loudness = track.loudness
    silence_mask = original_loudness.silence_mask.copy()
    bounded_spans = [Span(0, 0), *speech_spans, Span(track.length, track.length)]
    for previous_span, next_span in pairwise(bounded_spans):
        gap = Span(previous_span.end, next_span.start)
        if gap.length < MIN_GAP_SAMPLES:
            continue
        search_span = Span(gap.start - MIN_GAP_SAMPLES, gap.end + MIN_GAP_SAMPLES)
        pauses = [
            pause
            for pause in original_loudness.find_pauses(search_span)
            if pause.length >= MIN_GAP_SAMPLES
        ]
        start, end = gap.start, gap.end
        if pauses and start and pauses[0].start < start + MAX_REVERB_SAMPLES:
            start = pauses[0].start
        if pauses and end < track.length and pauses[-1].end > end - MAX_ONSET_ERROR_SAMPLES:
            end = pauses[-1].end
        silence_mask[Span(start, end).frames] = True
    vad_loudness = Loudness(original_loudness.levels)
    vad_loudness.silence_mask = silence_mask
    return vad_loudness
