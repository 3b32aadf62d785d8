"""The demo's speaker embedder, which needs no weights and separates voices only by their pitch."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import irfft
from scipy.ndimage import gaussian_filter1d

from builders.audio.span import SAMPLE_RATE, Samples
from builders.audio.spectra import compute_power_spectra

WINDOW_SAMPLES = 1024
MIN_PERIOD_SAMPLES, MAX_PERIOD_SAMPLES = SAMPLE_RATE // 400, SAMPLE_RATE // 60
BIN_COUNT, SMOOTHING_BINS = 32, 2


def _compute_pitch_histogram(clip: Samples) -> Samples:
    """Return the smoothed histogram of the log pitch period of `clip`, with unit norm."""
    power = compute_power_spectra(np.pad(clip, (0, WINDOW_SAMPLES)), WINDOW_SAMPLES)
    autocorrelation = irfft(np.sqrt(power))[:, MIN_PERIOD_SAMPLES:MAX_PERIOD_SAMPLES]
    histogram, _ = np.histogram(
        np.log(MIN_PERIOD_SAMPLES + autocorrelation.argmax(1)),
        BIN_COUNT,
        (np.log(MIN_PERIOD_SAMPLES), np.log(MAX_PERIOD_SAMPLES)),
        weights=autocorrelation.max(1) + 1e-9,
    )
    histogram = gaussian_filter1d(histogram, SMOOTHING_BINS)
    return np.asarray(histogram / np.linalg.norm(histogram), np.float32)


class PitchEmbedder:
    """An `Embedder` whose embedding is a pitch histogram."""

    def embed(self, clips: Sequence[Samples]) -> Samples:
        """Return the embedding of each of `clips`, as rows."""
        return np.array([_compute_pitch_histogram(clip) for clip in clips])
