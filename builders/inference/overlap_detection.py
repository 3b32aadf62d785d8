"""Detects overlapping speech and speaker changes in the candidate regions of a recording."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from builders.audio.loudness import find_mask_spans
from builders.audio.span import (
    FRAME_SAMPLES,
    Samples,
    Span,
    compute_total_overlap,
    merge_spans,
    to_samples,
)
from builders.audio.track import Track
from builders.inference.inference_cache import Device, InferenceCache, LazyModel
from builders.speech.checkpoints import Checkpoint
from builders.speech.overlap import WINDOW_SAMPLES, OverlapDetector, SpeakerActivity

WORD_MARGIN_SAMPLES = to_samples(0.5)  # exceeds the padding that any boundary adds to its words
WINDOW_BATCH_SIZE = 32
# Thresholds on the overlap probability. A short interjection may peak at only
# MIN_ISOLATED_PEAK_PROBABILITY. An echo peaks as high, but repeats within MAX_ECHO_GAP_SAMPLES.
(
    MIN_CANDIDATE_PROBABILITY,
    MIN_FRAME_PROBABILITY,
    MIN_ISOLATED_PEAK_PROBABILITY,
    MIN_PEAK_PROBABILITY,
) = 0.1, 0.4, 0.65, 0.92
MAX_ECHO_GAP_SAMPLES = to_samples(5)
MIN_TURN_SAMPLES = to_samples(0.3)
# (offset before the peak, length) of each window, in samples.
REFINEMENT_WINDOWS = ((to_samples(0.6), to_samples(5)), (to_samples(1), WINDOW_SAMPLES))


def create_lazy_detector(checkpoint: Checkpoint, device: Device) -> LazyModel[OverlapDetector]:
    """Return the overlap detector of `checkpoint`, to be loaded on `device` on first use."""
    identity = checkpoint.identity | {"answers": "overlaps and voices"}
    return device.create_lazy_model(identity, partial(OverlapDetector, checkpoint))


def predict_activity(
    cache: InferenceCache[OverlapDetector], track: Track, windows: Sequence[Span | tuple[Span, ...]]
) -> list[SpeakerActivity]:
    """Return the activity in `windows` of `track`, using `cache`; a tuple is concatenated."""

    def predict_batch(
        detector: OverlapDetector, uncached_windows: list[Span | tuple[Span, ...]]
    ) -> list[SpeakerActivity]:
        return detector.predict_activity(
            [
                track.read(window) if isinstance(window, Span) else track.read(*window)
                for window in uncached_windows
            ]
        )

    return cache.get_or_compute_many(windows, SpeakerActivity, predict_batch, WINDOW_BATCH_SIZE)


def _update_probabilities(
    cache: InferenceCache[OverlapDetector],
    track: Track,
    windows: Sequence[Span],
    probabilities: Samples,
) -> None:
    """Update the per-frame `probabilities` in place to the maximum predicted for `windows`."""
    for window, activity in zip(windows, predict_activity(cache, track, windows), strict=True):
        window_probabilities = probabilities[window.frames]
        np.maximum(window_probabilities, activity.overlap_probabilities, out=window_probabilities)


def _create_window(start: int, length: int, track: Track) -> Span:
    """Return a frame-aligned window of `length` samples from `start`.

    At the end of `track` the window is shifted back, because a short window is unreliable.
    """
    end = min(max(start, 0) // FRAME_SAMPLES * FRAME_SAMPLES + length, track.length)
    return Span(max(0, end - length), end)


def _find_grid_windows(track: Track, word_spans: Iterable[Span]) -> list[Span]:
    """Return the windows of a fixed grid that cover `word_spans`.

    With a fixed grid, most windows remain cached when the boundaries or the reference change.
    """
    clamp = track.loudness.full_span.clamp
    cell_indices = {
        cell_index
        for word_span in word_spans
        for cell_index in range(
            clamp(word_span.start - WORD_MARGIN_SAMPLES) // WINDOW_SAMPLES,
            (clamp(word_span.end + WORD_MARGIN_SAMPLES) - 1) // WINDOW_SAMPLES + 1,
        )
    }
    return [
        _create_window(cell_index * WINDOW_SAMPLES, WINDOW_SAMPLES, track)
        for cell_index in sorted(cell_indices)
    ]


def find_window_speaker_changes(window: Span, activity: SpeakerActivity) -> Iterator[Span]:
    """Yield the gaps between turns of different speakers in the `activity` of `window`."""
    turns = sorted(
        (turn, speaker)
        for speaker in (1, 2, 3)
        for turn in find_mask_spans(activity.speaker_labels == speaker, window.frames.start)
        if turn.length >= MIN_TURN_SAMPLES
    )
    for (previous_turn, previous_speaker), (next_turn, next_speaker) in pairwise(turns):
        if previous_speaker != next_speaker:
            yield Span(previous_turn.end, next_turn.start)


def find_speaker_changes(
    cache: InferenceCache[OverlapDetector], track: Track, word_spans: Iterable[Span]
) -> list[Span]:
    """Return the spans between turns of different speakers near `word_spans` in `track`.

    A second grid, shifted by half a window, covers the first grid's window boundaries. Predictions
    are cached in `cache`.
    """
    grid_windows = _find_grid_windows(track, word_spans)
    windows = [
        *grid_windows,
        *(
            _create_window(grid_window.middle, WINDOW_SAMPLES, track)
            for grid_window in grid_windows[:-1]
        ),
    ]
    predictions = zip(windows, predict_activity(cache, track, windows), strict=True)
    return merge_spans(
        change
        for window, activity in predictions
        for change in find_window_speaker_changes(window, activity)
    )


def find_overlaps(
    cache: InferenceCache[OverlapDetector], track: Track, word_spans: Iterable[Span]
) -> list[Span]:
    """Return the spans of overlapping speech near `word_spans` in `track`, using `cache`."""
    probabilities = np.zeros(track.length // FRAME_SAMPLES, np.float32)
    _update_probabilities(cache, track, _find_grid_windows(track, word_spans), probabilities)

    def get_peak_probability(span: Span) -> float:
        return float(probabilities[span.frames].max())

    uncertain_spans = [
        span
        for span in _merge_nearby_spans(find_mask_spans(probabilities > MIN_CANDIDATE_PROBABILITY))
        if get_peak_probability(span) < MIN_PEAK_PROBABILITY
    ]
    isolated_spans = [
        span for index, span in enumerate(uncertain_spans) if _is_isolated(uncertain_spans, index)
    ]
    peak_positions = [
        span.start + int(probabilities[span.frames].argmax()) * FRAME_SAMPLES
        for span in isolated_spans
    ]
    # The model is most confident near the start of its window.
    _update_probabilities(
        cache,
        track,
        [
            _create_window(peak_position - offset, length, track)
            for peak_position in peak_positions
            for offset, length in REFINEMENT_WINDOWS
        ],
        probabilities,
    )
    return [
        span
        for span in find_mask_spans(probabilities > MIN_FRAME_PROBABILITY)
        if get_peak_probability(span)
        >= (
            MIN_ISOLATED_PEAK_PROBABILITY
            if compute_total_overlap(isolated_spans, span)
            else MIN_PEAK_PROBABILITY
        )
    ]


def _merge_nearby_spans(spans: Sequence[Span]) -> list[Span]:
    """Merge the `spans` within `WORD_MARGIN_SAMPLES` of each other, which are one event."""
    return [
        Span(span.start, span.end - WORD_MARGIN_SAMPLES)
        for span in merge_spans(Span(span.start, span.end + WORD_MARGIN_SAMPLES) for span in spans)
    ]


def _is_isolated(spans: Sequence[Span], index: int) -> bool:
    """Return whether `spans[index]` is over `MAX_ECHO_GAP_SAMPLES` from both adjacent spans."""
    previous_spans, next_spans = spans[max(0, index - 1) : index], spans[index + 1 : index + 2]
    gaps = [
        *(spans[index].start - span.end for span in previous_spans),
        *(span.start - spans[index].end for span in next_spans),
    ]
    return all(gap > MAX_ECHO_GAP_SAMPLES for gap in gaps)
