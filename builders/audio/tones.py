"""Finds electronic tones, such as the bleep that replaces a censored word."""

import numpy as np
from scipy.fft import rfft
from scipy.ndimage import binary_dilation, maximum_filter1d, minimum_filter1d

from builders.audio.loudness import find_mask_spans
from builders.audio.span import FRAME_SAMPLES, SAMPLE_RATE, Samples, Span
from builders.audio.track import Track

MIN_TONE_FRAMES = 19
MAX_LEVEL_RANGE_DB = 1.5
MAX_BELOW_PEAK_DB = 20  # quieter tones are background
MIN_TONE_HZ = 350  # a nasal consonant is nearly a pure tone at the pitch of the voice
MAX_PARTIALS, MIN_PARTIAL_POWER_SHARE = 4, 0.985
# The power just outside a partial indicates a gliding pitch, so it is not another partial.
PARTIAL_RADIUS_BINS, MIN_PARTIAL_DISTANCE_BINS = 2, 12


def _is_tone(signal: Samples) -> bool:
    """Return whether `MAX_PARTIALS` fixed frequencies have nearly all the power of `signal`."""
    power = np.abs(rfft((signal - signal.mean()) * np.hanning(len(signal)))) ** 2
    bins, partial_power = np.arange(len(power)), 0.0
    is_candidate = bins >= MIN_TONE_HZ * len(signal) // SAMPLE_RATE
    for _ in range(MAX_PARTIALS):
        distances = np.abs(bins - (power * is_candidate).argmax())
        partial_power += power[distances <= PARTIAL_RADIUS_BINS].sum()
        is_candidate &= distances >= MIN_PARTIAL_DISTANCE_BINS
    return bool(partial_power > MIN_PARTIAL_POWER_SHARE * power.sum())


def find_tones(track: Track) -> list[Span]:
    """Return the spans of `track` with a tone of constant level and frequency, in time order."""
    levels = track.loudness.levels
    min_levels = minimum_filter1d(levels, MIN_TONE_FRAMES, mode="constant", cval=-np.inf)
    is_steady = (maximum_filter1d(levels, MIN_TONE_FRAMES) - min_levels < MAX_LEVEL_RANGE_DB) & (
        min_levels > track.loudness.peak_levels - MAX_BELOW_PEAK_DB
    )
    # In a long pause, the local peak is the level of the noise, which may be a steady whine.
    is_steady &= min_levels > track.loudness.global_noise_floor + MAX_BELOW_PEAK_DB / 2
    steady_spans = find_mask_spans(binary_dilation(is_steady, np.ones(MIN_TONE_FRAMES, bool)))
    radius = MIN_TONE_FRAMES * FRAME_SAMPLES // 2
    return [
        span
        for span in steady_spans
        if _is_tone(track.read(Span(span.middle - radius, span.middle + radius)))
    ]
