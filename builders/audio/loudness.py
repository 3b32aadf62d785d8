"""The level of a recording in 10 ms frames, and pause detection from those levels."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from builders.audio.span import FRAME_SAMPLES, Samples, Span

DIGITAL_SILENCE_DB = -110.0
BLOCK_FRAMES = 50  # frames that share an estimate of the noise floor and the speech level
NOISE_FLOOR_RADIUS_BLOCKS = 6
PEAK_RADIUS_BLOCKS = 3
SILENCE_ABOVE_FLOOR_DB = 6.0
SILENCE_BELOW_PEAK_DB = 32.0
LOW_ENERGY_BELOW_PEAK_DB = 26.0
TARGET_PEAK_AMPLITUDE, MIN_PEAK_AMPLITUDE = 0.5, 1e-6


def normalize_level(signal: Samples) -> Samples:
    """Return `signal` scaled to `TARGET_PEAK_AMPLITUDE`, so that gain does not affect a model."""
    return signal * (TARGET_PEAK_AMPLITUDE / max(float(np.abs(signal).max()), MIN_PEAK_AMPLITUDE))


def compute_frame_levels(signal: Samples) -> Samples:
    """Return the level in dB of each complete frame of `signal`, without its DC offset."""
    frames = signal[: len(signal) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    power = frames.var(axis=1) + 10 ** (DIGITAL_SILENCE_DB / 10)
    return np.asarray(10 * np.log10(power), np.float32)


def compute_speech_level(levels: Samples) -> float:
    """Return the mean level in dB of the frame `levels` that are within 25 dB of their peak."""
    return float(10 * np.log10(np.mean(10 ** (levels[levels > levels.max() - 25] / 10))))


def find_mask_spans(mask: NDArray[np.bool_], first_frame: int = 0) -> list[Span]:
    """Return the span of each run of true frames in `mask`, which starts at `first_frame`."""
    transition_positions = (
        np.flatnonzero(np.diff(mask, prepend=False, append=False)) + first_frame
    ) * FRAME_SAMPLES
    return [Span(start, end) for start, end in transition_positions.reshape(-1, 2).tolist()]


def _create_sliding_windows(values: Samples, radius: int) -> Samples:
    return np.lib.stride_tricks.sliding_window_view(np.pad(values, radius, "edge"), 2 * radius + 1)


class Loudness:
    """The per-frame `levels` of a recording in dB, with pause and speech detection.

    Every threshold is relative to the local noise floor and speech level, so results are
    independent of gain.
    """

    def __init__(self, levels: Samples) -> None:
        self.levels = levels
        self.full_span = Span(0, len(levels) * FRAME_SAMPLES)

    def _split_into_blocks(self, values: Samples) -> Samples:
        return np.pad(values, (0, -len(values) % BLOCK_FRAMES), "edge").reshape(-1, BLOCK_FRAMES)

    def _expand_to_frames(self, values: Samples) -> Samples:
        return np.repeat(values, BLOCK_FRAMES)[: len(self.levels)]

    @cached_property
    def smoothed_levels(self) -> Samples:
        """The moving average of `levels` over 50 ms."""
        return np.asarray(_create_sliding_windows(self.levels, 2).mean(axis=1), np.float32)

    @cached_property
    def noise_floor(self) -> Samples:
        """The local noise floor of each frame, in dB."""
        return self._expand_to_frames(
            _create_sliding_windows(
                self._split_into_blocks(self.smoothed_levels).min(axis=1), NOISE_FLOOR_RADIUS_BLOCKS
            ).min(1)
        )

    @cached_property
    def global_noise_floor(self) -> float:
        """The 2nd percentile of `smoothed_levels` in dB: the level of the quietest pauses."""
        return float(np.quantile(self.smoothed_levels, 0.02))

    @cached_property
    def peak_levels(self) -> Samples:
        """The local peak level of each frame, in dB."""
        return self._expand_to_frames(
            _create_sliding_windows(
                self._split_into_blocks(self.levels).max(axis=1), PEAK_RADIUS_BLOCKS
            ).max(1)
        )

    @cached_property
    def silence_mask(self) -> NDArray[np.bool_]:
        """True for each silent frame, where a clip may end.

        A silent frame is less than `SILENCE_ABOVE_FLOOR_DB` above the noise floor, or more than
        `SILENCE_BELOW_PEAK_DB` below the local peak.
        """
        floor_threshold = self.noise_floor + SILENCE_ABOVE_FLOOR_DB
        return np.asarray(
            self.levels < np.maximum(floor_threshold, self.peak_levels - SILENCE_BELOW_PEAK_DB)
        )

    def find_pauses(self, span: Span) -> list[Span]:
        """Return the runs of silent frames in `span`."""
        frames = span.frames
        return find_mask_spans(self.silence_mask[frames], frames.start)

    def find_min_energy_position(self, span: Span) -> int:
        """Return the sample index at the centre of the lowest-energy frame in `span`."""
        frames = span.frames
        levels = self.levels[frames] + self.smoothed_levels[frames]
        if not len(levels):
            return self.full_span.clamp(span.middle)
        return int(frames.start + levels.argmin()) * FRAME_SAMPLES + FRAME_SAMPLES // 2

    def find_split_position(self, span: Span) -> int:
        """Return the sample index of the frame at which to split `span`.

        The frame is the midpoint of the longest pause or, without a pause, the energy minimum.
        """
        pause = max(self.find_pauses(span), key=lambda pause: pause.length, default=None)
        return (
            (pause.middle if pause else self.find_min_energy_position(span))
            // FRAME_SAMPLES
            * FRAME_SAMPLES
        )

    def compute_low_energy_length(self, position: int) -> int:
        """Return the length in samples of the low-energy run around `position`, or 0 if none.

        Its frames are more than `LOW_ENERGY_BELOW_PEAK_DB` below the local peak, and within 0.5 s
        of `position`.
        """
        frames = Span(position - 50 * FRAME_SAMPLES, position + 50 * FRAME_SAMPLES).frames
        low_energy_spans = find_mask_spans(
            self.levels[frames] < self.peak_levels[frames] - LOW_ENERGY_BELOW_PEAK_DB, frames.start
        )
        return next(
            (span.length for span in low_energy_spans if span.start <= position <= span.end), 0
        )

    def count_speech_samples(self, span: Span) -> int:
        """Return the number of non-silent samples in `span` within 20 dB of the local peak."""
        frames = span.frames
        speech_mask = (self.levels[frames] > self.peak_levels[frames] - 20) & ~self.silence_mask[
            frames
        ]
        return int(speech_mask.sum()) * FRAME_SAMPLES
